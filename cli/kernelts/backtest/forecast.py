"""One window's work: it sees only its own rows, so it scales and tunes on them alone."""

from dataclasses import dataclass, replace

import numpy as np

from kernelts import _core
from kernelts.backtest.plan import Series, Window
from kernelts.commands.common_report import FIT_KEYS
from kernelts.commands.model import Model
from kernelts.design.levels import coded
from kernelts.design.sample import Layout, complete_rows, draw_sample
from kernelts.errors import DataError
from kernelts.models.engine import Execution, Floats, Rows, explaining
from kernelts.output.report import Report


@dataclass(frozen=True)
class Forecasts:
    columns: dict[str, Floats]
    report: Report


def forecast(
    model: Model, series: Series, window: Window, execution: Execution
) -> Forecasts | DataError:
    try:
        return _forecast(model, series, window, execution)
    except DataError as error:
        return error


def _forecast(model: Model, series: Series, window: Window, execution: Execution) -> Forecasts:
    rows = np.flatnonzero((series.periods >= window.first) & (series.periods <= window.origin))
    sample = draw_sample(
        replace(series.x, values=series.x.values[rows]), series.y[rows], _part(series.layout, rows)
    )
    sample = replace(sample, only_predicted=rows[:0])
    # A level that is new at the origin gives no forecast.
    x_new = coded(replace(series.x, values=series.x.values[window.targets]), sample.codings)
    arrays = sample.arrays(x_new, wants_training_columns=False)
    result = model.fit(arrays, execution)
    with explaining(arrays, lambda *_: ""):
        linear, mean = _core.least_squares(arrays)
    columns = sample.new_columns(result, x_new, ())
    columns["least_squares"] = np.full(len(x_new), np.nan)
    columns["least_squares"][complete_rows(x_new)] = linear
    columns |= {"mean": np.full(len(x_new), mean), "n_train": np.full(len(x_new), len(sample.used))}
    report = model.report(result, sample)
    fit = {key: result[key] for key in FIT_KEYS}
    return Forecasts(columns, Report(report.title, fit, [], report.warnings))


def _part(layout: Layout, rows: Rows) -> Layout:
    return Layout(
        np.arange(len(rows)),
        layout.units[rows],
        layout.arrangement,
        None if layout.weights is None else layout.weights[rows],
        None if layout.clusters is None else layout.clusters[rows],
        None if layout.times is None else layout.times[rows],
    )
