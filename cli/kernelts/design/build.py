"""Evaluates a model's terms over the training table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.options import refuse_unused
from kernelts.base.types import Floats
from kernelts.design.design import Dates, Design
from kernelts.design.discrete import find_discrete, read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.file_order import is_time_name
from kernelts.design.groups import find_groups
from kernelts.design.recipe import recipe_of
from kernelts.design.roles import MICROSECONDS_PER_UNIT, Roles
from kernelts.design.sample import Layout
from kernelts.design.terms import Term, parse_terms
from kernelts.tables.labels import holds_categories, unit_labels
from kernelts.tables.numbers import read_numbers
from kernelts.tables.table import Table
from kernelts.tables.times import matches_date_format


def parse_model(table: Table, roles: Roles) -> tuple[Term | None, list[Term], list[Term]]:
    """The response, the terms of -x, and those of --linear."""

    def parse(texts: Sequence[str], option: str) -> list[Term]:
        terms, seen = parse_terms(texts, lambda name: bool(table.matches(name))), set()
        for term in terms:
            if (identity := (table.find(term.column), term.steps)) in seen:
                raise UsageError(
                    f"{option} names {quoted(term.name)} twice. Give each regressor once."
                )
            seen.add(identity)
        return terms

    responses = [] if roles.y is None else parse([roles.y], "-y")
    if len(responses) > 1:
        raise UsageError(f"-y takes one term, and {quoted(roles.y)} is {len(responses)}.")
    return next(iter(responses), None), parse(roles.x, "-x"), parse(roles.linear, "--linear")


def build_design(
    table: Table, roles: Roles, *, are_numbers: bool = False
) -> tuple[Design, Evaluator]:
    """`are_numbers` takes no regressor for a category."""
    (groups, codes), unit = find_groups(table, roles.by), roles.time_unit or "day"
    evaluator = Evaluator(table, roles.time, roles.panel, MICROSECONDS_PER_UNIT[unit], codes)
    response, terms, linear = parse_model(table, roles)
    terms += linear
    evaluator.dated = _dated_regressor(evaluator, response, terms)
    if response and evaluator.times(response) and not response.looks_back:
        raise DataError(f"-y {quoted(roles.y)} holds dates, and the response must be a number.")
    y = evaluator.values(response) if response else np.zeros(table.height)
    is_ordered = (
        {} if are_numbers else find_discrete(evaluator, terms, roles.categorical, roles.ordered)
    )
    x = read_regressors(evaluator, terms, is_ordered, {} if are_numbers else None)
    recipe = replace(
        recipe_of(terms, x, lambda column: bool(evaluator.times(terms[column]))),
        groups=groups,
        time=roles.time,
        panel=roles.panel,
        time_unit=unit,
        calendars=evaluator.calendars,
        dated=evaluator.dated,
    )
    if roles.time_unit and "date" not in recipe.kinds:
        refuse_unused("time_unit", "regressors that are numbers", "a date in -x")
    dates = {
        column: Dates.of(times)
        for column, term in enumerate(terms)
        if column not in x.labels and all(function == "lag" for function, _ in term.steps)
        if (times := evaluator.times(term))
    }
    rows = (_layout(evaluator, roles), evaluator.timeline, codes)
    sources = [table.find(term.column) for term in terms]
    design = Design(table.label, response, recipe, x, y, *rows, sources, dates, len(linear))
    return design, evaluator


def _dated_regressor(
    evaluator: Evaluator, response: Term | None, terms: Sequence[Term]
) -> str | None:
    """A format such as %Y or %s fits ordinary numbers too, so it is for one column of them."""
    table = evaluator.table
    if not table.conventions.date_format:
        return None
    if evaluator.time and matches_date_format(table, table.find(evaluator.time)):
        return None
    indices = {table.find(term.column) for term in terms} - {
        response and table.find(response.column)
    }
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
    return Layout.of(timeline, weights, clusters, roles.independent)


def read_weights(table: Table, index: int) -> Floats:
    weights = read_numbers(table, index).to_numpy()
    for row in np.flatnonzero(weights < 0)[:1]:
        problem = "is a negative weight. Correct it, or name it with --missing."
        table.reject_cell(index, int(row), problem)
    return weights
