import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification


@pytest.fixture
def table():
    X, y = make_classification(600, 5, weights=[0.7], flip_y=0.1, random_state=0)
    random = np.random.default_rng(0)
    return pd.DataFrame(X * [1, 10, 100, 1, 1], columns=list("abcde")).assign(
        label=np.array(["no", "yes"])[y],
        amount=X[:, 0] + np.arange(600) / 100,
        shop=random.integers(40, size=600),
        weight=random.uniform(0.5, 2, 600),
    )
