"""A group's forecasts side by side, and the report of their accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelts import _core
from kernelts.base.errors import counted
from kernelts.base.report import Caution, Report
from kernelts.base.types import Floats, Rows
from kernelts.workflows.backtest.forecast import Forecasts
from kernelts.workflows.backtest.options import Schedule
from kernelts.workflows.backtest.plan import Series, Window, last_known
from kernelts.workflows.group_report import count_warnings

BENCHMARKS = ("least_squares", "random_walk", "mean")
COLUMNS = ("actual", "predicted", *BENCHMARKS, "extrapolated", "n_train")
_SCORES = ("rmse", "mae", "rmse_ratio", "mae_ratio", "dm_statistic", "dm_p_value")


@dataclass(frozen=True)
class Race:
    """In time order."""

    # Places in the table.
    rows: Rows
    periods: Rows
    columns: dict[str, Floats]

    @classmethod
    def of(
        cls, series: Series, windows: Sequence[Window], made: Sequence[Forecasts], horizon: int
    ) -> "Race":
        targets = np.concatenate([window.targets for window in windows])
        columns = {
            name: np.concatenate([own.columns[name] for own in made]) for name in made[0].columns
        }
        columns |= {
            "actual": series.y[targets],
            "random_walk": last_known(series, targets, horizon),
        }
        return cls(series.rows[targets], series.periods[targets], columns)

    @property
    def scored(self) -> Rows:
        """All forecasts are judged on the same rows."""
        every = [self.columns[name] for name in ("actual", "predicted", *BENCHMARKS)]
        return np.flatnonzero(np.isfinite(every).all(axis=0))

    def errors(self, name: str) -> Floats:
        return (self.columns["actual"] - self.columns[name])[self.scored]


def report_race(
    race: Race, made: Sequence[Forecasts], labels: Sequence[str], schedule: Schedule
) -> Report:
    """`labels` says where each window's forecasts begin."""
    own, periods = race.errors("predicted"), race.periods[race.scored]
    scores: dict[str, dict[str, Any]] = {
        name: _core.compare_forecasts(own, race.errors(name), periods, schedule.horizon)
        for name in ("predicted", *BENCHMARKS)
    }
    best = scores.pop("predicted")
    report = Report(
        f"Backtest: {made[0].report.title}",
        {
            "horizon": schedule.horizon,
            "window": schedule.window,
            "min_train": schedule.min_train,
            "start": schedule.start,
            "refit_every": schedule.refit_every,
            "known_ahead": list(schedule.known_ahead),
            "n_fits": len(made),
            "n_forecasts": len(race.rows),
            "n_scored": len(own),
            **{key: best[key] for key in ("rmse", "mae", "hac_lags")},
            "benchmarks": {name: {key: it[key] for key in _SCORES} for name, it in scores.items()},
            **made[-1].report.entries,
        },
        count_warnings(
            (
                (f"for {label}", own.report.warnings)
                for label, own in zip(labels, made, strict=True)
            ),
            counted(len(made), "window"),
        ),
        {"first_forecast": labels[0]},
    )
    if empty := int(np.isnan(race.columns["predicted"]).sum()):
        message = (
            f"no forecast for {counted(empty, 'row')} with a new level, or far from all earlier "
            "data. The comparison leaves them out."
        )
        report.warnings.append(Caution("no_forecast", message))
    return report
