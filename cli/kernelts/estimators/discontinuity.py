"""Regression discontinuity: its options, and what it says of a fit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from kernelts.base import values
from kernelts.base.errors import DataError, UsageError, counted, quoted
from kernelts.base.execution import Execution
from kernelts.base.options import option, reject
from kernelts.base.report import Caution, Report, strict
from kernelts.base.spelling import flag, setting
from kernelts.base.types import Record
from kernelts.design.roles import Roles
from kernelts.estimators import discontinuity_checks as checking
from kernelts.estimators.local import Days, read_width
from kernelts.estimators.protocol import Estimator, TidyTable, Wanted
from kernelts.estimators.regression import check_control_count, check_errors_suit, level_option

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.ruler import Ruler
    from kernelts.design.sample import Sample

METHODS = [goal + own for goal in ("mse", "cer") for own in ("rd", "two", "sum", "comb1", "comb2")]
EFFECT = ("estimate", "se", "debiased", "debiased_se", "lower", "upper", "p_value")
WINDOWS = ("h_left", "h_right", "b_left", "b_right", "n_left", "n_right")
FIRST_STAGE = ("first_stage", "first_stage_se", "first_stage_f", "ar_lower", "ar_upper")
_FINDINGS = ("se_type", "dependence", "n_sides", "n_distinct", "n_in_donut", "mass_points")
# With fewer rows or clusters than this on a side, the normal critical value is too small.
_FEW = {"row": 5, "cluster": 10}


def _widths(value: object) -> tuple[float, ...]:
    widths = values.several(read_width)(value)
    if len(widths) not in (1, 2) or not all(widths):
        raise values.Unsuitable("a positive number, or one for the left and one for the right")
    return widths[0], widths[-1]


@dataclass(frozen=True, kw_only=True)
class Discontinuity(Estimator):
    """Estimate the jump in y where the running variable -x reaches a cutoff."""

    command = function = "rd"
    writes = (
        "Writes one row, with the estimate, its robust bias-corrected interval, and the bandwidths."
    )
    roles = ("y", "controls", "fuzzy")
    main_table = "estimate"
    tables = table_options = ("checks",)
    has_model = False

    cutoff: Any = option(
        "Discontinuity",
        "C",
        "The value, or date, of -x at which the treatment begins. Rows at it count as above it.",
        values.as_given,
        required=True,
    )
    kink: bool = option("Discontinuity", None, "Estimate the change in slope, and not in level.")
    donut: float = option(
        "Discontinuity", "R", "Leave out the rows nearer the cutoff than this.", read_width, 0.0
    )
    degree: int = option(
        "Discontinuity",
        "N",
        "The degree of each side's polynomial, 0 to 4. Default: 1, or 2 for a kink.",
        values.whole(0, 4),
    )
    kernel: str = option(
        "Discontinuity",
        "NAME",
        "triangular (default), epanechnikov or uniform.",
        values.choice(("triangular", "epanechnikov", "uniform")),
        "triangular",
    )
    checks: Any = option(
        "Discontinuity",
        "FILE",
        "Also test the density of -x, the controls' balance, placebo cutoffs and other bandwidths, "
        "and write a row for each. In Python it is True, and they are the table checks.",
        values.as_given,
    )
    bandwidth: Sequence[float] | None = option(
        "Bandwidth",
        "H[,H]",
        "One for both sides, or the left and the right. For a date it may end in s, h, d, w, m, q "
        "or y.",
        _widths,
    )
    bias_bandwidth: Sequence[float] | None = option(
        "Bandwidth",
        "B[,B]",
        "The same for the fit that estimates the bias. Default: chosen with the bandwidth, or "
        "equal to a given one.",
        _widths,
    )
    bandwidth_method: str = option(
        "Bandwidth",
        "NAME",
        "mserd (default) minimises the mean squared error with one bandwidth, and msetwo with one "
        "for each side; or msesum, msecomb1 or msecomb2. Write cer for mse, as in cerrd, to aim at "
        "the interval's coverage.",
        values.choice(METHODS),
        "mserd",
        flags=("--method", "--bandwidth-method"),
    )
    se: str = option(
        "Intervals",
        "TYPE",
        "Standard errors: auto (default); robust, from nearest neighbours; hc0, hc1, hc2 or hc3; "
        "hac or cluster.",
        values.choice(("auto", "robust", "hc0", "hc1", "hc2", "hc3", "hac", "cluster")),
        "auto",
    )
    level: float = level_option()

    is_fuzzy: bool = False
    # How the running variable is written. With it, the cutoff and distances are plain numbers.
    ruler: Ruler | None = None

    @property
    def order_needed(self) -> Literal["file_order"] | None:
        return "file_order" if self.se == "hac" else None

    def checked(self) -> Self:
        degree = 1 + self.kink if self.degree is None else self.degree
        if self.kink and degree == 0:
            raise UsageError("--kink needs a slope, which --degree=0 lacks. Give 1 or more.")
        if self.bandwidth:
            self.refuse_if_given("bandwidth_method", "--bandwidth", "a bandwidth that is chosen")
        method = "fixed" if self.bandwidth else self.bandwidth_method
        return replace(self, degree=degree, bandwidth_method=method)

    def with_roles(self, roles: Roles) -> tuple[Self, Roles]:
        if roles.cluster and self.se not in ("auto", "cluster", "hac"):
            raise UsageError(f"{setting('se', self.se)} would ignore --cluster. Drop one.")
        own = replace(self.checked(), is_fuzzy=roles.fuzzy is not None)
        return own, replace(roles, only_x_may_be_time=True)

    def for_design(self, design: Design) -> Self:
        from kernelts.design.ruler import Ruler

        name = quoted(design.terms[0].name)
        if (count := len(design.terms) - design.n_linear) > 1:
            raise UsageError(
                f"-x takes one running variable, and has {count}. Give the others to --controls."
            )
        if 0 in design.x.labels:
            raise DataError(f"the running variable {name} holds categories. Give numbers or dates.")
        ruler = Ruler(design.dates.get(0), design.recipe.microseconds_per_unit)
        if (cutoff := ruler.read(self.cutoff)) is None:
            wanted = f"a date such as 2020-03-15, since {name} holds dates"
            reject("cutoff", self.cutoff, wanted if ruler.dates else "a finite number")

        def in_units(option: str, distance: float) -> float:
            if isinstance(distance, Days) and not ruler.dates:
                raise UsageError(
                    f"{flag(option)} has a unit of time, but {name} holds no dates. "
                    "Give it a number in its own units."
                )
            return distance * ruler.day if isinstance(distance, Days) else distance

        widths: Any = {
            key: own and [in_units(key, width) for width in own]
            for key, own in (("bandwidth", self.bandwidth), ("bias_bandwidth", self.bias_bandwidth))
        }
        donut = in_units("donut", self.donut)
        return replace(self, cutoff=cutoff, donut=donut, ruler=ruler, **widths)

    def for_sample(self, sample: Sample) -> Self:
        check_errors_suit(self.se, sample, has_errors=True)
        if self.is_fuzzy and len(levels := sample.variables[1].labels or ()) > 2:
            raise DataError(
                f"the treatment {quoted(sample.names[1])} has {len(levels)} levels. Give --fuzzy "
                "a number, or a comparison with one of them."
            )
        check_control_count(sample.beside, "Use fewer.")
        return self

    def columns(self, variables: Sequence[Variable], *, at_new_rows: bool) -> list[str]:
        return []

    def settings(self) -> dict[str, Any]:
        method = "mserd" if self.bandwidth else self.bandwidth_method
        return super().settings() | {
            "derivative": int(self.kink),
            "is_fuzzy": self.is_fuzzy,
            "target": method[3:],
            "for_coverage": method.startswith("cer"),
            "with_checks": bool(self.checks),
        }

    def run_core(self, sample: Sample, wanted: Wanted, execution: Execution) -> Any:
        record, *rest = super().run_core(sample, wanted, execution)
        record |= record.pop("result")
        _restore_infinities(record)
        if self.checks:
            density = checking.density_test(sample, self.cutoff, self.level, execution)
            rows = [density, *map(_restore_infinities, record["checks"])]
            record["checks"] = checking.judged(rows, record, self.level)
        if process := record["dependence"]:
            record["dependence"] = {"kind": "autoregression", **process}
        elif record["arrangement"] == "series" and self.se == "auto":
            record["dependence"] = {"kind": "none"}
        if sample.layout.source == "file_order":
            record["arrangement_source"] = "columns"
        return record, *rest

    def _written(self, value: float) -> float | str:
        return self.ruler.written(value) if self.ruler else value

    def _shown(self, value: float) -> str:
        return f"{own:.10g}" if isinstance(own := self._written(value), float) else own

    def report(self, record: Record, variables: Sequence[Variable]) -> Report:
        names = [own.name for own in variables]
        labels = {"term": names[-1], "type": "kink" if self.kink else "jump"}
        effects = [labels | {key: record[key] for key in EFFECT}]
        entries = {
            "x": names[:1],
            "n_used": sum(record["n_sides"]),
            "fuzzy": names[1] if self.is_fuzzy else None,
            "cutoff": self._written(self.cutoff),
            **{key: getattr(self, key) for key in ("kink", "donut", "degree")},
            **{key: getattr(self, key) for key in ("kernel", "bandwidth_method", "level")},
            **{key: record[key] for key in (*_FINDINGS, *self._headings)},
            **{key: record[key] for key in ("arrangement_source", "ar_gap") if key in record},
            "effects": list(map(_in_json, effects)),
            "checks": record["checks"] and list(map(_in_json, self._checks(record))),
            "n_checks_failed": record["checks"]
            and sum(own["passed"] is False for own in record["checks"]),
        }
        kind = "regression kink" if self.kink else "regression discontinuity"
        title = f"{'Fuzzy' if self.is_fuzzy else 'Sharp'} {kind}"
        idle = [own["term"] for own in record["control_slopes"] if own["coefficient"] == 0]
        details = {"idle_controls": idle, "effects": effects, "se": self.se}
        return Report(title, entries, list(self._warnings(record, names)), details)

    @property
    def _headings(self) -> tuple[str, ...]:
        return (*EFFECT, *WINDOWS, *FIRST_STAGE * self.is_fuzzy)

    def _checks(self, record: Record) -> list[Record]:
        rows = ({key: row.get(key) for key in checking.COLUMNS} for row in record["checks"])
        return [row | {"cutoff": self._written(row["cutoff"])} for row in rows]

    def table(self, name: str, record: Record, variables: Sequence[Variable]) -> TidyTable:
        if name == "checks" and not self.checks:
            raise UsageError("the checks were not made. Fit again with checks=True.")
        rows = {
            "estimate": [{key: record[key] for key in self._headings}],
            "checks": record["checks"] and self._checks(record),
        }
        return super().table(name, rows, variables)

    def _warnings(self, record: Record, names: Sequence[str]) -> Iterator[Caution]:
        if record.get("is_weak"):
            unbounded = " It has no bounds." * math.isinf(record["lower"])
            yield Caution(
                "weak_first_stage",
                f"the first stage is weak: the change in {quoted(names[1])} at the cutoff has "
                f"F = {record['first_stage_f']:.3g}, below 10. The estimate and its standard "
                "errors are unreliable, so lower, upper and p_value are from the Anderson-Rubin "
                f"test, which stays valid.{unbounded}",
            )
        noun, counts = "row", (record["n_left"], record["n_right"])
        if record["arrangement"] == "clusters":
            noun, counts = "cluster", record["n_clusters_near"]
        if (fewest := min(counts)) < _FEW[noun]:
            yield Caution(
                "few_near_cutoff",
                f"one side has only {counted(fewest, noun)} within the bandwidth, so the interval "
                "may be too narrow. A larger --bandwidth takes in more of them.",
            )

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        running, cutoff = quoted(names[0]), self._shown(self.cutoff)
        if code == "cutoff_outside":
            low, high = (self._shown(details[end]) for end in ("low", "high"))
            return (
                f"the cutoff {cutoff} is outside the data: {running} runs from {low} to {high} in "
                "the rows used. Give a --cutoff between them."
            )
        if code == "empty_side":
            side = "below" if details["side"] == "left" else "at or above"
            where, fix = (" outside the donut", " or --donut") if self.donut else ("", "")
            return (
                f"the {details['side']} side is empty: no row{where} has {running} {side} the "
                f"cutoff, {cutoff}. Check --cutoff{fix}."
            )
        if code == "too_few_values":
            return self._too_few_values(details, running)
        if code == "no_first_stage":
            return (
                f"the treatment {quoted(names[1])} does not {'kink' if self.kink else 'jump'} at "
                f"the cutoff, {cutoff}, so its effect is not identified. "
                "Check --fuzzy and --cutoff."
            )
        if code == "single_cluster":
            return (
                "the rows near the cutoff on one side are all in a single cluster. Cluster by "
                "another column, or give a larger --bandwidth."
            )
        return super().explain(code, message, details, names)

    def _too_few_values(self, details: Record, running: str) -> str:
        found, needed, width = (details[key] for key in ("found", "needed", "bandwidth"))
        start = (
            f"too few distinct values near the cutoff: {running} has {found} on the "
            f"{details['side']} side"
        )
        if width is None:
            fix = "Give --bandwidth, or a lower --degree."
            return f"{start}, and choosing a bandwidth needs {needed}. {fix}"
        given = "--bias-bandwidth" if self.bias_bandwidth and needed > self.degree + 1 else ""
        return (
            f"{start} within a bandwidth of {width:.4g}, and a polynomial of degree {needed - 1} "
            f"needs {needed}. Give a larger {given or '--bandwidth'}, or a lower --degree."
        )

    def remedy(self, code: str) -> str:
        remedies = {"no_noise": "Give --bandwidth.", "invalid_argument": "Rescale -y or -x."}
        return remedies.get(code) or super().remedy(code)


def _restore_infinities(row: dict[str, Any]) -> dict[str, Any]:
    """The core's record has null for them."""
    if "is_weak" in row:
        ends = {"ar_lower": -math.inf, "ar_upper": math.inf, "first_stage_f": math.inf}
        ends |= {"lower": -math.inf, "upper": math.inf} if row["is_weak"] else {}
        row |= {key: end for key, end in ends.items() if row[key] is None}
    return row


def _in_json(row: Record) -> Record:
    return {key: strict(value) for key, value in row.items()}
