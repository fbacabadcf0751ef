"""Columns of labels: categories, units and clusters."""

import polars as pl

from kernelts.base.errors import DataError, quoted
from kernelts.tables.cells import (
    USUAL_MISSING,
    is_text,
    is_true_or_false,
    looks_like_number,
    present_cells,
)
from kernelts.tables.numbers import without_missing_codes
from kernelts.tables.standard import standard_text
from kernelts.tables.table import Table

# Among words, these are answers and names rather than spellings of missing.
_WORDS = ("None", "none", "NONE", "Na", "Nan", "Nat", "NAT")
_PROBED_ROWS = 200


def holds_categories(table: Table, index: int) -> bool:
    """Whether a column is text without one number. `5%` and `$5` count as numbers gone wrong."""
    if not is_text(table.column(index)):
        return False
    if looks_like_number(present_cells(table, index, _PROBED_ROWS)).any():
        return False
    cells = present_cells(table, index).drop_nulls().unique()
    return not (looks_like_number(cells).any() or is_true_or_false(cells))


def unit_labels(table: Table, index: int) -> pl.Series:
    """NA is Namibia, so only empty cells, NaN and the user's own tokens are missing here."""
    labels = table.column(index)
    if labels.dtype.is_nested() or labels.dtype == pl.Binary:
        raise DataError(
            f"{table.label}: column {quoted(table.names[index])} holds {labels.dtype} values. "
            "Name a column of labels."
        )
    if labels.dtype.is_numeric():
        return without_missing_codes(
            table, labels.fill_nan(None) if labels.dtype.is_float() else labels
        )
    if not is_text(labels):
        return labels
    labels = labels.cast(pl.String).str.strip_chars()
    return labels.set(labels.is_in(["", *table.conventions.missing]).fill_null(False), None)


def category_labels(table: Table, index: int, *, na_is_level: bool | None = None) -> pl.Series:
    """A discrete regressor's cells as text, with null where they are missing."""
    labels = unit_labels(table, index)
    if not is_text(labels):
        return labels.cast(pl.String)
    cells = present_cells(table, index)
    if cells.null_count() < len(cells) and is_true_or_false(cells):
        return cells.str.to_lowercase()
    if (numbers := standard_text(table, index)) is not None:
        values = without_missing_codes(table, numbers.cast(pl.Float64))
        return numbers.set(values.is_null(), None)
    others = cells.drop_nulls().unique()
    if len(others) and looks_like_number(others).all():
        return cells
    missing = labels.str.to_lowercase().is_in(USUAL_MISSING) & ~labels.is_in(_WORDS)
    if (labels == "NA").any():
        if na_is_level is None:
            na_is_level = _are_codes(others)
            meaning = "a level; --missing NA makes it missing" if na_is_level else "missing"
            table.note(f"took 'NA' in column {quoted(table.names[index])} as {meaning}")
        missing &= (labels != "NA") | (not na_is_level)
    return labels.set(missing.fill_null(False), None)


def _are_codes(labels: pl.Series) -> bool:
    """Whether NA would be at home among them, as Namibia or North America."""
    capitals = labels.str.contains("^[A-Z]{2,5}$").all() and (labels.str.len_bytes() == 2).any()
    return capitals and not labels.is_in(["YES", "NO"]).all()


def stated_order(table: Table, index: int) -> list[str] | None:
    """The levels of a Parquet column whose type gives them an order."""
    if table.arrow is None or not is_text(table.column(index)):
        return None
    if table.column(index).dtype == pl.Categorical:
        # polars keeps an Enum's order in the field's metadata, which a bare column lacks.
        dtype = pl.DataFrame(table.arrow.select([index]).slice(0, 0)).dtypes[0]
        if isinstance(dtype, pl.Enum):
            return dtype.categories.str.strip_chars().to_list()
    column = table.arrow.column(index)
    if not getattr(column.type, "ordered", False):
        return None
    return [
        str(level).strip() for level in column.unify_dictionaries().chunk(0).dictionary.to_pylist()
    ]
