"""``python -m dashboard`` is ``occam-canvas``."""

from dashboard.cli import main

main()
