"""The path that every command shares: tables in, a call to the core, tables and sidecar out."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from kernelts.commands.job import Job, TableOutput
from kernelts.commands.options import MICROSECONDS_PER_UNIT
from kernelts.design.build import build_design, complete_rows
from kernelts.design.evaluate import Evaluator
from kernelts.design.grid import build_grid
from kernelts.errors import StrictError, UsageError, counted
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Arrays, Execution, Floats
from kernelts.models.ridge import RidgeResult
from kernelts.models.smoother import SmootherResult
from kernelts.output.files import Destination, Writer, write_all
from kernelts.output.progress import progress_bar
from kernelts.output.report import Report, figure, say
from kernelts.output.sidecar import encode_sidecar
from kernelts.tables.read import read_table
from kernelts.tables.source import Bytes, label_of, read_bytes
from kernelts.tables.table import Table
from kernelts.tables.write import check_names, write_table

Result = SmootherResult | RidgeResult
SomeResult = TypeVar("SomeResult", SmootherResult, RidgeResult)


class Fitting:
    def __init__(self, job: Job) -> None:
        self.job = job
        model, outputs = job.model, job.outputs
        data = read_bytes(model.data)
        self.sha256 = hashlib.sha256(data).hexdigest() if outputs.sidecar else None
        table = self._table(data, model.data)
        unit = model.time_unit or "day"
        evaluator = Evaluator(table, model.time, model.panel, MICROSECONDS_PER_UNIT[unit])
        self.design = build_design(evaluator, model.y[0], model.x)
        self.time_unit = unit if self.design.has_times else None
        if model.time_unit and not self.time_unit:
            COMMAND_LINE.refuse_unused("time_unit", "regressors that are numbers", "a date in -x")

        self.new_table: Table | None = None
        self.x_new = np.empty((0, len(self.design.regressors)))
        if job.tables.predict is not None:
            self.new_table = self._table(read_bytes(job.tables.predict), job.tables.predict)
            self.x_new = self.design.evaluate_on(self.new_table)
        elif job.tables.grid is not None:
            self.new_table, self.x_new = build_grid(self.design, job.tables.grid)
        self.new_rows = np.flatnonzero(complete_rows(self.x_new))
        self._check_reading_options_apply()
        if outputs.training:
            check_names(table, self._prefixed("fitted", "residual"), outputs.training.format)
        if outputs.predictions and self.new_table:
            names = self._prefixed("predicted", "extrapolated")
            check_names(self.new_table, names, outputs.predictions.format)

    def _table(self, data: Bytes, path: str) -> Table:
        model = self.job.model
        wanted = [*model.y, *model.x, model.time or "", model.panel or ""]
        return read_table(data, label_of(path), self.job.conventions, wanted)

    def _check_reading_options_apply(self) -> None:
        conventions, clock = self.job.conventions, self.design.evaluator.timeline.clock
        if not any(table and table.separator for table in (self.design.table, self.new_table)):
            for name in ("separator", "encoding", "skip_rows"):
                if getattr(conventions, name) is not None:
                    COMMAND_LINE.refuse_unused(name, "Parquet input", "text files")
        looks_back = any(
            term.looks_back for term in (self.design.response, *self.design.regressors)
        )
        reads_dates = self.time_unit or looks_back or (clock and clock.local is not None)
        if conventions.date_format and not reads_dates:
            raise UsageError(
                "--date-format matches no column in -x or --time. Correct the format, or drop it."
            )

    def _prefixed(self, *names: str) -> list[str]:
        return [self.job.tables.prefix + name for name in names]

    def fit(
        self, model: Callable[[Arrays, Any, Execution], SomeResult], settings: object
    ) -> SomeResult:
        """The core predicts the new rows, then the training rows that have no response."""
        x_new = np.concatenate(
            [self.x_new[self.new_rows], self.design.x[self.design.only_predicted]]
        )
        with progress_bar("Fitting", quiet=self.job.run.quiet) as progress:
            execution = Execution(COMMAND_LINE, self.job.threads, progress)
            return model(self.design.arrays(x_new), settings, execution)

    def finish(
        self, result: Result, report: Report, curve: Mapping[str, list[float]] | None = None
    ) -> None:
        self._complete(result, report)
        if self.job.run.strict and report.warnings:
            say(report.warning_lines())
            raise StrictError("stopped by --strict after a warning. Nothing was written.")
        outputs = self.job.outputs
        writers: list[tuple[Destination, Writer]] = []

        def add(output: TableOutput, table: Table, new: Mapping[str, pl.Series]) -> None:
            writers.append(
                (
                    output.destination,
                    partial(write_table, table=table, new=new, table_format=output.format),
                )
            )

        if outputs.sidecar:
            content = encode_sidecar(self.job.command, report)
            writers.append((outputs.sidecar, lambda stream: stream.write(content)))
        if outputs.curve and curve:
            frame = pl.DataFrame(curve)
            add(outputs.curve, Table("the curve", frame.columns, frame.height, frame.to_series), {})
        if outputs.training:
            add(outputs.training, self.design.table, self._training_columns(result))
        if outputs.predictions and self.new_table:
            add(outputs.predictions, self.new_table, self._prediction_columns(result))
        # The main output goes last; for select-bandwidth that is the JSON.
        writers.sort(key=lambda writer: writer[0].option == "-o")
        write_all(writers)
        say(([] if self.job.run.quiet else report.summary_lines()) + report.warning_lines())

    def _predicted(self, result: Result) -> Floats:
        return result.get("predicted", np.empty(0))

    def _training_columns(self, result: Result) -> dict[str, pl.Series]:
        design = self.design
        fitted = np.full(design.table.height, np.nan)
        fitted[design.used] = result["fitted"]
        fitted[design.only_predicted] = self._predicted(result)[len(self.new_rows) :]
        columns = (pl.Series(values, nan_to_null=True) for values in (fitted, design.y - fitted))
        return dict(zip(self._prefixed("fitted", "residual"), columns, strict=True))

    def _prediction_columns(self, result: Result) -> dict[str, pl.Series]:
        count = len(self.new_rows)
        predicted, flags = np.full((2, len(self.x_new)), np.nan)
        predicted[self.new_rows] = self._predicted(result)[:count]
        flags[self.new_rows] = result.get("extrapolated", np.empty(0))[:count]
        columns = (
            pl.Series(predicted, nan_to_null=True),
            pl.Series(flags, nan_to_null=True).cast(pl.Boolean),
        )
        return dict(zip(self._prefixed("predicted", "extrapolated"), columns, strict=True))

    def _complete(self, result: Result, report: Report) -> None:
        """Adds to a model's report what every command says."""
        design, calendar = self.design, self.design.evaluator.calendar
        rows, used = design.table.height, len(design.used)
        report.title += f" of {design.response.name} on {', '.join(design.names)}"
        report.sidecar = {
            "input": {"path": self.job.model.data, "sha256": self.sha256},
            "y": design.response.name,
            "x": design.names,
            "time": self.job.model.time,
            "panel": self.job.model.panel,
            "time_unit": self.time_unit,
            "lag_step": calendar and str(calendar),
            "n_rows": rows,
            "n_used": used,
            "n_missing": rows - used,
            **report.sidecar,
            "effective_df": result["effective_df"],
            "cv_criterion": result["cv_criterion"],
            "n_criterion_evaluations": result["n_criterion_evaluations"],
            "r_squared": result["r_squared"],
            "residual_autocorrelation": result["residual_autocorrelation"],
        }
        left_out = (
            f" of {rows:,}; {rows - used:,} left out for a missing value" if used < rows else ""
        )
        report.summary.insert(0, ("rows used", f"{used:,}{left_out}"))
        report.summary += [
            ("effective df", figure(result["effective_df"])),
            ("CV criterion", figure(result["cv_criterion"])),
            ("R-squared", figure(result["r_squared"])),
            ("residual AC(1)", figure(result["residual_autocorrelation"])),
        ]
        if calendar:
            report.summary.append(("one lag", str(calendar)))
        if self.time_unit:
            report.summary.append(("dates in -x", f"measured in {self.time_unit}s"))
        if self.new_table:
            count = len(self.new_rows)
            extrapolated = int(result.get("extrapolated", np.empty(0))[:count].sum())
            text = f"{count:,} of {self.new_table.height:,} rows; {extrapolated:,} extrapolated"
            report.summary.append(("predicted", text))
        tables = [design.table, *filter(None, [self.new_table])]
        report.summary += [("note", note) for table in tables for note in table.notes]
        if empty := int(np.isnan(self._predicted(result)).sum()):
            message = (
                f"no value for {counted(empty, 'row')} so far from the data that every kernel "
                "weight underflows. A larger bandwidth reaches farther."
            )
            report.warnings.append(("no_nearby_data", message))
