"""Writes a model file: the rows that it needs as Parquet, and all else as JSON in its metadata."""

import json
from dataclasses import asdict
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from kernelts._core import VERSION
from kernelts.design.terms import Term
from kernelts.estimators.fit import Model
from kernelts.tables.parquet import parquet_writer
from kernelts.workflows.saved.format import CHECKSUM, DESCRIPTION, FORMAT, checksum
from kernelts.workflows.saved.model import SavedModel


def write_model(stream: BinaryIO, saved: SavedModel) -> None:
    models = saved.models.values()
    columns = {"group": np.repeat(list(saved.models), [model.n_rows for model in models])}
    for name in dict.fromkeys(name for model in models for name in model.rows):
        parts = [model.rows.get(name, np.full(model.n_rows, np.nan)) for model in models]
        columns[name] = np.concatenate(parts)
    text = json.dumps(_description(saved), allow_nan=False).encode()
    table = pa.table(columns, metadata={DESCRIPTION: text, CHECKSUM: checksum(text, columns)})
    with parquet_writer(stream, table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)


def _description(saved: SavedModel) -> dict[str, object]:
    recipe = saved.recipe
    groups: list[dict[str, object]] = [{"key": key, "settings": None} for key in recipe.groups.keys]
    for group, model in saved.models.items():
        calendar = recipe.calendars.get(group)
        groups[group].update(_group(model), calendar=calendar and asdict(calendar))
    return {
        "format": FORMAT,
        "kernelts_version": VERSION,
        "command": saved.command,
        "y": saved.response,
        "x": [
            {"name": term.name, "term": _tree(term), "type": kind}
            for term, kind in zip(recipe.terms, recipe.kinds, strict=True)
        ],
        "n_controls": recipe.n_controls,
        "factors": recipe.factors,
        "date_columns": recipe.dates,
        "by": list(recipe.groups.columns),
        "time": recipe.time,
        "panel": recipe.panel,
        "time_unit": recipe.time_unit,
        "date_format_column": recipe.dated,
        "gaps": recipe.gaps,
        "in_order": recipe.in_order,
        "reading": saved.reading,
        "habits": saved.habits,
        "fit": saved.figures,
        "groups": groups,
    }


def _tree(term: Term) -> list[object]:
    return [term.kind, term.text, term.periods, *map(_tree, term.arguments)]


def _group(model: Model) -> dict[str, object]:
    return {
        "settings": model.estimator.settings(),
        "levels": [
            {"x": column, "labels": variable.labels, "codes": variable.codes}
            for column, variable in enumerate(model.every_variable)
            if variable.labels is not None
        ],
        "parameters": model.parameters,
        "columns": list(model.rows),
    }
