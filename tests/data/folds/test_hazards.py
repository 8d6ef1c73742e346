import json

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from crossfold.data.folds.hazards import find_hazards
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
