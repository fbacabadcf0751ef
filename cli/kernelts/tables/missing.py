"""The spellings of a missing value."""

from collections.abc import Sequence
from string import ascii_lowercase

from kernelts.tables.table import Conventions

# Stata's and SAS's.
EXTENDED_MISSING = tuple(f".{letter}" for letter in f"{ascii_lowercase}_")
USUAL_MISSING = (
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"),
    *(".", "..", "...", ":", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "\N{HORIZONTAL ELLIPSIS}"),
    *("#div/0!", "#null!", "#num!", "#ref!", "#value!", "#name?"),
    *EXTENDED_MISSING,
)


def missing_tokens(conventions: Conventions) -> list[str]:
    """In lower case."""
    kept = _keys(conventions.not_missing)
    return [own for own in USUAL_MISSING if not own or own not in kept] + _keys(conventions.missing)


def _keys(tokens: Sequence[str]) -> list[str]:
    return [token.strip().lower() for token in tokens]
