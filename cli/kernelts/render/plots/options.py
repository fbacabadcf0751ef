"""The options that say how a plot is drawn."""

import re
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from kernelts.base import values
from kernelts.base.errors import UsageError
from kernelts.base.limits import MAX_BINS
from kernelts.base.options import Options, option

# As text, since only the plot knows whether the axis has numbers or dates. An open end is empty.
Limits: TypeAlias = tuple[str, str]
WANTED_LIMITS = "two ascending numbers or, on an axis of dates, two dates, such as 0,10"
_DATE = re.compile("[0-9]{4}-[0-9]{2}")


def _limits(given: Any) -> Limits:
    is_pair = isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1
    ends = given if is_pair else values.text(given).split(",")
    texts = ["" if end is None else str(end).strip() for end in ends]
    if len(texts) != 2 or not any(texts):
        raise values.Unsuitable(WANTED_LIMITS)
    numbers = [values.finite(text) for text in texts if text and not _DATE.match(text)]
    if len(numbers) == 2 and numbers[0] >= numbers[1]:
        raise values.Unsuitable(WANTED_LIMITS)
    return texts[0], texts[1]


@dataclass(frozen=True, kw_only=True)
class Drawing(Options):
    title: str | None = option("Plot", "TEXT", "The plot's title. An empty one leaves it out.")
    xlabel: str | None = option("Plot", "TEXT", "The label of the horizontal axis.")
    ylabel: str | None = option("Plot", "TEXT", "The label of the vertical axis.")
    xlim: Limits | None = option(
        "Plot", "LO,HI", "The ends of the horizontal axis. Either may be left out.", _limits
    )
    ylim: Limits | None = option(
        "Plot", "LO,HI", "The ends of the vertical axis. Either may be left out.", _limits
    )
    plot_terms: tuple[str, ...] = option(
        "Plot", "TERMS", "Draw only these terms, in this order.", repeats=True
    )
    plot_against: str | None = option(
        "Plot", "TERM", "Draw each row's own effects against this regressor, and nothing else."
    )
    bins: int | None = option(
        "Plot",
        "N",
        "Draw the means of N quantile bins, net of the other terms.",
        values.whole(2, MAX_BINS),
    )
    no_points: bool = option("Plot", None, "Leave out the rows of the data.")

    @property
    def shows_rows(self) -> bool:
        """Be it as points or as their means."""
        return bool(self.bins) or not self.no_points

    def checked(self) -> Self:
        if self.plot_against and not self.shows_rows:
            raise UsageError("--plot-against with --no-points draws nothing. Give --bins too.")
        return self
