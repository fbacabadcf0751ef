"""Parses terms. A column's name comes before any operator, and nothing here evaluates code."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NoReturn

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.limits import MAX_LAG, MAX_TERM_DEPTH, MAX_TERM_PARTS, MAX_TERMS
from kernelts.base.names import name_key
from kernelts.base.stata_terms import IF_PRESENT, stata_advice
from kernelts.design.terms import BINDING, COMPARISONS, FUNCTIONS, SHIFTS, Term

# Stands for `.` until the columns that it means are known.
EVERY_COLUMN = Term(".", "every")

_ENDING = r"\s*(?:[,)+\-*/^<>=&|]|!=|\Z)|\s+(?i:and|or)(?!\w)"
# Where an operand may end.
_END = re.compile(rf"(?<!\s)(?={_ENDING})")
_SPACE = re.compile(r"\s*")
_OPERATOR = re.compile(r"\*\*|[=!<>]=|[-+*/^<>]|(?i:and|or)(?!\w)")
_PREFIX = re.compile(r"[-+]|(?i:not)(?=[\s(`])")
_NUMBER = re.compile(rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?={_ENDING})")
_QUOTED = re.compile(r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+"|`(?:[^`]|``)*+`""")
_CALL = re.compile(r"(\w+)\s*\(")
_UNKNOWN = re.compile(rf"(?:(?!{_ENDING})[^(]|\([^()]*\))+")
_LAGS = re.compile(r"\s*([0-9]{1,18})\s*(?::\s*([0-9]{1,18})\s*)?(?=\))")
_INSTEAD = {"=": "==", "&": "and", "|": "or"}
# What the parts of a name such as real-gdp-2020 are taken for.
_IN_NAMES = ("number", "negative", "+", "-", "*", "/", "^")
_LONGEST_GUESS = 6


class ColumnNames:
    """A table's names, which match as they do in `Table.matches`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._keys = sorted({name_key(name) for name in self._exact} - {""})

    def __contains__(self, text: str) -> bool:
        return text in self._exact or self._next_key(key := name_key(text)) == key

    def _next_key(self, key: str) -> str | None:
        place = bisect_left(self._keys, key)
        return self._keys[place] if place < len(self._keys) else None

    def longest_at(self, text: str, start: int) -> str | None:
        """The longest name that begins at `start`, and ends where an operand may."""
        longest = None
        for end in _END.finditer(text, start + 1):
            key = name_key(name := text[start : end.start()])
            if not (following := self._next_key(key) or "").startswith(key):
                break
            longest = name if following == key else longest
        return longest


def parse_terms(
    texts: Iterable[str], names: ColumnNames, every: Sequence[Term] | None = None
) -> list[Term]:
    """Each text has terms with commas between them. `every` is what `.` stands for."""
    terms: list[Term] = []
    for text in texts:
        is_name = text and text in names
        own = [Term(text.strip() or text)] if is_name else _Parser(text, names, every).terms()
        check_term_count(len(terms := terms + own))
    return terms


def possible_names(text: str) -> Iterator[str]:
    """The stretches of a term that may name a column, before any table has been seen."""
    yield text
    yield from (own[1:-1].replace("``", "`") for own in _QUOTED.findall(text) if own[0] == "`")
    for part in re.split(r"[,()<>=!]|(?i:\b(?:and|or|not)\s)", _QUOTED.sub(",", text)):
        pieces = re.split(r"([-+*/^])", part)
        for first, count in product(range(0, len(pieces), 2), range(1, 2 * _LONGEST_GUESS, 2)):
            guess = "".join(pieces[first : first + count]).strip()
            if first + count <= len(pieces) and re.search(r"[^\W\d]", guess):
                yield guess


def check_term_count(count: int) -> None:
    if count > MAX_TERMS:
        raise DataError(f"the terms expand past the limit of {MAX_TERMS:,} regressors.")


class _Parser:
    """By precedence climbing. Each step gives several terms, since `.` and 1:4 stand for many."""

    def __init__(self, text: str, names: ColumnNames, every: Sequence[Term] | None) -> None:
        self.text, self.names, self.every, self.at = text, names, every, 0

    def terms(self) -> list[Term]:
        terms = self._listed()
        while self._take(","):
            terms += self._listed()
            check_term_count(len(terms))
        if self.at < len(self.text):
            self._refuse_rest()
        return terms

    def _listed(self) -> list[Term]:
        """Text in which nothing is a column is likelier to be a mistyped name than a formula."""
        start, terms = self.at, self._expression(0, 0)
        parts = (part for term in terms for part in term.parts())
        is_formula = any(
            part.text in self.names if part.kind == "column" else part.kind not in _IN_NAMES
            for part in parts
        )
        has_columns = all(term.columns or EVERY_COLUMN in term.parts() for term in terms)
        is_single = len(terms) == 1 and terms[0].kind == "column"
        typed = Term(self.text[start : self.at].strip())
        return terms if is_single or (is_formula and has_columns) else [typed]

    def _expression(self, binding: int, depth: int) -> list[Term]:
        """Up to the first operator that binds less tightly."""
        if depth > MAX_TERM_DEPTH:
            raise DataError(f"a term nests deeper than the limit of {MAX_TERM_DEPTH} levels.")
        left, compared = self._operand(depth), None
        while found := self._match(_OPERATOR):
            operator = "^" if found[0] == "**" else found[0].lower()
            if BINDING[operator] < binding:
                break
            self.at = found.end()
            if operator == "^":
                right = self._expression(BINDING["negative"], depth + 1)
            else:
                right = self._expression(BINDING[operator] + 1, depth)
            if compared and operator in COMPARISONS:
                # As in 1990 <= year < 2000.
                left = self._joined("and", left, self._joined(operator, compared, right))
            else:
                left = self._joined(operator, left, right)
            compared = right if operator in COMPARISONS else None
        return left

    def _operand(self, depth: int) -> list[Term]:
        self._skip_space()
        if name := self.names.longest_at(self.text, self.at):
            self.at += len(name)
            return [Term(name)]
        if found := self._read(_QUOTED):
            mark = found[0][0]
            inner = found[0][1:-1].replace(2 * mark, mark)
            return [Term(inner, "column" if mark == "`" else "text")]
        if found := self._read(_NUMBER):
            return [Term(found[0], "number")]
        if found := self._read(_PREFIX):
            kind = "not" if found[0].isalpha() else "negative"
            operands = self._expression(BINDING[kind], depth + 1)
            return operands if found[0] == "+" else self._joined(kind, operands)
        if self._take("("):
            return self._closed(self._expression(0, depth + 1))
        if (found := self._match(_CALL)) and found[1].lower() in FUNCTIONS:
            self.at = found.end()
            return self._closed(self._call(found[1].lower(), depth + 1))
        return self._unknown()

    def _unknown(self) -> list[Term]:
        """A name that is no column's stays, for the table to say which are nearest."""
        call, found = self._match(_CALL), self._read(_UNKNOWN)
        if call and call[0] == f"{call[1]}(":
            self._check_balance()
            typed = found[0] if found else self.text
            advice = stata_advice(typed, self.names.__contains__)
            raise UsageError(
                f"{quoted(typed)} is not a column, and {quoted(call[1])} is not a function. "
                + (advice or f"The functions are {', '.join(FUNCTIONS)}.")
            )
        if found is None:
            self._check_balance()
            if self.text[self.at : self.at + 1] not in ("", ",", ")"):
                self._refuse_rest()
            raise UsageError(
                f"a term is empty in {quoted(self.text)}. "
                "Look for a stray comma or operator, or empty parentheses."
            )
        if found[0][0] in "'\"`":
            raise UsageError(f"the term {quoted(self.text)} has a quote that is not closed.")
        if found[0] != ".":
            return [Term(found[0])]
        if self.every is None and self.text[: found.start()].rstrip().endswith(("<", "=")):
            raise UsageError(f"'.' is not a missing value in {quoted(self.text)}. {IF_PRESENT}")
        if self.every is None:
            raise UsageError(f"'.' stands for regressors, not for columns in {quoted(self.text)}.")
        return list(self.every)

    def _call(self, function: str, depth: int) -> list[Term]:
        terms = self._expression(0, depth)
        has_more = self._take(",")
        if function in SHIFTS:
            counts = self._counts(function) if has_more else range(1, 2)
            check_term_count(len(terms) * len(counts))
            return [_checked(term.inside(function, count)) for term in terms for count in counts]
        if has_more != (function == "mod"):
            wanted = "one term" if has_more else "two terms, as in mod(x,100)"
            raise UsageError(f"{function} takes {wanted}. Correct {quoted(self.text)}.")
        return self._joined(function, terms, *([self._expression(0, depth)] if has_more else []))

    def _counts(self, function: str) -> range:
        found, least = self._read(_LAGS), int(function == "diff")
        if found is None or not least <= int(found[1]) <= int(found[2] or found[1]):
            self._check_balance()
            typed = found[0] if found else self.text[self.at :].partition(")")[0]
            raise UsageError(
                f"{quoted(typed.strip())} in {quoted(self.text)} is not a lag. Give a whole "
                f"number or an ascending range, as in {function}(x,2) or {function}(x,1:4)."
                + " A later value is lead(x,1)."
                * typed.startswith("-")
            )
        first, last = int(found[1]), int(found[2] or found[1])
        if last > MAX_LAG:
            raise DataError(f"the lag in {quoted(self.text)} is past the limit of {MAX_LAG:,}.")
        return range(first, last + 1)

    def _joined(self, kind: str, *arguments: Sequence[Term]) -> list[Term]:
        check_term_count(prod(map(len, arguments)))
        terms = [_checked(Term("", kind, own)) for own in product(*arguments)]
        return [self._distinct(term) for term in terms] if kind in BINDING else terms

    def _distinct(self, term: Term) -> Term:
        """So that `a`-`b` is never taken for a column named a-b."""
        while term.name in self.names:
            term = Term(f"({term.name})", term.kind, term.arguments)
        return term

    def _closed(self, terms: list[Term]) -> list[Term]:
        if not self._take(")"):
            self._refuse_rest()
        return terms

    def _refuse_rest(self) -> NoReturn:
        self._check_balance()
        rest = self.text[self.at :]
        fix = "Look for a missing operator, or put a column's name in backticks"
        if (mark := rest[:1]) in _INSTEAD:
            fix = f"Write {quoted(_INSTEAD[mark])} for {quoted(mark)}"
        raise UsageError(f"{quoted(self.text)} cannot be read from {quoted(rest)} on. {fix}.")

    def _check_balance(self) -> None:
        if self.text.count("(") != self.text.count(")"):
            raise UsageError(f"the term {quoted(self.text)} has unbalanced parentheses.")

    def _skip_space(self) -> None:
        found = _SPACE.match(self.text, self.at)
        self.at = found.end() if found else self.at

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._skip_space()
        return pattern.match(self.text, self.at)

    def _read(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = self._match(pattern)
        self.at = found.end() if found else self.at
        return found

    def _take(self, mark: str) -> bool:
        self._skip_space()
        is_there = self.text.startswith(mark, self.at)
        self.at += is_there
        return is_there


def _checked(term: Term) -> Term:
    if term.size > MAX_TERM_PARTS:
        raise DataError(
            f"a term is past the limit of {MAX_TERM_PARTS} names, numbers and operations. "
            "Write some of it into the table as a column."
        )
    return term
