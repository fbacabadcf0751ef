"""Finds numbers such as -999 that stand for a missing value, though no option says so."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from kernelts.base.errors import quoted
from kernelts.base.types import Floats
from kernelts.tables.numbers import is_among
from kernelts.tables.table import Table

# All nines, or the 98, 997, 77 and 888 that surveys use beside them.
_CODE = re.compile(r"-9|-?(?:9+(?:\.9+|[6-9])|77+|88+)")
_FLAGS = ("--missing", "--not-missing")
_FEWEST_OTHERS, _MOST_CODES = 5, 50
# A positive code, which could be a price, is this many times the others' range beyond them.
_RANGES = 3


def check_missing_codes(
    table: Table, index: int, values: Floats, known: Sequence[str] = ()
) -> None:
    """Refuses a code that lies far outside the column's other values, unless it is `known`."""
    labels = table.stored[index].value_labels if table.stored else {}
    # Where only some values have labels, those are the likely codes.
    labelled = () if index in table.categories else labels
    codes = find_codes(values[~np.isnan(values)], labelled)
    if not codes:
        return
    spelled = pl.Series([float(_spelled(code)) for code in codes], dtype=pl.Float64)
    is_known = is_among(spelled, [*table.conventions.not_missing, *known])
    if not (codes := [code for code, own in zip(codes, is_known, strict=True) if not own]):
        return
    is_code = np.isin(values, codes)
    row, others = int(is_code.argmax()), values[~is_code]
    low, high = np.nanmin(others), np.nanmax(others)
    missing, kept = (" ".join(f"{flag}={_spelled(own)}" for own in codes) for flag in _FLAGS)
    table.reject_cell(
        index,
        row,
        f"{_label(labels, values[row])}looks like a code for a missing value, since the other "
        f"values run from {low:g} to {high:g}. If it is one, give {missing}; if not, give {kept}.",
    )


def _label(labels: Mapping[Any, str], code: float) -> str:
    return f"is labelled {quoted(labels[code])}, and " if code in labels else ""


def _spelled(value: float) -> str:
    """Single precision has made -99.99 a little different."""
    is_single = not value.is_integer() and abs(value) < 1e7 and float(np.float32(value)) == value
    return str(np.float32(value)) if is_single else repr(value).removesuffix(".0")


def find_codes(values: Floats, labelled: Collection[Any] = ()) -> list[float]:
    def may_be_code(value: float) -> bool:
        return value in labelled or bool(_CODE.fullmatch(_spelled(value)))

    if not len(values) or not any(may_be_code(float(end(values))) for end in (np.min, np.max)):
        return []
    distinct = np.unique(values).tolist()
    plain = [at for at, value in enumerate(distinct[:_MOST_CODES]) if not may_be_code(value)]
    last = [at for at, value in enumerate(distinct[::-1][:_MOST_CODES]) if not may_be_code(value)]
    if not plain or not last:
        return []
    below, above = distinct[: plain[0]][::-1], distinct[len(distinct) - last[0] :]
    low, high = distinct[plain[0]], distinct[-1 - last[0]]
    others = values[(values >= low) & (values <= high)]
    if len(others) < _FEWEST_OTHERS or low == high:
        return []
    # From the others outwards, a value that is not far becomes one of them.
    while above and not _is_far_above(above[0], low, high):
        high = above.pop(0)
    bulk = float(np.ptp(np.quantile(others, [0.05, 0.95])))
    while below and not _is_far_below(below[0], low, bulk):
        low = below.pop(0)
    return [*below, *above]


def _is_far_above(code: float, low: float, high: float) -> bool:
    return code - high > _RANGES * (high - low) and code > max(2 * high, 0)


def _is_far_below(code: float, low: float, bulk: float) -> bool:
    """A column that is otherwise never negative is far from any negative number."""
    return code < 0 and (low >= 0 or (low - code > bulk and code < 1.5 * low))
