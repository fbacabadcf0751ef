"""What stands before or after a number: a currency, a percent sign, or a unit."""

import polars as pl

from kernelts.base.errors import quoted
from kernelts.tables.cells import SPACES

_SIGN = r"[-+\u2212]"
_DIGITS = rf"[.,]?[0-9](?:[0-9.,{SPACES}]*[0-9])?(?:[eE][-+]?[0-9]+)?"
_SYMBOL = r"(?:[A-Z]{0,3}\p{Sc}|%)"
_WITH_SYMBOL = (
    rf"^(?<sign>{_SIGN}?)\s*(?<before>{_SYMBOL})?\s*(?<number>{_SIGN}?{_DIGITS})\s*"
    rf"(?<after>{_SYMBOL})?$"
)
_WITH_WORDS = (
    rf"^(?<before>[<>~≈≤≥]=?\s*|[A-Z]{{3}}\s)?{_SIGN}?\p{{Sc}}?(?<number>{_DIGITS})\s*"
    r"(?<after>[^0-9]{1,12}|[^0-9]{0,11}m[23])?$"
)
_NO_UNITS = ("st", "nd", "rd", "th", "e", "º", "ª", "am", "pm")
_MAGNITUDES = ("k", "m", "mm", "mn", "b", "bn", "t", "tn", "thousand", "million", "billion")
_FEWEST_AMOUNTS = 3


def without_symbols(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """The cells without their currency or percent sign and, if any has one, each cell's sign."""
    if not cells.str.contains(r"[%\p{Sc}]").any():
        return cells, None
    # An account puts a loss in brackets.
    signed = cells.str.replace(
        rf"^\(({_SYMBOL}.*|.*{_SYMBOL})\)$|^({_SYMBOL})\s*\((.*)\)$", "-${1}${2}${3}"
    )
    parts = signed.str.extract_groups(_WITH_SYMBOL).struct.unnest()
    bare = (parts["sign"] + parts["number"]).fill_null(cells)
    symbols = parts["before"].fill_null("") + parts["after"].fill_null("")
    return bare, symbols.set(symbols == "", None)


def affix_of(cell: str) -> str | None:
    """Such as `the suffix 'K'`, if the cell is a number with something else."""
    parts = pl.Series([cell]).str.extract_groups(_WITH_WORDS).item() or {}
    kinds = (("suffix", parts.get("after")), ("prefix", parts.get("before")))
    return next((f"the {kind} {quoted(text.strip())}" for kind, text in kinds if text), None)


def are_amounts(distinct: pl.Series) -> bool:
    """Whether most are numbers with a unit, as `8.7K` and `12 kg` are, and `2nd` is not."""
    parts = distinct.str.extract_groups(_WITH_WORDS).struct.unnest().drop_nulls("number")
    parts = parts.filter(~pl.col("after").is_in(_NO_UNITS).fill_null(False))
    if 2 * parts.height <= len(distinct) or parts.height < _FEWEST_AMOUNTS:
        return False
    most = parts.group_by("before", "after").len().select(pl.max("len")).item()
    has_decimals = parts["number"].str.contains("[.,]").any()
    are_scaled = parts["after"].str.to_lowercase().is_in(_MAGNITUDES).fill_null(False).all()
    return bool(most >= max(_FEWEST_AMOUNTS, len(distinct) / 2) or has_decimals or are_scaled)
