"""--labels: the names that a table shows for terms, columns and fits."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from kernelts.base.errors import UsageError, counted, listed, quoted
from kernelts.base.names import with_labels, without_levels


@dataclass(frozen=True)
class Labels:
    of_terms: Mapping[str, str]
    # By a fit's place.
    headings: Mapping[int, str]

    @classmethod
    def of(
        cls,
        given: Mapping[str, str] | Sequence[str],
        terms: Collection[str],
        paths: Sequence[str | None],
    ) -> Labels:
        """`terms` has all that the table may show of the data's names."""

        def is_known(name: str) -> bool:
            wholes = map(without_levels, terms)
            in_terms = (with_labels(term, {name: "\0"}) != term for term in terms)
            return name in paths or name in wholes or any(in_terms)

        if isinstance(given, Mapping):
            pairs, headings = dict(given), list[str]()
        else:
            pairs, headings = _parsed(given, is_known, len(paths))
        for name in (name for name in pairs if not is_known(name)):
            raise UsageError(f"--labels names {quoted(name)}, which is not among {listed(terms)}.")
        if headings and len(headings) != len(paths):
            raise UsageError(
                f"--labels has {counted(len(headings), 'heading')} for "
                f"{counted(len(paths), 'fit')}: {listed(headings)}. Give one for each or, to "
                f"rename a term, NAME=LABEL with a name among {listed(terms)}."
            )
        by_path = {at: pairs[path] for at, path in enumerate(paths) if path in pairs}
        return cls(pairs, dict(enumerate(headings)) | by_path)

    def shown(self, term: str, variable_labels: Mapping[str, str]) -> str:
        whole = without_levels(term)
        if term not in self.of_terms and whole in self.of_terms and term.startswith(whole):
            return self.of_terms[whole] + term.removeprefix(whole)
        return with_labels(term, {**variable_labels, **self.of_terms})


def _parsed(
    texts: Sequence[str], is_known: Callable[[str], bool], n_fits: int
) -> tuple[dict[str, str], list[str]]:
    """Names and labels may hold commas and equals signs, so known names show where pairs begin."""
    pairs, plain = dict[str, str](), list[str]()
    for text in texts:
        starts = [0, *(at + 1 for at, own in enumerate(text) if own == ",")]
        signs = [at for at, own in enumerate(text) if own == "="]
        found: list[tuple[int, int]] = []
        for start in starts:
            ends = [at for at in signs if at > start and is_known(text[start:at].strip())]
            if ends and (not found or start > found[-1][1]):
                found.append((start, ends[-1]))
        if not found or found[0][0]:
            plain.append(text)
            continue
        stops = [*(start - 1 for start, _ in found[1:]), len(text)]
        for (start, sign), stop in zip(found, stops, strict=True):
            pairs[text[start:sign].strip()] = text[sign + 1 : stop].strip()
    for text in (text for text in plain if "=" in text and len(plain) == 1):
        # A mistyped name must not pass for a heading.
        if re.fullmatch(r"[^\s=]+=\S.*", text):
            return {text.partition("=")[0]: ""}, []
    if len(plain) != n_fits:
        plain = [own.strip() for text in plain for own in text.split(",")]
    return pairs, plain
