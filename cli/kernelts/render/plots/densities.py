"""Densities, with all the groups in the same panels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelts.base.errors import counted
from kernelts.base.execution import Execution
from kernelts.base.types import Floats
from kernelts.estimators.density import Density
from kernelts.estimators.fit import Model
from kernelts.render.plots.brush import Brush
from kernelts.render.plots.figure import INK, MOST_PANELS, Panel, Plot, literal, wrapped
from kernelts.render.plots.marks import Curve, Scale, cloud, level_of, regressor, weights_of
from kernelts.workflows.study import Fit, Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS, _STEPS_OF_PAIRS = 500, 120
# In bandwidths, how far beyond the rows a density is drawn.
_MARGIN = 3
# A long tail is in view as far as this share of the rows, and then a part of the bulk's width.
_TAIL, _BEYOND_BULK = 0.005, 0.25
# In multiples of the highest density. Beside a heap a band may flare.
_ROOM_FOR_BANDS = 1.8
# The shares of the rows inside each contour.
_OF_ONE, _OF_GROUPS = (0.99, 0.9, 0.75, 0.5, 0.25), (0.9, 0.5)
_MOST_POINTS, _MOST_HUES = 1_500, 10


def density_plot(study: Study, brush: Brush) -> Plot:
    design, fits, title = study.design, study.fits[:MOST_PANELS], study.report.title
    if design.groups.columns:
        title += f", by {', '.join(design.groups.columns)}"
    if len(fits) < len(study.fits):
        title += f" (the first {len(fits)} of {counted(len(study.fits), 'group')})"
    if len(design.names) == 1:
        return Plot([[Panel(partial(_curves, fits, brush))]], title)
    pairs = combinations(range(len(design.names)), 2)
    return Plot(wrapped([Panel(partial(_contours, fits, brush, own)) for own in pairs]), title)


def _styles(fits: Sequence[Fit]) -> list[tuple[Any, str]]:
    """A colour and a label for each. Many groups go from dark to light, and only some are named."""
    from matplotlib import colormaps

    groups, count = fits[0].design.groups, len(fits)
    if not groups.columns:
        return [(INK, "")]
    # A legend leaves out a label that begins with an underscore.
    names = [literal(" " + ", ".join(groups.keys[fit.group]), 30) for fit in fits]
    if count <= _MOST_HUES:
        return [(f"C{place}", name) for place, name in enumerate(names)]
    named = np.linspace(0, count - 1, _MOST_HUES).round()
    shades = colormaps["viridis"](np.linspace(0, 0.9, count))
    return [(tuple(shades[at]), name * (at in named)) for at, name in enumerate(names)]


def _density_of(fit: Fit) -> Density:
    assert isinstance(fit.estimator, Density)
    return fit.estimator


def _ranges(fits: Sequence[Fit], column: int) -> tuple[Floats, Floats]:
    """The range in which the densities are drawn, and the part of it that is in view."""
    wholes, views = [], []
    for fit in fits:
        x, margin = regressor(fit, column), _MARGIN * fit.record["bandwidth"][column]
        bulk = np.quantile(x, [_TAIL, 1 - _TAIL], weights=weights_of(fit), method="inverted_cdf")
        wholes.append(whole := np.array([x.min() - margin, x.max() + margin]))
        views.append(
            np.clip(bulk + np.array([-1, 1]) * (_BEYOND_BULK * np.ptp(bulk) + margin), *whole)
        )
    support = _density_of(fits[0]).support
    low, high = support[column] if support else (None, None)
    whole, view = (np.clip([np.min(own), np.max(own)], low, high) for own in (wholes, views))
    return whole, view


def _curves(fits: Sequence[Fit], brush: Brush, axes: Axes) -> None:
    scale, (whole, view) = Scale.of(fits[0], 0), _ranges(fits, 0)
    peak = 0.0
    for fit, (colour, label) in zip(fits, _styles(fits), strict=True):
        ranges = (whole, view, *_ranges([fit], 0))
        steps = np.unique([np.linspace(low, high, _STEPS) for low, high in ranges])
        columns = dict(fit.predict(steps[:, None]))
        columns["predicted"] = columns.pop("density")
        peak = max(peak, columns["predicted"].max())
        if len(fits) > 1:
            columns.pop("debiased", None)
        name = label if fit.design.groups.columns else "density" * ("se" in columns)
        curve = Curve(columns, level=level_of(fit))
        curve.draw(axes, scale.place(steps), colour, name, has_key=fit is fits[-1])
    if len(fits) == 1:
        brush.rug(axes, scale.place(regressor(fits[0], 0)))
    axes.set_xlim(*scale.place(view))
    axes.set_ylim(0, min(axes.get_ylim()[1], _ROOM_FOR_BANDS * peak))
    axes.set_ylabel("density")
    replace(scale, levels=None).mark(axes)


def _of_pair(fit: Fit, pair: Sequence[int], points: Floats) -> Floats:
    """Leaving a variable out of a product kernel integrates it out of the density."""
    whole, weights = _density_of(fit), weights_of(fit)
    estimator = replace(
        whole,
        bandwidth=[fit.record["bandwidth"][at] for at in pair],
        support=whole.support and [whole.support[at] for at in pair],
        bands=False,
    )
    rows = {f"x{place}": regressor(fit, at) for place, at in enumerate(pair, 1)}
    rows |= {} if weights is None else {"weight": weights}
    model = Model(estimator, [fit.sample.variables[at] for at in pair], {}, rows)
    return model.at(points, Execution(fit.threads))["density"]


def _heights(density: Floats, shares: Sequence[float]) -> Floats:
    """Those above which these shares of the mass lie."""
    falling = np.sort(density, axis=None)[::-1]
    return np.asarray(falling[np.searchsorted(falling.cumsum(), falling.sum() * np.array(shares))])


def _contours(fits: Sequence[Fit], brush: Brush, pair: Sequence[int], axes: Axes) -> None:
    from matplotlib.colors import to_rgba

    scales = [replace(Scale.of(fits[0], at), levels=None) for at in pair]
    for fit, (colour, label) in zip(fits, _styles(fits), strict=True):
        views = (_ranges([fit], at)[1] for at in pair)
        steps = [np.linspace(low, high, _STEPS_OF_PAIRS) for low, high in views]
        points = np.stack(np.meshgrid(*steps), axis=-1)
        density = _of_pair(fit, pair, points.reshape(-1, 2)).reshape(points.shape[:2])
        along = [scale.place(own) for scale, own in zip(scales, steps, strict=True)]
        shares = _OF_ONE if len(fits) == 1 else _OF_GROUPS
        for place, (share, height) in enumerate(
            zip(shares, _heights(density, shares), strict=True)
        ):
            if len(fits) == 1:
                axes.contourf(*along, density, [height, np.inf], colors=[to_rgba(colour, 0.17)])
                key: Any = {"color": colour, "alpha": 1 - 0.83 ** (place + 1), "lw": 0}
                axes.fill([], [], label=f"{share:.0%}" + " of the mass" * (not place), **key)
            else:
                style = ("dashed", "solid")[place]
                axes.contour(*along, density, [height], colors=[colour], linestyles=style)
                axes.plot([], [], color="grey", ls=style, label=f"{share:.0%} of the mass")
        axes.plot([], [], color=colour, label=label)
        if not brush.asked("no_points"):
            every = -(-len(fit.sample.used) * len(fits) // _MOST_POINTS)
            x, y = (
                own.place(regressor(fit, at)[::every]) for own, at in zip(scales, pair, strict=True)
            )
            cloud(axes, x, y, "black" if len(fits) == 1 else colour)
    for scale, at, side in zip(scales, pair, "xy", strict=True):
        axes.set(**{f"{side}lim": scale.place(_ranges(fits, at)[1])})
        scale.mark(axes, side)
