"""Turns declared options into a Python function's signature, its docstring and its arguments."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from kernelts.base.options import Option
from kernelts.base.spelling import in_python, keyword

Outcome = TypeVar("Outcome")


def function(
    name: str,
    about: str,
    run: Callable[[dict[str, Any]], Outcome],
    options: Mapping[str, Option],
    own_keywords: Mapping[str, str],
    positional: Sequence[str],
    unset: Collection[str] = (),
) -> Callable[..., Outcome]:
    """`run` gets the arguments that differ from their defaults. `own_keywords` has the help of
    those that are no options. The defaults of the `unset` ones depend on the others."""
    options = {own.name: own for own in options.values() if own.in_python}
    defaults = dict.fromkeys([*positional, *own_keywords]) | {
        own.name: None if own.name in unset or own.repeats else own.default
        for own in options.values()
    }
    aliases = {flag.lstrip("-"): keyword(flag) for own in options.values() for flag in own.flags}

    def call(*arguments: Any, **keywords: Any) -> Outcome:
        if len(arguments) > len(positional):
            raise TypeError(f"{name}() takes at most {len(positional)} positional arguments")
        given = dict(zip(positional, arguments, strict=False))
        for key, value in keywords.items():
            if (own := aliases.get(key, key)) in given:
                raise TypeError(f"{name}() got multiple values for argument {own!r}")
            if own not in defaults:
                nearest = difflib.get_close_matches(key, defaults, n=1)
                hint = f". Did you mean {nearest[0]!r}?" if nearest else ""
                raise TypeError(f"{name}() got an unexpected keyword argument {key!r}{hint}")
            given[own] = value
        return run({key: own for key, own in given.items() if not is_default(own, defaults[key])})

    by_position, by_keyword = (
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        inspect.Parameter.KEYWORD_ONLY,
    )
    parameters = [
        inspect.Parameter(key, by_position if key in positional else by_keyword, default=default)
        for key, default in defaults.items()
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    helps = {key: own.help for key, own in options.items()} | dict(own_keywords)
    call.__doc__ = documented(about, {key: helps[key] for key in defaults})
    call.__name__ = call.__qualname__ = name
    call.__module__ = "kernelts"
    return call


def documented(about: str, helps: Mapping[str, str]) -> str:
    """A docstring in NumPy's style."""
    wrapper = textwrap.TextWrapper(88, initial_indent=" " * 4, subsequent_indent=" " * 4)
    entries = (f"{key}\n{wrapper.fill(in_python(text))}" for key, text in helps.items())
    paragraphs = [textwrap.fill(in_python(own), 88) for own in about.split("\n\n")]
    return "\n\n".join([*paragraphs, "\n".join(["Parameters", "----------", *entries])])


def is_default(value: object, default: object) -> bool:
    is_simple = isinstance(value, str | int | float) or getattr(value, "ndim", None) == 0
    return value is None or (is_simple and bool(value == default))
