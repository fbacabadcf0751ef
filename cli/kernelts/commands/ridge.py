from dataclasses import asdict, dataclass
from typing import Annotated

from kernelts.commands.intervals import IntervalOptions
from kernelts.commands.job import Outputs, start
from kernelts.commands.options import (
    ModelOptions,
    ReadingOptions,
    RunOptions,
    SampleOptions,
    TableOptions,
    option,
)
from kernelts.commands.solving import (
    BLOCK_HELP,
    METHOD_HELP,
    SolvingOptions,
    how_chosen,
    report_solving,
    warn_of_penalty,
    warn_of_width,
)
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.ridge import RidgeResult, RidgeSettings, check_settings, fit
from kernelts.output.report import Report, figure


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
    model: ModelOptions,
    sample: SampleOptions,
    options: RidgeOptions,
    intervals: IntervalOptions,
    solving: SolvingOptions,
    tables: TableOptions,
    reading: ReadingOptions,
    run: RunOptions,
) -> None:
    """Fit kernel ridge regression in any number of regressors.

    Writes every input row, followed by the columns fitted and residual.
    """
    settings = check_settings(
        COMMAND_LINE, solving.settings(), intervals.settings(), **asdict(options)
    )
    fitting = start("ridge", model, reading, tables, Outputs.of_fit(tables), run, sample=sample)
    result = fitting.fit(fit, settings, settings.columns)
    fitting.finish(result, _report(result, settings))


def _report(result: RidgeResult, settings: RidgeSettings) -> Report:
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
