import csv
import io
import json
import math
import sys
from dataclasses import dataclass
from importlib.resources import files
from itertools import combinations_with_replacement
from pathlib import Path

import jsonschema
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
INPUTS = ROOT / "fixtures" / "inputs"
DOWNLOADS = ROOT / "fixtures" / "downloads"
EXAMPLES = ROOT / "examples" / "data"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
KERNELTS = [sys.executable, "-m", "kernelts"]
SALES = ("-y", "sales", "-x", "rate", "--bandwidth", "1")


@dataclass
class Outcome:
    code: int
    stdout: bytes
    stderr: str

    @property
    def rows(self):
        assert self.code == 0, self.stderr
        return list(csv.DictReader(io.StringIO(self.stdout.decode(), newline="")))

    def cells(self, name):
        return [row[name] for row in self.rows]

    def numbers(self, name):
        return np.array([float(cell or "nan") for cell in self.cells(name)])

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)

    def refused(self, code, *words):
        assert self.code == code, self.stderr
        assert self.stdout == b""
        assert self.stderr.startswith("error: ")
        assert self.stderr.count("\n") == 1
        for word in words:
            assert word in self.stderr


def check_schema(sidecar):
    schema = json.loads((files("kernelts") / "sidecar.schema.json").read_text())
    # With groups, a model's keys are described for each group, and may be null above them.
    jsonschema.validate(sidecar, schema | {"unevaluatedProperties": "groups" in sidecar})
    return sidecar


def close(actual, expected, tolerance=1e-8):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


KERNELS = {
    "gaussian": lambda u: np.exp(-0.5 * u**2),
    "epanechnikov": lambda u: (1 - u**2) * (abs(u) <= 1),
    "uniform": lambda u: 1.0 * (abs(u) <= 1),
    "triangular": lambda u: (1 - abs(u)) * (abs(u) <= 1),
    "quartic": lambda u: (1 - u**2) ** 2 * (abs(u) <= 1),
    "fourth_order": lambda u: (3 - 10 * u**2 + 7 * u**4) * (abs(u) <= 1),
}


def plain_weights(x, at, bandwidth, degree=1, kernel="gaussian", weights=1, axis=0, order=0):
    """For each point, the weight of each y in a least-squares fit, or in its derivative."""
    x = np.reshape(x, (len(x), -1))
    axes, bandwidth = range(x.shape[1]), np.broadcast_to(bandwidth, x.shape[1])
    terms = [list(t) for d in range(degree + 1) for t in combinations_with_replacement(axes, d)]
    rows = []
    for point in np.reshape(at, (-1, len(axes))):
        u = (x - point) / bandwidth
        weight = KERNELS[kernel](u).prod(axis=1) * weights
        # A negative weight has an imaginary root, and the same algebra holds without conjugates.
        root = np.emath.sqrt(weight)
        design = np.column_stack([u[:, term].prod(axis=1) * root for term in terms])
        solver = (
            np.linalg.solve(design.T @ design, design.T)
            if (weight < 0).any()
            else np.linalg.pinv(design)
        )
        rows.append((solver[terms.index([axis] * order)] * root).real)
    return np.array(rows) * math.factorial(order) / bandwidth[axis] ** order


def plain_local_linear(x, y, bandwidth, at=None):
    return plain_weights(np.array(x), x if at is None else at, bandwidth) @ y


def autoregression(rng, n, rho):
    """Stationary, with unit variance."""
    values = rng.normal(size=n)
    for t in range(1, n):
        values[t] = rho * values[t - 1] + math.sqrt(1 - rho**2) * values[t]
    return values


def card_example():
    """A sine with AR(1) errors, and the generator that drew it."""
    rng = np.random.default_rng(7)
    x, errors = np.linspace(-3, 3, 300), np.zeros(300)
    for t in range(1, 300):
        errors[t] = 0.8 * errors[t - 1] + 0.4 * rng.standard_normal()
    return x, np.sin(x) + errors, rng


def write_csv(path, **columns):
    with open(path, "w", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(list(column) for column in columns.values()), strict=True))
    return path
