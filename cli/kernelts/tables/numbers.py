"""Numbers as people write them: either decimal mark, grouped thousands, and missing values."""

from typing import NoReturn

import polars as pl

from kernelts import _core
from kernelts.base.errors import DataError, quoted
from kernelts.tables.cells import is_text, is_true_or_false, present_cells
from kernelts.tables.marks import COMMA, EVIDENCE_ROWS, POINT, Style, column_style, count_with
from kernelts.tables.table import Table


def without_missing_codes(table: Table, values: pl.Series, style: Style = POINT) -> pl.Series:
    """Numbers, with null for those that --missing names, however it spells them."""
    if not table.conventions.missing:
        return values
    tokens = pl.Series(table.conventions.missing).str.strip_chars()
    spelled = style.standardize(tokens).zip_with(
        style.fits(tokens), style.other.standardize(tokens)
    )
    # In single precision, -99.9 is another number.
    dtype = values.dtype if values.dtype.is_float() else pl.Float64()
    codes = spelled.cast(pl.Float64, strict=False).drop_nulls().cast(dtype).cast(pl.Float64)
    return values.set(values.cast(pl.Float64).is_in(codes.to_list()).fill_null(False), None)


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
    values = without_missing_codes(table, values, style).cast(pl.Float64).fill_nan(None)
    for row in (values.abs() > _core.LARGEST_VALUE).arg_true().head(1):
        problem = f"is infinite or beyond the limit of {_core.LARGEST_VALUE:g}"
        table.reject_cell(index, row, f"{problem}. Correct it, or name it with --missing.")
    return values


def _parse(table: Table, index: int, may_be_categorical: bool) -> tuple[pl.Series, Style]:
    cells = present_cells(table, index)
    if is_true_or_false(cells):
        return (cells.str.to_lowercase() == "true").cast(pl.Float64), POINT
    style = column_style(table, index, cells) or _refuse_ambiguous(table, index, cells)
    for row in (~style.fits(cells)).arg_true().head(1):
        fix = "Correct it, or name it with --missing"
        if may_be_categorical:
            fix += "; if the column holds categories, name it with --categorical"
        if table.separator and row < 3 and not style.fits(cells.head(row + 1)).any():
            fix += ". If it is part of the header, see --skip-rows"
        table.reject_cell(index, row, f"{_fault(cells[row], style)}. {fix}.")
    if style == COMMA and count_with(cells, ".") and not table.conventions.decimal_comma:
        name = quoted(table.names[index].strip())
        table.note(f"took '.' in column {name} of {table.label} as a thousands mark")
    return style.standardize(cells).cast(pl.Float64), style


def _fault(cell: str, style: Style) -> str:
    if cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "is infinite"
    if style.other.fits(pl.Series([cell])).all():
        return f"is not a number with the decimal mark {quoted(style.decimal)}"
    if cell.startswith("(") or cell.endswith("-"):
        return "is not a number; a negative one needs a leading minus sign"
    return "is not a number"


def _refuse_ambiguous(table: Table, index: int, cells: pl.Series) -> NoReturn:
    options = "--decimal-comma or --decimal-point"
    as_point, as_comma = POINT.fits(cells), COMMA.fits(cells)
    doubtful = (as_point & as_comma & cells.str.contains("[.,]")).arg_true()[0]
    for row in (as_point != as_comma).arg_true().head(1):
        problem = f"leaves the decimal mark ambiguous, beside values like {quoted(cells[doubtful])}"
        table.reject_cell(index, row, f"{problem}. Correct it, or give {options}.")
    problem = "is ambiguous: its mark may be a decimal mark or a thousands separator"
    table.reject_cell(index, doubtful, f"{problem}. Say which with {options}.")
