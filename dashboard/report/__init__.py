"""Standalone HTML reports, on a verdict and on an experiment."""

from dashboard.report.experiment import create_output_directory, list_report_files, write_report
from dashboard.report.verdict import save_report

__all__ = ["create_output_directory", "list_report_files", "save_report", "write_report"]
