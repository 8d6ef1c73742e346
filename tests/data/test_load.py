import numpy as np
import pandas as pd
import pytest

from crossfold.data import memory
from crossfold.data.assemble import infer_task
from crossfold.data.load import load_dataset, load_like, read_batches
from crossfold.errors import InputError
from crossfold.spec.options import DataOptions

STEERED = "id,of,g,t,w,f,x,y\n1,,1.1,2024-03-01,1,0,5,a\n2,1,1.10,2024-01-01,2,1,6,b\n"
ROLES = {"id": "id", "augmented_from": "of", "groups": "G", "time": 3, "weights": "w"}


def test_steering_columns_are_not_features(save):
    data = load_dataset(DataOptions(path=save(STEERED), target="y", **ROLES), fold_column="f")
    assert list(data.X) == ["x"]
    assert (list(data.ids), list(data.augmented_from)) == ([1, 2], [None, 1])
    assert (list(data.groups), list(data.fold_labels)) == (["1.1", "1.10"], [0, 1])
    assert (data.weights.dtype, data.time.dtype) == ("float64", "datetime64[us]")
    assert data.time[0] > data.time[1]


def test_listed_steering_columns_stay_features(load):
    assert list(load(STEERED, features=["x", "t"], **ROLES).X) == ["x", "t"]


def test_rows_with_no_target_are_counted(load):
    data = load("x,y\n1,0\n2,\n3,?\n4,1\n")
    assert list(data.rows) == list(data.X.index) == [0, 3]
    assert data.y.dtype == np.int64
    assert "2 of 4 rows" in data.notes[0]
    assert list(data.take(np.array([1])).X.index) == [3]


def test_the_exact_name_wins_over_another_case(load):
    assert list(load("Y,y\n1,2\n3,4\n").y) == [2, 4]


@pytest.mark.parametrize(
    ("options", "message", "key"),
    [
        ({"target": "wieght"}, "Did you mean 'weight'", "target"),
        ({"target": None}, "Name the column", "target"),
        ({"target": 9}, "from 0 to 5", "target"),
        ({"target": "big"}, "infinite on line 3", "target"),
        ({"groups": "gap"}, "gap on line 3", "groups"),
        ({"time": "gap"}, "gap on line 3", "time"),
        ({"time": "word"}, "should hold dates", "types"),
        ({"weights": "gap"}, "gap on line 3", "weights"),
        ({"weights": "weight"}, "negative on line 2", "weights"),
        ({"features": ["y"]}, "cannot be a feature", "features"),
        ({"augmented_from": "gap"}, "`id`", "augmented_from"),
        ({"target": "word", "task": "regression"}, "'a' on line 2", "types"),
        ({"target": "weight", "task": "classification"}, "fractions", "task"),
    ],
)
def test_errors(options, message, key, load):
    with pytest.raises(InputError, match=message) as caught:
        load("x,gap,weight,big,word,y\n1,1,-1,1,a,0\n2,,.5,inf,b,1\n", drop="big", **options)
    assert caught.value.key == ("data", key)


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([True, False], "classification"),
        ([-1.0, 1.0], "classification"),
        (RANDOM.binomial(6, 0.5, 500) + 3, "classification"),
        (np.repeat(np.arange(40), 10), "classification"),
        (RANDOM.geometric(0.1, 5000), "regression"),
        (RANDOM.integers(18, 66, 5000), "regression"),
        (RANDOM.choice(np.arange(100, 1000, 100), 500), "regression"),
        (np.arange(15), "regression"),
        ([0.5, 1.5] * 9, "regression"),
    ],
)
def test_task(y, task):
    assert infer_task(np.array(y)) == task


@pytest.fixture
def trained(save):
    path = save("code,n,x,flag,w,y\nA1,1,1.5,true,1,0\n007,2,2.5,,2,1\nB2,3,3,false,3,1\n", "a.csv")
    options = DataOptions(path=path, target=-1, weights=4)
    return options, load_dataset(options)


def test_a_test_file_is_matched_by_name(trained, save):
    options, reference = trained
    data = load_like(save("y;w;flag;X;n;code;extra\n1;9;true;4;5.0;007;z\n"), options, reference)
    assert data.dtypes == reference.dtypes
    assert data.X.iloc[0].tolist() == ["007", 5, 4.0, 1.0]
    assert (list(data.y), list(data.weights)) == ([1], [9])


def test_a_missing_column_is_named(trained, save):
    options, reference = trained
    path = save("code,x,flag,w,y\nA1,1,true,1,0\n")
    with pytest.raises(InputError, match="no column 'n'") as caught:
        load_like(path, options, reference)
    assert caught.value.key == ("test", "path")
    with pytest.raises(InputError, match="no column 'n'"):
        next(read_batches(path, options, reference.dtypes))


def test_batches_keep_every_row_and_column(trained, save, small_blocks):
    options, reference = trained
    rows = "".join(f"{n:05},{n},{n},1,007\n" for n in range(999))
    path = save(f"key,x,n,flag,code\n{rows}last,0,,1,007\n")
    batches = list(read_batches(path, options, reference.dtypes))
    assert max(map(len, batches)) < 150
    assert batches[0].dtypes.astype(str).to_dict() == reference.dtypes | {"key": "str"}
    whole = pd.concat(batches)
    assert list(whole.index) == list(range(1000))
    assert list(whole["key"]) == [*(f"{n:05}" for n in range(999)), "last"]
    assert set(whole["code"]) == {"007"}
    assert whole["n"].isna().sum() == 1


@pytest.mark.parametrize("content", ["ham\tsee you\n", "see you\n"])
def test_batches_with_no_header_take_the_target_or_not(content, save):
    options = DataOptions(path=save("ham\thi\nspam\twin\nham\tok\n", "a.tsv"), target=0)
    (batch,) = read_batches(save(content, "b.tsv"), options, load_dataset(options).dtypes)
    assert list(batch["column_1"]) == ["see you"]


def test_a_file_too_large_for_its_cgroup_is_refused_from_its_first_block(
    load, tmp_path, monkeypatch, small_blocks
):
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "job" / "memory.max").write_text("1000\n")
    (tmp_path / "membership").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    with pytest.raises(InputError, match=r"0\.00 GB is free.*sample of the rows"):
        load("x,y\n" + "1,0\n" * 9000 + "a faulty row that is never reached\n")
