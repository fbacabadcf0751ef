"""--reference: the level of a category that its other levels are set against."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from kernelts.base.errors import UsageError, listed, quoted
from kernelts.base.names import name_key
from kernelts.design.levels import Regressors
from kernelts.design.roles import Roles


def with_references(
    x: Regressors, roles: Roles, n_in_x: int, factors: Collection[str] = ()
) -> Regressors:
    """The first `n_in_x` regressors are those of -x. `factors` are the categories in products."""
    for key in roles.reference or ():
        place = _place(key, x)
        if place not in x.labels and name_key(str(key)) not in map(name_key, factors):
            if place is None:
                names = listed([*x.names, *factors])
                raise UsageError(f"--reference names {quoted(key)}, which is not among {names}.")
            raise UsageError(
                f"--reference names {quoted(x.names[place])}, which is not categorical. "
                "Name it in --categorical too."
            )
        if place is not None and place in x.labels and x.labels[place].scores is not None:
            raise UsageError(
                f"--reference names {quoted(x.names[place])}, which is ordered. "
                "Name it in --categorical instead."
            )
    return marked(x, roles.reference or {}, n_in_x * roles.names_references)


def marked(x: Regressors, references: Mapping[object, object], n_unmoved: int = 0) -> Regressors:
    """With those references that are of its categories."""
    labels = dict(x.labels)
    for key, level in references.items():
        if (place := _place(key, x)) is not None and place in labels:
            labels[place] = replace(labels[place], reference=str(level), leads=place >= n_unmoved)
    return replace(x, labels=labels)


def _place(key: object, x: Regressors) -> int | None:
    """Python may give a regressor's index for its name."""
    absorbed = {at for at, own in x.labels.items() if own.is_absorbed}
    named = [(at, name) for at, name in enumerate(x.names) if at not in absorbed]
    by_key = {name_key(name): at for at, name in named}
    exact: dict[object, int] = {own: at for at, name in named for own in (at, name)}
    return exact.get(key, by_key.get(name_key(str(key))))
