"""The panels of a backtest: the forecasts, and their cumulative loss beside the benchmarks'."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.backtest.score import BENCHMARKS, Race
from kernelts.design.build import Design
from kernelts.design.terms import Term
from kernelts.models.engine import Floats
from kernelts.output.files import Writer
from kernelts.plots.figure import ACCENT, DATA, INK, Layout, Panel, draw, draw_groups, literal
from kernelts.plots.marks import Scale, cloud

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = dict(zip(("predicted", *BENCHMARKS), (INK, ACCENT, "#009e73", "#cc79a7"), strict=True))
_MOST_POINTS = 4_000


def draw_races(design: Design, races: Mapping[int, Race], title: str, file_format: str) -> Writer:
    groups = design.groups
    if not groups.columns:
        return draw(_panels(design, races[0]), title, file_format)
    each = [
        (", ".join(groups.keys[at]), partial(_panels, design, race)) for at, race in races.items()
    ]
    return draw_groups(each, f"{title}, by {', '.join(groups.columns)}", file_format)


def _panels(design: Design, race: Race) -> Layout:
    scale, when = _times(design, race)
    response, columns = literal(design.response.name, 40), race.columns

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


def _times(design: Design, race: Race) -> tuple[Scale, Floats]:
    evaluator = design.evaluator
    if evaluator.time is None:
        return Scale("row"), (race.rows + 1).astype(np.float64)
    term = Term(evaluator.time)
    scale = Scale(term.name, evaluator.times(term), evaluator.microseconds_per_unit)
    return scale, scale.place(evaluator.values(term)[race.rows])
