"""Dates that pass for something else, and files whose order is not that of time."""

import datetime as dt
import subprocess
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import KERNELTS, close, plain_local_linear, write_csv

N = 30
Y = np.random.default_rng(0).integers(1000, 3000, N)
LAGGED = ("-y", "y", "-x", "lag(y,1)", "--bandwidth", 900)
TREND = ("-y", "y", "-x", "t", "--bandwidth", 400)
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(N)]
STAMPS = [f"2024-05-06 10:00:{second:02}" for second in range(N)]


def periods(per_year, spelling, first=0):
    counts = range(first, first + N)
    return [spelling.format(2000 + n // per_year, n % per_year + 1) for n in counts]


def without_lag(outcome):
    return np.flatnonzero(np.isnan(outcome.numbers("fitted"))).tolist()


def parquet(**columns):
    pq.write_table(pa.table(columns), "data.parquet")
    return "data.parquet"


@pytest.mark.parametrize(
    "times",
    [
        *(periods(4, spelling) for spelling in ("{}{}", "{}{:02}", "{}.{}", "{}:{}")),
        *(periods(12, spelling) for spelling in ("{}.{:02}", "{}:{:02}", "{}.{}", "{1:02}.{0}")),
        [str(float(month)) for month in periods(12, "{}.{:02}")],
        *(periods(2, spelling) for spelling in ("{}-S{}", "{}H{}", "{}{}")),
        *(periods(52, spelling, first=30) for spelling in ("{}-W{:02}", "{}{:02}")),
        [2000 + n / 4 for n in range(N)],
        [round(2000 + n / 10, 1) for n in range(N)],
        list(range(20001, 20001 + N)),
    ],
    ids=lambda times: str(times[9]),
)
def test_a_year_and_a_period_lose_a_lag_only_at_a_gap(run, times):
    write_csv("data.csv", t=np.delete(times, 6), y=np.delete(Y, 6))
    assert without_lag(run("smooth", "data.csv", *LAGGED, "--time", "t")) == [0, 6]


def test_new_rows_count_periods_as_the_training_file_does(run):
    write_csv("data.csv", t=periods(4, "{}{:02}"), y=Y)
    write_csv("new.csv", t=["201001", "201002"], y=Y[:2])
    outcome = run("smooth", "data.csv", *LAGGED, "--time", "t", "--predict", "new.csv")
    close(outcome.numbers("predicted"), [np.nan, *plain_local_linear(Y[:-1], Y[1:], 900, Y[:1])])


def test_months_with_a_dot_are_not_decimals(run):
    write_csv("data.csv", t=periods(12, "{1:02}.{0}"), y=Y)
    days = np.arange("2000-01", "2002-07", dtype="datetime64[M]").astype("datetime64[D]")
    expected = plain_local_linear(days.astype(int), Y, 400)
    close(run("smooth", "data.csv", *TREND).numbers("fitted"), expected)


@pytest.mark.parametrize(
    ("times", "options", "words"),
    [
        ([f"{d:%Y%m%d}".replace("0107", "1307") for d in DAYS], (), ["line 8", "20201307"]),
        ([f"{d:%b %d}" for d in DAYS], (), ["ambiguous", "a year or a day"]),
        ([f"{d:%y-%m-%d}" for d in DAYS], (), ["ambiguous", "%y-%m-%d"]),
        ([f"{d:%y/%m/%d}" for d in DAYS], (), ["ambiguous", "%y/%m/%d"]),
        ([f"01/02/{25 + n}" for n in range(N)], ("--date-format", "%d/%m/%y"), ["century"]),
        ([f"day {n} of 2020" for n in range(N)], (), ["every row", "--date-format"]),
        ([f"day {n} of 2020" for n in range(N)], ("--time", "t"), ["--date-format"]),
    ],
)
def test_doubtful_dates_are_refused(run, times, options, words):
    write_csv("data.csv", t=times, y=Y)
    outcome = run("smooth", "data.csv", *TREND, *options)
    outcome.refused(1, *words)


@pytest.mark.parametrize(("spelling", "first"), [("%Y", 1970), ("%s", 1_600_000_000)])
def test_a_date_format_leaves_other_numbers_alone(run, spelling, first):
    x = Y[::-1]
    write_csv("data.csv", date=range(first, first + N), x=x, y=Y)
    job = ("smooth", "data.csv", "-y", "y", "--date-format", spelling)
    outcome = run(*job, "-x", "x", "--time", "date", "--bandwidth", 400)
    close(outcome.numbers("fitted"), plain_local_linear(x, Y, 400))
    grid = run(*job, "-x", "date,x", "--bandwidth", 4000, "--grid", 2)
    assert grid.cells("date")[0].startswith("1970-01-01" if spelling == "%Y" else "2020-09-13")
    assert float(grid.cells("x")[0]) == x.min()


def test_an_unused_date_format_is_refused_beside_a_lag(run):
    write_csv("data.csv", y=Y)
    run("smooth", "data.csv", *LAGGED, "--date-format", "%d/%m/%Y").refused(2, "--date-format")


YEARS, QUARTERS, MONTHS = periods(4, "{0}"), periods(4, "Q{1}"), periods(12, "{1}")


@pytest.mark.parametrize(
    ("columns", "is_ordered"),
    [
        ({"TIME_PERIOD": range(2020, 2020 - N, -1)}, False),
        ({"year": YEARS, "quarter": QUARTERS}, True),
        (
            {"year": sorted(YEARS[:15] * 2), "quarter": sorted(QUARTERS[:4] * 2) * 3 + ["Q1"] * 6},
            False,
        ),
        ({"year": periods(12, "{0}"), "month": MONTHS}, True),
        ({"year": periods(12, "{0}"), "month": [13 - int(month) for month in MONTHS]}, False),
        ({"Year": periods(12, "{0}"), "Period": periods(12, "M{1:02}")}, True),
        ({"date": DAYS[::-1], "downloaded": STAMPS}, False),
        ({"when": DAYS[::-1], "downloaded": STAMPS}, False),
        ({"date": DAYS, "revised": STAMPS[::-1]}, True),
        ({"year": [2020] * N, "when": DAYS}, True),
        ({"date": sorted(DAYS[:15] * 2), "time": ["09:00", "15:00"] * 15}, True),
        ({"date": sorted(DAYS[:15] * 2), "downloaded": STAMPS}, False),
    ],
)
def test_lags_by_row_order_need_the_files_own_dates_to_ascend(run, columns, is_ordered):
    outcome = run("smooth", write_csv("data.csv", y=Y, **columns), *LAGGED)
    if is_ordered:
        assert without_lag(outcome) == [0]
    else:
        outcome.refused(1, "--time", "--panel")


@pytest.mark.parametrize("week", ["1111100", "1111001", "1111110"])
def test_a_session_on_a_day_off_costs_no_lag(run, week):
    days = np.busday_offset("2024-01-01", range(N - 1), weekmask=week)
    extra = np.datetime64("2024-01-14" if week == "1111110" else "2024-01-13")
    write_csv("data.csv", t=np.sort([*days, extra]), y=Y)
    assert without_lag(run("smooth", "data.csv", *LAGGED, "--time", "t")) == [0]


def test_nan_is_not_a_unit_and_single_precision_codes_are_missing(run):
    name = parquet(y=pa.array([*Y[:-1], -99.9], pa.float32()), unit=[np.nan] * 3 + [1.0] * (N - 3))
    outcome = run("smooth", name, *LAGGED, "--panel", "unit", "--missing", "-99.9")
    assert without_lag(outcome) == [0, 1, 2, 3]
    assert outcome.cells("residual")[-1] == ""
    run("smooth", name, *LAGGED, "--missing=-99.9", "--decimal-comma").refused(2, "--decimal-comma")


def test_types_that_polars_lacks(run):
    zone = dt.timezone(dt.timedelta(hours=5, minutes=30))
    moments = [dt.datetime.combine(day, dt.time(), zone) for day in DAYS]
    wide = pa.array([Decimal(int(value)) for value in Y], pa.decimal256(50, 3))
    odd = pa.ListArray.from_arrays(range(N + 1), wide)
    name = parquet(t=pa.array(moments, pa.timestamp("ms", "+05:30")), y=wide, odd=odd)
    assert run("smooth", name, *LAGGED, "-o", "fit.parquet").code == 0
    run("smooth", name, *LAGGED).refused(1, "'odd'", "Parquet output")
    pq.write_table(pq.read_table(name).drop_columns("odd"), name)
    outcome = run("smooth", name, *TREND)
    close(outcome.numbers("fitted"), plain_local_linear(range(N), Y, 400))
    assert outcome.cells("t")[0] == "2020-01-01T00:00:00+05:30"


@pytest.mark.filterwarnings("ignore:Period.*B")
@pytest.mark.parametrize("frequency", ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "B", "D", "h"])
def test_pandas_periods_are_dates(run, frequency):
    pd = pytest.importorskip("pandas")
    index = pd.period_range("1968-11-04", periods=N, freq=frequency, name="t")
    pd.DataFrame({"y": Y}, index).to_parquet("data.parquet")
    outcome = run("smooth", "data.parquet", *LAGGED, "--time", "t")
    assert without_lag(outcome) == [0]
    for cell, period in zip(outcome.cells("t"), index, strict=True):
        assert cell.replace("T", " ").startswith(str(period).split("/")[0])
    if frequency == "M":
        job = [*KERNELTS, "smooth", "data.parquet", *map(str, LAGGED), "--time", "t"]
        assert subprocess.run(job, capture_output=True).stdout == outcome.stdout


MOMENTS = [dt.datetime(2020, 3, 7) + dt.timedelta(hours=5 * n) for n in range(N)]
NEW_YORK = ZoneInfo("America/New_York")


@pytest.mark.parametrize(
    "spelling",
    [
        "%x %X",
        "%F %r",
        "%c",
        "%F %k:%M",
        "%F %-H:%M",
        "%Y%m%d%H",
        "%F %T,%f",
        "%F %T %Z",
        "%F %I %p",
    ],
)
def test_a_date_format_keeps_the_time_of_day(run, spelling):
    zoned = (own.replace(tzinfo=dt.UTC).astimezone(NEW_YORK) for own in MOMENTS)
    write_csv(
        "data.csv",
        t=[own.strftime(spelling) for own in (zoned if "Z" in spelling else MOMENTS)],
        y=Y,
    )
    outcome = run("smooth", "data.csv", *TREND[:-1], 0.5, "--date-format", spelling)
    close(outcome.numbers("fitted"), plain_local_linear(np.arange(N) * 5 / 24, Y, 0.5))


@pytest.mark.parametrize(
    ("written", "given", "advice"),
    [("%d/%m/%y", "%d/%m/%Y", "two digits is %y"), ("%F %R IST", "%F %R %Z", "in place of %Z")],
)
def test_a_date_format_that_would_misread_is_refused_with_advice_that_works(
    run, written, given, advice
):
    write_csv("data.csv", t=[own.strftime(written) for own in DAYS], y=Y)
    run("smooth", "data.csv", *TREND, "--date-format", given).refused(1, "line 2", advice)
    outcome = run("smooth", "data.csv", *TREND, "--date-format", written)
    close(outcome.numbers("fitted"), plain_local_linear(range(N), Y, 400))


def test_two_digit_years_of_a_panel_are_not_in_doubt(run):
    years = [*range(1950, 2025, 5)] * 2
    write_csv("data.csv", t=[f"12/31/{year % 100:02}" for year in years], y=Y)
    days = [dt.date(year, 12, 31).toordinal() for year in years]
    outcome = run("smooth", "data.csv", *TREND[:-1], 4000)
    close(outcome.numbers("fitted"), plain_local_linear(days, Y, 4000))


@pytest.mark.parametrize("first", [200001, 195000])
def test_a_count_with_six_digits_is_no_month(run, first):
    write_csv("data.csv", t=range(first, first + N), y=Y)
    outcome = run("smooth", "data.csv", *TREND[:-1], 4)
    close(outcome.numbers("fitted"), plain_local_linear(range(N), Y, 4))
