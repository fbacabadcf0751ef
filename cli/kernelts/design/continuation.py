"""Lets new rows that follow the training data in time take their lags from it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kernelts.base.types import Flags, Floats, Rows
from kernelts.design.calendar import BREAK, Clock
from kernelts.design.design import Design
from kernelts.design.discrete import read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.levels import Labels, Matcher, Regressors
from kernelts.design.recipe import NewRows
from kernelts.design.selection import widened
from kernelts.design.terms import Term
from kernelts.tables.labels import unit_labels
from kernelts.tables.table import Table


@dataclass(frozen=True)
class _Continuation:
    trained: Evaluator
    # On one count of periods: the rows of the training timeline, and the new rows that follow them.
    positions: Rows
    new_positions: Rows
    follows: Flags

    def rows(self, periods: int) -> Rows:
        """For each new row, the training row so many periods before it, or -1."""
        wanted = self.new_positions - periods
        places = np.searchsorted(self.positions[:-1], wanted)
        found = self.follows & (self.positions[places] == wanted)
        return np.where(found, self.trained.timeline.rows[places], -1)

    def filled(self, term: Term, periods: int, lagged: Floats) -> Floats:
        rows = np.where(np.isnan(lagged), self.rows(periods), -1)
        if rows.max(initial=-1) < 0 or not all(map(self.trained.whole.matches, term.columns)):
            return lagged
        self.trained.selected = np.isin(np.arange(self.trained.table.height), rows)
        return np.where(rows >= 0, self.trained.values(term)[rows], lagged)

    def with_levels(self, terms: list[Term], x: Regressors) -> Regressors:
        """The lags of categories, whose levels each table numbers for itself."""
        values, labels = x.values.copy(order="F"), dict(x.labels)
        for column, own in x.labels.items():
            if (term := terms[column]).kind != "lag" or term.column is None:
                continue
            rows = np.where(np.isnan(values[:, column]), self.rows(term.periods), -1)
            self.trained.selected = None
            earlier = read_regressors(self.trained, term.arguments, {0: own.scores is not None})
            values[rows >= 0, column] = len(own.texts) + earlier.values[rows[rows >= 0], 0]
            labels[column] = Labels([*own.texts, *earlier.labels[0].texts])
        return Regressors(x.names, values, labels)


def new_rows_of(
    design: Design, trained: Evaluator, table: Table, *, allows_unseen: bool
) -> NewRows:
    recipe = design.recipe
    evaluator = recipe.evaluator(table)
    terms = [evaluator.resolved(term) for term in recipe.terms]
    looks_back = recipe.time and any(term.uses_other_rows for term in terms)
    if not (looks_back and (earlier := _continuation(design, trained, evaluator))):
        return recipe.apply(evaluator, allows_unseen=allows_unseen)
    reaches = [own for term in terms for own in term.reach()]
    # A column that is read only in earlier periods need not be among the new rows.
    for name in sorted({own[0] for own in reaches} - {own[0] for own in reaches if own[1] < 1}):
        if not table.matches(name):
            table = table.with_column(name, pl.Series([None] * table.height, dtype=pl.Int64))
    evaluator = replace(recipe.evaluator(table), earlier=earlier.filled)
    new = recipe.apply(evaluator, allows_unseen=allows_unseen)
    return replace(new, regressors=earlier.with_levels(terms, new.regressors))


def _continuation(design: Design, trained: Evaluator, new: Evaluator) -> _Continuation | None:
    """None unless some new row is later than the last value of y in its unit."""
    old, own = trained.timeline, new.timeline
    if not (old.clock and own.clock and len(old.rows) and len(new.positions)):
        return None
    keys = _unit_keys(trained, new)
    # Units are numbered in the training timeline's order, and so are their groups.
    units = pl.Series(keys[1]).replace_strict(keys[0], old.units[_firsts(old.units)], default=-1)
    rows = pl.DataFrame(
        {
            "unit": np.concatenate([old.units, units.to_numpy()]),
            "time": np.concatenate([old.clock.values, own.clock.values]),
            "group": np.concatenate([old.groups, own.groups]),
            "seen": np.append(~np.isnan(design.y[old.rows]), np.zeros(len(own.rows), np.bool_)),
        }
    )
    if old.clock.local is not None and own.clock.local is not None:
        rows = rows.with_columns(local=np.concatenate([old.clock.local, own.clock.local]))
    last_seen = pl.col("time").filter("seen").max().over("unit")
    follows = rows.select((pl.col("time") > last_seen).fill_null(False)).to_series().to_numpy()
    if not follows[len(old.rows) :].any():
        return None
    times = rows.filter(pl.col("unit") >= 0).unique(["unit", "time"]).sort("unit", "time")
    steps = list[Rows]()
    for part in times.partition_by("group", maintain_order=True):
        local = part["local"].to_numpy() if "local" in part else None
        clock = Clock(part["time"].to_numpy(), local, np.diff(part["unit"].to_numpy()) == 0)
        periods = trained.calendars[part["group"][0]].periods(clock, trained.gaps)
        steps += [np.array([BREAK]), np.where(clock.same_unit, periods, BREAK)]
    counted = times.select("unit", "time", position=np.cumsum(np.concatenate(steps)))
    joined = rows.join(counted, on=["unit", "time"], how="left", maintain_order="left")
    positions = joined["position"].fill_null(0).to_numpy()
    new_positions, is_later = np.zeros(new.table.height, np.int64), np.zeros(new.table.height, bool)
    new_positions[own.rows], is_later[own.rows] = (
        it[len(old.rows) :] for it in (positions, follows)
    )
    return _Continuation(widened(trained), positions[: len(old.rows)], new_positions, is_later)


def _firsts(units: Rows) -> Rows:
    return np.unique(units, return_index=True)[1]


def _unit_keys(trained: Evaluator, new: Evaluator) -> tuple[list[str], list[str]]:
    """A group and a label: for each training unit, and for each row of the new timeline."""
    old, firsts = trained.timeline, _firsts(trained.timeline.units)
    labels: list[list[str]] = [[""] * len(firsts), [""] * len(new.timeline.rows)]
    if trained.panel:
        labels = [
            unit_labels(it.table, it.table.find(trained.panel), is_panel=True)
            .gather(rows)
            .cast(pl.String)
            .to_list()
            for it, rows in ((trained, old.rows[firsts]), (new, new.timeline.rows))
        ]
        matcher = Matcher(sorted(set(labels[0])), sorted(set(labels[1])))
        found = {text: matcher.find(text) or text for text in set(labels[1])}
        labels[1] = [found[text] for text in labels[1]]
    first, second = (
        [f"{group} {label}" for group, label in zip(groups.tolist(), own, strict=True)]
        for groups, own in zip((old.groups[firsts], new.timeline.groups), labels, strict=True)
    )
    return first, second
