"""The results for a scene and its data: verdicts, warnings, and their text."""
