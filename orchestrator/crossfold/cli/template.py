"""Writes the search that a spec stands for as a commented spec, for `crossfold init`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import StringIO
from textwrap import wrap
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from crossfold.data.checks import check_learnable
from crossfold.data.dataset import Dataset
from crossfold.data.folds.guarding import guarded_splits
from crossfold.data.folds.splits import Splits
from crossfold.errors import InputError
from crossfold.models.building import select_models
from crossfold.models.metrics import infer_scoring
from crossfold.models.named_columns import columns_in_use
from crossfold.runs.summary.wording import cautions
from crossfold.spec.options import TestOptions
from crossfold.spec.schema import EstimatorSpec, Spec

_TEST = TestOptions(size=0.2)
_HEADER = "# Run this with: crossfold run FILE.yaml\n"
_CV_EXAMPLE = "# cv: {kind: repeated-kfold, n_splits: 5, n_repeats: 3}\n"


class _Representer(SafeRepresenter):
    """Writes YAML as people do: mappings as blocks, and no aliases."""

    def represent_text(self, text: str) -> Any:
        # Unquoted, None would be read back as null.
        style = "'" if text == "None" else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    def represent_entries(self, entries: dict[Any, Any]) -> Any:
        return self.represent_mapping("tag:yaml.org,2002:map", entries, flow_style=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_representer(dict, _Representer.represent_entries)


def commented_spec(spec: Spec, dataset: Dataset) -> str:
    check_learnable(dataset)
    splits = _splits(spec, dataset)
    if splits and splits.safeguards:
        gone = set(dataset.feature_names()) - set(splits.train.feature_names())
        dataset = replace(dataset.without(gone), left_out_ids=splits.train.left_out_ids)
    selection = select_models(spec, dataset)
    given = spec.model_dump(exclude_unset=True, exclude={"models", "only", "grid"})
    data = {**given["data"], "task": dataset.task}
    if dataset.left_out_ids and spec.data.id is None and dataset.matrix_columns is None:
        data["id"] = dataset.left_out_ids[0]
    if constants := selection.columns.left_out:
        data["drop"] = [*spec.data.drop, *constants]
    sections = {
        "data": data,
        "test": given.get("test", {"size": _TEST.size}),
        "cv": given.get("cv"),
        "scoring": spec.scoring or _scoring(dataset, splits),
        "seed": spec.seed,
        "search": given.get("search", {"kind": "grid"}),
    }
    sections |= {name: value for name, value in given.items() if name not in sections}
    sections["models"] = {name: _as_written(model) for name, model in selection.models.items()}
    texts = {name: _section(name, value) for name, value in sections.items()}
    if spec.cv is None:
        texts["cv"] = _comment("cv") + _CV_EXAMPLE
    if constants:
        texts["data"] += f"  # Left out as constant: {', '.join(map(repr, constants))}\n"
    found = cautions(splits.safeguards, splits.doubts) if splits else []
    header = _HEADER + "".join(_commented(f"{label}: {text}") for label, text in found)
    return "\n".join([header, *texts.values()])


def _splits(spec: Spec, dataset: Dataset) -> Splits | None:
    """Those of the printed spec, if they can be cut before it is edited."""
    for test in (spec.test or _TEST, None):
        with suppress(InputError):
            printed = spec.model_copy(update={"test": test})
            return guarded_splits(dataset, printed, None, partial(columns_in_use, spec))
    return None


def _scoring(dataset: Dataset, splits: Splits | None) -> tuple[str, ...]:
    return (infer_scoring(splits.train, splits.folds) if splits else infer_scoring(dataset))[0]


def _as_written(model: EstimatorSpec) -> dict[str, Any]:
    written = model.model_dump(exclude_defaults=True)
    if model.steps:
        steps = model.steps.items()
        written["steps"] = {name: _unlisted([*map(_as_written, each)]) for name, each in steps}
    if model.grid:
        written["grid"] = _unlisted(written.pop("grid"))
    return written


def _unlisted(items: Any) -> Any:
    return items[0] if len(items) == 1 else items


def _section(name: str, value: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 10_000
    text = StringIO()
    yaml.dump({name: value}, text)
    return _comment(name) + text.getvalue()


def _comment(key: str) -> str:
    return _commented(Spec.model_fields[key].description or "")


def _commented(text: str) -> str:
    return "".join(f"# {line}\n" for line in wrap(text, 98, break_on_hyphens=False))
