"""Figures. matplotlib is loaded only when one is drawn."""

from pathlib import PurePath

from kernelts.base.errors import UsageError, quoted


def plot_format(path: str) -> str:
    extension = PurePath(path.lower()).suffix[1:]
    if extension not in ("png", "svg", "pdf"):
        raise UsageError(f"--plot {quoted(path)} must end in .png, .svg or .pdf.")
    return extension
