"""A regression discontinuity: binned means, each side's fit and the jump; and its checks."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelts.base.types import Floats, Record
from kernelts.estimators.discontinuity import Discontinuity
from kernelts.render.plots.brush import Brush, binned
from kernelts.render.plots.figure import ACCENT, DATA, INK, Layout, Panel, literal
from kernelts.render.plots.marks import Scale, level_of, regressor, response_of, weights_of
from kernelts.render.text import figure, p_figure
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The bins on each side are about the root of its rows, within these limits.
_FEWEST_BINS, _MOST_BINS = 10, 30
# Up to so many rows, each value of the running variable is a bin.
_FEW_ROWS = 200
# The share of the rows at each end that the histogram leaves out, since they may lie far away.
_TAIL = 0.005


def discontinuity_panels(fit: Fit, brush: Brush) -> Layout:
    record, estimator = fit.record, _estimator(fit)
    name = "effect" if estimator.is_fuzzy else "kink" if estimator.kink else "jump"
    estimate, lower, upper = (figure(record[key]) for key in ("estimate", "lower", "upper"))
    main = Panel(partial(_jump, fit, brush), f"{name} {estimate} [{lower}, {upper}]")
    if not record["checks"]:
        return [[main]]
    density, *others = record["checks"]
    tested = "not tested" if "note" in density else f"p-value {p_figure(density['p_value'])}"
    widths = [own for own in others if own["check"] == "bandwidth" and "note" not in own]
    return [
        [main],
        [
            Panel(partial(_density, fit, density), f"density: {tested}", is_aside=True),
            Panel(partial(_bandwidths, fit, widths, name), "other bandwidths", is_aside=True),
        ],
    ]


def _estimator(fit: Fit) -> Discontinuity:
    assert isinstance(fit.estimator, Discontinuity)
    return fit.estimator


def _net_of_controls(fit: Fit) -> Floats:
    y = fit.sample.y[fit.sample.used]
    for own in fit.record["control_slopes"]:
        values = fit.sample.every_x[fit.sample.used, own["column"]]
        values = values if own["code"] is None else values == own["code"]
        y = y - own["coefficient"] * (values - own["mean"])
    return y


def _jump(fit: Fit, brush: Brush, axes: Axes) -> None:
    record, estimator, scale = fit.record, _estimator(fit), Scale.of(fit, 0)
    x, y, weights, cutoff = (
        regressor(fit, 0),
        _net_of_controls(fit),
        weights_of(fit),
        estimator.cutoff,
    )
    is_outside = abs(x - cutoff) >= estimator.donut
    shows_means = not brush.asked("no_points") or brush.asked("bins")
    heights, ends = [], []
    for side, sign, polynomial in zip(
        ("left", "right"), (-1, 1), record["polynomials"], strict=True
    ):
        rows = is_outside & ((x >= cutoff) == (sign > 0))
        if shows_means and rows.any():
            usual = int(np.clip(np.sqrt(rows.sum()), _FEWEST_BINS, _MOST_BINS))
            usual = len(x) if len(x) <= _FEW_ROWS else usual
            own = None if weights is None else weights[rows]
            along, means, _ = binned(x[rows], y[rows], own, brush.asked("bins") or usual)
            axes.plot(scale.place(along), means, "o", color=DATA, ms=4, label="binned means")
        shares = sign * np.linspace(0, 1, 100)
        offsets = shares * min(record[f"h_{side}"], (sign * (x - cutoff)).max())
        curve = np.polynomial.polynomial.polyval(shares, polynomial)
        label = "fit within the bandwidth"
        axes.plot(scale.place(cutoff + offsets), curve, color=INK, lw=1.8, label=label)
        heights.append(curve[0])
        ends.append(cutoff + offsets[-1])
    low, high = scale.place(np.array(ends))
    axes.axvspan(low, high, color=INK, alpha=0.06, lw=0)
    at = _mark_cutoff(axes, scale, cutoff)
    if not estimator.kink:
        axes.plot([at, at], heights, color=ACCENT, lw=2.5, solid_capstyle="butt", label="jump")
    net = ", net of controls" * bool(record["control_slopes"])
    axes.set_ylabel(literal(response_of(fit.design) + net))


def _mark_cutoff(axes: Axes, scale: Scale, cutoff: float) -> float:
    at = float(scale.place(np.array(cutoff)))
    axes.axvline(at, color=DATA, lw=0.7, ls=":")
    scale.mark(axes)
    return at


def _density(fit: Fit, test: Record, axes: Axes) -> None:
    """No bar of the histogram straddles the cutoff, or parts a grid of values unevenly."""
    x, scale, cutoff = fit.sample.x[:, 0], Scale.of(fit, 0), _estimator(fit).cutoff
    x = np.sort(x[~np.isnan(x)]) - cutoff
    low, high = np.quantile(x, (_TAIL, 1 - _TAIL), method="nearest")
    low, high = min(low, x[x < 0][-1]), max(high, x[x >= 0][0])
    steps, width = np.diff(np.unique(x)), (high - low) / np.clip(np.sqrt(len(x)), 10, 60)
    step = np.median(steps)
    width = step * np.ceil(width / step)
    edges = width * np.arange(np.floor(low / width), np.floor(high / width) + 2)
    # A value on an edge belongs to the right of it, whatever the rounding.
    counts = np.diff(np.searchsorted(x, edges - 1e-6 * step * (edges != 0)))
    axes.stairs(
        counts / (len(x) * width), scale.place(cutoff + edges), fill=True, color=DATA, alpha=0.3
    )
    _mark_cutoff(axes, scale, cutoff)
    if "note" not in test:
        places = scale.place(cutoff + np.array([-0.25, 0.25]) * width)
        style: Any = {"fmt": "o", "color": INK, "ms": 4}
        axes.errorbar(places, test["densities"], test["density_margins"], **style)
    axes.set_ylim(bottom=0)
    axes.set_ylabel("density")


def _bandwidths(fit: Fit, rows: list[Record], name: str, axes: Axes) -> None:
    keys = ("h_left", "h_right", "estimate", "lower", "upper")
    left, right, estimates, lower, upper = np.array([[row[key] for row in rows] for key in keys])
    is_common = (left == right).all()
    along = left if is_common else np.array([row["multiple"] for row in rows])
    is_bounded, is_main = np.isfinite(lower), np.array([row["multiple"] == 1 for row in rows])
    label = f"{100 * level_of(fit):.10g}% robust interval"
    ends = along[is_bounded], lower[is_bounded], upper[is_bounded]
    axes.vlines(*ends, color=INK, alpha=0.45, lw=3, label=label)
    axes.scatter(along, estimates, 20, np.where(is_main, ACCENT, INK), zorder=3)
    for place in along[~is_bounded]:
        axes.axvline(place, color=INK, alpha=0.45, lw=3)
    axes.axhline(0, color=DATA, lw=0.7, ls=":")
    unit = f", in {fit.design.time_unit}s" * (0 in fit.design.dates)
    axes.set_xlabel(f"bandwidth{unit}" if is_common else "multiple of the bandwidths")
    axes.set_ylabel(name)
