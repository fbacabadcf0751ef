"""Filled contours of a fit in two regressors, blank where there are no data."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kernelts.base.types import Floats
from kernelts.render.plots.brush import Brush
from kernelts.render.plots.figure import Layout, Panel, literal, wrapped
from kernelts.render.plots.marks import Scale, cloud, response_of
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = 100
_MOST_POINTS = 1_500


def surface_panels(fit: Fit, brush: Brush) -> Layout:
    x = fit.sample.x[fit.sample.used]
    scales = [Scale.of(fit, column) for column in (0, 1)]
    steps = np.linspace(x.min(axis=0), x.max(axis=0), _STEPS).T
    near = _near_data(x)
    columns = fit.predict(np.stack(np.meshgrid(*steps, indexing="ij"), axis=-1)[near])
    shown = x[:: -(-len(x) // _MOST_POINTS)]

    def draw(name: str, label: str, axes: Axes) -> None:
        values = np.full(near.shape, np.nan)
        values[near] = np.where(columns["extrapolated"], np.nan, columns[name])
        along = [scale.place(own) for scale, own in zip(scales, steps, strict=True)]
        if np.isfinite(values).any():
            levels = _levels(values[np.isfinite(values)])
            below, above = np.nanmin(values) < levels[0], np.nanmax(values) > levels[-1]
            extend = ("neither", "min", "max", "both")[int(below) + 2 * int(above)]
            filled = axes.contourf(*along, values.T, levels, extend=extend)
            axes.figure.colorbar(filled, ax=axes, label=literal(label, 40))
        points = [scale.place(own) for scale, own in zip(scales, shown.T, strict=True)]
        if not brush.asked("no_points"):
            cloud(axes, points[0], points[1], "black")
        for scale, side in zip(scales, "xy", strict=True):
            scale.mark(axes, side)

    labels = {"predicted": response_of(fit.design), "se": "standard error"}
    for prefix, words in (("d", "slope in"), ("d2", "second derivative in")):
        labels |= {
            f"{prefix}_{name}": f"{words} {fit.design.shown(name)}" for name in fit.sample.names
        }
    panels = [Panel(partial(draw, *item)) for item in labels.items() if item[0] in columns]
    return wrapped(panels, min(len(panels), 2))


def _levels(values: Floats) -> Floats:
    """Round steps over all but the extremes, which come from the very edge of the data."""
    from matplotlib.ticker import MaxNLocator

    return np.asarray(MaxNLocator(12).tick_values(*np.quantile(values, [0.005, 0.995])))


def _near_data(x: Floats) -> NDArray[np.bool_]:
    """The grid's points within a few typical spacings of a row."""
    low, high = x.min(axis=0), x.max(axis=0)
    cells = np.rint((x - low) / (high - low) * (_STEPS - 1)).astype(np.int64)
    occupied = np.zeros((_STEPS, _STEPS), np.bool_)
    occupied[cells[:, 0], cells[:, 1]] = True
    # A regressor with few values has gaps between them that are no holes in the data.
    gaps = [np.median(np.diff(np.unique(own))) for own in cells.T]
    reach = [int(max(3, min(1.7 / np.sqrt(len(x)), 0.2) * _STEPS, gap / 2 + 1)) for gap in gaps]
    across, up = (np.linspace(-1, 1, 2 * own + 1) for own in reach)
    disc = across[:, None] ** 2 + up**2 <= 1
    windows = sliding_window_view(np.pad(occupied, [(own, own) for own in reach]), disc.shape)
    return np.asarray(np.any(windows, axis=(2, 3), where=disc))
