import numpy as np
import polars as pl
import pytest

import kernelts
from support import close

RNG = np.random.default_rng(2)
X, Z, NOISE = RNG.normal(size=(3, 240))
FRAME = pl.DataFrame(
    {"x": X, "z": Z, "female": RNG.integers(2, size=240), "kind": RNG.choice(list("abc"), 240)}
).with_columns(y=X + 3 * Z + NOISE / 10, state=pl.Series([f"s{at % 30}" for at in range(240)]))
DATA = {"data": FRAME, "y": "y", "independent": True}


def lines_of(fit):
    return [line.split() for line in fit.summary().splitlines()]


def test_krls_leads_with_the_debiased_effect_and_counts_levels():
    fit = kernelts.krls(x="z,female,state", lambda_=1, **DATA)
    lines, effect = lines_of(fit), fit["effects"][0]
    assert ["average", "effect", "debiased", "debiased_se"] in [line[:4] for line in lines]
    [shown] = [line for line in lines if line[:1] == ["z"]]
    close(list(map(float, shown[1:3])), [effect["debiased"], effect["debiased_se"]], 1e-3)
    assert shown[5] == "<0.0001"
    assert "female (difference)" in fit.summary()
    assert "state (30 levels)" in fit.summary()
    assert "*" not in fit.summary()
    assert len(lines) <= 24


def test_fixed_effects_subgroups_quartiles_and_tests_are_shown():
    fit = kernelts.kernel_regression(x="x", bandwidth=1, **DATA)
    effect = {"term": "x", "type": "derivative", "estimate": 1.0, "se": 2.0, "lower": 3.0}
    effect |= {"upper": 4.0, "p_value": 0.0, "level": "south", "debiased_q50": 7.0}
    fit.report.entries |= {
        "absorbed": [{"name": "person", "levels": 5450}],
        "effects": [effect],
        "tests": [{"term": "x", "null": "linear", "statistic": 2.5, "p_value": 0.04}],
    }
    lines = lines_of(fit)
    assert ["fixed", "effects", "'person',", "5,450", "levels"] in lines
    assert ["x,", "in", "south", "1", "2", "3", "4", "<0.0001", "7"] in lines
    assert ["x", "linear", "2.5", "0.04"] in lines


def test_groups_read_like_a_single_fit():
    model = {"x": "x", "linear": "z", "bandwidth": 1, **DATA}
    one, few, many = (kernelts.partial_linear(by=by, **model) for by in (None, "kind", "state"))
    for label in ("bandwidth ", "intervals ", "effective df ", "R-squared "):
        assert all(f"\n  {label}" in fit.summary() for fit in (one, few, many))
    assert ["kind=b:", "z"] in [line[:2] for line in lines_of(few)]
    slopes = [group["coefficients"][0]["estimate"] for group in many["groups"]]
    spread = [f"{of(slopes):.4g}" for of in (np.median, min, max)]
    assert lines_of(many)[-1] == ["z", *spread, "in", "30", "of", "30"]


def test_a_reference_changes_the_contrasts_and_not_the_fit(run):
    model = {"x": "x", "linear": "kind,kind*z,z", "bandwidth": 1, **DATA}
    first, other = (kernelts.partial_linear(reference=own, **model) for own in (None, "kind=c"))
    was, now = (
        {row["term"]: row["estimate"] for row in fit["coefficients"]} for fit in (first, other)
    )
    close(other["fitted"], first["fitted"])
    close([now["kind=a"], now["kind=a*z"]], [-was["kind=c"], -was["kind=c*z"]])
    close(now["kind=b"], was["kind=b"] - was["kind=c"])
    assert other["references"] == {"kind": "c"}
    other.save("model.parquet")
    close(kernelts.load("model.parquet").predict(FRAME)["predicted"], first["fitted"])


def test_every_model_with_categories_takes_a_reference():
    given = {"bandwidth": 1, "reference": {"kind": "b"}}
    varying = kernelts.varying_coef(FRAME["x"], FRAME["y"], FRAME["kind"], **given)
    assert {"coef_kind=a", "coef_kind=c"} <= varying.keys()
    index = kernelts.single_index(x="z,kind", **given, **DATA)
    assert [row["term"] for row in index["coefficients"]] == ["z", "kind=a", "kind=c"]
    with pytest.raises(kernelts.UsageError, match="is ordered"):
        kernelts.kernel_regression(x="female", ordered="female", reference="female=1", **DATA)
    with pytest.raises(kernelts.DataError, match="no level 'd'"):
        kernelts.kernel_ridge(x="x,kind", reference="kind=d", **DATA)
