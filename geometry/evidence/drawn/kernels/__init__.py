"""The loops that run once per pixel and span, compiled by Numba.

They branch differently at every pixel, so NumPy cannot vectorise them.
"""
