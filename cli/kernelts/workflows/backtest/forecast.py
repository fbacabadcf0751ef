"""One window's work: it sees only its own rows, so it scales and tunes on them alone."""

from dataclasses import dataclass, replace

import numpy as np

from kernelts import _core
from kernelts.base.errors import DataError
from kernelts.base.execution import Execution
from kernelts.base.report import MEASURES, Report
from kernelts.base.types import Columns
from kernelts.design.sample import complete_rows, draw_sample
from kernelts.estimators.fit import solve
from kernelts.estimators.protocol import Estimator, Wanted
from kernelts.workflows.backtest.plan import Series, Window

_ONLY_FORECASTS = Wanted(further_columns=False, details=False, saved=False)


@dataclass(frozen=True)
class Forecasts:
    columns: Columns
    report: Report


def forecast(
    estimator: Estimator, series: Series, window: Window, execution: Execution
) -> Forecasts | DataError:
    try:
        return _forecast(estimator, series, window, execution)
    except DataError as error:
        return error


def _forecast(kind: Estimator, series: Series, window: Window, execution: Execution) -> Forecasts:
    rows = np.flatnonzero((series.periods >= window.first) & (series.periods <= window.origin))
    whole = series.layout
    times = None if whole.times is None else whole.times[rows]
    layout = whole.part(rows, np.arange(len(rows)), whole.units[rows], times)
    sample = draw_sample(series.x.part(rows), series.y[rows], layout)
    sample = replace(sample, only_predicted=rows[:0])
    # A level that is new at the origin gives no forecast.
    x_new = series.x.part(window.targets).coded(sample.variables)
    estimator, complete = kind.for_sample(sample), complete_rows(x_new)
    solution = solve(estimator, sample, x_new, _ONLY_FORECASTS, execution)
    assert solution.new is not None
    columns = {name: solution.new[name] for name in ("predicted", "extrapolated")}
    columns["least_squares"] = np.full(len(x_new), np.nan)
    with estimator.explaining(sample.names):
        columns["least_squares"][complete], mean = _core.least_squares(
            sample.arrays(), x_new[complete]
        )
    columns |= {"mean": np.full(len(x_new), mean), "n_train": np.full(len(x_new), len(sample.used))}
    report = estimator.report(solution.record, sample.variables)
    measures = {key: report.entries[key] for key in MEASURES}
    return Forecasts(columns, Report(report.title, measures, report.warnings))
