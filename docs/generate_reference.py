"""Prints reference.md, from the app's own options and from the sidecar's schema."""

import json
from collections.abc import Iterator
from importlib.resources import files
from itertools import groupby
from typing import Any

import typer

from kernelts.main import app


def option_row(option: Any) -> str:
    names = ", ".join(f"`{name}`" for name in [*option.opts, *option.secondary_opts])
    value = f" {option.metavar}" if option.metavar else ""
    return f"| {names}{value} | {option.help}{' Required.' if option.required else ''} |"


def command_sections() -> Iterator[str]:
    first_shown: dict[str, str] = {}
    for name, command in typer.main.get_command(app).commands.items():
        argument, *options = command.params
        yield f"## {name}\n\n    kernelts {name} DATA -y TERM -x TERMS [OPTIONS]"
        yield f"{command.help}\n\nDATA: {argument.help}"
        for panel, members in groupby(options, lambda option: option.rich_help_panel):
            rows = "\n".join(map(option_row, members))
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
