import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from crossfold.data.load import load_dataset, load_like, read_batches
from crossfold.data.options import DataOptions
from crossfold.errors import InputError


def read(path, **options):
    return load_dataset(DataOptions(path=str(path), **options))


WRITERS = {
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "a.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=2
    ),
    "a.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_table_format_gives_the_same_data(name, clean, tmp_path):
    WRITERS[name](clean, tmp_path / name)
    data = read(tmp_path / name, target="bought")
    pd.testing.assert_frame_equal(data.X, clean.drop(columns="bought"), check_exact=True)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "jsonl", "arff", "svm", "npz", "csv.gz"])
def test_a_damaged_file_is_an_input_error(suffix, load):
    with pytest.raises(InputError, match="cannot be read"):
        load("not, this format\n", f"a.{suffix}")


def test_parquet_types_are_reduced(tmp_path):
    dtypes = {"a": "Int8", "b": "category", "c": "float32", "d": "boolean", "y": "uint8"}
    cells = {"a": [1, None], "b": ["07", "8"], "c": [1, 2], "d": [True, None], "y": [0, 1]}
    pd.DataFrame(cells, index=[7, 3]).astype(dtypes).to_parquet(tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet", target="y")
    assert data.dtypes == {"a": "float64", "b": "str", "c": "float32", "d": "float64"}


def test_a_parquet_folder_is_read_in_order_with_its_keys(tmp_path):
    for part in range(12):
        (tmp_path / f"part={part}").mkdir()
        pd.DataFrame({"y": [part]}).to_parquet(tmp_path / f"part={part}" / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    data = read(tmp_path, target="y")
    assert list(data.y) == list(data.X["part"]) == list(range(12))


def test_the_sheet_is_the_one_with_the_target(clean, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["Exported in May"]}).to_excel(book, sheet_name="About")
        clean.to_excel(book, sheet_name="All", index=False)
        clean[:5].drop(columns="rate").to_excel(book, sheet_name="Some", index=False)
    assert len(read(tmp_path / "a.xlsx", target="rate")) == 39
    with pytest.raises(InputError, match=r"'All', 'Some'.*`sheet`"):
        read(tmp_path / "a.xlsx", target="bought")
    assert len(read(tmp_path / "a.xlsx", target="bought", sheet="some")) == 5


def test_arff(load):
    data = load(
        "% about\n@RELATION r\n@ATTRIBUTE 'the size' REAL\n@attribute code {1,2}\n"
        "@attribute note string\n@attribute kind{é,b}\n@DATA\n% rows\n"
        "1.5, 1, 'it\\'s, so', é\n?,2,x,b\n",
        "a.arff",
        target=None,
    )
    expected = pd.DataFrame(
        {"the size": [1.5, None], "code": ["1", "2"], "note": ["it's, so", "x"]}
    )
    pd.testing.assert_frame_equal(data.X, expected)
    assert list(data.y) == ["é", "b"]


def test_svmlight_files_line_up_whichever_indices_they_use(save):
    options = DataOptions(path=save("+1 1:1 3:3\n-1 2:2\n", "a.svm"))
    data, other = load_dataset(options), save("-1 2:5\n", "b.svm")
    assert data.X.toarray().tolist() == [[1, 0, 3], [0, 2, 0]]
    assert data.X.indices.dtype == np.int32
    assert load_like(other, options, data).X.toarray().tolist() == [[0, 5, 0]]
    (batch,) = read_batches(other, options, data.dtypes)
    assert batch[list(data.dtypes)].to_numpy().tolist() == [[0, 5, 0]]


def test_npz(tmp_path):
    images = np.arange(24.0).reshape(6, 2, 2)
    np.savez(tmp_path / "a.npz", X=images, y=[0, 0, 1, 1, 2, 2])
    data = read(tmp_path / "a.npz", groups="y", drop=[0])
    np.testing.assert_array_equal(data.X, images.reshape(6, 4)[:, 1:])
    np.testing.assert_array_equal(data.groups, data.y)


def test_bundled():
    data, (X, y) = read("sklearn:wine"), load_wine(return_X_y=True, as_frame=True)
    pd.testing.assert_frame_equal(data.X, X, check_exact=True)
    assert (data.name, list(data.y)) == ("wine", list(y))
    assert (data.task, data.notes) == ("classification", ())
    assert read("sklearn:diabetes").task == "regression"
    with pytest.raises(InputError, match="Did you mean 'wine'"):
        read("sklearn:wien")
