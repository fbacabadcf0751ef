"""What every fit adds to its estimator's report: the data, the sample, and doubts about order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kernelts.base.errors import quoted
from kernelts.base.report import Caution, Report
from kernelts.base.types import Columns, Record
from kernelts.design.file_order import is_time_name
from kernelts.design.roles import Roles
from kernelts.design.terms import Term, in_brief
from kernelts.workflows.group_report import combined_report
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.request import Request
from kernelts.workflows.study import Fit

# Errors that amount to fewer independent rows than this could as well be the mean.
_FEW_INDEPENDENT_ROWS = 5


def report_of(
    request: Request, inputs: Inputs, fits: Sequence[Fit], failures: Mapping[int, str]
) -> Report:
    report = of_all_groups(request, inputs, {fit.group: _of_one_fit(fit) for fit in fits}, failures)
    if inputs.new:
        counts = np.sum([count_predictions(fit.solution.new or {}) for fit in fits], axis=0)
        report.details["predictions"] = (len(inputs.new.regressors.values), *counts.tolist())
    return report


def of_all_groups(
    request: Request,
    inputs: Inputs,
    reports: Mapping[int, Report],
    failures: Mapping[int, str],
    **entries: object,
) -> Report:
    design = inputs.design
    report = combined_report(design, reports, failures) if design.groups.columns else reports[0]
    report.entries = entries | report.entries
    model = (design.response, design.terms)
    return about_the_data(report, request.roles, inputs.origin, model, design.time_unit)


def about_the_data(
    report: Report,
    roles: Roles,
    origin: Record,
    model: tuple[Term | None, Sequence[Term]],
    time_unit: str | None,
) -> Report:
    response, terms = model
    report.title += f" of {response.name} on " if response else " of "
    report.title += in_brief(terms)
    entries: dict[str, Any] = {"input": origin, "y": response and response.name}
    entries["x"] = [term.name for term in terms]
    for name in ("time", "panel", "weights", "cluster", "independent"):
        entries[name] = getattr(roles, name)
    report.entries = entries | {"time_unit": time_unit} | report.entries
    return report


def count_predictions(columns: Columns) -> tuple[int, int]:
    """The rows that have a value in the first column, and those that are extrapolated."""
    first = columns.get("predicted", next(iter(columns.values())))
    return int(np.isfinite(first).sum()), int(np.nansum(columns.get("extrapolated", 0)))


def _of_one_fit(fit: Fit) -> Report:
    sample, calendar = fit.sample, fit.design.recipe.calendars.get(fit.group)
    report = fit.estimator.report(fit.record, sample.variables)
    report.entries = {
        "n_rows": len(sample.y),
        "n_used": len(sample.used),
        "n_missing": len(sample.y) - len(sample.used) - sample.n_zero_weight,
        "n_zero_weight": sample.n_zero_weight,
        "n_clusters": None if sample.layout.clusters is None else len(sample.unit_sizes),
        "levels": {own.name: own.labels for own in sample.variables if own.labels is not None},
        "lag_step": calendar and str(calendar),
        **report.entries,
    }
    report.details["ordered"] = [own.name for own in sample.variables if own.ordered]
    report.warnings += fit.solution.doubts
    methods = (own for key, own in report.entries.items() if key.endswith("_method"))
    if any(method != "fixed" for method in methods):
        report.warnings += _doubts_of_order(fit, report.entries.get("dependence") or {})
    return report


def _doubts_of_order(fit: Fit, dependence: Record) -> Iterator[Caution]:
    """Whether the order of the file's rows may have misled a default."""
    design, sample = fit.design, fit.sample
    if sample.layout.arrangement != "as_found" or len(sample.unit_sizes) > 1:
        return
    ratio = dependence.get("long_run_variance_ratio") or 0
    is_persistent = len(sample.used) < _FEW_INDEPENDENT_ROWS * ratio
    for column, term in enumerate(design.terms):
        is_date = column in design.dates
        may_be_mean = is_persistent and not (column in design.x.labels or is_time_name(term.column))
        if not (is_date or may_be_mean):
            continue
        values, name = sample.x[sample.used, column], quoted(term.name)
        is_sorted = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
        if is_date and not is_sorted and len(np.unique(values)) == len(values):
            yield Caution(
                "doubtful_order",
                f"the dates in {name} are out of order, which hides any serial correlation. "
                "Give --time if the rows are a series, and --independent if they are not.",
            )
        elif is_sorted and not is_date:
            yield Caution(
                "doubtful_order",
                f"the rows are sorted by {name}, and most of the variation along it was taken for "
                "persistent errors. Give --independent if the rows are not a series, and --time "
                "if they are.",
            )
