"""A file to predict is read as the training file was, and keeps its rows."""

import pandas as pd
import pytest

import crossfold
from crossfold.data.load import load_dataset, load_like, read_batches
from crossfold.errors import InputError
from crossfold.spec.options import DataOptions

GERMAN = "price;mass;day;y\n" + "".join(
    f"1.{n:03},5;{n},5 kg;{n:02}/01/2021;{n % 2}\n" for n in range(1, 29)
)
HEADER = "price;mass;day\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    (path := tmp_path_factory.mktemp("german") / "train.csv").write_text(GERMAN)
    spec = {"data": {"path": str(path), "target": "y"}, "cv": 2, "models": ["LogisticRegression"]}
    return crossfold.run(spec, out=path.parent / "runs", n_jobs=1)


@pytest.fixture
def save(tmp_path):
    def save(content, name="new.csv"):
        (tmp_path / name).write_text(content, newline="")
        return str(tmp_path / name)

    return save


@pytest.mark.parametrize(
    ("content", "price", "day"),
    [
        ("PRICE;mass;Day\n1.010;2 kg;03/04/2021\n", 1010, "2021-04-03"),
        (f"{HEADER}1,010;2;03/04/21 9:30\n", 1.01, "2021-04-03 09:30"),
        (f"{HEADER}1.010;2.0;04/13/2021\n", 1.01, "2021-04-13"),
        ("price,mass,day\n1.010,2,2021-03-04\n", 1.01, "2021-03-04"),
    ],
)
def test_training_settles_only_what_the_file_leaves_open(content, price, day, run, save):
    clean = pd.DataFrame({"price": [price], "mass": [2.0], "day": [pd.Timestamp(day)]})
    options = DataOptions(path=save(GERMAN, "train.csv"), target="y")
    data = load_dataset(options)
    (batch,) = read_batches(save(content), options, data.dtypes, data.spelling)
    pd.testing.assert_frame_equal(batch, clean, check_dtype=False)
    assert list(run.predict(save(content)).prediction) == list(run.model.predict(clean))


def test_a_model_with_dates_names_its_features(run):
    assert any("day_month" in name for name in run.model[:-1].get_feature_names_out())


def test_a_test_file_is_read_in_the_same_way(save):
    options = DataOptions(path=save(GERMAN, "train.csv"), target="y")
    path = save("price;mass;day;y\n1.010;2;03/04/2021;1\n")
    row = load_like(path, options, load_dataset(options)).X.iloc[0]
    assert list(row) == [1010, 2, pd.Timestamp("2021-04-03")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}1;2 lb;2021-01-01\n", "'2 lb' on line 2, but the unit 'kg' in training"),
        ("price\tmass\tday\n6.125\t2\t2021-01-01\n", "'6.125' on line 2 may set off decimals or"),
        (f"{HEADER}1%;2;2021-01-01\n", "'1%' on line 2, but no unit in training"),
        ('price,mass,day\n"1,010",2,2021-01-01\n', r"'1,010' on line 2 .* as in 1250 or 1\.25\.$"),
    ],
)
def test_what_training_cannot_settle_stops(content, message, run, save):
    with pytest.raises(InputError, match=message):
        run.predict(save(content))


@pytest.mark.parametrize("blank_line", ["", "\n", "\r\n"])
def test_empty_rows_keep_their_place(blank_line, run, save):
    row = f"1;2;2021-01-01\n{blank_line}"
    table = run.predict(save(f"{HEADER};;\n{row};;\n{row};;\n"))
    assert list(table.row) == list(range(5))
    assert list(table.prediction.isna()) == [True, False, True, False, True]


def test_a_blank_line_in_a_single_column_is_a_row(save):
    options = DataOptions(path="train.csv", target="y")
    (batch,) = read_batches(save("a\n\n1\n\n2\n"), options, {"a": "float64"})
    assert list(batch["a"].isna()) == [True, False, True, False]


def test_a_run_keeps_its_sentinels_and_centuries_and_passes_over_unread_columns(save, tmp_path):
    rows = "".join(f"{n % 7 or -999},16MAR{n},,{n % 7 + n / 2}\n" for n in range(39, 80))
    data = {"path": save(f"a,born,remark,y\n{rows}", "train.csv"), "target": "y"}
    spec = {"data": data, "cv": 2, "only": ["linear"], "grid": {"alpha": [1]}}
    run = crossfold.run(spec, out=tmp_path / "runs", n_jobs=1)
    expected = run.model.predict(pd.DataFrame({"a": [float("nan")], "born": ["1941-03-16"]}))
    for content in ("a,born,remark\n-999,16MAR41,late\n", "a,born\n-999,16MAR41\n"):
        assert list(run.predict(save(content)).prediction) == list(expected)
