"""Arranges panels in a figure, and encodes it so that a rerun gives the same bytes."""

from __future__ import annotations

import io
import logging
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

from kernelts.base.errors import counted, printable
from kernelts.render.plots.axes import customize, separate_ticks
from kernelts.render.plots.options import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, DATA, ACCENT = "#1f5fa6", "#555555", "#c8501e"
MOST_PANELS = 36
_LONGEST_LABEL = 60
# The inches that a line of text takes.
_LINE = 0.2
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "kernelts",
}
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes], object]
    title: str = ""
    # Whether the user's labels and limits are for another panel, if there is one.
    is_aside: bool = False
    # The names that it lists, one above another.
    lines: int = 0


BLANK = Panel(lambda axes: axes.set_axis_off(), is_aside=True)
# Rows of panels. The panels of a short row share its width.
Layout: TypeAlias = list[list[Panel]]


def wrapped(panels: Sequence[Panel], width: int | None = None) -> Layout:
    """Rows of equal length, the last of them filled up with blanks."""
    width = width or (len(panels) if len(panels) < 4 else math.ceil(math.sqrt(len(panels))))
    filled = [*panels, *[BLANK] * (-len(panels) % width)]
    return [filled[start : start + width] for start in range(0, len(filled), width)]


def literal(text: str, longest: int = _LONGEST_LABEL) -> str:
    text = printable(text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


@dataclass(frozen=True)
class Plot:
    layout: Layout
    title: str
    options: Drawing = field(default_factory=Drawing)
    # Refuses an option that no panel has had a use for.
    check: Callable[[], None] = lambda: None

    @classmethod
    def of_groups(cls, groups: Sequence[tuple[str, Callable[[], Layout]]], title: str) -> Plot:
        """Small multiples of as many groups as can be read, each of which has a name."""
        shown: list[list[Panel]] = []
        for name, layout in groups:
            panels = [panel for row in layout() for panel in row if panel is not BLANK]
            if shown and sum(map(len, shown)) + len(panels) > MOST_PANELS:
                title += f" (the first {len(shown)} of {counted(len(groups), 'group')})"
                break
            shown.append(
                [replace(own, title=": ".join(filter(None, (name, own.title)))) for own in panels]
            )
        each = max(map(len, shown))
        if each == 1:
            return cls(wrapped([panels[0] for panels in shown]), title)
        return cls([row for panels in shown for row in wrapped(panels, min(each, 6))], title)

    def figure(self) -> Figure:
        with _styled():
            return _figure(self)

    def encoded(self, file_format: str) -> bytes:
        content = io.BytesIO()
        with _styled():
            figure = _figure(self)
            figure.savefig(content, format=file_format, dpi=150, metadata=_UNDATED[file_format])
        return content.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    # News of a font cache does not concern the user.
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        import matplotlib.style

        with (
            matplotlib.style.context(["default", _STYLE]),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logger.setLevel(level)


def _figure(plot: Plot) -> Figure:
    from kernelts.render.plots.notebook import NotebookFigure

    layout, options = plot.layout, plot.options
    columns = max(map(len, layout))
    width = {1: 6.5, 2: 9.0}.get(columns, 3.2 * columns)
    least = 3.6 if len(layout) == 1 and columns < 3 else 2.5
    heights = [max(least, *(0.9 + _LINE * own.lines for own in panels)) for panels in layout]
    figure = NotebookFigure((width, 0.6 + sum(heights)), layout="constrained")
    if title := plot.title if options.title is None else options.title:
        figure.suptitle(textwrap.fill(literal(title, 240), int(11 * width)), fontsize=10.5)
    grid = figure.add_gridspec(len(layout), columns, height_ratios=heights)
    drawn: list[tuple[Panel, Axes]] = []
    legend: dict[str, Any] = {}
    for row, panels in enumerate(layout):
        for place, panel in enumerate(panels):
            span = slice(place * columns // len(panels), (place + 1) * columns // len(panels))
            axes = figure.add_subplot(grid[row, span])
            axes.set_title(literal(panel.title, 48))
            panel.draw(axes)
            drawn.append((panel, axes))
            handles, labels = axes.get_legend_handles_labels()
            legend.update(zip(labels, handles, strict=True))
    if legend:
        # About the inches that each entry takes, with the longest first.
        entries = sorted((0.6 + 0.065 * len(label) for label in legend), reverse=True)
        across = sum(total <= width for total in accumulate(entries)) or 1
        figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=across)
    plot.check()
    every = [axes for panel, axes in drawn if panel is not BLANK]
    customize([axes for panel, axes in drawn if not panel.is_aside] or every, options)
    separate_ticks(figure)
    return figure
