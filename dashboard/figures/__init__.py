"""Figures of the maps: for print (Matplotlib), and for notebooks and pages (Plotly)."""

from dashboard.figures.interactive import plotly_figure
from dashboard.figures.printed import save_figure

__all__ = ["plotly_figure", "save_figure"]
