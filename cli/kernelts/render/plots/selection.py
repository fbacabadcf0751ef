"""The panels of a choice of bandwidth: the criterion, and the residuals' autocorrelation."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Floats
from kernelts.render.plots.figure import ACCENT, DATA, INK, Layout, Panel, literal, wrapped
from kernelts.render.text import figure
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LAGS = 40


def selection_panels(fit: Fit) -> Layout:
    searched = range(len(fit.sample.names)) if fit.record["curve"] else ()
    panels = [Panel(partial(_criterion, fit, column)) for column in searched]
    return wrapped([*panels, Panel(partial(_autocorrelation, fit))])


def _criterion(fit: Fit, column: int, axes: Axes) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    result, name = fit.record, fit.sample.names[column]
    tried = np.array([bandwidth for bandwidth, _ in result["curve"]])
    values = np.array([value for _, value in result["curve"]])
    chosen, best = result["bandwidth"][column], result["cv_criterion"]
    # Every search tries its upper end, and may probe below its lower one.
    (low, high), widest = result["search_range"], tried[:, column].max()
    walls = (0, 1) if column in fit.design.x.labels else (widest * low / high, widest)
    axes.plot(tried[:, column], values, ".", color=INK, ms=4, alpha=0.7, mew=0, label="tried")
    if tried.shape[1] == 1:
        order = [at for at in np.argsort(tried[:, 0]) if tried[at, 0] >= 0.999 * walls[0]]
        axes.plot(tried[order, 0], values[order], color=INK, lw=1.2)
    axes.plot(chosen, best, "o", color=ACCENT, label="chosen")
    axes.set_title(f"chosen: {figure(chosen)}", loc="right", color=ACCENT)
    for wall in walls:
        axes.axvline(wall, color=DATA, lw=0.9, ls=":", label="ends of the search")
    if column not in fit.design.x.labels:
        axes.set_xscale("log")
        is_narrow = tried[:, column].max() < 100 * tried[:, column].min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    # Tiny bandwidths can give errors so large that they would flatten the rest.
    top = min(values.max(), best + 4 * (np.median(values) - best) + 0.5 * abs(best))
    if top > values.min():
        axes.set_ylim(values.min() - 0.12 * (top - values.min()), top + 0.05 * (top - values.min()))
    axes.set_xlabel(literal(f"bandwidth of {fit.design.shown(name)}"))
    axes.set_ylabel(f"criterion ({fit.estimator.settings()['bandwidth_method']})")


def _autocorrelation(fit: Fit, axes: Axes) -> None:
    residuals, sizes = fit.used("residual"), fit.sample.unit_sizes
    lags = np.arange(1, max(1, min(_MOST_LAGS, max(sizes) // 4)) + 1)
    margin = 1.96 / np.sqrt(len(residuals))
    axes.axhspan(-margin, margin, color=DATA, alpha=0.15, lw=0, label="95% range if independent")
    axes.axhline(0, color=DATA, lw=0.6)
    axes.bar(lags, _correlations(residuals, sizes, len(lags)), 0.5, color=INK)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="lag, in rows", ylabel="residual autocorrelation")
    if not fit.record["curve"]:
        bandwidths = ", ".join(map(figure, fit.record["bandwidth"]))
        axes.set_xlabel(f"lag, in rows, with bandwidth {bandwidths}")


def _correlations(residuals: Floats, sizes: list[int], count: int) -> Floats:
    """Within units, at lags from 1 to `count`."""
    centred, units = residuals - residuals.mean(), np.repeat(np.arange(len(sizes)), sizes)
    sums = [
        centred[lag:] @ (centred[:-lag] * (units[lag:] == units[:-lag]))
        for lag in range(1, count + 1)
    ]
    return np.array(sums, np.float64) / float(centred @ centred or 1.0)
