"""A product with a category stands for a term for each of its levels but the reference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from kernelts.base.errors import DataError, quoted
from kernelts.base.types import Flags
from kernelts.design.discrete import find_discrete, read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.model_terms import ModelTerms
from kernelts.design.parse import check_term_count
from kernelts.design.references import marked
from kernelts.design.sample import complete_rows
from kernelts.design.terms import Term

Levels = Mapping[str, Sequence[str]]


def with_levels(
    evaluator: Evaluator, model: ModelTerms, usable: Flags, references: Mapping[object, object]
) -> tuple[ModelTerms, dict[str, Sequence[str]]]:
    """The model, and the levels of each such category in the rows that the fit will use."""
    products = (part for term in model.regressors for part in term.parts() if part.kind == "*")
    factors = list(dict.fromkeys(own for part in products for own in part.arguments))
    found = find_discrete(evaluator, factors, model.categorical, model.ordered)
    categories = [factors[at] for at, is_ordered in found.items() if not is_ordered]
    if not categories:
        return model, {}
    # Any one level shows in which rows a product is missing.
    trial = _expanded(model.regressors, {own.name: ["", ""] for own in categories})
    is_ordered = find_discrete(evaluator, trial, model.categorical, model.ordered)
    used = np.flatnonzero(
        usable & complete_rows(read_regressors(evaluator, trial, is_ordered).values)
    )
    cells = read_regressors(evaluator, categories, dict.fromkeys(range(len(categories)), False))
    used = used[complete_rows(cells.values[used])]
    levels = {own.name: own.labels or () for own in marked(cells, references).variables(used)}
    for name in (name for name, own in levels.items() if len(own) < 2):
        raise DataError(
            f"{quoted(name)} has fewer than two levels in the complete rows, so its product "
            "gives no term. Leave it out of the model."
        )
    x, linear, controls = (
        _expanded(own, levels) for own in (model.x, model.linear, model.controls)
    )
    return replace(model, x=x, linear=linear, controls=controls), levels


def _expanded(terms: Sequence[Term], levels: Levels) -> list[Term]:
    expanded: list[Term] = []
    for term in terms:
        check_term_count(len(expanded := expanded + _by_level(term, levels)))
    return expanded


def _by_level(term: Term, levels: Levels) -> list[Term]:
    choices = [
        [Term(level, "level", (own,)) for level in levels[own.name][1:]]
        if term.kind == "*" and own.name in levels
        else _by_level(own, levels)
        for own in term.arguments
    ]
    check_term_count(prod(map(len, choices)))
    return [term.with_arguments(own) for own in product(*choices)]
