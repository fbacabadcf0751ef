"""Figures and tables as text for a terminal."""

from collections.abc import Sequence


def figure(value: float | None) -> str:
    if value is None or value != value:
        return "undefined"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def p_figure(value: float | None) -> str:
    return "<0.0001" if value is not None and value < 1e-4 else figure(value)


def aligned(rows: list[list[str]]) -> list[str]:
    """The lines of a table whose first column holds names, and the rest figures."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    ]


def first_few(texts: Sequence[str], most: int = 5) -> list[str]:
    """With a count in place of the rest."""
    more = [f"and {len(texts) - most:,} more"] * (len(texts) > most)
    return [*texts[:most], *more]
