"""The stand-in for a fitted model that scorers are given."""

from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags

from crossfold_workers.copies import private_copy

PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Predictor:
    """Stands in for a fitted model, and computes each prediction once.

    With `answer(method, X)`, predictions come from there, and `model` only says which methods and
    classes there are. Scorers take the stand-in for `template`, which is `model` by default.
    """

    def __init__(
        self, model: Any, answer: Callable[[str, Any], Any] | None = None, template: Any = None
    ) -> None:
        self.model = model
        self._answer = answer
        self._template = model if template is None else template
        self._results: dict[tuple[str, int], tuple[Any, Any]] = {}

    @classmethod
    def of(cls, fitted: Any) -> "Predictor":
        return fitted if isinstance(fitted, cls) else cls(fitted)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._template)  # Scorers' errors then name the estimator.

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._template)

    def __getattr__(self, name: str) -> Any:
        predicts = name in PREDICTION_METHODS
        if name.startswith("__") or (self._answer and not predicts and name != "classes_"):
            raise AttributeError(name)
        attribute = getattr(self.model, name)
        if not predicts:
            return attribute

        def respond(X: Any) -> Any:
            key = (name, id(X))
            if key not in self._results:
                # Holding the input keeps its id from being reused.
                self._results[key] = (self._answer(name, X) if self._answer else attribute(X), X)
            return private_copy(self._results[key][0])  # A metric may write to it.

        respond.__name__ = name  # Scorers tell the kinds of prediction apart by it.
        return respond


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that only has the tags of a classifier."""


def without_model(
    methods: Iterable[str], answer: Callable[[str, Any], Any], classes: Any = None
) -> Predictor:
    """A stand-in that has just these methods. It is a classifier if it has classes."""
    model = SimpleNamespace(**dict.fromkeys(methods))
    if classes is None:
        return Predictor(model, answer, BaseEstimator())
    model.classes_ = classes
    return Predictor(model, answer, _Classifier())


def recorded(predictions: Mapping[str, Any], classes: Any = None) -> Predictor:
    """A stand-in whose methods give these predictions, whatever rows it is asked about."""
    return without_model(predictions, lambda method, X: predictions[method], classes)
