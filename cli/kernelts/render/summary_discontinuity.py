"""What a summary says of a regression discontinuity, and of its checks."""

from collections import Counter
from collections.abc import Sequence

from kernelts.base.errors import counted, listed, quoted
from kernelts.base.types import Record
from kernelts.render.summary_groups import Lines, spread, tally
from kernelts.render.text import figure, first_few, p_figure

_DEGREES = ("constant", "linear", "quadratic", "cubic", "quartic")
_GOALS = {"mse": "the least mean squared error", "cer": "the best coverage"}
_CHECKS = {
    "density": "density",
    "balance": "balance",
    "placebo": "placebo cutoffs",
    "bandwidth": "other bandwidths",
}


def design_lines(facts: Record) -> Lines:
    left, right = facts["n_sides"]
    yield (
        "cutoff",
        f"{_value(facts['cutoff'])}, with {left:,} rows below it and {right:,} at or above it",
    )
    if facts["donut"]:
        rows = counted(facts["n_in_donut"], "row")
        yield "donut", f"{rows} nearer than {figure(facts['donut'])} left out"
    if facts["mass_points"]:
        yield (
            "mass points",
            "{:,} distinct values below the cutoff, {:,} at or above it".format(
                *facts["n_distinct"]
            ),
        )
    if facts.get("controls"):
        idle = facts["idle_controls"]
        dropped = f"; dropped as redundant near the cutoff: {listed(idle)}" if idle else ""
        yield "controls", listed(facts["controls"]) + dropped
    yield "fit", f"local {_DEGREES[facts['degree']]}, {facts['kernel']} kernel"
    yield "bandwidth", f"{_widths(facts, 'h')} ({_how_chosen(facts)})"
    yield "rows within it", f"{facts['n_left']:,} on the left and {facts['n_right']:,} on the right"
    yield "bias bandwidth", _widths(facts, "b")
    if facts["fuzzy"]:
        change, se, strength = (figure(facts[f"first_stage{key}"]) for key in ("", "_se", "_f"))
        yield "first stage", f"{change} in {quoted(facts['fuzzy'])} (se {se}, F = {strength})"
    [effect] = facts["effects"]
    yield "estimate", f"{figure(effect['estimate'])} (se {figure(effect['se'])}), before debiasing"
    if gap := facts.get("ar_gap"):
        yield "Anderson-Rubin", f"rejects only effects from {figure(gap[0])} to {figure(gap[1])}"


def check_lines(facts: Record) -> Lines:
    for kind, label in _CHECKS.items():
        if rows := [own for own in facts.get("checks") or () if own["check"] == kind]:
            yield label, _verdict(rows)


def lines_of_groups(each: Sequence[Record]) -> Lines:
    yield "cutoff", _value(each[0]["cutoff"])
    widths = spread(own[key] for own in each for key in ("h_left", "h_right"))
    yield "bandwidth", f"{widths} ({tally(map(_how_chosen, each))})"
    if each[0]["checks"]:
        kinds = ({row["check"] for row in own["checks"] if row["passed"] is False} for own in each)
        counts = Counter(kind for own in kinds for kind in own)
        failed = [
            f"{it} in {counted(counts[kind], 'group')}"
            for kind, it in _CHECKS.items()
            if counts[kind]
        ]
        yield "checks", f"FAIL: {'; '.join(failed)}" if failed else "none fails"


def _value(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


def _widths(facts: Record, letter: str) -> str:
    left, right = (figure(facts[f"{letter}_{side}"]) for side in ("left", "right"))
    return left if left == right else f"{left} on the left and {right} on the right"


def _how_chosen(facts: Record) -> str:
    method = facts["bandwidth_method"]
    return "given" if method == "fixed" else f"{method}, for {_GOALS[method[:3]]}"


def _verdict(rows: Sequence[Record]) -> str:
    made = [own for own in rows if own["passed"] is not None]
    if not made:
        return f"not tested, since {rows[0]['note']}"
    failed = [_failure(own) for own in made if not own["passed"]]
    rest = f"; {len(rows) - len(made):,} could not be tested" * (len(made) < len(rows))
    if failed:
        return f"FAILS {', '.join(first_few(failed))}{rest}"
    if made[0]["check"] == "bandwidth":
        low, high = (figure(end(own["estimate"] for own in made)) for end in (min, max))
        return f"passes (estimates from {low} to {high}){rest}"
    least = p_figure(min(1 if own["p_value"] is None else own["p_value"] for own in made))
    return f"passes ({f'{len(made):,} tests, smallest ' * (len(made) > 1)}p-value {least}){rest}"


def _failure(row: Record) -> str:
    if row["check"] == "bandwidth":
        return f"at {row['multiple']:g} times the bandwidth (estimate {figure(row['estimate'])})"
    where = f"for {quoted(row['term'])}" if row["term"] else f"at {_value(row['cutoff'])}"
    return f"{where} (p-value {p_figure(row['p_value'])})"
