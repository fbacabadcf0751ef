"""A table of models side by side."""
