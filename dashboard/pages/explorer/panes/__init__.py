"""Content that is requested when it becomes visible: the Why, Trust and Data tabs, and tooltips."""
