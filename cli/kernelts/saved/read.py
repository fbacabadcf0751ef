"""Reads a model file. It holds data alone, and nothing in it is run."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from kernelts.commands.krls import Krls
from kernelts.commands.model import Model
from kernelts.commands.options import MICROSECONDS_PER_UNIT
from kernelts.commands.ridge import Ridge
from kernelts.commands.smoothing import Smoother
from kernelts.design.calendar import Calendar
from kernelts.design.groups import Groups, rows_by_group
from kernelts.design.levels import Coding
from kernelts.design.recipe import Recipe
from kernelts.design.sample import Layout, Sample
from kernelts.design.terms import Term
from kernelts.errors import DataError, KerneltsError
from kernelts.models.engine import Levels
from kernelts.saved.format import CHECKSUM, DESCRIPTION, FORMAT, READING, checksum
from kernelts.tables.habits import as_described
from kernelts.tables.read import is_parquet
from kernelts.tables.source import Bytes, label_of, read_bytes
from kernelts.tables.table import Conventions, check_size

_LOADERS: dict[str, Callable[[Mapping[str, Any]], Model]] = {
    "smooth": Smoother.load,
    "ridge": Ridge.load,
    "krls": Krls.load,
}


@dataclass(frozen=True)
class SavedModel:
    command: str
    sha256: str
    response: str
    recipe: Recipe
    conventions: Conventions
    # By group, but for those that had no fit.
    fits: Mapping[int, tuple[Model, Sample]]
    # The sidecar's figures of the fit.
    figures: Mapping[str, object]


def read_model(path: str) -> SavedModel:
    label, data = label_of(path), read_bytes(path)
    damaged = DataError(f"{label} is a damaged model file. Fetch or save it again.")
    try:
        description, columns = _contents(data, label, damaged)
    except (KerneltsError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, RecursionError):
        raise damaged from None
    try:
        return _model(description, columns, hashlib.sha256(data).hexdigest())
    except (ValueError, LookupError, TypeError, AttributeError):
        raise damaged from None


def _contents(data: Bytes, label: str, damaged: DataError) -> tuple[Any, dict[str, NDArray[Any]]]:
    file = pq.ParquetFile(pa.BufferReader(data)) if is_parquet(data) else None
    metadata = (file and file.metadata.metadata) or {}
    if file is None or not (DESCRIPTION in metadata or CHECKSUM in metadata):
        raise DataError(
            f"{label} is not a kernelts model. Give the file that --save-model wrote first, "
            "and the rows to predict second."
        )
    description = json.loads(metadata[DESCRIPTION])
    if description["format"] > FORMAT:
        raise DataError(
            f"{label} was saved by a newer kernelts, in format {description['format']}, and this "
            f"one reads up to format {FORMAT}. Upgrade to use it."
        )
    check_size(label, file.metadata.num_rows, file.metadata.num_columns)
    table = file.read()
    columns = {name: table[name].to_numpy() for name in table.column_names}
    if checksum(metadata[DESCRIPTION], columns) != metadata[CHECKSUM]:
        raise damaged
    return description, columns


def _model(saved: Any, columns: Mapping[str, NDArray[Any]], sha256: str) -> SavedModel:
    fits, load = {}, _LOADERS[saved["command"]]
    for group, rows in enumerate(rows_by_group(columns["group"], len(saved["groups"]))):
        if (entry := saved["groups"][group])["settings"] is not None:
            own = {name: values[rows] for name, values in columns.items()}
            model = load(entry["settings"] | {"dual_coef": own["dual_coef"]})
            fits[group] = model, _sample(saved, entry, own)
    conventions = Conventions(**{name: saved["reading"][name] for name in READING})
    return SavedModel(
        saved["command"],
        sha256,
        saved["y"],
        _recipe(saved, [sample for _, sample in fits.values()]),
        replace(conventions, trained=as_described(saved["habits"])),
        fits,
        dict(saved["fit"]),
    )


def _sample(saved: Any, entry: Any, columns: Mapping[str, NDArray[Any]]) -> Sample:
    terms, rows, units = saved["x"], np.arange(len(columns["y"])), columns["unit"]
    codings = {
        own["x"]: Coding(Levels(own["labels"], terms[own["x"]]["type"] == "ordered"), own["codes"])
        for own in entry["levels"]
    }
    return Sample(
        [term["name"] for term in terms],
        np.column_stack([columns[f"x{place}"] for place in range(1, len(terms) + 1)]),
        columns["y"],
        Layout(
            rows, units, saved["arrangement"], columns.get("weight"), None, columns["time_rank"]
        ),
        rows,
        np.bincount(units).tolist(),
        rows[:0],
        codings=codings,
    )


def _recipe(saved: Any, samples: list[Sample]) -> Recipe:
    kinds, groups = [term["type"] for term in saved["x"]], saved["groups"]
    levels = {
        column: replace(own, labels=[it for s in samples for it in s.codings[column].levels.labels])
        for column, own in samples[0].discrete.items()
    }
    return Recipe(
        [Term(term["column"], tuple(map(tuple, term["steps"]))) for term in saved["x"]],
        {column: kind == "date" for column, kind in enumerate(kinds) if column not in levels},
        levels,
        Groups(saved["by"], [tuple(entry["key"]) for entry in groups]),
        saved["time"],
        saved["panel"],
        MICROSECONDS_PER_UNIT[saved["time_unit"]],
        {at: Calendar(**own["calendar"]) for at, own in enumerate(groups) if own.get("calendar")},
        saved["date_format_column"],
    )
