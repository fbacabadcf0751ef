"""The commands: their flags, and the files that they write."""
