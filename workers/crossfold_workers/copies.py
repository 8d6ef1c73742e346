"""Copies for code that may write to what it is given, where other candidates use the original."""

import copy
from collections.abc import Mapping
from typing import Any


def private_copy(data: Any) -> Any:
    if isinstance(data, list) and all(isinstance(row, str) for row in data):
        return list(data)
    return copy.deepcopy(data)


def private_arrays(params: Mapping[str, Any]) -> dict[str, Any]:
    return {k: private_copy(v) if hasattr(v, "shape") else v for k, v in params.items()}
