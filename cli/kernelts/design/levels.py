"""The regressors of a fit, and the codes that stand for discrete ones' levels in the core."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from kernelts.base.errors import DataError, listed, quoted
from kernelts.base.limits import MAX_LEVELS
from kernelts.base.names import level_key
from kernelts.base.types import Floats, Rows

# Whole numbers and plain words, which no other label can be the same level as.
_HAS_ONE_SPELLING = re.compile(r"0|-?[1-9][0-9]*|(?!True$|False$)[A-Za-z]([ -~]*[!-~])?")


@dataclass(frozen=True)
class Labels:
    """The distinct texts of a column, which holds each row's place among them, or NaN."""

    texts: Sequence[str]
    # For an ordered regressor, the number or rank of each text.
    scores: Sequence[float] | None = None
    # For any other, its place in the order of the levels, if the file gives one.
    ranks: Sequence[float] | None = None
    # As it was given to --reference, and whether that level is moved before the others.
    reference: str | None = None
    leads: bool = True
    is_absorbed: bool = False


def _without_zero_decimals(text: str) -> str:
    return re.sub(r"^([-+]?[0-9]+)\.0*$", r"\1", text.strip()) if "." in text else text.strip()


def _identity(label: str) -> tuple[object, str]:
    """`1` and `1.0` are one level, but `01`, `1.1` and `1.10` are codes of their own."""
    key = level_key(label)
    return key, _without_zero_decimals(label) if key[0] == 0 else ""


def _present(places: Floats) -> list[int]:
    return [*np.flatnonzero(np.bincount(places.astype(np.int64))).tolist()]


class Matcher:
    """Finds a fit's level from another table's spelling, which may have lost the zero of `01`."""

    def __init__(self, levels: Sequence[str], beside: Sequence[str] = ()) -> None:
        self._exact = {_identity(own): own for own in levels}
        uses, taken = Counter(map(level_key, levels)), set(map(_identity, beside))
        self._by_value = {
            level_key(own): own
            for own in levels
            if uses[level_key(own)] == 1 and _identity(own) not in taken
        }

    def find(self, text: str) -> str | None:
        return self._exact.get(_identity(text), self._by_value.get(level_key(text)))


@dataclass(frozen=True)
class Variable:
    """A regressor as a fit knows it."""

    name: str
    # If it is discrete: its levels, and for each the code or, if they are ordered, the score.
    labels: Sequence[str] | None = None
    codes: Sequence[float] = ()
    ordered: bool = False
    # The label of the level that --reference names.
    reference: str | None = None
    is_absorbed: bool = False

    @classmethod
    def discrete(cls, name: str, places: Floats, labels: Labels) -> Variable:
        """With the levels among `places`, in an order that does not depend on that of the rows."""
        spellings: dict[Any, tuple[str, float]] = {}
        order = labels.scores or labels.ranks
        present = _present(places)
        if labels.is_absorbed and all(map(_HAS_ONE_SPELLING.fullmatch, labels.texts)):
            texts = [labels.texts[place] for place in present]
            return cls(name, texts, list(range(len(texts))), is_absorbed=True)
        for place in sorted(present, key=lambda at: (len(labels.texts[at]), labels.texts[at])):
            text = _without_zero_decimals(labels.texts[place])
            spellings.setdefault(_identity(text), (text, order[place] if order else 0))
        found = [own for _, own in sorted(spellings.items(), key=lambda it: (it[1][1], it[0]))]
        ordered = labels.scores is not None
        codes = [score for _, score in found] if ordered else list(range(len(found)))
        texts = [text for text, _ in found]
        if labels.reference is None or not texts:
            return cls(name, texts, codes, ordered, is_absorbed=labels.is_absorbed)
        if (reference := Matcher(texts).find(labels.reference)) is None:
            raise DataError(
                f"{quoted(name)} has no level {quoted(labels.reference)} in the rows used. "
                f"Give --reference one of {listed(texts)}."
            )
        if labels.leads:
            texts.sort(key=lambda text: text != reference)
        return cls(name, texts, codes, ordered, reference)

    @property
    def kind(self) -> str:
        return "continuous" if self.labels is None else "ordered" if self.ordered else "categorical"

    def for_core(self) -> dict[str, object]:
        """The core counts an absorbed factor's levels itself, and makes no dummies of them."""
        return vars(self) | (
            {"labels": [], "ordered": True, "codes": ()} if self.is_absorbed else {}
        )

    def terms(self, reference: str | None = None) -> list[str]:
        """For a category, one for each level but the reference, which by default is the first."""
        if self.labels is None or self.ordered:
            return [self.name]
        others = self.labels[1:] if reference is None else self.labels
        return [f"{self.name}={label}" for label in others if label != reference]

    def coded(self, places: Floats, labels: Labels) -> Floats:
        """NaN stands for a missing value, and for a level that the fit did not see."""
        known: dict[str | None, float] = dict(zip(self.labels or (), self.codes, strict=True))
        matcher = cache(lambda: Matcher(self.labels or (), labels.texts))
        codes, places = np.full(len(labels.texts) + 1, np.nan), np.nan_to_num(places, nan=-1)
        for place in _present(places[places >= 0]):
            text = labels.texts[place]
            codes[place] = known[text] if text in known else known.get(matcher().find(text), np.nan)
        return codes[places.astype(np.int64)]


@dataclass(frozen=True)
class Regressors:
    """One row for each row of the input, with NaN where a value is missing."""

    names: Sequence[str]
    values: Floats
    # By column, for the discrete ones.
    labels: Mapping[int, Labels]

    def part(self, rows: Rows | slice) -> Regressors:
        return replace(self, values=self.values[rows])

    def dummies(self, count: int) -> list[int]:
        """Among the first `count` columns, the numbers that are 0 or 1."""
        return [
            at for at in range(count) if at not in self.labels and is_binary(self.values[:, at])
        ]

    def variables(self, used: Rows) -> list[Variable]:
        return [
            Variable.discrete(name, self.values[used, column], self.labels[column])
            if column in self.labels
            else Variable(name)
            for column, name in enumerate(self.names)
        ]

    def coded(
        self, variables: Sequence[Variable], locate: Callable[[int], str] | None = None
    ) -> Floats:
        """With a fit's codes. A level that it has not seen is NaN or, given `locate`, an error."""
        x = self.values.copy(order="F") if self.labels else self.values
        for column, labels in self.labels.items():
            places, variable = self.values[:, column], variables[column]
            x[:, column] = variable.coded(places, labels)
            for row in np.flatnonzero(np.isnan(x[:, column]) & ~np.isnan(places))[:1].tolist():
                if locate and variable.labels:
                    text = labels.texts[int(places[row])].removesuffix(".0")
                    raise DataError(
                        f"{locate(row)}: {quoted(variable.name)} is {quoted(text)}, a level that "
                        "the fit has not seen. Correct or drop the row; the levels are "
                        f"{listed(variable.labels)}."
                    )
        return x


def is_binary(values: Floats) -> bool:
    """Whether they are 0 and 1, where they are not missing."""
    ones = np.count_nonzero(values == 1)
    return bool(
        ones and 0 < np.count_nonzero(values == 0) == np.count_nonzero(values == values) - ones
    )


def check_level_count(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise DataError(
            f"the discrete regressor {quoted(name)} has {count:,} levels, and the limit is "
            f"{MAX_LEVELS:,}. Group its levels, or leave it out."
        )


def numbers_as_labels(numbers: Floats) -> tuple[Floats, Labels]:
    """An ordered regressor that keeps its own numbers."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    places = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
    return places, Labels(list(map(repr, distinct.tolist())), distinct.tolist())
