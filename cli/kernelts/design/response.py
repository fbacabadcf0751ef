"""Reads the response, which may be two words."""

import numpy as np
import polars as pl

from kernelts.base.errors import quoted
from kernelts.base.names import name_key
from kernelts.base.types import Floats
from kernelts.design.evaluate import Evaluator
from kernelts.design.terms import Term
from kernelts.tables.cells import is_text, is_true_or_false, present_cells
from kernelts.tables.labels import category_labels, coded_order, holds_categories


def read_response(evaluator: Evaluator, term: Term) -> Floats:
    """Of two levels, the later one counts as 1."""
    table, term = evaluator.table, evaluator.resolved(term)
    if term.column is None or evaluator.times(term):
        return evaluator.values(term)
    column = table.column(index := table.find(term.column))
    if index in table.categories or holds_categories(table, index):
        cells = category_labels(table, index)
        texts = cells.drop_nulls().unique().sort()
        places = (cells.rank("dense").cast(pl.Float64) - 1).to_numpy()
        places = evaluator.of_selected(evaluator.shifted(term, places))
        present = [texts[int(place)] for place in np.unique(places[~np.isnan(places)])]
        order = coded_order(table, index)
        present.sort(key=order.index if order else name_key)
        if len(set(map(name_key, present))) == 2:
            table.note(f"in {quoted(term.name)}, {quoted(present[-1])} counts as 1")
            is_later = [name_key(text) == name_key(present[-1]) for text in texts]
            return np.array([*is_later, np.nan])[np.nan_to_num(places, nan=-1).astype(np.int64)]
    elif column.dtype == pl.Boolean or (
        is_text(column) and is_true_or_false(present_cells(table, index, 200))
    ):
        table.note(f"in {quoted(term.name)}, 'true' counts as 1")
    return evaluator.values(term)
