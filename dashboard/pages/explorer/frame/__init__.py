"""The frame rendered after each edit: the forms, the plane, the verdict and the maps."""
