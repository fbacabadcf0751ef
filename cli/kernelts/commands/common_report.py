"""What every command adds to its model's report."""

import numpy as np

from kernelts.commands.inputs import Inputs
from kernelts.commands.job import Job
from kernelts.design.sample import Sample
from kernelts.errors import counted, quoted
from kernelts.models.engine import Result
from kernelts.output.report import Report, figure

_FIT_KEYS = (
    "effective_df",
    "cv_criterion",
    "n_criterion_evaluations",
    "r_squared",
    "residual_autocorrelation",
)


def complete_report(report: Report, job: Job, inputs: Inputs, result: Result) -> None:
    design = inputs.design
    report.title += f" of {design.response.name} on {', '.join(design.names)}"
    report.sidecar = {
        **_about_the_data(job, inputs),
        **report.sidecar,
        **{key: result[key] for key in _FIT_KEYS},
    }
    report.summary = [
        *_about_the_sample(job, design.sample),
        *report.summary,
        ("effective df", figure(result["effective_df"])),
        ("CV criterion", figure(result["cv_criterion"])),
        ("R-squared", figure(result["r_squared"])),
        ("residual AC(1)", figure(result["residual_autocorrelation"])),
    ]
    if calendar := design.evaluator.calendar:
        report.summary.append(("one lag", str(calendar)))
    if inputs.time_unit:
        report.summary.append(("dates in -x", f"measured in {inputs.time_unit}s"))
    if inputs.new:
        new = design.sample.new_columns(result, inputs.new.x, ())
        count, outside = (
            int(np.isfinite(new["predicted"]).sum()),
            int(np.nansum(new["extrapolated"])),
        )
        text = f"{count:,} of {inputs.new.table.height:,} rows; {outside:,} extrapolated"
        report.summary.append(("predicted", text))
    if empty := int(np.isnan(result.get("predicted", ())).sum()):
        message = (
            f"no value for {counted(empty, 'row')} so far from the data that every kernel "
            "weight underflows. A larger bandwidth reaches farther."
        )
        report.warnings.append(("no_nearby_data", message))


def _n_missing(sample: Sample) -> int:
    return len(sample.y) - len(sample.used) - sample.n_zero_weight


def _about_the_data(job: Job, inputs: Inputs) -> dict[str, object]:
    design = inputs.design
    sample, calendar = design.sample, design.evaluator.calendar
    return {
        "input": {"path": job.model.data, "sha256": inputs.sha256},
        "y": design.response.name,
        "x": design.names,
        "levels": {sample.names[at]: levels.labels for at, levels in sample.discrete.items()},
        "time": job.model.time,
        "panel": job.model.panel,
        "weights": job.sample.weights,
        "cluster": job.sample.cluster,
        "n_clusters": sample.n_clusters,
        "independent": job.sample.independent,
        "time_unit": inputs.time_unit,
        "lag_step": calendar and str(calendar),
        "n_rows": design.table.height,
        "n_used": len(sample.used),
        "n_missing": _n_missing(sample),
        "n_zero_weight": sample.n_zero_weight,
    }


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
