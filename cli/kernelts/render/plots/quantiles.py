"""The panels of quantile curves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Columns, Floats, Rows
from kernelts.estimators.quantiles import Quantiles
from kernelts.render.plots.brush import Brush
from kernelts.render.plots.figure import DATA, Layout, Panel, literal, wrapped
from kernelts.render.plots.fits import profiles
from kernelts.render.plots.marks import (
    Curve,
    Scale,
    cloud,
    level_of,
    observed,
    regressor,
    response_of,
    show_range,
    typical_places,
)
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED, _MOST_LEVELS = 9, 6
# From the lowest quantile to the highest.
_COLOURS = ("#0072b2", "#222222", "#d55e00")


def quantile_panels(fit: Fit, brush: Brush) -> Layout:
    """The curves among the rows, by the levels of a category; or a profile along each term."""
    names, discrete = fit.sample.names, fit.design.x.labels
    chosen = [names.index(name) for name in brush.terms(names)]
    if len(names) == 1 and not discrete:
        return [[Panel(_among_rows(fit, brush, 0, fit.sample.used))]]
    if len(names) == len(chosen) == 2 and len(discrete) == 1:
        [column] = discrete
        levels, codes = Scale.of(fit, column).levels or {}, regressor(fit, column)
        if len(levels) <= _MOST_LEVELS:
            shown, used = fit.design.shown(names[column]), fit.sample.used
            each = ((used[codes == code], f"{shown} = {label}") for code, label in levels.items())
            return wrapped(
                [Panel(_among_rows(fit, brush, 1 - column, it), name) for it, name in each]
            )
    note = "others at typical values" * (len(names) > 1)
    found = zip(chosen, profiles(fit, chosen), strict=True)
    return wrapped([Panel(partial(_profile, fit, brush, at, *own), note) for at, own in found])


def _among_rows(fit: Fit, brush: Brush, column: int, rows: Rows) -> Callable[[Axes], None]:
    x, y, scale = fit.sample.x[rows], fit.sample.y[rows], Scale.of(fit, column)
    count = int(np.clip(10 * fit.record["effective_df"], 100, 2000))
    # Even steps for the tails of a skewed regressor, and its percentiles for its bulk.
    even = np.linspace(x[:, column].min(), x[:, column].max(), count)
    steps = np.union1d(even, np.quantile(x[:, column], np.linspace(0, 1, 51)))
    points = np.tile(x[0], (len(steps), 1))
    points[:, column] = steps
    columns = fit.predict(points)
    columns = {name: np.where(columns["extrapolated"], np.nan, it) for name, it in columns.items()}

    def draw(axes: Axes) -> None:
        curves, also = _curves(fit, columns, typical_places(steps, x[:, column])), []
        if not brush.asked("no_points"):
            cloud(axes, scale.place(x[:, column]), y, DATA)
            also = [_within_sight(observed(fit))]
        _draw(axes, fit, scale, steps, curves)
        show_range(axes, curves, also, observed(fit))

    return draw


def _within_sight(y: Floats) -> Floats:
    """Quantiles suit a y with wild values, which would flatten the curves."""
    low, high = np.quantile(y, [0.01, 0.99])
    return y[abs(y - (low + high) / 2) <= 1.5 * (high - low)] if high > low else y


def _profile(
    fit: Fit, brush: Brush, column: int, steps: Floats, columns: Columns, axes: Axes
) -> None:
    scale, values = Scale.of(fit, column), regressor(fit, column)
    columns = {name: np.where(columns["extrapolated"], np.nan, it) for name, it in columns.items()}
    curves = _curves(fit, columns, typical_places(steps, values))
    if not scale.levels:
        brush.rug(axes, scale.place(values))
    _draw(axes, fit, scale, steps, curves)
    show_range(axes, curves, [], observed(fit))


def _curves(fit: Fit, columns: Columns, typical: Rows) -> list[Curve]:
    assert isinstance(fit.estimator, Quantiles)
    return [Curve(columns, name, level_of(fit), typical) for name in fit.estimator.curve_names]


def _draw(axes: Axes, fit: Fit, scale: Scale, steps: Floats, curves: Sequence[Curve]) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    shades, along = LinearSegmentedColormap.from_list("", _COLOURS), scale.place(steps)
    named = np.linspace(0, len(curves) - 1, _MOST_NAMED).round()
    for place, curve in enumerate(curves):
        level = curve.name.removeprefix("q_")
        colour, label = shades(float(level)), f"quantile {level}" * (place in named)
        style = "o" if scale.levels else "-"
        axes.plot(along, curve.columns[curve.name], style, color=colour, lw=1.6, label=label)
        for low, high, text, _ in curve.bands():
            key = text * (curve is curves[-1])
            if scale.levels:
                axes.vlines(along, low, high, color=colour, alpha=0.3, lw=6, label=key)
            else:
                axes.fill_between(along, low, high, color=colour, alpha=0.2, lw=0, label=key)
    scale.mark(axes)
    axes.set_ylabel(literal(response_of(fit.design), 40))
