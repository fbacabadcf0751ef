"""Computes the value of each term in each row of a table."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.types import Flags, Floats
from kernelts.design.arithmetic import SETTLED_BY, faults, operate
from kernelts.design.columns import Columns
from kernelts.design.comparisons import as_numbers, compared, level_indicator
from kernelts.design.terms import CALENDAR, COMPARISONS, SHIFTS, Term
from kernelts.tables.labels import holds_categories
from kernelts.tables.numbers import read_numbers


@dataclass
class Evaluator(Columns):
    _numbers: dict[int, Floats] = field(default_factory=dict, init=False)

    def values(self, term: Term, *, may_be_categorical: bool = False) -> Floats:
        term = self.resolved(term)
        if may_be_categorical and term.column is not None:
            self._column(term.column, may_be_categorical=True)
        return self.of_selected(self._computed(term, self.selected))

    def numbers_read(self, index: int) -> Floats | None:
        """A column's numbers, if a term has needed them."""
        return self._numbers.get(index)

    def _column(self, name: str, *, may_be_categorical: bool = False) -> Floats:
        index = self.table.find(name)
        if index in self._numbers:
            return self._numbers[index]
        if times := self.times(Term(name)):
            self._numbers[index] = times.instants.to_numpy() / self.microseconds_per_unit
        else:
            numbers = read_numbers(self.table, index, may_be_categorical=may_be_categorical)
            self._numbers[index] = numbers.to_numpy()
        return self._numbers[index]

    def _computed(self, term: Term, needed: Flags | None) -> Floats:
        """A fault, such as a division by zero, counts only in the rows that are `needed`."""
        values = self._from_table(term, needed)
        read = [own for own in term.arguments if self.earlier and own.columns]
        reads_cells = term.kind in (*COMPARISONS, *CALENDAR, "level")
        if self.earlier and reads_cells and len(read) == 1 and (lag := read[0]).kind == "lag":
            # Such a term lags its own result, and not its argument's values.
            unlagged = [lag.arguments[0] if own is lag else own for own in term.arguments]
            return self.earlier(term.with_arguments(unlagged), lag.periods, values)
        return values

    def _from_table(self, term: Term, needed: Flags | None) -> Floats:
        kind = term.kind
        if kind == "column":
            return self._column(term.text)
        if kind == "number":
            return np.full(self.table.height, float(term.text))
        if kind == "text":
            raise UsageError(
                f"{term.name} is text, which can only be compared with a column. "
                "Put a column's name in backticks."
            )
        if kind == "level":
            (factor,) = term.arguments
            codes = None if factor.column else self._computed(factor, needed)
            return level_indicator(self, term, codes, needed)
        if kind in CALENDAR:
            return self._part_of_date(term)
        if kind in COMPARISONS and (sides := compared(self, term)):
            return operate(kind, sides)
        arguments = self._arguments(term, needed)
        if kind in SHIFTS:
            lagged = self.lagged(arguments[0], term.lags[-1])
            if self.earlier:
                lagged = self.earlier(term.arguments[0], term.lags[-1], lagged)
            return arguments[0] - lagged if kind == "diff" else lagged
        values = operate(kind, arguments)
        self.refuse(faults(term, arguments, values), needed)
        values[np.isinf(values)] = np.nan
        return values

    def _arguments(self, term: Term, needed: Flags | None) -> list[Floats]:
        arguments: list[Floats] = []
        needed = None if needed is None else self.rows_read(term, needed)
        reads_digits = term.kind in (*COMPARISONS, "mod") and not any(
            self.times(Term(name)) for name in term.measured
        )
        for own in term.arguments:
            if own.column is not None and reads_digits:
                arguments.append(as_numbers(self, own, term))
                continue
            self._check_operand(own, term)
            if arguments and term.kind in SETTLED_BY:
                # So that b!=0 and a/b>1 divides by no zero.
                is_open = arguments[0] != SETTLED_BY[term.kind]
                needed = is_open if needed is None else needed & is_open
            arguments.append(self._computed(own, needed))
        return arguments

    def _check_operand(self, operand: Term, term: Term) -> None:
        if (column := operand.column) is None or term.kind in ("lag", "lead"):
            return
        if self.times(operand):
            if term.kind == "log":
                raise DataError(
                    f"{quoted(term.name)} takes the log of a date. Use the date itself."
                )
        elif holds_categories(self.table, self.table.find(column)):
            raise computes_with_category(term, column)

    def _part_of_date(self, term: Term) -> Floats:
        (date,) = term.arguments
        times = None if date.column is None else self.times(date, is_time=True)
        if times is None:
            if date.column and not self.table.column(self.table.find(date.column)).count():
                return np.full(self.table.height, np.nan)
            raise DataError(
                f"{quoted(term.name)} needs a column of dates, and {quoted(date.name)} is none. "
                "Name another column, or give --date-format."
            )
        if times.kind == ("date" if term.kind == "hour" else "time"):
            raise DataError(f"{quoted(date.name)} has no {term.kind}. Name another column.")
        parts = getattr(times.on_the_clock.cast(pl.Datetime("us")).dt, term.kind)()
        return self.shifted(date, parts.cast(pl.Float64).to_numpy())


def computes_with_category(term: Term, name: str) -> DataError:
    return DataError(
        f"{quoted(term.name)} computes with {quoted(name)}, which is discrete. "
        f"Use it by itself, or compare it with a level, as in {name}=='yes'."
    )
