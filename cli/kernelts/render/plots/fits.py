"""The panels of a fitted function: a curve, a surface, or a profile along each regressor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Floats
from kernelts.design.sample import AVERAGE
from kernelts.render.plots.brush import Brush
from kernelts.render.plots.figure import BLANK, DATA, Layout, Panel, literal, wrapped
from kernelts.render.plots.marks import (
    Curve,
    Scale,
    is_discrete,
    level_of,
    observed,
    regressor,
    response_of,
    show_range,
    typical_places,
    weights_of,
)
from kernelts.render.plots.surface import surface_panels
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PROFILES = 24
_PROFILE_POINTS = 80
_LEVEL_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def smoother_panels(fit: Fit, brush: Brush) -> Layout:
    if fit.estimator.is_one_sided:
        slopes = [name for at in range(len(fit.sample.names)) for name in _slopes(fit, at)]
        labels = {"predicted": _label(fit, "predicted")} | {name: literal(name) for name in slopes}
        return one_sided_panels(fit, brush, labels)
    return fit_panels(fit, brush, as_surface=True)


def fit_panels(fit: Fit, brush: Brush, *, as_surface: bool = False) -> Layout:
    """`as_surface` suits a smoother, whose joint shape in a few regressors is the result."""
    names, discrete = fit.sample.names, fit.design.x.labels
    chosen = [names.index(name) for name in brush.terms(names)]
    is_pair = as_surface and len(names) == len(chosen) == 2
    if len(names) == 1 and not discrete:
        return _curve_panels(fit, brush, 0, None)
    if is_pair and not discrete and not brush.options.bins:
        return surface_panels(fit, brush)
    if is_pair and len(discrete) == 1:
        [column] = discrete
        if len(fit.sample.variables[column].codes) <= len(_LEVEL_COLOURS):
            return _curve_panels(fit, brush, 1 - column, column)
    rows = profile_panels(fit, brush, chosen, with_slopes=as_surface)
    return wrapped(rows[0]) if len(rows) == 1 else [row[:6] for row in rows]


def _slopes(fit: Fit, column: int) -> list[str]:
    name = fit.sample.names[column]
    columns = fit.estimator.columns(fit.sample.variables, at_new_rows=True)
    return [own for own in (f"d_{name}", f"d2_{name}") if own in columns]


def _label(fit: Fit, name: str) -> str:
    if name == "predicted":
        return literal(response_of(fit.design), 40)
    order, term = name.split("_", 1)
    if order == "d2":
        return "second derivative"
    is_date = fit.sample.names.index(term) in fit.design.dates
    return f"slope per {fit.design.time_unit}" if is_date else "slope"


def _within_data(fit: Fit, x: Floats) -> dict[str, Floats]:
    columns = fit.predict(x)
    return {name: np.where(columns["extrapolated"], np.nan, own) for name, own in columns.items()}


def _curve_panels(fit: Fit, brush: Brush, column: int, discrete: int | None) -> Layout:
    """The data and the curve, for each level of the `discrete` regressor if there is one."""
    x, y, weights = fit.sample.x[fit.sample.used], observed(fit), weights_of(fit)
    scale, curves = Scale.of(fit, column), []
    levels = {0.0: ""} if discrete is None else Scale.of(fit, discrete).levels or {}
    count = int(np.clip(15 * fit.record["effective_df"], 300, 3000))
    for code, label in levels.items():
        rows = slice(None) if discrete is None else x[:, discrete] == code
        points = np.full((count, x.shape[1]), float(code))
        points[:, column] = np.linspace(x[rows, column].min(), x[rows, column].max(), count)
        curves.append((label, rows, scale.place(points[:, column]), _within_data(fit, points)))

    def draw(name: str, axes: Axes) -> None:
        drawn, also = [], [np.zeros(1)] * (name != "predicted")
        if name != "predicted":
            axes.axhline(0, color=DATA, lw=0.6)
        for (label, rows, along, columns), colour in zip(curves, _LEVEL_COLOURS, strict=False):
            places = scale.place(x[rows, column])
            curve = Curve(columns, name, level_of(fit), typical_places(along, places))
            if name == "predicted":
                own = None if weights is None else weights[rows]
                also += brush.rows(axes, places, y[rows], own, DATA if discrete is None else colour)
            if discrete is None:
                curve.draw(axes, along)
            else:
                text = literal(f"{fit.design.shown(fit.sample.names[discrete])} = {label}", 30)
                # A legend hides a label that starts with an underscore.
                curve.draw(axes, along, colour, f" {text}", has_key=label == curves[-1][0])
            drawn.append(curve)
        show_range(axes, drawn, also, y if name == "predicted" else None)
        scale.mark(axes)
        axes.set_ylabel(_label(fit, name))

    return [[Panel(partial(draw, name))] for name in ("predicted", *_slopes(fit, column))]


def one_sided_panels(fit: Fit, brush: Brush, labels: Mapping[str, str]) -> Layout:
    """Each fitted value has its own past, so there is no one curve to draw between the rows."""
    sample = fit.sample
    along, scale = sample.x[sample.used, 0], Scale.of(fit, 0)
    breaks = np.cumsum(sample.unit_sizes)[:-1]
    if (
        len(sample.names) - fit.design.n_linear > 1
        or (np.delete(np.diff(along), breaks - 1) < 0).any()
    ):
        along, scale = np.arange(1.0, len(along) + 1), Scale("row, in time order")
    step = -(-len(along) // 5000)

    def drawn(values: Floats) -> Floats:
        return np.insert(values, breaks, np.nan)[::step]

    every = columns_at_rows(fit)
    columns = {name: drawn(values) for name, values in every.items()}

    def draw(name: str, axes: Axes) -> None:
        curve, y, is_mean = Curve(columns, name, level_of(fit)), observed(fit), name == "predicted"
        also = brush.rows(axes, scale.place(along), y, weights_of(fit)) if is_mean else []
        curve.draw(axes, drawn(scale.place(along)))
        show_range(axes, [curve], also, y if is_mean else None)
        scale.mark(axes)
        axes.set_ylabel(labels[name])

    return [[Panel(partial(draw, name))] for name in labels]


def columns_at_rows(fit: Fit) -> dict[str, Floats]:
    """Those of the rows used, named as predictions are."""
    return {"predicted": fit.used("fitted"), **{name: fit.used(name) for name in fit.columns}}


def profiles(
    fit: Fit, columns: Sequence[int], *, with_bands: bool = False
) -> list[tuple[Floats, dict[str, Floats]]]:
    """Steps along each of these regressors, and the results with the others typical."""
    if not columns:
        return []
    x = fit.sample.x[fit.sample.used]
    steps = [_steps(fit, x[:, column], column) for column in columns]
    ends = np.cumsum([0, *map(len, steps)])
    typical = [_typical(fit, x[:, column], column) for column in range(x.shape[1])]
    points = np.tile(typical, (ends[-1], 1))
    for place, column in enumerate(columns):
        points[ends[place] : ends[place + 1], column] = steps[place]
    whole = fit.predict(points, with_bands=with_bands)
    parts = [
        {name: values[start:stop] for name, values in whole.items()}
        for start, stop in pairwise(ends)
    ]
    return list(zip(steps, parts, strict=True))


def draw_profile(axes: Axes, scale: Scale, steps: Floats, curve: Curve) -> None:
    if scale.levels:
        curve.draw_points(axes, steps)
    else:
        curve.draw(axes, scale.place(steps))


def profile_panels(
    fit: Fit,
    brush: Brush,
    columns: Sequence[int],
    *,
    with_slopes: bool = False,
    with_bands: bool = False,
    most: int = MOST_PROFILES,
) -> Layout:
    """A row for the mean and each derivative, with the other regressors held at typical values."""
    shown = columns[:most]
    steps, parts = zip(*profiles(fit, shown, with_bands=with_bands), strict=True)
    values = [regressor(fit, column) for column in shown]
    means = [
        Curve(own, "predicted", level_of(fit), typical_places(along, rows))
        for own, along, rows in zip(parts, steps, values, strict=True)
    ]

    def draw(place: int, name: str, axes: Axes) -> None:
        scale, curve = Scale.of(fit, shown[place]), replace(means[place], name=name)
        draw_profile(axes, scale, steps[place], curve)
        if not scale.levels:
            brush.rug(axes, scale.place(values[place]))
        if name == "predicted":
            moved = moved_rows(fit, shown[place], steps[place], curve)
            also = brush.means(axes, scale.place(values[place]), moved, weights_of(fit))
            show_range(axes, means, also, observed(fit))
        else:
            show_range(axes, [curve], [np.zeros(1)])
        scale.mark(axes)
        axes.set_ylabel(_label(fit, name))

    layout = [[Panel(partial(draw, place, "predicted")) for place in range(len(shown))]]
    if len(fit.sample.names) > 1:
        note = "others at typical values"
        note += f"; first {most} of {len(columns)}" * (len(columns) > most)
        layout[0][0] = replace(layout[0][0], title=note)
    slopes = [_slopes(fit, column) if with_slopes else [] for column in shown]
    for order in range(max(map(len, slopes))):
        layout.append(
            [
                Panel(partial(draw, at, own[order])) if own else BLANK
                for at, own in enumerate(slopes)
            ]
        )
    return layout


def moved_rows(fit: Fit, column: int, steps: Floats, profile: Curve) -> Floats:
    """y net of the other terms: each row's residual, set on the profile."""
    on_curve = np.interp(regressor(fit, column), steps, profile.columns["predicted"])
    return fit.used("residual") + on_curve


def _is_discrete(fit: Fit, values: Floats, column: int) -> bool:
    return column in fit.design.x.labels or is_discrete(values)


def _steps(fit: Fit, values: Floats, column: int) -> Floats:
    if _is_discrete(fit, values, column):
        return np.unique(values)
    return np.linspace(values.min(), values.max(), _PROFILE_POINTS)


def _typical(fit: Fit, values: Floats, column: int) -> float:
    """The median, or the commonest level. A term that enters linearly is averaged."""
    if column >= len(fit.sample.names) - fit.design.n_linear:
        return AVERAGE
    if not _is_discrete(fit, values, column):
        return float(np.median(values))
    levels, counts = np.unique(values, return_counts=True)
    return float(levels[counts.argmax()])
