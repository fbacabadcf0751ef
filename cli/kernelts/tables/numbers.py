"""Numbers as people write them: either decimal mark, grouped thousands, and missing values."""

import re
from collections.abc import Sequence
from typing import NoReturn

import polars as pl

from kernelts import _core
from kernelts.base.errors import DataError, quoted
from kernelts.base.limits import MAX_LEVELS
from kernelts.base.names import name_key
from kernelts.tables.affixes import affix_of, without_symbols
from kernelts.tables.cells import is_text, is_true_or_false, looks_like_number, present_cells
from kernelts.tables.marks import COMMA, EVIDENCE_ROWS, POINT, Style, column_style, count_with
from kernelts.tables.table import Table

_MOST_REMARKS = 20


def without_missing_codes(
    table: Table, values: pl.Series, style: Style = POINT, *, index: int | None = None
) -> pl.Series:
    """With null where --missing names a number, or its value label in the column `index`."""
    if not table.conventions.missing:
        return values
    is_named = is_among(values, table.conventions.missing, style)
    if index is not None and table.stored and table.stored[index].value_labels:
        is_named |= table.stored[index].labels_of(values).is_in(table.conventions.missing)
    return values.set(is_named.fill_null(False), None)


def is_among(values: pl.Series, tokens: Sequence[str], style: Style = POINT) -> pl.Series:
    """Whether each number is one of the tokens, however they spell it."""
    texts = pl.Series(tokens, dtype=pl.String).str.strip_chars()
    spelled = style.standardize(texts).zip_with(style.fits(texts), style.other.standardize(texts))
    # In single precision, -99.9 is another number.
    dtype = values.dtype if values.dtype.is_float() else pl.Float64()
    codes = spelled.cast(pl.Float64, strict=False).drop_nulls().cast(dtype).cast(pl.Float64)
    return values.cast(pl.Float64).is_in(codes.to_list()).fill_null(False)


def as_plain_numbers(table: Table, column: pl.Series) -> pl.Series | None:
    """The fast path, for text in which every cell is a number with an unmistakable point."""
    if table.conventions.decimal_comma or column.dtype != pl.String:
        return None
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        return None
    if table.separator == "," and not table.conventions.trained:
        return values
    return values if (~COMMA.fits(column.head(EVIDENCE_ROWS))).sum() > 1 else None


def read_numbers(table: Table, index: int, *, may_be_categorical: bool = False) -> pl.Series:
    """A model column as floats, with null where it is missing. Any other cell is an error."""
    column, style = table.column(index), POINT
    if is_text(column):
        table.findings.numbers.add(index)
        values = as_plain_numbers(table, column)
        if values is None:
            values, style = _parse(table, index, may_be_categorical)
    elif column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        values = column if column.dtype.is_float() else column.cast(pl.Float64)
    else:
        raise DataError(
            f"{table.label}: column {quoted(table.names[index])} holds {column.dtype} values, "
            "and numbers are needed here. Choose another column."
        )
    values = (
        without_missing_codes(table, values, style, index=index).cast(pl.Float64).fill_nan(None)
    )
    for row in (values.abs() > _core.LARGEST_VALUE).arg_true().head(1):
        problem = f"is infinite or beyond the limit of {_core.LARGEST_VALUE:g}"
        table.reject_cell(index, row, f"{problem}. Correct it, or name it with --missing.")
    return values


def _parse(table: Table, index: int, may_be_categorical: bool) -> tuple[pl.Series, Style]:
    cells = present_cells(table, index)
    if is_true_or_false(cells):
        return (cells.str.to_lowercase() == "true").cast(pl.Float64), POINT
    cells, symbol = _bare_numbers(table, index, cells)
    style = column_style(table, index, cells)
    # Those who write these currencies group thousands with commas.
    style = style or (POINT if symbol in ("$", "£") and not count_with(cells, ".") else None)
    style = style or _refuse_ambiguous(table, index, cells)
    for row in (~style.fits(cells)).arg_true().head(1):
        problem = _fault(table, index, cells, row, style)
        if may_be_categorical and cells.n_unique() <= MAX_LEVELS:
            problem += ". If the column holds categories, name it with --categorical"
        if _may_be_remark(table, cells, row, style):
            count = table.rows_skipped + int(style.fits(cells).arg_true()[0])
            problem += f". If the row is not data, give --skip-after-header={count}"
        table.reject_cell(index, row, f"{problem}.")
    if style == COMMA and count_with(cells, ".") and not table.conventions.decimal_comma:
        name = quoted(table.names[index].strip())
        table.note(f"took '.' in column {name} of {table.label} as a thousands mark")
    return style.standardize(cells).cast(pl.Float64), style


def _bare_numbers(table: Table, index: int, cells: pl.Series) -> tuple[pl.Series, str | None]:
    """Without the currency or percent sign that they share."""
    bare, symbols = without_symbols(cells)
    if symbols is None or not symbols.count():
        return cells, None
    symbol = symbols.drop_nulls().mode().sort()[0]
    # A sheet may show its currency in the first row alone, but 0.05 beside 8.7% is in doubt.
    differs = symbols != symbol
    if symbol == "%":
        is_number = looks_like_number(bare) & bare.str.contains("[1-9]")
        differs = differs.fill_null(
            is_number & ~is_among(bare.cast(pl.Float64, strict=False), table.conventions.missing)
        )
    for row in differs.arg_true().head(1):
        problem = f"is not in {quoted(symbol)}, as other cells are"
        table.reject_cell(index, row, f"{problem}. Convert it, or name it with --missing.")
    name, first = quoted(table.names[index].strip()), int(symbols.is_not_null().arg_true()[0])
    table.note(
        f"read {quoted(cells[first])} in column {name} as {bare[first]}, and the others alike"
    )
    return bare, symbol


def _may_be_remark(table: Table, cells: pl.Series, row: int, style: Style) -> bool:
    is_number = style.fits(cells)
    is_own = "skip_after_header" in table.takes and not table.conventions.trained
    return is_own and is_number.any() and row < is_number.arg_true()[0] <= _MOST_REMARKS


def _fault(table: Table, index: int, cells: pl.Series, row: int, style: Style) -> str:
    cell, fix = cells[row], "Correct it, or name it with --missing"
    if cell.lower().lstrip("+-") in ("inf", "infinity"):
        return f"is infinite. {fix}"
    if name_key(cell) == name_key(table.names[index]):
        return (
            "is not a number, but the header again. Delete the line, and any other table below it"
        )
    if style.other.fits(pl.Series([cell])).all():
        return f"is not a number with the decimal mark {quoted(style.decimal)}. {fix}"
    if re.fullmatch(r"\(.*\d\)|.*\d-", cell):
        return "is not a number. Write a negative one with a leading minus sign"
    if affix := affix_of(cell):
        return f"is not a number, since it has {affix}. Write plain numbers in one unit"
    return f"is not a number. {fix}"


def _refuse_ambiguous(table: Table, index: int, cells: pl.Series) -> NoReturn:
    options = "--decimal-comma or --decimal-point"
    as_point, as_comma = POINT.fits(cells), COMMA.fits(cells)
    doubtful = (as_point & as_comma & cells.str.contains("[.,]")).arg_true()[0]
    for row in (as_point != as_comma).arg_true().head(1):
        problem = f"leaves the decimal mark ambiguous, beside values like {quoted(cells[doubtful])}"
        table.reject_cell(index, row, f"{problem}. Correct it, or give {options}.")
    problem = "is ambiguous: its mark may be a decimal mark or a thousands separator"
    table.reject_cell(index, doubtful, f"{problem}. Say which with {options}.")
