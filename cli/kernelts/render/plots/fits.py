"""The panels of a fitted function: a curve, a surface, or a profile along each regressor."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Floats
from kernelts.render.plots.figure import BLANK, DATA, Layout, Panel, literal, wrapped
from kernelts.render.plots.marks import Curve, Scale, cloud, level_of, response_of, rug, show_range
from kernelts.render.plots.surface import surface_panels
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PROFILES = 24
_PROFILE_POINTS = 80
_LEVEL_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def smoother_panels(fit: Fit) -> Layout:
    return (
        _one_sided_panels(fit) if fit.estimator.is_one_sided else fit_panels(fit, as_surface=True)
    )


def fit_panels(fit: Fit, *, as_surface: bool = False) -> Layout:
    """`as_surface` suits a smoother, whose joint shape in a few regressors is the result."""
    names, discrete = fit.sample.names, fit.design.x.labels
    if len(names) == 1 and not discrete:
        return _curve_panels(fit, 0, None)
    if as_surface and len(names) == 2 and not discrete:
        return surface_panels(fit)
    if as_surface and len(names) == 2 and len(discrete) == 1:
        [column] = discrete
        if len(fit.sample.variables[column].codes) <= len(_LEVEL_COLOURS):
            return _curve_panels(fit, 1 - column, column)
    rows = profile_panels(fit, with_slopes=as_surface)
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


def _curve_panels(fit: Fit, column: int, discrete: int | None) -> Layout:
    """The data and the curve, for each level of the `discrete` regressor if there is one."""
    x, y = fit.sample.x[fit.sample.used], fit.sample.y[fit.sample.used]
    scale, curves = Scale.of(fit, column), []
    levels = {0.0: ""} if discrete is None else Scale.of(fit, discrete).levels or {}
    count = int(np.clip(15 * fit.record["effective_df"], 300, 3000))
    for code, label in levels.items():
        rows = slice(None) if discrete is None else x[:, discrete] == code
        points = np.full((count, x.shape[1]), float(code))
        points[:, column] = np.linspace(x[rows, column].min(), x[rows, column].max(), count)
        curves.append((label, rows, scale.place(points[:, column]), _within_data(fit, points)))

    def draw(name: str, axes: Axes) -> None:
        drawn = []
        if name != "predicted":
            axes.axhline(0, color=DATA, lw=0.6)
        for (label, rows, along, columns), colour in zip(curves, _LEVEL_COLOURS, strict=False):
            curve = Curve(columns, name, level_of(fit))
            if name == "predicted":
                cloud(
                    axes,
                    scale.place(x[rows, column]),
                    y[rows],
                    DATA if discrete is None else colour,
                )
            if discrete is None:
                curve.draw(axes, along)
            else:
                text = literal(f"{fit.design.shown(fit.sample.names[discrete])} = {label}", 30)
                # A legend hides a label that starts with an underscore.
                curve.draw(axes, along, colour, f" {text}", has_key=label == curves[-1][0])
            drawn.append(curve)
        show_range(axes, drawn, [y] if name == "predicted" else [np.zeros(1)])
        scale.mark(axes)
        axes.set_ylabel(_label(fit, name))

    return [[Panel(partial(draw, name))] for name in ("predicted", *_slopes(fit, column))]


def _one_sided_panels(fit: Fit) -> Layout:
    """Each fitted value has its own past, so there is no one curve to draw between the rows."""
    sample = fit.sample
    along, scale = sample.x[sample.used, 0], Scale.of(fit, 0)
    breaks = np.cumsum(sample.unit_sizes)[:-1]
    if len(sample.names) > 1 or (np.delete(np.diff(along), breaks - 1) < 0).any():
        along, scale = np.arange(1.0, len(along) + 1), Scale("row, in time order")
    step = -(-len(along) // 5000)

    def drawn(values: Floats) -> Floats:
        return np.insert(values, breaks, np.nan)[::step]

    every = columns_at_rows(fit)
    columns = {name: drawn(values) for name, values in every.items()}

    def draw(name: str, axes: Axes) -> None:
        curve, y = Curve(columns, name, level_of(fit)), sample.y[sample.used]
        if name == "predicted":
            cloud(axes, scale.place(along), y)
        curve.draw(axes, drawn(scale.place(along)))
        show_range(axes, [curve], [y] * (name == "predicted"))
        scale.mark(axes)
        axes.set_ylabel(_label(fit, name) if name == "predicted" else literal(name))

    slopes = [name for column in range(len(sample.names)) for name in _slopes(fit, column)]
    return [[Panel(partial(draw, name))] for name in ("predicted", *slopes)]


def columns_at_rows(fit: Fit) -> dict[str, Floats]:
    """Those of the rows used, named as predictions are."""
    return {"predicted": fit.used("fitted"), **{name: fit.used(name) for name in fit.columns}}


def profiles(
    fit: Fit, count: int, *, with_bands: bool = False
) -> list[tuple[Floats, dict[str, Floats]]]:
    """Steps along each of the first regressors, and the results with the others typical."""
    x = fit.sample.x[fit.sample.used]
    steps = [_steps(fit, x[:, column], column) for column in range(count)]
    ends = np.cumsum([0, *map(len, steps)])
    typical = [_typical(fit, x[:, column], column) for column in range(x.shape[1])]
    points = np.tile(typical, (ends[-1], 1))
    for column, own in enumerate(steps):
        points[ends[column] : ends[column + 1], column] = own
    whole = fit.predict(points, with_bands=with_bands)
    parts = [
        {name: values[start:stop] for name, values in whole.items()}
        for start, stop in pairwise(ends)
    ]
    return list(zip(steps, parts, strict=True))


def profile_panels(
    fit: Fit,
    *,
    with_slopes: bool = False,
    with_bands: bool = False,
    most: int = MOST_PROFILES,
) -> Layout:
    """A row for the mean and each derivative, with the other regressors held at typical values."""
    x = fit.sample.x[fit.sample.used]
    steps, parts = zip(*profiles(fit, min(x.shape[1], most), with_bands=with_bands), strict=True)
    means = [Curve(columns) for columns in parts]

    def draw(column: int, name: str, axes: Axes) -> None:
        scale, curve = Scale.of(fit, column), Curve(parts[column], name, level_of(fit))
        if len(steps[column]) == 2 and not scale.levels and not scale.times:
            scale = Scale(scale.name, levels={own: f"{own:g}" for own in steps[column]})
        if scale.levels:
            curve.draw_points(axes, steps[column])
        else:
            curve.draw(axes, scale.place(steps[column]))
            rug(axes, scale.place(x[:, column]))
        is_mean = name == "predicted"
        show_range(axes, means if is_mean else [curve], [] if is_mean else [np.zeros(1)])
        scale.mark(axes)
        axes.set_ylabel(_label(fit, name))

    layout = [[Panel(partial(draw, column, "predicted")) for column in range(len(steps))]]
    if x.shape[1] > 1:
        note = "others at typical values"
        note += f"; first {most} of {x.shape[1]}" * (x.shape[1] > most)
        layout[0][0] = replace(layout[0][0], title=note)
    slopes = [_slopes(fit, column) if with_slopes else [] for column in range(len(steps))]
    for order in range(max(map(len, slopes))):
        layout.append(
            [
                Panel(partial(draw, at, own[order])) if own else BLANK
                for at, own in enumerate(slopes)
            ]
        )
    return layout


def _is_discrete(fit: Fit, values: Floats, column: int) -> bool:
    return (
        column in fit.design.x.labels or np.isin(values, (values.min(), values.max())).all().item()
    )


def _steps(fit: Fit, values: Floats, column: int) -> Floats:
    if _is_discrete(fit, values, column):
        return np.unique(values)
    return np.linspace(values.min(), values.max(), _PROFILE_POINTS)


def _typical(fit: Fit, values: Floats, column: int) -> float:
    """The median, or the commonest level."""
    if not _is_discrete(fit, values, column):
        return float(np.median(values))
    levels, counts = np.unique(values, return_counts=True)
    return float(levels[counts.argmax()])
