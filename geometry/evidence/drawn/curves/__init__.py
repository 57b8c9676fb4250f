"""A drawn curve under each family: its cells, its Fisher length and its best fits."""
