"""The Python functions, and their results."""

from kernelts.base import libraries

libraries.load()
