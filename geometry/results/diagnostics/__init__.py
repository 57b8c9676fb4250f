"""Checks that only produce warnings. None of them changes or aborts a result."""
