"""Which panels each outcome gets."""

from collections.abc import Callable
from functools import partial

from kernelts.estimators.protocol import Estimator
from kernelts.render.plots.effects import krls_panels
from kernelts.render.plots.figure import Layout, Plot
from kernelts.render.plots.fits import fit_panels, smoother_panels
from kernelts.render.plots.forecasts import race_panels
from kernelts.render.plots.selection import selection_panels
from kernelts.render.plots.semiparametric import index_panels, partial_panels, varying_panels
from kernelts.workflows.backtest.run import Backtest
from kernelts.workflows.study import Fit, Study

# Any other model of a mean gets its curve, or a profile along each regressor.
_PANELS: dict[str, Callable[[Fit], Layout]] = {
    "smooth": smoother_panels,
    "select-bandwidth": selection_panels,
    "krls": krls_panels,
    "partial-linear": partial_panels,
    "varying-coef": varying_panels,
    "single-index": index_panels,
}


def draws_rows(estimator: Estimator) -> bool:
    """Whether its panels show further columns of the training rows."""
    return estimator.is_one_sided or estimator.command in ("partial-linear", "single-index")


def plot_of(outcome: Study | Backtest) -> Plot:
    if isinstance(outcome, Study):
        panels = _PANELS.get(outcome.fits[0].estimator.command, fit_panels)
        each = {fit.group: partial(panels, fit) for fit in outcome.fits}
    else:
        each = {group: partial(race_panels, outcome, race) for group, race in outcome.races.items()}
    groups, title = outcome.design.groups, outcome.report.title
    if not groups.columns:
        return Plot(each[0](), title)
    named = [(", ".join(groups.keys[group]), layout) for group, layout in each.items()]
    return Plot.of_groups(named, f"{title}, by {', '.join(groups.columns)}")
