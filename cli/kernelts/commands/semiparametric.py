from dataclasses import dataclass
from typing import Annotated

from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs, run_fit
from kernelts.commands.option_groups import option
from kernelts.commands.options import FitOptions, TableOptions
from kernelts.commands.semiparametric_model import Semiparametric
from kernelts.commands.smoother_options import LocalOptions
from kernelts.models.semiparametric import Kind, SemiparametricSettings


@dataclass(frozen=True)
class LinearOptions:
    linear: Annotated[
        list[str],
        option(
            "Model",
            metavar="TERMS",
            help="The terms with coefficients. A category's levels are set against its first.",
        ),
    ]


@dataclass(frozen=True)
class SemiparametricOptions:
    shared: FitOptions
    local: LocalOptions
    intervals: IntervalOptions
    tables: TableOptions

    def run(self, model: Kind, linear: list[str]) -> None:
        intervals = self.intervals.settings(has_estimates=model != "varying_coef")
        settings = SemiparametricSettings(model, self.local.settings(intervals))
        run_fit(
            model.replace("_", "-"),
            Semiparametric(settings),
            self.shared,
            self.tables,
            Outputs.of_fit(self.tables),
            ordered=self.local.ordered,
            linear=linear,
        )


def partial_linear(options: SemiparametricOptions, terms: LinearOptions) -> None:
    """Estimate linear coefficients while controlling for a curve in -x.

    Writes every input row, followed by fitted, residual and curve. The coefficients go to the
    summary and the sidecar.
    """
    options.run("partial_linear", terms.linear)


def varying_coef(options: SemiparametricOptions, terms: LinearOptions) -> None:
    """Estimate linear coefficients that change smoothly with -x, such as with time.

    Writes every input row, followed by fitted, residual, coef_intercept and coef_TERM.
    """
    options.run("varying_coef", terms.linear)


def single_index(options: SemiparametricOptions) -> None:
    """Estimate a curve in one linear index of -x, whose first coefficient is 1.

    Writes every input row, followed by fitted, residual and index. The coefficients go to the
    summary and the sidecar.
    """
    options.run("single_index", [])
