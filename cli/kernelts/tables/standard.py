"""A text file's columns of numbers, in the standard form that output gives them."""

from collections import Counter
from decimal import Decimal

import polars as pl

from kernelts.tables.cells import present_cells
from kernelts.tables.marks import (
    COMMA,
    EVIDENCE_ROWS,
    POINT,
    Style,
    column_style,
    count_with,
    given_style,
    shown_styles,
)
from kernelts.tables.numbers import as_plain_numbers
from kernelts.tables.plain import plain_columns
from kernelts.tables.table import Table

_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9])"
_IP_ADDRESS = rf"^[0-9]{{1,3}}(?:\.{_BYTE}){{3}}$"


def standard_text(table: Table, index: int) -> pl.Series | None:
    """A text column with decimal points and nulls, if it is wholly numbers and no code is lost."""
    probe = present_cells(table, index, EVIDENCE_ROWS)
    if not (POINT.fits(probe).all() or COMMA.fits(probe).all()):
        return None
    cells = present_cells(table, index)
    style = column_style(table, index, cells)
    if style is None or cells.null_count() == len(cells) or not style.fits(cells).all():
        return None
    text = style.standardize(cells)
    if text.str.contains("^-?0[0-9]").any():
        return None
    is_settled = index in table.findings.numbers or (text == cells).all()
    return text if is_settled or _is_in_keeping(table, index, cells, style) else None


def _is_in_keeping(table: Table, index: int, cells: pl.Series, style: Style) -> bool:
    """Whether the file writes its numbers in this way. If not, they may be codes or lists."""
    if cells.str.contains(_IP_ADDRESS).all():
        return False
    given = given_style(table)
    shown = Counter([given]) if given else shown_styles(table, but=index)
    has_decimals = count_with(cells, style.decimal) > 0
    if not has_decimals and not count_with(cells, style.thousands):
        # Spaces group thousands where the decimal mark is a comma.
        return not cells.str.contains(r"\s").any() or set(shown) == {COMMA}
    if shown:
        return shown[style] > shown[style.other]
    return style == POINT or (table.separator != "," and has_decimals) or table.separator == ";"


def text_columns(table: Table) -> list[pl.Series]:
    """A text file's columns for CSV output."""
    plain, indices = plain_columns(table), range(len(table.names))
    return [table.column(at) if at in plain else with_decimal_points(table, at) for at in indices]


def with_decimal_points(table: Table, index: int) -> pl.Series:
    """A text column for CSV output: unchanged, unless its numbers are written another way."""
    column = table.column(index)
    if as_plain_numbers(table, column) is not None:
        return column
    text = standard_text(table, index)
    if text is None or (text == column.str.strip_chars()).all():
        return column
    return text.fill_null(column)


def typed_columns(table: Table) -> list[pl.Series]:
    """For an output that has types."""
    plain = plain_columns(table)
    read = with_number_type if table.separator else lambda own, index: own.column(index)
    return [plain[at] if at in plain else read(table, at) for at in range(len(table.names))]


def with_number_type(table: Table, index: int) -> pl.Series:
    """A text column for Parquet output: numbers if that loses no digit, and otherwise text."""
    text = standard_text(table, index)
    if text is None or _are_codes(table, index, text):
        return table.column(index)
    if not text.str.contains("[.eE]").any():
        # A plus sign on a whole number marks a code, such as a telephone number.
        whole = text.cast(pl.Int64, strict=False)
        intact = whole.null_count() == text.null_count() and not text.str.starts_with("+").all()
        return whole if intact else table.column(index)
    values = text.cast(pl.Float64)
    doubtful = (text.str.len_bytes() > 15) | text.str.contains("[eE]")
    doubtful &= text != values.cast(pl.String)
    return values if all(map(_survives_as_float, text.filter(doubtful))) else table.column(index)


def _are_codes(table: Table, index: int, text: pl.Series) -> bool:
    """Whether numbers would merge `1.1` with `1.10`, or spell a code such as `1E3` another way."""
    if index in table.findings.numbers:
        return False
    distinct = text.drop_nulls().str.replace(r"\.0*$", "").unique()
    if distinct.str.contains("^[0-9]+[eE][0-9]+$").any():
        return True
    if index in table.findings.labels and distinct.str.contains(r"\.[0-9]*0$").any():
        return True
    decimals = distinct.filter(distinct.str.contains(".", literal=True))
    return decimals.cast(pl.Float64).n_unique() < len(decimals)


def _survives_as_float(text: str) -> bool:
    digits = text.lower().partition("e")[0].replace(".", "").lstrip("+-").strip("0")
    try:
        return Decimal(f"{float(text):.{max(len(digits) - 1, 0)}e}") == Decimal(text)
    except ArithmeticError:
        return False
