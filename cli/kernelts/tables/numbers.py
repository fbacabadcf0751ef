"""Numbers as people write them: either decimal mark, grouped thousands, and missing values."""

from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from kernelts import _core
from kernelts.errors import DataError, quoted
from kernelts.tables.table import Table

USUAL_MISSING = (
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"),
    *(".", "..", "...", ":", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "\N{HORIZONTAL ELLIPSIS}"),
)
_SPACES = (
    " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
)
_EVIDENCE_ROWS = 1000


@dataclass(frozen=True)
class _Style:
    decimal: str
    thousands: str

    def fits(self, cells: pl.Series) -> pl.Series:
        group, point = f"[{self.thousands}{_SPACES}]", f"[{self.decimal}]"
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
        number = f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
        return cells.str.contains(f"^[-+\N{MINUS SIGN}]?{number}$")

    def standardize(self, cells: pl.Series) -> pl.Series:
        marks = dict.fromkeys(self.thousands + _SPACES, "") | {
            self.decimal: ".",
            "\N{MINUS SIGN}": "-",
        }
        return cells.str.replace_many(marks)


_POINT, _COMMA = _Style(".", ","), _Style(",", ".")


def present_cells(table: Table, index: int, rows: int | None = None) -> pl.Series:
    """A column's text, trimmed, with null for every spelling of missing."""
    cells = table.column(index).slice(0, rows).cast(pl.String).str.strip_chars()
    tokens = [*USUAL_MISSING, *(token.strip().lower() for token in table.conventions.missing)]
    return cells.set(cells.str.to_lowercase().is_in(tokens).fill_null(False), None)


def _evidence(cells: pl.Series) -> set[_Style]:
    """The styles in which every cell is a number."""
    return {style for style in (_POINT, _COMMA) if style.fits(cells).all()}


def _style(table: Table, cells: pl.Series) -> _Style | None:
    """The style of a column, or None if two styles fit it and read it differently."""
    if table.conventions.decimal_comma is not None:
        return _COMMA if table.conventions.decimal_comma else _POINT
    as_point, as_comma = _POINT.fits(cells), _COMMA.fits(cells)
    if (as_point != as_comma).any():
        return _COMMA if as_comma.sum() > as_point.sum() else _POINT
    numbers = cells.filter(as_point)
    if not numbers.str.contains("[.,]").any():
        return _POINT
    has_commas = numbers.str.contains(",", literal=True).any()
    if not has_commas and table.separator in (",", None):
        return _POINT
    # Every value is like 1,234 or 1.234. The other columns may show the file's decimal mark.
    texts = (index for index in range(len(table.names)) if is_text(table.column(index)))
    shown = [_evidence(present_cells(table, index, _EVIDENCE_ROWS)) for index in texts]
    settled = {style for styles in shown if len(styles) == 1 for style in styles}
    if len(settled) == 1:
        return settled.pop()
    return None if settled or has_commas or table.separator == ";" else _POINT


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def is_true_or_false(cells: pl.Series) -> bool:
    return cells.str.contains("(?i)^(true|false)$").all()


def looks_like_number(cells: pl.Series) -> pl.Series:
    """Numbers, and what was meant as one: `5%`, `$5`, `(5)`, `inf`."""
    signs, digits = r"[-+\u2212(\p{Sc}\s]*", f"[0-9.,{_SPACES}]*"
    return cells.str.contains(
        rf"(?i)^{signs}(?:{digits}[0-9]{digits}(?:e[-+]?[0-9]+)?|inf|infinity)[-)%\p{{Sc}}\s]*$"
    )


def without_missing_codes(table: Table, values: pl.Series) -> pl.Series:
    """Numbers, with null for those that --missing names."""
    if not table.conventions.missing:
        return values
    codes = pl.Series(table.conventions.missing).cast(pl.Float64, strict=False).drop_nulls()
    return values.set(values.cast(pl.Float64).is_in(codes.to_list()).fill_null(False), None)


def _as_plain_numbers(table: Table, column: pl.Series) -> pl.Series | None:
    """The fast path, for text in which every cell is a number with an unmistakable point."""
    if table.conventions.decimal_comma or column.dtype != pl.String:
        return None
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        return None
    unmistakable = table.separator == "," or _COMMA not in _evidence(column.head(_EVIDENCE_ROWS))
    return values if unmistakable else None


def read_numbers(table: Table, index: int, *, may_be_categorical: bool = False) -> pl.Series:
    """A model column as floats, with null where it is missing. Any other cell is an error."""
    column = table.column(index)
    if is_text(column):
        values = _as_plain_numbers(table, column)
        values = _parse(table, index, may_be_categorical) if values is None else values
    elif column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        values = column.cast(pl.Float64)
    else:
        raise DataError(
            f"{table.label}: column {quoted(table.names[index])} holds {column.dtype} values, "
            "and numbers are needed here. Choose another column."
        )
    values = without_missing_codes(table, values.fill_nan(None))
    for row in (values.abs() > _core.LARGEST_VALUE).arg_true().head(1):
        problem = f"is infinite or beyond the limit of {_core.LARGEST_VALUE:g}"
        table.reject_cell(index, row, f"{problem}. Correct it, or name it with --missing.")
    return values


def _parse(table: Table, index: int, may_be_categorical: bool) -> pl.Series:
    cells = present_cells(table, index)
    if is_true_or_false(cells):
        return (cells.str.to_lowercase() == "true").cast(pl.Float64)
    style = _style(table, cells)
    if style is None:
        table.reject_cell(
            index,
            cells.str.contains("[0-9][.,][0-9]{3}").arg_true()[0],
            "is ambiguous: its mark may be a decimal mark or a thousands separator. "
            "Say which with --decimal-comma or --decimal-point.",
        )
    for row in (~style.fits(cells)).arg_true().head(1):
        if cells[row].lower().lstrip("+-") in ("inf", "infinity"):
            problem = "is infinite"
        elif _evidence(cells.slice(row, 1)):
            problem = f"is not a number with the decimal mark {quoted(style.decimal)}"
        elif cells[row].startswith("(") or cells[row].endswith("-"):
            problem = "is not a number; a negative one needs a leading minus sign"
        else:
            problem = "is not a number"
        fix = "Correct it, or name it with --missing"
        if may_be_categorical:
            fix += "; if the column holds categories, name it with --categorical"
        table.reject_cell(index, row, f"{problem}. {fix}.")
    return style.standardize(cells).cast(pl.Float64)


def standard_text(table: Table, index: int) -> pl.Series | None:
    """A text column with decimal points and nulls, if it is wholly numbers and no code is lost."""
    if not _evidence(present_cells(table, index, _EVIDENCE_ROWS)):
        return None
    cells = present_cells(table, index)
    style = _style(table, cells)
    if style is None or cells.null_count() == len(cells) or not style.fits(cells).all():
        return None
    text = style.standardize(cells)
    return None if text.str.contains("^-?0[0-9]").any() else text


def with_decimal_points(table: Table, index: int) -> pl.Series:
    """A text column for CSV output: unchanged, unless its numbers are written another way."""
    column = table.column(index)
    if _as_plain_numbers(table, column) is not None:
        return column
    text = standard_text(table, index)
    if text is None or (text == column.str.strip_chars()).all():
        return column
    return text.fill_null(column)


def with_number_type(table: Table, index: int) -> pl.Series:
    """A text column for Parquet output: numbers if that loses no digit, and otherwise text."""
    text = standard_text(table, index)
    if text is None:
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


def _survives_as_float(text: str) -> bool:
    digits = text.lower().partition("e")[0].replace(".", "").lstrip("+-").strip("0")
    try:
        return Decimal(f"{float(text):.{max(len(digits) - 1, 0)}e}") == Decimal(text)
    except ArithmeticError:
        return False
