"""The options of a table of models."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from kernelts.base import values
from kernelts.base.errors import UsageError, quoted
from kernelts.base.options import Options, option

_FORMATS = {"txt": "text", "tex": "tex", "md": "md", "csv": "csv"}


def _path(given: object) -> str:
    return values.text(os.fspath(given) if isinstance(given, os.PathLike) else given)


def _labels(given: object) -> Mapping[str, str] | tuple[str, ...]:
    if isinstance(given, Mapping):
        return {values.text(name): values.text(label) for name, label in given.items()}
    return values.texts(given)


@dataclass(frozen=True, kw_only=True)
class Comparison(Options):
    """Set the estimates of several fits side by side, for a paper."""

    with_ols: bool = option(
        "Table", None, "Add least squares on each fit's rows, with the same model of the errors."
    )
    keep: tuple[str, ...] = option(
        "Table",
        "TERMS",
        "Show only these terms, in this order. A category stands for all its levels.",
        repeats=True,
    )
    labels: Any = option(
        "Table",
        "NAME=LABEL,...",
        "Rename terms, columns of the data, or fits by their paths. A list without NAME= gives "
        "each fit's heading.",
        _labels,
        (),
        repeats=True,
    )
    digits: int | None = option(
        "Table",
        "N",
        "The decimals. Default: 3, and more in a row whose standard error would round to zero.",
        values.whole(0, 15),
    )
    stars: bool = option("Table", None, "Mark p-values below 0.1, 0.05 and 0.01 with stars.")
    output: str | None = option(
        "Output",
        "FILE",
        "Where the table goes, as .tex, .md, .csv or .txt. Default: standard output.",
        _path,
        flags=("-o", "--output"),
    )
    format: str | None = option(
        "Output",
        "FORMAT",
        "text (default), tex, md or csv, where no extension says.",
        values.choice(list(_FORMATS.values())),
    )

    def chosen_format(self, *, is_stream: bool) -> str:
        named = _FORMATS.get(PurePath(self.output or "").suffix[1:].lower())
        if named and self.format not in (None, named):
            raise UsageError(
                f"--format={self.format} contradicts the extension of {quoted(self.output)}. "
                "Drop one."
            )
        if not (named or self.format or is_stream):
            raise UsageError(
                f"{quoted(self.output)} must end in .tex, .md, .csv or .txt, or have a --format."
            )
        return named or self.format or "text"
