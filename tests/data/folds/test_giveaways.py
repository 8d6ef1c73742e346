import numpy as np
import pandas as pd
import pytest

from crossfold.data.folds.giveaways import find_ids

COUNTING = np.arange(50)
SHUFFLED = np.random.default_rng(0).permutation(50)
SIZES = np.linspace(0.5, 9.5, 50)


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"instant": COUNTING, "size": SIZES}, ["instant"]),
        ({"size": SIZES, "Row No.": SHUFFLED}, ["Row No."]),
        ({"Sample": SHUFFLED, "size": SIZES}, ["Sample"]),
        ({"sqft": 500 + 37 * SHUFFLED, "size": SIZES}, []),
        ({"size": SIZES, "heat_index": SHUFFLED // 2 + 60}, []),
        ({"customer_no": COUNTING + 50_001}, ["customer_no"]),
        ({"one_repeat": np.r_[COUNTING[1:], 7]}, ["one_repeat"]),
        ({"code": [f"u-{i}" for i in COUNTING], "text": [f"say {i}" for i in COUNTING]}, ["code"]),
    ],
)
def test_a_row_number_is_told_from_a_measurement(columns, ids):
    assert find_ids(pd.DataFrame(columns).iloc[::-1]) == ids
