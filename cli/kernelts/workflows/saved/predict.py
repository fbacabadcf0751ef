"""Streams new rows through a saved model."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

import numpy as np

from kernelts.base.errors import DataError
from kernelts.base.execution import Execution
from kernelts.base.options import refuse_unused
from kernelts.base.report import Report
from kernelts.base.terminal import progress_bar
from kernelts.base.types import Columns, Rows
from kernelts.design.evaluate import Evaluator
from kernelts.design.parse import possible_names
from kernelts.design.recipe import NewRows
from kernelts.design.roles import as_one_condition
from kernelts.design.sample import complete_rows
from kernelts.design.selection import narrowed, parse_conditions, select
from kernelts.estimators.regression import no_nearby_data
from kernelts.tables.batches import part_of, read_batches, stacked
from kernelts.tables.table import Conventions, Table, check_size
from kernelts.workflows.inputs import check_reading_options_apply
from kernelts.workflows.reports import count_predictions, no_prediction
from kernelts.workflows.request import RowsToPredict, Running
from kernelts.workflows.result_tables import gathered
from kernelts.workflows.saved.model import SavedModel

# Beyond this, a group's model is restored anew for each batch.
_KEPT_BYTES = 4e9


@dataclass
class Prediction:
    saved: SavedModel
    given: Conventions
    running: Running
    rows: RowsToPredict = field(default_factory=RowsToPredict)
    _counts: Counter[str] = field(default_factory=Counter)
    _notes: dict[str, None] = field(default_factory=dict)
    _origin: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.running.keep_going and not self.saved.recipe.groups.columns:
            refuse_unused("keep_going", "a single fit", "a model saved with --by")

    @property
    def named(self) -> list[str]:
        """All that may name a column of the new rows."""
        typed = (name for text in self.rows.where for name in possible_names(text))
        return [*self.saved.recipe.named, *typed]

    def of_file(self, path: str | os.PathLike[str]) -> Iterator[tuple[Table, Columns]]:
        """Each batch of the file's rows, with its predictions."""
        digest, conventions = hashlib.sha256(), self.saved.conventions(self.given)
        batches = read_batches(os.fspath(path), conventions, self.named, digest.update)
        yield from self.of_tables(batches)
        self._origin = {"path": os.fspath(path), "sha256": digest.hexdigest()}

    def of_tables(self, tables: Iterator[Table]) -> Iterator[tuple[Table, Columns]]:
        recipe, above, names = self.saved.recipe, None, self.saved.columns
        first = next(tables)
        conditions = parse_conditions(first, self.rows.where)
        terms = [*map(recipe.evaluator(first).resolved, [*recipe.terms, *conditions])]
        reach = max(longest for term in terms for _, _, longest in term.reach())
        if any(term.looks_ahead for term in terms):
            # A lead may point into any later batch.
            first = _joined(first, tables)
        with progress_bar("Predicting", quiet=self.running.quiet) as progress:
            for table in chain([first], tables):
                evaluator = recipe.evaluator(stacked(above, table) if above else table)
                carried = above.height if above else 0
                selected = select(evaluator, conditions, is_training=False)
                own = evaluator if selected is None else narrowed(evaluator, selected, recipe.terms)
                new = recipe.apply(own, allows_unseen=self.running.keep_going)
                if not self._counts["rows"]:
                    check_reading_options_apply(self.given, [table])
                above = _still_needed(
                    own if own.ordered_rows is None else evaluator, carried, reach
                )
                columns = gathered(list(self._parts(new, carried)), names, evaluator.table.height)
                yield table, {name: column[carried:] for name, column in columns.items()}
                self._counts["rows"] += table.height
                self._counts["incomplete"] += int(
                    (~complete_rows(new.regressors.values[carried:])).sum()
                )
                self._counts["excluded"] += (
                    0 if selected is None else int((~selected[carried:]).sum())
                )
                self._notes |= dict.fromkeys(table.notes)
                if progress:
                    progress(None)

    def _parts(self, new: NewRows, carried: int) -> Iterator[tuple[Rows, Columns]]:
        every, held = np.arange(len(new.regressors.values)), 0.0
        execution = Execution(self.running.thread_count)
        for group, model in self.saved.models.items():
            footprint = model.estimator.footprint(model.n_rows)
            is_kept, held = held < _KEPT_BYTES, held + footprint
            if len(rows := every[new.rows[group]]) == 0:
                continue
            x = new.x_of(group, model.every_variable)
            if (wanted := complete_rows(x) & (rows >= carried)).any():
                columns = (model if is_kept else replace(model)).at(x[wanted], execution)
                count, outside = count_predictions(columns)
                self._counts.update(
                    predicted=count, empty=int(wanted.sum()) - count, outside=outside
                )
                yield rows[wanted], columns

    def report(self, model_file: dict[str, str] | None = None) -> Report:
        """Once all the rows have passed."""
        report, counts = self.saved.report(), self._counts
        about_model = {key: report.entries.pop(key) for key in ("model", "y", "x")}
        report.entries = {
            "input": self._origin,
            "model_file": model_file,
            **about_model,
            "n_rows": counts["rows"],
            "where": as_one_condition(self.rows.where),
            "n_excluded": counts["excluded"],
            "n_predicted": counts["predicted"],
            "n_extrapolated": counts["outside"],
            **report.entries,
        }
        report.details["predictions"] = counts["rows"], counts["predicted"], counts["outside"]
        report.details["notes"] = list(self._notes)[:10]
        report.warnings += no_nearby_data(counts["empty"]) + no_prediction(
            counts["incomplete"] - counts["excluded"]
        )
        return report


def _joined(first: Table, others: Iterator[Table]) -> Table:
    parts = [first, *others]
    while len(parts) > 1:
        pairs = zip_longest(parts[::2], parts[1::2])
        parts = [_one_after(above, table) if table else above for above, table in pairs]
    return parts[0]


def _one_after(above: Table, table: Table) -> Table:
    def locate(row: int) -> str:
        return above.locate(row) if row < above.height else table.locate(row - above.height)

    check_size(table.label, above.height + table.height, len(table.names))
    return replace(stacked(above, table), locate=locate, notes=[*above.notes, *table.notes])


def _still_needed(evaluator: Evaluator, carried: int, reach: int) -> Table | None:
    """The latest rows of each unit, which the lags of the next batch may point to."""
    if reach <= 0:
        return None
    table, rows, units = evaluator.whole, evaluator.timeline.rows, evaluator.timeline.units
    is_late = (rows[:-1] >= carried) & (rows[1:] < carried) & (np.diff(units) == 0)
    for row in rows[:-1][is_late][:1]:
        raise DataError(
            f"{table.label}, {table.locate(int(row))} is earlier in time than rows far above it, "
            "and a long file is read only once. Sort it by time, so that its lags can be found."
        )
    from_end = np.searchsorted(units, units, side="right") - np.arange(len(units))
    return part_of(table, np.sort(rows[from_end <= reach]), range(len(table.names)))
