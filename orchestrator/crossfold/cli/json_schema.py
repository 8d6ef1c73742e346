"""The spec's JSON Schema: what pydantic knows, the short forms, and hints for editors."""

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from crossfold.data.folds.schemes import KINDS
from crossfold.models.estimators import SHORT_NAMES
from crossfold.spec.dimensions import RANGE_KINDS
from crossfold.spec.schema import Spec

Schema = dict[str, Any]

_TEXT, _NULL, _COUNT = {"type": "string"}, {"type": "null"}, {"type": "integer", "minimum": 1}
_SPLITTER_KEYS = "n_splits n_repeats shuffle stratify test_size gap max_train_size"


class _Generator(GenerateJsonSchema):
    """Writes no title for a key, as it would only repeat the key's name."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema() -> Schema:
    schema = Spec.model_json_schema(schema_generator=_Generator)
    sections = {"Spec": schema, **schema["$defs"]}
    keys = {name: section["properties"] for name, section in sections.items()}
    for name, changed in _wider_forms().items():
        for key in keys[name].keys() - sections[name].get("required", ()):
            entry = keys[name][key]
            notes = {note: entry.pop(note) for note in ("description", "default") if note in entry}
            # A key with nothing under it is as good as absent.
            keys[name][key] = _either(changed.get(key, entry), _NULL) | notes
    keys["SchemeOptions"] |= {key: {} for key in _SPLITTER_KEYS.split()}
    estimator = keys["EstimatorSpec"]["estimator"]
    for name, short_forms in {
        "EstimatorSpec": [estimator],
        "ModelSpec": [estimator],
        "SearchOptions": [keys["SearchOptions"]["kind"]],
        "SchemeOptions": [keys["SchemeOptions"]["kind"], _COUNT],
    }.items():
        schema["$defs"][name] = _either(sections[name], *short_forms)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _wider_forms() -> dict[str, dict[str, Schema]]:
    """By section and key, the short forms and usual values that the types do not tell."""
    from sklearn.metrics import get_scorer_names

    bounds = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
    ranges = dict.fromkeys(RANGE_KINDS, bounds) | {"n": _COUNT, "choice": {}}
    grid = {"type": "object", "additionalProperties": {"properties": ranges}}
    step = _one_or_many({"$ref": "#/$defs/EstimatorSpec"})
    estimator = {
        "estimator": _such_as(SHORT_NAMES),
        "steps": {"type": "object", "additionalProperties": step},
        "grid": _one_or_many(grid),
    }
    models = {"type": "object", "additionalProperties": {"$ref": "#/$defs/ModelSpec"}}
    return {
        "Spec": {
            "grid": grid,
            "scoring": _one_or_many(_such_as(get_scorer_names())),
            "models": _either(models, _one_or_many(_TEXT)),
        },
        "EstimatorSpec": estimator,
        "ModelSpec": estimator,
        "SearchOptions": {},
        "SchemeOptions": {"kind": _such_as(KINDS), "column": {"type": ["string", "number"]}},
    }


def _one_or_many(items: Schema) -> Schema:
    return _either({"type": "array", "items": items}, items)


def _such_as(names: Iterable[str]) -> Schema:
    """A schema for any text, for which editors offer `names`."""
    return _either({"enum": sorted(names)}, _TEXT)


def _either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms)}
