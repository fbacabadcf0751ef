"""What ridge and KRLS share as models: their saved form, and predictions from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from kernelts import _core
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Execution, Floats, Predictor
from kernelts.models.intervals import IntervalSettings
from kernelts.models.ridge import (
    PenalizedResult,
    RidgeSettings,
    check_settings,
    fitting,
    name_predictions,
)
from kernelts.models.solving import check_solving

if TYPE_CHECKING:
    from kernelts.design.sample import Sample

_KERNEL = ("kernel", "gamma", "degree", "coef0")
_SOLVING = ("solver", "rff_features", "landmarks", "seed")


def saved_settings(
    settings: RidgeSettings, result: PenalizedResult, alpha: float, gamma: float | None
) -> dict[str, object]:
    solving, solver, is_polynomial = (
        settings.solving,
        result["solver"],
        settings.kernel == "polynomial",
    )
    return {
        "kernel": settings.kernel,
        "gamma": gamma,
        "degree": settings.degree if is_polynomial else None,
        "coef0": settings.coef0 if is_polynomial else None,
        "alpha": alpha,
        "raw": settings.raw,
        "posterior_sd": settings.posterior_sd,
        "block": result["block"],
        "found_serial": settings.method == "auto" and result["block"] is not None,
        "solver": solver if solver in ("dense", "iterative") else "auto",
        "rff_features": solving.rff_features,
        "landmarks": solving.landmarks,
        "seed": solving.seed if solving.approximation else None,
        **asdict(settings.intervals),
        # The primal form is quick to solve again, and its dual coefficients lose digits.
        "coefficients": {"primal": None, "rff": "coef"}.get(solver, "dual_coef"),
        "coef": result["coef"].tolist() if solver == "rff" else None,
        "dual_coef": None if solver == "primal" else result.get("dual_coef"),
    }


def loaded_settings(saved: Mapping[str, Any]) -> tuple[RidgeSettings, Floats | None]:
    """The settings, and the coefficients if they are all that predictions need."""
    import numpy as np

    settings = check_settings(
        COMMAND_LINE,
        check_solving(COMMAND_LINE, **{name: saved[name] for name in _SOLVING}, max_memory=None),
        IntervalSettings.load(saved),
        **{name: saved[name] for name in (*_KERNEL, "alpha", "raw", "posterior_sd")},
        alpha_method="auto",
        block=None,
    )
    if saved["block"] is not None:
        block = COMMAND_LINE.whole("block", saved["block"], 1, 10**9)
        settings = replace(settings, method="block_cv", block=block)
    is_enough = saved["coefficients"] is not None and not settings.columns
    coefficients = np.array(saved[saved["coefficients"]], np.float64) if is_enough else None
    return replace(settings, found_serial=bool(saved["found_serial"])), coefficients


def from_coefficients(
    settings: RidgeSettings,
    coefficients: Floats,
    sample: Sample,
    execution: Execution,
    references: dict[int, int] | None = None,
    terms: Sequence[str] = (),
) -> Predictor:
    arrays, caller = sample.arrays(None), execution.caller
    with fitting(arrays, settings, caller, "alpha"):
        kept = _core.apply_coefficients(
            arrays, settings, coefficients, references, execution.threads
        )
    name_predictions(kept, arrays, settings, caller, "alpha", terms)
    predictor: Predictor = kept["predictor"]
    return predictor
