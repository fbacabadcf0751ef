"""The passes over a folder: its moments, landmarks, sums and residuals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from kernelts import _core
from kernelts.base.errors import DataError, quoted
from kernelts.base.execution import Execution
from kernelts.base.terminal import progress_bar
from kernelts.design.roles import Roles
from kernelts.design.sample import Arrays
from kernelts.estimators.fit import Model
from kernelts.workflows.folder.files import Part
from kernelts.workflows.folder.parts import Frame, Reader, Residuals, Survey
from kernelts.workflows.workers import Workers

_FOLDS = 10
# As for one table.
_BLOCKS_PER_STRETCH = 10
# Whatever its rows, a file is a task by itself.
_LARGE = 10**9


@dataclass(frozen=True)
class FolderFit:
    surveys: Sequence[Survey]
    record: dict[str, Any]
    model: Model


@dataclass(frozen=True)
class Passes:
    reader: Reader
    parts: Sequence[Part]
    workers: Workers
    execution: Execution
    roles: Roles
    quiet: bool

    def fit(self) -> FolderFit:
        estimator, reader = self.reader.estimator, self.reader
        surveys = list(self._each("Reading", [partial(reader.survey, part) for part in self.parts]))
        self._check_alike(surveys)
        for term in sorted(set.intersection(*(own.absent for own in surveys)), key=str):
            raise DataError(
                f"no row of the folder has the label in {quoted(term.name)}. Correct it."
            )
        frame = Frame(
            estimator.settings(), _core.merge_moments([survey.moments for survey in surveys])
        )
        counts = [survey.moments[0] for survey in surveys]
        if (rows := sum(counts)) < 2:
            raise DataError(f"insufficient data: the folder has {rows} complete rows. Give more.")
        firsts = zip(self.parts, accumulate([0, *counts]), counts, strict=False)
        parts = {part: range(first, first + count) for part, first, count in firsts if count}
        if estimator.landmarks:
            frame = self._with_landmarks(frame, parts)
        half = estimator.block or next(h for h in range(rows + 1) if h**3 >= rows)
        record, model = self._solve(
            frame, parts, half if estimator.alpha_method == "block_cv" else None
        )
        is_serial = record["is_serial"] and not self.roles.independent
        if is_serial and estimator.alpha_method == estimator.alpha == "auto":
            record, model = self._solve(frame, parts, half)
        is_series = is_serial or self.roles.in_order or self.roles.needs
        record["arrangement"] = "series" if is_series else "cross_section"
        return FolderFit(surveys, record, model)

    def _each(self, name: str, tasks: Sequence[Callable[[Execution], Any]]) -> Iterator[Any]:
        with progress_bar(name, quiet=self.quiet) as progress:
            yield from self.workers.run(tasks, [_LARGE] * len(tasks), progress)

    def _check_alike(self, surveys: Sequence[Survey]) -> None:
        filled = [
            (part.path, own.schema)
            for part, own in zip(self.parts, surveys, strict=True)
            if own.n_rows
        ]
        for path, schema in filled[1:]:
            if not schema.equals(filled[0][1]):
                raise DataError(
                    f"{quoted(path)} differs from {quoted(filled[0][0])} in its columns or their "
                    "types. Write every file of the folder alike."
                )

    def _with_landmarks(self, frame: Frame, parts: dict[Part, range]) -> Frame:
        reader = self.reader
        each = self._each("Sampling", [partial(reader.candidates, part) for part in parts])
        x = reduce(reader.drawn, each, reader.no_rows)
        with reader.explaining():
            chosen, transform = _core.choose_landmarks(frame, x, self.execution)
        return replace(frame, landmarks=(x[chosen], transform))

    def _solve(
        self, frame: Frame, parts: dict[Part, range], half: int | None
    ) -> tuple[dict[str, Any], Model]:
        """With the half-width of a block, long stretches of rows are held out in turn."""
        reader, (rows, _, columns) = self.reader, frame.moments
        stretch = half and min(_BLOCKS_PER_STRETCH * (2 * half + 1), -(-rows // _FOLDS))
        tasks = [
            partial(reader.sums, part, frame, own.start, stretch) for part, own in parts.items()
        ]
        sums = reduce(np.add, self._each("Fitting", tasks))
        with reader.explaining():
            record, (tuned, parameters, centres) = _core.solve_parts(
                frame, sums, half, self.execution
            )
        model = Model(reader.estimator.with_settings(tuned), reader.variables, parameters, centres)
        examined = np.array(_core.examined_rows(rows))
        checks = [
            partial(reader.residuals, part, model, examined - own.start)
            for part, own in parts.items()
        ]
        residuals = reduce(Residuals.then, self._each("Checking", checks))
        total, squares, weighted, products = residuals.sums.tolist()
        mean, variation = total / rows, squares - total**2 / rows
        lagged = products - mean * (2 * total - sum(residuals.ends)) + (rows - 1) * mean**2
        correlation = float(lagged / variation) if variation > 0 else None
        kept, variables = residuals.examined, list(map(vars, reader.variables))
        return record | {
            "r_squared": 1 - weighted / columns[-1][1] if columns[-1][1] else None,
            "residual_autocorrelation": correlation,
            "is_serial": _core.is_series(
                Arrays(kept[:, :-2], kept[:, -2], variables), kept[:, -1].tolist()
            ),
        }, model
