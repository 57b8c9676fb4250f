"""The Occam Canvas pages, figures and command line. The mathematics is in `geometry`."""
