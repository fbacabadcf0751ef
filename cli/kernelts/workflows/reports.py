"""What every fit adds to its estimator's report: the data, the sample, and doubts about order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kernelts.base.errors import counted, quoted
from kernelts.base.names import name_key
from kernelts.base.report import Caution, Report
from kernelts.base.types import Columns, Record
from kernelts.design.file_order import is_time_name
from kernelts.design.roles import Roles, as_one_condition
from kernelts.design.sample import Sample, complete_rows
from kernelts.design.terms import Term, in_brief
from kernelts.estimators.joint import add_what_is_beside
from kernelts.workflows.group_report import combined_report
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.request import Request, options_of
from kernelts.workflows.study import Fit

_MANY_LOST = 0.1


def report_of(
    request: Request, inputs: Inputs, fits: Sequence[Fit], failures: Mapping[int, str]
) -> Report:
    report = of_all_groups(request, inputs, {fit.group: _of_one_fit(fit) for fit in fits}, failures)
    report.add_notes(_about_pooling(request, inputs))
    if inputs.new:
        counts = np.sum([count_predictions(fit.solution.new or {}) for fit in fits], axis=0)
        report.details["predictions"] = (len(inputs.new.regressors.values), *counts.tolist())
        report.warnings += no_prediction(int((~complete_rows(inputs.new.regressors.values)).sum()))
    return report


def _about_pooling(request: Request, inputs: Inputs) -> list[str]:
    roles, design = request.roles, inputs.design
    given = {name_key(name) for name in (*design.recipe.names, *design.groups.columns)}
    if roles.panel is None or roles.absorb or name_key(roles.panel) in given:
        return []
    kind = type(request.estimator)
    takes = "absorb" in options_of(kind) and "absorb" not in kind.refuses
    remedy = " Name it in --absorb too, for fixed effects." * takes
    return [f"the fit is pooled: all units of {quoted(roles.panel)} share one intercept.{remedy}"]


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
    if design.variable_labels:
        report.entries["variable_labels"] = design.variable_labels
    if options := _data_options(request):
        report.entries["data_options"] = options
    # A discontinuity is named for its running variable alone.
    model = (design.response, design.terms if request.estimator.has_model else design.terms[:1])
    return about_the_data(report, request.roles, inputs.origin, model, design.time_unit)


def _data_options(request: Request) -> Record:
    """Those that are needed to find the same rows again, and that no other entry shows."""
    reading, roles = request.reading, request.roles
    given = {name: getattr(reading, name) for name in reading.declared() if name in reading.given}
    return given | {own: getattr(roles, own) for own in ("gaps", "in_order") if own in roles.given}


def about_the_data(
    report: Report,
    roles: Roles,
    origin: Record,
    model: tuple[Term | None, Sequence[Term]],
    time_unit: str | None,
) -> Report:
    response, terms = model
    if report.entries.get("target"):
        report.title += f" of {in_brief(terms)}, for {report.entries['target']} over the other rows"
    else:
        report.title += (f" of {response.name} on " if response else " of ") + in_brief(terms)
    entries: dict[str, Any] = {"input": origin, "y": response and response.name}
    entries["x"] = [term.name for term in terms]
    for name in ("time", "panel", "weights", "cluster", "independent"):
        entries[name] = getattr(roles, name)
    entries["cluster"] = ",".join(roles.cluster) or None
    entries["where"] = as_one_condition(roles.where)
    report.entries = entries | {"time_unit": time_unit} | report.entries
    return report


def no_prediction(count: int) -> list[Caution]:
    message = f"no prediction for {counted(count, 'row')} in which a regressor has no value."
    return [Caution("no_prediction", message)] * bool(count)


def count_predictions(columns: Columns) -> tuple[int, int]:
    """The rows that have a value in the first column, and those that are extrapolated."""
    first = columns.get("predicted", next(iter(columns.values())))
    return int(np.isfinite(first).sum()), int(np.nansum(columns.get("extrapolated", 0)))


def _of_one_fit(fit: Fit) -> Report:
    sample, calendar = fit.sample, fit.design.recipe.calendars.get(fit.group)
    report = fit.estimator.report(fit.record, sample.variables)
    add_what_is_beside(report, fit.record, sample)
    listed = [own for own in (*sample.variables, *sample.beside) if not own.is_absorbed]
    excluded = fit.design.count_excluded(fit.design.rows[fit.group])
    report.entries = {
        "n_rows": len(sample.y),
        "n_used": len(sample.used),
        "n_missing": len(sample.y) - len(sample.used) - sample.n_zero_weight - excluded,
        "n_excluded": excluded,
        "n_lost_to_gaps": fit.design.count_lost_to_gaps(fit.group),
        "n_zero_weight": sample.n_zero_weight,
        "arrangement": fit.record.get("arrangement"),
        "arrangement_source": sample.layout.source,
        "n_clusters": None if sample.layout.clusters is None else len(sample.unit_sizes),
        "levels": {own.name: own.labels for own in listed if own.labels is not None},
        "lag_step": calendar and str(calendar),
        **report.entries,
    }
    chosen = {own.name: own.reference for own in listed if own.reference}
    chosen |= {name: levels[0] for name, levels in fit.design.recipe.factors.items()}
    if chosen:
        report.entries["references"] = report.entries.get("references", {}) | chosen
    report.details["ordered"] = [own.name for own in listed if own.ordered]
    report.details["arrangement_facts"] = _about_arrangement(sample)
    report.warnings += fit.solution.doubts + gap_warnings(report.entries)
    methods = (own for key, own in report.entries.items() if key.endswith("_method"))
    if any(method != "fixed" for method in methods):
        report.warnings += _doubts_of_order(fit)
    return report


def _about_arrangement(sample: Sample) -> Record:
    layout, crossed = sample.layout, sample.layout.crossed
    return {
        "time": layout.time_name,
        "units": layout.unit_name,
        "n_units": len(sample.unit_sizes),
        "n_crossed": None if crossed is None else len(np.unique(crossed[sample.used])),
    }


def gap_warnings(counts: Record) -> list[Caution]:
    lost, kept = counts["n_lost_to_gaps"], counts["n_used"]
    message = (
        f"{lost:,} of {lost + kept:,} rows were lost because their lags fall in gaps of the time "
        "column. With --gaps=ignore a lag counts rows, and not periods."
    )
    return [Caution("rows_lost_to_gaps", message)] * (lost > _MANY_LOST * (lost + kept))


def _doubts_of_order(fit: Fit) -> Iterator[Caution]:
    """Whether the order of the file's rows may have misled a default."""
    design, sample, record = fit.design, fit.sample, fit.record
    layout = sample.layout
    if record.get("arrangement") != "series" or design.recipe.time or design.recipe.in_order:
        return
    # The share of y's variance that is in errors which their neighbours predict.
    unexplained = (1 - (record.get("r_squared") or 0)) * (
        record.get("residual_autocorrelation") or 0
    )
    for column, term in enumerate(design.terms):
        steps, name = np.diff(sample.x[sample.used, column]), quoted(term.name)
        is_sorted = (steps >= 0).all() or (steps <= 0).all()
        if (
            column in design.dates
            and not is_sorted
            and layout.time_name is None
            and layout.source == "options"
        ):
            yield Caution(
                "doubtful_order",
                f"the dates in {name} are out of order, which hides any serial correlation. "
                "Give --time if the rows are a series, and --independent if they are not.",
            )
        is_named = any(is_time_name(own) or own.lower() == "t" for own in term.columns)
        is_time = column in design.dates or is_named
        is_guess = layout.source == "file_order" or (
            layout.time_name == term.name
            and (unexplained > 0.5 or record.get("is_wandering"))
            and design.label
        )
        if is_sorted and is_guess and not (is_time or column in design.x.labels):
            yield Caution(
                "doubtful_order",
                f"the rows were taken as a series sorted by {name}, so some of the curve may have "
                "been taken for persistent errors. Give --independent if the rows are not a "
                "series, and --time if they are.",
            )
