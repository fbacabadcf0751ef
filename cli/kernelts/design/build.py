"""Evaluates a model's terms over the training table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.options import refuse_unused
from kernelts.base.types import Floats
from kernelts.design.clues import Clues, TimeColumn
from kernelts.design.design import Dates, Design
from kernelts.design.discrete import find_discrete, read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.file_order import is_time_name
from kernelts.design.find_clues import days_of, label_columns, time_columns, years_in_days
from kernelts.design.groups import find_groups, listed_columns
from kernelts.design.layout import Layout, layout_of
from kernelts.design.recipe import recipe_of
from kernelts.design.roles import MICROSECONDS_PER_UNIT, Roles
from kernelts.design.sample import complete_rows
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
    evaluator.gaps, evaluator.in_order = roles.gaps, roles.in_order
    response, terms, linear = parse_model(table, roles)
    terms += linear
    looks_back = any(term.looks_back for term in (response, *terms) if term)
    if roles.gaps and not (looks_back or roles.needs):
        refuse_unused("gaps", "terms that do not look back", "a lag or a difference")
    roles = replace(roles, needs="file_order") if looks_back else roles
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
        gaps=roles.gaps,
        in_order=roles.in_order,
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
    if looks_back and roles.time:
        design = replace(design, lost_to_gaps=_lost_to_gaps(design, evaluator, is_ordered))
    if design.layout.arrangement in ("as_found", "in_time") and not are_numbers:
        design = replace(design, layout=_with_clues(design, evaluator, roles))
    return design, evaluator


def _lost_to_gaps(
    design: Design, evaluator: Evaluator, is_ordered: Mapping[int, bool]
) -> NDArray[np.bool_] | None:
    by_rows = replace(evaluator, gaps="ignore")
    if np.array_equal(evaluator.positions, by_rows.positions):
        return None
    # A difference across a gap may be one that no log can be taken of.
    with suppress(DataError):
        y = by_rows.values(design.response) if design.response else design.y
        could_be = complete_rows(
            read_regressors(by_rows, design.terms, is_ordered).values
        ) & ~np.isnan(y)
        return np.asarray(could_be & ~(complete_rows(design.x.values) & ~np.isnan(design.y)))
    return None


def _with_clues(design: Design, evaluator: Evaluator, roles: Roles) -> Layout:
    table, layout = evaluator.table, design.layout
    if roles.time is not None:
        times = evaluator.times(term := Term(roles.time))
        is_dated = times and times.kind != "time"
        return replace(
            layout,
            days=days_of(times) if times and is_dated else years_in_days(evaluator.values(term)),
        )
    response = [table.find(design.response.column)] if design.response else []
    continuous = [at for at in range(len(design.terms)) if at not in design.x.labels]
    regressors = [TimeColumn(design.terms[at].name, design.x.values[:, at]) for at in continuous]
    # A regressor's dates may be in a spelling that only an option shows.
    dated = [
        TimeColumn(design.terms[at].name, design.x.values[:, at], days_of(times))
        for at in design.dates
        if not design.terms[at].steps
        and (times := evaluator.times(design.terms[at]))
        and times.kind != "time"
    ]
    columns = [*dated, *time_columns(table, response)]
    if roles.in_order or roles.needs == "file_order":
        return replace(layout, clues=Clues(columns, keeps_order=True))
    measures = [*response, *(design.sources[at] for at in continuous)]
    measures += [table.find(roles.weights)] if roles.weights else []
    labels = {} if roles.panel else label_columns(table, columns, design.group_codes, measures)
    return replace(layout, clues=Clues(columns, regressors, labels))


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
    table = evaluator.table
    weights = None if roles.weights is None else read_weights(table, table.find(roles.weights))
    labels = [unit_labels(table, at) for at in listed_columns(table, roles.cluster, "--cluster")]
    clusters = [own.rank("dense").cast(pl.Float64).to_numpy() for own in labels]
    return layout_of(roles, evaluator.timeline, table.height, weights, clusters)


def read_weights(table: Table, index: int) -> Floats:
    weights = read_numbers(table, index).to_numpy()
    for row in np.flatnonzero(weights < 0)[:1]:
        problem = "is a negative weight. Correct it, or name it with --missing."
        table.reject_cell(index, int(row), problem)
    return weights
