"""What is done to the axes once the panels are drawn: the user's labels and limits, and ticks."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelts.base.errors import printable
from kernelts.base.options import reject
from kernelts.render.plots.options import WANTED_LIMITS, Drawing, Limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In points: the least gap between two labels, and the distance of ticks that slanted ones need.
_GAP, _ROOM_TO_SLANT = 4, 16
_LARGEST_END = 1e150


def customize(panels: Sequence[Axes], options: Drawing) -> None:
    """A label or limit is for the first panel, and for any other with the same on that axis."""
    for side in "xy":
        each = [getattr(axes, f"{side}axis") for axes in panels]
        label, limits = getattr(options, f"{side}label"), getattr(options, f"{side}lim")
        for axis in [own for own in each if own.get_label_text() == each[0].get_label_text()]:
            if label is not None:
                axis.set_label_text(printable(label))
            if limits:
                axis.axes.set(**{f"{side}lim": _ends(axis, f"{side}lim", limits)})


def _ends(axis: Any, name: str, limits: Limits) -> list[float]:
    dates: Any = import_module("matplotlib.dates")
    has_dates = isinstance(axis.get_major_locator(), dates.DateLocator)

    def place(text: str) -> float:
        if not has_dates:
            return float(text)
        day = dates.date2num(np.datetime64(text))
        # It refuses a year that no tick could show.
        dates.num2date(day)
        return float(day)

    present = sorted(axis.get_view_interval())
    try:
        low, high = (
            place(text) if text else own for text, own in zip(limits, present, strict=True)
        )
    except (ValueError, OverflowError):
        low = high = 0.0
    if not (0 if axis.get_scale() == "log" else -_LARGEST_END) < low < high < _LARGEST_END:
        reject(name, ",".join(limits), WANTED_LIMITS)
    return [high, low] if axis.get_inverted() else [low, high]


def separate_ticks(figure: Figure) -> None:
    """Where labels would touch, numbers become fewer and other labels turn."""
    from matplotlib.ticker import MaxNLocator

    engine, point = figure.get_layout_engine(), figure.dpi / 72
    assert engine is not None
    engine.execute(figure)
    for axes in figure.axes:
        locator, boxes = axes.xaxis.get_major_locator(), _label_boxes(axes)
        if isinstance(locator, MaxNLocator):
            for count in range(len(boxes) - 1, 0, -1):
                if _are_apart(_label_boxes(axes), point):
                    break
                locator.set_params(nbins=count)
        elif not _are_apart(boxes, point):
            has_room = axes.bbox.width / len(boxes) >= _ROOM_TO_SLANT * point
            for label in axes.get_xticklabels():
                slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
                label.set(**slant if has_room else {"rotation": 90})


def _label_boxes(axes: Axes) -> list[Any]:
    low, high = sorted(axes.get_xlim())
    labels = axes.get_xticklabels() if axes.axison else []
    shown = (own for own in labels if own.get_text() and low <= own.get_position()[0] <= high)
    return [own.get_window_extent() for own in shown]


def _are_apart(boxes: Sequence[Any], point: float) -> bool:
    ordered = sorted(boxes, key=lambda box: box.x0)
    return all(right.x0 - left.x1 >= _GAP * point for left, right in pairwise(ordered))
