"""Shapes of models in the plane, and their representation as cubic or elliptical pieces."""
