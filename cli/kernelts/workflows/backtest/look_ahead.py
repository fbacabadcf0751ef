"""Refuses whatever would let a forecast see past its origin."""

from collections.abc import Hashable

from kernelts.base.errors import UsageError, counted, quoted
from kernelts.design.design import Design
from kernelts.design.file_order import check_file_order
from kernelts.design.named import identity
from kernelts.design.parse import ColumnNames, parse_terms
from kernelts.design.roles import Roles
from kernelts.design.selection import parse_conditions
from kernelts.design.terms import Term
from kernelts.tables.table import Table
from kernelts.workflows.backtest.options import Forecasting


def check_terms(design: Design, table: Table, roles: Roles, options: Forecasting) -> set[Hashable]:
    """Gives the identities of the terms that are known in advance."""
    assert design.response is not None
    for option, term in [
        ("-y", design.response),
        *(("--where", own) for own in parse_conditions(table, roles.where)),
    ]:
        if term.looks_ahead:
            raise UsageError(
                f"{option} {quoted(term.name)} looks ahead, so each fit would use data from after "
                "its forecast is made. Drop the lead, and give --horizon with longer lags in -x."
            )
    fixed = {table.find(name) for name in (roles.time, roles.panel) if name is not None}
    of_y = {table.find(name) for name in design.response.columns} - fixed
    named = _known_ahead(design, table, options)
    # Parts of y may be known in advance, but not all of them.
    if of_y <= {table.find(name) for term in named for name in term.columns}:
        named = [term for term in named if of_y.isdisjoint(map(table.find, term.columns))]
    known = {*fixed, *(identity(table, term) for term in named)}

    def shortest_lag(term: Term) -> float:
        if identity(table, term) in known:
            return float("inf")
        inner = min(map(shortest_lag, term.arguments), default=float("inf"))
        return 0 if term.kind == "column" else inner + min(term.lags)

    for term in map(_as_typed, design.terms):
        if shortest_lag(term) < options.horizon[0]:
            inner = term.within("lag", "lead")
            later = inner.inside("lag", max(options.horizon[0] - int(shortest_lag(inner)), 1))
            may_be_known = not of_y or not of_y <= set(map(table.find, term.columns))
            other = ", or name it with --known-ahead if it is set in advance" * may_be_known
            shortest = min(shortest_lag(_as_typed(own)) for own in design.terms)
            if shortest >= 1:
                span = f"{shortest:.0f}:{options.horizon[-1]}"
                other += f". With --horizon {span}, the lags are lengthened for you"
            raise UsageError(
                f"{quoted(term.name)} is dated after the origin of a forecast "
                f"{counted(options.horizon[0], 'period')} ahead. Use {later.name} or a "
                f"longer lag{other}."
            )
    if roles.time is None and not roles.in_order:
        check_file_order(table, design.timeline, "forecasts")
    return known


def _known_ahead(design: Design, table: Table, options: Forecasting) -> list[Term]:
    named = parse_terms(options.known_ahead, ColumnNames(table.names))
    parts = {identity(table, part) for term in design.terms for part in _as_typed(term).parts()}
    for term in named:
        if not all(map(table.matches, term.columns)) or identity(table, term) not in parts:
            raise UsageError(
                f"--known-ahead names {quoted(term.name)}, which is not in -x. Add it, or drop it."
            )
    return named


def _as_typed(term: Term) -> Term:
    """With each category in place of its level."""
    if term.kind == "level":
        return term.arguments[0]
    return term.with_arguments([_as_typed(own) for own in term.arguments])
