"""Cache keys for estimators and their parameters."""

from collections.abc import Hashable
from hashlib import sha256
from typing import Any

import cloudpickle


def signature(value: Any) -> Hashable:
    """Equal only for values that behave alike. Unlike `joblib.hash`, it tells lambdas apart."""
    from sklearn.base import BaseEstimator

    # Containers are walked, because a pickle also records which of their items are one object.
    kind: Any = type(value)
    if isinstance(value, BaseEstimator):
        return kind, signature(sorted(vars(value).items()))
    if kind is dict:
        return kind, *map(signature, value.items())
    if kind in (list, tuple):
        return kind, *map(signature, value)
    if value is None or kind in (str, int, float, bool):
        return repr(value)
    return sha256(cloudpickle.dumps(value)).digest()
