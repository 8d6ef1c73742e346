"""Two-digit years keep their order, stay out of the far future, and are read alike later."""

import pandas as pd
import pytest

from crossfold.data.dataset import Spelling
from crossfold.data.load import load_dataset, read_batches
from crossfold.spec.options import DataOptions


def table(years, spelling="%d-%b-%y"):
    days = [pd.Timestamp(year, 3, 16, 9) for year in years]
    return "day,y\n" + "".join(f"{day:{spelling}},{n % 2}\n" for n, day in enumerate(days))


@pytest.mark.parametrize(
    "years",
    [
        range(1964, 1974),
        range(1995, 2006),
        range(1920, 2006),
        range(1930, 2025),
        range(2020, 2033),
        [2029],
        [1939],
        [1934, 1960, 1990],
        [1950, 2020],
    ],
    ids=str,
)
def test_years_get_their_century(years, load):
    data = load(table(years, "%d%b%y:%H:%M") + ",0\n")
    assert list(data.X["day"]) == [*(pd.Timestamp(year, 3, 16, 9) for year in years), pd.NaT]
    assert f"Took the two-digit years in 'day' for {years[0]} to {years[-1]}." in data.notes


def test_the_whole_file_decides(load, small_blocks):
    years = sorted([*range(1920, 1990)] * 5)
    data = load(table(years), time="day", features="day")
    assert list(data.X["day"].dt.year) == list(pd.DatetimeIndex(data.time).year) == years


@pytest.mark.parametrize("spelling", ["%d-%b-%y", "%Y-%m-%d"])
@pytest.mark.parametrize(
    ("trained", "new"),
    [(range(1920, 1990), [1922, 1939, 1995]), (range(2020, 2027), [2030, 1999])],
)
def test_a_later_file_gets_the_centuries_of_training(trained, new, spelling, save):
    options = DataOptions(path=save(table(trained, spelling)), target="y")
    data = load_dataset(options)
    (batch,) = read_batches(save(table(new), "new.csv"), options, data.dtypes, data.spelling)
    assert list(batch["day"].dt.year) == new


def test_a_run_that_stored_no_centuries_reads_as_it_was_trained(save):
    options, trained = DataOptions(path="train.csv"), Spelling(date_formats={"day": "%d-%b-%y"})
    (batch,) = read_batches(save(table([1968, 1969])), options, {"day": "datetime64[us]"}, trained)
    assert list(batch["day"].dt.year) == [2068, 1969]
