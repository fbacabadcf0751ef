"""Kernel ridge regression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from kernelts.base import values
from kernelts.base.errors import DataError, UsageError
from kernelts.base.options import option
from kernelts.base.report import Report
from kernelts.base.spelling import flag, setting
from kernelts.base.types import Record
from kernelts.design.roles import Roles
from kernelts.estimators.penalized import Penalized, criterion_option
from kernelts.estimators.protocol import setting_field

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample

_USERS = {
    "gamma": ("rbf", "laplacian", "polynomial"),
    "degree": ("polynomial",),
    "coef0": ("polynomial",),
    "rff_features": ("rbf",),
}
# The rows up to which one dense factorization is quicker than a few refits, and than many.
_UPDATED_ROWS, _MANY_WINDOWS = (3_000, 12_000), 20


@dataclass(frozen=True, kw_only=True)
class Ridge(Penalized):
    """Fit kernel ridge regression in any number of regressors."""

    command = "ridge"
    function = "kernel_ridge"
    writes = (
        "Writes every input row, followed by the columns fitted and residual. With --landmarks or "
        "--rff-features, DATA may be a folder of Parquet files, of any size."
    )
    tuning = ("alpha", "alpha_method", "gamma")

    alpha: float | str = option(
        "Ridge",
        "A",
        "The penalty on scikit-learn's scale, or auto (default) to cross-validate it.",
        values.or_word("auto", values.number("a number that is not negative", lambda a: a >= 0)),
        "auto",
    )
    alpha_method: str = criterion_option()
    kernel: str = option(
        "Ridge",
        "NAME",
        "rbf (default), laplacian, polynomial or linear.",
        values.choice(("rbf", "laplacian", "polynomial", "linear")),
        "rbf",
    )
    gamma: float | str | None = option(
        "Ridge",
        "G",
        "The kernel's scale, or auto to tune it. Default: 1 / the number of regressors.",
        values.or_word("auto", values.positive),
    )
    degree: int = option(
        "Ridge", "N", "The polynomial kernel's degree. Default: 3.", values.whole(1, 1000), 3
    )
    coef0: float = option(
        "Ridge", "C", "The polynomial kernel's constant. Default: 1.", values.finite, 1.0
    )
    raw: bool = option("Ridge", None, "Neither standardize x nor centre y, as in scikit-learn.")
    linear_part: bool = option(
        "Ridge",
        None,
        "Fit least squares without a penalty, plus as much curvature as the data support.",
    )
    posterior_sd: bool = option(
        "Intervals",
        None,
        "Add posterior_sd, the Gaussian-process posterior standard deviation.",
        predicts=False,
    )
    # Whether the linear part has slopes, once a fit has settled that.
    has_slopes: bool | None = setting_field()

    @property
    def needs_least_squares(self) -> list[str]:
        return super().needs_least_squares + ["--posterior-sd"] * self.posterior_sd

    @property
    def needs_whole_sample(self) -> Mapping[str, object]:
        return {"--posterior-sd": self.posterior_sd, "--alpha=0": self.alpha == 0}

    @classmethod
    def for_forecasts(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        is_declined = given.get("no_linear_part") or given.get("linear_part") is False
        if given.get("linear_part"):
            if is_declined:
                raise UsageError("--linear-part and --no-linear-part contradict. Drop one.")
            return given
        is_usual = given.get("kernel", "rbf") in ("rbf", "laplacian")
        is_plain = given.keys() & {"alpha", "raw", "alpha_method", "block"}
        if is_usual and not (is_declined or is_plain) and given.get("family") in (None, "gaussian"):
            return {**given, "linear_part": True}
        # One width cannot suit every window, and a poor one forecasts worse than a straight line.
        return {"gamma": "auto", **given} if is_usual and "alpha" not in given else given

    def checked(self) -> Self:
        for name, users in _USERS.items():
            if self.kernel not in users:
                user = setting("kernel", *users)
                self.refuse_if_given(name, setting("kernel", self.kernel), user)
        for name in self._beyond_linear_part() * self.linear_part:
            raise UsageError(f"--linear-part cannot be combined with {name}. Drop one.")
        iterates = self.solver == "iterative"
        if iterates and self.alpha == 0:
            raise UsageError("--solver=iterative needs a positive --alpha, not 0.")
        if self.coef0 < 0 and (iterates or self.landmarks):
            user = "--solver=iterative" if iterates else "--landmarks"
            raise UsageError(f"{user} needs a --coef0 of 0 or more.")
        return super().checked()

    def _beyond_linear_part(self) -> list[str]:
        names = ("raw", "alpha_method", "block", "bands", "posterior_sd", "effects")
        modes = {
            "--kernel=linear": self.kernel == "linear",
            "--alpha=0": self.alpha == 0,
            f"--family={self.family}": self.has_link,
        }
        return [flag(own) for own in names if own in self.given] + [*filter(modes.get, modes)]

    def check_roles(self, roles: Roles) -> None:
        for name in sorted(roles.given & {"absorb", "controls", "effects_by"}) * self.linear_part:
            raise UsageError(f"--linear-part cannot be combined with {flag(name)}. Drop one.")
        super().check_roles(roles)

    def updates(self, rows: int, windows: int) -> bool:
        is_free = not (self.approximation or self.max_memory) and self.solver != "iterative"
        return self.linear_part and is_free and rows <= _UPDATED_ROWS[windows >= _MANY_WINDOWS]

    def for_group(self, design: Design, group: int, sample: Sample) -> Self:
        if design.label and not self.raw:
            y = sample.y[sample.used]
            if len(y) > 1 and y.min() == y.max():
                raise DataError("y is constant in the rows used. Choose a column that varies.")
        return self

    def reads_folders(self) -> bool:
        return self.approximation is not None and not self.linear_part

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        return super().further_columns(variables) + ["posterior_sd"] * self.posterior_sd

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        is_polynomial = self.kernel == "polynomial"
        entries = {
            "kernel": self.kernel,
            "gamma": record["gamma"],
            "gamma_at_boundary": record["gamma_boundary_side"] is not None,
            "degree": self.degree if is_polynomial else None,
            "coef0": self.coef0 if is_polynomial else None,
            "standardized": not self.raw,
            **self.about_penalty(record),
            "linear_part": self.linear_part,
        }
        report = Report("Kernel ridge regression", entries)
        report = self.with_solving(report, record, has_bands=self.bands or self.posterior_sd)
        if self.linear_part:
            entries |= {key: record[key] for key in ("has_slopes", "is_straight")}
            is_open = self.gamma is None and self.alpha == "auto" and self.kernel == "rbf"
            report.details["tunes_width"] |= is_open
        return report

    def remedy(self, code: str) -> str:
        or_standardize = ", or drop --raw" * self.raw
        if code == "kernel_overflow":
            return f"Rescale the regressors, lower --degree{or_standardize}."
        if code == "not_positive_definite" and self.coef0 < 0:
            return "Use a --coef0 of 0 or more, or a larger --alpha."
        if code == "not_positive_definite" and self.alpha != 0:
            return f"{super().remedy(code)[:-1]}{or_standardize}."
        return super().remedy(code)
