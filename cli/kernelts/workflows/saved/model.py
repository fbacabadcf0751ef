"""A saved model: all that predictions from a table need, for every group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kernelts.base.report import MEASURES, Report
from kernelts.base.types import Record
from kernelts.design.recipe import Recipe
from kernelts.estimators.fit import Model
from kernelts.tables.habits import as_described, describe
from kernelts.tables.table import Conventions, Table
from kernelts.workflows.study import Study, column_names

# The reading options, which apply to new rows as they would at the time of the fit.
READING = (
    "separator",
    "encoding",
    "skip_rows",
    "decimal_comma",
    "missing",
    "date_format",
    "not_missing",
)
_FIGURES = ("n_used", "where", *MEASURES, "quantiles")
_NO_HABITS: Record = {"separator": None, "usual_mark": None, "marks": {}, "dates": {}}


@dataclass(frozen=True)
class SavedModel:
    response: str | None
    recipe: Recipe
    reading: Record
    # How the training file wrote its numbers and dates.
    habits: Record
    # By group, but for those that had no fit.
    models: Mapping[int, Model]
    # The sidecar's figures of the fit.
    figures: Record

    @classmethod
    def of(
        cls, recipe: Recipe, models: Mapping[int, Model], report: Report, table: Table | None
    ) -> SavedModel:
        conventions = table.conventions if table else Conventions()
        dates = [(name, not is_measured) for name, is_measured in recipe.dates.items()]
        dates += [(name, True) for name in (recipe.time, recipe.dated) if name]
        entries = report.entries
        return cls(
            entries["y"],
            recipe,
            {name: getattr(conventions, name) for name in READING},
            describe(table, dates) if table else _NO_HABITS,
            models,
            {key: entries[key] for key in _FIGURES if key in entries},
        )

    @classmethod
    def of_study(cls, study: Study, table: Table | None) -> SavedModel:
        models = {fit.group: fit.solution.model for fit in study.fits if fit.solution.model}
        return cls.of(study.design.recipe, models, study.report, table)

    @property
    def command(self) -> str:
        return next(iter(self.models.values())).estimator.core_name

    @property
    def n_rows(self) -> int:
        """The training rows of which it holds some values."""
        return sum(model.n_rows for model in self.models.values())

    @property
    def columns(self) -> Sequence[str]:
        each = ((model.estimator, model.variables) for model in self.models.values())
        return column_names(each, at_new_rows=True)

    def conventions(self, given: Conventions) -> Conventions:
        """Those for new rows. What the user gives now prevails over what the fit was given."""
        own = {name: it for name in READING if (it := getattr(given, name)) not in (None, ())}
        return replace(given, trained=as_described(self.habits), **{**self.reading, **own})

    def report(self) -> Report:
        names, groups = self.recipe.names, len(self.models) * bool(self.recipe.groups.columns)
        entries = {"model": self.command, "y": self.response, "x": names, **self.figures}
        entries["fitted_where"] = entries.pop("where", None)
        title = f"Predictions{f' of {self.response}' * bool(self.response)} from {', '.join(names)}"
        return Report(title, entries, details={"saved_groups": groups})
