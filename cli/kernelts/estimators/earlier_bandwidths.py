"""--bandwidth-from: the bandwidths of an earlier sidecar, with all that gives them meaning."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.names import level_key, name_key
from kernelts.base.options import Options
from kernelts.base.report import SCHEMA_VERSION
from kernelts.base.spelling import setting
from kernelts.estimators.local import KINDS
from kernelts.estimators.regression import FAMILIES
from kernelts.tables.source import label_of, read_bytes

if TYPE_CHECKING:
    from kernelts.design.levels import Variable

_AGAIN = "select the bandwidths again"
_ADAPTATION = ("centre", "scale", "median")


@dataclass(frozen=True)
class EarlierBandwidths:
    label: str
    terms: list[str]
    types: list[str]
    bandwidths: list[float]
    # Among the continuous terms.
    correlation: list[list[float]] | None
    # By option name.
    settings: dict[str, Any]
    # For each term, how its bandwidth varies; and the term whose values mark clusters.
    adaptation: Sequence[dict[str, float] | None] | None
    shared: int | None
    of_bias: Sequence[float] | None
    # For the sidecar of a --by run whose groups differ: its columns, and each group's own.
    by: Sequence[str] = ()
    groups: Mapping[object, EarlierBandwidths] = field(default_factory=dict)

    def of_group(self, columns: Sequence[str], key: Sequence[str]) -> EarlierBandwidths:
        if not self.groups:
            return self
        if list(map(name_key, columns)) != list(map(name_key, self.by)):
            raise UsageError(
                f"{self.label} has bandwidths for each group of {listed(self.by)}. "
                f"Give the same columns to --by, or {_AGAIN}."
            )
        if own := self.groups.get(tuple(key)) or self.groups.get(tuple(map(level_key, key))):
            return own
        raise DataError(f"{self.label} has no bandwidths for it. Please {_AGAIN}.")

    def inherited(self, options: Options) -> dict[str, Any]:
        """Those of its settings that belong among these options, which must not contradict them."""
        own = {name: it for name, it in self.settings.items() if name in options.declared()}
        for name, value in own.items():
            if name in options.given and (given := getattr(options, name)) != value:
                purpose = "a fit without it" if given is True else quoted(value)
                raise UsageError(
                    f"{setting(name, given)} does not match {self.label}, whose bandwidths are "
                    f"for {purpose}. Drop it, or {_AGAIN}."
                )
        return own

    def of_type(self, kind: str) -> tuple[str, ...]:
        return tuple(term for term, own in zip(self.terms, self.types, strict=True) if own == kind)

    def settings_for(self, variables: Sequence[Variable], *, has_dates: bool) -> dict[str, Any]:
        """The bandwidths and what goes with them, in the order of the variables."""
        if has_dates and self.settings["time_unit"] is None:
            raise UsageError(f"-x has a date, and {self.label} is for numbers. Please {_AGAIN}.")
        places = self.places([variable.name for variable in variables])
        for own, place in zip(variables, places, strict=True):
            if own.kind != self.types[place]:
                raise UsageError(
                    f"{quoted(own.name)} is {own.kind} here, and {self.types[place]} in "
                    f"{self.label}. Declare it alike with --categorical or --ordered, or {_AGAIN}."
                )
        continuous = [place for place in places if self.types[place] == "continuous"]
        axes = [sorted(continuous).index(place) for place in continuous]
        matrix = self.correlation and [[self.correlation[a][b] for b in axes] for a in axes]
        return {
            "bandwidth": [self.bandwidths[place] for place in places],
            "whitening": matrix,
            "bias_bandwidth": self.of_bias and [self.of_bias[place] for place in places],
            "adaptation": self.adaptation and [self.adaptation[place] for place in places],
            "shared_regressor": None if self.shared is None else places.index(self.shared),
        }

    def places(self, names: Sequence[str]) -> list[int]:
        for key in (str, name_key):
            saved = [key(term) for term in self.terms]
            if sorted(saved) == sorted(map(key, names)):
                return [saved.index(key(name)) for name in names]
        raise UsageError(
            f"{self.label} has bandwidths for {listed(self.terms)}, and -x is {listed(names)}. "
            f"Use the same regressors, or {_AGAIN}."
        )


def read_bandwidths(source: Any) -> EarlierBandwidths:
    """From the path of a sidecar, or from the result of a Python function."""
    is_path = isinstance(source, str | os.PathLike)
    label = label_of(os.fspath(source)) if is_path else "the earlier result"
    data = read_bytes(os.fspath(source)) if is_path else b""
    try:
        saved = json.loads(data[:]) if is_path else {"schema_version": SCHEMA_VERSION, **source}
        if saved["schema_version"] <= SCHEMA_VERSION:
            return (_parse_groups if saved["bandwidth"] is None else _parse)(saved, label)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise DataError(
            f"{label} holds no usable bandwidths. --bandwidth-from takes the JSON that "
            "`kernelts smooth` or `kernelts select-bandwidth` wrote."
        ) from None
    raise DataError(f"{label} was written by a newer kernelts. Upgrade to read it.")


def _parse_groups(saved: dict[str, Any], label: str) -> EarlierBandwidths:
    by, groups = [str(name) for name in saved["by"]], dict[object, EarlierBandwidths]()
    for entry in (entry for entry in saved["groups"] if entry["error"] is None):
        key = tuple(str(entry["group"][name]) for name in by)
        groups[key] = groups[tuple(map(level_key, key))] = _parse(saved | entry, label)
    return replace(list(groups.values())[-1], by=by, groups=groups)


def _parse(saved: dict[str, Any], label: str) -> EarlierBandwidths:
    terms, types = [str(term) for term in saved["x"]], [str(kind) for kind in saved["x_types"]]
    bandwidths = [float(h) for h in saved["bandwidth"]]
    if not len(terms) == len(types) == len(bandwidths) or not all(map(math.isfinite, bandwidths)):
        raise ValueError
    axes, matrix = range(types.count("continuous")), saved["whitening"]
    settings = {
        "kind": KINDS[saved["degree"]],
        "degree": saved["degree"],
        "kernel": saved["kernel"],
        "time_unit": saved["time_unit"],
        "whiten": matrix is not None,
        "one_sided": bool(saved["one_sided"]),
    }
    settings |= {"seasonal": tuple(saved["seasonal"])} if saved.get("seasonal") else {}
    settings |= {"guarded": True} if saved.get("guarded") else {}
    correlation = None if matrix is None else [[float(matrix[a][b]) for b in axes] for a in axes]
    settings |= {"family": FAMILIES[FAMILIES.index(saved["family"])]} if saved.get("family") else {}
    each = saved.get("adaptation") and [saved["adaptation"][at] for at in range(len(terms))]
    adaptation = each and [own and {key: float(own[key]) for key in _ADAPTATION} for own in each]
    of_bias = saved.get("bias_bandwidth") and [
        float(saved["bias_bandwidth"][at]) for at in range(len(terms))
    ]
    shared = terms.index(own) if (own := saved.get("shared_regressor")) in terms else None
    return EarlierBandwidths(
        label, terms, types, bandwidths, correlation, settings, adaptation, shared, of_bias
    )
