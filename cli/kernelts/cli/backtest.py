"""`kernelts backtest` and `kernelts forecast`, from their table to their files."""

from kernelts.cli.finish import check_new_names, finish, tables_and_plot
from kernelts.cli.outputs import Outputs
from kernelts.tables.batches import part_of
from kernelts.workflows.backtest.ahead import forecast_columns, run_forecast
from kernelts.workflows.backtest.options import Contest, Forecasting, Schedule
from kernelts.workflows.backtest.race import kept_columns
from kernelts.workflows.backtest.run import backtest_columns, run_backtest
from kernelts.workflows.inputs import Inputs, read_inputs
from kernelts.workflows.request import Request
from kernelts.workflows.workers import open_workers


def backtest(contest: Contest[Schedule], path: str, outputs: Outputs) -> None:
    running = contest.request.running
    with open_workers(running.scheduler, running.thread_count) as workers:
        inputs = _read(contest.request, path, outputs, backtest_columns(contest))
        outcome = run_backtest(contest, inputs, workers)
    written = tables_and_plot(outcome, inputs, outputs)
    finish("backtest", outcome.report, written, outputs, inputs.tables, quiet=running.quiet)


def forecast(contest: Contest[Forecasting], path: str, outputs: Outputs) -> None:
    running = contest.request.running
    with open_workers(running.scheduler, running.thread_count) as workers:
        inputs = _read(contest.request, path, outputs, forecast_columns(contest))
        outcome = run_forecast(contest, inputs, workers)
    written = tables_and_plot(outcome, outcome.among(inputs), outputs)
    finish("forecast", outcome.report, written, outputs, inputs.tables, quiet=running.quiet)


def _read(request: Request, path: str, outputs: Outputs, names: list[str]) -> Inputs:
    inputs = read_inputs(request, path, is_hashed=bool(outputs.sidecar))
    kept = part_of(inputs.tables[0], [], kept_columns(inputs))
    check_new_names(outputs, "forecasts", kept, names)
    return inputs
