"""The stated limits on input. The manual's page on input lists them."""

MAX_COLUMNS = 20_000
MAX_CELL_LENGTH = 1_000_000
MAX_INPUT_BYTES = 8 * 2**30
# Compressed input may pass this size only while it expands by less than MAX_EXPANSION.
FREELY_EXPANDED_BYTES = 256 * 2**20
MAX_EXPANSION = 200
MAX_CELLS = 500_000_000
MAX_LINES_ABOVE_HEADER = 200
MAX_TERM_DEPTH = 20
MAX_TERMS = 5_000
MAX_LEVELS = 1_000
MAX_LAG = 10_000
MAX_GRID_POINTS = 10_000_000
MAX_THREADS = 1_024
