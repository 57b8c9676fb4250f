"""Numerical data for the charts of one data set."""
