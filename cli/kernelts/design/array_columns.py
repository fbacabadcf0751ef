"""Reads arrays, series and data frames column by column, as numbers or as labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kernelts import _core
from kernelts.base.errors import DataError, quoted
from kernelts.base.names import level_key
from kernelts.base.types import Floats
from kernelts.design.levels import Labels, check_level_count, numbers_as_labels

_TABLE_DATES = [np.dtype(f"datetime64[{unit}]") for unit in ("D", "ms", "us", "ns")]


@dataclass(frozen=True)
class Column:
    # How a message calls it.
    title: str
    cells: NDArray[Any]
    name: str | None = None
    # Whether its type says that it holds categories, and the order that the type gives them.
    is_category: bool = False
    order: list[str] | None = None

    @property
    def holds_categories(self) -> bool:
        if self.is_category or self.cells.dtype.kind not in "OUT" or len(self.cells) == 0:
            return self.is_category
        if self.cells.dtype.kind == "O":
            return all(isinstance(cell, str) or _is_missing(cell) for cell in self.cells)
        # An array of text may be numbers and labels stacked together.
        return not any(level_key(text)[0] == 0 for text in np.unique(self.cells).tolist())

    def numbers(self, fix: str = "") -> Floats:
        """Dates and durations are counted in days, as the commands count them."""
        kind = self.cells.dtype.kind
        try:
            if kind == "c":
                raise TypeError("they are complex")
            if kind in "Mm":
                spans = self.cells - np.datetime64("1970-01-01") if kind == "M" else self.cells
                values = spans / np.timedelta64(1, "D")
            else:
                values = self.cells.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError) as error:
            raise DataError(f"{self.title} must hold real numbers: {error}.{fix}") from None
        for row in np.flatnonzero(~(np.abs(values) <= _core.LARGEST_VALUE))[:1]:
            raise DataError(
                f"{self.title} holds {self.cells[row]} in row {row}. Values must be finite and at "
                f"most {_core.LARGEST_VALUE:g} in size, so drop or fill that row."
            )
        return np.asarray(values)

    def distinct(self) -> tuple[Floats, list[str]]:
        """Each row's place among the distinct values, and those values as text."""
        cells = self.cells
        is_object = cells.dtype.kind == "O"
        missing = [_is_missing(cell) for cell in cells] if is_object else cells != cells
        for row in np.flatnonzero(missing)[:1]:
            raise DataError(f"{self.title} has no label in row {row}. Drop or fill that row.")
        values, places = np.unique(cells.astype(str) if is_object else cells, return_inverse=True)
        # Dates are spelled as in a table, where new rows may come from.
        texts = pl.Series(values).cast(pl.String) if values.dtype in _TABLE_DATES else values
        return places.astype(np.float64), [str(text) for text in texts]

    def labels(self, *, ordered: bool, is_new: bool) -> tuple[Floats, Labels]:
        name, order = self.name or self.title, self.order if ordered else None
        if ordered and order is None:
            if not self.holds_categories:
                places, labels = numbers_as_labels(self.numbers())
                check_level_count(name, len(labels.texts))
                return places, labels
            if not is_new:
                raise DataError(
                    f"{self.title} holds labels that do not show their order. Recode them as "
                    "numbers or as an ordered category, or name the column in categorical."
                )
        places, texts = self.distinct()
        check_level_count(name, len(texts))
        return places, Labels(
            texts, [float(order.index(text)) for text in texts] if order else None
        )


def _is_missing(cell: object) -> bool:
    # pandas' NA has no truth value, so it is known by its type.
    return cell is None or type(cell).__name__ == "NAType" or bool(np.any(cell != cell))


def columns_of(argument: str, values: Any) -> list[Column]:
    if isinstance(values, pl.LazyFrame) or hasattr(values, "column_names"):
        values = values.collect() if isinstance(values, pl.LazyFrame) else pl.DataFrame(values)
    if hasattr(values, "columns"):
        names = list(values.columns)
        if len(set(names)) < len(names):
            raise DataError(f"{argument} has two columns with one name. Rename one of them.")
        return [_of_series(f"{argument}[{quoted(name)}]", values[name], name) for name in names]
    if hasattr(values, "name") and np.ndim(values) == 1:
        return [_of_series(argument, values, values.name)]
    if np.ma.is_masked(values):
        raise DataError(f"{argument} has masked values. Drop or fill those rows.")
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise DataError(f"{argument} must hold real numbers: {error}.") from None
    if array.ndim not in (1, 2):
        raise DataError(f"{argument} must have one or two dimensions, not {array.ndim}.")
    if array.ndim == 1:
        return [Column(argument, array)]
    return [Column(f"{argument}[:, {index}]", cells) for index, cells in enumerate(array.T)]


def _of_series(title: str, series: Any, name: object) -> Column:
    dtype = getattr(series, "dtype", None)
    kind = type(dtype).__name__
    if kind in ("PeriodDtype", "DatetimeTZDtype"):
        times = series.array
        series = times.to_timestamp() if kind == "PeriodDtype" else times.tz_convert(None)
    is_ordered = kind == "Enum" or getattr(dtype, "ordered", False)
    return Column(
        title,
        np.asarray(series),
        name if isinstance(name, str) and name else None,
        kind in ("String", "Enum", "Categorical", "CategoricalDtype"),
        [str(level) for level in series.dtype.categories] if is_ordered else None,
    )
