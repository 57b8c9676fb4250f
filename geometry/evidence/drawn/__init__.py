"""The engine for drawn curves and regions: evidence, best fits and FIA's terms in the plane."""
