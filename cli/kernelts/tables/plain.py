"""The columns of a wide text file that are plainly words or numbers, which most of them are."""

import polars as pl

from kernelts.tables.marks import COMMA
from kernelts.tables.table import Table
from kernelts.tables.wide import stacks

# A narrower table is quicker a column at a time.
WIDE = 30
_WORD = r"[\p{Alphabetic}&&[^eE]]|[0-9][-/:]"
_DECIMAL = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,2})?$"
# A float keeps any number with no more digits than this.
_SAFE_LENGTH = 15


def plain_columns(table: Table) -> dict[int, pl.Series]:
    """By place, each with the type that the closer look of `standard` would give it."""
    if table.separator is None or len(table.names) < WIDE:
        return {}
    plain, height, given = {}, table.height, table.conventions
    indices = [at for at in range(len(table.names)) if at not in table.findings.labels]
    for stack in stacks(table, indices, height):
        cells, present = stack.cells, stack.present
        floats, wholes = cells.cast(pl.Float64, strict=False), cells.cast(pl.Int64, strict=False)
        is_text = (stack.matching(_WORD) > 0) | (present == 0)
        is_whole = stack.count(wholes.is_not_null()) == present
        is_decimal = stack.matching(_DECIMAL) == present
        is_whole &= is_decimal
        is_decimal &= (stack.matching("[.eE]") > 0) & (not given.decimal_comma)
        if table.separator != "," or given.trained:
            is_decimal &= stack.count(~COMMA.fits(cells)) > 1
        if (is_long := cells.str.len_bytes() > _SAFE_LENGTH).any():
            is_decimal &= stack.count(is_long & (cells != floats.cast(pl.String))) == 0
        # 1.10 may be a code beside 1.1, unless every cell has as many decimals.
        if (is_padded := stack.matching(r"\.[0-9]*[1-9]0+$") > 0).any():
            places = (cells.str.len_bytes() - cells.str.find(".", literal=True)).forward_fill()
            changes = (places != places.shift()).scatter(range(0, len(cells), height), False)
            is_decimal &= ~is_padded | (stack.count(changes) == 0)
        for at, index in enumerate(stack.indices):
            if is_text[at]:
                plain[index] = table.column(index)
            elif is_whole[at] or is_decimal[at]:
                plain[index] = (wholes if is_whole[at] else floats).slice(at * height, height)
    return plain
