"""Which panels each outcome gets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kernelts.estimators.protocol import Estimator
from kernelts.estimators.quantiles import Quantiles
from kernelts.render.plots.additive import additive_panels
from kernelts.render.plots.brush import Brush
from kernelts.render.plots.densities import density_plot
from kernelts.render.plots.discontinuity import discontinuity_panels
from kernelts.render.plots.effects import against_panels, krls_panels
from kernelts.render.plots.figure import Layout, Plot, literal
from kernelts.render.plots.fits import fit_panels, smoother_panels
from kernelts.render.plots.forecasts import fan_panels, race_panels
from kernelts.render.plots.options import Drawing
from kernelts.render.plots.quantiles import quantile_panels
from kernelts.render.plots.ratios import ratio_panels
from kernelts.render.plots.selection import selection_panels
from kernelts.render.plots.semiparametric import index_panels, partial_panels, varying_panels
from kernelts.workflows.backtest.ahead import Forecast
from kernelts.workflows.backtest.race import Outcome
from kernelts.workflows.study import Fit, Study

# Any other model of a mean gets its curve, or a profile along each regressor.
_PANELS: dict[str, Callable[[Fit, Brush], Layout]] = {
    "smooth": smoother_panels,
    "select-bandwidth": lambda fit, _: selection_panels(fit),
    "additive": additive_panels,
    "krls": krls_panels,
    "partial-linear": partial_panels,
    "varying-coef": varying_panels,
    "single-index": index_panels,
    "rd": discontinuity_panels,
    "density-ratio": ratio_panels,
}


def draws_rows(estimator: Estimator) -> bool:
    """Whether its panels show further columns of the training rows."""
    return estimator.is_one_sided or estimator.command in ("partial-linear", "single-index")


def plot_of(outcome: Study | Outcome, options: Drawing) -> Plot:
    brush = Brush(options)
    if isinstance(outcome, Study) and outcome.fits[0].estimator.command == "density":
        return replace(density_plot(outcome, brush), options=options, check=brush.check_all_heeded)
    if isinstance(outcome, Study):
        panels = _PANELS.get(outcome.fits[0].estimator.command, fit_panels)
        panels = against_panels if options.plot_against else panels
        panels = quantile_panels if isinstance(outcome.fits[0].estimator, Quantiles) else panels
        each = {fit.group: partial(panels, fit, brush) for fit in outcome.fits}
    elif isinstance(outcome, Forecast):
        each = {group: partial(fan_panels, outcome, race) for group, race in outcome.races.items()}
    else:
        each = {group: partial(race_panels, outcome, race) for group, race in outcome.races.items()}
    design, title = outcome.design, outcome.report.title
    if columns := [literal(design.shown(name), 20) for name in design.groups.columns]:
        names = (map(" = ".join, zip(columns, key, strict=True)) for key in design.groups.keys)
        named = [
            (", ".join(name), each[group]) for group, name in enumerate(names) if group in each
        ]
        plot = Plot.of_groups(named, f"{title}, by {', '.join(design.groups.columns)}")
    else:
        plot = Plot(each[0](), title)
    return replace(plot, options=options, check=brush.check_all_heeded)
