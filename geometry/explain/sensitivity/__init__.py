"""Sensitivity of a verdict to its priors, ranges, constants, N and noise."""
