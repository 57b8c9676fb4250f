"""The `Scene`: a problem with its display settings and data, and its file and link formats."""
