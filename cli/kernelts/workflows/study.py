"""The outcome of fitting: a fit for each group, and the tables that they make together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from kernelts.base.execution import Execution
from kernelts.base.report import Report
from kernelts.base.types import Columns, Floats, Record, Rows
from kernelts.design.design import Design
from kernelts.design.levels import Variable
from kernelts.design.sample import Sample
from kernelts.estimators.fit import Solution, solve
from kernelts.estimators.protocol import AGAIN, Estimator, Wanted
from kernelts.workflows.result_tables import ResultTable, gathered, stacked, summary_table


@dataclass(frozen=True)
class Fit:
    """An estimator on one group's sample or, without --by, on the only sample."""

    design: Design
    group: int
    estimator: Estimator
    sample: Sample
    solution: Solution
    threads: int

    @property
    def record(self) -> Record:
        return self.solution.record

    @cached_property
    def columns(self) -> Columns:
        """All of the estimator's columns, for each of the group's rows."""
        names = self.estimator.columns(self.sample.variables, at_new_rows=False)
        own = self.solution.columns
        return own if own.keys() >= set(names) else self._again.columns

    def used(self, name: str) -> Floats:
        """A column at the rows of the fit, in time order."""
        columns = self.solution.columns if name in self.solution.columns else self.columns
        return columns[name][self.sample.used]

    def predict(self, x: Floats, *, with_bands: bool = False) -> Columns:
        """`with_bands` asks a model that knows its errors for bands that the options did not."""
        model = self.solution.model
        if model is None or (with_bands and not model.is_original):
            model = self._again.model
        assert model is not None
        return model.at(x, Execution(self.threads), with_bands=with_bands)

    @cached_property
    def _again(self) -> Solution:
        """With what was not kept, because it was not known to be wanted."""
        wanted = Wanted(saved=False, live=True)
        return solve(self.estimator, self.sample, None, wanted, Execution(self.threads))

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if name != "_again"}


def column_names(
    fits: Iterable[tuple[Estimator, Sequence[Variable]]], *, at_new_rows: bool
) -> list[str]:
    """Groups differ in their columns if they differ in their levels."""
    each = (own.columns(variables, at_new_rows=at_new_rows) for own, variables in fits)
    return list(dict.fromkeys(name for names in each for name in names))


@dataclass(frozen=True)
class Study:
    design: Design
    fits: Sequence[Fit]
    failed: Sequence[int]
    # If there are new rows: those of each group, and their number.
    targets: tuple[Sequence[Rows | slice], int] | None
    report: Report

    @property
    def table_names(self) -> list[str]:
        """The first is the one that the command writes."""
        estimator = self.fits[0].estimator
        names = [*["predicted"] * bool(self.targets), estimator.main_table]
        names += [own for own in estimator.tables if own in self.fits[0].record]
        names += [*["fitted"] * estimator.has_model, *["summary"] * bool(self.report.groups)]
        return list(dict.fromkeys(filter(None, names)))

    def columns(self, *, at_new_rows: bool, as_solved: bool = False) -> Columns:
        """Over all groups. `as_solved` takes whichever the fits have, and computes no more."""
        rows, count = self.design.rows, len(self.design.y)
        parts: Sequence[Mapping[str, Floats]]
        if at_new_rows and self.targets:
            (rows, count), parts = self.targets, [fit.solution.new or {} for fit in self.fits]
        else:
            parts = [fit.solution.columns if as_solved else fit.columns for fit in self.fits]
        each = ((fit.estimator, fit.sample.variables) for fit in self.fits)
        names = column_names(each, at_new_rows=at_new_rows)
        if as_solved:
            solved = dict.fromkeys(name for part in parts for name in part)
            names = list(dict.fromkeys([*filter(solved.__contains__, names), *solved]))
        own_rows = [rows[fit.group] for fit in self.fits]
        return gathered(list(zip(own_rows, parts, strict=True)), names, count)

    def table(self, name: str) -> ResultTable:
        name = name.removesuffix(AGAIN)
        if name in ("fitted", "predicted"):
            at_new_rows = name == "predicted"
            return ResultTable.beside(self.columns(at_new_rows=at_new_rows), is_new=at_new_rows)
        if name == "summary":
            return summary_table(self.design, self.report)
        tables = {
            fit.group: fit.estimator.table(name, fit.record, fit.sample.variables)
            for fit in self.fits
        }
        if name == self.fits[0].estimator.main_table:
            empty = {heading: [None] for heading in tables[self.fits[0].group]}
            tables |= dict.fromkeys(self.failed, empty)
        result = stacked(self.design.groups, tables)
        if not (self.design.variable_labels and "term" in result.columns):
            return result
        labels = [term and self.design.shown(term) for term in result.columns["term"]]
        return ResultTable({**result.columns, "term_label": pl.Series(labels)})
