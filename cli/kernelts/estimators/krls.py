"""Kernel regularized least squares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from kernelts.base import values
from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.options import option, reject
from kernelts.base.report import Report
from kernelts.base.types import Record
from kernelts.estimators.penalized import Penalized, criterion_option

if TYPE_CHECKING:
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample


def _references(given: object) -> Mapping[Any, object]:
    if isinstance(given, Mapping):
        return dict(given)
    levels = dict[str, str]()
    for text in values.texts(given):
        name, sign, level = text.partition("=")
        if not sign:
            reject("reference", text, "of the form COL=LEVEL")
        if name.strip() in levels:
            raise UsageError(f"--reference names {quoted(name)} twice. Give it one level.")
        levels[name.strip()] = level
    return levels


@dataclass(frozen=True, kw_only=True)
class Krls(Penalized):
    """Estimate marginal effects, with intervals, by kernel regularized least squares."""

    command = "krls"
    function = "krls"
    writes = (
        "Writes a row for each regressor or category level. --fitted writes each row's own effects."
    )
    main_table = "effects"
    tables = ("effects",)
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
    # By a term's name or, from Python, by its index.
    reference: Mapping[Any, Any] | None = option(
        "KRLS",
        "COL=LEVEL",
        "The level that a category's effects are against. Default: its first, sorted.",
        _references,
        repeats=True,
        predicts=False,
    )

    def for_sample(self, sample: Sample) -> Self:
        """With the reference of every category, under the label that the sample gives it."""
        variables = {own.name: own for own in sample.variables}
        levels = {own.name: own.labels[0] for own in sample.variables if own.labels}
        for key, level in (self.reference or {}).items():
            name = dict(enumerate(variables)).get(key, str(key))
            if name not in variables:
                raise UsageError(
                    f"--reference names {quoted(name)}, which is not among {listed(variables)}."
                )
            if (labels := variables[name].labels) is None:
                raise UsageError(
                    f"--reference names {quoted(name)}, which is not categorical. "
                    "Name it in --categorical too."
                )
            if (label := variables[name].find(level)) is None:
                raise DataError(
                    f"{quoted(name)} has no level {quoted(level)} in the rows used. "
                    f"Give --reference one of {listed(labels)}."
                )
            levels[name] = label
        return replace(super().for_sample(sample), reference=levels)

    def further_columns(self, variables: Sequence[Variable]) -> list[str]:
        levels = self.reference or {}
        terms = (term for own in variables for term in own.terms(levels.get(own.name)))
        return [f"d_{term}" for term in terms] + super().further_columns(variables)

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
