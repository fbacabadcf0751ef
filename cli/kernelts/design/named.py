"""Which terms an option such as --categorical means by the names that it is given."""

from collections.abc import Hashable, Sequence

from kernelts.design.terms import Term
from kernelts.tables.table import Table


def identity(table: Table, term: Term) -> Hashable:
    """Equal for two spellings of one term."""
    if term.kind == "column":
        return table.find(term.text)
    arguments = [identity(table, own) for own in term.arguments]
    if term.kind in ("+", "*"):
        arguments.sort(key=repr)
    return term.kind, term.text, term.periods, *arguments


def named_terms(table: Table, terms: Sequence[Term], named: Sequence[Term]) -> set[int]:
    """A name stands for its term, and for each lag and lead of that."""
    wanted = {identity(table, term) for term in named}
    return {
        place
        for place, term in enumerate(terms if wanted else ())
        if wanted & {identity(table, own) for own in (term, term.within("lag", "lead"))}
    }
