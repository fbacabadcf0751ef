"""The models and benchmarks of earlier backtests, as their sidecars tell of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelts.base.errors import DataError
from kernelts.base.types import Record
from kernelts.workflows.comparison.earlier import Earlier, as_number, as_texts, understanding


@dataclass(frozen=True)
class Entrant:
    name: str
    # The place among the backtests of the one whose first model it is.
    owner: int | None
    group: Mapping[str, str]
    response: str
    # The benchmark that its ratios and p-values are against.
    reference: str
    # By horizon.
    scores: Mapping[int, dict[str, float | None]]
    variable_labels: Mapping[str, str]


def is_backtest(fit: Earlier) -> bool:
    return fit.record.get("command") == "backtest"


def entrants(fits: Sequence[Earlier]) -> list[Entrant]:
    """The models come first. Backtests that share a benchmark have it once."""
    models, benchmarks = list[Entrant](), list[Entrant]()
    for place, fit in enumerate(fits):
        if not is_backtest(fit):
            raise DataError(
                f"{fit.label} is not a backtest, and others are. Make a table of each kind."
            )
        with understanding(fit.label):
            for record in fit.fits:
                for own in _of_record(record, place):
                    if own.name not in record["benchmarks"]:
                        models.append(own)
                    elif own not in benchmarks:
                        benchmarks.append(own)
    return models + benchmarks


def _of_record(record: Record, place: int) -> Iterator[Entrant]:
    reference = "autoregression" if "scores" in record else "least_squares"
    scores, tests = _scores_and_tests(record)
    theirs = {
        own["horizon"]: as_number(own["rmse"]) for own in scores if own["forecast"] == reference
    }
    p_values = {
        (own["horizon"], own["first"]): as_number(own["dm_p_value"])
        for own in tests
        if own["second"] == reference
    }
    by_name: dict[str, dict[int, dict[str, float | None]]] = {}
    for own in scores:
        horizon, name = int(own["horizon"]), str(own["forecast"])
        figures = {key: as_number(own.get(key)) for key in ("rmse", "coverage", "n_scored")}
        rmse, base = figures["rmse"], theirs[horizon]
        by_name.setdefault(name, {})[horizon] = figures | {
            "ratio": rmse / base if rmse is not None and base else None,
            "p_value": p_values.get((horizon, name)),
        }
    group, labels = (as_texts(record.get(key)) for key in ("group", "variable_labels"))
    for name, found in by_name.items():
        owner = place if name == record["model"] else None
        yield Entrant(name, owner, group, str(record["y"]), reference, found, labels)


def _scores_and_tests(record: Record) -> tuple[Sequence[Record], Sequence[Record]]:
    if "scores" in record:
        return record["scores"], record["comparisons"]
    # The first release had one model and one horizon.
    shared, model = {key: record[key] for key in ("horizon", "n_scored")}, record["model"]
    each = {model: record, **record["benchmarks"]}.items()
    scores = [{**shared, "forecast": name, "rmse": own["rmse"]} for name, own in each]
    return scores, [{**own, **shared, "first": model, "second": name} for name, own in each]
