"""Columns of labels: categories, units and clusters."""

from dataclasses import replace

import polars as pl

from kernelts.base.errors import DataError, quoted
from kernelts.base.names import UNSEEN_CHARACTERS
from kernelts.tables.affixes import are_amounts
from kernelts.tables.cells import is_text, is_true_or_false, looks_like_number, present_cells
from kernelts.tables.missing import EXTENDED_MISSING, missing_tokens
from kernelts.tables.numbers import without_missing_codes
from kernelts.tables.standard import standard_text
from kernelts.tables.table import Table

# Among words, these are answers and names rather than spellings of missing.
_WORDS = ("None", "none", "NONE", "Na", "Nan", "Nat", "NAT")
_PROBED_ROWS = 200


def holds_categories(table: Table, index: int) -> bool:
    """Whether a column is text without one number. `5%` and `8.7K` count as numbers."""
    if not is_text(table.column(index)):
        return False
    if looks_like_number(present_cells(table, index, _PROBED_ROWS)).any():
        return False
    cells = present_cells(table, index).drop_nulls().unique()
    return not (looks_like_number(cells).any() or is_true_or_false(cells) or are_amounts(cells))


def unit_labels(
    table: Table, index: int, *, na_is_level: bool | None = None, is_panel: bool = False
) -> pl.Series:
    """A column that names units, clusters or levels, with null where it is missing."""
    labels = table.column(index)
    if labels.dtype.is_nested() or labels.dtype == pl.Binary:
        raise DataError(
            f"{table.label}: column {quoted(table.names[index])} holds {labels.dtype} values. "
            "Name a column of labels."
        )
    table.findings.labels.add(index)
    if labels.dtype.is_numeric():
        return without_missing_codes(
            table, labels.fill_nan(None) if labels.dtype.is_float() else labels, index=index
        )
    if not is_text(labels):
        return labels
    cells = present_cells(table, index)
    others = cells.drop_nulls().unique()
    if len(others) and looks_like_number(others).all():
        numbers = without_missing_codes(table, cells.cast(pl.Float64, strict=False))
        return cells.set(
            numbers.is_null() & cells.cast(pl.Float64, strict=False).is_not_null(), None
        )
    labels = labels.cast(pl.String).str.replace_many(UNSEEN_CHARACTERS).str.strip_chars()
    if cells.null_count() == labels.null_count():
        return labels
    # Beside `.py` and `.txt`, `.c` is one more level.
    words = [*_WORDS, *EXTENDED_MISSING * others.str.starts_with(".").any()]
    given = table.conventions
    tokens = missing_tokens(replace(given, missing=()))
    missing = labels.str.to_lowercase().is_in(tokens) & ~labels.is_in(words)
    if "na" in tokens and "NA" not in given.missing and (labels == "NA").any():
        if na_is_level is None:
            # Rows without a unit would rarely make one series, which --time then shows.
            na_is_level = _are_codes(others) or (is_panel and not others.str.contains(r"\d").all())
            meaning = (
                "a level; --missing=NA makes it missing"
                if na_is_level
                else "missing; --not-missing=NA makes it a level"
            )
            table.note(f"took 'NA' in column {quoted(table.names[index])} as {meaning}")
        missing &= (labels != "NA") | (not na_is_level)
    return labels.set((missing | labels.is_in(given.missing)).fill_null(False), None)


def category_labels(table: Table, index: int, *, na_is_level: bool | None = None) -> pl.Series:
    """A discrete regressor's cells as text, with null where they are missing."""
    labels = unit_labels(table, index, na_is_level=na_is_level)
    if table.stored and table.stored[index].value_labels:
        return table.stored[index].labels_of(labels)
    if not is_text(labels):
        return labels.cast(pl.String)
    cells = present_cells(table, index)
    if cells.null_count() < len(cells) and is_true_or_false(cells):
        return cells.str.to_lowercase()
    if (numbers := standard_text(table, index)) is not None:
        values = without_missing_codes(table, numbers.cast(pl.Float64))
        return numbers.set(values.is_null(), None)
    return labels


def _are_codes(labels: pl.Series) -> bool:
    """Whether NA would be at home among them, as Namibia or North America."""
    capitals = labels.str.contains("^[A-Z]{2,5}$").sum() >= 0.8 * len(labels)
    has_pairs = labels.str.contains("^[A-Z]{2}$").any()
    return capitals and has_pairs and not labels.is_in(["YES", "NO"]).all()


def coded_order(table: Table, index: int) -> list[str] | None:
    """The levels of a Stata or SPSS variable with value labels, in the order of their codes."""
    has_labels = table.stored and table.stored[index].value_labels
    return list(table.stored[index].levels.values()) if has_labels else None


def stated_order(table: Table, index: int) -> list[str] | None:
    """The levels of a column whose type or codes give them an order."""
    if table.stored:
        return coded_order(table, index) if index in table.categories else None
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
