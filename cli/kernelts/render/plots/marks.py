"""What panels are made of: scales, clouds of data, and curves with their bands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelts.base.types import Floats, Rows
from kernelts.design.design import Dates, Design
from kernelts.render.plots.figure import DATA, INK, literal
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Beyond these numbers, points become an image, and then a shading by density.
_VECTOR_POINTS, _SEPARATE_POINTS = 2_500, 20_000
_MOST_TICKS = 20
# On each side, for bands that flare, in multiples of the range of the curves, or of the rows.
_ROOM_FOR_BANDS, _ROOM_BESIDE_ROWS = 1.5, 0.05
# The area of the dot for the most tied rows, in square points.
_LARGEST_DOT = 220
_BANDS = (
    ("pi_", "prediction interval", 0.06),
    ("uniform_", "uniform band", 0.17),
    ("", "confidence band", 0.3),
)


@dataclass(frozen=True)
class Scale:
    """How values along one axis are shown: as numbers, dates, or named levels."""

    name: str
    times: Dates | None = None
    microseconds_per_unit: float = 1.0
    levels: Mapping[float, str] | None = None
    # Whether its values are whole numbers, as years are.
    is_whole: bool = False

    @classmethod
    def of(cls, fit: Fit, column: int) -> Scale:
        variable, design = fit.sample.variables[column], fit.design
        levels = (
            dict(zip(variable.codes, variable.labels, strict=True)) if variable.labels else None
        )
        values, times = regressor(fit, column), design.dates.get(column)
        if not levels and not times and is_discrete(values):
            levels = {own: f"{own:g}" for own in (values.min(), values.max())}
        unit, is_whole = design.recipe.microseconds_per_unit, bool((values % 1 == 0).all())
        return cls(design.shown(variable.name), times, unit, levels, is_whole)

    def place(self, values: Floats) -> Floats:
        """matplotlib counts dates in days since 1970."""
        return values * (self.microseconds_per_unit / 8.64e10) if self.times else values

    def mark(self, axes: Axes, side: str = "x") -> None:
        axis = axes.xaxis if side == "x" else axes.yaxis
        axis.set_label_text(literal(self.name))
        if self.times:
            self._mark_dates(axis, self.times)
        elif self.levels:
            shown = list(self.levels.items())[:: -(-len(self.levels) // _MOST_TICKS)]
            axis.set_ticks([code for code, _ in shown], [literal(label, 16) for _, label in shown])
        elif self.is_whole:
            axes.locator_params("x" if side == "x" else "y", integer=True)

    def _mark_dates(self, axis: Any, times: Dates) -> None:
        dates: Any = import_module("matplotlib.dates")
        locator = dates.AutoDateLocator(tz=times.zone, minticks=3, maxticks=8)
        # A margin must not reach beyond the years that a date can have.
        low, high = np.clip(axis.get_view_interval(), -719_162, 2_932_896)
        axis.set_view_interval(low, high, ignore=True)
        axis.set_major_locator(locator)
        is_clock = times.kind == "time"
        clock = dates.DateFormatter("%H:%M")
        axis.set_major_formatter(
            clock if is_clock else dates.ConciseDateFormatter(locator, times.zone)
        )


def level_of(fit: Fit) -> float:
    return float(getattr(fit.estimator, "level", 0.95))


def response_of(design: Design) -> str:
    return design.shown(design.response.name) if design.response else ""


def regressor(fit: Fit, column: int) -> Floats:
    return np.asarray(fit.sample.x[fit.sample.used, column])


def observed(fit: Fit) -> Floats:
    """y, net of any controls and fixed effects."""
    return fit.used("net_y") if "net_y" in fit.solution.columns else fit.sample.y[fit.sample.used]


def weights_of(fit: Fit) -> Floats | None:
    weights = fit.sample.layout.weights
    return None if weights is None else weights[fit.sample.used]


def is_discrete(values: Floats) -> bool:
    """Whether they are of two values at most."""
    return bool(np.isin(values, (values.min(), values.max())).all())


def cloud(axes: Axes, x: Floats, y: Floats, colour: str = DATA, label: str = "") -> None:
    """Rows that coincide make one dot, whose area grows with their number."""
    first = x[: _SEPARATE_POINTS + 1] + 1j * y[: _SEPARATE_POINTS + 1]
    if len(np.unique(first)) <= _SEPARATE_POINTS:
        points, ties = np.unique(x + 1j * y, return_counts=True)
        if 0 < len(points) <= _SEPARATE_POINTS:
            least = np.interp(np.log10(len(points) + 1), (2, 4), (12, 1.5))
            sizes = least + (ties - 1) * min(least, _LARGEST_DOT / ties.max())
            style: Any = {"alpha": 0.45, "lw": 0, "rasterized": len(points) > _VECTOR_POINTS}
            axes.scatter(points.real, points.imag, sizes, colour, label=label, **style)
            return
    if len(x):
        _shading(axes, x, y, colour)


def _shading(axes: Axes, x: Floats, y: Floats, colour: str) -> None:
    from matplotlib.colors import LinearSegmentedColormap, to_rgba

    # Cells are larger along an axis with few values, whose rows would be a hairline.
    cells = [
        most if len(np.unique(own[:: -(-len(own) // _SEPARATE_POINTS)])) > most / 4 else most // 3
        for own, most in ((x, 240), (y, 160))
    ]
    counts, *edges = np.histogram2d(x, y, bins=cells)
    # In a few steps, which compress well. A single row still shows.
    steps = np.ceil(6 * np.log1p(counts.T) / np.log1p(counts.max()))
    shades = LinearSegmentedColormap.from_list("", [to_rgba(colour, 0.1), to_rgba(colour, 0.6)])
    extent = (edges[0][0], edges[0][-1], edges[1][0], edges[1][-1])
    image = np.ma.masked_array(steps, counts.T == 0)
    axes.imshow(
        image, shades, vmin=0, aspect="auto", interpolation="none", origin="lower", extent=extent
    )
    axes.use_sticky_edges = False


def rug(axes: Axes, x: Floats) -> None:
    ticks = np.unique(np.quantile(x, np.linspace(0, 1, min(len(x), 200)), method="nearest"))
    along = axes.get_xaxis_transform()
    axes.plot(ticks, np.full(len(ticks), 0.015), "|", color=DATA, alpha=0.4, transform=along)


@dataclass(frozen=True)
class Curve:
    """The mean or one of its derivatives, with whichever bands `columns` has for it."""

    columns: Mapping[str, Floats]
    name: str = "predicted"
    level: float = 0.95
    # Places along it that are spread as the rows are. Without them, all count alike.
    typical: Rows | None = None

    def bands(self) -> list[tuple[Floats, Floats, str, float]]:
        stem = "" if self.name == "predicted" else f"{self.name}_"
        return [
            (low, self.columns[f"{stem}{kind}upper"], f"{100 * self.level:.10g}% {label}", alpha)
            for kind, label, alpha in _BANDS
            if (low := self.columns.get(f"{stem}{kind}lower")) is not None
        ]

    def draw(
        self, axes: Axes, x: Floats, colour: str = INK, label: str = "fit", *, has_key: bool = True
    ) -> None:
        """Of several curves, one `has_key` in the legend for the dashes and the shading."""
        bands, is_plain = self.bands(), colour == INK and label == "fit"
        axes.plot(
            x,
            self.columns[self.name],
            color=colour,
            lw=1.6,
            label=label * (bool(bands) or not is_plain),
        )
        debiased = self.columns.get(
            "debiased" if self.name == "predicted" else f"{self.name}_debiased"
        )
        if debiased is not None:
            axes.plot(x, debiased, color=colour, lw=0.8, ls="--", label="debiased fit" * has_key)
        for low, high, text, alpha in reversed(bands):
            axes.fill_between(x, low, high, color=colour, alpha=alpha, lw=0, label=text * has_key)

    def draw_points(self, axes: Axes, x: Floats) -> None:
        for low, high, _, alpha in self.bands():
            axes.vlines(x, low, high, color=INK, alpha=1.5 * alpha, lw=6)
        axes.plot(x, self.columns[self.name], "o", color=INK, ms=5)
        axes.margins(x=0.15)

    def ends(self) -> list[Floats]:
        """What a panel should show of the bands, which may flare where the data end."""
        places = slice(None) if self.typical is None else self.typical
        ends = [end[places] for low, high, _, _ in self.bands() for end in (low, high)]
        ends = [end[np.isfinite(end)] for end in ends]
        return [end if len(end) < 50 else np.quantile(end, [0.08, 0.92]) for end in ends]


def typical_places(steps: Floats, values: Floats) -> Rows:
    """Those among ascending steps at which the percentiles of the values lie."""
    percentiles = np.quantile(values, np.linspace(0, 1, 100), method="nearest")
    return np.searchsorted(steps, percentiles).clip(max=len(steps) - 1)


def show_range(
    axes: Axes, curves: Sequence[Curve], also: Sequence[Floats], rows: Floats | None = None
) -> None:
    """Bands may run off the panel, so that they do not flatten the curves and the data. They get
    no room far beyond the `rows`, which are the values of y, drawn or not."""
    values = np.concatenate([*(curve.columns[curve.name] for curve in curves), *also])
    values = values[np.isfinite(values)]
    if not len(values):
        return
    room = _ROOM_FOR_BANDS * np.ptp(values) or np.inf
    ends = [end for curve in curves for end in curve.ends()]
    if all(len(end) and np.ptp(end) < room for end in ends):
        room = np.inf
    if rows is not None:
        margin = _ROOM_BESIDE_ROWS * (np.nanmax(rows) - np.nanmin(rows))
        ends = [end.clip(np.nanmin(rows) - margin, np.nanmax(rows) + margin) for end in ends]
    values = np.concatenate([values, *ends]).clip(values.min() - room, values.max() + room)
    if (spread := np.ptp(values)) > 1e-12 * abs(values).max():
        axes.set_ylim(values.min() - 0.08 * spread, values.max() + 0.08 * spread)
