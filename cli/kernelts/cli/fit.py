"""A fitting command, from its table or folder to its files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from kernelts.base.errors import UsageError, quoted
from kernelts.base.report import Report
from kernelts.base.types import Columns
from kernelts.cli.finish import (
    check_new_names,
    check_strict,
    finish,
    named_batches,
    tables_and_plot,
)
from kernelts.cli.outputs import Outputs
from kernelts.estimators.protocol import Wanted
from kernelts.render.files import Destination, Output, check_destinations
from kernelts.render.plots.choice import draws_rows
from kernelts.render.plots.early import check_drawing
from kernelts.tables.batches import read_batches
from kernelts.tables.table import Conventions, Table
from kernelts.tables.write import write_batches
from kernelts.workflows.fitting import Plan, check_scheduler_applies
from kernelts.workflows.inputs import check_reading_options_apply, read_inputs
from kernelts.workflows.request import Request
from kernelts.workflows.saved.model import SavedModel
from kernelts.workflows.workers import open_workers


def fit(request: Request, path: str, outputs: Outputs) -> None:
    estimator, running = request.estimator, request.running
    if estimator.reads_folders() and os.path.isdir(path):
        return _fit_folder(request, path, outputs)
    check_scheduler_applies(request)
    plots = outputs.plot is not None
    wanted = Wanted(
        further_columns="fitted" in outputs.tables or (plots and draws_rows(estimator)),
        details=plots or any(name in outputs.tables for name in estimator.table_options),
        saved=outputs.model is not None,
        # Of many groups only a few are drawn, and those are fitted again.
        live=plots and not request.roles.by,
    )
    with open_workers(running.scheduler, running.thread_count) as workers:
        plan = Plan.of(request, read_inputs(request, path, is_hashed=bool(outputs.sidecar)))
        inputs = plan.inputs
        for name, table in zip(("fitted", "predicted"), inputs.tables, strict=False):
            if name in outputs.tables:
                check_new_names(outputs, name, table, plan.columns(at_new_rows=name == "predicted"))
        if plots:
            check_drawing(plan, outputs.drawing)
        study = plan.fit(wanted, workers)
    written = tables_and_plot(study, inputs, outputs)
    if outputs.model:
        saved = SavedModel.of_study(study, inputs.cells_used)
        written.append(_model_output(outputs.model, saved, study.report, [path]))
    finish(estimator.command, study.report, written, outputs, inputs.tables, quiet=running.quiet)


def _model_output(
    to: Destination, saved: SavedModel, report: Report, read: Sequence[str]
) -> Output:
    from kernelts.workflows.saved.write import write_model

    report.details["saved_rows"] = saved.n_rows
    return Output(to, partial(write_model, saved=saved), as_private_as=read)


def _fit_folder(request: Request, path: str, outputs: Outputs) -> None:
    from kernelts.workflows.folder.run import Folder, refuse_for_folder
    from kernelts.workflows.saved.predict import Prediction

    if outputs.plot:
        refuse_for_folder("--plot")
    folder, conventions = Folder.open(request, path), request.reading.conventions
    for to in outputs.destinations:
        if any(map(Path(os.path.realpath(to.path)).is_relative_to, folder.listing.folders)):
            raise UsageError(
                f"{to.option} {quoted(to.path)} is in the input folder. Write elsewhere."
            )
    check_destinations(outputs.destinations, folder.paths)
    # A fault at the top of a table need not wait for the fit.
    heads, new = [folder.first], iter(list[Table]())
    if request.targets.predict is not None:
        wanted = folder.reader.recipe.named
        new = read_batches(request.targets.predict, conventions, wanted, lambda _: None)
        heads.append(next(new))
        folder.reader.x(folder.reader.recipe.evaluator(heads[1]))
    for name, head in zip(("fitted", "predicted"), heads, strict=False):
        columns = request.estimator.columns([], at_new_rows=name == "predicted")
        check_new_names(outputs, name, head, columns)
    check_reading_options_apply(conventions, heads)

    report, saved = folder.fit()
    check_strict(outputs, report)
    prediction = Prediction(saved, Conventions(), replace(request.running, quiet=True))
    batches: dict[str, Iterator[tuple[Table, Columns]]] = {
        "fitted": folder.fitted(saved),
        "predicted": prediction.of_tables(chain(heads[1:], new)),
    }
    written = []
    for name, output in outputs.tables.items():
        own = named_batches(batches[name], outputs.files.prefix)
        write = partial(write_batches, batches=own, table_format=output.format)
        written.append(Output(output.destination, write))
    if outputs.model:
        written.append(_model_output(outputs.model, saved, report, folder.paths))
    finish(request.estimator.command, report, written, outputs, [], quiet=request.running.quiet)
