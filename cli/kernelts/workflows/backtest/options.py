"""The options of forecasts and backtests: their own, and those of the models that bear on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from kernelts.base import values
from kernelts.base.errors import UsageError
from kernelts.base.limits import MAX_HORIZONS, MAX_LAG
from kernelts.base.options import Option, Options, option, refuse_unused
from kernelts.base.spelling import setting
from kernelts.estimators import ESTIMATORS
from kernelts.workflows.request import Request, Targets, options_of

FORECASTERS = {name: kind for name, kind in sorted(ESTIMATORS.items()) if kind.forecasts}
_INTERVALS = ("prediction_interval", "level")
_ONE_HORIZON = values.whole(1, MAX_LAG)


def _models(given: object) -> tuple[str, ...]:
    parts = (own.strip() for text in values.texts(given) for own in text.split(","))
    names = tuple(dict.fromkeys(parts))
    if not names or not FORECASTERS.keys() >= set(names):
        raise values.Unsuitable(f"one or more of {', '.join(FORECASTERS)}")
    return names


def _horizons(given: Any) -> tuple[int, ...]:
    found = set[int]()
    for part in values.several(values.as_given)(given):
        ends = list(map(_ONE_HORIZON, part.split(":", 1) if isinstance(part, str) else [part]))
        if ends[0] > ends[-1]:
            raise values.Unsuitable("a range from the shortest to the longest, such as 1:12")
        found.update(range(ends[0], ends[-1] + 1)[: MAX_HORIZONS + 1])
    if not 0 < len(found) <= MAX_HORIZONS:
        raise values.Unsuitable(f"from 1 to {MAX_HORIZONS:,} horizons")
    return tuple(sorted(found))


@dataclass(frozen=True, kw_only=True)
class Forecasting(Options):
    """Forecast the periods after the last value of y, with a model for each horizon."""

    horizon: tuple[int, ...] = option(
        "Forecasts",
        "H",
        "How many periods ahead, or several such as 1:12 or 1,3,12. Write the terms for the "
        "shortest horizon; their lags are lengthened for the others. Default: 1.",
        _horizons,
        (1,),
    )
    model: tuple[str, ...] = option(
        "Forecasts",
        "NAMES",
        f"One or more of {', '.join(FORECASTERS)}. Default: ridge, here with --linear-part.",
        _models,
        ("ridge",),
    )
    no_linear_part: bool = option(
        "Forecasts",
        None,
        "Leave out ridge's linear part. --gamma is then tuned, unless --alpha is given.",
    )
    # Lengths count periods with a complete row, which in a single series are its rows.
    window: int | str = option(
        "Forecasts",
        "N",
        "Fit to the latest N periods alone. Default: expanding, which takes all earlier ones.",
        values.or_word("expanding", values.whole(2)),
        "expanding",
    )
    known_ahead: tuple[str, ...] = option(
        "Forecasts", "COLS", "Regressors that are known in advance, and need no lag.", repeats=True
    )

    @property
    def longest(self) -> int | None:
        return self.window if isinstance(self.window, int) else None


@dataclass(frozen=True, kw_only=True)
class Schedule(Forecasting):
    """Forecast each period from earlier ones alone, and compare with simple benchmarks."""

    min_train: int | None = option(
        "Forecasts", "N", "Begin once there are N complete periods to fit to.", values.whole(2)
    )
    start: str | None = option("Forecasts", "TIME", "Begin with the forecast for this time.", str)
    refit_every: int = option(
        "Forecasts", "K", "Fit anew for every Kth forecast. Default: 1.", values.whole(1), 1
    )
    retune_every: int | None = option(
        "Forecasts",
        "K",
        "Tune at every Kth refit. Default: when the window has changed by a tenth.",
        values.whole(1),
    )

    def checked(self) -> Self:
        if self.min_train is not None and self.start is not None:
            raise UsageError("--min-train and --start both say where to begin. Use one of them.")
        if self.start is not None:
            return self
        if not (least := self.min_train or self.longest):
            raise UsageError("say where the forecasts begin, with --min-train or --start.")
        return replace(self, min_train=least)


Own = TypeVar("Own", bound=Forecasting)


@dataclass(frozen=True)
class Contest(Generic[Own]):
    """All that was asked for. The models' requests differ in what each model makes of it."""

    options: Own
    requests: Mapping[str, Request]

    @property
    def request(self) -> Request:
        return next(iter(self.requests.values()))

    @property
    def level(self) -> float | None:
        """That of the prediction intervals, if there are any."""
        settings = self.request.estimator.settings()
        return settings["level"] if settings["prediction_interval"] else None

    def column(self, name: str, model: str) -> str:
        return f"{name}_{model}" if len(self.requests) > 1 else name

    def model_columns(self, *names: str) -> list[str]:
        return [self.column(name, model) for model in self.requests for name in names]

    @property
    def interval_columns(self) -> list[str]:
        return self.model_columns("pi_lower", "pi_upper") if self.level else []


def _model_options() -> dict[str, dict[str, Option]]:
    """For each option, the estimators that take it, and how each declares it."""
    users: dict[str, dict[str, Option]] = {}
    for command, kind in FORECASTERS.items():
        for name, own in options_of(kind).items():
            if (own.predicts or name in _INTERVALS) and name not in Targets.declared():
                users.setdefault(name, {})[command] = own
    return users


def forecast_options(kind: type[Forecasting]) -> dict[str, Option]:
    options = dict(kind.declared())
    for name, users in _model_options().items():
        own = next(iter(users.values()))
        if name not in _INTERVALS and any(name in FORECASTERS[it].declared() for it in users):
            default = False if own.metavar is None else None
            own = replace(own, panel="Fitting", help=f"As in {', '.join(users)}.", default=default)
        options[name] = own
    return options


def contest_of(kind: type[Own], given: Mapping[str, Any]) -> Contest[Own]:
    models, users = kind.read(given).model, _model_options()
    for name, own in (users | {"no_linear_part": users["linear_part"]}).items():
        if name in given and own.keys().isdisjoint(models):
            refuse_unused(name, setting("model", ",".join(models)), setting("model", *own))
    requests = {}
    for model in models:
        taken = {name: it for name, it in given.items() if model in users.get(name, [model])}
        request = Request.of(FORECASTERS[model], FORECASTERS[model].for_forecasts(taken))
        requests[model] = replace(request, roles=replace(request.roles, needs="file_order"))
    contest = Contest(kind.of(given), requests)
    for name, value in (("--start", given.get("start")), ("--panel", request.roles.panel)):
        if value is not None and request.roles.time is None:
            raise UsageError(f"{name} needs --time for forecasts, to say when each row is.")
    return contest
