from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any

from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs, start
from kernelts.commands.krls import Krls, KrlsOptions
from kernelts.commands.model import Model
from kernelts.commands.option_groups import option
from kernelts.commands.options import FitOptions, OutputOptions, TableOptions
from kernelts.commands.ridge import Ridge, RidgeOptions
from kernelts.commands.smoother_options import CurveOptions, SmootherOptions
from kernelts.commands.smoothing import Smoother, smoother_settings
from kernelts.commands.solving import SolvingOptions
from kernelts.errors import UsageError
from kernelts.limits import MAX_LAG
from kernelts.models.arguments import COMMAND_LINE

_PANEL = "Backtest"
_OPTIONS: dict[str, tuple[Any, ...]] = {
    "ridge": (RidgeOptions, SolvingOptions),
    "krls": (KrlsOptions, SolvingOptions),
    "smooth": (SmootherOptions,),
}


@dataclass(frozen=True)
class BacktestOptions:
    model: Annotated[
        str, option(_PANEL, "--model", metavar="NAME", help="ridge (default), krls or smooth.")
    ] = "ridge"
    min_train: Annotated[
        int | None,
        option(_PANEL, metavar="N", help="Begin once this many periods can be learnt from."),
    ] = None
    start: Annotated[
        str | None, option(_PANEL, metavar="TIME", help="Begin with the forecast for this --time.")
    ] = None
    window: Annotated[
        str,
        option(_PANEL, metavar="N", help="expanding (default), or the latest N periods alone."),
    ] = "expanding"
    horizon: Annotated[
        int, option(_PANEL, metavar="H", help="How many periods ahead to forecast. Default: 1.")
    ] = 1
    refit_every: Annotated[
        int, option(_PANEL, metavar="K", help="Fit anew for every Kth forecast. Default: 1.")
    ] = 1
    known_ahead: Annotated[
        list[str] | None,
        option(
            _PANEL, metavar="COLS", help="Regressors that are known in advance, and need no lag."
        ),
    ] = None


def _as_in(commands: str, metavar: str | None, *names: str) -> Any:
    return option("Fitting", *names, metavar=metavar, help=f"As in {commands}.")


@dataclass(frozen=True)
class TuningOptions:
    """Those of the three models that bear on a forecast."""

    kernel: Annotated[str | None, _as_in("ridge and smooth", "NAME")] = None
    degree: Annotated[int | None, _as_in("ridge and smooth", "N")] = None
    block: Annotated[str | None, _as_in("all three", "N")] = None
    alpha: Annotated[str | None, _as_in("ridge", "A")] = None
    alpha_method: Annotated[str | None, _as_in("ridge", "NAME")] = None
    gamma: Annotated[
        str | None, _as_in("ridge, but auto by default, unless --alpha is given", "G")
    ] = None
    coef0: Annotated[float | None, _as_in("ridge", "C")] = None
    raw: Annotated[bool, _as_in("ridge", None, "--raw")] = False
    lambda_: Annotated[str | None, _as_in("krls", "L", "--lambda")] = None
    lambda_method: Annotated[str | None, _as_in("krls", "NAME")] = None
    sigma2: Annotated[str | None, _as_in("krls", "S")] = None
    solver: Annotated[str | None, _as_in("ridge and krls", "NAME")] = None
    landmarks: Annotated[int | None, _as_in("ridge and krls", "M")] = None
    rff_features: Annotated[int | None, _as_in("ridge and krls", "D")] = None
    seed: Annotated[int | None, _as_in("ridge and krls", "N")] = None
    max_memory: Annotated[str | None, _as_in("ridge and krls", "SIZE")] = None
    kind: Annotated[str | None, _as_in("smooth", "KIND", "--kind")] = None
    bandwidth: Annotated[str | None, _as_in("smooth", "H[,H...]")] = None
    method: Annotated[str | None, _as_in("smooth", "NAME", "--method", "--bandwidth-method")] = None
    search_range: Annotated[str | None, _as_in("smooth", "LO,HI")] = None
    whiten: Annotated[bool, _as_in("smooth", None, "--whiten")] = False
    ordered: Annotated[list[str] | None, _as_in("smooth", "COLS")] = None

    def model(self, name: str) -> Model:
        given = {k: v for k, v in asdict(self).items() if v is not None and v is not False}
        for key in given:
            users = [
                own for own, groups in _OPTIONS.items() if any(key in _names(g) for g in groups)
            ]
            if name not in users:
                mode, user = f"--model {name}", f"--model {' or '.join(users)}"
                COMMAND_LINE.refuse_unused(key.rstrip("_"), mode, user)
        if self.block is not None and name != "smooth":
            given["block"] = COMMAND_LINE.number("block", self.block, "a whole number")
        # One width cannot suit every window, and a poor one forecasts worse than a straight line.
        if name == "ridge" and self.alpha is None and self.kernel in (None, "rbf", "laplacian"):
            given.setdefault("gamma", "auto")
        own = [
            group(**{k: given[k] for k in _names(group) & set(given)}) for group in _OPTIONS[name]
        ]
        if name == "smooth":
            return Smoother(smoother_settings(own[0], IntervalOptions(), CurveOptions()))
        return (Ridge if name == "ridge" else Krls).of(own[0], own[1], IntervalOptions())


def _names(group: Any) -> set[str]:
    return {own.name for own in fields(group)}


def backtest(
    shared: FitOptions, options: BacktestOptions, tuning: TuningOptions, output: OutputOptions
) -> None:
    """Forecast each period from earlier ones alone, and compare with simple benchmarks.

    Writes a row for each forecast. The summary gives accuracy and Diebold-Mariano tests.
    """
    model = tuning.model(COMMAND_LINE.choice("model", options.model, list(_OPTIONS)))
    schedule = _checked(options, shared)
    tables = TableOptions(**asdict(output))
    outputs = Outputs.of_fit(tables)
    outputs = Outputs(sidecar=outputs.sidecar, own_table=outputs.training)
    job = start("backtest", shared, tables, outputs, ordered=tuning.ordered)
    from kernelts.backtest.plan import Schedule
    from kernelts.backtest.run import run

    run(job, options.model, model, Schedule(**schedule))


def _checked(options: BacktestOptions, shared: FitOptions) -> dict[str, Any]:
    whole, window, least = COMMAND_LINE.whole, None, options.min_train
    if options.window != "expanding":
        number = COMMAND_LINE.number("window", options.window, "expanding, or a number of periods")
        window = whole("window", number, 2, 10**9)
    if least is not None and options.start is not None:
        raise UsageError("--min-train and --start both say where to begin. Use one of them.")
    if options.start is None and (least := window if least is None else least) is None:
        raise UsageError("say where the forecasts begin, with --min-train N or --start TIME.")
    for name, value in (("--start", options.start), ("--panel", shared.model.panel)):
        if value is not None and shared.model.time is None:
            raise UsageError(f"{name} needs --time in a backtest, to say when each row is.")
    return {
        "min_train": None if least is None else whole("min_train", least, 2, 10**9),
        "start": options.start,
        "window": window,
        "horizon": whole("horizon", options.horizon, 1, MAX_LAG),
        "refit_every": whole("refit_every", options.refit_every, 1, 10**9),
        "known_ahead": options.known_ahead or (),
    }
