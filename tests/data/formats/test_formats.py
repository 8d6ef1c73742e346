import gzip
import struct
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from crossfold.data.load import load_dataset, load_like, read_batches
from crossfold.errors import InputError
from crossfold.spec.options import DataOptions


def read(path, **options):
    return load_dataset(DataOptions(path=str(path), **options))


def zipped_workbook(frame, path):
    frame.to_excel(book := path.with_suffix(".xlsx"), index=False)
    with ZipFile(path, "w") as archive:
        archive.write(book, book.name)


WRITERS = {
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "a.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=2
    ),
    "a.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "a.parquet.gzip": lambda frame, path: frame.to_parquet(path, compression="gzip"),
    "text.xls": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "book.zip": zipped_workbook,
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


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"data": [{"a": 1, "y": 0}, {"a": 2, "y": 1}]}', "holds data. Save it as JSON"),
        ("a.json", '{"a": {"0": 1, "1": 2}, "y": {"0": 0, "1": 1}}', "single JSON object"),
        ("a.jsonl", '{"a": 1, "y": 0}\n\n{"a": Infinity, "y": 1}\n', "line 3 .*Infinity"),
        ("a.xls", "<html><table></table></html>", r"HTML.*\.xlsx"),
        ("a.parquet.gz", gzip.compress(b"PAR1", mtime=0), "Unpack it"),
        ("a.csv", gzip.compress(b"a,y\n1,0\n", mtime=0), r"not text.*\.csv\.gz"),
        ("a.sav", b"$FL2@(#) \2\0\0\0\x81", "SPSS files are not supported"),
        ("a.rds", gzip.compress(b"X\n", mtime=0), "R files are not supported"),
        ("a.bin", bytes(range(256)), "not text"),
    ],
    ids=["wrapped", "by column", "infinity", "html", "archived", "misnamed", "spss", "r", "binary"],
)
def test_a_file_in_another_shape_gets_the_fix(name, content, message, load):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_nan_in_json_lines_is_a_gap(load):
    data = load('{"a": NaN, "b": "\\" NaN", "y": 0}\n{"a": 1.5, "b": NaN, "y": 1}\n', "a.jsonl")
    pd.testing.assert_frame_equal(data.X, pd.DataFrame({"a": [None, 1.5], "b": ['" NaN', None]}))


def test_merged_cells_hold_for_each_row(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Sales"], ["region", "a", "y"], ["N", 1, 0], [None, 2, 1], ["S", 3, 0], [None, 4, 1]]
    for row in [[], *rows, ["A footnote"]]:
        book.active.append([None, *row])
    for cells in ("B2:D2", "B4:B5", "B6:B7", "B8:D8"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert list(read(tmp_path / "a.xlsx", target="y").X["region"]) == ["N", "N", "S", "S"]
    book.active.merge_cells("C5:D5")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"'2' on row 5 is merged.*`skip_rows"):
        read(tmp_path / "a.xlsx", target="y")
    assert len(read(tmp_path / "a.xlsx", target="y", skip_rows=[5])) == 3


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


def test_stata(tmp_path):
    days = pd.to_datetime(["1939-03-16", "2021-01-05"]).as_unit("us")
    frame = pd.DataFrame({"a": [1.5, None], "zip": ["007", "é"], "day": days, "y": [2, 1]})
    labels = {"y": {1: "no", 2: "yes"}}
    frame.to_stata(tmp_path / "a.dta", write_index=False, version=118, value_labels=labels)
    data = read(tmp_path / "a.dta", target="y")
    pd.testing.assert_frame_equal(data.X, frame.drop(columns="y"))
    assert list(data.y) == ["yes", "no"]


def sas_transport(names, rows):
    """A SAS transport file of whole numbers from 0 to 15."""

    def header(kind, digits="0"):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{digits:0>30}".encode()

    day = b"01JAN21:00:00:00"
    first = b"SAS     SAS     SASLIB".ljust(64) + day
    fields = (struct.pack(">4h8s", 1, 0, 8, 0, n.ljust(8).encode()).ljust(140) for n in names)
    cells = (bytes([0x41 * bool(n), 16 * n]).ljust(8, b"\0") for row in rows for n in row)
    parts = [header("LIBRARY"), first, day, header("MEMBER", "1600000000140"), header("DSCRPTR")]
    parts += [first, day, header("NAMESTR", f"{len(names)}{0:020}"), b"".join(fields)]
    parts += [header("OBS"), b"".join(cells)]
    return b"".join(part + b" " * (-len(part) % 80) for part in parts)


def test_sas(load):
    data = load(sas_transport(["a", "y"], [[7, 0], [0, 1], [15, 0]]), "a.xpt")
    assert (list(data.X["a"]), list(data.y), data.task) == ([7, 0, 15], [0, 1, 0], "classification")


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


def test_arff_comments_and_gaps(load):
    above = "@attribute a {NA,'5%'} % where\n@attribute y {p,q}\n@data % rows\n"
    data = load(above + "NA,p % it's \"one\", so\n'5%',q%two\n?,p\n", "a.arff", types={"a": "text"})
    assert list(data.X["a"].fillna("gap")) == ["NA", "5%", "gap"]
    assert list(data.y) == ["p", "q", "p"]


def test_svmlight_files_line_up_whichever_indices_they_use(save):
    options = DataOptions(path=save("+1 1:1 3:3\n-1 2:2\n", "a.svm"))
    data, other = load_dataset(options), save("-1 2:5\n", "b.svm")
    assert data.X.toarray().tolist() == [[1, 0, 3], [0, 2, 0]]
    assert data.X.indices.dtype == np.int32
    assert load_like(other, options, data).X.toarray().tolist() == [[0, 5, 0]]
    (batch,) = read_batches(other, options, data.dtypes)
    assert batch[list(data.dtypes)].to_numpy().tolist() == [[0, 5, 0]]


def test_svmlight_with_huge_indices_keeps_the_columns_in_use(save):
    options = DataOptions(path=save("1 1:1 2000000000:3\n0 5:2\n", "a.svm"))
    data, other = load_dataset(options), save("0 4:9 2000000000:5 2000000001:9\n", "b.svm")
    assert data.X.toarray().tolist() == [[1, 0, 3], [0, 2, 0]]
    assert data.X.indices.dtype == np.int32
    assert load_like(other, options, data).X.toarray().tolist() == [[0, 0, 5]]
    (batch,) = read_batches(other, options, data.dtypes)
    assert batch[list(data.dtypes)].to_numpy().tolist() == [[0, 0, 5]]


def test_npz(tmp_path):
    images = np.arange(24.0).reshape(6, 2, 2)
    np.savez(tmp_path / "a.npz", X=images, y=[0, 0, 1, 1, 2, 2])
    data = read(tmp_path / "a.npz", groups="y", drop=[0])
    np.testing.assert_array_equal(data.X, images.reshape(6, 4)[:, 1:])
    np.testing.assert_array_equal(data.groups, data.y)


@pytest.mark.parametrize(("code", "dtype"), [(-200, "int16"), (-99.9, "float32")])
def test_missing_codes_in_npz(code, dtype, tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[1, code], [2, 3]], dtype), y=[0, 1])
    data = read(tmp_path / "a.npz", missing=[code])
    np.testing.assert_array_equal(data.X, [[1, np.nan], [2, 3]])


def test_a_one_hot_target_in_npz_gets_the_fix(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.ones((3, 2)), y=np.eye(3))
    with pytest.raises(InputError, match=r"shape \(3, 3\).*argmax"):
        read(tmp_path / "a.npz")


def test_bundled():
    data, (X, y) = read("sklearn:wine"), load_wine(return_X_y=True, as_frame=True)
    pd.testing.assert_frame_equal(data.X, X, check_exact=True)
    assert (data.name, list(data.y)) == ("wine", list(y))
    assert (data.task, data.notes) == ("classification", ())
    assert read("sklearn:diabetes").task == "regression"
    with pytest.raises(InputError, match="Did you mean 'wine'"):
        read("sklearn:wien")
