"""A ridge fit to a folder, from its files to its report and its model."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.execution import Execution
from kernelts.base.report import Report
from kernelts.base.types import Columns
from kernelts.design.build import build_design
from kernelts.design.model_terms import parse_model
from kernelts.design.roles import as_one_condition
from kernelts.design.selection import parse_conditions
from kernelts.estimators.ridge import Ridge
from kernelts.tables.table import Table
from kernelts.workflows.folder.files import Listing
from kernelts.workflows.folder.fit import FolderFit, Passes
from kernelts.workflows.folder.parts import Reader
from kernelts.workflows.reports import about_the_data
from kernelts.workflows.request import Request
from kernelts.workflows.result_tables import ResultTable
from kernelts.workflows.saved.model import SavedModel
from kernelts.workflows.workers import open_workers


@dataclass(frozen=True)
class Folder:
    request: Request
    path: str
    listing: Listing
    # The first batch with a selected row. It stands for all in whatever can be checked early.
    first: Table
    reader: Reader

    @classmethod
    def open(cls, request: Request, path: str) -> Folder:
        estimator, roles, conventions = (
            request.estimator,
            request.roles,
            request.reading.conventions,
        )
        assert isinstance(estimator, Ridge)
        _refuse_what_needs_rows(request, estimator)
        listing = Listing.of(path)
        tables = (table for part in listing.parts for table in part.tables(conventions))
        if (first := next(tables, None)) is None:
            raise DataError(f"{quoted(path)} has no Parquet file with rows. Check the path.")
        conditions = parse_conditions(first, roles.where)
        model = parse_model(first, roles, conditions)
        assert model.response is not None
        for term in (term for term in (*model.every_term, *conditions) if term.uses_other_rows):
            raise UsageError(
                f"{quoted(term.name)} looks at other rows, and a folder is read in parts. "
                "Write it into the files as a column."
            )
        for table in chain([first], tables):
            design = build_design(table, roles, are_numbers=True)[0]
            if design.count_excluded(slice(None)) < table.height:
                break
        else:
            condition = quoted(as_one_condition(roles.where))
            raise DataError(f"no row of {quoted(path)} meets --where {condition}. Widen it.")
        recipe = design.recipe
        reader = Reader(model.response, recipe, conditions, roles.weights, conventions, estimator)
        return cls(request, path, listing, table, reader)

    @property
    def paths(self) -> list[str]:
        return [part.path for part in self.listing.parts]

    def fit(self) -> tuple[Report, SavedModel]:
        running, roles, reader = self.request.running, self.request.roles, self.reader
        with open_workers(running.scheduler, running.thread_count) as workers:
            execution = Execution(running.thread_count)
            fit = Passes(reader, self.listing.parts, workers, execution, roles, running.quiet).fit()
        report = self._report(fit)
        return report, SavedModel.of(
            reader.recipe, {0: fit.model}, report, reader.evaluator(self.first).table
        )

    def fitted(self, saved: SavedModel) -> Iterator[tuple[Table, Columns]]:
        """Each batch of the folder's rows, with its fitted values and residuals."""
        reader, execution = self.reader, Execution(self.request.running.thread_count)
        for table in (
            own for part in self.listing.parts for own in part.tables(reader.conventions)
        ):
            evaluator = reader.evaluator(table)
            fitted = saved.models[0].at(reader.x(evaluator), execution)["predicted"]
            yield table, {"fitted": fitted, "residual": evaluator.values(reader.response) - fitted}

    def _report(self, fit: FolderFit) -> Report:
        reader, recipe = self.reader, self.reader.recipe
        report = reader.estimator.report(fit.record, fit.model.variables)
        rows = sum(survey.n_rows for survey in fit.surveys)
        used = sum(survey.moments[0] for survey in fit.surveys)
        weightless = sum(survey.n_zero_weight for survey in fit.surveys)
        excluded = sum(survey.n_excluded for survey in fit.surveys)
        counts = {"n_rows": rows, "n_used": used, "n_missing": rows - used - weightless - excluded}
        roles = self.request.roles
        is_given = roles.independent or roles.in_order or roles.needs
        report.entries = {
            **counts,
            "n_excluded": excluded,
            "n_zero_weight": weightless,
            "arrangement": fit.record["arrangement"],
            "arrangement_source": "options" if is_given else "file_order",
            **report.entries,
        }
        report.details["arrangement_facts"] = {"time": None}
        report.details["n_files"] = len(fit.surveys)
        digests = "".join(survey.sha256 for survey in fit.surveys).encode()
        origin = {"path": self.path, "sha256": hashlib.sha256(digests).hexdigest()}
        time_unit = recipe.time_unit if any(recipe.dates.values()) else None
        model = (reader.response, recipe.terms)
        about_the_data(report, self.request.roles, origin, model, time_unit)
        for role in ("time", "panel", "cluster"):
            del report.entries[role]
        return report


@dataclass(frozen=True)
class FolderRows:
    """The fitted values of all of a folder's rows, for a caller who wants them in memory."""

    columns: Columns

    @property
    def table_names(self) -> list[str]:
        return ["fitted"]

    def table(self, name: str) -> ResultTable:
        return ResultTable.beside(self.columns)


def refuse_for_folder(name: str) -> None:
    raise UsageError(
        f"{name} needs all the rows in one table, and a folder is read in parts. "
        "Drop it, or give one file."
    )


def _refuse_what_needs_rows(request: Request, estimator: Ridge) -> None:
    roles = request.roles
    given = {
        "--by": roles.by,
        f"--family={estimator.family}": estimator.has_link,
        "--time": roles.time,
        "--panel": roles.panel,
        "--cluster": roles.cluster,
        "--absorb": roles.absorb,
        "--controls": roles.controls,
        "--effects": estimator.effects,
        "--effects-by": roles.effects_by,
        "--categorical": roles.categorical,
        "--grid": request.targets.grid,
        "--bands": estimator.bands,
        "--prediction-interval": estimator.prediction_interval,
        "--posterior-sd": estimator.posterior_sd,
        "--gamma=auto": estimator.gamma == "auto",
        "--alpha-method=loo_cv": estimator.alpha_method == "loo_cv",
    }
    for name in (name for name, value in given.items() if value):
        refuse_for_folder(name)
    if estimator.alpha_method == "block_cv" and roles.independent:
        raise UsageError("block_cv needs rows in time order. Drop it, or drop --independent.")
