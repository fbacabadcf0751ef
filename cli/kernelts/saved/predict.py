"""Streams new rows through a saved model."""

import hashlib
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import BinaryIO, cast

import numpy as np
import polars as pl

from kernelts.commands.common_report import about_predictions, warn_of_empty
from kernelts.commands.fitting import check_strict
from kernelts.commands.inputs import check_reading_options_apply
from kernelts.commands.job import Outputs
from kernelts.commands.options import RunOptions
from kernelts.commands.result_tables import PREDICTED, gathered
from kernelts.design.evaluate import Evaluator
from kernelts.design.recipe import NewRows
from kernelts.design.sample import complete_rows
from kernelts.errors import DataError, counted
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Execution, Floats, Predictor, Rows
from kernelts.output.files import Destination, Writer, write_all
from kernelts.output.progress import progress_bar
from kernelts.output.report import Report, say
from kernelts.output.sidecar import encode_sidecar
from kernelts.saved.format import READING
from kernelts.saved.read import SavedModel
from kernelts.tables.batches import part_of, read_batches, stacked
from kernelts.tables.formats import Format
from kernelts.tables.table import Conventions, Table
from kernelts.tables.write import check_names, write_batches

# Each holds a thread and its training rows.
_KEPT_FITS = 64


@dataclass
class Prediction:
    saved: SavedModel
    paths: tuple[str, str]
    given: Conventions
    prefix: str
    keep_going: bool
    run: RunOptions
    threads: int
    _counts: Counter[str] = field(default_factory=Counter)
    _notes: dict[str, None] = field(default_factory=dict)

    def write(self, outputs: Outputs) -> None:
        assert outputs.predictions is not None
        main, report = outputs.predictions, Report("", {}, [])

        def write_table(stream: BinaryIO) -> None:
            digest = hashlib.sha256()
            write_batches(stream, self._batches(main.format, digest.update), main.format)
            self._complete(report, digest.hexdigest())
            check_strict(self.run.strict, report)

        def write_sidecar(stream: BinaryIO) -> None:
            stream.write(encode_sidecar("predict", report))

        table = main.destination, _held_back(write_table) if self.run.strict else write_table
        sidecar = [(outputs.sidecar, write_sidecar)] if outputs.sidecar else []
        # The sidecar tells of the table, and write_all would write a stream after it.
        for writers in ([table], sidecar) if main.destination.is_stream else ([*sidecar, table],):
            write_all(cast(list[tuple[Destination, Writer]], writers))
        say(([] if self.run.quiet else report.summary_lines()) + report.warning_lines())

    def _batches(
        self, table_format: Format, seen: Callable[[bytes], object]
    ) -> Iterator[tuple[Table, Mapping[str, pl.Series]]]:
        recipe, above = self.saved.recipe, None
        given = {
            name: own for name in READING if (own := getattr(self.given, name)) not in (None, ())
        }
        wanted = [name for term in recipe.terms for name in (term.name, term.column)]
        wanted += [*filter(None, (recipe.time, recipe.panel)), *recipe.groups.columns]
        tables = read_batches(self.paths[1], replace(self.saved.conventions, **given), wanted, seen)
        with progress_bar("Predicting", quiet=self.run.quiet) as progress:
            for table in tables:
                evaluator = recipe.evaluator(stacked(above, table) if above else table)
                new = recipe.apply(evaluator, allows_unseen=self.keep_going)
                if not self._counts["rows"]:
                    check_names(table, [self.prefix + name for name in self._names], table_format)
                    check_reading_options_apply(self.given, [table])
                carried = above.height if above else 0
                above = _still_needed(evaluator, carried, self._reach(evaluator))
                columns = gathered(
                    self._parts(new, carried), self._names, new.table.height, self.prefix
                )
                yield table, {name: column.slice(carried) for name, column in columns.items()}
                self._counts["rows"] += table.height
                self._notes |= dict.fromkeys(table.notes)
                if progress:
                    progress(None)

    def _parts(self, new: NewRows, carried: int) -> Iterator[tuple[Rows, Mapping[str, Floats]]]:
        every = np.arange(new.table.height)
        for group, (model, sample) in self.saved.fits.items():
            if len(rows := every[new.rows[group]]) == 0:
                continue
            x = new.x_of(group, sample)
            wanted = complete_rows(x) & (rows >= carried)
            if wanted.any():
                result = self._predictor(group)(x[wanted], False)
                empty = int(np.isnan(result["predicted"]).sum())
                outside = int(result["extrapolated"].sum())
                self._counts.update(
                    predicted=int(wanted.sum()) - empty, empty=empty, outside=outside
                )
                further = {name: result["new_columns"][name] for name in model.columns(sample)}
                yield rows[wanted], {name: result[name] for name in PREDICTED} | further

    @cached_property
    def _predictor(self) -> Callable[[int], Predictor]:
        execution, fits = Execution(COMMAND_LINE, self.threads), self.saved.fits
        return lru_cache(_KEPT_FITS)(
            lambda group: fits[group][0].predictor(fits[group][1], execution)
        )

    @cached_property
    def _names(self) -> list[str]:
        each = (model.columns(sample) for model, sample in self.saved.fits.values())
        return [*PREDICTED, *dict.fromkeys(name for names in each for name in names)]

    def _reach(self, evaluator: Evaluator) -> int:
        terms = map(evaluator.resolved, self.saved.recipe.terms)
        return max(sum(periods for _, periods in term.steps) for term in terms)

    def _complete(self, report: Report, sha256: str) -> None:
        saved, counts = self.saved, self._counts
        names = [term.name for term in saved.recipe.terms]
        report.title = f"Predictions of {saved.response} from {', '.join(names)}"
        report.sidecar = {
            "input": {"path": self.paths[1], "sha256": sha256},
            "model_file": {"path": self.paths[0], "sha256": saved.sha256},
            "model": saved.command,
            "y": saved.response,
            "x": names,
            "n_rows": counts["rows"],
            "n_predicted": counts["predicted"],
            "n_extrapolated": counts["outside"],
            **saved.figures,
        }
        model = f"{saved.command}, fitted to {counted(cast(int, saved.figures['n_used']), 'row')}"
        if saved.recipe.groups.columns:
            model += f" in {counted(len(saved.fits), 'group')}"
        report.summary = [
            ("model", model),
            about_predictions(counts["predicted"], counts["rows"], counts["outside"]),
            *(("note", note) for note in list(self._notes)[:10]),
        ]
        warn_of_empty(report, counts["empty"])


def _still_needed(evaluator: Evaluator, carried: int, reach: int) -> Table | None:
    """The latest rows of each unit, which the lags of the next batch may point to."""
    if reach == 0:
        return None
    table, rows, units = evaluator.table, evaluator.timeline.rows, evaluator.timeline.units
    is_late = (rows[:-1] >= carried) & (rows[1:] < carried) & (np.diff(units) == 0)
    for row in rows[:-1][is_late][:1]:
        raise DataError(
            f"{table.label}, {table.locate(int(row))} is earlier in time than rows far above it, "
            "and a long file is read only once. Sort it by time, so that its lags can be found."
        )
    from_end = np.searchsorted(units, units, side="right") - np.arange(len(units))
    return part_of(table, np.sort(rows[from_end <= reach]), range(len(table.names)))


def _held_back(write: Writer) -> Writer:
    """So that a stream gets nothing if the last row raises a warning."""

    def write_at_the_end(stream: BinaryIO) -> None:
        with tempfile.TemporaryFile() as waiting:
            write(waiting)
            waiting.seek(0)
            shutil.copyfileobj(waiting, stream)

    return write_at_the_end
