"""A multilayer perceptron: six candidates with nothing to share."""

from typing import Any

from sklearn.neural_network import MLPClassifier

from searches import SEED, Search

SEARCH = Search(
    data="noisy_digits",
    rows=2900,
    grid={"hidden_layer_sizes": [(50,), (100,), (100, 50)], "alpha": [0.0001, 0.01]},
)


def estimator() -> Any:
    return MLPClassifier(random_state=SEED)
