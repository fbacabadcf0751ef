"""The Typer app. Each command checks its options before anything loads NumPy or polars."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from kernelts._core import VERSION
from kernelts.base.options import refuse_unused
from kernelts.cli.catalogue import COMMANDS, listing
from kernelts.cli.flags import command
from kernelts.cli.outputs import DATA_HELP, Files, Outputs, prepare
from kernelts.estimators import ESTIMATORS
from kernelts.estimators.protocol import Estimator
from kernelts.render.files import Destination
from kernelts.render.plots.options import Drawing
from kernelts.tables.options import Reading
from kernelts.workflows.backtest.options import Forecasting, Schedule, contest_of, forecast_options
from kernelts.workflows.comparison.options import Comparison
from kernelts.workflows.request import Request, RowsToPredict, Running, options_of

_OF_A_TABLE = ("output", "format", "sidecar", "prefix", "strict")
# For a plot that shows neither terms nor rows.
_FRAMING = {own: Drawing.declared()[own] for own in ("title", "xlabel", "ylabel", "xlim", "ylim")}
_OF_FORECASTS = {**Files.offering(*_OF_A_TABLE, "plot", "summary"), **_FRAMING}
_OF_MODELS = ("prefix", "fitted", "save_model", "plot_terms", "plot_against")

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


def _add(name: str, about: str, run: Callable[..., None]) -> None:
    app.command(name, help=about, **listing(name))(run)


def add_estimator(kind: type[Estimator]) -> None:
    files = (
        Files.declared()
        if kind.main_table
        else Files.offering("output", "plot", "summary", "strict")
    )
    drawing = Drawing.declared() if kind.main_table else _FRAMING
    offered = {**files, **drawing, **options_of(kind)}
    offered = {
        name: own for name, own in offered.items() if kind.has_model or name not in _OF_MODELS
    }
    run = command(partial(_fit, kind), {"DATA": DATA_HELP}, offered)
    _add(kind.command, f"{inspect.getdoc(kind)}\n\n{kind.writes}", run)


def _fit(kind: type[Estimator], given: dict[str, Any]) -> None:
    request = Request.of(kind, given)
    main = "predicted" if request.targets.given else kind.main_table
    outputs = Outputs.of(given, main, kind.table_options)
    if main and not outputs.tables.keys() & {"fitted", "predicted"}:
        outputs.files.refuse_if_given("prefix", "this table", "--fitted, --predict or --grid")
        for name in ("bands", "prediction_interval"):
            if name in given and not outputs.model:
                users = "--fitted, --predict, --grid or --save-model"
                refuse_unused(name, f"the {main} table", users)
    paths = [given.get(name) for name in ("DATA", "predict", *kind.input_options)]
    outputs.prepare(paths, request.running.thread_count)
    from kernelts.cli.fit import fit

    fit(request, given["DATA"], outputs)


def _predict(given: dict[str, Any]) -> None:
    outputs, reading, running = Outputs.of(given, "predicted"), Reading.of(given), Running.of(given)
    outputs.prepare([given["MODEL"], given["DATA"]], running.thread_count)
    from kernelts.cli.predict import predict

    predict(given["MODEL"], given["DATA"], reading, running, RowsToPredict.of(given), outputs)


def _backtest(given: dict[str, Any]) -> None:
    contest, outputs = contest_of(Schedule, given), Outputs.of(given, "forecasts")
    outputs.prepare([given["DATA"]], contest.request.running.thread_count)
    from kernelts.cli.backtest import backtest

    backtest(contest, given["DATA"], outputs)


def _forecast(given: dict[str, Any]) -> None:
    contest, outputs = contest_of(Forecasting, given), Outputs.of(given, "forecasts")
    outputs.prepare([given["DATA"]], contest.request.running.thread_count)
    from kernelts.cli.backtest import forecast

    forecast(contest, given["DATA"], outputs)


def _table(given: dict[str, Any]) -> None:
    options, paths = Comparison.of(given), given["SIDECAR..."]
    to = Destination(given.get("output", "-"), "-o")
    prepare([to], paths, Running().thread_count)
    from kernelts.cli.table import table

    table(paths, options, to)


for estimator in ESTIMATORS.values():
    add_estimator(estimator)

_add(
    "predict",
    "Apply a saved model to any number of rows.\n\n"
    "Writes what --predict would have, but takes lags from the rows of DATA alone.",
    command(
        _predict,
        {"MODEL": "A file that --save-model wrote.", "DATA": DATA_HELP},
        {
            **Files.offering(*_OF_A_TABLE),
            **RowsToPredict.declared(),
            **Reading.declared(),
            **{name: own for name, own in Running.declared().items() if name != "scheduler"},
        },
    ),
)
_add(
    "backtest",
    f"{inspect.getdoc(Schedule)}\n\n"
    "Writes a row for each forecast. The summary gives accuracy and Diebold-Mariano tests.",
    command(
        _backtest,
        {"DATA": DATA_HELP},
        {**_OF_FORECASTS, **forecast_options(Schedule)},
    ),
)
_add(
    "forecast",
    f"{inspect.getdoc(Forecasting)}\n\n"
    "Writes a row for each period ahead. Its models and defaults are those of backtest.",
    command(_forecast, {"DATA": DATA_HELP}, {**_OF_FORECASTS, **forecast_options(Forecasting)}),
)
_add(
    "table",
    f"{inspect.getdoc(Comparison)}\n\n"
    "Writes each fit's effects, or else its coefficients, with their standard errors. Of "
    "backtests, it writes the accuracy of each model and benchmark.",
    command(
        _table,
        {"SIDECAR...": "The JSON files of the fits, such as fit.csv.json."},
        Comparison.declared(),
    ),
)
app.registered_commands.sort(key=lambda own: COMMANDS.index(str(own.name)))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"kernelts {VERSION}")
        raise typer.Exit


@app.callback(
    invoke_without_command=True,
    epilog="kernelts COMMAND --help lists a command's options, and ends with an example.",
)
def _kernelts(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact, fast kernel methods over CSV, Parquet, Stata, SPSS and Excel files."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(2)
