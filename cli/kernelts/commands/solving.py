"""The options and the parts of a report that ridge and KRLS share."""

from dataclasses import asdict, dataclass
from typing import Annotated

from kernelts.commands.intervals import report_intervals
from kernelts.commands.option_groups import option
from kernelts.errors import counted
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.ridge import PenalizedResult, RidgeSettings
from kernelts.models.solving import Solving, check_solving
from kernelts.output.report import Report

_PANEL = "Solving"
METHOD_HELP = (
    "The criterion: auto (default), loo_cv, gcv or block_cv. auto leaves out clusters, or blocks "
    "if the residuals are serially correlated, or else single rows."
)
BLOCK_HELP = "Tune by block_cv with this half-width. Default: the cube root of the rows."


@dataclass(frozen=True)
class SolvingOptions:
    solver: Annotated[
        str,
        option(
            _PANEL, metavar="NAME", help="For an exact fit: auto (default), dense or iterative."
        ),
    ] = "auto"
    landmarks: Annotated[
        int | None,
        option(_PANEL, metavar="M", help="Approximate the kernel on M of the rows (Nyström)."),
    ] = None
    rff_features: Annotated[
        int | None,
        option(
            _PANEL, metavar="D", help="Approximate the rbf kernel by D random Fourier features."
        ),
    ] = None
    seed: Annotated[
        int | None,
        option(_PANEL, metavar="N", help="The seed of the landmarks or features. Default: 0."),
    ] = None
    max_memory: Annotated[
        str | None,
        option(
            _PANEL,
            metavar="SIZE",
            help="The most memory for the fit, such as 8G. Default: what the machine allows.",
        ),
    ] = None

    def settings(self) -> Solving:
        return check_solving(COMMAND_LINE, **asdict(self))


def how_chosen(result: PenalizedResult, *, is_tuned: bool) -> str:
    if not is_tuned:
        return "given"
    return {
        "loo_cv": "by leave-one-out cross-validation",
        "gcv": "by generalized cross-validation",
        "block_cv": f"by leave-block-out cross-validation, block {result['block']}",
        "cluster_cv": "by leave-cluster-out cross-validation",
    }[result["cv_method"]]


def warn_of_penalty(report: Report, name: str, side: str | None) -> None:
    if side:
        meaning = {
            "lower": f"the fit is all but unpenalized. Check for repeated rows, or give --{name}",
            "upper": "the regressors predict nothing, and the fit is all but constant",
        }[side]
        message = f"{name} is at the {side} boundary of its search range: {meaning}."
        report.warnings.append((f"{name}_at_boundary", message))


def warn_of_width(report: Report, name: str, side: str | None) -> None:
    if side:
        message = f"{name} is at the {side} boundary of its search. Give --{name} to pass it."
        report.warnings.append((f"{name}_at_boundary", message))


def report_solving(report: Report, result: PenalizedResult, settings: RidgeSettings) -> None:
    solving = settings.solving
    has_bands = settings.intervals.bands or settings.posterior_sd
    report.sidecar.update(
        block=result["block"],
        solver=result["solver"],
        n_rff_features=solving.rff_features,
        n_landmarks=solving.landmarks,
        n_landmarks_used=result["n_landmarks_used"],
        seed=solving.seed if solving.approximation else None,
        effective_df_exact=result["effective_df_exact"],
        cv_criterion_exact=result["cv_criterion_exact"],
        bands_exact=result["bands_exact"] if has_bands else None,
    )
    solver = result["solver"]
    if solving.rff_features:
        solver = f"approximate, on {counted(solving.rff_features, 'random feature')}"
    elif landmarks := result["n_landmarks_used"]:
        solver = f"approximate, on {counted(landmarks, 'landmark')}"
    estimated = [
        name
        for name, is_exact in (
            ("df", result["effective_df_exact"]),
            ("criterion", result["cv_criterion_exact"]),
            ("bands", result["bands_exact"]),
        )
        if not is_exact
    ]
    remark = f" (estimated: {', '.join(estimated)})" if estimated else ""
    report.summary.append(("solver", solver + remark))
    report_intervals(report, settings.intervals, result["se_type"])
