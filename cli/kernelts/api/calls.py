"""What the Python functions do with their arguments: the workflows, without the files."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernelts.api.result import Result, issue_warnings, source_of
from kernelts.base.errors import UsageError
from kernelts.base.options import Option
from kernelts.base.report import Caution, Report
from kernelts.base.spelling import in_python
from kernelts.base.types import Columns, Record
from kernelts.design.arrays import read_arrays
from kernelts.design.roles import LINEAR_ROLES
from kernelts.estimators.protocol import Estimator, Wanted
from kernelts.tables.frames import Frame
from kernelts.workflows.backtest.ahead import Forecast, run_forecast
from kernelts.workflows.backtest.options import (
    Contest,
    Forecasting,
    Schedule,
    contest_of,
    forecast_options,
)
from kernelts.workflows.backtest.run import Backtest, run_backtest
from kernelts.workflows.fitting import Plan, check_scheduler_applies
from kernelts.workflows.inputs import Inputs, Source, check_reading_options_apply, read_inputs
from kernelts.workflows.request import Request, Targets, options_of
from kernelts.workflows.saved.model import SavedModel
from kernelts.workflows.workers import open_workers

_BESIDE = {"controls", "absorb"}
_NO_FILE = {"path": None, "sha256": None}


def load(path: str | os.PathLike[str]) -> Result:
    """Opens a model that `Result.save` or a command's --save-model wrote.

    Parameters
    ----------
    path
        The model's file. The result has `predict`, `summary` and `save`.
    """
    from kernelts.workflows.saved.read import read_model

    saved, _ = read_model(os.fspath(path))
    report = saved.report()
    report.details["saved_rows"] = saved.n_rows
    return Result(_entries(report, {}), report, saved=saved, paths=[path])


def fit_call(
    kind: type[Estimator], given: dict[str, Any], flags: Mapping[str, Caution] | None = None
) -> Result:
    """`flags` has a further warning for some entries of the record, if they are true."""
    _check_required(given, options_of(kind))
    arguments = dict(given)
    given["quiet"], source = True, given.pop("data", None)
    x_test, linear_test = given.pop("x_test", None), given.pop("linear_test", None)
    arrays, frames = None, dict[str, Frame]()
    if source is None:
        if "linear" in given and (x_test is None) != (linear_test is None):
            raise UsageError(
                "x_test and linear_test describe the same rows. Give both, or neither."
            )
        arrays = read_arrays(given)
        given |= arrays.roles
        if "family" in kind.declared() and not given.keys() & {"bandwidth_from", "quantile"}:
            given.setdefault("family", "gaussian")
        frames["data"] = arrays.frame
        if x_test is not None:
            frames["new"], new = arrays.new_rows(x_test, linear_test)
    elif linear_test is not None:
        raise UsageError("with data, x_test holds the linear terms too. Drop linear_test.")
    if x_test is not None and given.keys() & {"predict", "grid"}:
        raise UsageError("x_test gives the rows to predict. Drop --predict and --grid.")
    # Arrays need no table, unless their rows are to be grouped or ordered, or new rows read.
    is_direct = arrays is not None and not given.keys() & {
        "by",
        "time",
        "time_unit",
        "predict",
        "gaps",
        "where",
        "exclude",
        *_BESIDE,
        "effects_by",
    }
    if (rows := given.get("predict", frames.get("new", x_test))) is not None:
        given["predict"] = source_of(rows, "the new rows")
    request = Request.of(kind, given)
    if arrays and request.roles.dummies_are_categories and (dummies := arrays.dummies):
        named = arrays.roles.get("categorical", ())
        categorical = [*(own for own in named if own in arrays.design.x.names), *dummies]
        return fit_call(kind, arguments | {"categorical": categorical}, flags)
    source = source_of(frames.get("data", source), "data")
    if (
        request.estimator.reads_folders()
        and not isinstance(source, Frame)
        and os.path.isdir(source)
    ):
        return _fit_folder(request, os.fspath(source))
    check_scheduler_applies(request)
    with open_workers(request.running.scheduler, request.running.thread_count) as workers:
        if arrays and is_direct:
            check_reading_options_apply(request.reading.conventions, [])
            inputs = Inputs(
                arrays.laid_out(request.roles), _NO_FILE, new=None if x_test is None else new
            )
        elif arrays and x_test is not None and given.keys() & _BESIDE and "by" not in given:
            # x_test has the curve's regressors alone, so all else is averaged.
            inputs = read_inputs(replace(request, targets=Targets()), source, is_hashed=True)
            inputs = replace(inputs, new=new)
        else:
            inputs = read_inputs(request, source, is_hashed=True)
        plan = Plan.of(request, inputs)
        study = plan.fit(Wanted(further_columns=plan.inputs.new is None), workers)

    report, inputs = study.report, plan.inputs
    records = [fit.record for fit in study.fits]
    report.warnings += [own for key, own in (flags or {}).items() if any(r[key] for r in records)]
    columns = study.columns(at_new_rows=False, as_solved=True)
    if study.targets:
        new_columns = study.columns(at_new_rows=True)
        columns |= new_columns
    entries = _entries(report, columns, {} if report.groups else records[0])
    frames = _frames(inputs, source, request.targets.predict)
    saved = SavedModel.of_study(study, inputs.cells_used) if kind.has_model else None
    result = Result(entries, report, study, frames, saved, _paths(source))
    result.is_unnamed = arrays is not None and arrays.is_unnamed
    return _finished(result, inputs)


def backtest_call(given: dict[str, Any]) -> Result:
    _check_required(given, forecast_options(Schedule))
    if (source := given.pop("data", None)) is None:
        arrays = read_arrays(given)
        given, source = given | arrays.roles, arrays.frame
    return _forecasts(contest_of(Schedule, given | {"quiet": True}), source, run_backtest)


def forecast_call(given: dict[str, Any]) -> Result:
    if "data" not in given:
        raise UsageError("a forecast builds its lags itself, so pass the table as data.")
    _check_required(given, forecast_options(Forecasting))
    source = given.pop("data")
    return _forecasts(contest_of(Forecasting, given | {"quiet": True}), source, run_forecast)


def _forecasts(contest: Contest[Any], data: Any, run: Callable[..., Backtest | Forecast]) -> Result:
    source, running = source_of(data, "data"), contest.request.running
    with open_workers(running.scheduler, running.thread_count) as workers:
        inputs = read_inputs(contest.request, source, is_hashed=True)
        outcome = run(contest, inputs, workers)
    frames = _frames(
        outcome.among(inputs) if isinstance(outcome, Forecast) else inputs, source, None
    )
    entries = _entries(outcome.report, outcome.columns())
    return _finished(Result(entries, outcome.report, outcome, frames, None, _paths(source)), inputs)


def _fit_folder(request: Request, path: str) -> Result:
    from kernelts.workflows.folder.files import joined
    from kernelts.workflows.folder.run import Folder, FolderRows

    if request.targets.predict is not None:
        raise UsageError("a fit to a folder predicts afterwards. Call the result's predict.")
    folder = Folder.open(request, path)
    check_reading_options_apply(request.reading.conventions, [folder.first])
    report, saved = folder.fit()
    parts = [columns for _, columns in folder.fitted(saved)]
    rows = FolderRows({name: np.concatenate([own[name] for own in parts]) for name in parts[0]})
    frames = {"data": Frame(partial(joined, folder.listing.parts), "polars")}
    result = Result(_entries(report, rows.columns), report, rows, frames, saved, folder.paths)
    issue_warnings(report)
    return result


def _check_required(given: Mapping[str, Any], options: Mapping[str, Option]) -> None:
    for name in (own.name for own in options.values() if own.required and own.name not in given):
        raise TypeError(f"the argument {name!r} is required")
    for name in (
        "x",
        "y",
        *LINEAR_ROLES,
        "weights",
        "cluster",
        "panel",
        "time",
        "by",
        *_BESIDE,
        "effects_by",
    ):
        values = given.get(name)
        if "data" not in given and isinstance(values, str):
            raise UsageError(f"{name} is a name, so pass the table that has it as data.")
        if "data" in given and (hasattr(values, "shape") and not _holds_names(values)):
            raise UsageError(f"with data, {name} must name its columns, and not hold their values.")


def _holds_names(values: Any) -> bool:
    """As the `columns` of a pandas frame do."""
    is_index = not hasattr(values, "iloc") and len(values.shape) <= 1
    return is_index and (not values.shape or all(isinstance(own, str) for own in values))


def _frames(inputs: Inputs, source: Source, new: Source | None) -> dict[str, Frame]:
    data = source if isinstance(source, Frame) else Frame.of_table(inputs.tables[0], "polars")
    if isinstance(new, Frame):
        # A dict of arrays has no library of its own.
        is_bare = isinstance(new.data, dict) and new.index is None
        return {"data": data, "new": replace(new, library=data.library) if is_bare else new}
    table = inputs.new_table
    return {"data": data} | ({"new": Frame.of_table(table, data.library)} if table else {})


def _paths(source: Source) -> list[str]:
    return [] if isinstance(source, Frame) else [os.fspath(source)]


def _entries(report: Report, columns: Columns, record: Record | None = None) -> dict[str, Any]:
    """The core's record and the sidecar's entries, with vectors as arrays; then the columns."""
    entries = {**report.record(in_python), **(record or {})}
    entries.pop("is_diagonal", None)
    for key in ("bandwidth", "coef"):
        if entries.get(key) is not None:
            entries[key] = np.array(entries[key])
    if entries.get("search_range"):
        entries["search_range"] = tuple(entries["search_range"])
    if "curve" in entries:
        entries["curve"] = list(map(tuple, entries["curve"]))
    entries |= columns
    if "extrapolated" in columns:
        entries["extrapolated"] = columns["extrapolated"] == 1
    return entries


def _finished(result: Result, inputs: Inputs) -> Result:
    result.report.add_notes(note for table in inputs.tables for note in table.notes)
    issue_warnings(result.report)
    return result
