"""A variable of a Stata or SPSS file, with what those formats keep beside its values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from kernelts.base.types import Rows


@dataclass(frozen=True)
class Stored:
    # Numbers or text, with null for every kind of missing value. Dates are still counts.
    values: pl.Series
    label: str | None = None
    # By value, or in a numeric variable by the letter of an extended missing value.
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    # If it came from Stata: its display format, and the letters of its extended missing values.
    stata_format: str | None = None
    letters: pl.Series | None = None

    def part(self, rows: Rows | list[int]) -> Stored:
        letters = None if self.letters is None else self.letters.gather(rows)
        return replace(self, values=self.values.gather(rows), letters=letters)

    @cached_property
    def levels(self) -> dict[Any, str]:
        """A distinct text for each value, in the values' order: its label, or else itself."""
        values = self.values.drop_nulls().unique().sort().to_list()
        texts = [self.value_labels.get(own, "").strip() or str(own) for own in values]
        # The labels of values that are absent count too, so that a subset has the same levels.
        uses = Counter(label.strip() for label in self.value_labels.values())
        uses.update(str(own) for own in values if own not in self.value_labels)
        return {
            own: text if uses[text] <= 1 else f"{text} ({own})"
            for own, text in zip(values, texts, strict=True)
        }

    @property
    def is_category(self) -> bool:
        distinct = self.values.drop_nulls().unique() if self.value_labels else ()
        return len(distinct) > 0 and all(own in self.value_labels for own in distinct)

    def labels_of(self, values: pl.Series) -> pl.Series:
        return values.replace_strict(self.levels, default=None, return_dtype=pl.String)
