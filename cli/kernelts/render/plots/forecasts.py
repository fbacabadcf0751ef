"""The panels of a backtest, with its losses beside the benchmarks'; and the fan of a forecast."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kernelts.base.types import Floats
from kernelts.render.plots.figure import ACCENT, DATA, INK, Layout, Panel, literal, wrapped
from kernelts.render.plots.marks import Scale, cloud, response_of
from kernelts.workflows.backtest.ahead import Forecast
from kernelts.workflows.backtest.race import Outcome, Race
from kernelts.workflows.backtest.score import BENCHMARKS, Scored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MODELS = (INK, "#56b4e9", "#000000")
_BENCHMARKS = dict(zip(BENCHMARKS, (ACCENT, "#009e73", "#cc79a7", "#e69f00"), strict=True))
_MOST_POINTS = 4_000
_MOST_UNITS = 12
# A fan follows so many periods for each one ahead, and at least so many in all.
_PAST_PER_HORIZON, _LEAST_PAST = 5, 40


def _scale(outcome: Outcome) -> Scale:
    design, recipe = outcome.design, outcome.design.recipe
    is_whole = bool((np.nan_to_num(outcome.times) % 1 == 0).all())
    name = design.shown(recipe.time or "row")
    return Scale(name, outcome.dates, recipe.microseconds_per_unit, is_whole=is_whole)


def _colours(outcome: Outcome) -> dict[str, str]:
    return dict(zip(outcome.contest.requests, _MODELS, strict=False))


def _label(outcome: Outcome, name: str) -> str:
    is_only = list(outcome.contest.requests) == [name]
    return "model" if is_only else name.replace("_", " ")


def _keep_in_view(axes: Axes, values: list[Floats]) -> None:
    """A benchmark that blows up leaves the panel, and does not flatten the rest."""
    known = np.concatenate(values)
    if len(known := known[np.isfinite(known)]) and (room := 0.08 * np.ptp(known)) > 0:
        axes.set_ylim(known.min() - room, known.max() + room)


def _ceiling(models: list[float], others: list[float]) -> float:
    """For losses: a hopeless one may leave the panel, so that close ones can be told apart."""
    ends = sorted([*models, *others])
    return 1.05 * max(min(ends[-1], 2.5 * ends[1]), min(models))


def race_panels(backtest: Outcome, race: Race) -> Layout:
    contest, scale, models = backtest.contest, _scale(backtest), _colours(backtest)
    each = [Scored.of(race, contest, horizon) for horizon in contest.options.horizon]
    scored, leader = each[0], contest.options.model[0]
    times, first = scale.place(backtest.times[race.rows]), race.columns["horizon"] == scored.horizon
    response = literal(response_of(backtest.design), 40)

    def column(name: str, model: str) -> Floats:
        return np.asarray(race.columns[contest.column(name, model)][first])

    def forecasts(axes: Axes) -> None:
        when, actual = times[first], race.columns["actual"][first]
        if (np.diff(race.periods[first]) == 0).any():
            # The series of several units would lie on top of one another.
            predicted = race.columns[contest.column("predicted", leader)][scored.places]
            cloud(axes, predicted, race.columns["actual"][scored.places])
            centre = float(np.nanmean(column("predicted", leader)))
            axes.axline((centre, centre), slope=1, color=INK)
            axes.set(xlabel="forecast", ylabel=response)
            return
        ends = [column(end, leader) for end in ("pi_lower", "pi_upper") if contest.level]
        if ends:
            axes.fill_between(when, ends[0], ends[1], color=INK, alpha=0.12, lw=0)
        axes.plot(when, actual, color=DATA, lw=1.2, label="actual")
        axes.plot(when, race.columns["least_squares"][first], color=ACCENT, lw=0.7, alpha=0.8)
        for model, colour in reversed(models.items()):
            axes.plot(when, column("predicted", model), color=colour, lw=1.2)
        _keep_in_view(axes, [actual, column("predicted", leader), *ends])
        scale.mark(axes)
        axes.set_ylabel(response)

    def losses(axes: Axes) -> None:
        totals = {name: np.cumsum(own**2) for name, own in scored.errors.items()}
        shown = slice(None, None, max(len(scored.places) // _MOST_POINTS, 1))
        for name, colour in (models | _BENCHMARKS).items():
            when, label = times[scored.places][shown], _label(backtest, name)
            axes.plot(
                when, totals[name][shown], color=colour, label=label, zorder=2 + (name in models)
            )
        if len(scored.places):
            ends = [[float(totals[name][-1]) for name in own] for own in (models, BENCHMARKS)]
            axes.set_ylim(0, _ceiling(*ends) or 1)
        scale.mark(axes)
        axes.set_ylabel("cumulative squared error")

    def by_horizon(axes: Axes) -> None:
        scores = race.report.entries["scores"]
        rmse: dict[str, list[float]] = {name: [] for name in models | _BENCHMARKS}
        for own in scores:
            rmse[own["forecast"]].append(own["rmse"] or np.nan)
        for name, colour in (models | _BENCHMARKS).items():
            axes.plot(
                contest.options.horizon, rmse[name], ".-", color=colour, zorder=2 + (name in models)
            )
        ends = [
            [float(np.nan_to_num(rmse[name]).max()) for name in own] for own in (models, BENCHMARKS)
        ]
        axes.set(ylim=(0, _ceiling(*ends) or 1), xlabel="horizon", ylabel="RMSE")
        axes.locator_params("x", integer=True)

    if len(each) == 1:
        return [[Panel(forecasts)], [Panel(losses)]]
    title = f"horizon {scored.horizon}"
    return [[Panel(forecasts, title)], [Panel(losses, title), Panel(by_horizon, is_aside=True)]]


def fan_panels(forecast: Forecast, race: Race) -> Layout:
    design, contest, scale = forecast.design, forecast.contest, _scale(forecast)
    timeline, longest = design.timeline, contest.options.horizon[-1]

    def fan(unit: int, axes: Axes) -> None:
        own = race.units == unit
        whole = timeline.units[timeline.rows == race.rows[own][0]][0]
        rows = timeline.rows[timeline.units == whole]
        past = rows[~np.isnan(design.y[rows])][-max(_PAST_PER_HORIZON * longest, _LEAST_PAST) :]
        axes.plot(scale.place(forecast.times[past]), design.y[past], color=DATA, label="actual")
        when = scale.place(forecast.times[np.append(past[-1], race.rows[own])])
        for model, colour in _colours(forecast).items():
            path = {
                name: np.append(design.y[past[-1]], race.columns[column][own])
                for name in ("predicted", "pi_lower", "pi_upper")
                if (column := contest.column(name, model)) in race.columns
            }
            label = "forecast" if len(contest.requests) == 1 else model
            axes.plot(
                when, path["predicted"], ".-", color=colour, label=label, markevery=slice(1, None)
            )
            if contest.level:
                label = f"{100 * contest.level:.10g}% interval" * (colour == INK)
                axes.fill_between(
                    when,
                    path["pi_lower"],
                    path["pi_upper"],
                    color=colour,
                    alpha=0.15,
                    lw=0,
                    label=label,
                )
        scale.mark(axes)
        axes.set_ylabel(literal(response_of(design), 40))

    def name(unit: int) -> str:
        if not design.recipe.panel:
            return ""
        place = np.flatnonzero(forecast.rows == race.rows[race.units == unit][0])[0]
        # The units stand before the times.
        return literal(str(list(forecast.leading.columns.values())[-2][int(place)]), 30)

    units = np.unique(race.units)[:_MOST_UNITS].tolist()
    return wrapped([Panel(partial(fan, unit), name(unit)) for unit in units])
