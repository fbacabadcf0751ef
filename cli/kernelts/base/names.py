"""When two spellings are the same name, or the same level."""

import re
import unicodedata
from decimal import Decimal

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")


def name_key(name: str) -> str:
    """Names that differ only in letter case, spacing or Unicode form have the same key."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


def level_key(label: str) -> tuple[int, Decimal | str]:
    """Equal for two spellings of one level. Numbers sort by value, and before words."""
    text = unicodedata.normalize("NFC", label.strip())
    text = text.lower() if text in ("True", "False") else text
    return (0, Decimal(text)) if _NUMBER.fullmatch(text) else (1, text)
