"""What every Python function returns."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import polars as pl

from kernelts.base.errors import KerneltsWarning, UsageError, listed, quoted
from kernelts.base.options import reject
from kernelts.base.report import Report
from kernelts.base.spelling import in_python
from kernelts.design.arrays import frame_by_position
from kernelts.design.recipe import Recipe
from kernelts.render.files import Destination, Output, check_destinations, write_all
from kernelts.render.plots import plot_format
from kernelts.render.plots.choice import plot_of
from kernelts.render.plots.options import Drawing
from kernelts.render.summary import summary_lines, warning_lines
from kernelts.tables.frames import Frame
from kernelts.tables.table import Conventions
from kernelts.tables.write import check_names
from kernelts.workflows.backtest.race import Outcome
from kernelts.workflows.backtest.run import Backtest
from kernelts.workflows.comparison.earlier import Earlier
from kernelts.workflows.inputs import Source, read_source
from kernelts.workflows.request import RowsToPredict, Running
from kernelts.workflows.result_tables import ResultTable
from kernelts.workflows.saved.model import SavedModel
from kernelts.workflows.saved.predict import Prediction
from kernelts.workflows.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Path: TypeAlias = str | os.PathLike[str]
_LONGEST_TITLE = 120


class Tables(Protocol):
    @property
    def table_names(self) -> list[str]: ...

    def table(self, name: str) -> ResultTable: ...


class Summary(str):
    """Text that a notebook or a prompt shows as it is."""

    def __repr__(self) -> str:
        return str(self)


class Result(dict[str, Any]):
    """A fit, a backtest, a forecast or a loaded model.

    It is a dict of the sidecar's entries, `warnings` among them, and of the new columns as arrays.
    """

    # Whether it was fitted to arrays without names, so that new columns match by position.
    is_unnamed = False

    def __init__(
        self,
        entries: Mapping[str, Any],
        report: Report,
        outcome: Tables | None = None,
        frames: Mapping[str, Frame] | None = None,
        saved: SavedModel | None = None,
        paths: Sequence[Path] = (),
    ) -> None:
        super().__init__(entries)
        self.report, self._outcome, self._frames, self._saved = report, outcome, frames, saved
        self._paths = [path if path == "-" else os.path.abspath(path) for path in paths]

    def __repr__(self) -> str:
        title, warned = self.report.title, len(self.report.warnings)
        title = title if len(title) <= _LONGEST_TITLE else f"{title[:_LONGEST_TITLE]}..."
        facts = [f"{self.report.entries['n_used']:,} rows", *[f"warnings: {warned}"] * bool(warned)]
        return f"<kernelts.Result: {title} ({'; '.join(facts)})>"

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(repr(self))

    def summary(self) -> str:
        """The summary and the warnings that the command prints."""
        lines = summary_lines(self.report, in_python) + warning_lines(self.report, in_python)
        return Summary("\n".join(lines))

    def table(self, name: str | None = None, *, prefix: str = "") -> Any:
        """The table that the command writes, in the library that the data came in.

        Parameters
        ----------
        name
            Another of the result's tables: fitted, predicted, effects, coefficients, curve, checks
            or, with groups, summary.
        prefix
            Put this before the name of each new column.
        """
        if self._outcome is None or self._frames is None:
            raise UsageError(
                "a loaded model has no table. Call predict with the rows that you want."
            )
        names = self._outcome.table_names
        if name is not None and name not in names:
            raise UsageError(f"this result has no table {name!r}. Its tables are {listed(names)}.")
        table = self._outcome.table(name or names[0])
        return _as_frame(table, self._frames[table.follows or "data"], prefix)

    def predict(
        self,
        rows: Any,
        *,
        where: str | None = None,
        prefix: str = "",
        keep_going: bool = False,
        threads: int | None = None,
    ) -> Any:
        """The rows, followed by `predicted`, `extrapolated` and whatever else the fit was given.

        Parameters
        ----------
        rows
            A frame or a path, with the columns that the terms are made from; or, if the
            regressors are plain columns, an array with one for each.
        where
            Predict only the rows that meet this condition. That of the fit does not apply.
        prefix
            Put this before the name of each new column.
        keep_going
            Leave empty the rows of a group that the fit has not seen.
        threads
            Default: the cores that this process may use.
        """
        saved = self._model("predict")
        running = Running.of({"keep_going": keep_going, "threads": threads, "quiet": True})
        conventions = saved.conventions(Conventions())
        rows = rows.collect() if isinstance(rows, pl.LazyFrame) else rows
        source = _new_rows(rows, saved.recipe, self.is_unnamed)
        prediction = Prediction(saved, Conventions(), running, RowsToPredict.of({"where": where}))
        table, _ = read_source(
            source, "the new rows", conventions, prediction.named, is_hashed=False
        )
        [(_, columns)] = prediction.of_tables(iter([table]))
        issue_warnings(prediction.report())
        frame = source if isinstance(source, Frame) else Frame.of_table(table, "polars")
        if self._frames and not hasattr(rows, "columns") and frame.index is None:
            frame = replace(frame, library=self._frames["data"].library)
        return _as_frame(ResultTable.beside(columns), frame, prefix)

    def plot(self, path: Path | None = None, **options: Any) -> Figure:
        """The command's plot, as a matplotlib figure.

        Parameters
        ----------
        path
            Also write it here, as PNG, SVG or PDF.
        **options
            The command's title, xlabel, ylabel, xlim, ylim, plot_terms, plot_against, bins and
            no_points.
        """
        for name in options.keys() - Drawing.declared().keys():
            raise TypeError(f"plot() got an unexpected keyword argument {name!r}")
        if not isinstance(self._outcome, Study | Outcome):
            raise UsageError(
                "a plot needs the training rows in memory. Fit the model to one table."
            )
        plot = plot_of(self._outcome, Drawing.of(options))
        if path is not None:
            content = plot.encoded(plot_format(os.fspath(path)))
            self._write(Output(Destination(os.fspath(path), "plot"), lambda to: to.write(content)))
        return plot.figure()

    def save(self, path: Path) -> None:
        """Writes the model, for `kernelts.load` and `kernelts predict`.

        The file may hold training rows, as the summary then says. So it is no more readable than
        the file of the data, and one made from a frame is for its owner alone.

        Parameters
        ----------
        path
            The file to write.
        """
        from kernelts.workflows.saved.write import write_model

        saved, to = self._model("save"), Destination(os.fspath(path), "save")
        self._write(Output(to, partial(write_model, saved=saved), as_private_as=self._paths))
        self.report.details["saved_rows"] = saved.n_rows

    def as_earlier(self, label: str) -> Earlier:
        """As `kernelts.table` takes it."""
        if isinstance(self._outcome, Backtest):
            return Earlier(
                None, label, {"command": "backtest", **self.report.record(in_python)}, []
            )
        if not isinstance(self._outcome, Study) or self._frames is None:
            raise UsageError(f"{label} is not a fit to one table. Give the result of such a fit.")
        command = self._outcome.fits[0].estimator.command
        files = [os.fspath(path) for path in self._paths if os.path.isfile(path)]
        record = {"command": command, **self.report.record(in_python)}
        return Earlier(None, label, record, files if self._paths else self._frames["data"])

    def _model(self, purpose: str) -> SavedModel:
        if self._saved is None and isinstance(self._outcome, Study):
            raise UsageError(
                f"this fit has no model to {purpose} with. Its table has the estimate."
            )
        if self._saved is None:
            raise UsageError(f"forecasts have no one model to {purpose} with. Fit one to the data.")
        return self._saved

    def _write(self, output: Output) -> None:
        check_destinations([output.to], self._paths if self._outcome else [])
        write_all([output])


def source_of(data: Any, argument: str) -> Source:
    return data if isinstance(data, str | os.PathLike | Frame) else Frame.of(data, argument)


def issue_warnings(report: Report) -> None:
    # They point at the user's line, however deep the call has gone.
    level, frame, package = 1, sys._getframe(), os.path.dirname(os.path.dirname(__file__))
    while frame.f_back and frame.f_code.co_filename.startswith(package + os.sep):
        level, frame = level + 1, frame.f_back
    for code, message in report.warnings:
        warning = KerneltsWarning(in_python(message))
        warning.code = code
        warnings.warn(warning, stacklevel=level)


def _new_rows(rows: Any, recipe: Recipe, is_unnamed: bool) -> Source:
    """Columns match by name, unless either side has none."""
    if hasattr(rows, "to_frame") and str(getattr(rows, "name", None)) in recipe.named:
        rows = rows.to_frame()
    if isinstance(rows, str | os.PathLike | Mapping):
        return source_of(rows, "rows")
    own = [*getattr(rows, "column_names", getattr(rows, "columns", ()))]
    labels = set(map(str, [*own, *rows.index.names] if hasattr(rows, "iloc") else own))
    if all(labels.issuperset(term.columns) or term.name in labels for term in recipe.terms) or (
        not is_unnamed and any(isinstance(name, str) for name in own)
    ):
        return source_of(rows if hasattr(rows, "columns") else rows.to_frame(), "rows")
    for term in (term for term in recipe.terms if term.arguments):
        raise UsageError(
            f"values without a name could be {quoted(term.columns[0])} or {quoted(term.name)}. "
            "Give a frame or a dict with either name."
        )
    return frame_by_position(rows, recipe.names)


def _as_frame(table: ResultTable, frame: Frame, prefix: str) -> Any:
    if not isinstance(prefix, str):
        reject("prefix", prefix, "text")
    new = table.named(prefix)
    if table.follows is None:
        return frame.alone(new)
    own = frame.names()
    own = own if table.kept is None else [own[index] for index in table.kept if index < len(own)]
    check_names("the table", own, list(new), frame.library == "polars")
    return frame.followed_by(new, table.rows, table.kept)
