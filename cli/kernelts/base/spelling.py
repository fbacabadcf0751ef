"""Spells a message's options as flags for the shell, or as keywords for Python.

A message is written once, with flags: `--block`, or `--bandwidth-method=auto` with a value.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

Spell: TypeAlias = Callable[[str], str]

# Users' text comes in quotes, and is passed over.
_MENTION = re.compile(
    r"(?<!\w)'.*?'(?!\w)"
    r"|(?<![\w-])(?P<flag>--[a-z][a-z0-9-]*|-[xy](?![\w-]))"
    r"(?:=(?P<value>[\w.+-]*\w)|(?P<gap> )(?='))?"
)
_KEYWORDS = {"method": "bandwidth_method", "lambda": "lambda_"}
# Within a sentence, these would read as ordinary words.
_PLAIN_WORDS = ("by", "missing", "model", "panel", "predict", "start", "time", "where", "window")
_PHRASES = {
    "`kernelts ridge`": "kernel_ridge",
    "drop --raw": "pass raw=False",
    "--save-model wrote first, and the rows to predict second": "a result's save wrote",
    "the JSON that `kernelts smooth` or `kernelts select-bandwidth` wrote": "a smoother's result",
}


def flag(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.rstrip('_').replace('_', '-')}"


def setting(name: str, *values: object) -> str:
    return " or ".join(f"{flag(name)}={value}" for value in values)


def keyword(name: str) -> str:
    """For a flag, with or without its dashes."""
    name = name.lstrip("-").replace("-", "_")
    return _KEYWORDS.get(name, name)


def in_shell(text: str) -> str:
    def spell(mention: re.Match[str]) -> str:
        value = mention["value"]
        return mention[0] if value is None else f"{mention['flag']} {value}".removesuffix(" True")

    return _MENTION.sub(spell, text)


def in_python(text: str) -> str:
    def spell(mention: re.Match[str]) -> str:
        if mention["flag"] is None:
            return mention[0]
        name, value = keyword(mention["flag"]), mention["value"]
        if value is None:
            is_plain = name in _PLAIN_WORDS and mention.start() > 0
            return name + ("=" if is_plain else mention["gap"] or "")
        return f"{name}={value!r}" if value[0].isalpha() and value != "True" else f"{name}={value}"

    for phrase, own in _PHRASES.items():
        text = text.replace(phrase, own)
    return _MENTION.sub(spell, text)
