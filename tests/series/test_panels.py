import numpy as np
import pandas as pd
import pytest

import kernelts
from support import close


def panel(units=20, periods=12, seed=0):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(units * periods), periods)
    x, z, errors = (
        rng.normal(size=units)[firm] + rng.normal(size=periods)[year] + rng.normal(size=len(firm))
        for _ in range(3)
    )
    return pd.DataFrame({"firm": firm, "year": 2000 + year, "x": x, "z": z, "y": x + z + errors})


def test_two_way_clusters_match_the_plain_sandwich():
    frame = panel()
    fit = kernelts.partial_linear(
        data=frame, y="y", x="z", linear="x", bandwidth=1e6, cluster="firm,year"
    )
    weights = np.linalg.pinv(design := np.column_stack([frame["x"], frame["z"], np.ones(240)]))
    scores = weights[0] * (frame["y"] - design @ weights @ frame["y"])
    firms, years = ((scores.groupby(frame[own]).sum() ** 2).sum() for own in ("firm", "year"))
    variance = (firms + years * 12 / 11 - (scores**2).sum()) * 20 / 19 * 240 / 237
    close(fit["coefficients"][0]["se"], np.sqrt(variance), 1e-6)
    assert (fit["cluster"], fit["arrangement"]) == ("firm,year", "clusters")


@pytest.mark.parametrize(
    ("model", "options", "column"),
    [
        (kernelts.kernel_regression, {"x": "x", "uniform": True}, "se"),
        (kernelts.kernel_ridge, {"x": "x"}, "se"),
        (kernelts.kernel_ridge, {"x": "x", "landmarks": 20}, "se"),
        (kernelts.krls, {"x": "x,z"}, "se"),
        (kernelts.partial_linear, {"x": "z", "linear": "x"}, "se"),
        (kernelts.varying_coef, {"x": "z", "linear": "x", "bandwidth": 2}, "coef_x_se"),
        (kernelts.single_index, {"x": "x,z"}, "se"),
    ],
)
def test_every_model_allows_for_two_groupings_and_saves_them(model, options, column):
    frame = panel()
    fits = [
        model(data=frame, y="y", bands=True, **options, **own)
        for own in ({"cluster": "firm"}, {"cluster": ["firm", "year"]}, {})
    ]
    assert [fit["se_type"] for fit in fits] == ["cluster", "cluster", "panel"]
    for fit in fits[1:]:
        assert np.nanmedian(fit[column]) > 1.15 * np.nanmedian(fits[0][column])
        fit.save("model")
        close(kernelts.load("model").predict(frame)[column], fit[column], 1e-4)


def test_features_and_rows_give_the_same_panel_errors():
    options = {"data": panel(), "y": "y", "x": "x", "alpha": 1, "bands": True}
    exact, landmarks = (
        kernelts.kernel_ridge(**options),
        kernelts.kernel_ridge(**options, landmarks=240),
    )
    close(landmarks["debiased_se"], exact["debiased_se"], 1e-4)


def test_a_short_panel_allows_for_units_alone():
    options = {"data": panel(periods=9), "y": "y", "x": "z", "linear": "x", "bandwidth": 1}
    fit = kernelts.partial_linear(**options)
    close(
        fit["coefficients"][0]["se"],
        kernelts.partial_linear(**options, cluster="firm")["coefficients"][0]["se"],
    )
    assert "within units alone" in fit.summary()


def test_robust_errors_in_a_small_panel_claim_no_dependence():
    (x, y), (firm, year) = np.random.default_rng(0).normal(size=(2, 48)), np.divmod(range(48), 8)
    fit = kernelts.kernel_regression(x, y, panel=firm, time=year, bands=True)
    assert fit["se_type"] == "robust"
    assert "95%, robust standard errors\n" in fit.summary()


@pytest.mark.parametrize("model", [kernelts.kernel_regression, kernelts.kernel_ridge])
def test_hac_errors_do_not_collapse_when_units_have_lasting_effects(model):
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(600), 20)
    x = rng.standard_normal(600)
    y = x + 10 * rng.standard_normal(30)[firm] + 0.1 * rng.standard_normal(600)
    fit = model(x, y, x_test=[0.0], bands=True, panel=firm, time=year, se="hac")
    # The mean of 30 effects with a standard deviation of 10.
    assert 0.5 < fit["debiased_se"][0] / (10 / np.sqrt(30)) < 2
