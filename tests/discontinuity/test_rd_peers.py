"""Against rdrobust and rddensity, whose figures `generate_discontinuity_fixtures.py` has kept."""

import json

import numpy as np
import pytest

import kernelts
from support import ROOT

DATA = ROOT / "fixtures" / "discontinuity.csv"
PEERS = json.loads(DATA.with_suffix(".json").read_text())


def rd(**options):
    return kernelts.rd(data=DATA, **{"y": "y", "x": "score", "cutoff": 50} | options)


def assert_agree(found, expected):
    for key, value in expected.items():
        # Far in a tail, a p-value multiplies the relative error of its statistic.
        tolerance = 1e-9 if key == "p_value" else 0
        np.testing.assert_allclose(found[key], value, rtol=1e-6, atol=tolerance, err_msg=key)


@pytest.mark.parametrize("case", PEERS["fits"], ids=lambda case: str(case["options"]))
def test_a_fit_is_that_of_rdrobust(case):
    assert_agree(rd(**case["options"]), case["expected"])


@pytest.mark.parametrize("case", PEERS["density"], ids=lambda case: case["x"])
def test_the_density_test_is_that_of_rddensity(case):
    expected = dict(case)
    assert_agree(rd(x=expected.pop("x"), checks=True)["checks"][0], expected)


def test_balance_and_placebos_are_fits_of_their_own():
    checks = rd(controls="age,income", checks=True)["checks"]
    for kind in ("balance", "placebo"):
        rows = [row for row in checks if row["check"] == kind]
        for row, expected in zip(rows, PEERS[kind], strict=True):
            assert_agree(row, expected)
