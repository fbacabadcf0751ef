"""The commands: a thin file for each, and the steps that they share."""
