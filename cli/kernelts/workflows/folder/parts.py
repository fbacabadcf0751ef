"""The tasks on one file of a folder. Each reads the file itself, a batch at a time."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import starmap
from typing import Any, TypeAlias

import numpy as np

from kernelts import _core
from kernelts.base.execution import Execution
from kernelts.base.types import Floats, Record, Rows
from kernelts.design.build import read_weights
from kernelts.design.codes import check_codes
from kernelts.design.comparisons import absent_levels, comparisons_with_text
from kernelts.design.evaluate import Evaluator
from kernelts.design.levels import Variable
from kernelts.design.recipe import Recipe
from kernelts.design.sample import Arrays, complete_rows
from kernelts.design.selection import narrowed, select
from kernelts.design.terms import Term
from kernelts.estimators.fit import Model
from kernelts.estimators.ridge import Ridge
from kernelts.tables.source import opened
from kernelts.tables.table import Conventions, Table
from kernelts.workflows.folder.files import Part

# The rows, their weight and, for each regressor and y: mean, sum of squares, least and greatest.
Moments: TypeAlias = tuple[int, float, list[list[float]]]
# Their regressors, and the transform that makes their kernel functions orthonormal.
Landmarks: TypeAlias = "tuple[Floats, Floats]"


@dataclass(frozen=True)
class Frame:
    """What the tasks must agree on."""

    options: Record
    moments: Moments
    landmarks: Landmarks | None = None


@dataclass(frozen=True)
class Survey:
    moments: Moments
    n_rows: int
    n_excluded: int
    n_zero_weight: int
    schema: Any
    sha256: str
    # The comparisons with a label that the file lacks.
    absent: set[Term]


@dataclass(frozen=True)
class Residuals:
    """Sums over a run of residuals, from which those of a longer run follow."""

    # Of the residuals, their squares, their weighted squares, and the products of neighbours.
    sums: Floats
    ends: tuple[float, float]
    # The regressors, y and the residual of some rows.
    examined: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, examined: Floats) -> Residuals:
        squares = values**2
        weighted = squares if weights is None else weights * squares
        sums = [own.sum() for own in (values, squares, weighted, values[1:] * values[:-1])]
        return cls(np.array(sums), (values[0], values[-1]), examined)

    def then(self, later: Residuals) -> Residuals:
        sums = self.sums + later.sums + [0, 0, 0, self.ends[1] * later.ends[0]]
        examined = np.concatenate([self.examined, later.examined])
        return Residuals(sums, (self.ends[0], later.ends[1]), examined)


@dataclass(frozen=True)
class Reader:
    response: Term
    recipe: Recipe
    conditions: Sequence[Term]
    weights: str | None
    conventions: Conventions
    estimator: Ridge

    @property
    def variables(self) -> list[Variable]:
        return [Variable(name) for name in self.recipe.names]

    def explaining(self) -> Any:
        return self.estimator.explaining(self.recipe.names)

    def evaluator(self, table: Table) -> Evaluator:
        """For training rows, of which only those that meet --where have values."""
        evaluator = self.recipe.evaluator(table)
        if (selected := select(evaluator, self.conditions, is_training=False)) is None:
            return evaluator
        others = [table.find(self.weights)] if self.weights else []
        return narrowed(evaluator, selected, [self.response, *self.recipe.terms], others)

    def x(self, evaluator: Evaluator) -> Floats:
        return np.column_stack([evaluator.values(term) for term in self.recipe.terms])

    def _used(self, evaluator: Evaluator) -> tuple[Arrays, int]:
        """With the number of complete rows that have no weight."""
        table, variables = evaluator.table, list(map(vars, self.variables))
        x, y = self.x(evaluator), evaluator.values(self.response)
        complete = complete_rows(x) & ~np.isnan(y)
        if self.weights is None:
            return Arrays(x[complete], y[complete], variables), 0
        weights = read_weights(table, table.find(self.weights))
        used, weightless = complete & (weights > 0), int((complete & (weights == 0)).sum())
        return Arrays(x[used], y[used], variables, weights=weights[used]), weightless

    def _batches(self, part: Part) -> Iterator[tuple[int, Arrays]]:
        """The rows used, each batch with the number of those before it."""
        passed = 0
        for table in part.tables(self.conventions):
            if count := len((arrays := self._used(self.evaluator(table))[0]).y):
                yield passed, arrays
                passed += count

    def survey(self, part: Part, _execution: Execution) -> Survey:
        moments, rows, excluded, weightless, schema = [], 0, 0, 0, None
        absent = set(comparisons_with_text([self.response, *self.recipe.terms, *self.conditions]))
        for table in part.tables(self.conventions):
            arrays, without = self._used(evaluator := self.evaluator(table))
            terms = [self.response, *self.recipe.terms]
            check_codes(evaluator, terms, self.conditions, [self.weights])
            excluded += 0 if evaluator.selected is None else int((~evaluator.selected).sum())
            absent = set(absent_levels(evaluator, table, absent))
            rows, weightless, schema = rows + table.height, weightless + without, table.arrow.schema
            if len(arrays.y):
                with self.explaining():
                    moments.append(_core.part_moments(arrays))
        with opened(part.path) as stream:
            digest = hashlib.file_digest(stream, "sha256")
        digest.update("".join(f"{name}={own}/" for name, own in part.partitions.items()).encode())
        counts, merged = (rows, excluded, weightless), _core.merge_moments(moments)
        return Survey(merged, *counts, schema, digest.hexdigest(), absent)

    def candidates(self, part: Part, _execution: Execution) -> Floats:
        return reduce(self.drawn, (arrays.x for _, arrays in self._batches(part)), self.no_rows)

    @property
    def no_rows(self) -> Floats:
        return np.empty((0, len(self.recipe.terms)))

    def drawn(self, some: Floats, others: Floats) -> Floats:
        """Those of both that may become landmarks."""
        x, estimator = np.concatenate([some, others]), self.estimator
        return x[_core.landmark_candidates(x, estimator.landmarks or 0, estimator.seed)]

    def sums(
        self, part: Part, frame: Frame, first: int, stretch: int | None, execution: Execution
    ) -> Any:
        with self.explaining():
            return sum(
                _core.part_sums(frame, arrays, first + passed, stretch, execution)
                for passed, arrays in self._batches(part)
            )

    def residuals(
        self, part: Part, model: Model, examined: Rows, execution: Execution
    ) -> Residuals:
        """`examined` are the places of the rows by which the order is judged."""

        def of_batch(first: int, own: Arrays) -> Residuals:
            values = own.y - model.at(own.x, execution)["predicted"]
            places = examined[(examined >= first) & (examined < first + len(values))] - first
            kept = np.column_stack([own.x[places], own.y[places], values[places]])
            return Residuals.of(values, own.weights, kept)

        return reduce(Residuals.then, starmap(of_batch, self._batches(part)))
