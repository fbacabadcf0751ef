"""What a run has to say: its sidecar entries, its summary and its warnings."""

import math
import sys
from contextlib import suppress
from dataclasses import dataclass, field

from kernelts.errors import printable


@dataclass
class Report:
    title: str
    sidecar: dict[str, object]
    summary: list[tuple[str, str]]
    # Each is a code and a message.
    warnings: list[tuple[str, str]] = field(default_factory=list)
    # Lines to follow the summary.
    table: list[str] = field(default_factory=list)

    def record(self) -> dict[str, object]:
        """The entries with the warnings, as strict JSON allows them."""
        warnings = [{"code": code, "message": message} for code, message in self.warnings]
        return {key: _strict(value) for key, value in self.sidecar.items()} | {"warnings": warnings}

    def warning_lines(self) -> list[str]:
        return [f"warning: {message}" for _, message in self.warnings]

    def summary_lines(self) -> list[str]:
        width = max(len(label) for label, _ in self.summary)
        lines = (f"  {label:<{width}}  {text}" for label, text in self.summary)
        return [self.title, *lines, *[""] * bool(self.table), *self.table]


def _strict(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say(lines: list[str]) -> None:
    # A closed standard error must not fail a run whose files are in place.
    with suppress(OSError):
        for line in lines:
            print(printable(line), file=sys.stderr, flush=True)


def figure(value: float | None) -> str:
    if value is None or value != value:
        return "undefined"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def aligned(rows: list[list[str]]) -> list[str]:
    """The lines of a table whose first column holds names, and the rest figures."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    ]
