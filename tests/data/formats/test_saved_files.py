"""A file as people save it gives the clean file's data, or a message that names the cause."""

import bz2
import csv
import gzip
import re
import threading
import unicodedata

import numpy as np
import pandas as pd
import pytest

from crossfold.data.load import load_dataset
from crossfold.errors import InputError
from crossfold.spec.options import DataOptions


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def spelled(frame, spelling, **options):
    columns = {name: frame[name].map(spelling, na_action="ignore") for name in ("income", "count")}
    return text(frame.assign(**columns), **options)


def dated(frame, spelling):
    return text(frame.assign(day=frame["day"].map(spelling)))


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def with_line(frame, number, line):
    lines = text(frame).splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]])


SAVED = {
    "clean": text,
    "semicolons": lambda f: text(f, sep=";"),
    "tabs": lambda f: text(f, sep="\t"),
    "bars": lambda f: text(f, sep="|"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "thousands commas": lambda f: spelled(f, "{:,}".format),
    "thousands points": lambda f: spelled(f, german, sep=";", decimal=","),
    "unit": lambda f: spelled(f, "{} kg".format),
    "currency": lambda f: spelled(f, "${:,}".format),
    "typographic minus": lambda f: text(f).replace(",-", ",\u2212"),
    "byte-order mark": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "windows-1252": lambda f: text(f).encode("cp1252"),
    "separate accents": lambda f: unicodedata.normalize("NFD", text(f)),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "title": lambda f: "Customers, 2024\n\n" + text(f),
    "title and decimal commas": lambda f: "Kunden\n" + text(f, sep=";", decimal=","),
    "stated separator": lambda f: "sep=;\n" + text(f, sep=";"),
    "empty rows": lambda f: with_line(f, 5, ",,,,,,\n\n   ") + "\n,,,,,,\n",
    "trailing separators": lambda f: text(f).replace("\n", ",,\n"),
    "trailing separators in rows": lambda f: text(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "padding": lambda f: re.sub(",(?! OR)", ", ", text(f)).replace("\n", " \n"),
    "question marks": lambda f: text(f, na_rep="?"),
    "NA": lambda f: text(f, na_rep="NA"),
    "day first": lambda f: text(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%y"),
    "dotted dates": lambda f: text(f, date_format="%d.%m.%Y %H:%M"),
    "twelve hours": lambda f: text(f, date_format="%m/%d/%Y %I:%M %p"),
    "month names": lambda f: text(f, date_format="%d %b %Y"),
    "capital months": lambda f: dated(f, lambda day: f"{day:%d-%b-%y}".upper()),
    "no marks in dates": lambda f: dated(f, lambda day: f"{day:%d%b%Y}".upper()),
    "row labels": lambda f: f.to_csv(),
}


@pytest.mark.parametrize("way", SAVED)
def test_gives_the_clean_data(way, clean, load):
    data = load(SAVED[way](clean), target="BOUGHT")
    pd.testing.assert_frame_equal(data.X, clean.drop(columns="bought"), check_exact=True)
    assert data.y.dtype == object
    assert list(data.y) == list(clean["bought"])


@pytest.mark.parametrize("way", SAVED)
def test_gives_the_clean_data_in_many_blocks(way, clean, load, small_blocks):
    long = pd.concat([clean] * 10, ignore_index=True)
    data = load(SAVED[way](long), target="bought")
    pd.testing.assert_frame_equal(data.X, long.drop(columns="bought"), check_exact=True)


@pytest.mark.parametrize(
    ("name", "pack"), [("a.csv.gz", gzip.compress), ("a.CSV.bz2", bz2.compress)]
)
def test_compressed(name, pack, clean, load):
    data = load(pack(text(clean).encode()), name, target="bought")
    assert (data.name, data.X.shape) == ("a", (40, 6))


@pytest.mark.parametrize("encoding", ["cp932", "utf-8", "utf-16"])
def test_japanese(encoding, load):
    data = load("年齢,地域,結果\n31,東京,合格\n45,大阪,不合格\n".encode(encoding), target="結果")
    assert data.X.to_dict("list") == {"年齢": [31, 45], "地域": ["東京", "大阪"]}
    assert list(data.y) == ["合格", "不合格"]


@pytest.mark.parametrize("name", ["°C", "Größe"])
def test_a_lone_western_name_is_not_japanese(load, name):
    rows = "".join(f"0.{n * 37},{n % 2}\r\n" for n in range(400))
    assert list(load(f"{name},y\r\n{rows}".encode("cp1252")).X) == [name]


def test_tabs_between_label_and_prose_need_no_extension(load):
    rows = "".join(f"{'ab'[n % 2]}\tWell{', then' * (n % 3)} word{n}\n" for n in range(40))
    assert load(rows, target=0).X.shape == (40, 1)


def test_a_cell_in_another_unit_is_named(load):
    rows = "".join(f"{n} {'g' if n == 7 else 'kg'},{n % 2}\n" for n in range(40))
    with pytest.raises(InputError, match="'7 g' on line 9"):
        load(f"mass,y\n{rows}")


def test_odd_looking_utf8_is_still_utf8(load):
    assert load("a,y\n" + "Gaë Rîfô-Raçgânî,1\n" * 9).X["a"][0] == "Gaë Rîfô-Raçgânî"


def test_numbers_come_back_exactly(load, small_blocks):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 4)) * [1, 1e-30, 1e30, 1e5], columns=[*"abcy"])
    frame["big"] = random.integers(2**62, size=400)
    frame["late"] = pd.Series([*range(399), 0.5], dtype=object)
    expected = frame.drop(columns="y").astype({"late": float})
    pd.testing.assert_frame_equal(load(text(frame)).X, expected, check_exact=True)


def test_no_header(clean, load):
    data = load(text(clean, header=False), target=-1)
    assert (data.X.shape, data.target) == ((40, 6), "column_6")


def test_a_first_row_of_words_is_never_taken_for_a_header_silently(load):
    rows = "ham\thi\nspam\twin\n"
    assert "line 1 for the header" in load(f"label\ttext\n{rows}", target=0).notes[0]
    with pytest.raises(InputError, match="`header: true`"):
        load(f"rare\tThis is the only message with its label\n{rows}", target=0)


def test_stray_quotes_in_a_tsv_lose_no_row(load):
    messages = ["hi", '"Call me', "ok, then", '"no" she said', "bye"]
    data = load("".join(f"ham\t{message}\n" for message in messages), "a.tsv", target=0)
    assert list(data.X["column_1"]) == messages


def test_stray_quotes_that_pair_up_in_a_tsv_lose_no_row(load):
    messages = ["hi", '"Call me', "ok", 'it is 12"', "bye"]
    data = load("".join(f"ham\t{message}\n" for message in messages), "a.tsv", target=0)
    assert list(data.X["column_1"]) == messages


def test_a_header_may_span_lines(load):
    assert load('"net\nweight",y\n1,0\n2,1\n').X.to_dict("list") == {"net\nweight": [1, 2]}


def test_signed_labels_are_whole_numbers(load):
    assert load("a,y\n1,-1\n2,+1\n").y.dtype == np.int64


def test_a_long_column_of_few_labels_is_cleaned(load):
    data = load("a,y\n" + "EU ,1\nEU,0\nNA,1\n,0\n" * 400)
    assert list(data.X["a"].fillna("gap")) == ["EU", "EU", "gap", "gap"] * 400
    assert "'NA'" in data.notes[0]


def test_a_late_date_settles_the_order_of_day_and_month(load, small_blocks):
    data = load("a,y\n" + "01/02/2024,1\n" * 300 + "13/02/2024,0\n")
    assert set(data.X["a"].dt.month) == {2}


def test_line_breaks_in_cells_across_blocks(load, small_blocks):
    frame = pd.DataFrame({"y": range(500), "a": [f'say\n"{n}",\nx' for n in range(500)]})
    assert list(load(text(frame)).X["a"]) == list(frame["a"])


def column(cells, separator=";"):
    rows = (f"{cell}{separator}{n % 2}\n" for n, cell in enumerate(cells))
    return f"a{separator}y\n" + "".join(rows)


@pytest.mark.parametrize(
    "cells",
    [
        [0, 1, 2, "3+"] * 20,
        [0, 1, 2] * 20 + ["3+"],
        [2, 4, "more"] * 20,
        ["3G", "4G", "5G", "WiFi"] * 20,
        ["3G", "4G", "5G", "Unknown"] * 20,
        [*range(28, 46, 2), "S", "M", "L", "XXL"] * 5,
        [1, 2, 3, 4] * 20 + [">4"] * 3,
        [f"PC {n}" if n % 4 == 0 else 17000 + n for n in range(80)],
    ],
)
def test_levels_and_codes_are_text_with_a_note(cells, load):
    data = load(column(cells))
    assert data.X["a"].dtype == "str"
    assert "Took column 'a' for text" in data.notes[0]


@pytest.mark.parametrize("target", ["a", "y"])
@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        (range(100, 130), ["tbd", "unknown", "ask", "<0.1", "sold", "later"]),
        ([1, 2, 3] * 5, ["unknown"] * 9),
        ([1, 2, 3] * 15, ["refused"] * 3),
        ([0.5, 1.5] * 5, ["<0.1"] * 5),
        ([f"{n} kg" for n in range(20)], ["tbd"] * 5),
    ],
)
def test_words_among_numbers_are_named(numbers, words, target, load):
    content = column([*numbers, *words])
    with pytest.raises(InputError, match=f"'{words[0]}' on line {len(numbers) + 2}.*`missing"):
        load(content, target=target)
    assert load(content, missing=words).X["a"].isna().sum() == len(words)


def test_months_with_days_are_not_taken_for_years(load):
    assert load(column([f"Oct-{day:02}" for day in range(1, 32)])).X["a"].dtype == "str"


@pytest.mark.parametrize(("clock", "hour"), [("08:00:00 PM -05:00", 25), ("08 PM", 20)])
def test_twelve_hours_with_an_offset_or_no_minutes(clock, hour, load):
    days = load(column([f"10/{day}/2021 {clock}" for day in range(20, 30)])).X["a"]
    assert days[0] == pd.Timestamp("2021-10-20") + pd.Timedelta(hours=hour)


def test_a_spreadsheets_errors_are_gaps(load):
    assert load(column([1, 2, "#REF!", "Null"] * 5)).X["a"].isna().sum() == 10


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %I:%M %p",
        "%d%b%Y:%H:%M:%S",
        "%Y年%m月%d日 %H:%M",
        "%Y年%m月%d日%H時%M分",
        "%B %d, %Y, %I:%M%p",
    ],
)
def test_times(spelling, load):
    times = pd.date_range("2021-01-05", periods=30, freq="750min")
    assert list(load(column(times.strftime(spelling))).X["a"]) == list(times)


@pytest.mark.parametrize("options", [{}, {"date_format": "%d/%m/%Y %H:%M"}])
def test_midnight_may_lack_its_time(options, load):
    data = load(column(["13/01/2021", "13/01/2021 9:30", ""]), **options)
    assert list(data.X["a"][:2]) == [pd.Timestamp("2021-01-13"), pd.Timestamp("2021-01-13 09:30")]


def test_months(load):
    months = pd.date_range("2021-01", periods=30, freq="MS")
    assert list(load(column(months.strftime("%b-%y"))).X["a"]) == list(months)


def test_a_dash_for_no_cents_is_no_minus(load):
    assert list(load(column(["2,-", "1.250,-", "3,50-"])).X["a"]) == [2, 1250, -3.5]


def test_a_guessed_point_between_tabs_is_noted(load):
    assert "decimal mark of 'a'" in load(column(["1.987", "2.037"], "\t")).notes[0]


def test_a_unit_may_not_change_between_blocks(load, monkeypatch):
    monkeypatch.setattr("crossfold.data.formats.delimited.BLOCK_BYTES", 704)
    with pytest.raises(InputError, match="'5 lb' on line 102"):
        load(column(["5 kg"] * 100 + ["5 lb"] * 100))


ROWS = "".join(f"{n * 7 % 31}.5,{n % 2}\n" for n in range(300))
AMBIGUOUS = {
    "stray cell": (f"a,y\n{ROWS}\nabout 3,1\n", "'about 3' on line 303", {"missing": "about 3"}),
    "stray price": ("a,y\n$1,0\n$2,1\nfree,0\n", "'free' on line 4", {"missing": "free"}),
    "late date": ("a,y\n" + "2024-01-02,1\n" * 300 + "soon,0\n", "line 302", {"missing": "soon"}),
    "semicolon point": ("a;y\n1.234;1\n987;0\n", "'1.234' on line 2", {"decimal": ","}),
    "semicolon points": ("a;y\n100.000;1\n250.000;0\n", "'100.000' on line 2", {"decimal": ","}),
    "tab point": ("a\ty\n987\t1\n2.037\t0\n", "'2.037' on line 3", {"decimal": ","}),
    "units": (f"a,y\nkg,1\n{ROWS}", "'kg' on line 2", {"skip_rows": [2]}),
    "second header": (f"a,y\n{ROWS}a,y\n", "line 302", {"skip_rows": [302]}),
    "long row": (f"a,y\n{ROWS}1,2,3\n", "line 302", {"skip_rows": [302]}),
    "short row": (f"a,y\n{ROWS}1\n", "line 302", {"skip_rows": [302]}),
    "totals": ("a,y\n" + "2,3\n" * 9 + "18,27\n", "line 11", {"skip_rows": [11]}),
    "infinity": (f"a,y\n{ROWS}inf,1\n", "line 302", {"missing": ["inf"]}),
    "open quote": (f'a,y\n{ROWS}1,"0\n1,0\n', "line 302", {"quote": "", "types": {"y": "text"}}),
    "dates": ("a,y\n01/02/2024,1\n03/04/2024,0\n", "line 2", {"date_format": "%d/%m/%Y"}),
    "comma": ('a,y\n"1,234",1\n987,0\n', "'1,234' on line 2", {"decimal": "."}),
    "point": ('a,b,y\n1.234,"0,5",1\n987,"1,5",0\n', "'1.234' on line 2", {"decimal": ","}),
    "years": ("2019,2020,2021,2022\n5,3,8,1\n9,2,4,0\n", "Line 1", {"header": True}),
    "separator": ("1,5;2,5;1\n0,5;7,5;0\n", "separated by", {"separator": ";"}),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguous_file_names_the_place_and_the_option_that_settles_it(case, load, small_blocks):
    content, place, options = AMBIGUOUS[case]
    with pytest.raises(InputError, match=f"{place}.*`{next(iter(options))}"):
        load(content, target=-1)
    assert len(load(content, target=-1, **options)) >= 2


def test_the_decimal_option_settles_the_value(load):
    assert load('a,y\n"1,234",1\n987,0\n', decimal=",").X["a"][0] == 1.234
    assert load('a,y\n"1,234",1\n987,0\n', decimal=".").X["a"][0] == 1234


def test_a_repeated_target_is_not_a_feature(load):
    with pytest.raises(InputError, match="second column"):
        load("y,a,y\n1,2,1\n0,3,0\n")


def test_missing_codes_match_in_any_spelling(load):
    assert load("a;y\n-200,0;1\n-200;0\n1,5;1\n", missing=-200).X["a"].isna().sum() == 2


def test_na_can_be_kept_as_a_word(load):
    assert "'NA'" in load("a,y\nNA,1\nEU,0\n").notes[0]
    assert list(load("a,y\nNA,1\nEU,0\n", types={"a": "text"}).X["a"]) == ["NA", "EU"]


@pytest.mark.parametrize(
    ("content", "message"), [("", "is empty"), ("a,y\n", "no rows"), (b"PK\3\4\0\0\0", "not text")]
)
def test_no_data(content, message, load):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_line_feeds_in_cells_between_other_line_ends(end, load, small_blocks):
    cells = ["one", "two\nlines", "one"] * 99
    data = load("y,a" + end + "".join(f'{n},"{cell}"{end}' for n, cell in enumerate(cells)))
    assert list(data.X["a"]) == cells


@pytest.mark.parametrize(("late", "value"), [("NA", np.nan), ("-", np.nan), ("0.5", 0.5)])
def test_a_late_cell_that_is_no_whole_number(late, value, load, small_blocks):
    rows = f"{2**60},{10**17},1\n" * 200
    data = load(f"a,b,y\n{rows}{late},{late},0\n{rows}")
    np.testing.assert_array_equal(data.X.iloc[199:202, 0], [2.0**60, value, 2.0**60])
    np.testing.assert_array_equal(data.X.iloc[199:202, 1], [1e17, value, 1e17])


def test_a_late_point_among_whole_numbers_is_not_taken_for_granted(load, small_blocks):
    with pytest.raises(InputError, match=r"'1\.234' on line 402.*`decimal"):
        load("a;y\n" + "987;1\n" * 400 + "1.234;0\n")


def test_codes_that_start_like_numbers_stay_as_written(load, monkeypatch):
    monkeypatch.setattr("crossfold.data.formats.delimited.BLOCK_BYTES", 4000)
    codes = ["007"] * 150 + [f"A{n}" for n in range(500)] + ["007"] * 1500 + ["B", "C"] * 2000
    assert list(load("a,y\n" + "".join(f"{code},1\n" for code in codes)).X["a"]) == codes


def test_columns_with_a_role_stay_as_written(save):
    path = save("id,fold,zip,x,y\n01,1.1,007,1,01\n02,1.10,008,2,02\n")
    data = load_dataset(DataOptions(path=path, target=-1, id=0, types={"ZIP": "text"}), "fold")
    written = [data.ids[0], data.fold_labels[1], data.X["zip"][0], data.y[0]]
    assert written == ["01", "1.10", "007", "01"]


def test_a_late_byte_of_another_encoding_is_refused(load, monkeypatch):
    monkeypatch.setattr("crossfold.data.formats.text._SAMPLE_BYTES", 100)
    with pytest.raises(InputError, match="`encoding`"):
        load(("a,b,y\n" + "x,1,1\n" * 9000 + "é,1,0\n").encode("cp1252"))


def test_reading_leaves_no_thread_to_hinder_a_fork(clean, load, small_blocks):
    before = set(threading.enumerate())
    load(text(clean), target="bought")
    with pytest.raises(InputError) as _kept_with_its_frames:
        load(text(clean), target="absent")
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$95,668", "$0", "-$1,200"], [95668, 0, -1200]),
        (["£1,200", "£3,500"], [1200, 3500]),
        (["95.668 €", "950 €"], [95668, 950]),
        (["85 hp", "0", "133 hp"], [85, 0, 133]),
        (["0"] * 150 + ["1.5 mm", "0.0"], [0] * 150 + [1.5, 0]),
        (["0", "0", "$1,250"], [0, 0, 1250]),
    ],
)
def test_sums_of_money_and_zeros_without_their_unit(cells, values, load):
    assert list(load(column(cells)).X["a"]) == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["€1,659", "€1,729"], "decimals or thousands"), (["5 hp"] * 20 + ["7"], "'7' on line 22")],
)
def test_what_a_unit_does_not_settle(cells, message, load):
    with pytest.raises(InputError, match=message):
        load(column(cells))


@pytest.mark.parametrize(("usual", "other"), [("{} kmpl", "{} km/kg"), ("${}", "€{}")])
def test_a_column_in_two_units_is_text(usual, other, load):
    cells = [(usual if n % 20 else other).format(n) for n in range(1, 100)]
    data = load(column(cells))
    assert list(data.X["a"]) == cells
    assert repr(other.format(20)) in data.notes[0]
