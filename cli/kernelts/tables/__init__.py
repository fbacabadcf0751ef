"""From bytes to tables and back. All commands share this reader and writer."""
