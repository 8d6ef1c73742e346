import numpy as np
import pandas as pd
import pytest

from crossfold.models.columns import uninformative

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
        ({"size": SIZES, "heat_index": SHUFFLED + 60}, []),
    ],
)
def test_a_row_number_is_told_from_a_measurement(columns, ids):
    assert list(uninformative(pd.DataFrame(columns).iloc[::-1])) == ids
