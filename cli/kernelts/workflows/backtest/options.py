"""The options of a backtest: its own, and those of the estimators that bear on a forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from kernelts.base import values
from kernelts.base.errors import UsageError
from kernelts.base.limits import MAX_LAG
from kernelts.base.options import Option, Options, option, refuse_unused
from kernelts.base.spelling import setting
from kernelts.estimators import ESTIMATORS
from kernelts.workflows.request import Request, Targets, options_of

FORECASTERS = {name: kind for name, kind in sorted(ESTIMATORS.items()) if kind.forecasts}


@dataclass(frozen=True, kw_only=True)
class Schedule(Options):
    """Forecast each period from earlier ones alone, and compare with simple benchmarks."""

    model: str = option(
        "Backtest",
        "NAME",
        f"One of {', '.join(FORECASTERS)}. Default: ridge, which here tunes --gamma too unless "
        "--alpha is given.",
        values.choice(list(FORECASTERS)),
        "ridge",
    )
    # Lengths count periods with a complete row, which in a single series are its rows.
    min_train: int | None = option(
        "Backtest", "N", "Begin once this many periods can be learnt from.", values.whole(2)
    )
    start: str | None = option("Backtest", "TIME", "Begin with the forecast for this time.", str)
    window: int | str = option(
        "Backtest",
        "N",
        "expanding (default), or the latest N periods alone.",
        values.or_word("expanding", values.whole(2)),
        "expanding",
    )
    horizon: int = option(
        "Backtest",
        "H",
        "How many periods ahead to forecast. Default: 1.",
        values.whole(1, MAX_LAG),
        1,
    )
    refit_every: int = option(
        "Backtest", "K", "Fit anew for every Kth forecast. Default: 1.", values.whole(1), 1
    )
    known_ahead: tuple[str, ...] = option(
        "Backtest", "COLS", "Regressors that are known in advance, and need no lag.", repeats=True
    )

    @property
    def longest(self) -> int | None:
        return self.window if isinstance(self.window, int) else None

    def checked(self) -> Self:
        if self.min_train is not None and self.start is not None:
            raise UsageError("--min-train and --start both say where to begin. Use one of them.")
        if self.start is not None:
            return self
        if not (least := self.min_train or self.longest):
            raise UsageError("say where the forecasts begin, with --min-train or --start.")
        return replace(self, min_train=least)


def _forecasting_options() -> dict[str, dict[str, Option]]:
    """For each option, the estimators that take it, and how each declares it."""
    users: dict[str, dict[str, Option]] = {}
    for command, kind in FORECASTERS.items():
        for name, own in options_of(kind).items():
            if own.predicts and name not in Targets.declared():
                users.setdefault(name, {})[command] = own
    return users


def backtest_options() -> dict[str, Option]:
    options = dict(Schedule.declared())
    for name, users in _forecasting_options().items():
        own = next(iter(users.values()))
        if any(name in FORECASTERS[command].declared() for command in users):
            default = False if own.metavar is None else None
            own = replace(own, panel="Fitting", help=f"As in {', '.join(users)}.", default=default)
        options[name] = own
    return options


def backtest_request(given: Mapping[str, Any]) -> tuple[Request, Schedule]:
    model = Schedule.read(given).model
    for name, users in _forecasting_options().items():
        if name in given and model not in users:
            refuse_unused(name, setting("model", model), setting("model", *users))
    request = Request.of(FORECASTERS[model], FORECASTERS[model].for_forecasts(given))
    request = replace(request, roles=replace(request.roles, needs="file_order"))
    schedule = Schedule.of(given)
    for name, value in (("--start", schedule.start), ("--panel", request.roles.panel)):
        if value is not None and request.roles.time is None:
            raise UsageError(f"{name} needs --time in a backtest, to say when each row is.")
    return request, schedule
