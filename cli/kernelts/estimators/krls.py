"""Kernel regularized least squares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from kernelts.base import values
from kernelts.base.options import option
from kernelts.base.report import Report
from kernelts.base.types import Record
from kernelts.design.roles import Roles
from kernelts.estimators.penalized import Penalized, criterion_option
from kernelts.estimators.protocol import setting_field

if TYPE_CHECKING:
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Krls(Penalized):
    """Estimate marginal effects, with intervals, by kernel regularized least squares."""

    command = "krls"
    function = "krls"
    writes = (
        "Writes a row for each regressor or category level. --fitted writes each row's own effects."
    )
    main_table = "effects"
    has_estimates = True
    tuning = ("lambda_", "lambda_method", "sigma2")

    lambda_: float | str = option(
        "KRLS",
        "L",
        "The penalty, or auto (default) to cross-validate it.",
        values.or_word("auto", values.positive),
        "auto",
    )
    lambda_method: str = criterion_option()
    sigma2: float | str | None = option(
        "KRLS",
        "S",
        "The kernel's width, or auto to tune it. Default: the number of regressors.",
        values.or_word(
            "auto",
            values.number("a positive number from 1e-100 to 1e100", lambda s: 1e-100 <= s <= 1e100),
        ),
    )
    # Of every category, by its name.
    reference: Mapping[str, str] | None = setting_field()

    def with_roles(self, roles: Roles) -> tuple[Self, Roles]:
        """The levels keep their order, on which random features depend."""
        own, roles = super().with_roles(roles)
        return own, replace(roles, names_references=True)

    def for_sample(self, sample: Sample) -> Self:
        levels = {
            own.name: own.reference or own.labels[0] for own in sample.variables if own.labels
        }
        return replace(super().for_sample(sample), reference=levels)

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        levels = self.reference or {}
        terms = (term for own in variables for term in own.terms(levels.get(own.name)))
        names = [f"d_{term}" for term in terms]
        bands = [own for name in names for own in self.band_columns(f"{name}_")]
        return names + super().further_columns(variables) + bands

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        entries = {
            **self.about_penalty(record),
            "sigma2": record["sigma2"],
            "sigma2_at_boundary": record["sigma2_boundary_side"] is not None,
            "references": self.reference,
            "effects": record["effects"],
        }
        report = Report("Kernel regularized least squares", entries)
        return self.with_solving(report, record, has_bands=self.bands)
