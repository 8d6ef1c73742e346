"""The stand-in for a fitted estimator that shortcuts yield."""

from collections.abc import Callable
from functools import partial
from typing import Any

METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Predictor:
    """Has the classes and the methods of `model`, and gets results from `answer(method, X)`.

    Each result is computed once, so candidates with the same fit can share a predictor.
    """

    def __init__(self, model: Any, answer: Callable[[str, Any], Any]) -> None:
        self.model = model
        self._answer = answer
        self._results: dict[tuple[str, int], tuple[Any, Any]] = {}

    @classmethod
    def of(cls, fitted: Any) -> "Predictor":
        if isinstance(fitted, cls):
            return fitted
        return cls(fitted, lambda method, X: getattr(fitted, method)(X))

    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            return self.model.classes_
        if name in METHODS and hasattr(self.model, name):
            return partial(self._result, name)
        raise AttributeError(name)

    def _result(self, method: str, X: Any) -> Any:
        key = (method, id(X))
        if key not in self._results:
            # Holding the input keeps its id from being reused.
            self._results[key] = (self._answer(method, X), X)
        return self._results[key][0]
