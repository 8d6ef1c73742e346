"""A number such as -999 is a gap where it stands apart, in training and in every later file."""

import numpy as np
import pandas as pd
import pytest

from crossfold.data.load import load_dataset, load_like, read_batches
from crossfold.spec.options import DataOptions

RANDOM = np.random.default_rng(0)
AGES = list(range(18, 90))


def table(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(y=columns.get("y", frame.index % 2)).to_csv(index=False)


@pytest.mark.parametrize(
    ("values", "sentinels"),
    [
        ([*RANDOM.normal(size=50)], [-999]),
        ([*RANDOM.normal(size=50) * 100], [-999] * 3),
        ([*RANDOM.normal(size=50)], [-99.9, -9999]),
        (list(range(2, 1500, 30)), [-200] * 2),
        (AGES, [999] * 2),
        ([1, 2, 3, 4, 5] * 9, [99, 99, -88]),
    ],
)
def test_a_sentinel_is_a_gap_unless_the_column_is_declared_numbers(values, sentinels, load):
    content = table(a=sentinels + values)
    data = load(content)
    np.testing.assert_array_equal(data.X["a"], [np.nan] * len(sentinels) + values)
    assert any(f"Took {sentinels[0]} for a gap in 'a'; `types" in note for note in data.notes)
    assert list(load(content, types={"a": "number"}).X["a"]) == sentinels + values


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 99, 99],
        [*AGES, -1, -1],
        [0] * 50 + [2174, 41310, 99999, 99999],
        [9, 19, 49, 999] * 9,
        [*range(10, 900, 10), -200],
        [*range(-190, 300, 7), -200, -200],
        [*range(-30, 30), -100, -100],
        [0, -999] * 9,
    ],
    ids=["age", "never", "cap", "prices", "refund", "in range", "total loss", "two values"],
)
def test_ordinary_extremes_stay(values, load):
    data = load(table(a=values))
    assert (list(data.X["a"]), data.notes) == (values, ())


def test_rows_with_a_sentinel_as_their_target_are_left_out(load, small_blocks):
    values = [*np.arange(200) / 4, -999, -999]
    data = load(table(a=values, y=values))
    assert list(data.y) == list(data.X["a"]) == values[:-2]
    assert "Left out 2 of 202 rows" in data.notes[1]


def test_later_files_get_the_sentinels_of_training_and_no_others(save):
    content = table(a=[*AGES, -999], b=[*AGES, 0], debt=[*AGES, -5000], y=[*AGES, -999])
    options = DataOptions(path=save(content + "1,1,-4000,1\n"), target="y")
    data = load_dataset(options)
    path = save("A,b,debt,y\n-999.0,-999,-999,5\n-9999,1,2,6\n3,3,3,-999\n", "new.csv")
    expected = [[np.nan, np.nan, -999], [-9999, 1, 2], [3, 3, 3]]
    (batch,) = read_batches(path, options, data.dtypes, data.spelling)
    np.testing.assert_array_equal(batch[list(data.X)], expected)
    np.testing.assert_array_equal(load_like(path, options, data).X, expected[:2])
