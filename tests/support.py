import csv
import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
INPUTS = ROOT / "fixtures" / "inputs"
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


def close(actual, expected, tolerance=1e-8):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def plain_local_linear(x, y, bandwidth, at=None):
    """Weighted least squares at each point, with a Gaussian kernel."""
    x = np.reshape(x, (len(y), -1))
    fits = []
    for point in x if at is None else np.reshape(at, (-1, x.shape[1])):
        u = (x - point) / bandwidth
        root = np.exp(-0.25 * (u**2).sum(axis=1))
        terms = np.column_stack([root, u * root[:, None]])
        fits.append(np.linalg.lstsq(terms, y * root, rcond=None)[0][0])
    return np.array(fits)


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
