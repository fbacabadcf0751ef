"""Lets a command declare its options as dataclasses, which may hold one another."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any, get_args, get_origin

import typer

from kernelts.errors import UsageError, listed
from kernelts.models.arguments import COMMAND_LINE

# The help shows arguments first, and a command's own panels where None stands.
_PANELS = ("", "Model", None, "Groups", "Output", "Reading", "Running")


def option(panel: str, *names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False
    )


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each dataclass parameter as its fields, and hands the command the dataclass."""
    declared = sorted(_options_of(command), key=_place_in_help)
    parameters = [_collecting_repeats(parameter) for parameter in declared]

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for own, shown in zip(declared, parameters, strict=True):
            if shown is not own:
                values[own.name] = _only_value(own, values[own.name])
        _call(command, values)

    by_keyword = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
    flattened.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened


def _options_of(target: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(target).parameters.values():
        is_group = dataclasses.is_dataclass(parameter.annotation)
        yield from _options_of(parameter.annotation) if is_group else [parameter]


def _call(target: Any, values: dict[str, Any]) -> Any:
    return target(
        **{
            name: _call(own.annotation, values)
            if dataclasses.is_dataclass(own.annotation)
            else values[name]
            for name, own in inspect.signature(target).parameters.items()
        }
    )


def _place_in_help(parameter: inspect.Parameter) -> int:
    panel = get_args(parameter.annotation)[1].rich_help_panel or ""
    return _PANELS.index(panel if panel in _PANELS else None)


def _collecting_repeats(parameter: inspect.Parameter) -> inspect.Parameter:
    """Typer keeps only the last of an option's values, unless it is told to expect a list."""
    if get_origin(parameter.annotation) is Annotated and parameter.default is not parameter.empty:
        kind, info = get_args(parameter.annotation)
        for single in (str, int, float):
            if kind in (single, single | None):
                many = Annotated[list[single] | None, info]  # type: ignore[valid-type]
                return parameter.replace(annotation=many, default=None)
    return parameter


def _only_value(parameter: inspect.Parameter, values: list[object] | None) -> object:
    if values and len(set(values)) > 1:
        # Typer holds the first of an annotated option's names as its default.
        first = get_args(parameter.annotation)[1].default
        name = first if isinstance(first, str) else COMMAND_LINE.name(parameter.name.rstrip("_"))
        raise UsageError(f"{name} is given more than once: {listed(values)}. Keep one.")
    return values[0] if values else parameter.default
