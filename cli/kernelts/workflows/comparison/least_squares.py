"""Least squares on the rows of an earlier fit, with its terms and its model of the errors."""

import hashlib
import re
from dataclasses import replace
from typing import Any

import numpy as np

from kernelts.base.errors import DataError, KerneltsError, UsageError, quoted
from kernelts.base.names import without_levels
from kernelts.base.spelling import in_shell
from kernelts.base.types import Record
from kernelts.design.parse import ColumnNames, parse_terms, possible_names
from kernelts.estimators import ESTIMATORS
from kernelts.estimators.protocol import Wanted
from kernelts.estimators.regression import Regression
from kernelts.estimators.semiparametric import PartialLinear
from kernelts.tables.frames import Frame
from kernelts.tables.options import Reading
from kernelts.tables.source import read_bytes
from kernelts.tables.table import Table
from kernelts.workflows.comparison.earlier import Column, Earlier, column_of, understanding
from kernelts.workflows.fitting import Plan
from kernelts.workflows.inputs import read_inputs, read_source
from kernelts.workflows.request import Request
from kernelts.workflows.workers import open_workers

COMMAND = "least-squares"
_FILLER = "kernelts_filler"
_SHIFT = re.compile(r"\b(?:lag|lead|diff)\s*\(", re.IGNORECASE)


def least_squares(earlier: Earlier) -> list[Column]:
    """A column for each of its own."""
    if not issubclass(ESTIMATORS[command := earlier.record["command"]], Regression):
        raise UsageError(
            f"--with-ols has no counterpart of {earlier.label}, which is from {command}. "
            "Drop --with-ols."
        )
    with understanding(earlier.label):
        table, fits = _data_of(earlier), earlier.fits
        jobs = [(_options(fit, table), fit.get("se_type")) for fit in fits]
    columns, done = [], dict[str, list[Record]]()
    for fit, job in zip(fits, jobs, strict=True):
        try:
            if repr(job) not in done:
                done[repr(job)] = Earlier(None, "", _fitted(table, *job), ()).fits
        except KerneltsError as error:
            raise DataError(f"--with-ols cannot refit {earlier.label}: {error.text}") from None
        same = (own for own in done[repr(job)] if own.get("group") == fit.get("group"))
        columns.append(_checked(next(same, None), fit, earlier.label))
    return columns


def _fitted(table: Table, options: dict[str, Any], se_type: str | None) -> Record:
    """A partially linear model whose curve is a constant: the mean over a window of no bounds, in
    a column that has no other use."""
    wider = table.with_column(_FILLER, np.random.default_rng(0).integers(3, size=table.height))
    constant = {"x": _FILLER, "degree": 0, "bandwidth": 1e12, "quiet": True}
    request = Request.of(PartialLinear, options | constant)
    # As an option, hac would also take the rows in the file's order. Clusters follow by themselves.
    if se_type in ("classical", "robust", "hac"):
        request = replace(request, estimator=request.estimator.with_settings({"se": se_type}))
    with open_workers(None, request.running.thread_count) as workers:
        plan = Plan.of(request, read_inputs(request, wider, is_hashed=False))
        study = plan.fit(Wanted(further_columns=False, details=False, saved=False), workers)
    return study.report.record(in_shell)


def _checked(own: Record | None, fit: Record, label: str) -> Column:
    if own is None:
        raise DataError(f"--with-ols cannot fit every group of {label}. Drop --with-ols.")
    column = column_of({**own, "effects": None, "bandwidth": None}, COMMAND)
    original = column_of(fit, COMMAND)
    if (column.n_used, column.absorbed) != (original.n_used, original.absorbed):
        raise DataError(
            f"--with-ols cannot repeat the sample of {label}: it finds {column.n_used:,} rows for "
            f"its {original.n_used:,}, or other fixed effects. Fit that model again."
        )
    return column


def _terms(fit: Record) -> list[str]:
    return [*fit["x"], *(fit.get("linear") or ()), *(fit.get("controls") or ())]


def _data_of(earlier: Earlier) -> Table:
    record = earlier.record
    conventions = Reading.of(record.get("data_options") or {}).conventions
    if isinstance(earlier.data, Frame):
        return earlier.data.table("data", conventions)
    named = [own for term in (record["y"], *_terms(record)) for own in possible_names(term)]
    for path in earlier.data:
        if hashlib.sha256(read_bytes(path)).hexdigest() == record["input"]["sha256"]:
            return read_source(path, "data", conventions, named, is_hashed=False)[0]
    fault = "has changed since the fit" if earlier.data else "is gone, or was a pipe or a folder"
    raise DataError(
        f"--with-ols needs the input of {earlier.label}, and {quoted(record['input']['path'])} "
        f"{fault}. Fit the model again, or run this in the folder of the fit."
    )


def _options(fit: Record, table: Table) -> dict[str, Any]:
    names, levels, references = ColumnNames(table.names), fit["levels"], fit.get("references") or {}
    terms = [own if own in names else without_levels(own) for own in _terms(fit)]
    # An ordered regressor has one slope, and a category an estimate for each level.
    kinds = zip(fit["x"], fit.get("x_types") or (), strict=False)
    ordered = [own for own, kind in kinds if kind == "ordered"]
    ordered += [row["term"] for row in fit.get("coefficients") or () if row["term"] in levels]
    factors = [own for own in references if own not in levels]
    options = {
        **(fit.get("data_options") or {}),
        **{key: fit.get(key) for key in ("y", "where", "time", "panel", "time_unit", "weights")},
        **_arrangement(fit, names),
        "linear": list(dict.fromkeys(terms)),
        "categorical": [*(own for own in terms if own in levels and own not in ordered), *factors],
        "ordered": ordered,
        "reference": references,
        "absorb": fit.get("absorb") or [own["name"] for own in fit.get("absorbed") or ()],
        "by": fit.get("by"),
        "keep_going": bool(fit.get("by")),
    }
    if not _SHIFT.search(" ".join([fit["y"], *terms, fit.get("where") or ""])):
        options["gaps"] = None
    elif fit["time"] and "arrangement" not in fit:
        # Sidecars without that key are from when every closure was a gap.
        options["gaps"] = "strict"
    return options


def _arrangement(fit: Record, names: ColumnNames) -> dict[str, Any]:
    """The options that settle it as the fit did, whose own residuals may have had a say."""
    kind = fit.get("arrangement") or ("series" if fit.get("se_type") == "hac" else None)
    if fit["cluster"]:
        return {"cluster": fit["cluster"]}
    if shared := fit.get("shared_regressor"):
        return {"cluster": parse_terms([shared], names)[0].columns}
    if fit["independent"] or kind == "cross_section":
        return {"independent": True}
    has_columns = fit["time"] or fit["panel"] or fit.get("arrangement_source") == "columns"
    return {"in_order": True} if kind == "series" and not has_columns else {}
