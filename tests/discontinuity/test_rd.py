"""What `rd` adds to its peers: dependent errors, weak first stages, verdicts, and its refusals."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelts
from support import EXAMPLES, ROOT, autoregression, check_schema, close, write_csv

DATA = ROOT / "fixtures" / "discontinuity.csv"
SHARP = ("rd", DATA, "-y", "y", "-x", "score", "--cutoff", 50)
COLUMNS = ["estimate", "se", "debiased", "debiased_se", "lower", "upper", "p_value"]
COLUMNS += ["h_left", "h_right", "b_left", "b_right", "n_left", "n_right"]
quietly = pytest.mark.filterwarnings("ignore::kernelts.KerneltsWarning")


def sidecar(path="fit.csv.json"):
    return check_schema(json.loads(Path(path).read_text()))


def figures(fit):
    return [fit[key] for key in COLUMNS]


def series(seed, rows=500, rho=0.7):
    t = np.arange(rows)
    return t, np.sin(3 * t / rows) + (t >= rows // 2) + autoregression(
        np.random.default_rng(seed), rows, rho
    )


def jump_weights(x, h, degree=1):
    """Those of each y in the difference of two triangular-kernel fits at 0."""
    weights = np.zeros(len(x))
    for sign, side in ((-1, x < 0), (1, x >= 0)):
        root = np.sqrt(np.maximum(1 - abs(x) / h, 0) * side)
        weights += (
            sign * np.linalg.pinv(np.vander(x / h, degree + 1, True) * root[:, None])[0] * root
        )
    return weights


def test_the_command_writes_one_row_and_a_sidecar_that_table_takes(run):
    done = run(*SHARP, "-o", "fit.csv")
    [row] = pd.read_csv("fit.csv").to_dict("records")
    assert list(row) == COLUMNS
    close(figures(sidecar()), figures(row))
    assert "Sharp regression discontinuity of y on score" in done.stderr
    run(*SHARP, "--fuzzy", "enrolled", "--controls", "age", "-o", "fuzzy.csv")
    assert sidecar("fuzzy.csv.json")["effects"][0]["term"] == "enrolled"
    table = run("table", "fit.csv.json", "fuzzy.csv.json").stdout.decode()
    assert f"{row['debiased']:.3f}" in table
    assert "enrolled (jump)" in table


def test_arrays_frames_and_any_order_give_the_same_fit():
    data = pd.read_csv(DATA)
    options = {"y": "y", "x": "tenths", "fuzzy": "enrolled", "controls": ["age", "region"]}
    fit = kernelts.rd(data=data, cutoff=50, **options)
    assert figures(
        kernelts.rd(data=data.sample(frac=1, random_state=1), cutoff=50, **options)
    ) == figures(fit)
    arrays = kernelts.rd(cutoff=50, **{role: data[own] for role, own in options.items()})
    assert figures(arrays) == figures(fit)
    assert pickle.loads(pickle.dumps(fit)).table()["estimate"][0] == fit["estimate"]
    with pytest.raises(kernelts.UsageError, match="no model to predict"):
        fit.predict(data)
    with pytest.raises(kernelts.UsageError, match="checks=True"):
        fit.table("checks")


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_change_nothing(unit):
    data = pd.read_csv(DATA)
    plain = kernelts.rd(data.score - 50, data.y, 0, kink=True)
    scaled = kernelts.rd(unit * (data.score - 50), data.y / unit, 0, kink=True)
    close(
        [scaled["lower"] * unit**2, scaled["h_left"] / unit],
        [plain["lower"], plain["h_left"]],
        1e-6,
    )


def test_groups_are_fits_to_their_rows(run):
    done = run(*SHARP, "--by", "region", "--checks", "checks.csv", "--sidecar", "s.json")
    assert done.cells("region") == ["east", "north", "west"]
    assert done.cells("lower")[2] == run(*SHARP, "--where", "region=='west'").cells("lower")[0]
    assert set(pd.read_csv("checks.csv").region) == {"east", "north", "west"}
    assert len(sidecar("s.json")["groups"]) == 3
    done = run(*SHARP, "--by", "region", "--where", "region!='east' or score<50", "--keep-going")
    assert [bool(cell) for cell in done.cells("estimate")] == [False, True, True]


def test_a_bias_bandwidth_alone_leaves_the_bandwidth_to_be_chosen(run):
    [chosen], [given] = run(*SHARP).rows, run(*SHARP, "--bias-bandwidth", "9,8").rows
    assert [given[key] for key in ("h_left", "b_left", "b_right")] == [
        chosen["h_left"],
        "9.0",
        "8.0",
    ]


def test_intervals_in_time_allow_for_serial_correlation():
    fits = [
        [kernelts.rd(*series(seed), 250, independent=own) for own in (False, True)]
        for seed in range(100)
    ]
    serial, independent = np.mean([[f["lower"] < 1 < f["upper"] for f in own] for own in fits], 0)
    assert serial >= 0.9
    assert independent < 0.7
    assert np.median([own[0]["h_left"] / own[1]["h_left"] for own in fits]) > 1.3


def test_a_serial_standard_error_is_that_of_the_true_process():
    t, y = series(0, 8000)
    fit, weights = kernelts.rd(t, y, 4000, bandwidth=1500), jump_weights(t - 4000, 1500)
    correlations = 0.7 ** abs(np.arange(-60, 61))
    close(fit["estimate"], weights @ y)
    assert fit["se"] == pytest.approx(
        np.sqrt(weights @ np.convolve(weights, correlations, "same")), rel=0.15
    )


def test_dependence_comes_from_options_or_a_running_time(run):
    t, y = series(1, 300)
    score = np.sort(np.random.default_rng(1).normal(size=300))
    shuffled = np.random.default_rng(2).permutation(score)
    data = write_csv("in.csv", year=1700 + t, y=y, shuffled=shuffled)

    def taken(path, *options):
        run("rd", path, "-y", "y", *options, "-o", "fit.csv")
        return sidecar()["arrangement"], sidecar()["se_type"]

    in_time, as_they_come = ("series", "hac"), ("cross_section", "robust")
    assert taken(data, "-x", "year", "--cutoff", 1850) == in_time
    assert taken(data, "-x", "year", "--cutoff", 1850, "--independent") == as_they_come
    assert taken(data, "-x", "shuffled", "--cutoff", 0) == as_they_come
    assert taken(data, "-x", "shuffled", "--cutoff", 0, "--time", "year") == in_time
    undated = write_csv("undated.csv", score=score, y=y)
    assert taken(undated, "-x", "score", "--cutoff", 0) == as_they_come
    assert taken(undated, "-x", "score", "--cutoff", 0, "--in-order") == in_time


def test_a_panel_in_time_allows_for_common_shocks():
    rng, t = np.random.default_rng(3), np.tile(np.arange(200), 20)
    y = (t >= 100) + rng.normal(size=200)[t] + rng.normal(size=4000) / 4
    data = pd.DataFrame({"year": 1800 + t, "firm": np.repeat(np.arange(20), 200), "y": y})
    fit = kernelts.rd(data=data, y="y", x="year", cutoff=1900, bandwidth=50)
    assert (fit["arrangement"], fit["se_type"]) == ("panel", "panel")
    assert fit["se"] == pytest.approx(
        np.linalg.norm(jump_weights(np.arange(-100, 100), 50)), rel=0.3
    )


def test_two_way_clusters_allow_for_both():
    rng = np.random.default_rng(4)
    first, second = rng.integers(0, 150, (2, 6000))
    x = rng.uniform(-1, 1, 150)[second] + rng.normal(size=6000) / 100
    y = rng.normal(size=150)[second] + rng.normal(size=6000) / 4
    fit = kernelts.rd(x, y, 0, cluster=np.column_stack([first, second]), bandwidth=1)
    truth = np.linalg.norm(np.bincount(second, jump_weights(x, 1)))
    assert fit["se"] == pytest.approx(truth, rel=0.3)
    assert kernelts.rd(x, y, 0, cluster=first, bandwidth=1)["se"] < truth / 2


def test_the_nile_falls_after_1898(run):
    nile = ("rd", EXAMPLES / "nile.csv", "-y", "volume", "-x", "year")
    done = run(*nile, "--cutoff", 1898.5, "--strict")
    # The means before and after differ by 248.
    assert done.numbers("lower") < -248 < done.numbers("upper") < 0
    assert "a series in the order of 'year'" in done.stderr


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_take_a_date_and_units_of_time(zone):
    t, y = series(5, 200)
    data = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=200, tz=zone), "y": y})
    dated = kernelts.rd(data=data, y="y", x="when", cutoff="2020-04-10", bandwidth="6w", donut="2d")
    plain = kernelts.rd(t, y, 100, bandwidth=42, donut=2)
    close([dated["estimate"], dated["n_left"]], [plain["estimate"], plain["n_left"]])
    assert dated["cutoff"].startswith("2020-04-10")
    with pytest.raises(kernelts.UsageError, match="a date such as"):
        kernelts.rd(data=data, y="y", x="when", cutoff=100)


def fuzzy(seed, jump):
    """The treatment's error is nearly that of y, and the effect is 1."""
    rng = np.random.default_rng(seed)
    x, (first, second) = rng.uniform(-1, 1, 500), rng.normal(size=(2, 500))
    treatment = jump * (x >= 0) + first
    return x, x + treatment + first + second / 10, treatment


@quietly
def test_a_weak_first_stage_keeps_its_coverage():
    samples = [fuzzy(seed, 0.1) for seed in range(150)]
    fits = [kernelts.rd(x, y, 0, fuzzy=treatment) for x, y, treatment in samples]
    assert np.mean([own["lower"] <= 1 <= own["upper"] for own in fits]) >= 0.9
    assert np.mean([abs(own["debiased"] - 1) < 1.96 * own["debiased_se"] for own in fits]) < 0.8


def test_anderson_rubin_ends_are_where_a_sharp_test_just_rejects():
    x, y, treatment = fuzzy(0, 1.5)
    widths = {"bandwidth": 0.5, "bias_bandwidth": 0.8}
    fit = kernelts.rd(x, y, 0, fuzzy=treatment, **widths)
    for end in (fit["ar_lower"], fit["ar_upper"]):
        close(kernelts.rd(x, y - end * treatment, 0, **widths)["p_value"], 0.05)


def test_a_weak_first_stage_is_a_warning_with_an_open_interval(run):
    x, y, treatment = fuzzy(0, 0)
    options = ("rd", write_csv("in.csv", x=x, y=y, d=treatment), "-x", "x", "--cutoff", 0)
    options += ("--bandwidth", 0.5)
    done = run(
        *options,
        "-y",
        "y",
        "--fuzzy",
        "d",
        "--sidecar",
        "s.json",
        "--checks",
        "c.csv",
        "--plot",
        "p.svg",
    )
    assert [*done.numbers("lower"), *done.numbers("upper")] == [-np.inf, np.inf]
    close(done.numbers("p_value"), run(*options, "-y", "y").numbers("p_value"))
    assert [own["code"] for own in sidecar("s.json")["warnings"]] == ["weak_first_stage"]
    assert sidecar("s.json")["effects"][0]["lower"] is None


def test_few_clusters_are_a_warning(run):
    done = run(*SHARP, "--cluster", "region", "--strict")
    assert done.code == 3
    assert "only 3 clusters" in done.stderr


def test_the_summary_says_which_checks_fail(run):
    rng = np.random.default_rng(6)
    x = rng.uniform(-1, 1, 4000)
    x = np.where((x > -0.2) & (x < 0) & (rng.random(4000) < 0.6), -x, x)
    fair, unfair = rng.normal(size=(2, 4000)) + [[0], [1]] * (x >= 0)
    y = (x >= 0) + 2.0 * (x >= np.median(x[x < 0])) + rng.normal(size=4000) / 2
    data = write_csv("in.csv", x=x, y=y, fair=fair, unfair=unfair, constant=np.ones(4000))
    options = ("-y", "y", "-x", "x", "--cutoff", 0, "--controls", "fair,unfair,constant")
    done = run("rd", data, *options, "--checks", "checks.csv", "-o", "fit.csv")
    checks = pd.read_csv("checks.csv")
    failed = checks[~checks.passed & (checks.check != "bandwidth")]
    assert list(failed.check) == ["density", "balance", "placebo"]
    assert failed.cutoff.iloc[2] == pytest.approx(np.median(x[x < 0]), abs=0.002)
    for words in ("FAILS for 'x'", "FAILS for 'unfair'", "FAILS at -0.5", "cutoff: 'constant'"):
        assert words in done.stderr
    assert sidecar()["n_checks_failed"] == (~checks.passed).sum()
    [half] = checks[checks.multiple == 0.5].to_dict("records")
    widths = ("--bandwidth", sidecar()["h_left"] / 2, "--bias-bandwidth", sidecar()["b_left"] / 2)
    close(run("rd", data, *options, *widths).numbers("lower"), half["lower"])


def test_a_check_that_the_data_do_not_allow_says_why():
    rng = np.random.default_rng(7)
    x = rng.integers(-4, 4, 800)
    fit = kernelts.rd(x, rng.normal(size=800), 0, bandwidth=5, checks=True)
    placebos = fit.table("checks").filter(check="placebo")
    assert placebos["passed"].is_null().all()
    assert "placebo cutoffs   not tested, since" in fit.summary()


def test_the_plot_has_the_means_the_fits_and_the_jump():
    data = pd.read_csv(DATA)
    fit = kernelts.rd(data=data, y="y", x="score", cutoff=50, controls="age", checks=True)
    main, density, widths = fit.plot(bins=7).axes
    lines = [(own.get_label(), own.get_xydata()) for own in main.lines]
    assert [len(points) for label, points in lines if label == "binned means"] == [7, 7]
    left, right = (points for label, points in lines if label.startswith("fit"))
    close([left[-1, 0], right[-1, 0]], [50 - fit["h_left"], 50 + fit["h_right"]])
    close([right[0, 1] - left[0, 1], np.diff(dict(lines)["jump"][:, 1])[0]], [fit["estimate"]] * 2)
    near = data[(data.score < 50) & (data.score > left[-1, 0])]
    assert left[:, 1].mean() == pytest.approx(near.y.mean(), abs=0.15)
    assert (density.get_ylabel(), widths.get_xlabel()) == ("density", "bandwidth")
    assert len(kernelts.rd(data.score, data.y, 50).plot().axes) == 1


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"--cutoff": 500}, 1, "outside the data: 'score' runs from"),
        ({"-x": "grade", "--cutoff": 36}, 1, "left side is empty"),
        ({"--donut": 15}, 1, "no row outside the donut"),
        ({"-x": "grade", "--cutoff": 38}, 1, "'grade' has 2 on the left side"),
        ({"-x": "grade", "--bandwidth": 1.5}, 1, "too few distinct values"),
        ({"--fuzzy": "score>0"}, 1, "does not jump"),
        ({"--fuzzy": "2*score"}, 1, "does not jump"),
        ({"--fuzzy": "region"}, 1, "has 3 levels"),
        ({"-y": "score>=50"}, 1, "no noise near the cutoff"),
        ({"-x": "region"}, 1, "holds categories"),
        ({"-x": "score,age"}, 2, "one running variable"),
        ({"--fuzzy": "enrolled,age"}, 2, "--fuzzy takes one term"),
        ({"--cutoff": "soon"}, 2, "--cutoff must be a finite number"),
        ({"--bandwidth": "3y"}, 2, "holds no dates"),
        ({"--bandwidth": "1,2,3"}, 2, "one for the left and one for the right"),
        ({"--bandwidth": 3, "--method": "cerrd"}, 2, "has no effect"),
        ({"--cluster": "school", "--se": "hc1"}, 2, "would ignore --cluster"),
        ({"--se": "cluster"}, 2, "needs --cluster"),
        ({"--grid": 5}, 2, "--grid"),
        ({"--save-model": "model"}, 2, "--save-model"),
    ],
)
def test_refusals_name_their_cause(run, options, code, words):
    given = {"-y": "y", "-x": "score", "--cutoff": 50} | options
    run("rd", DATA, *(own for pair in given.items() for own in pair)).refused(code, words)
