"""What a summary says of forecasts, and of a backtest's scores."""

from collections.abc import Callable, Sequence

from kernelts.base.errors import counted
from kernelts.base.types import Record
from kernelts.render.summary_groups import Lines
from kernelts.render.summary_tables import MOST_ROWS, scores_table
from kernelts.render.text import aligned, figure, p_figure


def forecast_lines(facts: Record) -> Lines:
    count = f"{facts['n_forecasts']:,}, starting with {facts['first_forecast']}"
    yield (
        "forecasts",
        count + (f"; {facts['n_scored']:,} of them scored" if "scores" in facts else ""),
    )
    if facts["n_skipped"]:
        yield "not forecast", counted(facts["n_skipped"], "row")
    first, *later = facts["horizons"]
    periods = f"{len(later) + 1:,}, from {first} to {later[-1]} periods" if later else ""
    yield "horizon" + "s" * bool(later), periods or counted(first, "period")
    tunings = f"; {facts['n_tunings']:,} of them tuned" * (facts["n_tunings"] < facts["n_fits"])
    window = facts["window"]
    kind = "an expanding window" if window == "expanding" else f"a window of {window:,} periods"
    yield "fits", f"{facts['n_fits']:,}, on {kind}{tunings}"
    if flags := [own["is_straight"] for own in facts["windows"] if "is_straight" in own]:
        curved = len(flags) - sum(flags)
        yield (
            "curvature",
            f"ridge departs from a line in {curved:,} of {counted(len(flags), 'fit')}",
        )
    if facts["level"]:
        is_single = len(facts["models"]) == 1 and not later and facts.get("coverage") is not None
        covered = f", which covered {facts['coverage']:.1%}" if is_single else ""
        yield "intervals", f"{100 * facts['level']:.10g}%{covered}"


def race_tables(facts: Record) -> list[str]:
    if "scores" not in facts:
        return []
    if len(facts["models"]) == len(facts["horizons"]) == 1:
        return ["", *scores_table(facts)]
    leader, scores = facts["model"], facts["scores"]
    tests = [
        {**own, "forecast": own["second"]} for own in facts["comparisons"] if own["first"] == leader
    ]
    covered = [own for own in scores if own["coverage"] is not None]
    return [
        *_by_horizon("RMSE", scores, lambda own: figure(own["rmse"])),
        *_by_horizon(
            f"Diebold-Mariano p-values against {leader}, with + where {leader} does better",
            tests,
            _test,
        ),
        *_by_horizon("Coverage", covered, lambda own: f"{own['coverage']:.1%}"),
    ]


def _test(row: Record) -> str:
    if row["dm_p_value"] is None:
        return "no test  "
    return p_figure(row["dm_p_value"]) + (" +" if row["rmse_ratio"] < 1 else " -")


def _by_horizon(title: str, rows: Sequence[Record], cell: Callable[[Record], str]) -> list[str]:
    names = list(dict.fromkeys(own["forecast"] for own in rows))
    cells = {(own["horizon"], own["forecast"]): cell(own) for own in rows}
    horizons = list(dict.fromkeys(own["horizon"] for own in rows))
    table = [[str(at), *(cells[at, name] for name in names)] for at in horizons[:MOST_ROWS]]
    rest = ["  The sidecar has the other horizons."] * (len(horizons) > MOST_ROWS)
    return ["", f"  {title}", *aligned([["horizon", *names], *table]), *rest] if rows else []
