import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs, run_fit, start
from kernelts.commands.model import Model
from kernelts.commands.option_groups import option
from kernelts.commands.options import FitOptions, SavingOptions, TableOptions
from kernelts.commands.penalized import from_coefficients, loaded_settings, saved_settings
from kernelts.commands.solving import (
    BLOCK_HELP,
    METHOD_HELP,
    SolvingOptions,
    how_chosen,
    report_solving,
    warn_of_penalty,
    warn_of_width,
)
from kernelts.errors import DataError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Arrays, Execution, Floats, Predictor, Result
from kernelts.models.ridge import RidgeResult, RidgeSettings, check_settings, fit
from kernelts.output.report import Report, figure

if TYPE_CHECKING:
    from kernelts.design.build import Design
    from kernelts.design.sample import Sample


@dataclass(frozen=True)
class RidgeOptions:
    alpha: Annotated[
        str,
        option(
            "Ridge",
            metavar="A",
            help="The penalty on scikit-learn's scale, or auto (default) to cross-validate it.",
        ),
    ] = "auto"
    alpha_method: Annotated[str, option("Ridge", metavar="NAME", help=METHOD_HELP)] = "auto"
    block: Annotated[int | None, option("Ridge", metavar="N", help=BLOCK_HELP)] = None
    kernel: Annotated[
        str, option("Ridge", metavar="NAME", help="rbf (default), laplacian, polynomial or linear.")
    ] = "rbf"
    gamma: Annotated[
        str | None,
        option(
            "Ridge",
            metavar="G",
            help="The kernel's scale, or auto to tune it. Default: 1 / the number of regressors.",
        ),
    ] = None
    degree: Annotated[
        int | None, option("Ridge", metavar="N", help="The polynomial kernel's degree. Default: 3.")
    ] = None
    coef0: Annotated[
        float | None,
        option("Ridge", metavar="C", help="The polynomial kernel's constant. Default: 1."),
    ] = None
    raw: Annotated[
        bool,
        option("Ridge", "--raw", help="Neither standardize x nor centre y, as in scikit-learn."),
    ] = False
    posterior_sd: Annotated[
        bool,
        option(
            "Intervals",
            "--posterior-sd",
            help="Add posterior_sd, the Gaussian-process posterior standard deviation.",
        ),
    ] = False


def ridge(
    shared: FitOptions,
    options: RidgeOptions,
    intervals: IntervalOptions,
    solving: SolvingOptions,
    tables: TableOptions,
    saving: SavingOptions,
) -> None:
    """Fit kernel ridge regression in any number of regressors.

    Writes every input row, followed by the columns fitted and residual. With --landmarks or
    --rff-features, DATA may be a folder of Parquet files, of any size.
    """
    model = Ridge.of(options, solving, intervals)
    outputs = Outputs.of_fit(tables, saving=saving)
    if model.settings.solving.approximation and os.path.isdir(shared.model.data):
        job = start("ridge", shared, tables, outputs)
        from kernelts.folder.run import run

        run(job, model.settings)
    else:
        run_fit("ridge", model, shared, tables, outputs)


@dataclass(frozen=True)
class Ridge(Model):
    settings: RidgeSettings
    # From a saved model.
    coefficients: "Floats | None" = None

    @classmethod
    def of(cls, options: RidgeOptions, solving: SolvingOptions, intervals: IntervalOptions) -> Self:
        given = asdict(options)
        return cls(check_settings(COMMAND_LINE, solving.settings(), intervals.settings(), **given))

    def fit(self, arrays: Arrays, execution: Execution) -> Result:
        return fit(arrays, self.settings, execution)

    def report(self, result: RidgeResult, sample: "Sample") -> Report:
        return ridge_report(result, self.settings)

    def columns(self, sample: "Sample") -> Sequence[str]:
        return self.settings.columns

    def for_group(self, design: "Design", group: int, sample: "Sample") -> Self:
        y = sample.y[sample.used]
        if not self.settings.raw and len(y) > 1 and y.min() == y.max():
            raise DataError("y is constant in the rows used. Choose a column that varies.")
        return self

    def saved(self, result: RidgeResult) -> dict[str, object]:
        return saved_settings(self.settings, result, result["alpha"], result["gamma"])

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        return cls(*loaded_settings(saved))

    def predictor(self, sample: "Sample", execution: Execution) -> Predictor:
        if self.coefficients is None:
            return super().predictor(sample, execution)
        return from_coefficients(self.settings, self.coefficients, sample, execution)


def ridge_report(result: RidgeResult, settings: RidgeSettings) -> Report:
    polynomial = settings.kernel == "polynomial"
    kernel = [settings.kernel]
    if result["gamma"] is not None:
        kernel.append(f"gamma {figure(result['gamma'])}{' (tuned)' * settings.tunes_gamma}")
    kernel.append("raw data" if settings.raw else "standardized data")
    chosen = how_chosen(result, is_tuned=settings.alpha is None)
    report = Report(
        title="Kernel ridge regression",
        sidecar={
            "kernel": result["kernel"],
            "gamma": result["gamma"],
            "gamma_at_boundary": result["gamma_boundary_side"] is not None,
            "degree": settings.degree if polynomial else None,
            "coef0": settings.coef0 if polynomial else None,
            "standardized": result["standardized"],
            "alpha": result["alpha"],
            "alpha_at_boundary": result["alpha_at_boundary"],
            "alpha_method": result["cv_method"] if settings.alpha is None else "fixed",
        },
        summary=[("kernel", ", ".join(kernel)), ("alpha", f"{figure(result['alpha'])} ({chosen})")],
    )
    report_solving(report, result, settings)
    warn_of_penalty(report, "alpha", result["alpha_boundary_side"])
    warn_of_width(report, "gamma", result["gamma_boundary_side"])
    return report
