"""Plots, by matplotlib, which only --plot loads."""
