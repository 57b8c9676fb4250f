"""Textbook laws, compared with an integration that shares no code with `geometry`."""
