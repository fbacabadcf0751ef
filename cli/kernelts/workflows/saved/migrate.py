"""Brings a model file of an earlier format up to the current one."""

from typing import Any

from kernelts.base.types import Columns
from kernelts.design.terms import Term

_RIDGE_TO_KRLS = {"alpha": "lambda", "alpha_method": "lambda_method", "references": "reference"}


def term_of_steps(entry: Any) -> Term:
    """Format 1 has a term as its column, and the functions of that from the innermost."""
    term = Term(entry["column"])
    for function, periods in entry["steps"]:
        term = term.inside(function, periods)
    return term


def from_format_1(description: Any, group: Any, rows: Columns) -> None:
    """Format 1 holds all of a group's training rows, and calls KRLS's settings by ridge's names."""
    description.update(gaps="strict", in_order=False)
    settings = {name: own for name, own in group["settings"].items() if own is not None}
    parameters = {"arrangement": description["arrangement"]}
    if description["command"] == "smooth":
        settings.update(bandwidth_method="fixed", whiten="whitening" in settings)
    else:
        settings["alpha_method"] = "block_cv" if "block" in settings else "auto"
        if "coefficients" in settings:
            parameters["coefficients"] = settings.get("coef") or rows["dual_coef"].tolist()
    if description["command"] == "krls":
        settings = {_RIDGE_TO_KRLS.get(name, name): own for name, own in settings.items()}
        settings["sigma2"] = 1 / settings["gamma"]
    columns = [name for name in rows if name not in ("group", "dual_coef")]
    group.update(settings=settings, parameters=parameters, columns=columns)
