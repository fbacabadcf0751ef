"""What a table of models says, cell by cell, in no format yet."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from kernelts.base.names import without_levels
from kernelts.design.chosen import chosen_terms
from kernelts.render.models.labels import Labels
from kernelts.render.text import figure
from kernelts.workflows.comparison.compare import Placed, compare
from kernelts.workflows.comparison.earlier import Column, Earlier, Estimate
from kernelts.workflows.comparison.least_squares import COMMAND
from kernelts.workflows.comparison.options import Comparison

_HEADINGS = {COMMAND: "OLS", "krls": "KRLS", "rd": "RD", "partial-linear": "Partially linear"}
_HEADINGS |= {"smooth": "Local", "select-bandwidth": "Local", "varying-coef": "Varying coef."}
# Other kinds of estimate are named beside their term.
_USUAL_KINDS = ("derivative", "difference", "coefficient")
STARS = (0.1, 0.05, 0.01)
_SCALES = {"binomial": " on the logit scale", "poisson": " on the log scale"}
# A category with more gets one row, as fixed effects do.
_MOST_LEVELS = 20
_DIGITS, _MOST_DIGITS = 3, 15


class Number(NamedTuple):
    digits: str
    stars: int = 0
    is_error: bool = False


Cell: TypeAlias = str | Number


class Row(NamedTuple):
    name: str
    cells: Sequence[Cell]
    # Of the estimates: estimate or se. Of a backtest: rmse, ratio or p_value.
    statistic: str = ""


@dataclass(frozen=True)
class ModelTable:
    headings: Sequence[str]
    responses: Sequence[str]
    estimates: Sequence[Row]
    facts: Sequence[Row]
    notes: Sequence[str]
    # For the user, and not the reader.
    remarks: Sequence[str]


def model_table(fits: Sequence[Earlier], options: Comparison) -> ModelTable:
    placed = compare(fits, with_ols=options.with_ols)
    columns = [own.column for own in placed]
    by_row = [_by_row(column) for column in columns]
    keys = list(dict.fromkeys(key for own in by_row for key in own))
    terms = list(dict.fromkeys(key.term for key in keys))
    counts = Counter(map(without_levels, () if options.keep else terms))
    large = [name for name, count in counts.items() if count >= _MOST_LEVELS]
    listed = [term for term in terms if without_levels(term) not in large]
    kept = chosen_terms(options.keep, terms, "--keep") if options.keep else listed
    others = [name for own in columns for name in (own.response, *own.absorbed, *own.group)]
    others += [key.subgroup for key in keys if key.subgroup]
    names = list(dict.fromkeys([*terms, *others]))
    labels = Labels.of(options.labels, names, [fit.path for fit in fits])
    known = {name: it for own in columns for name, it in own.variable_labels.items()}

    def shown(term: str) -> str:
        return labels.shown(term, known)

    estimates = list[Row]()
    for key in (key for term in kept for key in keys if key.term == term):
        name = shown(key.term) + f" ({key.kind})" * bool(key.kind)
        name += f", {shown(key.subgroup)}" if key.subgroup else ""
        estimates += _rows(name, [own.get(key) for own in by_row], options)
    notes = [*_notes(columns, options), *["Other terms are not shown."] * (len(kept) < len(listed))]
    empty = dict.fromkeys(own.owner for own in placed if not own.column.estimates)
    remarks = [
        f"{fits[at].label} holds no estimates. Fit that model with --effects."
        for at in empty
        if at is not None
    ]
    partial = {own.owner: own.column.curves for own in placed if own.column.estimates}
    remarks += [
        f"{fits[at].label} holds no slopes of its curves. For those, fit that model with --effects."
        for at, curves in partial.items()
        if at is not None and not set(curves).isdisjoint(kept)
    ]
    return ModelTable(
        [_heading(own, labels, shown) for own in placed],
        [shown(own.response) for own in columns],
        estimates,
        [*_categories(columns, large, shown), *_facts(columns, options, shown)],
        notes,
        remarks,
    )


class _Key(NamedTuple):
    term: str
    kind: str
    subgroup: str | None


def _by_row(column: Column) -> dict[_Key, Estimate]:
    """One model takes a term of 0 and 1 for a category, and another for a number."""
    rows = {}
    for own in column.estimates:
        whole = own.term.removesuffix("=1")
        term = whole if whole in column.dummies else own.term
        rows[_Key(term, own.kind * (own.kind not in _USUAL_KINDS), own.subgroup)] = own
    return rows


def _heading(placed: Placed, labels: Labels, shown: Callable[[str], str]) -> str:
    command, group = placed.column.command, placed.column.group
    name = _HEADINGS.get(command, command.replace("-", " ").capitalize())
    name = name if placed.owner is None else labels.headings.get(placed.owner, name)
    return ", ".join([name, *(shown(f"{column}={level}") for column, level in group.items())])


def _rows(name: str, each: Sequence[Estimate | None], options: Comparison) -> Iterator[Row]:
    digits = options.digits
    if digits is None:
        least = min((own.se for own in each if own and own.se), default=1.0)
        rounds_to_zero = 0 < least < 0.5 * 10**-_DIGITS
        digits = min(1 - math.floor(math.log10(least)), _MOST_DIGITS) if rounds_to_zero else _DIGITS

    def stars(own: Estimate) -> int:
        has_stars = options.stars and own.p_value is not None
        return sum((own.p_value or 0) < level for level in STARS) * has_stars

    yield Row(
        name, [_number(own.value, digits, stars(own)) if own else "" for own in each], "estimate"
    )
    errors = [_number(own.se, digits, is_error=True) if own else "" for own in each]
    yield Row(name, errors, "se")


def _number(value: float | None, digits: int, stars: int = 0, *, is_error: bool = False) -> Cell:
    return "" if value is None else Number(f"{value:z.{digits}f}", stars, is_error)


def _categories(
    columns: Sequence[Column], names: Sequence[str], shown: Callable[[str], str]
) -> Iterator[Row]:
    each = [{without_levels(own.term) for own in column.estimates} for column in columns]
    for name in names:
        yield Row(f"{shown(name)} dummies", ["Yes" if name in own else "No" for own in each])


def _facts(
    columns: Sequence[Column], options: Comparison, shown: Callable[[str], str]
) -> Iterator[Row]:
    digits = _DIGITS if options.digits is None else options.digits
    for name in dict.fromkeys(name for own in columns for name in own.absorbed):
        has_them = ["Yes" if name in own.absorbed else "No" for own in columns]
        yield Row(f"{shown(name)} fixed effects", has_them)
    if any(own.family != "gaussian" for own in columns):
        yield Row("Family", [own.family for own in columns])
    rows = [
        Row("Observations", [Number(f"{own.n_used:,}") for own in columns]),
        Row(
            "Within the bandwidth",
            [Number(f"{own.n_near:,}") if own.n_near else "" for own in columns],
        ),
        Row("R-squared", [_number(own.r_squared, digits) for own in columns]),
        Row("Bandwidth", [", ".join(map(figure, own.bandwidth)) for own in columns]),
        Row("Standard errors", [own.errors for own in columns]),
    ]
    yield from (row for row in rows if any(row.cells))


def _notes(columns: Sequence[Column], options: Comparison) -> Iterator[str]:
    kinds = dict[str, list[str]]()
    for place, own in enumerate(columns, 1):
        if own.estimates:
            kinds.setdefault(_kind(own), []).append(f"({place})")
    yield from (f"{', '.join(places)}: {kind}." for kind, places in kinds.items())
    if kinds:
        yield "Standard errors are in parentheses."
    for unit in dict.fromkeys(own.time_unit for own in columns if own.time_unit):
        places = [f"({at})" for at, own in enumerate(columns, 1) if own.time_unit == unit]
        yield f"Dates are measured in {unit}s in {', '.join(places)}."
    if options.stars:
        yield stars_note()


def stars_note() -> str:
    return ", ".join(f"{'*' * at} p < {own}" for at, own in enumerate(STARS, 1)) + "."


def _kind(column: Column) -> str:
    if column.shows == "effects":
        is_average = all(own.kind in _USUAL_KINDS for own in column.estimates)
        return "debiased " * column.is_debiased + "average " * is_average + "effects"
    if column.command == "single-index":
        return "coefficients of an index, relative to the first"
    return "coefficients" + _SCALES.get(column.family, "")
