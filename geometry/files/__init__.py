"""Import and export of data tables, curves and drawings."""

from geometry.files.curves import read_curves
from geometry.files.file_io import to_csv, write_atomically
from geometry.files.measurements import read_measurements

__all__ = ["read_curves", "read_measurements", "to_csv", "write_atomically"]
