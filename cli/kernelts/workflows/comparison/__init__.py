"""`kernelts table`: earlier fits, and least squares on their rows, to be set side by side."""
