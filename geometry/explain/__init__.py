"""Interpretation of a comparison: estimates, sensitivity, method scores and chart data."""
