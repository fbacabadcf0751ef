"""Writes a model file: the rows used, as Parquet, and all else as JSON in its metadata."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from kernelts import __version__
from kernelts.commands.common_report import FIT_KEYS
from kernelts.commands.job import Job
from kernelts.commands.model import Fit
from kernelts.design.build import Design
from kernelts.output.report import Report
from kernelts.saved.format import CHECKSUM, DESCRIPTION, FORMAT, READING, checksum
from kernelts.tables.habits import describe


def write_model(stream: BinaryIO, job: Job, fits: Sequence[Fit], report: Report) -> None:
    design, record = fits[0].design, report.record()
    settings = {fit.group: fit.model.saved(fit.result) for fit in fits}
    parts = [_rows(fit, settings[fit.group].pop("dual_coef", None)) for fit in fits]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    groups: list[dict[str, object]] = [{"key": key, "settings": None} for key in design.groups.keys]
    for fit in fits:
        groups[fit.group].update(_group(fit), settings=settings[fit.group])
    description = {
        "format": FORMAT,
        "kernelts_version": __version__,
        "command": job.command,
        "y": design.response.name,
        **_recipe(job, design),
        "arrangement": design.layout.arrangement,
        "fit": {key: record[key] for key in ("n_used", *FIT_KEYS)},
        "groups": groups,
    }
    text = json.dumps(description, allow_nan=False).encode()
    table = pa.table(columns, metadata={DESCRIPTION: text, CHECKSUM: checksum(text, columns)})
    with pq.ParquetWriter(stream, table.schema, compression="zstd", store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)


def _rows(fit: Fit, coefficients: Any) -> Mapping[str, NDArray[Any]]:
    arrays, sizes = fit.sample.arrays(None), fit.sample.unit_sizes
    assert arrays.time_ranks is not None
    count = len(arrays.y)
    return {
        "group": np.full(count, fit.group),
        "unit": np.repeat(np.arange(len(sizes)), sizes),
        "time_rank": arrays.time_ranks[:count],
        "y": arrays.y,
        **{f"x{place}": column for place, column in enumerate(arrays.x.T, 1)},
        **({} if arrays.weights is None else {"weight": arrays.weights}),
        "dual_coef": np.zeros(count) if coefficients is None else coefficients,
    }


def _group(fit: Fit) -> dict[str, object]:
    calendar = fit.design.evaluator.calendars.get(fit.group)
    return {
        "calendar": calendar and asdict(calendar),
        "levels": [
            {"x": column, "labels": coding.levels.labels, "codes": list(coding.codes)}
            for column, coding in fit.sample.codings.items()
        ],
    }


def _recipe(job: Job, design: Design) -> dict[str, object]:
    recipe, table = design.recipe(), design.table
    kinds = {at: "date" if is_date else "number" for at, is_date in recipe.is_date.items()}
    kinds |= {at: "ordered" if it.ordered else "categorical" for at, it in recipe.levels.items()}
    dates = [(term.column, False) for at, term in enumerate(recipe.terms) if kinds[at] == "date"]
    dates += [(name, True) for name in (recipe.time, recipe.dated) if name]
    return {
        "x": [
            {"name": term.name, "column": term.column, "steps": term.steps, "type": kinds[at]}
            for at, term in enumerate(recipe.terms)
        ],
        "by": list(recipe.groups.columns),
        "time": recipe.time,
        "panel": recipe.panel,
        "time_unit": job.model.time_unit or "day",
        "date_format_column": recipe.dated,
        "reading": {name: getattr(job.conventions, name) for name in READING},
        "habits": describe(table, dates),
    }
