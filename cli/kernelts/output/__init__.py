"""Everything that leaves the program: files, the sidecar and messages."""
