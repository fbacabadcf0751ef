"""The terms that a model's options name, with `.` spelled out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.options import refuse_unused
from kernelts.design.evaluate import computes_with_category
from kernelts.design.groups import listed_columns
from kernelts.design.named import identity, named_terms
from kernelts.design.parse import EVERY_COLUMN, ColumnNames, parse_terms
from kernelts.design.roles import Roles
from kernelts.design.terms import CALENDAR, COMPARISONS, Term
from kernelts.tables.table import Table

_FOR_CATEGORIES = ("lag", "lead", "*", *COMPARISONS, *CALENDAR)


@dataclass(frozen=True)
class ModelTerms:
    response: Term | None
    x: Sequence[Term]
    linear: Sequence[Term]
    # What the options of these names were given.
    categorical: Sequence[Term]
    ordered: Sequence[Term]
    controls: Sequence[Term] = ()
    absorbed: Sequence[Term] = ()
    # That of --effects-by.
    subgroups: Term | None = None

    @property
    def regressors(self) -> list[Term]:
        return [*self.x, *self.linear, *self.controls]

    @property
    def every_term(self) -> list[Term]:
        return [*filter(None, [self.response, self.subgroups]), *self.regressors, *self.absorbed]


def parse_model(table: Table, roles: Roles, conditions: Sequence[Term]) -> ModelTerms:
    names = ColumnNames(table.names)
    responses = parse_terms([] if roles.y is None else [roles.y], names)
    if len(responses) > 1:
        raise UsageError(f"-y takes one term, and {quoted(roles.y)} is {len(responses)}.")
    texts = {"-x": roles.x, "--linear": roles.linear, "--controls": roles.controls}
    texts["--fuzzy"] = () if roles.fuzzy is None else (roles.fuzzy,)
    typed = {option: parse_terms(own, names, [EVERY_COLUMN]) for option, own in texts.items()}
    # A wrong name in -y is the first to be told.
    taken = _places(table, [*responses, *filter(_fixes_a_column, conditions)])
    absorbed = _factors(table, parse_terms(roles.absorb, names), "--absorb")
    by = _factors(table, parse_terms([*filter(None, [roles.effects_by])], names), "--effects-by")
    if len(by) > 1:
        raise UsageError(f"--effects-by takes one column, and {quoted(roles.effects_by)} is more.")
    taken |= _places(table, absorbed)
    for option, terms in typed.items():
        _check_distinct(table, [own for own in terms if not _has_dot(own)], option)
    dotted = [option for option, terms in typed.items() if any(map(_has_dot, terms))]
    if roles.exclude and not dotted:
        refuse_unused("exclude", "regressors that are all named", "'.' among them")
    lists = dict(typed)
    for option in dotted:
        others = [term for own, terms in typed.items() if own != option for term in terms]
        every = _without_a_role(table, roles, taken | _places(table, others), names)
        terms = parse_terms(texts[option], names, every)
        lists[option] = list({identity(table, term): term for term in terms}.values())
    x, linear, controls, treatment = lists.values()
    if roles.fuzzy is not None and len(treatment) != 1:
        raise UsageError(f"--fuzzy takes one term, and {quoted(roles.fuzzy)} is {len(treatment)}.")
    linear = [*linear, *treatment]
    discrete = [
        _discrete(table, [*x, *linear, *controls], parse_terms(own, names), option)
        for own, option in ((roles.categorical, "--categorical"), (roles.ordered, "--ordered"))
    ]
    return ModelTerms(
        next(iter(responses), None),
        x,
        linear,
        discrete[0],
        discrete[1],
        controls,
        absorbed,
        next(iter(by), None),
    )


def _factors(table: Table, terms: list[Term], option: str) -> list[Term]:
    """Each value of such a term is a level."""
    _check_distinct(table, terms, option)
    for term in (term for term in terms if term.kind == "*" and not table.matches(term.name)):
        raise UsageError(
            f"{option} takes columns, and the product {quoted(term.name)} would give different "
            "pairs the same level. Write a column that labels the pairs."
        )
    return terms


def _fixes_a_column(condition: Term) -> bool:
    """As state=='CA' and `not female` do."""
    sides = condition.arguments if condition.kind == "==" else [condition.within("not")]
    return [own.kind for own in sides if own.columns] == ["column"]


def _has_dot(term: Term) -> bool:
    return EVERY_COLUMN in term.parts()


def _places(table: Table, terms: Sequence[Term]) -> set[int]:
    return {table.find(name) for term in terms for name in term.columns}


def _check_distinct(table: Table, terms: Sequence[Term], option: str) -> None:
    seen = set()
    for term in terms:
        if (own := identity(table, term)) in seen:
            raise UsageError(f"{option} names {quoted(term.name)} twice. Give each regressor once.")
        seen.add(own)


def _without_a_role(table: Table, roles: Roles, taken: set[int], names: ColumnNames) -> list[Term]:
    excluded = parse_terms(roles.exclude, names)
    for term in (term for term in excluded if term.kind != "column"):
        raise UsageError(f"--exclude takes columns, and {quoted(term.name)} is none. Name one.")
    taken = taken | _places(table, excluded)
    taken |= {table.find(name) for name in (roles.time, roles.panel, roles.weights) if name}
    taken |= {*listed_columns(table, roles.cluster, "--cluster")}
    taken |= {*listed_columns(table, roles.by, "--by")}
    # A column without a name holds the names or numbers of the rows.
    taken |= {*table.unnamed}
    every = [Term(own) for at, own in enumerate(table.names) if at not in taken and own.strip()]
    if not every:
        raise DataError(
            f"'.' stands for no column, since each in {table.label} has another role. "
            "Name the regressors."
        )
    return every


def _discrete(table: Table, terms: Sequence[Term], named: list[Term], option: str) -> list[Term]:
    """The named terms, if each is a regressor or a factor of one."""
    parts = [part for term in terms for part in term.parts()] if named else []
    for own in named:
        users = [part for part in parts if named_terms(table, part.arguments, [own])]
        if named_terms(table, terms, [own]) or any(part.kind == "*" for part in users):
            continue
        for part in (part for part in users if part.kind not in _FOR_CATEGORIES):
            raise computes_with_category(part, own.name)
        raise UsageError(
            f"{option} names {quoted(own.name)}, which is not in -x. Add it, or drop it."
        )
    return named
