"""Checked settings for each model, and the calls into the core."""
