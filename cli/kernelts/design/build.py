"""The design: a model's terms, evaluated over the training table and over new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kernelts.design.discrete import find_discrete, read_discrete
from kernelts.design.evaluate import Evaluator
from kernelts.design.file_order import is_time_name
from kernelts.design.levels import Regressors
from kernelts.design.sample import Layout, Sample, draw_sample
from kernelts.design.terms import Term, parse_terms
from kernelts.errors import DataError, UsageError, listed, quoted
from kernelts.models.engine import Floats, Levels, arrangement_of
from kernelts.tables.labels import holds_categories, unit_labels
from kernelts.tables.numbers import read_numbers
from kernelts.tables.table import Table, check_size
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


@dataclass(frozen=True)
class Design:
    evaluator: Evaluator
    response: Term
    regressors: Sequence[Term]
    sample: Sample

    @property
    def table(self) -> Table:
        return self.evaluator.table

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.regressors]

    @property
    def continuous(self) -> dict[int, Term]:
        terms = enumerate(self.regressors)
        return {column: term for column, term in terms if column not in self.sample.codings}

    @property
    def has_times(self) -> bool:
        return any(self.evaluator.times(term) for term in self.continuous.values())

    def evaluate_on(self, table: Table) -> Floats:
        """The regressors in another table, with lags by the training table's calendar."""
        evaluator = replace(self.evaluator, table=table, _times={}, _numbers={})
        trained = self.sample.discrete
        is_ordered = {column: levels.ordered for column, levels in trained.items()}
        new = _evaluate(evaluator, self.regressors, is_ordered, trained)
        for column, term in self.continuous.items():
            as_trained = self.evaluator.times(term) is not None
            if (
                as_trained != (evaluator.times(term) is not None)
                and not np.isnan(new.values[:, column]).all()
            ):
                raise DataError(
                    f"{table.label}: {quoted(term.column)} must hold "
                    f"{'dates' if as_trained else 'numbers'}, as it does in {self.table.label}."
                )
        return self.sample.code(new, lambda row: f"{table.label}, {table.locate(row)}")


def build_design(evaluator: Evaluator, roles: Roles) -> Design:
    def is_column(name: str) -> bool:
        return bool(evaluator.table.matches(name))

    responses, terms = parse_terms([roles.y], is_column), parse_terms(roles.x, is_column)
    if len(responses) != 1:
        raise UsageError(f"-y takes one term, and {quoted(roles.y)} is {len(responses)}.")
    evaluator.dated = _dated_regressor(evaluator, responses[0], terms)
    if evaluator.times(responses[0]) and not responses[0].looks_back:
        raise DataError(f"-y {quoted(roles.y)} holds dates, and the response must be a number.")
    seen = set()
    for term in terms:
        identity = (evaluator.table.find(term.column), term.steps)
        if identity in seen:
            raise UsageError(f"-x names {quoted(term.name)} twice. Give each regressor once.")
        seen.add(identity)
    y = evaluator.values(responses[0])
    is_ordered = find_discrete(evaluator, terms, roles.categorical, roles.ordered)
    regressors = _evaluate(evaluator, terms, is_ordered)
    sample = draw_sample(regressors, y, _layout(evaluator, roles))
    if len(sample.used) == 0:
        for term, values in zip([*responses, *terms], [y, *regressors.values.T], strict=True):
            if np.isnan(values).all():
                raise DataError(
                    f"insufficient data: {quoted(term.name)} is missing in every row of "
                    f"{evaluator.table.label}. Fill it in, or choose another term."
                )
    return Design(evaluator, responses[0], terms, sample)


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


def _evaluate(
    evaluator: Evaluator,
    terms: Sequence[Term],
    is_ordered: Mapping[int, bool],
    trained: Mapping[int, Levels] | None = None,
) -> Regressors:
    check_size("the table of regressors", evaluator.table.height, len(terms))
    matrix, labels = np.empty((evaluator.table.height, len(terms)), order="F"), {}
    for column, term in enumerate(terms):
        if column in is_ordered:
            levels = trained[column] if trained else None
            matrix[:, column], labels[column] = read_discrete(
                evaluator, term, ordered=is_ordered[column], trained=levels
            )
        else:
            matrix[:, column] = evaluator.values(term, may_be_categorical=trained is None)
    return Regressors([term.name for term in terms], matrix, labels)


def _layout(evaluator: Evaluator, roles: Roles) -> Layout:
    table, timeline = evaluator.table, evaluator.timeline
    weights = clusters = None
    if roles.weights is not None:
        index = table.find(roles.weights)
        weights = read_numbers(table, index).to_numpy()
        for row in np.flatnonzero(weights < 0)[:1]:
            problem = "is a negative weight. Correct it, or name it with --missing."
            table.reject_cell(index, int(row), problem)
    if roles.cluster is not None:
        labels = unit_labels(table, table.find(roles.cluster))
        clusters = labels.rank("dense").cast(pl.Float64).to_numpy()
    arrangement = arrangement_of(
        clustered=clusters is not None,
        independent=roles.independent,
        timed=evaluator.time is not None,
    )
    return Layout(timeline.rows, timeline.units, arrangement, weights, clusters, timeline.ranks())
