"""The design: a model's terms evaluated over the training table, and the sample of each group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from kernelts.design.discrete import find_discrete, read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.file_order import is_time_name
from kernelts.design.groups import Groups, rows_by_group
from kernelts.design.levels import Regressors
from kernelts.design.recipe import Recipe
from kernelts.design.sample import Layout, Sample, draw_sample
from kernelts.design.terms import Term, parse_terms
from kernelts.errors import DataError, UsageError, listed, quoted
from kernelts.models.engine import Floats, Levels, Rows, arrangement_of
from kernelts.tables.labels import holds_categories, unit_labels
from kernelts.tables.numbers import read_numbers
from kernelts.tables.spellings import Times
from kernelts.tables.table import Table
from kernelts.tables.times import matches_date_format


@dataclass(frozen=True)
class Roles:
    """The terms and columns that the user named, by the part that they play."""

    y: str
    x: Sequence[str]
    weights: str | None = None
    cluster: str | None = None
    independent: bool = False
    categorical: Sequence[str] = ()
    ordered: Sequence[str] = ()
    linear: Sequence[str] = ()


@dataclass(frozen=True)
class Design:
    evaluator: Evaluator
    response: Term
    regressors: Sequence[Term]
    groups: Groups
    # For every row of the table.
    x: Regressors
    y: Floats
    layout: Layout
    # So many of the last regressors came from --linear.
    n_linear: int = 0

    @property
    def table(self) -> Table:
        return self.evaluator.table

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.regressors]

    @property
    def continuous(self) -> dict[int, Term]:
        terms = enumerate(self.regressors)
        return {column: term for column, term in terms if column not in self.x.labels}

    @property
    def has_times(self) -> bool:
        return any(self.evaluator.times(term) for term in self.continuous.values())

    @cached_property
    def rows(self) -> Sequence[Rows | slice]:
        """Those of each group."""
        return rows_by_group(self.evaluator.groups, len(self.groups.keys))

    def dates(self, column: int) -> Times | None:
        """Set if a regressor's values are dates, and not a difference of them."""
        term = self.regressors[column]
        is_plain = column not in self.x.labels and all(f == "lag" for f, _ in term.steps)
        return self.evaluator.times(term) if is_plain else None

    def sample(self, group: int) -> Sample:
        """The sample that a table of this group's rows alone would give."""
        rows, layout = self.rows[group], self.layout
        if not isinstance(rows, slice):
            timeline = self.evaluator.timeline.of_group(group)
            layout = Layout(
                np.searchsorted(rows, timeline.rows),
                timeline.units - timeline.units[:1],
                layout.arrangement,
                None if layout.weights is None else layout.weights[rows],
                None if layout.clusters is None else layout.clusters[rows],
                timeline.ranks(),
            )
        x, y = replace(self.x, values=self.x.values[rows]), self.y[rows]
        sample = draw_sample(x, y, layout)
        terms = zip([self.response, *self.regressors], [y, *x.values.T], strict=True)
        for term, values in () if len(sample.used) else terms:
            if np.isnan(values).all():
                raise DataError(
                    f"insufficient data: {quoted(term.name)} is missing in every row of "
                    f"{'the group' if self.groups.columns else self.table.label}. "
                    "Fill it in, or choose another term."
                )
        return sample

    def recipe(self) -> Recipe:
        own, labels = self.evaluator, self.x.labels.items()
        return Recipe(
            self.regressors,
            {column: own.times(term) is not None for column, term in self.continuous.items()},
            {column: Levels(list(it.texts), it.scores is not None) for column, it in labels},
            self.groups,
            own.time,
            own.panel,
            own.microseconds_per_unit,
            own.calendars,
            own.dated,
        )


def parse_model(
    table: Table, y: str, x: Sequence[str], option: str = "-x"
) -> tuple[Term, list[Term]]:
    def is_column(name: str) -> bool:
        return bool(table.matches(name))

    responses, terms = parse_terms([y], is_column), parse_terms(x, is_column)
    if len(responses) != 1:
        raise UsageError(f"-y takes one term, and {quoted(y)} is {len(responses)}.")
    table.find(responses[0].column)
    seen = set()
    for term in terms:
        identity = (table.find(term.column), term.steps)
        if identity in seen:
            raise UsageError(f"{option} names {quoted(term.name)} twice. Give each regressor once.")
        seen.add(identity)
    return responses[0], terms


def build_design(evaluator: Evaluator, roles: Roles, groups: Groups) -> Design:
    response, terms = parse_model(evaluator.table, roles.y, roles.x)
    linear = parse_model(evaluator.table, roles.y, roles.linear, "--linear")[1]
    terms += linear
    evaluator.dated = _dated_regressor(evaluator, response, terms)
    if evaluator.times(response) and not response.looks_back:
        raise DataError(f"-y {quoted(roles.y)} holds dates, and the response must be a number.")
    y = evaluator.values(response)
    is_ordered = find_discrete(evaluator, terms, roles.categorical, roles.ordered)
    x = read_regressors(evaluator, terms, is_ordered)
    return Design(evaluator, response, terms, groups, x, y, _layout(evaluator, roles), len(linear))


def _dated_regressor(evaluator: Evaluator, response: Term, terms: Sequence[Term]) -> str | None:
    """A format such as %Y or %s fits ordinary numbers too, so it is for one column of them."""
    table = evaluator.table
    if not table.conventions.date_format:
        return None
    if evaluator.time and matches_date_format(table, table.find(evaluator.time)):
        return None
    indices = {table.find(term.column) for term in terms} - {table.find(response.column)}
    names = [table.names[index] for index in sorted(indices) if matches_date_format(table, index)]
    if not names or any(holds_categories(table, table.find(name)) for name in names):
        return None
    likely = [name for name in names if is_time_name(name)] or names
    if len(likely) > 1:
        raise UsageError(
            f"--date-format fits the numbers in {listed(likely)}. Name the dates with --time."
        )
    return likely[0]


def _layout(evaluator: Evaluator, roles: Roles) -> Layout:
    table, timeline = evaluator.table, evaluator.timeline
    weights = clusters = None
    if roles.weights is not None:
        weights = read_weights(table, table.find(roles.weights))
    if roles.cluster is not None:
        labels = unit_labels(table, table.find(roles.cluster))
        clusters = labels.rank("dense").cast(pl.Float64).to_numpy()
    arrangement = arrangement_of(
        clustered=clusters is not None,
        independent=roles.independent,
        timed=evaluator.time is not None,
    )
    return Layout(timeline.rows, timeline.units, arrangement, weights, clusters, timeline.ranks())


def read_weights(table: Table, index: int) -> Floats:
    weights = read_numbers(table, index).to_numpy()
    for row in np.flatnonzero(weights < 0)[:1]:
        problem = "is a negative weight. Correct it, or name it with --missing."
        table.reject_cell(index, int(row), problem)
    return weights
