"""What to write for a term that was typed as Stata would take it."""

import re
from collections.abc import Callable

from kernelts.base.errors import quoted

IF_PRESENT = "To keep the rows that have a value of x, give --where 'x==x'."
_FOR_FUNCTIONS = {
    "ln": "Write log for ln.",
    "inrange": "Write a range as in '25<=age<=54'.",
    "inlist": "Write a list as in 'x==1 or x==2'.",
    **dict.fromkeys(("missing", "mi"), IF_PRESENT),
    **dict.fromkeys(("tq", "tm", "td"), "Write a date in quotes: '1984q1' or '1984-01-31'."),
}
_CALL = re.compile(r"[!~]?(\w+)\(")
_FACTOR = re.compile(r"(?i:c|(i)|ib(\d+))\.(.+)")
_SHIFT = re.compile(r"(?i:([lfds])(\(\d+/\d+\)|\d*))")
_SHIFTED = re.compile(rf"(?P<shifts>(?:{_SHIFT.pattern}\.?)+)(?<=\.)(?P<name>.+)")
_SHIFTS = {"l": "lag", "f": "lead", "d": "diff", "s": "diff"}
_LONGEST = 200


def stata_advice(text: str, is_column: Callable[[str], object]) -> str | None:
    """For text that names no column. None unless it makes sense as Stata's."""
    if (call := _CALL.match(text)) and call[1] in _FOR_FUNCTIONS:
        return _FOR_FUNCTIONS[call[1]]
    if len(text) > _LONGEST:
        return None
    terms, options = list[str](), list[str]()
    for word in text.split():
        factors = [_factor(own, is_column, options) for own in re.split("##?", word)]
        if not all(factors) or ("##" in word and len(factors) > 2):
            return None
        terms += [*(factors if "##" in word else ()), "*".join(factors)]
    if not terms:
        return None
    written = quoted(",".join(dict.fromkeys(terms)))
    return " ".join([f"Write {written}.", *dict.fromkeys(options)])


def _factor(text: str, is_column: Callable[[str], object], options: list[str]) -> str:
    """Empty if it has no column. Adds to `options` what the term cannot say."""
    if is_column(text):
        return text
    if found := _FACTOR.fullmatch(text):
        if found[1] or found[2]:
            options.append("A regressor of numbers is a category if --categorical names it.")
        if found[2]:
            options.append("--reference sets its base level.")
        return _factor(found[3], is_column, options)
    if not (found := _SHIFTED.fullmatch(text)) or not is_column(term := found["name"]):
        return ""
    for letter, count in reversed(_SHIFT.findall(found["shifts"].lower())):
        # D2 is the difference of a difference, and S2 the difference over two periods.
        if letter == "d" and count == "2":
            term = f"diff(diff({term}))"
        elif letter == "d" and count not in ("", "1"):
            return ""
        else:
            periods = f",{count.strip('()').replace('/', ':')}" if count else ""
            term = f"{_SHIFTS[letter]}({term}{periods})"
    return term
