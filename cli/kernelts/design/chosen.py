"""Which of a model's results a list of terms, such as that of --keep, asks for."""

from collections.abc import Sequence

from kernelts.base.errors import UsageError, listed, quoted
from kernelts.base.names import name_key, without_levels
from kernelts.design.parse import ColumnNames, parse_terms


def chosen_terms(texts: Sequence[str], terms: Sequence[str], option: str) -> list[str]:
    """In the order of the texts. A category stands for each of its levels."""
    wholes = [without_levels(term) for term in terms]
    chosen = []
    for wanted in parse_terms(texts, ColumnNames([*terms, *wholes])):
        for key in (str, name_key):
            name = key(wanted.name)
            if found := [
                term
                for term, whole in zip(terms, wholes, strict=True)
                if name in map(key, (term, whole))
            ]:
                chosen += found
                break
        else:
            raise UsageError(
                f"{option} names {quoted(wanted.name)}, which is not among {listed(terms)}."
            )
    return list(dict.fromkeys(chosen))
