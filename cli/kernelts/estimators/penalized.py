"""What ridge and KRLS share: how they are tuned and solved, and how that can fail."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from kernelts.base import values
from kernelts.base.errors import UsageError
from kernelts.base.options import option, refuse_unused
from kernelts.base.report import Caution, Report
from kernelts.base.spelling import flag, setting
from kernelts.base.types import Columns, Floats, Record
from kernelts.estimators.protocol import setting_field
from kernelts.estimators.regression import Regression, require_time_order

if TYPE_CHECKING:
    from kernelts.design.sample import Sample

_EITHER = "--rff-features or --landmarks"


def criterion_option() -> Any:
    return option(
        "Tuning",
        "NAME",
        "The criterion: auto (default), loo_cv, gcv or block_cv. auto leaves out clusters, or "
        "blocks if the residuals are serially correlated, or else single rows.",
        values.choice(("auto", "loo_cv", "gcv", "block_cv")),
        "auto",
    )


@dataclass(frozen=True, kw_only=True)
class Penalized(Regression):
    # The names of the options for the penalty, its criterion, and the kernel's width.
    tuning: ClassVar[tuple[str, str, str]]
    forecasts = True

    block: int | None = option(
        "Tuning",
        "N",
        "Tune by block_cv, leaving out N rows each way. Default: the cube root of the row count.",
        values.whole(1),
    )
    solver: str = option(
        "Solving",
        "NAME",
        "For an exact fit: auto (default), dense or iterative.",
        values.choice(("auto", "dense", "iterative")),
        "auto",
    )
    landmarks: int | None = option(
        "Solving", "M", "Approximate the kernel on M of the rows (Nyström).", values.whole(1)
    )
    rff_features: int | None = option(
        "Solving", "D", "Approximate the rbf kernel by D random Fourier features.", values.whole(1)
    )
    seed: int = option(
        "Solving",
        "N",
        "The seed of the landmarks or features. Default: 0.",
        values.whole(0, 2**64 - 1),
        0,
    )
    max_memory: float | None = option(
        "Solving",
        "SIZE",
        "The most memory for the fit, such as 8G. Default: what the machine allows.",
        values.size,
    )
    # In a saved model: whether tuning found serial correlation, which a fixed fit may not show.
    found_serial: bool = setting_field(False)

    @property
    def approximation(self) -> str | None:
        """The option that asked for an approximate fit."""
        return "rff_features" if self.rff_features else "landmarks" if self.landmarks else None

    @property
    def criterion(self) -> str:
        return str(getattr(self, self.tuning[1]))

    @property
    def leaves_out_blocks(self) -> bool:
        return self.criterion == "block_cv"

    def checked(self) -> Self:
        if self.rff_features and self.landmarks:
            raise UsageError(f"a fit can use only one approximation. Give {_EITHER}, not both.")
        if self.approximation and self.solver != "auto":
            refuse_unused("solver", flag(self.approximation), "an exact fit")
        if not self.approximation:
            self.refuse_if_given("seed", "the exact fit", _EITHER)
        own, (penalty, method, width) = super().checked(), self.tuning
        if "auto" not in (getattr(self, penalty), getattr(self, width)):
            for name in (method, "block") if self.criterion != "auto" else ("block",):
                mode = setting(penalty, f"{getattr(self, penalty):g}")
                self.refuse_if_given(name, mode, "a penalty that is left to auto")
        if self.block is None:
            return own
        if self.criterion not in ("auto", "block_cv"):
            refuse_unused("block", setting(method, self.criterion), setting(method, "block_cv"))
        return own.with_settings({method: "block_cv"})

    def for_sample(self, sample: Sample) -> Self:
        if self.criterion == "block_cv":
            require_time_order("block_cv", sample.layout.arrangement)
        return super().for_sample(sample)

    def held_at(self, tuned: Self) -> Self:
        return replace(tuned, solver=self.solver, max_memory=self.max_memory)

    def for_unused_rows(self, answer: Columns, y: Floats) -> Mapping[str, Floats | float]:
        return {**super().for_unused_rows(answer, y), "dual_coef": 0.0}

    def footprint(self, rows: int) -> float:
        solves_again = (
            self.bands or self.prediction_interval or getattr(self, "posterior_sd", False)
        )
        return 16.0 * rows * min(rows, 5_000) if solves_again else super().footprint(rows)

    def about_penalty(self, record: Record) -> dict[str, Any]:
        name, is_tuned = self.tuning[0].rstrip("_"), getattr(self, self.tuning[0]) == "auto"
        return {
            name: record[name],
            f"{name}_at_boundary": record[f"{name}_boundary_side"] is not None,
            f"{name}_method": record["cv_method"] if is_tuned else "fixed",
        }

    def with_solving(self, report: Report, record: Record, *, has_bands: bool) -> Report:
        report.entries.update(
            block=record["block"],
            solver=record["solver"],
            n_rff_features=self.rff_features,
            n_landmarks=self.landmarks,
            n_landmarks_used=record["n_landmarks_used"],
            seed=self.seed if self.approximation else None,
            effective_df_exact=record["effective_df_exact"],
            cv_criterion_exact=record["cv_criterion_exact"],
            bands_exact=record["bands_exact"] if has_bands else None,
        )
        report.details["tunes_width"] = getattr(self, self.tuning[2]) == "auto" or (
            getattr(self, self.tuning[2]) is None and record["cv_method"] == "likelihood"
        )
        return replace(report, warnings=[*report.warnings, *self._at_boundaries(record)])

    def cause_of_interpolation(self, record: Record) -> str:
        penalty, width = flag(self.tuning[0]), flag(self.tuning[2])
        return (
            "The penalty is small for so narrow a kernel. "
            f"Give a larger {penalty}, or widen the kernel with {width}."
        )

    def _at_boundaries(self, record: Record) -> Iterator[Caution]:
        penalty, width = self.tuning[0].rstrip("_"), self.tuning[2]
        if side := record[f"{penalty}_boundary_side"]:
            meaning = {
                "lower": "the fit has almost no penalty. Check for repeated rows, or set "
                f"--{penalty} yourself",
                "upper": "the terms of -x predict nothing, so the fit hardly depends on them",
            }[side]
            message = f"{penalty} is at the {side} boundary of its search range: {meaning}."
            yield Caution(f"{penalty}_at_boundary", message)
        if side := record[f"{width}_boundary_side"]:
            # A small gamma is a wide kernel, and so is a large sigma2.
            is_widest = (side == "lower") == (width == "gamma")
            meaning = "widest" if is_widest else "narrowest"
            message = (
                f"{width} is at the {side} boundary of its search range: the {meaning} kernel "
                f"that was tried predicts best. To go beyond it, set --{width} yourself."
            )
            yield Caution(f"{width}_at_boundary", message)

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        """A job that is too large comes with the ways to make it smaller."""
        if code not in ("out_of_memory", "too_many_rows_for_exact", "too_many_targets"):
            return super().explain(code, message, details, names)
        ways = ["fewer points"] * (code == "too_many_targets")
        if code == "out_of_memory":
            is_own = details["available"] == self.max_memory
            needed, available = _size(details["needed"]), _size(details["available"])
            limit = (
                f"--max-memory allows {available}"
                if is_own
                else f"the machine has {available} available"
            )
            message = f"this job needs about {needed} of memory, and {limit}"
            ways += ["a larger --max-memory"] * is_own
        return f"{message}. Use {', or '.join(ways + self._ways_to_shrink(code))}."

    def _ways_to_shrink(self, code: str) -> list[str]:
        if self.approximation:
            return [f"a smaller {flag(self.approximation)}"]
        kernel = getattr(self, "kernel", "rbf")
        helps = (code == "out_of_memory" and self.solver == "dense") or (
            self.solver != "auto" and kernel in ("linear", "polynomial")
        )
        features = "--rff-features=1000" + " with --kernel=rbf" * (kernel != "rbf")
        return [*["--solver=auto"] * helps, "--landmarks=1000", features]

    def remedy(self, code: str) -> str:
        penalty = flag(self.tuning[0])
        if code == "insufficient_data" and self.criterion == "block_cv":
            return "Give more complete rows, or a smaller --block."
        remedies = {
            "constant_response": "It has no effects to estimate.",
            "not_positive_definite": "Rows repeat or the kernel has low rank, so give a larger "
            f"{penalty}.",
            "not_converged": f"Give a larger {penalty}, or --solver=dense.",
            "inaccurate_decomposition": f"Give {penalty} a number, which needs no "
            "eigendecomposition.",
        }
        return remedies.get(code) or super().remedy(code)


def _size(count: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} bytes"
