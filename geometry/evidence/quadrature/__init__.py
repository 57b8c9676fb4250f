"""Quadrature over a typed model's parameters: evidence, best fits, posteriors and FIA's terms."""
