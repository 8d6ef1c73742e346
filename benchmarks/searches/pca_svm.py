"""PCA, then a support vector machine, on images of digits."""

from typing import Any

from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from searches import SEED, Search

SEARCH = Search(
    data="noisy_digits",
    rows=5000,
    grid={
        "pca__n_components": [10, 20, 30, 40],
        "model__C": [1, 10, 100],
        "model__gamma": ["scale", 0.01, 0.001],
    },
)


def estimator() -> Any:
    return Pipeline(
        [("scale", StandardScaler()), ("pca", PCA(random_state=SEED)), ("model", SVC())]
    )
