"""Refuses, before the fit, the options that its plot cannot follow.

What only the drawing shows, such as an axis of dates, is checked when the panels are drawn.
"""

from collections.abc import Iterator

from kernelts.render.plots.brush import Brush, refuse_any
from kernelts.render.plots.effects import against_column
from kernelts.render.plots.options import Drawing
from kernelts.workflows.fitting import Plan


def check_drawing(plan: Plan, options: Drawing) -> None:
    brush, (estimator, sample) = Brush(options), next(iter(plan.groups.values()))
    if options.plot_against:
        against_column(estimator, sample, brush)
    else:
        refuse_any(options, list(_unused(plan)))
    levels = [f"{own.name}={label}" for own in sample.variables for label in own.labels or ()]
    brush.terms([*sample.names, *["intercept"] * (estimator.command == "varying-coef"), *levels])


def _unused(plan: Plan) -> Iterator[str]:
    estimator, sample = next(iter(plan.groups.values()))
    command, n_smoothed = estimator.command, len(sample.names) - plan.inputs.design.n_linear
    if command == "varying-coef":
        yield "bins"
    if estimator.is_one_sided:
        yield "no_points" if command == "varying-coef" else "plot_terms"
    has_link = getattr(estimator, "family", None) not in (None, "gaussian")
    if command == "partial-linear" and (n_smoothed > 1 or has_link):
        yield "no_points"
