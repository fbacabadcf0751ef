"""The panels of the semiparametric models: coefficients, and curves with their bands."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.commands.model import Fit
from kernelts.models.engine import Floats
from kernelts.models.semiparametric import SemiparametricSettings
from kernelts.plots.effects import draw_estimates
from kernelts.plots.figure import DATA, Layout, Panel, literal, wrapped
from kernelts.plots.fits import MOST_PROFILES, profiles
from kernelts.plots.marks import Curve, Scale, cloud, rug, show_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINK_POINTS = 2000


def semiparametric_panels(fit: Fit, settings: SemiparametricSettings) -> Layout:
    if settings.model == "varying_coef":
        return _coefficient_curves(fit, settings)
    rows = fit.result["coefficients"]
    note = f": first {MOST_PROFILES} of {len(rows)}" * (len(rows) > MOST_PROFILES)
    estimates = Panel(
        partial(draw_estimates, rows[:MOST_PROFILES], fit.level), f"coefficients{note}"
    )
    if settings.model == "single_index":
        return [[Panel(partial(_link, fit), "link"), estimates]]
    smoothed = len(fit.sample.names) - settings.n_linear
    curves = [
        Panel(
            partial(_partial_curve, fit, column, steps, columns, smoothed == 1),
            "others at typical values",
        )
        for column, (steps, columns) in enumerate(profiles(fit, smoothed))
    ]
    return wrapped([*curves, estimates])


def _draw(axes: Axes, scale: Scale, steps: Floats, curve: Curve, also: list[Floats]) -> None:
    if scale.levels:
        curve.draw_points(axes, steps)
    else:
        curve.draw(axes, scale.place(steps))
    show_range(axes, [curve], also)
    axes.locator_params("x", nbins=5)
    scale.mark(axes)


def _partial_curve(
    fit: Fit, column: int, steps: Floats, columns: Mapping[str, Floats], with_rows: bool, axes: Axes
) -> None:
    """The points are the rows, moved to the typical values of the linear terms."""
    scale, result, also = Scale.of(fit, column), fit.result, []
    if with_rows:
        typical = np.nanmedian(columns["predicted"] - columns["curve"])
        also.append(result["residual"] + result["training_columns"]["curve"] + typical)
        cloud(axes, scale.place(fit.sample.x[fit.sample.used, column]), also[0])
    _draw(axes, scale, steps, Curve(columns, level=fit.level), also)
    axes.set_ylabel(literal(fit.design.response.name, 40))


def _link(fit: Fit, axes: Axes) -> None:
    every = {"predicted": fit.result["fitted"], **fit.result["training_columns"]}
    y, order = fit.sample.y[fit.sample.used], np.argsort(every["index"], kind="stable")
    ends = np.linspace(every["index"].min(), every["index"].max(), _LINK_POINTS)
    drawn = order[np.unique(np.searchsorted(every["index"][order], ends))]
    columns = {name: values[drawn] for name, values in every.items()}
    cloud(axes, every["index"], y)
    _draw(axes, Scale("index"), columns["index"], Curve(columns, level=fit.level), [y])
    axes.set_ylabel(literal(fit.design.response.name, 40))


def _coefficient_curves(fit: Fit, settings: SemiparametricSettings) -> Layout:
    sample = fit.sample
    terms = ["intercept", *settings.terms(sample.names, sample.discrete)]

    def draw(
        term: str, column: int, steps: Floats, columns: Mapping[str, Floats], axes: Axes
    ) -> None:
        scale = Scale.of(fit, column)
        axes.axhline(0, color=DATA, lw=0.6)
        rug(axes, scale.place(sample.x[sample.used, column]))
        _draw(axes, scale, steps, Curve(columns, f"coef_{term}", fit.level), [np.zeros(1)])
        axes.set_ylabel(literal(f"coefficient of {term}" if term != terms[0] else term, 40))

    along = enumerate(profiles(fit, len(sample.names) - settings.n_linear))
    panels = [Panel(partial(draw, term, column, *own)) for column, own in along for term in terms]
    return wrapped(panels[:MOST_PROFILES])
