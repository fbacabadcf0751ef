"""Turns results into text, JSON, figures and files."""
