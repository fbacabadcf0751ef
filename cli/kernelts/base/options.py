"""Options, each declared once as a field. Its flag, keyword and reference entry all follow."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, ClassVar, NoReturn, Self

from kernelts.base import values
from kernelts.base.errors import UsageError, quoted
from kernelts.base.spelling import flag


@dataclass(frozen=True)
class Option:
    panel: str
    help: str
    # None for a switch.
    metavar: str | None
    read: values.Reader
    default: Any
    flags: tuple[str, ...]
    repeats: bool
    required: bool
    in_python: bool
    # False if it changes no prediction, so that a backtest has no use for it.
    predicts: bool
    name: str = ""

    def value_of(self, given: object) -> Any:
        try:
            return self.read(given)
        except values.Unsuitable as error:
            reject(self.name, given, str(error))


def option(
    panel: str,
    metavar: str | None,
    help: str,
    read: values.Reader | None = None,
    default: object = None,
    *,
    flags: tuple[str, ...] = (),
    repeats: bool = False,
    required: bool = False,
    in_python: bool = True,
    predicts: bool = True,
) -> Any:
    """A field. `read` takes the shell's text or Python's value, and gives the field's."""
    if metavar is None:
        read, default = bool, False
    elif repeats and read is None:
        read, default = values.texts, ()
    traits = (flags, repeats, required, in_python, predicts)
    own = Option(panel, help, metavar, read or values.text, default, *traits)
    return field(default=default, metadata={"option": own})


@dataclass(frozen=True, kw_only=True)
class Options:
    # The names of the options that the user set.
    given: frozenset[str] = frozenset()
    # Inherited options that a class does not offer.
    withheld: ClassVar[tuple[str, ...]] = ()

    @classmethod
    @cache
    def declared(cls) -> Mapping[str, Option]:
        return {
            own.name: replace(it, name=own.name, flags=it.flags or (flag(own.name),))
            for own in fields(cls)
            if (it := own.metadata.get("option")) and own.name not in cls.withheld
        }

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Takes its own among the given options, and checks each by itself."""
        declared = cls.declared()
        own = {
            name: declared[name].value_of(value)
            for name, value in given.items()
            if name in declared and value is not None
        }
        return cls(**own, given=frozenset(name for name in own if own[name] is not False))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls.read(given).checked()

    def checked(self) -> Self:
        """Refuses options that contradict one another, and settles those that follow."""
        return self

    def refuse_if_given(self, name: str, mode: str, user: str) -> None:
        if name in self.given:
            refuse_unused(name, mode, user)


def reject(name: str, value: object, wanted: str) -> NoReturn:
    raise UsageError(f"{flag(name)} must be {wanted}, not {quoted(value)}.") from None


def refuse_unused(name: str, mode: str, user: str) -> NoReturn:
    """Refuses an option that `mode` would ignore and `user` would use."""
    own = flag(name)
    raise UsageError(f"{own} has no effect with {mode}; it is for {user}. Use that, or drop {own}.")
