"""SVG layout as in a browser. svg.path parses paths; tinycss2 and cssselect2 parse CSS."""
