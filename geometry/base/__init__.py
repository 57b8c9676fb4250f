"""Shared foundations: array types, errors, limits, records and number formatting."""
