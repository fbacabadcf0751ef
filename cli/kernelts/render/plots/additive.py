"""The panels of an additive model: each term with its band, among its partial residuals."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Floats
from kernelts.render.plots.brush import Brush
from kernelts.render.plots.figure import DATA, Layout, Panel, literal, wrapped
from kernelts.render.plots.fits import MOST_PROFILES, draw_profile
from kernelts.render.plots.marks import (
    Curve,
    Scale,
    level_of,
    regressor,
    response_of,
    show_range,
    typical_places,
    weights_of,
)
from kernelts.render.plots.semiparametric import LINKS
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = 300
# Rows beyond these quantiles may run off a panel.
_ENDS = (0.01, 0.99)


def additive_panels(fit: Fit, brush: Brush) -> Layout:
    names = fit.sample.names
    chosen = [names.index(name) for name in brush.terms(names)]
    note = f"first {MOST_PROFILES} of {len(chosen)}" * (len(chosen) > MOST_PROFILES)
    panels = [Panel(partial(_term, fit, brush, own), note) for own in chosen[:MOST_PROFILES]]
    return wrapped(panels)


def _steps(values: Floats, scale: Scale) -> Floats:
    """Even ones, and more where the rows are."""
    if scale.levels:
        return np.unique(values)
    shares = np.linspace(0, 1, _STEPS)
    return np.union1d(values.min() + shares * np.ptp(values), np.quantile(values, shares))


def _term(fit: Fit, brush: Brush, column: int, axes: Axes) -> None:
    scale, values = Scale.of(fit, column), regressor(fit, column)
    name, steps = f"f_{fit.sample.names[column]}", _steps(values, scale)
    points = np.tile(fit.sample.x[fit.sample.used[0]], (len(steps), 1))
    points[:, column] = steps
    curve = Curve(fit.predict(points), name, level_of(fit), typical_places(steps, values))
    link, also = LINKS.get(str(getattr(fit.estimator, "family", None))), [np.zeros(1)]
    axes.axhline(0, color=DATA, lw=0.6)
    if link:
        brush.rug(axes, scale.place(values))
        # On one scale, a term that does nothing looks flat.
        also += [np.quantile(fit.used(f"f_{own}"), _ENDS) for own in fit.sample.names]
    else:
        rest = fit.used("residual") + fit.used(name)
        spread = 0.3 * min(np.diff(steps)) if scale.levels else 0
        drawn = brush.rows(axes, scale.place(values), rest, weights_of(fit), spread=spread)
        also += [np.quantile(own, _ENDS) if own is rest else own for own in drawn]
    draw_profile(axes, scale, steps, curve)
    show_range(axes, [curve], also)
    scale.mark(axes)
    axes.set_ylabel(literal(f"part of {link or response_of(fit.design)}", 40))
