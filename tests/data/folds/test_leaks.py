import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn import model_selection as sk

from crossfold.data.folds.doubts import find_doubts
from crossfold.data.folds.leaks import find_leaks
from crossfold.data.folds.schemes import StratifiedWholeGroups
from crossfold.errors import InputError
from support.folds import dataset, split
from support.kept import folds_of

N = 300
rng = np.random.default_rng(0)
ROWS = np.arange(N)
X = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc"))
Y = np.repeat([0, 1], N // 2)
NOISE = rng.normal(size=N)
DAYS = np.datetime64("2020-01-01", "s") + ROWS * 86400
WHO = ROWS // 10
TRAITS = rng.normal(size=(30, 4))[WHO]
PEOPLE = (X / 10 + TRAITS[:, :3]).assign(who=WHO, age=WHO // 2 * 7 % 15 + 30)


def found(y, X):
    return [(leak.kind, leak.column) for leak in find_leaks(dataset(y, X))]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_ordinary_data_has_no_leak(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert found(y, X) == []


def test_keys_that_tell_nothing_and_measurements_are_no_leak():
    age, hour = np.random.default_rng(1).integers([18, 0], [60, 24], size=(N, 2)).T
    y = age / 10 + np.sin(hour / 4) + NOISE / 3
    assert found(y, X.assign(who=WHO, day=DAYS, age=age, hour=hour)) == []


@pytest.mark.parametrize("order", [ROWS, rng.permutation(N)], ids=["sorted", "shuffled"])
@pytest.mark.parametrize(
    ("y", "X", "leak"),
    [
        (TRAITS[:, 3] + NOISE / 5, PEOPLE, ("groups", "who")),
        (Y, PEOPLE, ("groups", "who")),
        (TRAITS[:, 3] + NOISE / 5, PEOPLE.assign(who=WHO + 20150001), ("groups", "who")),
        (TRAITS[:, 3] + NOISE / 2, X.assign(shop=[f"s{n}" for n in WHO]), ("groups", "shop")),
        (NOISE.cumsum(), X.assign(day=DAYS, week=ROWS // 7), ("time", "day")),
    ],
    ids=["people", "sorted by class", "codes that look like days", "shops", "time before groups"],
)
def test_groups_and_time_are_found(y, X, leak, order):
    assert found(y[order], X.iloc[order]) == [leak]


@pytest.mark.parametrize("order", [ROWS, rng.permutation(N)], ids=["sorted", "shuffled"])
def test_numbered_days_are_time_and_a_measurement_is_not(order):
    counted, walk = X.assign(count=ROWS // 3).iloc[order], NOISE.cumsum()[ROWS // 3] + X.a / 2
    assert found(walk.to_numpy()[order], counted) == [("time", "count")]
    assert found((ROWS / 50 + NOISE)[order], counted) == []


DATES = pd.Series(DAYS)


@pytest.mark.parametrize(
    ("columns", "is_shuffled"),
    [
        ({"when": DATES.dt.strftime("%Y%m%d").astype(int)}, True),
        ({"when": DATES.dt.year, "m": DATES.dt.month, "d": DATES.dt.day}, False),
        ({"when": DATES.dt.year, "m": DATES.dt.month, "d": DATES.dt.day}, True),
        ({"when": 1990 + ROWS // 12, "m": ROWS % 12 + 1}, False),
        ({"when": 1990 + ROWS / 12}, False),
        ({"when": DATES.mask(ROWS % 10 == 5)}, False),
    ],
    ids=["digits", "parts", "shuffled parts", "months", "decimal years", "gaps"],
)
def test_time_is_found_however_it_is_written(columns, is_shuffled):
    order = np.random.default_rng(0).permutation(N) if is_shuffled else ROWS
    [leak] = find_leaks(dataset(NOISE.cumsum()[order], X.assign(**columns).iloc[order]))
    assert (leak.kind, leak.column) == ("time", "when")
    assert all(repr(name) in leak.finding for name in columns)
    assert (np.diff(leak.values[order.argsort()][ROWS % 10 != 5]).astype(float) > 0).all()


def test_days_in_digits_are_dates_so_that_a_gap_can_be_a_duration():
    digits = DATES.dt.strftime("%Y%m%d").astype(float).mask(ROWS == 0)
    [leak] = find_leaks(dataset(NOISE.cumsum(), X.assign(day=digits)))
    assert (leak.values[1:] == DAYS[1:]).all()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "Int16", "float32"])
def test_small_types_of_number_are_examined_without_overflow(dtype):
    level = pd.Series(ROWS % 50 * 5 - 120).astype("int8").to_numpy().astype(dtype.lower())
    assert found(NOISE, X.assign(level=pd.array(level, dtype))) == []


def test_rows_alike_by_coincidence_are_not_copies():
    coarse = (X > 0).assign(constant=1, name=[f"row {i % 2}" for i in ROWS])
    assert found(Y, coarse) == []
    assert found((coarse.a ^ coarse.b).to_numpy(), coarse) == []


def as_text(values):
    notes = np.where(values[:, 0] > 1, "seen", None)
    return pd.DataFrame({"text": [f"{a} and {b}" for a, b, _ in values], "note": notes})


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array, as_text])
@pytest.mark.parametrize("n_originals", [80, 240])
def test_copies_are_found(form, n_originals):
    rows = ROWS % n_originals
    assert found(NOISE[rows], form(X.to_numpy()[rows])) == [("copies", None)]


@pytest.mark.parametrize(
    ("y", "leak"),
    [
        (Y, Y + rng.random(N)),
        (Y, np.where(Y, "yes", "no")),
        (Y, np.where(Y, np.nan, X.a)),
        (Y, pd.Series(rng.permutation(DAYS)).where(Y == 1)),
        (Y, pd.Series([f"ticket {n} closed" for n in ROWS]).where(Y == 1)),
        (Y, DAYS),
        (Y, ROWS),
        (Y, Y + 2 * rng.integers(5, size=N)),
        (np.exp(X.a + X.b).to_numpy(), -X.a - X.b),
    ],
)
def test_a_giveaway_is_named_once(y, leak):
    assert found(y, X.assign(leak=leak)) == [("left-out", "leak")]


def test_a_sum_is_named():
    assert found((X.a + X.c).to_numpy(), X) == [("left-out", "a"), ("left-out", "c")]
    assert found((X.a + X.c).to_numpy() + NOISE / 10, X) == []


def test_doubts_are_about_the_folds_given():
    y = TRAITS[:, 3]
    shuffled = folds_of(sk.KFold(shuffle=True, random_state=0), y)
    [doubt] = find_doubts(PEOPLE, y, shuffled, "regression")
    assert "'who'" in doubt
    by_person = folds_of(sk.PredefinedSplit(WHO % 5), y)
    assert find_doubts(PEOPLE.drop(columns="who"), y, by_person, "regression") == []
    walk = X.assign(day=DAYS), NOISE.cumsum()
    assert len(find_doubts(*walk, shuffled, "regression")) == 1
    assert find_doubts(*walk, folds_of(sk.TimeSeriesSplit(), y), "regression") == []


@pytest.mark.parametrize(
    "X", [[{"word": [n]} for n in ROWS], np.zeros((N, 2, 2)), X.assign(row=ROWS), None]
)
def test_odd_inputs_and_harmless_ids_raise_no_doubt(X):
    assert find_doubts(X, NOISE, folds_of(sk.KFold(), NOISE), "regression") == []


def test_many_groups_are_stratified_whole():
    groups, y = np.arange(3000) // 2, (np.arange(3000) % 300 == 1).astype(int)
    for train, test in StratifiedWholeGroups(shuffle=True, random_state=0).split(y, y, groups):
        assert set(groups[train]).isdisjoint(groups[test])
        assert (len(train), len(test), y[test].sum()) == (2400, 600, 2)


def test_a_gap_in_time():
    panel = dataset(NOISE, time=DAYS[ROWS // 5])
    splits = split(panel, {"gap": "5d"})
    apart = {panel.time[f.test].min() - panel.time[f.train].max() for f in splits.folds}
    assert apart == {np.timedelta64(6, "D")}
    assert "gap of 5d" in splits.description
    with pytest.raises(InputError, match="needs dates"):
        split(dataset(NOISE, time=ROWS), {"gap": "5d"})
    with pytest.raises(InputError, match="such as 5d"):
        split(panel, {"gap": "soon"})
