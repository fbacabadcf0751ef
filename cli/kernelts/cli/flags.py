"""Turns declared options into a Typer command."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from kernelts.base.errors import UsageError, listed
from kernelts.base.options import Option
from kernelts.base.spelling import in_shell

# The help shows the panels in this order, with those of a command's own where None stands.
_PANELS = (
    *("Model", None, "Tuning", "Effects", "Intervals", "Solving"),
    *("Groups", "Output", "Plot", "Reading", "Running"),
)


def command(
    run: Callable[[dict[str, Any]], None],
    arguments: Mapping[str, str],
    options: Mapping[str, Option],
) -> Callable[..., None]:
    """`arguments` has the help of each. `run` gets them, and those options that were given. An
    argument whose name ends in ... takes several values."""

    def invoke(**values: Any) -> None:
        given = {name: values[name] for name in options if values[name] not in (None, False)}
        for name, own in given.items():
            if isinstance(own, list) and not options[name].repeats:
                given[name] = _only_value(options[name], own)
        run(given | {name: values[_argument(name)] for name in arguments})

    parameters = [
        _parameter(
            _argument(name),
            list[str] if name.endswith("...") else str,
            typer.Argument(metavar=name, help=text),
        )
        for name, text in arguments.items()
    ]
    parameters += map(_flag, sorted(options.values(), key=_place_in_help))
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {own.name: own.annotation for own in parameters}
    return invoke


def _argument(name: str) -> str:
    return f"{name.rstrip('.')}_argument"


def _parameter(name: str, kind: Any, info: Any, **default: Any) -> inspect.Parameter:
    by_keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, by_keyword, annotation=Annotated[kind, info], **default)


def _flag(own: Option) -> inspect.Parameter:
    info = typer.Option(
        *own.flags,
        metavar=own.metavar,
        help=in_shell(own.help),
        rich_help_panel=own.panel,
        show_default=False,
    )
    if own.metavar is None:
        return _parameter(own.name, bool, info, default=False)
    # Typer keeps only the last of an option's values, unless it is told to expect a list.
    if own.required:
        return _parameter(own.name, list[str], info)
    return _parameter(own.name, list[str] | None, info, default=None)


def _place_in_help(own: Option) -> int:
    return _PANELS.index(own.panel if own.panel in _PANELS else None)


def _only_value(own: Option, values: list[str]) -> str:
    if len(set(values)) > 1:
        raise UsageError(f"{own.flags[0]} is given more than once: {listed(values)}. Keep one.")
    return values[0]
