"""Parses terms such as `lag(log(gdp),1:4)`. Nothing here evaluates code."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.limits import MAX_LAG, MAX_TERM_DEPTH, MAX_TERMS

_CALL = re.compile(r"(log|diff|lag)\s*\((.*)\)", re.IGNORECASE | re.DOTALL)
_LAGS = re.compile(r"\s*([0-9]{1,18})\s*(?::\s*([0-9]{1,18})\s*)?")


@dataclass(frozen=True)
class Term:
    column: str
    # Innermost first: ("log", 0), ("diff", 1), or ("lag", periods).
    steps: tuple[tuple[str, int], ...] = ()

    @property
    def name(self) -> str:
        name = self.column
        for function, periods in self.steps:
            name = f"lag({name},{periods})" if function == "lag" else f"{function}({name})"
        return name

    @property
    def looks_back(self) -> bool:
        return any(periods for _, periods in self.steps)

    def then(self, function: str, periods: int) -> "Term":
        return Term(self.column, (*self.steps, (function, periods)))


def in_brief(terms: Sequence[Term]) -> str:
    """The terms for a title, with a run of three or more lags as a range."""

    def run_of(item: tuple[int, Term]) -> object:
        place, term = item
        is_lag = term.steps and term.steps[-1][0] == "lag"
        return (term.column, term.steps[:-1], term.steps[-1][1] - place) if is_lag else place

    runs = ([term for _, term in run] for _, run in groupby(enumerate(terms), run_of))
    return ", ".join(
        f"{run[0].name[:-1]}:{run[-1].steps[-1][1]})"
        if len(run) > 2
        else ", ".join(term.name for term in run)
        for run in runs
    )


def parse_terms(texts: Iterable[str], is_column: Callable[[str], bool]) -> list[Term]:
    """Splits at commas outside parentheses. Wherever text is a column's name, it is that column."""
    terms: list[Term] = []
    for text in texts:
        for part in [text] if is_column(text) else _split(text):
            terms += _parse(part, is_column, depth=0)
            _check_count(len(terms))
    return terms


def _split(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for position, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            parts.append(text[start:position])
            start = position + 1
    return [*parts, text[start:]]


def _parse(text: str, is_column: Callable[[str], bool], depth: int) -> list[Term]:
    if depth == 0 and text != text.strip() and is_column(text) and not is_column(text.strip()):
        return [Term(text)]
    text = text.strip()
    if not text:
        raise UsageError("a term is empty. Look for a stray comma or empty parentheses.")
    if is_column(text):
        return [Term(text)]
    if text.count("(") != text.count(")"):
        raise UsageError(f"the term {quoted(text)} has unbalanced parentheses.")
    call = _CALL.fullmatch(text)
    if call is None:
        if unknown := re.fullmatch(r"(\w+)\(.*\)", text):
            raise UsageError(
                f"{quoted(text)} is not a column, and {quoted(unknown[1])} is not a function. "
                "The functions are log, diff and lag."
            )
        return [Term(text)]
    if depth == MAX_TERM_DEPTH:
        raise DataError(f"a term nests deeper than the limit of {MAX_TERM_DEPTH} functions.")

    function, inner = call[1].lower(), call[2]
    *before, last = [inner] if is_column(inner.strip()) else _split(inner)
    if before and function != "lag":
        raise UsageError(f"{function} takes one term, and {quoted(text)} gives it more.")
    lags = _parse_lags(last, text) if before else range(0, 1) if function == "log" else range(1, 2)
    terms = _parse(",".join(before or [last]), is_column, depth + 1)
    _check_count(len(terms) * len(lags))
    return [term.then(function, periods) for term in terms for periods in lags]


def _parse_lags(text: str, term: str) -> range:
    lags = _LAGS.fullmatch(text)
    if lags is None or int(lags[1]) > int(lags[2] or lags[1]):
        raise UsageError(
            f"{quoted(text.strip())} in {quoted(term)} is not a lag. "
            "Give a whole number or an ascending range, as in lag(x,2) or lag(x,1:4)."
        )
    first, last = int(lags[1]), int(lags[2] or lags[1])
    if last > MAX_LAG:
        raise DataError(f"the lag in {quoted(term)} is past the limit of {MAX_LAG:,}.")
    return range(first, last + 1)


def _check_count(count: int) -> None:
    if count > MAX_TERMS:
        raise DataError(f"the terms expand past the limit of {MAX_TERMS:,} regressors.")
