"""What every command adds to its model's report."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from kernelts.commands.group_report import combined_report
from kernelts.commands.inputs import Inputs
from kernelts.commands.job import Job
from kernelts.commands.model import Fit
from kernelts.commands.order_report import warn_of_order
from kernelts.design.sample import Sample
from kernelts.design.terms import in_brief
from kernelts.errors import counted, listed, quoted
from kernelts.models.engine import Result
from kernelts.output.report import Report, figure

FIT_KEYS = (
    "effective_df",
    "cv_criterion",
    "n_criterion_evaluations",
    "r_squared",
    "residual_autocorrelation",
)


def report_of(job: Job, inputs: Inputs, fits: Sequence[Fit], failures: Mapping[int, str]) -> Report:
    design = inputs.design
    reports = {fit.group: _of_one_fit(job, fit) for fit in fits}
    report = combined_report(design, reports, failures) if design.groups.columns else reports[0]
    report.title += f" of {design.response.name} on {in_brief(design.regressors)}"
    report.sidecar = about_the_data(job, inputs) | report.sidecar
    if inputs.time_unit:
        report.summary.append(("dates in -x", f"measured in {inputs.time_unit}s"))
    if inputs.new:
        each = [
            fit.sample.new_columns(fit.result, fit.x_new, ())
            for fit in fits
            if fit.x_new is not None
        ]
        count = sum(int(np.isfinite(new["predicted"]).sum()) for new in each)
        outside = sum(int(np.nansum(new["extrapolated"])) for new in each)
        report.summary.append(about_predictions(count, inputs.new.table.height, outside))
    return report


def about_the_data(job: Job, inputs: Inputs) -> dict[str, object]:
    return {
        "input": {"path": job.model.data, "sha256": inputs.sha256},
        "y": inputs.design.response.name,
        "x": inputs.design.names,
        "time": job.model.time,
        "panel": job.model.panel,
        "weights": job.sample.weights,
        "cluster": job.sample.cluster,
        "independent": job.sample.independent,
        "time_unit": inputs.time_unit,
    }


def about_the_fit(result: Result) -> list[tuple[str, str]]:
    return [
        ("effective df", figure(result["effective_df"])),
        ("CV criterion", figure(result["cv_criterion"])),
        ("R-squared", figure(result["r_squared"])),
        ("residual AC(1)", figure(result["residual_autocorrelation"])),
    ]


def about_predictions(count: int, rows: int, outside: int) -> tuple[str, str]:
    return "predicted", f"{count:,} of {rows:,} rows; {outside:,} extrapolated"


def warn_of_empty(report: Report, count: int) -> None:
    if count:
        message = (
            f"no value for {counted(count, 'row')} so far from the data that every kernel "
            "weight underflows. A larger bandwidth reaches farther."
        )
        report.warnings.append(("no_nearby_data", message))


def _of_one_fit(job: Job, fit: Fit) -> Report:
    result, sample = fit.result, fit.sample
    report, calendar = (
        fit.model.report(result, sample),
        fit.design.evaluator.calendars.get(fit.group),
    )
    report.sidecar = {
        "n_rows": len(sample.y),
        "n_used": len(sample.used),
        "n_missing": _n_missing(sample),
        "n_zero_weight": sample.n_zero_weight,
        "n_clusters": sample.n_clusters,
        "levels": {sample.names[at]: levels.labels for at, levels in sample.discrete.items()},
        "lag_step": calendar and str(calendar),
        **report.sidecar,
        **{key: result[key] for key in FIT_KEYS},
    }
    report.summary = [
        *_about_the_sample(job, sample),
        *report.summary,
        *about_the_fit(result),
    ]
    if calendar:
        report.summary.append(("one lag", str(calendar)))
    if "predicted" in result:
        warn_of_empty(report, int(np.isnan(result["predicted"]).sum()))
    if not result.get("one_sided"):
        _warn_of_gaps(report, result)
    if _looks_for_dependence(report):
        warn_of_order(report, fit)
    return report


def _looks_for_dependence(report: Report) -> bool:
    methods = (report.sidecar.get(f"{name}_method") for name in ("bandwidth", "alpha", "lambda"))
    return any(method not in (None, "fixed") for method in methods)


def _warn_of_gaps(report: Report, result: Result) -> None:
    """Of further columns that are empty beside a fitted value."""
    counts: Counter[str] = Counter()
    for fits, further in (("fitted", "training_columns"), ("predicted", "new_columns")):
        for name, values in (result.get(further) or {}).items():
            if values is not None:
                counts[name] += int((np.isnan(values) & ~np.isnan(result[fits])).sum())
    if counts := +counts:
        message = (
            f"{listed(counts, most=3)}: no value in up to {counted(max(counts.values()), 'row')}, "
            "where the nearby rows or clusters are too few. A larger bandwidth reaches more."
        )
        report.warnings.append(("undetermined", message))


def _n_missing(sample: Sample) -> int:
    return len(sample.y) - len(sample.used) - sample.n_zero_weight


def _about_the_sample(job: Job, sample: Sample) -> list[tuple[str, str]]:
    rows, used = len(sample.y), len(sample.used)
    parts = [f"{used:,} of {rows:,}" if used < rows else f"{used:,}"]
    if missing := _n_missing(sample):
        parts.append(f"{missing:,} left out for a missing value")
    if sample.n_zero_weight:
        parts.append(f"{sample.n_zero_weight:,} left out for a weight of zero")
    lines = [("rows used", "; ".join(parts))]
    if sample.n_clusters:
        lines.append(("clusters", f"{sample.n_clusters:,}, by {quoted(job.sample.cluster)}"))
    for column, levels in sample.discrete.items():
        text = f"{quoted(sample.names[column])}, {counted(len(levels.labels), 'level')}"
        lines.append(("ordered" if levels.ordered else "categorical", text))
    return lines
