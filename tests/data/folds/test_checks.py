import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets

from crossfold.data.folds.checks import find_hazards
from crossfold.data.folds.overview import MAX_DESCRIBED, describe_folds
from support.folds import dataset, split

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
Y = np.repeat([0, 1], 100)


def hazards(y, X, cv=None, **options):
    return " ".join(find_hazards(split(dataset(y, X), cv, **options)))


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
@pytest.mark.parametrize("cv", [None, "leave-one-out", "repeated-kfold"])
def test_ordinary_data_raises_no_alarm(name, cv):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert hazards(y, X, cv) == ""


def test_rows_alike_by_coincidence_are_not_copies():
    coarse = (X > 0).assign(constant=1, name=[f"row {i % 2}" for i in range(200)])
    assert hazards(Y, coarse) == ""
    assert hazards((coarse.a ^ coarse.b).to_numpy(), coarse) == ""


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_copies_are_found_unless_grouped(form):
    rows = np.arange(260) % 200
    copies = form(X.to_numpy()[rows])
    found = hazards(Y[rows], copies, test=0.2)
    assert "validation rows are identical" in found
    assert "test set rows are identical" in found
    assert find_hazards(split(dataset(Y[rows], copies, groups=rows))) == []


@pytest.mark.parametrize(
    ("y", "leak"),
    [
        (Y, Y + rng.random(200)),
        (Y, np.where(Y, "yes", "no")),
        (Y, np.where(Y, np.nan, X.a)),
        (Y, Y + 2 * rng.integers(5, size=200)),
        (np.exp(X.a + X.b).to_numpy(), -X.a - X.b),
    ],
)
def test_a_giveaway_is_named(y, leak):
    assert "'leak' alone gives the target away" in hazards(y, X.assign(leak=leak))


def test_a_sum_is_named():
    assert "'a' and 'c' add up" in hazards((X.a + X.c).to_numpy(), X)
    assert hazards((X.a + X.c + rng.normal(size=200) / 10).to_numpy(), X) == ""


def test_scarce_classes():
    assert "fewer rows than there are folds: '2'" in hazards(np.r_[Y[3:], 2, 2, 2], X)
    wine, y = datasets.load_wine(return_X_y=True)
    unshuffled = {"kind": "kfold", "n_splits": 3, "shuffle": False}
    assert "lack classes to train on" in hazards(y, wine, unshuffled)
    assert "lack classes to score" in hazards(Y, X, unshuffled)


def test_a_test_file_that_shares_groups():
    train = dataset(Y, X, groups=np.arange(200) % 10)
    test = dataset(Y, X + 1, groups=np.arange(200) % 10 + 9)
    assert (
        "shares groups with the training data ('9')"
        in find_hazards(split(train, test_data=test))[0]
    )


def test_overview():
    time = np.datetime64("2020-01-01", "s") + np.arange(200) * 86400
    cv = {"n_splits": 3, "gap": 10}
    first = json.loads(json.dumps(describe_folds(split(dataset(Y, time=time), cv))))[0]
    assert first["train"] == {
        "rows": 40,
        "classes": {"0": 1, "1": 0},
        "time": ["2020-01-01", "2020-02-09"],
    }
    assert first["strip"] == ["train"] * 8 + ["unused"] * 2 + ["test"] * 10 + ["unused"] * 20
    grouped = describe_folds(split(dataset(Y, groups=np.arange(200) % 10), "group-kfold"))
    assert [fold["test"]["groups"] for fold in grouped] == [2] * 5
    single = describe_folds(split(dataset(np.arange(900) / 2), "leave-one-out"))
    assert [fold["strip"].count("test") for fold in single] == [1] * MAX_DESCRIBED
