"""What every other layer stands on: errors, limits, options and reports."""
