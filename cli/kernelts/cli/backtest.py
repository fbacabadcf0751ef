"""`kernelts backtest`, from its table to its files."""

from kernelts.cli.finish import check_new_names, finish, tables_and_plot
from kernelts.cli.outputs import Outputs
from kernelts.tables.batches import part_of
from kernelts.workflows.backtest.options import Schedule
from kernelts.workflows.backtest.run import kept_columns, run_backtest
from kernelts.workflows.backtest.score import COLUMNS
from kernelts.workflows.inputs import read_inputs
from kernelts.workflows.request import Request
from kernelts.workflows.workers import open_workers


def backtest(request: Request, schedule: Schedule, path: str, outputs: Outputs) -> None:
    running = request.running
    with open_workers(running.scheduler, running.thread_count) as workers:
        inputs = read_inputs(request, path, is_hashed=bool(outputs.sidecar))
        names = [*COLUMNS, *["row"] * (request.roles.time is None)]
        kept = part_of(inputs.tables[0], [], kept_columns(inputs))
        check_new_names(outputs, "forecasts", kept, names)
        outcome = run_backtest(request, schedule, inputs, workers)
    written = tables_and_plot(outcome, inputs, outputs)
    finish("backtest", outcome.report, written, outputs, inputs.tables, quiet=running.quiet)
