"""What a column's text looks like, before it is read as anything."""

import polars as pl

from kernelts.tables.missing import missing_tokens
from kernelts.tables.table import Conventions, Table

SPACES = (
    " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
)


def present_cells(table: Table, index: int, rows: int | None = None) -> pl.Series:
    """A column's text, trimmed, with null for every spelling of missing."""
    return present(table.column(index).slice(0, rows), table.conventions)


def present(column: pl.Series, conventions: Conventions) -> pl.Series:
    cells = column.cast(pl.String).str.strip_chars()
    return cells.set(
        cells.str.to_lowercase().is_in(missing_tokens(conventions)).fill_null(False), None
    )


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def is_true_or_false(cells: pl.Series) -> bool:
    return cells.str.contains("(?i)^(true|false)$").all()


def looks_like_number(cells: pl.Series) -> pl.Series:
    """Numbers, and what was meant as one: `5%`, `$5`, `(5)`, `inf`."""
    signs, digits = r"(?:[-+\u2212(\s]|(?-i:[A-Z]{0,3})\p{Sc})*", f"[0-9.,{SPACES}]*"
    return cells.str.contains(
        rf"(?i)^{signs}(?:{digits}[0-9]{digits}(?:e[-+]?[0-9]+)?|inf|infinity)[-)%\p{{Sc}}\s]*$"
    )
