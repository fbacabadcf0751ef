"""Finds the discrete regressors among a table's terms, and reads all the regressors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.limits import MAX_LEVELS
from kernelts.base.types import Floats
from kernelts.design.evaluate import Evaluator
from kernelts.design.levels import Labels, Regressors, check_level_count, numbers_as_labels
from kernelts.design.named import named_terms
from kernelts.design.terms import Term
from kernelts.tables.cells import present_cells
from kernelts.tables.labels import category_labels, coded_order, holds_categories, stated_order
from kernelts.tables.numbers import read_numbers
from kernelts.tables.table import Table, check_size

_FEW_ROWS = 10


def find_discrete(
    evaluator: Evaluator,
    terms: Sequence[Term],
    categorical: Sequence[Term],
    ordered: Sequence[Term],
) -> dict[int, bool]:
    """Whether each discrete regressor is ordered, by its place among the terms."""
    table = evaluator.table
    unordered = named_terms(table, terms, categorical)
    found = dict.fromkeys(named_terms(table, terms, ordered), True)
    for place, term in enumerate(terms):
        if place in found and place in unordered:
            raise UsageError(
                f"--categorical and --ordered both name {quoted(term.name)}. Keep it in one."
            )
        if place in unordered or (
            place not in found
            and term.column is not None
            and not evaluator.times(term)
            and (
                (index := table.find(term.column)) in table.categories
                or holds_categories(table, index)
            )
        ):
            found[place] = False
            if place not in unordered and term.column is not None:
                _check_labels_repeat(table, table.find(term.column))
    return dict(sorted(found.items()))


def _check_labels_repeat(table: Table, index: int) -> None:
    """Text that never repeats is an identifier, or a date in an unknown spelling."""
    cells = present_cells(table, index).drop_nulls()
    if index not in table.categories and len(cells) > _FEW_ROWS and cells.n_unique() == len(cells):
        otherwise = "if they are categories, name the column with --categorical"
        raise DataError(
            f"{table.label}: column {quoted(table.names[index])} holds text such as "
            f"{quoted(cells[0])}, which differs in every row. If these are dates, give "
            f"--date-format; {otherwise if len(cells) <= MAX_LEVELS else 'if not, leave it out'}."
        )


def read_regressors(
    evaluator: Evaluator,
    terms: Sequence[Term],
    is_ordered: Mapping[int, bool],
    trained: Mapping[int, Sequence[str]] | None = None,
    n_absorbed: int = 0,
) -> Regressors:
    """So many of the last terms are absorbed factors, with any number of levels."""
    check_size("the table of regressors", evaluator.table.height, len(terms))
    matrix, labels = np.empty((evaluator.table.height, len(terms)), order="F"), {}
    for column, term in enumerate(terms):
        if (is_absorbed := column >= len(terms) - n_absorbed) or column in is_ordered:
            levels, ordered = trained[column] if trained else None, is_ordered.get(column, False)
            matrix[:, column], own = _read_discrete(
                evaluator, term, ordered=ordered, trained=levels
            )
            labels[column] = replace(own, is_absorbed=is_absorbed)
            if not is_absorbed:
                check_level_count(term.name, len(own.texts))
        else:
            matrix[:, column] = evaluator.values(term, may_be_categorical=trained is None)
    return Regressors([term.name for term in terms], matrix, labels)


def _read_discrete(
    evaluator: Evaluator, term: Term, *, ordered: bool, trained: Sequence[str] | None = None
) -> tuple[Floats, Labels]:
    """New rows are read in the light of the levels that were `trained` on."""
    table, term = evaluator.table, evaluator.resolved(term)
    if term.column is None:
        places, labels = numbers_as_labels(evaluator.values(term))
        return places, labels if ordered else Labels(labels.texts)
    index = table.find(term.column)
    order = stated_order(table, index) if ordered else None
    is_words = ordered and (holds_categories(table, index) or evaluator.times(term))
    if ordered and order is None and not is_words:
        places, labels = numbers_as_labels(read_numbers(table, index).to_numpy())
    elif ordered and order is None and trained is None:
        raise DataError(
            f"--ordered {quoted(term.column)} holds text, which does not show the order of its "
            "levels. Recode it as numbers or an ordered Parquet category, or use --categorical."
        )
    else:
        na_is_level = "NA" in trained if trained else "NA" in order if order else None
        cells = category_labels(table, index, na_is_level=na_is_level)
        texts = cells.drop_nulls().unique().sort()
        places = (cells.rank("dense").cast(pl.Float64) - 1).to_numpy()
        known = order or coded_order(table, index)
        rank_of = {text: float(at) for at, text in reversed(list(enumerate(known or ())))}
        ranks = [rank_of[text] for text in texts] if known else None
        labels = Labels(texts.to_list(), *((ranks, None) if ordered else (None, ranks)))
    return evaluator.of_selected(evaluator.shifted(term, places)), labels
