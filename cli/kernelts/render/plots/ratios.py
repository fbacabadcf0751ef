"""A density ratio: the balance that its weights bring, and how the two samples overlap."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kernelts.render.plots.brush import Brush
from kernelts.render.plots.figure import ACCENT, DATA, INK, Layout, Panel, literal
from kernelts.render.plots.marks import weights_of
from kernelts.workflows.study import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS, _BINS = 30, 30
# The usual bound on a standardized difference.
_BALANCED = 0.1


def ratio_panels(fit: Fit, brush: Brush) -> Layout:
    by_term = {row["term"]: row for row in fit.record["balance"]}
    terms, title = brush.terms(list(by_term)), "balance"
    if len(terms) > _MOST_TERMS:
        title = f"the {_MOST_TERMS} least balanced of {len(terms):,} terms"
        terms.sort(key=lambda term: -abs(by_term[term]["std_diff_before"] or 0))
        terms = terms[:_MOST_TERMS]

    def balance(axes: Axes) -> None:
        places = np.arange(len(terms))
        axes.axvspan(-_BALANCED, _BALANCED, color=DATA, alpha=0.1, lw=0)
        axes.axvline(0, color=DATA, lw=0.6)
        for when, colour, face in (("before", DATA, "white"), ("after", INK, INK)):
            gaps = [by_term[term][f"std_diff_{when}"] for term in terms]
            axes.plot(gaps, places, "o", color=colour, mfc=face, label=f"{when} weighting")
        axes.set_yticks(places, [literal(fit.design.shown(term), 24) for term in terms])
        axes.set(ylim=(len(terms) - 0.5, -0.5), xlabel="standardized difference from the target")

    def overlap(axes: Axes) -> None:
        ratios, labels = fit.used("ratio"), fit.sample.y[fit.sample.used]
        weights = np.ones(len(ratios)) if (own := weights_of(fit)) is None else own
        # The last bin takes the target's rows that lie far beyond all the others.
        end = max(2.0, min(ratios.max(), 2 * fit.record["max_ratio"]))
        for label, colour, name in ((0, DATA, "other rows"), (1, ACCENT, "target's rows")):
            rows = labels == label
            shares = weights[rows] / weights[rows].sum()
            heights, edges = np.histogram(
                ratios[rows].clip(0, end), _BINS, (0, end), weights=shares
            )
            axes.stairs(heights, edges, fill=True, color=colour, alpha=0.45, label=name)
        axes.set(xlabel="ratio", ylabel="share of the rows")

    return [[Panel(balance, title, lines=len(terms)), Panel(overlap, "overlap", is_aside=True)]]
