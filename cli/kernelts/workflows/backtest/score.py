"""The accuracy of a group's forecasts at each horizon, and the tests between them."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from kernelts import _core
from kernelts.base.errors import counted
from kernelts.base.report import Caution
from kernelts.base.types import Columns, Rows
from kernelts.workflows.backtest.options import Contest, Schedule
from kernelts.workflows.backtest.race import Race

BENCHMARKS = ("least_squares", "random_walk", "mean", "autoregression")
_TEST = ("rmse_ratio", "mae_ratio", "dm_statistic", "dm_p_value")


@dataclass(frozen=True)
class Scored:
    """The rows of one horizon on which all forecasts are judged, and the errors of each."""

    horizon: int
    places: Rows
    periods: Rows
    errors: Columns

    @classmethod
    def of(cls, race: Race, contest: Contest[Any], horizon: int) -> "Scored":
        names = {model: contest.column("predicted", model) for model in contest.requests}
        names |= {name: name for name in BENCHMARKS}
        errors = {name: race.columns["actual"] - race.columns[own] for name, own in names.items()}
        is_whole = np.isfinite(list(errors.values())).all(axis=0)
        places = np.flatnonzero(is_whole & (race.columns["horizon"] == horizon))
        errors = {name: own[places] for name, own in errors.items()}
        return cls(horizon, places, race.periods[places], errors)

    def compare(self, first: str, second: str) -> dict[str, Any]:
        errors = self.errors[first], self.errors[second]
        return _core.compare_forecasts(*errors, self.periods, self.horizon)


def add_scores(race: Race, contest: Contest[Schedule], incomplete: int) -> None:
    """`incomplete` counts the rows that were due, and lacked a regressor."""
    schedule, leader = contest.options, contest.options.model[0]
    each = [Scored.of(race, contest, horizon) for horizon in schedule.horizon]
    scores = [_score(race, contest, own, name) for own in each for name in own.errors]
    comparisons = [
        {"horizon": own.horizon, "first": first, "second": second}
        | {key: found[key] for key in (*_TEST, "hac_lags")}
        for own in each
        for first, second in combinations(own.errors, 2)
        for found in [own.compare(first, second)]
    ]
    against = {name: each[0].compare(leader, name) for name in BENCHMARKS}
    predicted = [race.columns[name] for name in contest.model_columns("predicted")]
    empty = int(np.isnan(predicted).any(axis=0).sum())
    bulky = {"windows": race.report.entries.pop("windows")}
    race.report.entries |= {
        **{key: getattr(schedule, key) for key in ("min_train", "start", "refit_every")},
        "retune_every": schedule.retune_every,
        "n_scored": sum(len(own.places) for own in each),
        "n_skipped": incomplete + empty,
        **{key: scores[0][key] for key in ("rmse", "mae", "coverage")},
        "hac_lags": comparisons[0]["hac_lags"],
        "benchmarks": {
            name: {key: own[key] for key in ("rmse", "mae", *_TEST)}
            for name, own in against.items()
        },
        "scores": scores,
        "comparisons": comparisons,
        **bulky,
    }
    if empty:
        message = (
            f"no forecast for {counted(empty, 'row')} with a new level, or far from all earlier "
            "data. The comparison leaves them out."
        )
        race.report.warnings.append(Caution("no_forecast", message))


def _score(race: Race, contest: Contest[Schedule], scored: Scored, name: str) -> dict[str, Any]:
    alone, coverage = scored.compare(name, name), None
    if contest.level and name in contest.requests and len(scored.places):
        names = ("actual", contest.column("pi_lower", name), contest.column("pi_upper", name))
        actual, lower, upper = (race.columns[own][scored.places] for own in names)
        coverage = float(np.mean((lower <= actual) & (actual <= upper)))
    own = {"horizon": scored.horizon, "forecast": name, "n_scored": len(scored.places)}
    return own | {"rmse": alone["rmse"], "mae": alone["mae"], "coverage": coverage}
