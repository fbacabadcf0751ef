"""--bandwidth-from: the bandwidths of an earlier sidecar, with all that gives them meaning."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelts.commands.options import FitOptions
from kernelts.commands.smoother_options import SmootherOptions
from kernelts.errors import DataError, UsageError, listed, quoted
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Levels, level_key
from kernelts.models.smoother_settings import KINDS, SmootherSettings
from kernelts.output.sidecar import SCHEMA_VERSION
from kernelts.tables.source import label_of, read_bytes
from kernelts.tables.table import name_key

_AGAIN = "select the bandwidths again"


def regressor_types(count: int, discrete: Mapping[int, Levels]) -> list[str]:
    kinds = {at: "ordered" if levels.ordered else "categorical" for at, levels in discrete.items()}
    return [kinds.get(column, "continuous") for column in range(count)]


@dataclass(frozen=True)
class SavedBandwidths:
    label: str
    terms: list[str]
    types: list[str]
    bandwidths: list[float]
    # Among the continuous terms.
    correlation: list[list[float]] | None
    # By option name.
    settings: dict[str, Any]
    # For the sidecar of a --by run whose groups differ: its columns, and each group's own.
    by: Sequence[str] = ()
    groups: Mapping[object, "SavedBandwidths"] = field(default_factory=dict)

    def of_group(self, columns: Sequence[str], key: Sequence[str]) -> "SavedBandwidths":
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

    def inherit(
        self, shared: FitOptions, options: SmootherOptions
    ) -> tuple[FitOptions, SmootherOptions]:
        model, sample = shared.model, shared.sample
        inherited = dict(self.settings)
        for name, value in inherited.items():
            given = getattr(model if name == "time_unit" else options, name)
            if given is not None and given is not False and given != value:
                typed = COMMAND_LINE.setting(name, given).removesuffix(" True")
                purpose = "a fit without it" if given is True else quoted(value)
                raise UsageError(
                    f"{typed} does not match {self.label}, whose bandwidths are for {purpose}. "
                    f"Drop it, or {_AGAIN}."
                )
        model = replace(model, time_unit=inherited.pop("time_unit"))
        sample = replace(sample, categorical=sample.categorical or self.of_type("categorical"))
        inherited.update(
            bandwidth=",".join(map(repr, self.bandwidths)),
            ordered=options.ordered or self.of_type("ordered"),
        )
        return replace(shared, model=model, sample=sample), replace(options, **inherited)

    def of_type(self, kind: str) -> list[str]:
        return [term for term, own in zip(self.terms, self.types, strict=True) if own == kind]

    def apply(
        self,
        settings: SmootherSettings,
        names: Sequence[str],
        types: Sequence[str],
        *,
        has_times: bool,
    ) -> SmootherSettings:
        """The settings with these bandwidths, in the order of `names`."""
        if has_times and self.settings["time_unit"] is None:
            raise UsageError(f"-x has a date, and {self.label} is for numbers. Please {_AGAIN}.")
        places = self.places(names)
        for name, kind, place in zip(names, types, places, strict=True):
            if kind != self.types[place]:
                raise UsageError(
                    f"{quoted(name)} is {kind} here, and {self.types[place]} in {self.label}. "
                    f"Declare it alike with --categorical or --ordered, or {_AGAIN}."
                )
        continuous = [place for place in places if self.types[place] == "continuous"]
        axes = [sorted(continuous).index(place) for place in continuous]
        matrix = self.correlation and [[self.correlation[a][b] for b in axes] for a in axes]
        bandwidth = [self.bandwidths[place] for place in places]
        return replace(settings, bandwidth=bandwidth, correlation=matrix)

    def places(self, names: Sequence[str]) -> list[int]:
        for key in (str, name_key):
            saved = [key(term) for term in self.terms]
            if sorted(saved) == sorted(map(key, names)):
                return [saved.index(key(name)) for name in names]
        raise UsageError(
            f"{self.label} has bandwidths for {listed(self.terms)}, and -x is {listed(names)}. "
            f"Use the same regressors, or {_AGAIN}."
        )


def read_bandwidths(options: SmootherOptions) -> SavedBandwidths | None:
    if (path := options.bandwidth_from) is None:
        return None
    if options.bandwidth is not None:
        raise UsageError("--bandwidth and --bandwidth-from both give a bandwidth. Use one.")
    if options.method not in (None, "fixed"):
        COMMAND_LINE.refuse_unused("bandwidth_from", f"--method {options.method}", "--method fixed")
    label, data = label_of(path), read_bytes(path)
    try:
        saved = json.loads(data[:])
        if saved["schema_version"] <= SCHEMA_VERSION:
            return _parse(saved, label) if saved["bandwidth"] else _parse_groups(saved, label)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise DataError(
            f"{label} holds no usable bandwidths. --bandwidth-from takes the JSON that "
            "`kernelts smooth` or `kernelts select-bandwidth` wrote."
        ) from None
    raise DataError(f"{label} was written by a newer kernelts. Upgrade to read it.")


def _parse_groups(saved: dict[str, Any], label: str) -> SavedBandwidths:
    by, groups = [str(name) for name in saved["by"]], dict[object, SavedBandwidths]()
    for entry in (entry for entry in saved["groups"] if entry["error"] is None):
        key = tuple(str(entry["group"][name]) for name in by)
        groups[key] = groups[tuple(map(level_key, key))] = _parse(saved | entry, label)
    return replace(list(groups.values())[-1], by=by, groups=groups)


def _parse(saved: dict[str, Any], label: str) -> SavedBandwidths:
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
    correlation = None if matrix is None else [[float(matrix[a][b]) for b in axes] for a in axes]
    return SavedBandwidths(label, terms, types, bandwidths, correlation, settings)
