"""Texts that reproduce and describe a scene's result."""

from dashboard.writeup.methods import CITATION, build_methods_paragraph
from dashboard.writeup.python import generate_python_script

__all__ = ["CITATION", "build_methods_paragraph", "generate_python_script"]
