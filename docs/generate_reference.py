"""Prints reference.md, from the app's own options and from the sidecar's schema."""

import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import typer

from kernelts.cli.app import app


def option_row(option: Any) -> str:
    names = ", ".join(f"`{name}`" for name in [*option.opts, *option.secondary_opts])
    value = f" {option.metavar}" if option.metavar else ""
    return f"| {names}{value} | {option.help}{' Required.' if option.required else ''} |"


def command_sections() -> Iterator[str]:
    first_shown: dict[str, str] = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [own for own in command.params if own.param_type_name == "argument"]
        options = [own for own in command.params if own not in arguments]
        required = (f"{own.opts[0]} {own.metavar}" for own in options if own.required)
        usage = " ".join([name, *(own.metavar for own in arguments), *required, "[OPTIONS]"])
        yield f"## {name}\n\n    kernelts {usage}"
        yield command.help
        yield command.epilog.replace("\n\n", "\n\n    ")
        yield from (f"{own.metavar}: {own.help}" for own in arguments)
        for panel in dict.fromkeys(option.rich_help_panel for option in options):
            rows = "\n".join(option_row(own) for own in options if own.rich_help_panel == panel)
            owner = first_shown.setdefault(rows, name)
            if owner == name:
                yield f"| {panel} | |\n|---|---|\n{rows}"
            else:
                yield f"{panel} options: as for [{owner}](#{owner})."


def sidecar_sections() -> Iterator[str]:
    schema = json.loads((files("kernelts") / "sidecar.schema.json").read_text())
    yield "## Sidecar keys"
    for title, part in {"every command": schema, **schema["$defs"]}.items():
        rows = (
            f"| `{key}` | {entry['description']} |" for key, entry in part["properties"].items()
        )
        yield "\n".join([f"| {title.capitalize()} | |", "|---|---|", *rows])


if __name__ == "__main__":
    heading = "# Reference\n\n`make docs` generates this page."
    print(heading, *command_sections(), *sidecar_sections(), sep="\n\n")
