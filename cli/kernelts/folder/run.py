"""A run of `kernelts ridge` on a folder."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from kernelts.commands.common_report import FIT_KEYS, about_the_fit
from kernelts.commands.fitting import check_strict, finish
from kernelts.commands.inputs import check_reading_options_apply
from kernelts.commands.job import Job, TableOutput
from kernelts.commands.options import MICROSECONDS_PER_UNIT
from kernelts.commands.result_tables import PREDICTED, TRAINING, gathered
from kernelts.commands.ridge import ridge_report
from kernelts.design.build import parse_model
from kernelts.design.sample import complete_rows
from kernelts.errors import DataError, UsageError, counted, quoted
from kernelts.folder.fit import FolderFit, Passes
from kernelts.folder.parts import Reader, tables_of
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Execution
from kernelts.models.ridge import RidgeResult, RidgeSettings
from kernelts.output.files import Destination, Writer
from kernelts.output.report import Report
from kernelts.tables.batches import read_batches
from kernelts.tables.table import Table
from kernelts.tables.write import check_names, write_batches
from kernelts.tasks import open_workers


def run(job: Job, settings: RidgeSettings) -> None:
    _refuse_what_needs_rows(job, settings)
    paths = _files(job)
    first = next((table for path in paths for table in tables_of(path, job.conventions)), None)
    if first is None:
        raise DataError(f"{quoted(job.model.data)} has no Parquet file with rows. Check the path.")
    reader, execution = _reader(job, settings, first), Execution(COMMAND_LINE, job.threads)
    sources = _sources(job, reader, paths, first)
    with open_workers(job.scheduler, job.threads) as workers:
        fit = Passes(reader, paths, workers, execution, job.sample.independent, job.run.quiet).fit()
    report = _report(job, reader, fit, first)
    check_strict(job.run.strict, report)
    writers: list[tuple[Destination, Writer]] = []
    for output, names, tables in sources:
        batches = _with_results(tables, names, job.tables.prefix, reader, fit, execution)
        write = partial(write_batches, batches=batches, table_format=output.format)
        writers.append((output.destination, write))
    finish(job, report, writers, [])


def _sources(
    job: Job, reader: Reader, paths: Sequence[str], first: Table
) -> list[tuple[TableOutput, Sequence[str], Iterable[Table]]]:
    """Each output, its new columns and its rows. A fault at their top need not wait for the fit."""
    outputs, heads = job.outputs, [first]
    sources: list[tuple[TableOutput, Sequence[str], Iterable[Table]]] = []
    if outputs.training:
        tables = (table for path in paths for table in tables_of(path, job.conventions))
        check_names(first, [job.tables.prefix + name for name in TRAINING], outputs.training.format)
        sources.append((outputs.training, TRAINING, tables))
    if (output := outputs.predictions) and (path := job.tables.predict) is not None:
        wanted = [term.column for term in reader.terms]
        new = read_batches(path, job.conventions, wanted, lambda _: None)
        heads.append(head := next(new))
        reader.x(head)
        check_names(head, [job.tables.prefix + name for name in PREDICTED], output.format)
        sources.append((output, PREDICTED, chain([head], new)))
    check_reading_options_apply(job.conventions, heads)
    return sources


def _refuse_what_needs_rows(job: Job, settings: RidgeSettings) -> None:
    given = {
        "--by": job.groups.by,
        "--time": job.model.time,
        "--panel": job.model.panel,
        "--cluster": job.sample.cluster,
        "--categorical": job.sample.categorical,
        "--grid": job.tables.grid,
        "--plot": job.outputs.plot,
        "--save-model": job.outputs.model,
        "--bands": settings.intervals.bands,
        "--prediction-interval": settings.intervals.prediction_interval,
        "--posterior-sd": settings.posterior_sd,
        "--gamma auto": settings.tunes_gamma,
        "--alpha-method loo_cv": settings.method == "loo_cv",
    }
    for name in (name for name, value in given.items() if value):
        raise UsageError(
            f"{name} needs all the rows in one table, and a folder is read in parts. "
            "Drop it, or give one file."
        )
    if settings.method == "block_cv" and job.sample.independent:
        raise UsageError("block_cv needs rows in time order, which --independent denies. Drop one.")


def _files(job: Job) -> list[str]:
    """In the order of their names, in which part-9 comes before part-10."""
    folder = Path(job.model.data).absolute()
    for to in job.outputs.destinations():
        if Path(os.path.realpath(to.path)).is_relative_to(folder.resolve()):
            raise UsageError(
                f"{to.option} {quoted(to.path)} is in the input folder. Write elsewhere."
            )
    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".parq", ".pq")
        and path.is_file()
        and not any(part.startswith(("_", ".")) for part in path.relative_to(folder).parts)
    ]
    return sorted(
        map(str, found),
        key=lambda path: (re.sub("[0-9]+", lambda own: own[0].zfill(30), path), path),
    )


def _reader(job: Job, settings: RidgeSettings, first: Table) -> Reader:
    response, terms = parse_model(first, job.model.y[0], job.model.x)
    for term in (term for term in (response, *terms) if term.looks_back):
        raise UsageError(
            f"{quoted(term.name)} looks at other rows, and a folder is read in parts. "
            "Write it into the files as a column."
        )
    unit = MICROSECONDS_PER_UNIT[job.model.time_unit or "day"]
    reader = Reader(response, terms, job.sample.weights, job.conventions, unit, settings)
    if reader.evaluator(first).times(response):
        raise DataError(
            f"-y {quoted(response.name)} holds dates, and the response must be a number."
        )
    if job.model.time_unit and not any(map(reader.evaluator(first).times, terms)):
        COMMAND_LINE.refuse_unused("time_unit", "regressors that are numbers", "a date in -x")
    reader.x(first)
    return reader


def _with_results(
    tables: Iterable[Table],
    names: Sequence[str],
    prefix: str,
    reader: Reader,
    fit: FolderFit,
    execution: Execution,
) -> Iterator[tuple[Table, Mapping[str, pl.Series]]]:
    for table in tables:
        x = reader.x(table)
        rows = np.flatnonzero(complete_rows(x))
        own = reader.predict(x[rows], fit.frame, fit.result["coef"], execution) if len(rows) else {}
        if own and names == TRAINING:
            y = reader.evaluator(table).values(reader.response)[rows]
            own = {"fitted": own["predicted"], "residual": y - own["predicted"]}
        yield table, gathered([(rows, own)], names, table.height, prefix)


def _report(job: Job, reader: Reader, fit: FolderFit, first: Table) -> Report:
    settings, names, used = (
        reader.settings,
        [term.name for term in reader.terms],
        fit.frame.moments[0],
    )
    result = fit.result | {
        "kernel": settings.kernel,
        "gamma": None if settings.kernel == "linear" else settings.gamma or 1 / len(names),
        "gamma_boundary_side": None,
        "standardized": not settings.raw,
        "alpha_at_boundary": fit.result["alpha_boundary_side"] is not None,
        "solver": "rff" if settings.solving.rff_features else "nystrom",
        "n_landmarks_used": len(fit.result["coef"]) if settings.solving.landmarks else None,
        "effective_df_exact": True,
        "cv_criterion_exact": settings.method == "gcv",
        "bands_exact": True,
        "se_type": None,
    }
    report = ridge_report(cast(RidgeResult, result), settings)
    report.title += f" of {reader.response.name} on {', '.join(names)}"
    rows, weightless = (
        sum(getattr(own, key) for own in fit.surveys) for key in ("n_rows", "n_zero_weight")
    )
    digests = "".join(survey.sha256 for survey in fit.surveys).encode()
    has_dates = any(map(reader.evaluator(first).times, reader.terms))
    report.sidecar = {
        "input": {"path": job.model.data, "sha256": hashlib.sha256(digests).hexdigest()},
        "y": reader.response.name,
        "x": names,
        "weights": job.sample.weights,
        "independent": job.sample.independent,
        "time_unit": (job.model.time_unit or "day") if has_dates else None,
        "n_rows": rows,
        "n_used": used,
        "n_missing": rows - used - weightless,
        "n_zero_weight": weightless,
        **report.sidecar,
        **{key: result[key] for key in FIT_KEYS},
    }
    count = f"{used:,} of {rows:,}, in {counted(len(fit.surveys), 'file')}"
    report.summary = [("rows used", count), *report.summary, *about_the_fit(result)]
    return report
