"""Evaluate one model: its evidence, best fit, posterior and the terms of FIA.

The modules here are the interfaces and what all engines share. Each subpackage is an engine, and
`spec` selects one.
"""
