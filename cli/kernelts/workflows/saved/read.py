"""Reads a model file. It holds data alone, and nothing in it is run."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from kernelts.base.errors import DataError, KerneltsError
from kernelts.base.limits import MAX_TERM_PARTS
from kernelts.design.calendar import Calendar
from kernelts.design.groups import Groups, rows_by_group
from kernelts.design.levels import Variable
from kernelts.design.recipe import Recipe, dates_among
from kernelts.design.terms import ARGUMENTS, Term
from kernelts.estimators import ESTIMATORS
from kernelts.estimators.fit import Model
from kernelts.tables.read import is_parquet
from kernelts.tables.source import Bytes, label_of, read_bytes
from kernelts.tables.table import Conventions, check_size
from kernelts.workflows.saved.format import CHECKSUM, DESCRIPTION, FORMAT, checksum
from kernelts.workflows.saved.migrate import from_format_1, term_of_steps
from kernelts.workflows.saved.model import READING, SavedModel


def read_model(path: str) -> tuple[SavedModel, dict[str, str]]:
    """With the path and the SHA-256 of the file."""
    label, data = label_of(path), read_bytes(path)
    damaged = DataError(f"{label} is a damaged model file. Fetch or save it again.")
    try:
        description, columns = _contents(data, label, damaged)
    except (KerneltsError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, RecursionError):
        raise damaged from None
    try:
        return _model(description, columns), {
            "path": path,
            "sha256": hashlib.sha256(data).hexdigest(),
        }
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        StopIteration,
        RecursionError,
    ):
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


def _model(saved: Any, columns: Mapping[str, NDArray[Any]]) -> SavedModel:
    models, defaults = {}, ESTIMATORS[saved["command"]]()
    for group, rows in enumerate(rows_by_group(columns["group"], len(saved["groups"]))):
        if (entry := saved["groups"][group])["settings"] is None:
            continue
        own = {name: values[rows].astype(np.float64) for name, values in columns.items()}
        if saved["format"] == 1:
            from_format_1(saved, entry, own)
        estimator, kept = defaults.with_settings(entry["settings"]), entry["columns"]
        state = (entry["parameters"], {name: own[name] for name in kept})
        every = _variables(saved["x"], entry["levels"])
        n_own = sum(not own.is_absorbed for own in every) - saved.get("n_controls", 0)
        models[group] = Model(estimator, every[:n_own], *state, beside=every[n_own:])
    reading = {name: ({"not_missing": ()} | saved["reading"])[name] for name in READING}
    model = SavedModel(
        saved["y"], _recipe(saved, models), reading, saved["habits"], models, dict(saved["fit"])
    )
    # Whatever is missing shows here, as a damaged file.
    _ = model.conventions(Conventions()), model.columns, model.report()
    return model


def _variables(terms: Any, levels: Any) -> list[Variable]:
    variables = [Variable(term["name"]) for term in terms]
    for own in levels:
        term = terms[own["x"]]
        kinds = {"ordered": term["type"] == "ordered", "is_absorbed": term["type"] == "absorbed"}
        variables[own["x"]] = Variable(term["name"], own["labels"], own["codes"], **kinds)
    return variables


def _recipe(saved: Any, models: Mapping[int, Model]) -> Recipe:
    kinds, groups = [term["type"] for term in saved["x"]], saved["groups"]
    labels = {
        column: [
            it for model in models.values() for it in model.every_variable[column].labels or ()
        ]
        for column, kind in enumerate(kinds)
        if kind in ("categorical", "ordered", "absorbed")
    }
    terms = [_term(own["term"]) if "term" in own else term_of_steps(own) for own in saved["x"]]
    return Recipe(
        terms,
        kinds,
        labels,
        Groups(saved["by"], [tuple(entry["key"]) for entry in groups]),
        saved["time"],
        saved["panel"],
        saved["time_unit"],
        {at: Calendar(**own["calendar"]) for at, own in enumerate(groups) if own.get("calendar")},
        saved["date_format_column"],
        saved["gaps"],
        saved["in_order"],
        dict(saved.get("factors", {})),
        dict(saved.get("date_columns", dates_among(terms, kinds))),
        saved.get("n_controls", 0),
    )


def _term(tree: Any) -> Term:
    kind, text, periods, *arguments = tree
    term = Term(str(text), kind, tuple(map(_term, arguments)), int(periods))
    if len(arguments) != ARGUMENTS[kind] or term.size > 2 * MAX_TERM_PARTS:
        raise ValueError(kind)
    return term
