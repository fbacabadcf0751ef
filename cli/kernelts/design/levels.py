"""The levels of discrete regressors, and the codes that stand for them in the core."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kernelts.errors import DataError, listed, quoted
from kernelts.limits import MAX_LEVELS
from kernelts.models.engine import Floats, Levels, Rows, level_key


@dataclass(frozen=True)
class Labels:
    """The distinct texts of a column, which holds each row's place among them, or NaN."""

    texts: Sequence[str]
    # For an ordered regressor, the number or rank of each text.
    scores: Sequence[float] | None = None


@dataclass(frozen=True)
class Regressors:
    """One row for each row of the input, with NaN where a value is missing."""

    names: Sequence[str]
    values: Floats
    # By column, for the discrete ones.
    labels: Mapping[int, Labels]


def check_level_count(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise DataError(
            f"the discrete regressor {quoted(name)} has {count:,} levels, and the limit is "
            f"{MAX_LEVELS:,}. Group its levels, or leave it out."
        )


def numbers_as_labels(name: str, numbers: Floats) -> tuple[Floats, Labels]:
    """An ordered regressor that keeps its own numbers."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    check_level_count(name, len(distinct))
    places = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
    return places, Labels(list(map(repr, distinct.tolist())), distinct.tolist())


@dataclass(frozen=True)
class Coding:
    levels: Levels
    # One for each level.
    codes: Sequence[float]

    @classmethod
    def of(cls, places: Floats, labels: Labels) -> Coding:
        """The levels among `places`, in an order that does not depend on that of the rows."""
        spellings: dict[object, tuple[str, float]] = {}
        present = np.unique(places).astype(np.int64).tolist()
        for place in sorted(present, key=lambda at: (len(labels.texts[at]), labels.texts[at])):
            text = re.sub(r"^([-+]?[0-9]+)\.0*$", r"\1", labels.texts[place].strip())
            spellings.setdefault(
                level_key(text), (text, labels.scores[place] if labels.scores else 0)
            )
        found = sorted(spellings.values(), key=lambda level: (level[1], level_key(level[0])))
        ordered = labels.scores is not None
        codes = [score for _, score in found] if ordered else range(len(found))
        return cls(Levels([text for text, _ in found], ordered), codes)

    def apply(self, places: Floats, labels: Labels) -> Floats:
        """NaN stands for a missing value, and for a level that the fit did not see."""
        known = dict(zip(map(level_key, self.levels.labels), self.codes, strict=True))
        codes = np.array([*(known.get(level_key(text), np.nan) for text in labels.texts), np.nan])
        return codes[np.nan_to_num(places, nan=-1).astype(np.int64)]


def codings_of(regressors: Regressors, used: Rows) -> dict[int, Coding]:
    return {
        column: Coding.of(regressors.values[used, column], labels)
        for column, labels in regressors.labels.items()
    }


def coded(regressors: Regressors, codings: Mapping[int, Coding]) -> Floats:
    x = regressors.values.copy(order="F") if codings else regressors.values
    for column, coding in codings.items():
        x[:, column] = coding.apply(x[:, column], regressors.labels[column])
    return x


def first_unseen(
    regressors: Regressors, x: Floats, codings: Mapping[int, Coding]
) -> tuple[int, str] | None:
    """A row with a level that lost its code in `x`, and what to say about it."""
    for column, coding in codings.items():
        places = regressors.values[:, column]
        for row in np.flatnonzero(np.isnan(x[:, column]) & ~np.isnan(places))[:1]:
            text = regressors.labels[column].texts[int(places[row])].removesuffix(".0")
            return int(row), (
                f"{quoted(regressors.names[column])} is {quoted(text)}, a level that the fit has "
                f"not seen. Correct or drop the row; the levels are {listed(coding.levels.labels)}."
            )
    return None
