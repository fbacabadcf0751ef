"""The ratio of two densities: its options, and what it says of the weights that it gives."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from kernelts.base import values
from kernelts.base.errors import DataError, quoted
from kernelts.base.execution import Execution
from kernelts.base.limits import MAX_RATIO_LANDMARKS
from kernelts.base.options import option, refuse_unused, reject
from kernelts.base.report import Caution, Report
from kernelts.base.types import Record
from kernelts.design.roles import Roles
from kernelts.estimators.protocol import Estimator, Wanted

if TYPE_CHECKING:
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample

_WANTED_TARGET = "of the form COL=LEVEL, or a comparison such as year>=2008"
_FINDINGS = (
    *("gamma", "alpha", "n_landmarks_used", "cv_criterion", "n_criterion_evaluations"),
    *("n_target", "n_others", "effective_n", "n_zero_ratio", "max_ratio", "share_beyond"),
    "balance",
)
# Overlap is poor beyond these: a share of the target that no other row is like; a gap that is left,
# in standard deviations; and the share of the other rows that the weights leave.
_BEYOND, _GAP, _LEFT = 0.1, 0.1, 0.1


def _condition(target: object) -> str:
    """The term that is 1 in the target's rows."""
    text = target if isinstance(target, str) else ""
    if found := re.fullmatch(r"([^=]*[^=<>!])=(?!=)(.+)", text, re.DOTALL):
        column, level = found[1].strip().strip("`"), found[2].strip()
        column = column if column.isidentifier() else f"`{column.replace('`', '``')}`"
        is_quoted = len(level) > 1 and level[0] == level[-1] in "'\""
        return column + "==" + (level if is_quoted else "'" + level.replace("'", "''") + "'")
    if not re.search("[<>]|[=!]=", text):
        reject("target", target if text else type(target).__name__, _WANTED_TARGET)
    return text


@dataclass(frozen=True, kw_only=True)
class DensityRatio(Estimator):
    """Estimate the density of -x in the target's rows over that in the others."""

    command = "density-ratio"
    function = "density_ratio"
    writes = (
        "Writes every input row, followed by the column ratio. As --weights, it makes the other "
        "rows resemble the target's. A fit with --weights also writes weighted_ratio, the product."
    )
    tables = table_options = ("balance",)

    target: Any = option(
        "Ratio",
        "COL=LEVEL",
        "The rows whose density is the numerator. A comparison such as year>=2008 will do too. In "
        "Python without data, it is true or false for each row.",
        values.as_given,
        required=True,
    )
    balance: str | None = option(
        "Ratio",
        "FILE",
        "Write each regressor's means and standardized differences, before and after weighting.",
        in_python=False,
    )
    gamma: float | None = option(
        "Ratio",
        "G",
        "The kernel's scale on standardized regressors. Default: by leave-one-out error.",
        values.positive,
    )
    alpha: float | None = option(
        "Ratio", "A", "The penalty. Default: by leave-one-out error.", values.positive
    )
    landmarks: int | None = option(
        "Ratio",
        "M",
        "The number of rows at which a kernel is centred. Default: a fifth of them, up to 100.",
        values.whole(1, MAX_RATIO_LANDMARKS),
    )
    seed: int = option(
        "Ratio",
        "N",
        "The seed of the landmarks, and of the rows that tune a large fit. Default: 0.",
        values.whole(0, 2**64 - 1),
        0,
    )

    is_weighted: bool = False

    def with_roles(self, roles: Roles) -> tuple[Self, Roles]:
        """The target takes the place of a response, so that new rows do not need it."""
        for name in (own for own in ("cluster", "independent") if getattr(roles, own)):
            refuse_unused(name, "a density ratio, which has no standard errors", "other models")
        if roles.reference:
            refuse_unused("reference", "a density ratio, which has no contrasts", "other models")
        condition = roles.y or _condition(self.target)
        own = replace(self, target=condition, is_weighted=roles.weights is not None)
        return own, replace(roles, y=condition)

    def for_sample(self, sample: Sample) -> Self:
        labels = sample.y[sample.used]
        for value in labels[(labels != 0) & (labels != 1)][:1]:
            raise DataError(f"--target must be true or false in each row, and is {value:g} in one.")
        return self

    def columns(self, variables: Sequence[Variable], *, at_new_rows: bool) -> list[str]:
        return ["ratio", *["weighted_ratio"] * (self.is_weighted and not at_new_rows)]

    def run_core(self, sample: Sample, wanted: Wanted, execution: Execution) -> Any:
        record, columns, *rest = super().run_core(sample, wanted, execution)
        if sample.layout.weights is not None:
            columns["weighted_ratio"] = columns["ratio"] * sample.layout.weights[sample.used]
        return record, columns, *rest

    def report(self, record: Record, variables: Sequence[Variable]) -> Report:
        entries = {"target": self.target, "seed": self.seed, "arrangement_source": None}
        for name in ("gamma", "alpha"):
            entries[f"{name}_method"] = "loo_cv" if getattr(self, name) is None else "fixed"
        entries |= {key: record[key] for key in _FINDINGS}
        warnings = [
            Caution(
                "poor_overlap",
                f"the two samples overlap poorly: {fault}. Results that use these weights are "
                "unreliable. Keep to the rows that overlap with --where, or use fewer regressors.",
            )
            for fault in [*self._faults(record)][:1]
        ]
        return Report("Density ratio", entries, warnings, {"block": None})

    def _faults(self, record: Record) -> Iterator[str]:
        left, before = record["effective_n"], record["effective_n_before"]
        target = record["effective_n_target"]
        if left < min(_LEFT * before, target):
            yield f"the weights leave {left:,.0f} effective rows of {record['n_others']:,}"
        # By chance alone, a share of about one over their number lies beyond the other rows.
        if (share := record["share_beyond"]) > max(_BEYOND, 10 / before):
            yield f"{share:.0%} of the target's rows have a far higher ratio than any other row"
        worst = max(record["balance"], key=lambda row: abs(row["std_diff_after"] or 0))
        # The largest of so many gaps seldom passes this by chance.
        chance = math.sqrt(2 * math.log(50 * len(record["balance"])) * (1 / target + 1 / before))
        if (gap := abs(worst["std_diff_after"] or 0)) > max(_GAP, chance):
            term = quoted(worst["term"])
            yield f"after weighting, {term} still differs by {gap:.2g} standard deviations"

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        if code == "too_few_to_compare":
            return (
                f"insufficient data: of the complete rows, {details['target']:,} are in the target "
                f"and {details['others']:,} are not, and each side needs at least "
                f"{details['required']}. Check --target."
            )
        if code in ("not_converged", "not_positive_definite"):
            return "the ratio cannot be computed with so small a penalty. Give a larger --alpha."
        return super().explain(code, message, details, names)
