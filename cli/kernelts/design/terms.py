"""A term such as `400*diff(log(cpi))`, as a tree of plain data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

SHIFTS = ("lag", "lead", "diff")
CALENDAR = ("year", "quarter", "month", "weekday", "hour")
FUNCTIONS = ("log", "exp", "sqrt", "abs", "asinh", "floor", "mod", *SHIFTS, *CALENDAR)
COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")
LOGIC = ("or", "and", "not")
# How tightly each operator binds.
BINDING = {
    **{"or": 1, "and": 2, "not": 3},
    **dict.fromkeys(COMPARISONS, 4),
    **{"+": 5, "-": 5, "*": 6, "/": 6, "negative": 7, "^": 8},
}
# The number of arguments that each kind of term has.
ARGUMENTS = {
    **dict.fromkeys(("column", "number", "text"), 0),
    **dict.fromkeys((*BINDING, "mod"), 2),
    **dict.fromkeys({*FUNCTIONS, "level", "not", "negative"} - {"mod"}, 1),
}
_TIGHTEST = 9
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")
_MOST_IN_A_TITLE = 20


@dataclass(frozen=True)
class Term:
    """`Term(name)` is a column."""

    # A column's name, a number as it was typed, quoted text, or a level. On an operator, the
    # name that it takes because a column has its own.
    text: str = ""
    # column, number, text, level, a function or an operator. A level is 1 where its argument,
    # a category, has that level.
    kind: str = "column"
    arguments: tuple[Term, ...] = ()
    # For lag, lead and diff.
    periods: int = 0

    def inside(self, kind: str, periods: int = 0) -> Term:
        return Term("", kind, (self,), periods)

    @cached_property
    def name(self) -> str:
        kind, arguments = self.kind, self.arguments
        if kind == "text":
            mark = '"' if "'" in self.text and '"' not in self.text else "'"
            return mark + self.text.replace(mark, 2 * mark) + mark
        if kind == "level":
            return f"{arguments[0].name}={self.text}"
        if self.text or not arguments:
            return self.text
        if kind in FUNCTIONS:
            has_count = kind in SHIFTS and (kind, self.periods) != ("diff", 1)
            names = [own.name for own in arguments] + [str(self.periods)] * has_count
            return f"{kind}({','.join(names)})"
        binding = BINDING[kind]
        if len(arguments) == 1:
            return ("not " if kind == "not" else "-") + arguments[0]._operand(binding)
        left = arguments[0]._operand(binding + (kind == "^" or kind in COMPARISONS))
        right = arguments[1]._operand(BINDING["negative"] if kind == "^" else binding + 1)
        return f"{left} {kind} {right}" if kind in LOGIC else f"{left}{kind}{right}"

    def _operand(self, binding: int) -> str:
        if self.kind == "column" and not _PLAIN_NAME.fullmatch(self.text):
            return f"`{self.text.replace('`', '``')}`"
        is_loose = BINDING.get(self.kind, _TIGHTEST) < binding and not self.text
        return f"({self.name})" if is_loose else self.name

    @cached_property
    def size(self) -> int:
        return 1 + sum(own.size for own in self.arguments)

    def parts(self) -> Iterator[Term]:
        """Itself, and every term within it."""
        waiting = [self]
        while waiting:
            yield (part := waiting.pop())
            waiting += reversed(part.arguments)

    def with_arguments(self, arguments: Sequence[Term]) -> Term:
        return replace(self, arguments=tuple(arguments))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(own.text for own in self.parts() if own.kind == "column"))

    def within(self, *kinds: str) -> Term:
        """What is left inside any outer functions of these kinds."""
        return self.arguments[0].within(*kinds) if self.kind in kinds else self

    @property
    def column(self) -> str | None:
        """The column whose own values it has, be they those of another period."""
        inner = self.within("lag", "lead")
        return inner.text if inner.kind == "column" else None

    @property
    def measured(self) -> list[str]:
        """The columns that it computes with. A date among them is measured in --time-unit."""
        if self.kind == "column":
            return [self.text]
        reads_cells = self.kind in (*COMPARISONS, *CALENDAR, "level", "mod")
        arguments = (own for own in self.arguments if not reads_cells or own.column is None)
        return [name for own in arguments for name in own.measured]

    @property
    def uses_other_rows(self) -> bool:
        return any(own.periods for own in self.parts())

    @property
    def lags(self) -> tuple[int, ...]:
        """How many periods back it reads its arguments. A lead is a negative lag."""
        periods = self.periods
        return {"lead": (-periods,), "diff": (0, periods)}.get(self.kind, (periods,))

    def reach(self) -> Iterator[tuple[str, int, int]]:
        """Each use of a column, with the shortest and the longest lag at which it is read."""
        if self.kind == "column":
            yield self.text, 0, 0
        for argument in self.arguments:
            for column, shortest, longest in argument.reach():
                yield column, shortest + min(self.lags), longest + max(self.lags)

    @property
    def looks_ahead(self) -> bool:
        return any(shortest < 0 for _, shortest, _ in self.reach())


def in_brief(terms: Sequence[Term]) -> str:
    """The terms for a title, with a run of three or more lags as a range."""

    def run_of(item: tuple[int, Term]) -> object:
        place, term = item
        is_lag = term.kind in ("lag", "lead")
        return (term.kind, term.arguments, term.periods - place) if is_lag else place

    runs = [[term for _, term in run] for _, run in groupby(enumerate(terms), run_of)]
    others = sum(map(len, runs[_MOST_IN_A_TITLE:]))
    return ", ".join(
        f"{run[0].name[:-1]}:{run[-1].periods})"
        if len(run) > 2
        else ", ".join(term.name for term in run)
        for run in runs[:_MOST_IN_A_TITLE]
    ) + f" and {others:,} more" * bool(others)
