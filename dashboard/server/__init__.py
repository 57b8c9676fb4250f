"""The Dash application, its endpoints, resource limits, HTTP handling and logging."""
