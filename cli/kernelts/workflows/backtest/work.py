"""The work from one tuning to the next. Each window learns from its own rows alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelts import _core
from kernelts.base.errors import DataError
from kernelts.base.execution import Execution
from kernelts.base.report import MEASURES, Report
from kernelts.base.types import Columns, Floats, Rows
from kernelts.design.levels import Variable
from kernelts.design.sample import Arrays, Sample, complete_rows, draw_sample
from kernelts.estimators.fit import Solution, solve
from kernelts.estimators.protocol import Estimator, Wanted
from kernelts.workflows.backtest.plan import Series, Window

_TUNED = ("alpha", "gamma", "is_straight", "lambda", "sigma2", "bandwidth")
_COLUMNS = ("predicted", "extrapolated", "pi_lower", "pi_upper")


@dataclass(frozen=True)
class Forecasts:
    # For the targets of all the windows in turn.
    columns: Columns
    benchmarks: Columns
    tuned: dict[str, object]
    # One for each window that was fitted anew, from the first on.
    reports: Sequence[Report]


@dataclass(frozen=True)
class Failure:
    window: Window
    reason: str


def forecast(
    kind: Estimator,
    series: Series,
    windows: Sequence[Window],
    wants_benchmarks: bool,
    execution: Execution,
) -> Forecasts | Failure:
    """The first window tunes the model for all."""
    window, later = windows[0], windows[1:]
    try:
        sample = _sample(series, window)
        estimator = kind.for_sample(sample)
        solution = _solved(estimator, series, window, sample, bool(later), execution)
        parts, reports = [_wanted(solution)], [estimator.report(solution.record, sample.variables)]
        tuned = {key: it for key in _TUNED if (it := reports[0].entries.get(key)) is not None}
        held = estimator.held_at(solution.model.estimator) if solution.model else estimator
        with estimator.explaining(sample.names):
            if later and estimator.updates(windows[-1].size, len(later)):
                run = _Run.of(series, windows, sample.variables)
                parts.append(run.updated(held, solution.record["interval_ends"], execution))
                later = []
        for window in later:
            if execution.progress:
                execution.progress(None)
            own = _sample(series, window)
            solution = _solved(held, series, window, own, False, execution)
            parts.append(_wanted(solution))
            reports.append(held.report(solution.record, own.variables))
        benchmarks: Columns = {}
        with estimator.explaining(sample.names):
            if wants_benchmarks:
                benchmarks = _Run.of(series, windows, sample.variables).benchmarks(execution)
    except DataError as error:
        return Failure(window, error.text)
    columns = {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}
    brief = [
        Report(own.title, {key: own.entries[key] for key in MEASURES}, own.warnings)
        for own in reports
    ]
    return Forecasts(columns, benchmarks, tuned, brief)


def _sample(series: Series, window: Window) -> Sample:
    rows = np.flatnonzero((series.periods >= window.first) & (series.periods <= window.origin))
    whole = series.layout
    times = None if whole.times is None else whole.times[rows]
    layout = whole.part(rows, np.arange(len(rows)), whole.units[rows], times)
    sample = draw_sample(series.x.part(rows), series.y[rows], layout)
    return replace(sample, only_predicted=rows[:0])


def _solved(
    estimator: Estimator,
    series: Series,
    window: Window,
    sample: Sample,
    is_held: bool,
    execution: Execution,
) -> Solution:
    # A level that is new at the origin gives no forecast.
    x_new = series.x.part(window.targets).coded(sample.variables)
    wanted = Wanted(further_columns=False, details=False, saved=is_held)
    return solve(estimator, sample, x_new, wanted, execution)


def _wanted(solution: Solution) -> Columns:
    assert solution.new is not None
    return {name: solution.new[name] for name in _COLUMNS if name in solution.new}


@dataclass(frozen=True)
class _Run:
    """Windows as the core takes them: spans of rows in time order, and of their targets."""

    series: Series
    windows: Sequence[Window]
    rows: Rows
    arrays: Arrays
    targets: Rows
    x_new: Floats

    @classmethod
    def of(cls, series: Series, windows: Sequence[Window], variables: Sequence[Variable]) -> "_Run":
        rows = series.trained[windows[0].start : windows[-1].stop]
        targets, weights = np.concatenate([own.targets for own in windows]), series.layout.weights
        arrays = Arrays(
            series.x.part(rows).coded(variables),
            series.y[rows],
            [own.for_core() for own in variables],
            weights=None if weights is None else weights[rows],
        )
        return cls(series, windows, rows, arrays, targets, series.x.part(targets).coded(variables))

    def _spans(self) -> Iterator[tuple[int, int, int, int]]:
        before = np.concatenate([[0], np.cumsum(complete_rows(self.x_new))]).tolist()
        offset, start = self.windows[0].start, 0
        for own in self.windows:
            stop = start + len(own.targets)
            yield own.start - offset, own.stop - offset, before[start], before[stop]
            start = stop

    def _spread(self, columns: Columns) -> Columns:
        whole = np.full((len(columns), len(self.targets)), np.nan)
        whole[:, complete_rows(self.x_new)] = list(columns.values())
        return dict(zip(columns, whole, strict=True))

    def benchmarks(self, execution: Execution) -> Columns:
        past, complete = self.series.past, complete_rows(self.x_new)
        assert past is not None
        new = (self.x_new[complete], past[self.targets[complete]])
        spans = list(self._spans())
        return self._spread(_core.benchmarks(self.arrays, past[self.rows], *new, spans, execution))

    def updated(
        self, held: Estimator, ends: Sequence[float] | None, execution: Execution
    ) -> Columns:
        """The forecasts of all windows but the first."""
        x, spans = self.x_new[complete_rows(self.x_new)], list(self._spans())
        columns = _core.updated_forecasts(held.settings(), self.arrays, x, spans, execution)
        for name, end in zip(("pi_lower", "pi_upper"), ends or (), strict=False):
            columns[name] = columns["predicted"] + end
        first = len(self.windows[0].targets)
        return {name: own[first:] for name, own in self._spread(columns).items()}
