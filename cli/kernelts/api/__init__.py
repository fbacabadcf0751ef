"""The Python functions, and their results."""
