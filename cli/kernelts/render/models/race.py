"""The table of backtests: a column for each model and benchmark, and rows for each horizon."""

from collections.abc import Iterator, Sequence

from kernelts.base.options import refuse_unused
from kernelts.render.models.cells import STARS, Cell, ModelTable, Number, Row, stars_note
from kernelts.render.models.labels import Labels
from kernelts.workflows.comparison.earlier import Earlier
from kernelts.workflows.comparison.entrants import Entrant, entrants
from kernelts.workflows.comparison.options import Comparison

_HEADINGS = {"least_squares": "OLS", "autoregression": "AR", "krls": "KRLS", "smooth": "Local"}
_DIGITS = 3


def race_table(fits: Sequence[Earlier], options: Comparison) -> ModelTable:
    for name in options.given & {"with_ols", "keep"}:
        refuse_unused(name, "a backtest", "the sidecars of fits")
    columns = entrants(fits)
    names = [name for own in columns for name in (own.name, own.response, *own.group)]
    labels = Labels.of(options.labels, list(dict.fromkeys(names)), [fit.path for fit in fits])

    def heading(own: Entrant) -> str:
        usual = _HEADINGS.get(own.name, own.name.replace("_", " ").capitalize())
        name = usual if (shown := labels.shown(own.name, {})) == own.name else shown
        name = name if own.owner is None else labels.headings.get(own.owner, name)
        return ", ".join([name, *(labels.shown(f"{a}={b}", {}) for a, b in own.group.items())])

    horizons = sorted({horizon for own in columns for horizon in own.scores})
    each = {horizon: [own.scores.get(horizon, {}) for own in columns] for horizon in horizons}
    facts = list[Row]()
    for key, name, form in (("coverage", "Coverage", ".3f"), ("n_scored", "Forecasts", ",.0f")):
        for horizon, scores in each.items():
            cells: list[Cell] = [_number(own.get(key), form) for own in scores]
            facts += [Row(f"{name}, horizon {horizon}", cells)] * any(cells)
    references = " or ".join(sorted({_HEADINGS[own.reference] for own in columns}))
    notes = [
        f"Ratios are to the RMSE of {references}, and p-values of Diebold-Mariano tests against "
        "it are in parentheses.",
        *[stars_note()] * options.stars,
    ]
    return ModelTable(
        [heading(own) for own in columns],
        [labels.shown(own.response, own.variable_labels) for own in columns],
        [row for horizon, scores in each.items() for row in _rows(horizon, scores, options)],
        facts,
        notes,
        [],
    )


def _rows(
    horizon: int, scores: Sequence[dict[str, float | None]], options: Comparison
) -> Iterator[Row]:
    digits = _DIGITS if options.digits is None else options.digits
    least = min((it for own in scores if (it := own.get("rmse"))), default=1.0)
    # Small errors, such as those of a logarithm, keep three digits of their own.
    more = len(f"{least:.15f}"[2:]) - len(f"{least:.15f}"[2:].lstrip("0")) if least < 1 else 0
    form = f".{digits + more * (options.digits is None)}f"
    yield Row(
        f"RMSE, horizon {horizon}", [_number(own.get("rmse"), form) for own in scores], "rmse"
    )
    p_values = [own.get("p_value") for own in scores]
    stars = [sum(p is not None and p < level for level in STARS) * options.stars for p in p_values]
    ratios = [
        _number(own.get("ratio"), f".{digits}f", count)
        for own, count in zip(scores, stars, strict=True)
    ]
    name = f"Ratio, horizon {horizon}"
    yield Row(name, ratios, "ratio")
    yield Row(name, [_number(p, ".3f", is_error=True) for p in p_values], "p_value")


def _number(value: float | None, form: str, stars: int = 0, *, is_error: bool = False) -> Cell:
    return "" if value is None else Number(format(value, form), stars, is_error)
