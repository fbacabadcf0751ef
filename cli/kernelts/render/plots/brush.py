"""Draws the rows and chooses the terms as the options say."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelts.base.options import refuse_unused
from kernelts.base.types import Floats
from kernelts.design.chosen import chosen_terms
from kernelts.render.plots.figure import ACCENT, DATA
from kernelts.render.plots.marks import cloud, rug
from kernelts.render.plots.options import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Its multiples fill an interval evenly.
_GOLDEN = (5**0.5 - 1) / 2
_USERS = {
    "plot_terms": "a fit's curves and effects",
    "plot_against": "the rows' own effects, which krls and smooth with --derivative have",
    "bins": "a curve of the mean, or the rows' own effects",
    "no_points": "a plot that shows the rows",
}


def refuse_any(options: Drawing, unused: Collection[str]) -> None:
    for name, users in _USERS.items():
        if name in options.given and name in unused:
            refuse_unused(name, "this plot", users)


@dataclass
class Brush:
    options: Drawing
    # The options that some panel has had a use for.
    heeded: set[str] = field(default_factory=set)

    def asked(self, name: str) -> Any:
        """An option's value, for a panel that follows it."""
        self.heeded.add(name)
        return getattr(self.options, name)

    def check_all_heeded(self) -> None:
        refuse_any(self.options, _USERS.keys() - self.heeded)

    def terms(self, names: Sequence[str]) -> list[str]:
        wanted = self.asked("plot_terms")
        return chosen_terms(wanted, names, "--plot-terms") if wanted else list(names)

    def rows(
        self,
        axes: Axes,
        x: Floats,
        y: Floats,
        weights: Floats | None,
        colour: str = DATA,
        *,
        spread: float = 0,
    ) -> list[Floats]:
        """Draws the points and the binned means, and gives the heights of what it drew. The points
        of a level may be `spread` sideways over some width."""
        points = [] if self.asked("no_points") else [y]
        if points:
            cloud(axes, x + spread * (np.arange(len(x)) * _GOLDEN % 1 - 0.5), y, colour)
        return points + self.means(axes, x, y, weights, ACCENT if colour == DATA else colour)

    def means(
        self, axes: Axes, x: Floats, y: Floats, weights: Floats | None, colour: str = ACCENT
    ) -> list[Floats]:
        if not (count := self.asked("bins")):
            return []
        along, means, _ = binned(x, y, weights, count)
        label = "means of quantile bins" * (colour == ACCENT)
        axes.plot(
            along, means, "o", color=colour, ms=5, mec="white", mew=0.6, label=label, zorder=3
        )
        return [means]

    def rug(self, axes: Axes, x: Floats) -> None:
        if not self.asked("no_points"):
            rug(axes, x)


def binned(
    x: Floats, y: Floats, weights: Floats | None, count: int
) -> tuple[Floats, Floats, Floats]:
    """The means of x and y in quantile bins, and each bin's weight. Ties share a bin."""
    known = np.isfinite(y)
    x, y, weights = x[known], y[known], np.ones(known.sum()) if weights is None else weights[known]
    distinct, places = np.unique(x, return_inverse=True)
    if len(distinct) > count:
        shares = np.bincount(places, weights) / weights.sum()
        places = (count * (np.cumsum(shares) - shares / 2)).astype(np.int64)[places]
    totals, of_x, of_y = np.array([np.bincount(places, weights * own) for own in (1, x, y)])
    filled = totals > 0
    return of_x[filled] / totals[filled], of_y[filled] / totals[filled], totals[filled]
