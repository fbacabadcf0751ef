"""The panels of a backtest: the forecasts, and their cumulative loss beside the benchmarks'."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kernelts.render.plots.figure import ACCENT, DATA, INK, Layout, Panel, literal
from kernelts.render.plots.marks import Scale, cloud, response_of
from kernelts.workflows.backtest.run import Backtest
from kernelts.workflows.backtest.score import BENCHMARKS, Race

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = dict(zip(("predicted", *BENCHMARKS), (INK, ACCENT, "#009e73", "#cc79a7"), strict=True))
_MOST_POINTS = 4_000


def race_panels(backtest: Backtest, race: Race) -> Layout:
    recipe = backtest.design.recipe
    scale = Scale(
        backtest.design.shown(recipe.time or "row"), backtest.dates, recipe.microseconds_per_unit
    )
    when = scale.place(backtest.times[race.rows])
    response, columns = literal(response_of(backtest.design), 40), race.columns

    def forecasts(axes: Axes) -> None:
        if (np.diff(race.periods) == 0).any():
            # The series of several units would lie on top of one another.
            cloud(axes, columns["predicted"][race.scored], columns["actual"][race.scored])
            axes.axline(
                (centre := float(np.nanmean(columns["predicted"])), centre), slope=1, color=INK
            )
            axes.set(xlabel="forecast", ylabel=response)
            return
        axes.plot(when, columns["actual"], color=DATA, lw=1.2, label="actual")
        axes.plot(when, columns["least_squares"], color=ACCENT, lw=0.7, alpha=0.8)
        axes.plot(when, columns["predicted"], color=INK, lw=1.2)
        scale.mark(axes)
        axes.set_ylabel(response)

    def losses(axes: Axes) -> None:
        totals = {name: np.cumsum(race.errors(name) ** 2) for name in _COLOURS}
        shown = slice(None, None, max(len(race.scored) // _MOST_POINTS, 1))
        for name, total in totals.items():
            label = "model" if name == "predicted" else name.replace("_", " ")
            axes.plot(when[race.scored][shown], total[shown], color=_COLOURS[name], label=label)
        # A hopeless benchmark may leave the panel, so that the close ones can be told apart.
        if len(race.scored) and (ends := sorted(own[-1] for own in totals.values()))[1] > 0:
            top = max(min(ends[-1], 2.5 * ends[1]), totals["predicted"][-1])
            axes.set_ylim(0, 1.05 * top)
        scale.mark(axes)
        axes.set_ylabel("cumulative squared error")

    return [[Panel(forecasts)], [Panel(losses)]]
