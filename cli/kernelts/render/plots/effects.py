"""The panels of KRLS: average effects, the spread of the pointwise ones, and profiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelts.base.errors import DataError
from kernelts.base.names import with_labels
from kernelts.render.plots.figure import ACCENT, DATA, INK, Layout, Panel, literal, wrapped
from kernelts.render.plots.fits import profile_panels
from kernelts.render.plots.marks import level_of
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS = 16


def krls_panels(fit: Fit) -> Layout:
    effects = fit.record["effects"]
    shown = effects[:_MOST_TERMS]
    title = "average effects" + f": first {len(shown)} of {len(effects)}" * (shown != effects)
    averages = Panel(partial(draw_estimates, shown, fit), title)
    spreads = [Panel(partial(_histogram, fit, effect)) for effect in shown]
    try:
        profiles = profile_panels(fit, with_bands=True, most=_MOST_TERMS)[0]
    except DataError:
        # Bands at so many points can be beyond the solver or the memory of a very large fit.
        profiles = profile_panels(fit, most=_MOST_TERMS)[0]
    width = len(spreads) if len(spreads) <= 5 else 4
    return [[averages], *wrapped(spreads, width), *wrapped(profiles, width)]


def draw_estimates(rows: Sequence[Mapping[str, Any]], fit: Fit, axes: Axes) -> None:
    """Each row has a `term`, an `estimate`, `lower` and `upper`, and perhaps `debiased`."""

    def column(key: str) -> Any:
        return np.array([row[key] for row in rows], np.float64)

    places = np.arange(len(rows))
    axes.axvline(0, color=DATA, lw=0.6)
    label = f"{100 * level_of(fit):.10g}% interval"
    axes.hlines(places, column("lower"), column("upper"), color=INK, lw=1.6, label=label)
    if "debiased" in rows[0]:
        axes.plot(column("debiased"), places, "o", color=INK, ms=5, label="debiased effect")
    axes.plot(column("estimate"), places, "D", color=ACCENT, ms=4, label="estimate")
    # A long label gives way, so that the level after it shows.
    labels = {name: literal(own, 30) for name, own in fit.design.variable_labels.items()}
    names = [literal(with_labels(row["term"], labels), 48 if labels else 24) for row in rows]
    axes.set_yticks(places, names)
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _histogram(fit: Fit, effect: Mapping[str, Any], axes: Axes) -> None:
    values = fit.used(f"d_{effect['term']}")
    is_constant = np.ptp(values) <= 1e-9 * abs(values).max()
    counts, edges = np.histogram(values[:1] if is_constant else values, 30)
    axes.stairs(len(values) * counts / counts.sum(), edges, fill=True, color=INK, alpha=0.5)
    axes.axvline(0, color=DATA, lw=0.6)
    axes.axvline(effect["estimate"], color=ACCENT, lw=1.2)
    axes.locator_params("x", nbins=5)
    axes.set(
        xlabel=literal(f"pointwise effect of {fit.design.shown(effect['term'])}", 44), ylabel="rows"
    )
