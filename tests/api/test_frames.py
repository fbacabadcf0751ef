"""With `data=`, a function is its command, whichever library holds the table."""

import inspect
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kernelts
from kernelts import DataError, KerneltsWarning, UsageError
from kernelts.base.spelling import in_python
from support import EXAMPLES, close, plain_local_linear

FIRMS = pd.read_csv(EXAMPLES / "grunfeld.csv").sample(frac=1, random_state=0)
FIRMS.index += 1000
FIRMS.loc[[1003, 1050], "invest"] = np.nan
FIRMS.loc[1077, "value"] = np.nan
PANEL = {"time": "year", "panel": "firm"}
CALLS = {
    "smooth": ("kernel_regression", {"x": "lag(log(value),1)", "bands": True, **PANEL}),
    "smooth ": ("kernel_regression", {"x": "value", "by": "firm", "grid": 3}),
    "ridge": ("kernel_ridge", {"x": ["value", "firm"], "weights": "capital"}),
    "krls": ("krls", {"x": "value,capital", "cluster": "firm"}),
    "partial-linear": ("partial_linear", {"x": "year", "linear": "log(value),firm", **PANEL}),
    "varying-coef": ("varying_coef", {"x": "year", "linear": "log(value)", "bandwidth": 4}),
    "single-index": ("single_index", {"x": "log(value),log(capital)", "independent": True}),
    "backtest": ("backtest", {"x": "lag(invest,1)", "start": 1952, "alpha": 1, **PANEL}),
}
LIBRARIES = {
    "pandas": (lambda frame: frame, pd.DataFrame),
    "polars": (pl.from_pandas, pl.DataFrame),
    "arrow": (lambda frame: pa.Table.from_pandas(frame, preserve_index=False), pa.Table),
    "path": (lambda _: Path("firms.csv"), pl.DataFrame),
}


def as_flags(options):
    for name, value in options.items():
        yield f"-{name}" if len(name) == 1 else f"--{name}"
        if value is not True:
            yield ",".join(value) if isinstance(value, list) else value


def as_polars(table):
    return pl.from_pandas(table) if isinstance(table, pd.DataFrame) else pl.DataFrame(table)


def assert_same(table, expected):
    table = as_polars(table)
    assert table.columns == expected.columns
    for column in expected:
        if column.dtype == pl.Float64:
            close(table[column.name], column, 1e-12)
        else:
            assert table[column.name].to_list() == column.to_list()


@pytest.mark.parametrize("command", CALLS)
def test_a_call_is_its_command(run, command):
    name, options = CALLS[command]
    FIRMS.to_csv("firms.csv", index=False)
    flags = ("-y", "log(invest)", *as_flags(options), "--sidecar", "side.json")
    outcome = run(command.strip(), "firms.csv", *flags)
    expected, sidecar = pl.read_csv(outcome.stdout), json.loads(Path("side.json").read_text())
    for convert, kind in LIBRARIES.values():
        fit = getattr(kernelts, name)(data=convert(FIRMS), y="log(invest)", **options)
        fit = pickle.loads(pickle.dumps(fit))
        assert isinstance(fit.table(), kind)
        assert_same(fit.table(), expected)
        assert fit.summary() == in_python(outcome.stderr.rstrip())
        for key in ("n_used", "n_missing", "x", "effective_df", "cv_criterion"):
            assert fit[key] == sidecar[key]
        assert len(repr(fit)) < 200


@pytest.mark.parametrize("command", [name for name in CALLS if name != "backtest"])
def test_a_result_predicts_as_its_command_does(run, command):
    name, options = CALLS[command]
    options = {key: own for key, own in options.items() if key != "grid"}
    new = FIRMS.drop(columns="invest").assign(value=FIRMS["value"] * 1.1)
    FIRMS.to_csv("firms.csv", index=False)
    new.to_csv("new.csv", index=False)
    flags = ("-y", "invest", *as_flags(options), "--predict", "new.csv")
    expected = pl.read_csv(run(command.strip(), "firms.csv", *flags).stdout)
    fit = getattr(kernelts, name)(data=FIRMS, y="invest", **options)
    fit.save("model")
    at_once = getattr(kernelts, name)(data=FIRMS, y="invest", x_test=new, **options).table()
    for model in (fit, pickle.loads(pickle.dumps(fit)), kernelts.load("model")):
        table = model.predict(new)
        assert table.index.equals(new.index)
        assert list(table) == expected.columns
        for column in expected.select(pl.col(pl.Float64)):
            close(table[column.name], column)
            close(at_once[column.name], column)
    close(run("predict", "model", "new.csv").numbers("predicted"), expected["predicted"])


def test_columns_and_tables_follow_the_rows_of_the_frame():
    frame = FIRMS.copy()
    fit = kernelts.kernel_regression(data=frame, y="invest", x="value", bandwidth=500)
    frame.loc[:, "capital"] = 0.0
    used, has_x = FIRMS.dropna(), FIRMS["value"].notna()
    expected = plain_local_linear(used["value"], used["invest"].values, 500, FIRMS["value"][has_x])
    close(fit["fitted"][has_x], expected)
    assert np.isnan(fit["fitted"][~has_x]).all()
    pd.testing.assert_frame_equal(fit.table()[list(FIRMS)], FIRMS)
    again = kernelts.kernel_regression(data=fit.table(), y="invest", x="value", bandwidth=500)
    with pytest.raises(DataError, match=r"already has a column 'fitted'.*prefix='new_'"):
        again.table()
    assert "k_fitted" in again.table(prefix="k_")


def test_an_index_can_be_named_and_odd_columns_are_passengers():
    frame = FIRMS.assign(mixed=[1, "a"] * 110, objects=[object()] * 220)
    options = {"y": "invest", "x": "lag(value,1)", "bandwidth": 900, **PANEL}
    expected = kernelts.kernel_regression(data=FIRMS, **options)["fitted"]
    indexed = frame.set_index(["firm", "year"])
    table = kernelts.kernel_regression(data=indexed, **options).table()
    close(table["fitted"], expected, 0)
    assert table.index.equals(indexed.index)
    assert list(table) == [*indexed, "fitted", "residual"]


def test_dates_in_an_index_guard_lags():
    days = pd.DataFrame({"y": np.sin(np.arange(30))}, pd.date_range("2020-01-01", periods=30))
    with pytest.raises(DataError, match=r"earlier than the date above it.*with time="):
        kernelts.kernel_ridge(data=days[::-1], y="y", x="lag(y,1)")


@pytest.mark.parametrize("role", ["y", "linear", "weights", "cluster"])
def test_pandas_arguments_with_different_indexes_are_refused(role):
    rows = FIRMS.dropna()
    columns = {
        "x": "year",
        "y": "invest",
        "linear": "value",
        "weights": "capital",
        "cluster": "firm",
    }
    given = {own: rows[name] for own, name in columns.items()}
    assert kernelts.partial_linear(**given).table().index.equals(rows.index)
    with pytest.raises(DataError, match=f"x and {role} have different indexes"):
        kernelts.partial_linear(**given | {role: given[role].sort_index()})


def test_arrays_take_times_and_groups():
    rows, options = FIRMS.dropna(), {"bandwidth": 3, "one_sided": True}
    named = kernelts.kernel_regression(
        data=rows, y="invest", x="year", by="firm", time="year", **options
    )
    arrays = [rows[name].to_numpy() for name in ("year", "invest", "firm")]
    bare = kernelts.kernel_regression(*arrays[:2], by=arrays[2], time=arrays[0], **options)
    close(bare["fitted"], named["fitted"], 0)


def test_results_of_arrays_predict_by_position_or_by_name():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(50, 2)), rng.normal(size=(4, 2))
    expected = plain_local_linear(x, y := x[:, 0] ** 2 + x[:, 1], 1, new)
    close(kernelts.kernel_regression(x, y, 1).predict(new)["predicted"], expected)
    fit = kernelts.kernel_regression(pd.DataFrame(x, columns=["a", "b"]), y, 1)
    close(fit.predict(pd.DataFrame(new[:, ::-1], columns=["b", "a"]))["predicted"], expected)
    close(fit.predict(new)["predicted"], expected)


def test_warnings_reach_python_and_name_its_keywords():
    nile = pl.read_csv(EXAMPLES / "nile.csv")
    for given in (
        {"data": nile, "x": "year", "y": "volume"},
        {"x": nile["year"], "y": nile["volume"]},
    ):
        with pytest.warns(KerneltsWarning, match="Use bandwidth_method='auto'") as caught:
            fit = kernelts.kernel_regression(**given, method="loo_cv")
        assert [own["code"] for own in fit["warnings"]] == [own.message.code for own in caught]
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"time": "year"}, DataError, "data, row 1.*units with panel=, or"),
        ({"x": "--time"}, DataError, "no column '--time'"),
        ({"se": "hac"}, UsageError, "^se has no effect with a fit without bands"),
        ({"se": "cluster", "bands": True}, UsageError, "^se='cluster' needs cluster,"),
        ({"keep_going": True}, UsageError, "^keep_going has no effect.*for by="),
        ({"bandwith": 1}, TypeError, "Did you mean 'bandwidth'"),
        ({"data": [1, 2]}, UsageError, "data must be a pandas or polars frame"),
        ({"data": None}, UsageError, "pass the table"),
        ({"x": FIRMS["value"].to_numpy()}, UsageError, "x must name"),
    ],
)
def test_errors_name_keywords(options, error, words):
    with pytest.raises(error, match=words):
        kernelts.kernel_regression(**{"data": FIRMS, "y": "invest", "x": "value"} | options)


def test_ridge_on_arrays_has_the_commands_defaults_unless_it_is_asked_for_the_raw_problem(run):
    engel = pd.read_csv(EXAMPLES / "engel.csv")
    x, y = engel["income"], engel["foodexp"]
    command = run("ridge", EXAMPLES / "engel.csv", "-y", "foodexp", "-x", "income")
    close(kernelts.kernel_ridge(x, y)["fitted"], command.numbers("fitted"))
    with pytest.warns(KerneltsWarning, match="almost diagonal.*raw=False"):
        raw = kernelts.kernel_ridge(x, y, alpha=1)
    kernel = np.exp(-(np.subtract.outer(x.values, x.values) ** 2))
    close(raw["dual_coef"], np.linalg.solve(kernel + np.eye(len(x)), y))
    assert kernelts.kernel_ridge(x / x.std(), y, alpha=1)["warnings"] == []


def test_bandwidths_pass_from_one_result_to_the_next():
    options = {"data": FIRMS, "y": "invest", "x": "value", "by": "firm"}
    chosen = kernelts.select_bandwidth(**options, degree=0)
    fit = kernelts.kernel_regression(**options, bandwidth_from=chosen)
    close(fit["fitted"], kernelts.kernel_regression(**options, degree=0)["fitted"])


def test_a_folder_is_data_too(run):
    Path("parts").mkdir()
    for place, part in enumerate(pl.from_pandas(FIRMS).iter_slices(80)):
        part.write_parquet(f"parts/{place}.parquet")
    expected = run("ridge", "parts", "-y", "invest", "-x", "value", "--landmarks", 9)
    fit = kernelts.kernel_ridge(data="parts", y="invest", x="value", landmarks=9)
    assert_same(fit.table(), pl.read_csv(expected.stdout))
    close(fit.predict(FIRMS)["predicted"], fit["fitted"])


@pytest.mark.slow
@pytest.mark.parametrize("command", CALLS)
def test_a_result_draws_its_commands_plot(run, command):
    name, options = CALLS[command]
    FIRMS.to_csv("firms.csv", index=False)
    run(command.strip(), "firms.csv", "-y", "invest", *as_flags(options), "--plot", "expected.svg")
    fit = pickle.loads(pickle.dumps(getattr(kernelts, name)(data=FIRMS, y="invest", **options)))
    figure = fit.plot("own.svg")
    assert Path("own.svg").read_bytes() == Path("expected.svg").read_bytes()
    figure.savefig(image := io.BytesIO(), format="png")
    assert image.getvalue().startswith(b"\x89PNG")


def test_every_function_is_listed_and_every_parameter_documented():
    functions = [name for name in dir(kernelts) if inspect.isfunction(getattr(kernelts, name))]
    assert {"load", *(name for name, _ in CALLS.values())} < set(functions)
    for function in (getattr(kernelts, name) for name in functions):
        for parameter in inspect.signature(function).parameters:
            assert f"\n{parameter}\n    " in inspect.getdoc(function)


@pytest.mark.slow
def test_pandas_and_scikit_learn_are_optional():
    script = f"""
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "sklearn"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import kernelts
fit = kernelts.krls(data={str(EXAMPLES / "engel.csv")!r}, y="foodexp", x="income")
print(fit.table().shape, fit.predict([900.0]).shape)
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"(1, 15) (1, 4)\n"


CARS = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (40, 2)), columns=["a", "b"]).eval(
    "y = sin(a) + b ** 2"
)


def test_new_rows_match_by_name_wherever_both_sides_have_names():
    numbered = CARS.set_axis([0, 1, 2], axis=1)
    fit = kernelts.kernel_ridge(data=numbered, y=2, x=[1, 0])
    close(fit.predict(numbered)["predicted"], fit["fitted"], 1e-8)
    fit = kernelts.kernel_ridge(data=CARS, y="y", x="log(a)")
    for rows in (CARS["a"], pl.from_pandas(CARS).lazy(), CARS.set_index("a")[[]]):
        close(fit.predict(rows)["predicted"], fit["fitted"], 1e-8)
    close(fit.predict({"a": CARS["a"][0]})["predicted"], fit["fitted"][:1], 1e-8)
    with pytest.raises(UsageError, match="could be 'a' or 'log"):
        fit.predict([2.0, 3.0])
    fit = kernelts.kernel_ridge(data=CARS.set_axis(["x1", "x2", "y"], axis=1), y="y", x="x1,x2")
    with pytest.raises(kernelts.KerneltsError, match="no column 'x1'"):
        fit.predict(CARS[["b", "a"]])


def test_a_dict_of_series_with_different_indexes_is_refused():
    with pytest.raises(DataError, match="different indexes"):
        kernelts.kernel_regression(data={"a": CARS["a"], "y": CARS["y"][::-1]}, x="a", y="y")


def test_two_series_of_one_name_stay_two_regressors():
    fit = kernelts.partial_linear(CARS["a"], CARS["y"], CARS["b"].rename("a"), bandwidth=1)
    close(fit.predict(CARS[["a", "b"]].to_numpy())["predicted"], fit["fitted"], 1e-8)


@pytest.mark.parametrize(
    "levels",
    [
        pd.qcut(CARS["b"], 2),
        (CARS["b"] > 3).astype(int).astype("category"),
        CARS["b"] > 3,
        pd.to_datetime(np.where(CARS["b"] > 3, "2020-01-01", "2021-01-01")),
    ],
)
def test_every_kind_of_category_is_fitted_as_one_and_predicts_its_own_rows(levels):
    frame, options = CARS.assign(g=levels), {"bandwidth": [1, 0.1]}
    named = None if str(frame["g"].dtype) == "category" else "g"
    of_frame = kernelts.kernel_regression(data=frame, y="y", x="a,g", categorical=named, **options)
    of_arrays = kernelts.kernel_regression(frame[["a", "g"]], frame["y"], categorical=1, **options)
    for fit in (of_frame, of_arrays):
        assert len(fit["levels"]["g"]) == 2
        close(fit.predict(frame)["predicted"], of_arrays["fitted"], 1e-8)


def test_a_flag_stays_boolean_beside_missing_rows():
    fit = kernelts.kernel_regression(data=CARS, y="y", x="lag(a,1)")
    table = fit.predict(CARS)
    assert len(table[~table["extrapolated"]]) == len(CARS) - 1


def test_a_backtest_takes_arrays():
    options = {"min_train": 35, "known_ahead": "a", "alpha": 1}
    of_arrays = kernelts.backtest(CARS["a"], CARS["y"], **options)
    close(of_arrays["predicted"], kernelts.backtest("a", "y", data=CARS, **options)["predicted"], 0)
