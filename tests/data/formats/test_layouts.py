"""What lies above, below and across the rows of a table neither adds a row nor loses one."""

import pytest

from crossfold.errors import InputError

A = [n * 7 % 31 + 0.5 for n in range(20)]
B = [n * 3 % 11 + 1 for n in range(20)]
Y = ["ham", "spam"] * 10
ROWS = "".join(f"{a},{b},{y}\n" for a, b, y in zip(A, B, Y, strict=True))
LABELLED = "".join(f'"{n}",{row}\n' for n, row in enumerate(ROWS.split(), 1))

LAYOUTS = {
    "a label names the target": "a,b,spam\n" + ROWS,
    "the same under row labels": ",a,b,spam\n" + LABELLED,
    "R with spaces": ('"a","b","spam"\n' + LABELLED).replace(",", " "),
    "R with commas": '"a","b","spam"\n' + LABELLED,
    "R with tabs and no quotes": ("a,b,spam\n" + LABELLED).replace(",", "\t").replace('"', ""),
    "ruler": "a,b,spam\n-,-,-\n" + ROWS,
    "ruler in one piece": "a,b,spam\n========\n" + ROWS,
    "narrow title": "Sales, north\na,b,spam\n" + ROWS,
    "wide titles": "Sales, north, south, east\nBy Ann, Bo, Cy, Di\na,b,spam\n" + ROWS,
}


def assert_clean(data):
    assert (data.X.to_dict("list"), list(data.y)) == ({"a": A, "b": B}, Y)


@pytest.mark.parametrize("target", ["spam", -1])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_gives_the_clean_data(layout, target, load):
    assert_clean(load(LAYOUTS[layout], target=target))


def test_titles_as_wide_as_the_table(load):
    assert_clean(load("Sales, north, 2024\nBy Ann, Bo, Cy\na,b,y\n" + ROWS))


@pytest.mark.parametrize(
    "content",
    [ROWS, "a,b,y\n" + ROWS, "a,b,y\n1,2,spam\n3,4,ham\n", "a,y\nhi,spam\nho,ham\nha,spam\n"],
    ids=["no header", "header", "rare label", "words"],
)
def test_a_label_given_as_the_target_is_no_header(content, load):
    with pytest.raises(InputError, match="no column 'spam'"):
        load(content, target="spam")


def test_bare_decimal_commas_are_not_taken_for_row_labels(load):
    with pytest.raises(InputError, match="line 1 has one cell fewer"):
        load("id,y\n1,12,50\n2,13,75\n")


def test_a_first_row_of_signs_is_no_ruler(load):
    assert len(load("a,y\n-,-\n+,-\n-,+\n")) == 3


@pytest.mark.parametrize("header", [None, False])
@pytest.mark.parametrize("title", ["Sales", "Sales, 2024", "Sales, north, south, east"])
def test_a_title_above_no_header_gets_advice_that_works(title, header, load):
    with pytest.raises(InputError, match="`skip_rows: 2`") as caught:
        load(f"{title}\n\n{ROWS}", target=-1, header=header)
    assert "header: false" not in str(caught.value)
    assert len(load(f"{title}\n\n{ROWS}", target=-1, header=header, skip_rows=2)) == 20


@pytest.mark.parametrize("order", [1, -1])
def test_totals_beside_averages(order, load):
    footer = [f"{sum(A)},{sum(B)},Total\n", f"{sum(A) / 20},{sum(B) / 20},Average\n"][::order]
    content = "a,b,y\n" + ROWS + "".join(footer)
    with pytest.raises(InputError, match=r"totals.*`skip_rows: \[22, 23\]`"):
        load(content)
    assert_clean(load(content, skip_rows=[22, 23]))


@pytest.mark.parametrize("separator", [",", ";", ", "])
def test_stray_quotes_that_pair_up(separator, load, small_blocks):
    rows = "1,x,0\n" * 200 + '2,"5 pipe,0\n3,x,1\n\n4,7",0\n'
    content = f"a,b,y\n{rows}".replace(",", separator)
    with pytest.raises(InputError, match=r"lines 202 to 205.*`quote: ''`"):
        load(content)
    assert len(load(content, quote="")) == 203
    assert len(load(content, quote='"')) == 201


@pytest.mark.parametrize("cell", ["Flat 2, Main St\nSpringfield, IL", "a,b\nc", "a\nb"])
def test_a_cell_may_span_lines(cell, load):
    assert list(load(f'a,b,y\n1,"{cell}",0\n2,x,1\n').X["b"]) == [cell, "x"]


@pytest.mark.parametrize("header", ["", "a b\ty\n"])
@pytest.mark.parametrize("row", ["{} {} {}\n", " {:>6}   {:<4}{}  \n", '{:<7}{}\t"{}"\n'])
def test_columns_aligned_by_spaces_and_tabs(row, header, load):
    rows = "".join(map(row.format, A, B, Y))
    data = load(header + rows, "a.data", target="y" if header else -1)
    assert (data.X.to_numpy().T.tolist(), list(data.y)) == ([A, B], Y)


def test_spaces_within_cells_separate_nothing(load):
    assert list(load("1 234\t5\n2 345\t6\n", target=-1).X["column_0"]) == [1234, 2345]
    assert list(load('1 "a\tb, c" 0\n2 "d, e" 1\n', target=-1).X["column_1"]) == ["a\tb, c", "d, e"]


@pytest.mark.parametrize(
    ("rows", "cells"),
    [
        ("1;a, b;0\n2;c, d, e;1\n3;f, g;0\n", ["a, b", "c, d, e", "f, g"]),
        ('1;"a, b\nc, d";0\n2;"e, f\ng, h";1\n', ["a, b\nc, d", "e, f\ng, h"]),
        ("1,'a, b',0\n2,'c',1\n", ["a, b", "c"]),
        ("1,'tis,0\n2,'90s,1\n", ["'tis", "'90s"]),
    ],
)
def test_the_most_regular_mark_separates_and_paired_apostrophes_quote(rows, cells, load):
    assert list(load(rows, target=-1).X["column_1"]) == cells
