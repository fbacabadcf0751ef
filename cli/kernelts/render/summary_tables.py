"""The tables that end a summary."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

from kernelts.base.errors import counted, printable
from kernelts.base.names import with_labels, without_levels
from kernelts.base.report import leading_keys
from kernelts.base.types import Record
from kernelts.render.text import aligned, figure, p_figure

# A row of estimates, and the name that it is shown under.
Named: TypeAlias = tuple[str, Record]
MOST_ROWS = 20
# In a table of more rows than the first, a category with more than the second is counted.
_SHORT_TABLE, _FEW_LEVELS = 12, 5
_INTERVAL = ("lower", "upper", "p_value")
_QUARTILES = ("q25", "q50", "q75")


def scores_table(facts: Record) -> list[str]:
    keys = list(next(iter(facts["benchmarks"].values())))
    rows = [["", *keys], ["predicted", figure(facts["rmse"]), figure(facts["mae"]), *[""] * 4]]
    rows += [[name, *_cells(own, keys)] for name, own in facts["benchmarks"].items()]
    note = "  A ratio below 1, or a negative Diebold-Mariano statistic, favours the model."
    return [*aligned(rows), note]


def estimates_tables(parts: Sequence[tuple[str, Record]]) -> list[str]:
    """Of one fit, or of several, each with what its rows' names begin with."""
    tables = []
    for key, table in _TABLES.items():
        if rows := [
            (prefix + name, row) for prefix, own in parts for name, row in named_rows(own, key)
        ]:
            tables += ["", *table(rows)]
    return tables


def quantiles_table(facts: Record) -> list[str]:
    rows = [(str(row["quantile"]), row) for row in facts.get("quantiles") or ()]
    keys = ("share_below", "share_above", "check_loss", "pseudo_r_squared")
    return [""] * bool(rows) + table_of(rows, ["quantile", *keys], lambda row: _cells(row, keys))


def counted_categories(terms: Sequence[str]) -> dict[str, int]:
    """Those whose levels would crowd out the other terms, with the number of the levels."""
    counts = Counter(map(without_levels, set(terms) if len(terms) > _SHORT_TABLE else ()))
    return {name: count + 1 for name, count in counts.items() if count > _FEW_LEVELS}


def named_rows(facts: Record, key: str) -> list[Named]:
    """In a long table, one row stands for all the levels of a large category."""
    rows, labels = facts.get(key) or (), facts.get("variable_labels", {})
    effects = {(row["term"], row["estimate"]) for row in facts.get("effects") or ()}
    if key == "coefficients" and all((row["term"], row["estimate"]) in effects for row in rows):
        return []
    if key == "coefficients" and "converged" in facts and rows:
        rows = [{**rows[0], "is_fixed": True}, *rows[1:]]
    large = counted_categories([row["term"] for row in rows])
    named, seen = list[Named](), set()
    for row in rows:
        whole = without_levels(row["term"])
        if whole not in large:
            named.append((_row_name(row, facts), row))
        elif whole not in seen:
            seen.add(whole)
            named.append((with_labels(whole, labels), {"n_levels": large[whole]}))
    return named


def _row_name(row: Record, facts: Record) -> str:
    name = with_labels(row["term"], facts.get("variable_labels", {}))
    if row.get("type") == "difference" and without_levels(row["term"]) == row["term"]:
        name += " (difference)"
    return name if row.get("level") is None else f"{name}, {_subgroup(row, facts)}"


def _subgroup(row: Record, facts: Record) -> str:
    """The level of --effects-by that a row is for."""
    column = facts.get("effects_by")
    return f"{column}={row['level']}" if isinstance(column, str) else f"in {row['level']}"


def _cells(row: Record, keys: Sequence[str]) -> list[str]:
    if row.get("is_fixed"):
        blanks = dict.fromkeys(_INTERVAL, "") | {"se": "fixed"}
        return [blanks[key] if key in blanks else figure(row[key]) for key in keys]
    return [(p_figure if key.endswith("p_value") else figure)(row.get(key)) for key in keys]


def _listed(rows: Sequence[Named]) -> Record:
    """A row that has figures, if any has."""
    return next((row for _, row in rows if "term" in row), {})


def table_of(
    rows: Sequence[Named], headings: Sequence[str], cells: Callable[[Record], list[str]]
) -> list[str]:
    listed = [[printable(name), *cells(row)] for name, row in rows if "n_levels" not in row]
    lines = aligned([list(headings), *listed[:MOST_ROWS]]) if listed else []
    rest = [f"{name} ({row['n_levels']:,} levels)" for name, row in rows if "n_levels" in row]
    rest += [counted(len(listed) - MOST_ROWS, "more row")] * (len(listed) > MOST_ROWS)
    return lines + [f"  The sidecar also has {', '.join(rest)}."] * bool(rest)


def _effects(rows: Sequence[Named]) -> list[str]:
    first = _listed(rows)
    quartiles = [own for own in _QUARTILES if f"debiased_{own}" in first]
    keys = [*leading_keys(first), *_INTERVAL]
    all_keys = [*keys, *(f"debiased_{own}" for own in quartiles)]
    heading = first["type"] if first.get("type") in ("jump", "kink") else "average effect"
    lines = table_of(rows, [heading, *keys, *quartiles], lambda row: _cells(row, all_keys))
    note = "  The quartiles are those of the rows' own debiased effects."
    return lines + [note] * bool(quartiles)


def _coefficients(rows: Sequence[Named]) -> list[str]:
    keys = [*leading_keys(_listed(rows)), *_INTERVAL]
    return table_of(rows, ["coefficient", *keys], lambda row: _cells(row, keys))


def _tests(rows: Sequence[Named]) -> list[str]:
    keys = ("statistic", "p_value")
    return table_of(rows, ["test", "null", *keys], lambda row: [row["null"], *_cells(row, keys)])


def _terms(rows: Sequence[Named]) -> list[str]:
    def cells(row: Record) -> list[str]:
        return [figure(row["bandwidth"]) if row["bandwidth"] else "", f"{row['df']:.1f}"]

    return table_of(rows, ["term", "bandwidth", "df"], cells)


_TABLES = {"terms": _terms, "coefficients": _coefficients, "effects": _effects, "tests": _tests}
