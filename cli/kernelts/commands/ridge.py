from dataclasses import asdict, dataclass
from typing import Annotated

from kernelts.commands.job import Outputs, start
from kernelts.commands.options import ModelOptions, ReadingOptions, RunOptions, TableOptions, option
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
    kernel: Annotated[
        str, option("Ridge", metavar="NAME", help="rbf (default), laplacian, polynomial or linear.")
    ] = "rbf"
    gamma: Annotated[
        float | None,
        option(
            "Ridge", metavar="G", help="The kernel's scale. Default: 1 / the number of regressors."
        ),
    ] = None
    degree: Annotated[
        int | None, option("Ridge", metavar="N", help="The polynomial kernel's degree. Default: 3.")
    ] = None
    coef0: Annotated[
        float | None,
        option("Ridge", metavar="C", help="The polynomial kernel's constant. Default: 1."),
    ] = None
    rff_features: Annotated[
        int | None,
        option(
            "Ridge", metavar="D", help="Approximate the rbf kernel by D random Fourier features."
        ),
    ] = None
    seed: Annotated[
        int | None,
        option("Ridge", metavar="N", help="The seed of the random features. Default: 0."),
    ] = None
    raw: Annotated[
        bool,
        option("Ridge", "--raw", help="Neither standardize x nor centre y, as in scikit-learn."),
    ] = False


def ridge(
    model: ModelOptions,
    options: RidgeOptions,
    tables: TableOptions,
    reading: ReadingOptions,
    run: RunOptions,
) -> None:
    """Fit kernel ridge regression in any number of regressors.

    Writes every input row, followed by the columns fitted and residual.
    """
    settings = check_settings(COMMAND_LINE, **asdict(options))
    fitting = start("ridge", model, reading, tables, Outputs.of_fit(tables), run)
    result = fitting.fit(fit, settings)
    fitting.finish(result, _report(result, settings))


def _report(result: RidgeResult, settings: RidgeSettings) -> Report:
    polynomial, features = settings.kernel == "polynomial", settings.rff_features
    kernel = [settings.kernel]
    if result["gamma"] is not None:
        kernel.append(f"gamma {figure(result['gamma'])}")
    if features:
        kernel.append(f"{features:,} random features")
    kernel.append("raw data" if settings.raw else "standardized data")
    chosen = "by leave-one-out cross-validation" if settings.alpha is None else "given"
    report = Report(
        title="Kernel ridge regression",
        sidecar={
            "kernel": result["kernel"],
            "gamma": result["gamma"],
            "degree": settings.degree if polynomial else None,
            "coef0": settings.coef0 if polynomial else None,
            "alpha": result["alpha"],
            "alpha_at_boundary": result["alpha_at_boundary"],
            "n_rff_features": features,
            "seed": settings.seed if features else None,
            "standardized": result["standardized"],
            "solver": result["solver"],
        },
        summary=[("kernel", ", ".join(kernel)), ("alpha", f"{figure(result['alpha'])} ({chosen})")],
    )
    if side := result["alpha_boundary_side"]:
        meaning = {
            "lower": "the fit is all but unpenalized. Check for repeated rows, or give --alpha",
            "upper": "the regressors predict nothing, and the fit is all but constant",
        }[side]
        message = f"alpha is at the {side} boundary of its search range: {meaning}."
        report.warnings.append(("alpha_at_boundary", message))
    return report
