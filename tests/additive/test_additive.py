import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import kernelts
from support import EXAMPLES, autoregression, check_schema, close

WIDTHS = {"a": 0.35, "b": 0.6}


def draw(rows=160, seed=0):
    rng = np.random.default_rng(seed)
    a, noise = rng.normal(size=(2, rows))
    frame = pd.DataFrame({"a": a, "b": np.round(0.6 * a + rng.normal(size=rows), 1)})
    frame["c"], frame["w"] = a + rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    frame["k"], frame["u"] = rng.choice(list("pqr"), rows), rng.integers(20, size=rows)
    mean = np.sin(2 * a) + 0.3 * frame.b**2 + 0.5 * frame.c + 0.5 * (frame.k == "q")
    return frame.assign(
        y=mean + 0.4 * noise + 0.1 * frame.u,
        binomial=1.0 * (rng.random(rows) < expit(mean - 0.5)),
        poisson=rng.poisson(np.exp(0.5 * mean)),
    )


def plain_smoother(x, weights, bandwidth, degree):
    """The rows' parts in the knots, the knots' masses, and the smoother on the knots."""
    x, span = np.asarray(x), np.ptp(x)
    aims = np.linspace(x.min(), x.max(), 128)
    knots = np.unique(x[abs(x - aims[:, None]).argmin(axis=1)])
    parts = np.column_stack([np.interp(x, knots, own) for own in np.eye(len(knots))])
    masses, count = weights @ parts, max(8, int(np.ceil(span / bandwidth)))
    nodes = x.min() + span * (np.arange(count) + 0.5) / count
    kernel = np.exp(-0.5 * ((knots - nodes[:, None]) / bandwidth) ** 2)
    smoother = 0
    for node, share in zip(nodes, kernel / kernel.sum(axis=0), strict=True):
        design, root = np.vander(knots - node, degree + 1), np.sqrt(share * masses)
        smoother += share[:, None] * design @ (np.linalg.pinv(root[:, None] * design) * root)
    return parts, masses, smoother


def plain_backfit(frame, y, linear, weights, working=None, degree=1):
    """Each curve in turn is smoothed from what the other terms leave. y may have many columns."""
    working = weights if working is None else working * weights.sum() / working.sum()
    maps, root = [], np.sqrt(working)
    for name, bandwidth in WIDTHS.items():
        parts, masses, smoother = plain_smoother(frame[name], weights, bandwidth, degree)
        means = smoother / masses @ (parts.T * working)
        own = parts @ np.linalg.solve(means @ parts + np.eye(len(masses)) - smoother, means)
        maps.append(own - weights @ own / weights.sum())
    maps.append(linear @ (np.linalg.pinv(root[:, None] * linear) * root))
    terms = [0 * y] * len(maps)
    for _ in range(150):
        for at, own in enumerate(maps):
            terms[at] = own @ (y - sum(terms) + terms[at])
    return terms


def design_of(frame, *names):
    columns = pd.get_dummies(frame[list(names)], columns=[own for own in names if own != "c"])
    return np.column_stack([np.ones(len(frame)), columns]).astype(float)


def fit_at_widths(frame, y="y", x="a,b", **options):
    return kernelts.additive(data=frame, y=y, x=x, bandwidth=list(WIDTHS.values()), **options)


@pytest.mark.parametrize(
    ("options", "linear"),
    [
        ({}, ""),
        ({"degree": 2, "weights": "w"}, ""),
        ({"x": "a,k,b", "controls": "c"}, "kc"),
        ({"controls": "c", "absorb": "u,k", "weights": "w"}, "cuk"),
    ],
)
def test_it_is_plain_backfitting_at_given_bandwidths(options, linear):
    frame = draw()
    weights = frame.w.to_numpy() if "weights" in options else np.ones(len(frame))
    design = design_of(frame, *linear) if linear else np.ones((len(frame), 1))
    maps = plain_backfit(frame, np.eye(len(frame)), design, weights, None, options.get("degree", 1))
    fit, y = fit_at_widths(frame, **options), frame.y.to_numpy()
    close(fit["f_a"], maps[0] @ y, 1e-6)
    close(fit["f_b"], maps[1] @ y, 1e-6)
    close(fit["fitted"], sum(maps) @ y, 1e-6)
    close(fit["effective_df"] + (fit.get("absorbed_df") or 0), np.trace(sum(maps)), 1e-6)
    close(fit.predict(frame)["predicted"], fit["fitted"])


@pytest.mark.parametrize(("family", "mean"), [("binomial", expit), ("poisson", np.exp)])
def test_a_family_is_plain_local_scoring(family, mean):
    frame = draw(240)
    y, eta = frame[family].to_numpy(), np.zeros(len(frame))
    for _ in range(25):
        variance = mean(eta) * (1 - mean(eta) * (family == "binomial"))
        response = eta + (y - mean(eta)) / variance
        terms = plain_backfit(frame, response, design_of(frame, "c"), np.ones(len(y)), variance)
        eta = sum(terms)
    fit = fit_at_widths(frame, family, controls="c", family=family)
    close(fit["fitted"], mean(eta), 1e-4)
    close(fit["f_b"], terms[1], 1e-3)


def test_errors_and_effects_are_those_of_the_plain_weights():
    frame = draw().assign(a=lambda own: own.a.round(1))
    fit = fit_at_widths(frame, controls="c", bands=True, effects=True, se="classical")
    identity, y = np.eye(len(frame)), frame.y.to_numpy()
    maps = plain_backfit(frame, identity, design_of(frame, "c"), np.ones(len(frame)))
    spread = np.sqrt(np.sum(fit["residual"] ** 2) / (len(y) - fit["effective_df"]))
    for name, own in (("f_a_se", maps[0]), ("f_b_se", maps[1]), ("se", sum(maps))):
        ratios = fit[name] / np.linalg.norm(own, axis=1)
        close(ratios / ratios[0], 1, 1e-5)
        assert ratios[0] == pytest.approx(spread, rel=0.03)
    close(fit["coefficients"][0]["estimate"], np.polyfit(frame.c, maps[2] @ y, 1)[0], 1e-6)
    narrower = kernelts.additive(
        data=frame, y="y", x="a,b", controls="c", bandwidth=fit["bias_bandwidth"]
    )
    close(fit["debiased"], narrower["fitted"], 1e-6)
    up, down = (narrower.predict(frame.assign(b=frame.b + own)) for own in (1e-4, -1e-4))
    effects = {row["term"]: row["estimate"] for row in fit["effects"]}
    close(effects["b"], np.mean(up["predicted"] - down["predicted"]) / 2e-4, 1e-5)


@pytest.mark.parametrize("errors", ["independent", "serial", "clustered"])
def test_the_default_is_accurate_and_its_bands_cover(errors):
    hits, misses, groups = [], [], np.arange(300) // 6
    for seed in range(25):
        rng, told = np.random.default_rng(seed), {}
        a, b, noise = (autoregression(rng, 300, 0.7 * (errors == "serial")) for _ in range(3))
        if errors == "clustered":
            a, noise = a[groups], (noise + rng.normal(size=50)[groups]) / np.sqrt(2)
            told = {"cluster": groups}
        x = ndtr(np.column_stack([a, (a + b) / np.sqrt(2)]))
        curve = np.sin(2 * np.pi * x[:, 0])
        curve -= curve.mean()
        fit = kernelts.additive(x, curve + x[:, 1] + 0.5 * noise, bands=True, **told)
        hits.append((fit["f_x1_lower"] < curve) & (curve < fit["f_x1_upper"]))
        misses.append(fit["f_x1"] - curve)
    assert 0.9 < np.mean(hits) < 0.99
    assert np.mean(np.square(misses)) < 0.05 * np.var(curve)


def test_persistent_errors_are_not_taken_for_a_trend():
    rng, time = np.random.default_rng(0), np.arange(400.0)
    x = np.column_stack([time, rng.normal(size=400)])
    df = [
        kernelts.additive(x, x[:, 1] + autoregression(rng, 400, 0.8))["terms"][0]["df"]
        for _ in range(10)
    ]
    assert np.median(df) < 2.5
    waves = kernelts.additive(x, np.sin(time / 10) + 0.3 * rng.normal(size=400))
    assert np.std(waves["f_x1"] - np.sin(time / 10)) < 0.12


def test_the_errors_of_a_few_clusters_are_not_taken_for_bends():
    rng, groups, df = np.random.default_rng(0), np.arange(400) // 20, []
    for _ in range(30):
        x, shared = rng.normal(size=(2, 20))[:, groups]
        y = x + shared + 0.5 * rng.normal(size=400)
        df.append(kernelts.additive(x, y, cluster=groups)["terms"][0]["df"])
    assert np.mean(df) < 2


def test_the_band_holds_a_kink_at_a_common_value():
    rng, hits = np.random.default_rng(0), []
    for _ in range(40):
        years = np.round(rng.normal(12, 3, 400))
        curve = 0.15 * abs(years - 12)
        fit = kernelts.additive(years, curve + 0.5 * rng.normal(size=400), bands=True)
        curve -= curve.mean()
        hits.append((fit["f_x1_lower"] < curve) & (curve < fit["f_x1_upper"]))
    assert np.mean(hits) > 0.9


def test_a_level_with_one_row_has_the_error_of_one_row():
    frame = draw().assign(k=lambda own: own.k.mask(own.index == 3, "z"))
    fit = kernelts.additive(data=frame, y="y", x="a,b,c,k,u", bands=True)
    for name in ("se", "f_k_se"):
        assert fit[name][3] == pytest.approx(np.std(fit["residual"]), rel=0.15)


def test_a_trend_leaves_a_lag_its_coefficient():
    rng, shortfalls = np.random.default_rng(0), []
    for _ in range(15):
        frame = pd.DataFrame({"y": autoregression(rng, 200, 0.9), "t": np.arange(200)})
        fit = kernelts.additive(data=frame, y="y", x="t", controls="lag(y,1)", time="t")
        line = np.column_stack([np.ones(199), frame.t[1:], frame.y[:-1]])
        plain = np.linalg.lstsq(line, frame.y[1:], rcond=None)[0][2]
        shortfalls.append(plain - fit["coefficients"][0]["debiased"])
    assert abs(np.mean(shortfalls)) < 0.015


def test_a_skewed_regressor_keeps_its_line_and_follows_its_logarithm():
    rng = np.random.default_rng(0)
    x = np.exp(1.5 * rng.normal(size=(600, 2)))
    fit = kernelts.additive(x, np.log(x[:, 0]) + 0.1 * x[:, 1] + 0.3 * rng.normal(size=600))
    assert np.std(fit["f_x1"] - np.log(x[:, 0])) < 0.1
    assert np.std(fit["f_x2"] - 0.1 * x[:, 1]) < 0.05


def test_order_and_units_change_nothing():
    frame = draw()
    fit = kernelts.additive(data=frame, y="y", x="a,b,c,k")
    moved = frame.assign(a=1e6 * frame.a + 3e7, y=1e-5 * frame.y).sample(frac=1, random_state=1)
    other = kernelts.additive(data=moved, y="y", x="k,c,b,a")
    close(1e5 * other.table()["f_a"].sort_index(), fit["f_a"], 1e-6)


def test_tests_find_the_bends():
    tests = kernelts.additive(data=draw(400), y="y", x="a,c", absorb="u", test=True)["tests"]
    p_values = {(row["term"], row["null"]): row["p_value"] for row in tests}
    assert max(p_values["a", "linear"], p_values["c", "zero"]) < 1e-4 < p_values["c", "linear"]


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["-x", "a,b,c,a+c"], 1, ["'a', 'c', 'a+c' are collinear"]),
        (["-x", "b,a,a^2"], 1, ["'a', 'a^2' determine one another"]),
        (["-x", "exp(a),b,a"], 1, ["'exp(a)', 'a' determine one another"]),
        (["-x", "a,b,w,a^2+w^3"], 1, ["'a', 'w', 'a^2+w^3' determine one another"]),
        (["-x", "abs(a),b,a"], 1, ["'abs(a)', 'a' determine one another"]),
        (["-x", "a,u", "--absorb", "u"], 1, ["no variation in 'u'"]),
        (["-x", "a,b", "-y", "a>0"], 1, ["did not converge in 'a'"]),
        (["-x", "a,b", "--bandwidth", "1,1e-5"], 1, ["'b'", "thousandth"]),
        (["-x", "a,b", "--bandwidth", "1,2,3"], 2, ["3 values for 2 curves"]),
        (["-x", "a,k", "--bandwidth", "1,2"], 2, ["0 for the category 'k'"]),
        (["-x", "a,b", "--se", "robust"], 2, ["--se", "--bands"]),
    ],
)
def test_refusals_name_the_cause(run, options, code, words):
    draw().to_csv("d.csv", index=False)
    run("additive", "d.csv", *["-y", "y"] * ("-y" not in options), *options).refused(code, *words)


def test_a_rank_or_a_cap_is_refused_beside_its_source():
    frame = draw()
    for made in (frame.b.rank(pct=True), frame.b.clip(upper=0.5)):
        with pytest.raises(kernelts.DataError, match="'b', 'made' determine one another"):
            kernelts.additive(data=frame.assign(made=made), y="y", x="a,b,made")


def test_a_grid_takes_the_regressors_in_turn(run):
    frame = draw(200).assign(half=np.arange(200) % 2)
    frame.to_csv("d.csv", index=False)
    model = ("additive", "d.csv", "-y", "y", "-x", "a,k,b,u", "--controls", "c", "--by", "half")
    run(*model, "--grid", "100", "--bands", "-o", "grid.csv")
    grid = pd.read_csv("grid.csv").query("half == 1")
    assert list(grid[["a", "k", "b", "u"]].count()) == [100, 3, 100, 100]
    assert len(grid) == 303
    assert grid["lower"].notna().all()
    own = frame[frame.half == 1]
    fit = kernelts.additive(data=own, y="y", x="a,k,b,u", controls="c")
    for name, at in (("a", 0), ("k", 101), ("b", 150), ("u", 302)):
        row = grid.iloc[at]
        moved = fit.predict(own.assign(**{name: row[name]}))
        close(row["predicted"], moved["predicted"].mean(), 1e-6)
        close(row[f"f_{name}"], moved[f"f_{name}"].mean(), 1e-6)


def test_a_point_in_a_gap_is_flagged(run):
    draw().assign(a=lambda own: own.a + 20 * (own.a > 0)).to_csv("d.csv", index=False)
    pd.DataFrame({"a": [-0.5, 10, 20.5], "b": 0}).to_csv("new.csv", index=False)
    run("additive", "d.csv", "-y", "y", "-x", "b,a", "--save-model", "m.parquet")
    run("predict", "m.parquet", "new.csv", "-o", "out.csv")
    assert list(pd.read_csv("out.csv")["extrapolated"]) == [False, True, False]


def test_a_level_without_events_is_a_warning():
    frame = draw(300).assign(binomial=lambda own: own.binomial * (own.k != "r"))
    with pytest.warns(kernelts.KerneltsWarning, match="without error"):
        fit = kernelts.additive(data=frame, y="binomial", x="a,k")
    assert fit["fitted"][frame.k == "r"].max() < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        ["-y", "y", "--absorb", "u"],
        ["-y", "binomial", "--controls", "c"],
        ["-y", "y", "--by", "half", "--weights", "w"],
    ],
)
def test_a_saved_model_predicts_the_same(run, options):
    draw(300).assign(half=np.arange(300) % 2).to_csv("d.csv", index=False)
    outputs = ("--save-model", "m.parquet", "--sidecar", "s.json", "--plot", "p.svg")
    fit = run("additive", "d.csv", "-x", "a,b,k", "--bands", *options, *outputs)
    new = run("predict", "m.parquet", "d.csv")
    close(new.numbers("predicted"), fit.numbers("fitted"))
    for name in ("f_a", "f_k_lower", "f_b_upper", *["se", "lower"] * ("u" not in options)):
        close(new.numbers(name), fit.numbers(name))
    with open("s.json") as sidecar:
        assert check_schema(json.load(sidecar))["command"] == "additive"


def test_a_result_pickles_and_flags_extrapolation():
    fit = kernelts.additive(data=EXAMPLES / "grunfeld.csv", y="invest", x="value,capital")
    new = pd.DataFrame({"value": [1000, 7000, 8000, 9000], "capital": 300})
    table = pickle.loads(pickle.dumps(fit)).predict(new)
    assert list(table["extrapolated"]) == [0, 1, 1, 1]
    close(np.diff(table["predicted"][1:], 2), 0, 1e-6)
