"""The panels of the semiparametric models: coefficients, and curves with their bands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Floats
from kernelts.render.plots.brush import Brush
from kernelts.render.plots.effects import drawn_terms, estimates_panel
from kernelts.render.plots.figure import DATA, Layout, Panel, literal, wrapped
from kernelts.render.plots.fits import (
    MOST_PROFILES,
    columns_at_rows,
    draw_profile,
    moved_rows,
    one_sided_panels,
    profiles,
)
from kernelts.render.plots.marks import (
    Curve,
    Scale,
    level_of,
    observed,
    regressor,
    response_of,
    show_range,
    typical_places,
    weights_of,
)
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINK_POINTS = 2000
LINKS = {"binomial": "the log odds", "poisson": "the log of the mean"}


def _coefficients(fit: Fit, terms: Sequence[str], outcome: str) -> list[Panel]:
    rows = fit.record["coefficients"]
    return [estimates_panel(fit, rows, terms, "coefficients", outcome)] if terms else []


def _terms(fit: Fit) -> list[str]:
    return [row["term"] for row in fit.record["coefficients"]]


def index_panels(fit: Fit, brush: Brush) -> Layout:
    coefficients = _coefficients(fit, drawn_terms(_terms(fit), brush), "the index")
    return [[Panel(partial(_link, fit, brush), "link"), *coefficients]]


def partial_panels(fit: Fit, brush: Brush) -> Layout:
    smoothed = fit.sample.names[: -fit.design.n_linear]
    chosen = drawn_terms([*smoothed, *_terms(fit)], brush)
    columns = [smoothed.index(name) for name in chosen if name in smoothed]
    link = LINKS.get(str(getattr(fit.estimator, "family", None)))
    is_average = len(smoothed) == 1 and not link
    note = "" if is_average else "others at typical values"
    curves = [
        Panel(partial(_partial_curve, fit, brush, column, steps, own, is_average), note)
        for column, (steps, own) in zip(columns, profiles(fit, columns), strict=True)
    ]
    terms = [name for name in chosen if name not in smoothed]
    return wrapped([*curves, *_coefficients(fit, terms, link or response_of(fit.design))])


def _partial_curve(
    fit: Fit,
    brush: Brush,
    column: int,
    steps: Floats,
    columns: Mapping[str, Floats],
    with_rows: bool,
    axes: Axes,
) -> None:
    """Under a link, or among several regressors, only means of the rows can be set on a curve."""
    scale, values = Scale.of(fit, column), regressor(fit, column)
    curve = Curve(columns, "predicted", level_of(fit), typical_places(steps, values))
    moved, draw = moved_rows(fit, column, steps, curve), brush.rows if with_rows else brush.means
    also = draw(axes, scale.place(values), moved, weights_of(fit))
    draw_profile(axes, scale, steps, curve)
    show_range(axes, [curve], also, moved if with_rows else observed(fit))
    scale.mark(axes)
    axes.set_ylabel(literal(response_of(fit.design), 40))


def _link(fit: Fit, brush: Brush, axes: Axes) -> None:
    every = columns_at_rows(fit)
    y, order = observed(fit), np.argsort(every["index"], kind="stable")
    ends = np.linspace(every["index"].min(), every["index"].max(), _LINK_POINTS)
    drawn = order[np.unique(np.searchsorted(every["index"][order], ends))]
    curve = Curve({name: values[drawn] for name, values in every.items()}, level=level_of(fit))
    also = brush.rows(axes, every["index"], y, weights_of(fit))
    curve.draw(axes, every["index"][drawn])
    show_range(axes, [curve], also, y)
    axes.set(xlabel="index", ylabel=literal(response_of(fit.design), 40))


def varying_panels(fit: Fit, brush: Brush) -> Layout:
    sample, smoothed = fit.sample, len(fit.sample.names) - fit.design.n_linear
    terms = ["intercept", *(term for own in sample.variables[smoothed:] for term in own.terms())]
    chosen = brush.terms([*terms, *sample.names[:smoothed]])
    # Either the coefficients or the regressors along which they vary may be chosen, or both.
    terms = [own for own in chosen if own in terms] or terms
    along = [at for at in range(smoothed) if sample.names[at] in chosen] or list(range(smoothed))

    def label(term: str) -> str:
        return literal(
            term if term == "intercept" else f"coefficient of {fit.design.shown(term)}", 40
        )

    if fit.estimator.is_one_sided:
        return one_sided_panels(fit, brush, {f"coef_{term}": label(term) for term in terms})

    def draw(
        term: str, column: int, steps: Floats, columns: Mapping[str, Floats], axes: Axes
    ) -> None:
        scale, values = Scale.of(fit, column), regressor(fit, column)
        curve = Curve(columns, f"coef_{term}", level_of(fit), typical_places(steps, values))
        axes.axhline(0, color=DATA, lw=0.6)
        brush.rug(axes, scale.place(values))
        draw_profile(axes, scale, steps, curve)
        show_range(axes, [curve], [np.zeros(1)])
        scale.mark(axes)
        axes.set_ylabel(label(term))

    each = zip(along, profiles(fit, along), strict=True)
    panels = [Panel(partial(draw, term, column, *own)) for column, own in each for term in terms]
    return wrapped(panels[:MOST_PROFILES])
