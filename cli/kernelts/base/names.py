"""When two spellings are the same name, or the same level."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal

# Quoted text, a level, or a name as Stata and SPSS allow them, with the bracket of a function.
_PART_OF_TERM = re.compile(r"""'[^']*'|"[^"]*"|((?<![=<>!])=(?!=)[^*]*)|[\w.@#$]+\(?""")
# Text copied from a page has no-break spaces, and fixed-width exports pad with NUL.
UNSEEN_CHARACTERS = {"\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " ", "\0": ""}
_AS_SEEN = str.maketrans(UNSEEN_CHARACTERS)
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")


def name_key(name: str) -> str:
    """Names that differ only in letter case, spacing or Unicode form have the same key."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


def level_key(label: str) -> tuple[int, Decimal | str]:
    """Equal for two spellings of one level. Numbers sort by value, and before words."""
    text = unicodedata.normalize("NFC", label.translate(_AS_SEEN).strip())
    text = text.lower() if text in ("True", "False") else text
    return (0, Decimal(text)) if _NUMBER.fullmatch(text) else (1, text)


def without_levels(term: str) -> str:
    """The term that gives this one and its fellows: `region*age` for `region=south*age`."""
    return _PART_OF_TERM.sub(lambda part: "" if part[1] else part[0], term)


def with_labels(term: str, labels: Mapping[str, str]) -> str:
    """A term's name with each column's label for its name. A level, after `=`, stays as it is."""
    if term in labels or not labels:
        return labels.get(term, term)
    return _PART_OF_TERM.sub(lambda part: labels.get(part[0], part[0]), term)
