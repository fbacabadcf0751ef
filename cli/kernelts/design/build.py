"""Evaluates a model's terms over the training table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.options import refuse_unused
from kernelts.base.types import Floats
from kernelts.design.clues import Clues, TimeColumn
from kernelts.design.codes import check_codes
from kernelts.design.comparisons import check_levels_exist
from kernelts.design.design import Dates, Design
from kernelts.design.discrete import find_discrete, read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.file_order import is_time_name
from kernelts.design.find_clues import days_of, label_columns, time_columns, years_in_days
from kernelts.design.groups import find_groups, listed_columns
from kernelts.design.layout import Layout, layout_of
from kernelts.design.model_terms import ModelTerms, parse_model
from kernelts.design.products import with_levels
from kernelts.design.recipe import recipe_of
from kernelts.design.references import with_references
from kernelts.design.response import read_response
from kernelts.design.roles import MICROSECONDS_PER_UNIT, Roles
from kernelts.design.sample import complete_rows, usable_rows
from kernelts.design.selection import (
    narrowed,
    parse_conditions,
    rows_of,
    select,
    with_rows_among,
)
from kernelts.design.terms import CALENDAR, COMPARISONS, Term
from kernelts.tables.labels import holds_categories, unit_labels
from kernelts.tables.numbers import read_numbers
from kernelts.tables.table import Table
from kernelts.tables.times import matches_date_format

_NOT_SMOOTH = (*CALENDAR, *COMPARISONS, "level", "floor", "mod", "abs")


def build_design(
    table: Table, roles: Roles, *, are_numbers: bool = False
) -> tuple[Design, Evaluator]:
    """`are_numbers` takes no regressor for a category."""
    unit, conditions = roles.time_unit or "day", parse_conditions(table, roles.where)
    evaluator = Evaluator(table, roles.time, roles.panel, MICROSECONDS_PER_UNIT[unit])
    evaluator.gaps, evaluator.in_order = roles.gaps, roles.in_order
    groups, evaluator.groups = find_groups(table, roles.by)
    if (selected := select(evaluator, conditions, is_training=not are_numbers)) is not None:
        groups, codes = with_rows_among(groups, evaluator.groups, selected)
        evaluator = replace(evaluator, groups=codes, calendars={})
    model = parse_model(table, roles, conditions)
    shifts = any(term.uses_other_rows for term in (*model.every_term, *conditions))
    if roles.gaps and not (shifts or roles.needs):
        refuse_unused("gaps", "terms that do not look back", "a lag or a difference")
    roles = replace(roles, needs="file_order") if shifts else roles
    if selected is not None:
        others = [*listed_columns(table, roles.cluster, "--cluster")]
        others += [table.find(roles.weights)] if roles.weights else []
        evaluator = narrowed(evaluator, selected, model.every_term, others)
    if not are_numbers:
        check_levels_exist(evaluator, table, model.every_term)
    evaluator.dated = _dated_regressor(evaluator, model.response, model.regressors)
    try:
        design, is_ordered = _evaluated(evaluator, model, roles, are_numbers)
    finally:
        # Such a code is also the true cause of a fault like the log of a negative number.
        others_read = [roles.weights, roles.panel, *roles.cluster, *roles.by]
        check_codes(evaluator, model.every_term, conditions, others_read)
    design = replace(design, recipe=replace(design.recipe, groups=groups, time_unit=unit))
    if roles.time_unit and not any(
        evaluator.times(Term(name))
        for term in (*model.every_term, *conditions)
        for name in term.measured
        if evaluator.was_read_as_times(name) or term in conditions
    ):
        refuse_unused("time_unit", "regressors that are numbers", "a date in -x")
    if roles.time and any(term.uses_other_rows for term in model.every_term):
        design = replace(design, lost_to_gaps=_lost_to_gaps(design, evaluator, is_ordered))
    if design.layout.arrangement in ("as_found", "in_time") and not are_numbers:
        design = replace(design, layout=_with_clues(design, evaluator, roles))
    return design, evaluator


def _evaluated(
    evaluator: Evaluator, model: ModelTerms, roles: Roles, are_numbers: bool
) -> tuple[Design, Mapping[int, bool]]:
    """With whether each discrete regressor is ordered."""
    table, response = evaluator.table, model.response
    if response and evaluator.times(response) and response.column is not None:
        raise DataError(f"-y {quoted(roles.y)} holds dates, and the response must be a number.")
    y = (
        read_response(evaluator, response)
        if response
        else evaluator.of_selected(np.zeros(table.height))
    )
    layout = _layout(evaluator, roles)
    if not are_numbers:
        usable = usable_rows(y, layout)
        model, evaluator.factors = with_levels(evaluator, model, usable, roles.reference or {})
    terms = model.regressors
    is_ordered = (
        {} if are_numbers else find_discrete(evaluator, terms, model.categorical, model.ordered)
    )
    terms, n_absorbed = [*terms, *model.absorbed], len(model.absorbed)
    x = read_regressors(evaluator, terms, is_ordered, {} if are_numbers else None, n_absorbed)
    if roles.dummies_are_categories and (dummies := x.dummies(len(model.x))):
        is_ordered = dict.fromkeys(dummies, False) | is_ordered
        x = read_regressors(evaluator, terms, is_ordered, None, n_absorbed)
    x = with_references(x, roles, len(model.x), evaluator.factors)
    numeric = [term for at, term in enumerate(terms) if at not in x.labels]
    measured = {name for term in numeric for name in term.measured}
    recipe = replace(
        recipe_of(terms, x, lambda column: bool(evaluator.times(terms[column]))),
        time=roles.time,
        panel=roles.panel,
        calendars=evaluator.calendars,
        dated=evaluator.dated,
        gaps=roles.gaps,
        in_order=roles.in_order,
        factors=evaluator.factors,
        n_controls=len(model.controls),
        dates={
            name: name in measured and bool(evaluator.times(Term(name)))
            for term in terms
            for name in term.columns
            if (term.column is None or term in numeric) and evaluator.was_read_as_times(name)
        },
    )
    dates = {
        column: Dates.of(times)
        for column, term in enumerate(terms)
        if column not in x.labels and term.column is not None
        if (times := evaluator.times(term))
    }
    rows = (layout, evaluator.timeline, evaluator.groups)
    sources = [_source(table, term, -1 - at) for at, term in enumerate(terms)]
    design = Design(table.label, response, recipe, x, y, *rows, sources, dates, len(model.linear))
    by = read_regressors(evaluator, [model.subgroups], {0: False}) if model.subgroups else None
    return replace(design, selected=evaluator.selected, subgroups=by), is_ordered


def _source(table: Table, term: Term, otherwise: int) -> int:
    """The place of the one column that a term is a smooth function of."""
    indices = {table.find(name) for name in term.columns}
    is_smooth = not any(part.kind in _NOT_SMOOTH for part in term.parts())
    return indices.pop() if len(indices) == 1 and is_smooth else otherwise


def _lost_to_gaps(
    design: Design, evaluator: Evaluator, is_ordered: Mapping[int, bool]
) -> NDArray[np.bool_] | None:
    by_rows = replace(evaluator, gaps="ignore")
    if np.array_equal(evaluator.positions, by_rows.positions):
        return None
    # A difference across a gap may be one that no log can be taken of.
    with suppress(DataError):
        y = read_response(by_rows, design.response) if design.response else design.y
        x = read_regressors(
            by_rows, design.recipe.terms, is_ordered, None, design.recipe.n_absorbed
        )
        could_be = complete_rows(x.values) & ~np.isnan(y)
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
    response = _places(table, [design.response])
    continuous = [at for at in range(len(design.terms)) if at not in design.x.labels]
    regressors = [TimeColumn(design.terms[at].name, design.x.values[:, at]) for at in continuous]
    # A regressor's dates may be in a spelling that only an option shows.
    dated = [
        TimeColumn(design.terms[at].name, design.x.values[:, at], days_of(times))
        for at in design.dates
        if at in continuous
        and not design.terms[at].arguments
        and (times := evaluator.times(design.terms[at]))
        and times.kind != "time"
    ]
    # The clues are those that a table of the selected rows alone would give.
    kept: Any = slice(None)
    places: Any = slice(None)
    if design.selected is not None:
        kept, places = np.flatnonzero(design.selected), np.cumsum(design.selected) - 1
        table = rows_of(evaluator.whole, kept)
    columns = [*(own.part(kept) for own in dated), *time_columns(table, response)]
    if roles.in_order or roles.needs == "file_order":
        return replace(layout, clues=Clues(columns, keeps_order=True).part(places))
    if roles.only_x_may_be_time and layout.arrangement == "as_found":
        regressors = regressors[:1]
        columns = [own for own in columns if own.orders(design.x.values[kept, 0])]
    measures = [*response, *_places(table, [design.terms[at] for at in continuous])]
    measures += [table.find(roles.weights)] if roles.weights else []
    codes = None if design.group_codes is None else design.group_codes[kept]
    labels = {} if roles.panel else label_columns(table, columns, codes, measures)
    clues = Clues(columns, (), labels).part(places)
    return replace(layout, clues=replace(clues, regressors=regressors))


def _places(table: Table, terms: Sequence[Term | None]) -> set[int]:
    """Of the columns that the terms compute with."""
    return {table.find(name) for term in terms if term for name in term.measured}


def _dated_regressor(
    evaluator: Evaluator, response: Term | None, terms: Sequence[Term]
) -> str | None:
    """A format such as %Y or %s fits ordinary numbers too, so it is for one column of them."""
    table = evaluator.table
    if not table.conventions.date_format:
        return None
    if evaluator.time and matches_date_format(table, table.find(evaluator.time)):
        return None
    indices = _places(table, terms) - _places(table, [response])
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
