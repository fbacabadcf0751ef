"""The panels of effects: their averages, and the spread and pattern of the pointwise ones."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.names import with_labels, without_levels
from kernelts.base.types import Record
from kernelts.design.chosen import chosen_terms
from kernelts.design.sample import Sample
from kernelts.estimators.protocol import Estimator
from kernelts.render.plots.brush import Brush, binned, refuse_any
from kernelts.render.plots.figure import ACCENT, DATA, INK, Layout, Panel, literal, wrapped
from kernelts.render.plots.fits import MOST_PROFILES, profile_panels
from kernelts.render.plots.marks import (
    Scale,
    is_discrete,
    level_of,
    regressor,
    response_of,
    weights_of,
)
from kernelts.render.summary_tables import counted_categories
from kernelts.render.text import figure
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS = 16
# For judging which regressor an effect varies with.
_TRIAL_BINS = 5


def krls_panels(fit: Fit, brush: Brush) -> Layout:
    effects, names = fit.record["effects"], fit.sample.names
    terms = drawn_terms(_pointwise_terms(fit.estimator, fit.sample), brush)
    sources = [_source(fit, term) for term in terms] if brush.options.plot_terms else []
    columns = list(dict.fromkeys(sources or range(len(names))))
    try:
        profiles = profile_panels(fit, brush, columns, with_bands=True, most=_MOST_TERMS)[0]
    except DataError:
        # Bands at so many points can be beyond the solver or the memory of a very large fit.
        profiles = profile_panels(fit, brush, columns, most=_MOST_TERMS)[0]
    spreads = [Panel(partial(_histogram, fit, own), is_aside=True) for own in terms[:_MOST_TERMS]]
    width = len(spreads) if len(spreads) <= 5 else 4
    patterns = [
        Panel(partial(_pattern, fit, brush, term, _most_telling(fit, term)))
        for term in terms[: width * (len(names) > 1 and brush.options.shows_rows)]
    ]
    averages = estimates_panel(fit, effects, terms, "average effects", response_of(fit.design))
    rows = [[averages], *wrapped(spreads, width), *wrapped(profiles, width), patterns]
    return list(filter(None, rows))


def against_panels(fit: Fit, brush: Brush) -> Layout:
    column = against_column(fit.estimator, fit.sample, brush)
    shown = drawn_terms(_pointwise_terms(fit.estimator, fit.sample), brush)[:MOST_PROFILES]
    return wrapped([Panel(partial(_pattern, fit, brush, term, column)) for term in shown])


def against_column(estimator: Estimator, sample: Sample, brush: Brush) -> int:
    """The place of the regressor that --plot-against names."""
    if not _pointwise_terms(estimator, sample):
        refuse_any(brush.options, ["plot_against"])
    name, *others = chosen_terms([brush.asked("plot_against")], sample.names, "--plot-against")
    if others:
        raise UsageError(f"--plot-against takes one regressor, and {quoted(others[0])} is another.")
    return sample.names.index(name)


def _pointwise_terms(estimator: Estimator, sample: Sample) -> list[str]:
    """Those that have an effect for each row."""
    variables = sample.variables
    columns = set(estimator.columns(variables, at_new_rows=False))
    terms = (term for own in variables for term in own.terms(own.reference))
    return [term for term in terms if f"d_{term}" in columns]


def drawn_terms(terms: Sequence[str], brush: Brush) -> list[str]:
    """The levels of a large category are drawn only on request, or if there is nothing else."""
    large = () if brush.options.plot_terms else counted_categories(terms)
    chosen = brush.terms(terms)
    return [term for term in chosen if without_levels(term) not in large] or chosen


def _source(fit: Fit, term: str) -> int:
    """The place of the regressor that a term is, or is a level of."""
    names = fit.sample.names
    owners = [at for at, name in enumerate(names) if term == name or term.startswith(f"{name}=")]
    return max(owners, key=lambda at: len(names[at]))


def estimates_panel(
    fit: Fit, rows: Sequence[Record], terms: Sequence[str], title: str, outcome: str
) -> Panel:
    """Each row has a `term`, an `estimate`, `lower` and `upper`, and perhaps `debiased`."""
    rows = [row for term in terms for row in rows if row["term"] == term]
    title += f": first {MOST_PROFILES} of {len(rows)}" * (len(rows) > MOST_PROFILES)
    shown = rows[:MOST_PROFILES]
    return Panel(partial(_estimates, fit, shown, outcome), title, is_aside=True, lines=len(shown))


def _deviation(fit: Fit, term: str) -> float | None:
    """The standard deviation of a term whose effect is a slope."""
    if term not in fit.sample.names:
        return None
    values, weights = regressor(fit, fit.sample.names.index(term)), weights_of(fit)
    if is_discrete(values):
        return None
    return float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))


def _estimates(fit: Fit, rows: Sequence[Record], outcome: str, axes: Axes) -> None:
    """Slopes are per standard deviation, so that terms in different units can be compared."""
    is_alone = len({row["term"] for row in rows}) == 1
    steps = [None if is_alone else _deviation(fit, row["term"]) for row in rows]

    def column(key: str) -> Any:
        return np.array([row[key] for row in rows], np.float64) * [own or 1 for own in steps]

    places = np.arange(len(rows))
    axes.axvline(0, color=DATA, lw=0.6)
    label = f"{100 * level_of(fit):.10g}% interval"
    axes.hlines(places, column("lower"), column("upper"), color=INK, lw=1.6, label=label)
    if "debiased" in rows[0]:
        axes.plot(column("debiased"), places, "o", color=INK, ms=5, label="debiased effect")
    axes.plot(column("estimate"), places, "D", color=ACCENT, ms=4, label="estimate")
    # A long label gives way, so that the level after it shows.
    labels = {name: literal(own, 30) for name, own in fit.design.variable_labels.items()}
    names = [
        literal(with_labels(row["term"], labels), 48 if labels else 24)
        + (f" (+{figure(step)})" if step else "")
        + ("" if row.get("level") is None else f", {literal(str(row['level']), 16)}")
        for row, step in zip(rows, steps, strict=True)
    ]
    axes.set_yticks(places, names)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    per_step = "\n(slopes per standard deviation)" * any(steps)
    axes.set_xlabel(f"change in {literal(outcome, 40)}{per_step}")


def _effect_of(fit: Fit, term: str) -> str:
    return literal(f"pointwise effect of {fit.design.shown(term)}", 44)


def _histogram(fit: Fit, term: str, axes: Axes) -> None:
    values = fit.used(f"d_{term}")
    is_constant = np.ptp(values) <= 1e-9 * abs(values).max()
    counts, edges = np.histogram(values[:1] if is_constant else values, 30)
    axes.stairs(len(values) * counts / counts.sum(), edges, fill=True, color=INK, alpha=0.5)
    axes.axvline(0, color=DATA, lw=0.6)
    axes.axvline(np.average(values, weights=weights_of(fit)), color=ACCENT, lw=1.2)
    axes.locator_params("x", nbins=5)
    axes.set(xlabel=_effect_of(fit, term), ylabel="rows")


def _most_telling(fit: Fit, term: str) -> int:
    """The other regressor along which a pointwise effect changes most."""
    effects, own = fit.used(f"d_{term}"), _source(fit, term)

    def variance(column: int) -> float:
        _, means, totals = binned(regressor(fit, column), effects, weights_of(fit), _TRIAL_BINS)
        return float(np.cov(means, aweights=totals, ddof=0))

    return max((at for at in range(len(fit.sample.names)) if at != own), key=variance)


def _pattern(fit: Fit, brush: Brush, term: str, column: int, axes: Axes) -> None:
    scale, effects = Scale.of(fit, column), fit.used(f"d_{term}")
    known, weights = np.isfinite(effects), weights_of(fit)
    along = scale.place(regressor(fit, column))[known]
    axes.axhline(0, color=DATA, lw=0.6)
    spread = 0.3 * min(np.diff(sorted(scale.levels)), default=0) if scale.levels else 0
    weights = None if weights is None else weights[known]
    brush.rows(axes, along, effects[known], weights, spread=spread)
    scale.mark(axes)
    axes.set_ylabel(_effect_of(fit, term))
