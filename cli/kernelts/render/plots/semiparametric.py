"""The panels of the semiparametric models: coefficients, and curves with their bands."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Floats
from kernelts.render.plots.effects import draw_estimates
from kernelts.render.plots.figure import DATA, Layout, Panel, literal, wrapped
from kernelts.render.plots.fits import MOST_PROFILES, columns_at_rows, profiles
from kernelts.render.plots.marks import Curve, Scale, cloud, level_of, response_of, rug, show_range
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINK_POINTS = 2000


def _estimates(fit: Fit) -> Panel:
    rows = fit.record["coefficients"]
    note = f": first {MOST_PROFILES} of {len(rows)}" * (len(rows) > MOST_PROFILES)
    return Panel(partial(draw_estimates, rows[:MOST_PROFILES], fit), f"coefficients{note}")


def index_panels(fit: Fit) -> Layout:
    return [[Panel(partial(_link, fit), "link"), _estimates(fit)]]


def partial_panels(fit: Fit) -> Layout:
    smoothed = len(fit.sample.names) - fit.design.n_linear
    curves = [
        Panel(
            partial(_partial_curve, fit, column, steps, columns, smoothed == 1),
            "others at typical values",
        )
        for column, (steps, columns) in enumerate(profiles(fit, smoothed))
    ]
    return wrapped([*curves, _estimates(fit)])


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
    scale, also = Scale.of(fit, column), []
    if with_rows:
        typical = np.nanmedian(columns["predicted"] - columns["curve"])
        also.append(fit.used("residual") + fit.used("curve") + typical)
        cloud(axes, scale.place(fit.sample.x[fit.sample.used, column]), also[0])
    _draw(axes, scale, steps, Curve(columns, level=level_of(fit)), also)
    axes.set_ylabel(literal(response_of(fit.design), 40))


def _link(fit: Fit, axes: Axes) -> None:
    every = columns_at_rows(fit)
    y, order = fit.sample.y[fit.sample.used], np.argsort(every["index"], kind="stable")
    ends = np.linspace(every["index"].min(), every["index"].max(), _LINK_POINTS)
    drawn = order[np.unique(np.searchsorted(every["index"][order], ends))]
    columns = {name: values[drawn] for name, values in every.items()}
    cloud(axes, every["index"], y)
    _draw(axes, Scale("index"), columns["index"], Curve(columns, level=level_of(fit)), [y])
    axes.set_ylabel(literal(response_of(fit.design), 40))


def varying_panels(fit: Fit) -> Layout:
    sample, smoothed = fit.sample, len(fit.sample.names) - fit.design.n_linear
    terms = ["intercept", *(term for own in sample.variables[smoothed:] for term in own.terms())]

    def draw(
        term: str, column: int, steps: Floats, columns: Mapping[str, Floats], axes: Axes
    ) -> None:
        scale = Scale.of(fit, column)
        axes.axhline(0, color=DATA, lw=0.6)
        rug(axes, scale.place(sample.x[sample.used, column]))
        _draw(axes, scale, steps, Curve(columns, f"coef_{term}", level_of(fit)), [np.zeros(1)])
        axes.set_ylabel(
            literal(f"coefficient of {fit.design.shown(term)}" if term != terms[0] else term, 40)
        )

    along = enumerate(profiles(fit, smoothed))
    panels = [Panel(partial(draw, term, column, *own)) for column, own in along for term in terms]
    return wrapped(panels[:MOST_PROFILES])
