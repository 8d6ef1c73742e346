"""The spec's JSON Schema: what pydantic knows, the short forms, and hints for editors."""

from collections.abc import Iterable
from typing import Any

from crossfold.folds.schemes import KINDS
from crossfold.spec.names import SHORT_NAMES
from crossfold.spec.schema import Spec

Schema = dict[str, Any]

_TEXT, _NULL, _COUNT = {"type": "string"}, {"type": "null"}, {"type": "integer", "minimum": 1}
_NAME = {"type": ["string", "number"]}

_MEANINGS = {
    "data": "The file, its target and the roles of its columns.",
    "test": "Rows set aside first. Only the winner is scored on them, once.",
    "cv": "How rows are split into folds: a kind, a number of folds, or both as keys.",
    "nested": "Outer folds, within each of which the whole search is repeated.",
    "scoring": "scikit-learn's names, or module:object. The first one ranks.",
    "positive": "The positive class, for f1, precision and the like.",
    "seed": "The random_state of every splitter and estimator that has none.",
    "search": "Which candidates are tried, and on which folds.",
    "select": "How the winner is picked.",
    "simplest": "Parameters by which lower is simpler, or higher after a minus sign.",
    "models": "Models by name. With none, the default families are searched.",
    "cluster": "A Dask cluster to start for the run.",
    "only": "Search only these models.",
    "estimator": "A class such as SVC or sklearn.svm.SVC, or module:object.",
    "steps": "A pipeline, in order. A list under a step holds its alternatives.",
    "params": "Fixed parameters.",
    "grid": "Searched parameters, each a list or a range such as {log: [0.1, 100], n: 4}.",
    "target": "The column to predict: a name, or a position from 0.",
    "groups": "Rows with the same value in this column stay on one side of every split.",
    "time": "Folds train on the past and score on the future, by this column.",
    "drop": "Columns to leave out.",
    "n_iter": "How many candidates to draw.",
    "size": "A share of the rows, such as 0.2, or a number of rows.",
}


def json_schema() -> Schema:
    schema = Spec.model_json_schema()
    sections = {"Spec": schema, **schema["$defs"]}
    keys = {name: section["properties"] for name, section in sections.items()}
    _add_hints(keys)
    _add_short_values(keys)
    for name, section in sections.items():
        for key, entry in keys[name].items():
            entry.pop("title", None)
            # A key with nothing under it is as good as absent.
            if name not in ("DataOptions", "TestOptions") and key not in section.get(
                "required", ()
            ):
                entry = _either(entry, _NULL)
            keys[name][key] = entry | ({"description": _MEANINGS[key]} if key in _MEANINGS else {})
    estimator = keys["EstimatorSpec"]["estimator"]
    for name, short_forms in {
        "EstimatorSpec": [estimator],
        "ModelSpec": [estimator],
        "SearchOptions": [keys["SearchOptions"]["kind"]],
        "SchemeOptions": [keys["SchemeOptions"]["kind"], _COUNT],
    }.items():
        schema["$defs"][name] = _either(sections[name], *short_forms)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _add_hints(keys: dict[str, Schema]) -> None:
    """For entries that take anything, the usual values and keys."""
    from sklearn.metrics import get_scorer_names

    bounds = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
    ranges = dict.fromkeys(("linear", "uniform", "log", "integer"), bounds)
    grid = {
        "type": "object",
        "additionalProperties": {"properties": {**ranges, "n": _COUNT, "choice": {}}},
    }
    keys["Spec"]["grid"] = grid
    keys["Spec"]["scoring"]["items"] = _such_as(get_scorer_names())
    for name in ("EstimatorSpec", "ModelSpec"):
        keys[name] |= {"estimator": _such_as(SHORT_NAMES), "grid": {"type": "array", "items": grid}}
    own = ("n_splits", "n_repeats", "shuffle", "stratify", "test_size", "gap", "max_train_size")
    keys["SchemeOptions"] |= {"kind": _such_as(KINDS), "column": dict(_NAME)}
    keys["SchemeOptions"] |= {key: {} for key in own}


def _add_short_values(keys: dict[str, Schema]) -> None:
    def one_or_many(items: Schema) -> Schema:
        return _either({"type": "array", "items": items}, items)

    spec, data = keys["Spec"], keys["DataOptions"]
    spec["scoring"] = one_or_many(spec["scoring"]["items"])
    spec |= {key: one_or_many(_NAME) for key in ("simplest", "only")}
    spec["models"] = _either(spec["models"], one_or_many(_TEXT))
    data |= {key: one_or_many(_NAME) for key in ("drop", "missing")}
    data["features"] = _either(one_or_many(_NAME), _NULL)
    data["separator"] = _either(data["separator"], {"enum": ["tab", r"\t"]})
    for model in (keys["EstimatorSpec"], keys["ModelSpec"]):
        model["grid"] = one_or_many(model["grid"]["items"])
        steps = model["steps"]
        steps["additionalProperties"] = one_or_many(steps["additionalProperties"]["items"])


def _such_as(names: Iterable[str]) -> Schema:
    """Any text. Editors offer these."""
    return _either({"enum": sorted(names)}, _TEXT)


def _either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms)}
