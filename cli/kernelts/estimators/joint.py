"""What a model of a mean has to say of its fixed effects, its controls and its average effects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kernelts.base.errors import listed, quoted
from kernelts.base.names import without_levels
from kernelts.base.report import Caution, Report
from kernelts.base.types import Record

if TYPE_CHECKING:
    from kernelts.design.sample import Sample

# The shares of a term's variance below which the summary tells what is left, and a warning does.
_LITTLE, _NEXT_TO_NOTHING = 0.1, 1e-3
_MOST_NAMED, _FEW_LEVELS = 3, 5


def add_what_is_beside(report: Report, record: Record, sample: Sample) -> None:
    absorbed = [own for own in sample.beside if own.is_absorbed]
    if controls := [own.name for own in sample.beside if not own.is_absorbed]:
        report.entries.update(controls=controls, coefficients=record.get("coefficients"))
    if absorbed:
        levels = [{"name": own.name, "levels": len(own.codes)} for own in absorbed]
        report.entries.update(absorbed=levels, absorbed_df=record["absorbed_df"])
        report.entries["shared_regressor"] = record["shared_regressor"]
    if sample.subgroups:
        report.entries["effects_by"] = sample.subgroups.names[0]
    report.entries |= {
        key: record[key] for key in ("variance_left", "effects", "tests") if key in record
    }
    notes = []
    if record.get("has_no_curve"):
        notes.append("the fixed effects absorb any curve in -x, so coef_intercept is arbitrary.")
    left = record.get("variance_left", {})
    # The levels of a large category are as good as fixed effects, which nobody reads.
    sizes = Counter(map(without_levels, left))
    shares = sorted(
        (own, term) for term, own in left.items() if sizes[without_levels(term)] <= _FEW_LEVELS
    )
    if taken := [row["term"] for row in record.get("coefficients", ()) if row["estimate"] is None]:
        notes.append(
            f"no coefficient for {listed(taken)}: a gap in -x sets some rows apart, so at this "
            "bandwidth its effect cannot be told from the curve."
        )
    shares = [own for own in shares if own[1] not in taken]
    if few := _shares([own for own in shares if _NEXT_TO_NOTHING <= own[0] < _LITTLE]):
        notes.append(f"the rest of the model explains all but {few}.")
    report.add_notes(notes)
    if few := _shares([own for own in shares if own[0] < _NEXT_TO_NOTHING]):
        message = (
            f"the rest of the model explains all but {few}. The effect is estimated from that "
            "remainder alone, which may be rounding or measurement error."
        )
        report.warnings.append(Caution("little_variation", message))


def _shares(shares: Sequence[tuple[float, str]]) -> str:
    named = [
        f"{100 * share:.2g}% of {'the variance' if at == 0 else 'that'} of {quoted(term)}"
        for at, (share, term) in enumerate(shares[:_MOST_NAMED])
    ]
    return ", ".join(named) + f", and nearly all that of {len(shares) - len(named)} more" * (
        len(shares) > len(named)
    )


def why_absorbed(details: Any, names: Sequence[str], n_absorbed: int, n_controls: int) -> str:
    name, factors = quoted(names[details["column"]]), names[len(names) - n_absorbed :]
    name = name if details["level"] is None else f"a level of {name}"
    if details["is_alone"] and factors:
        return (
            f"the fixed effects of {listed(factors)} leave no variation in {name}, so its effect "
            "cannot be told from theirs. Leave it out, or absorb less."
        )
    others = [f"the fixed effects of {listed(factors)}"] * bool(factors)
    others += ["the controls"] * bool(n_controls)
    return (
        f"{name} is a linear combination of {', '.join(others)} and the other terms, so its "
        "effect cannot be told from theirs. Leave one of them out."
    )
