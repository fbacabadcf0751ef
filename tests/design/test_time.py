import datetime as dt
import itertools

import numpy as np
import polars as pl
import pytest

from support import EXAMPLES, INPUTS, close, plain_local_linear, write_csv

DAYS = [dt.datetime(1968, 12, 20) + dt.timedelta(days=9 * i) for i in range(12)]
HOURS = [dt.datetime(2021, 3, 13, 9, 30) + dt.timedelta(hours=5 * i) for i in range(12)]
MONTHS = [dt.datetime(1999 + i // 12, i % 12 + 1, 1) for i in range(6, 18)]
QUARTERS = [dt.datetime(1985 + i // 4, i % 4 * 3 + 1, 1) for i in range(12)]
Y = np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8])
LAGGED = ("-y", "y", "-x", "lag(y,1)", "--bandwidth", "5")
MACRO = EXAMPLES / "macrodata.csv"


def spelled(moments, spelling):
    return [m.strftime(spelling.replace("%q", str((m.month + 2) // 3))) for m in moments]


def spellings(moments, *formats):
    return [pytest.param(moments, spelling, id=spelling) for spelling in formats]


@pytest.mark.parametrize(
    ("moments", "spelling"),
    [
        *spellings(
            DAYS,
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y%m%d",
            "%d%b%Y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%a, %d %b %Y",
        ),
        *spellings(HOURS, "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
        *spellings(MONTHS, "%Y-%m", "%YM%m", "%m/%Y", "%b %Y", "%b-%y", "%Y %B"),
        *spellings(QUARTERS, "%YQ%q", "%Y-q%q", "Q%q %Y"),
    ],
)
def test_each_spelling_is_measured_in_days(run, moments, spelling):
    write_csv("data.csv", t=spelled(moments, spelling), y=Y)
    days = np.array([(moment - moments[0]).total_seconds() / 86400 for moment in moments])
    outcome = run("smooth", "data.csv", "-y", "y", "-x", "t", "--bandwidth", days[2])
    close(outcome.numbers("fitted"), plain_local_linear(days, Y, days[2]))


def test_offsets_are_honoured_and_units_scale_the_bandwidth(run):
    zones = itertools.cycle(dt.timezone(dt.timedelta(hours=h)) for h in (-3.5, 0, 5.75))
    write_csv(
        "data.csv",
        t=[m.replace(tzinfo=dt.UTC).astimezone(next(zones)).isoformat() for m in HOURS],
        y=Y,
    )
    outcome = run(
        "smooth", "data.csv", "-y", "y", "-x", "t", "--bandwidth", 10, "--time-unit", "hour"
    )
    close(outcome.numbers("fitted"), plain_local_linear(np.arange(12) * 5, Y, 10))


def test_day_or_month_first_is_never_guessed(run):
    write_csv("data.csv", t=spelled(MONTHS, "%d/%m/%Y"), y=Y)
    job = ("smooth", "data.csv", "-y", "y", "-x", "t", "--bandwidth", 60)
    run(*job).refused(1, "ambiguous", "--date-format")
    expected = plain_local_linear([m.toordinal() for m in MONTHS], Y, 60)
    close(run(*job, "--date-format", "%d/%m/%Y").numbers("fitted"), expected)


@pytest.mark.parametrize("cell", ["1969-02-30", "soon"])
def test_a_bad_date_names_its_line(run, cell):
    write_csv("data.csv", t=[*spelled(DAYS[:11], "%Y-%m-%d"), cell], y=Y)
    run("smooth", "data.csv", "-y", "y", "-x", "t").refused(1, "line 13", cell)


def test_a_grid_over_dates_gives_dates(run):
    write_csv("data.csv", t=spelled(DAYS, "%d.%m.%Y"), y=Y)
    outcome = run("smooth", "data.csv", "-y", "y", "-x", "t", "--bandwidth", 20, "--grid", 5)
    days = [(dt.datetime.fromisoformat(cell) - DAYS[0]).days for cell in outcome.cells("t")]
    assert np.abs(days - np.linspace(0, 99, 5)).max() <= 0.5
    close(outcome.numbers("predicted"), plain_local_linear(np.arange(12) * 9, Y, 20, days))


def test_a_lag_across_a_gap_is_missing(run):
    outcome = run("smooth", INPUTS / "gaps.csv", *LAGGED, "--time", "quarter")
    expected = plain_local_linear([6.5, 5, 9, 8, 11, 10], [7, 6.5, 8, 11, 10, 12], 5)
    close(outcome.numbers("fitted"), np.insert(expected, [1, 2], np.nan))


@pytest.mark.parametrize(
    "times",
    [
        spelled([month - dt.timedelta(days=1) for month in MONTHS], "%Y-%m-%d"),
        spelled(MONTHS, "%Y%m"),
        spelled(DAYS, "%Y-%m-%d"),
        spelled(HOURS, "%Y-%m-%d %H:%M"),
        np.busday_offset("2024-01-03", range(12)).astype(str).tolist(),
        [f"{1990 + i / 12:.3f}" for i in range(12)],
        list(range(1960, 2020, 5)),
    ],
    ids=[
        "month ends",
        "packed months",
        "nine days",
        "five hours",
        "business days",
        "decimal years",
        "five years",
    ],
)
def test_regular_series_lose_a_lag_only_at_a_gap(run, times):
    write_csv("data.csv", t=times[:5] + times[6:], y=np.delete(Y, 5))
    fitted = run("smooth", "data.csv", *LAGGED, "--time", "t", "--gaps", "strict").numbers("fitted")
    assert np.flatnonzero(np.isnan(fitted)).tolist() == [0, 5]


def test_any_row_order_gives_the_same_fit_under_time(run):
    job = (
        "-y",
        "diff(log(cpi))",
        "-x",
        "lag(diff(log(cpi)),1),unemp",
        "--method",
        "block_cv",
        "--time",
        "date",
    )
    data = pl.read_csv(MACRO)
    order = np.random.default_rng(0).permutation(data.height)
    data[order].write_csv("shuffled.csv")
    expected = run("smooth", MACRO, *job).numbers("fitted")
    close(run("smooth", "shuffled.csv", *job).numbers("fitted"), expected[order], 1e-12)


def test_nested_terms_match_numpy_in_training_and_prediction(run):
    data = pl.read_csv(MACRO)
    growth = np.diff(np.log(data["realgdp"].to_numpy()))
    expected = plain_local_linear(growth[:-2], growth[2:], 0.01)
    job = (
        "smooth",
        MACRO,
        "-y",
        "diff(log(realgdp))",
        "-x",
        "lag(diff(log(realgdp)),2)",
        "--bandwidth",
        0.01,
        "--time",
        "date",
    )
    close(run(*job).numbers("fitted")[3:], expected)
    data.tail(6).reverse().write_csv("new.csv")
    close(
        run(*job, "--predict", "new.csv").numbers("predicted"), [*expected[:-4:-1], *[np.nan] * 3]
    )
    # Yearly rows are not consecutive quarters.
    data.gather_every(4).write_csv("new.csv")
    assert set(run(*job, "--predict", "new.csv").cells("predicted")) == {""}


def test_a_panel_keeps_lags_within_each_unit(run):
    data = pl.read_csv(EXAMPLES / "grunfeld.csv").with_columns(pl.col("firm").replace("IBM", "NA"))
    data = data.with_columns(last=pl.col("invest").shift().over("firm")).sort("year", "value")
    data.write_csv("data.csv")
    job = ("smooth", "data.csv", "-y", "invest", "-x", "lag(invest,1)", "--bandwidth", 300)
    complete = data.drop_nulls()
    expected = [
        *[np.nan] * 11,
        *plain_local_linear(complete["last"].to_numpy(), complete["invest"].to_numpy(), 300),
    ]
    close(run(*job, "--panel", "firm", "--time", "year").numbers("fitted"), expected)
    close(run(*job, "--panel", "firm").numbers("fitted"), expected)
    run(*job, "--time", "year").refused(1, "'1935'", "line 3", "line 2", "--panel")
    run(*job).refused(1, "repeats", "--time", "--panel")


def test_lags_by_row_order_need_ascending_dates(run):
    write_csv("data.csv", t=spelled(DAYS[::-1], "%Y-%m-%d"), y=Y)
    run("smooth", "data.csv", *LAGGED).refused(1, "line 3", "--time", "--panel")
    pl.read_csv(MACRO).drop("date").write_csv("data.csv")
    assert (
        run("select-bandwidth", "data.csv", "-y", "infl", "-x", "lag(infl,1)").json["n_used"] == 202
    )


def test_the_log_of_a_non_positive_value_names_its_line(run):
    run("smooth", MACRO, "-y", "log(infl)", "-x", "unemp").refused(
        1, "line 2", "'infl'", "positive"
    )


def test_half_months_are_regular(run):
    days = [f"2021-{month:02}-{day:02}" for month in range(1, 7) for day in (1, 15)]
    outcome = run("smooth", write_csv("data.csv", date=days, y=Y), *LAGGED, "--time", "date")
    close(outcome.numbers("fitted")[1:], plain_local_linear(Y[:-1], Y[1:], 5))


def test_one_sided_fits_refuse_a_file_sorted_newest_first(run):
    data = write_csv("data.csv", date=spelled(DAYS[::-1], "%Y-%m-%d"), y=Y)
    outcome = run("smooth", data, "-y", "y", "-x", "date", "--bandwidth", 30, "--one-sided")
    outcome.refused(1, "line 3", "one-sided", "--time")
