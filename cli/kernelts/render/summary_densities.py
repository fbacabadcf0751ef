"""What a summary says of a density, and of a ratio of densities."""

from collections.abc import Callable, Sequence

from kernelts.base.errors import counted, quoted
from kernelts.base.names import with_labels
from kernelts.base.types import Record
from kernelts.render.summary_groups import Lines, spread
from kernelts.render.summary_tables import MOST_ROWS, table_of
from kernelts.render.text import figure


def density_lines(facts: Record, how_chosen: str) -> Lines:
    yield from _support(facts)
    yield "bandwidth", f"{', '.join(map(figure, facts['bandwidth']))} ({how_chosen})"
    for name, own in zip(facts["smoothed"], facts["heaps"], strict=True):
        if own:
            yield (
                "heaps",
                f"{quoted(name)} has {own['n_distinct']:,} distinct values, with "
                f"{100 * own['share']:.3g}% of the rows at {own['commonest']:.6g}; the bandwidth "
                "is kept wide enough to smooth over the ties",
            )
    if facts["effective_n"] < facts["n_used"] - 0.5:
        yield "effective rows", f"{facts['effective_n']:,.0f}, under the weights"
    if facts["se_type"] not in (None, "robust"):
        yield "dependence", f"multiplies the variance by {facts['variance_ratio']:.3g} on average"


def density_lines_of_groups(each: Sequence[Record]) -> Lines:
    yield from _support(each[0])
    if heaped := sum(any(own["heaps"]) for own in each):
        yield "heaps", f"in {heaped:,}, whose bandwidth is kept wide enough to smooth over the ties"
    if any(own["effective_n"] < own["n_used"] - 0.5 for own in each):
        yield "effective rows", spread(round(own["effective_n"]) for own in each)


def _support(facts: Record) -> Lines:
    def shown(low: float | None, high: float | None) -> str:
        ends = (("from", low), ("up to", high))
        return " ".join(f"{word} {end:.10g}" for word, end in ends if end is not None) or "open"

    if facts["support"]:
        yield "support", "; ".join(shown(*own) for own in facts["support"])


def ratio_lines(facts: Record, how_chosen: Callable[[Record, str], str]) -> Lines:
    others, zeros = facts["n_others"], facts["n_zero_ratio"]
    yield "target", f"{counted(facts['n_target'], 'row')}, against {others:,} others"
    for name in ("gamma", "alpha"):
        yield name, f"{figure(facts[name])} ({how_chosen(facts, name)})"
    yield "effective sample size", f"{facts['effective_n']:,.0f} of the {others:,} other rows"
    yield (
        "their ratios",
        f"mean 1, largest {figure(facts['max_ratio'])}" + f", zero in {zeros:,}" * bool(zeros),
    )


def ratio_lines_of_groups(each: Sequence[Record]) -> Lines:
    yield "effective sample size", spread(own["effective_n"] for own in each)
    for when in ("before", "after"):
        gaps = (max(abs(row[f"std_diff_{when}"] or 0) for row in own["balance"]) for own in each)
        yield f"largest std. diff. {when}", spread(gaps)


def balance_table(facts: Record) -> list[str]:
    """A long one lists the terms that are the least balanced."""
    rows, labels = facts.get("balance") or [], facts.get("variable_labels", {})
    if len(rows) > MOST_ROWS:
        rows = sorted(rows, key=lambda row: -abs(row["std_diff_after"] or 0))

    def cells(row: Record) -> list[str]:
        means = [figure(row[f"mean_{own}"]) for own in ("target", "before", "after")]
        return means + [f"{row[f'std_diff_{own}'] or 0:z.3f}" for own in ("before", "after")]

    named = [(with_labels(row["term"], labels), row) for row in rows]
    headings = ["balance", "target", "others", "weighted", "std. diff. before", "after"]
    return ["", *table_of(named, headings, cells)] if rows else []
