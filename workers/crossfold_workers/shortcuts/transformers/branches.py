"""A branch of a ColumnTransformer or FeatureUnion does not depend on the other branches."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

import cloudpickle

from crossfold_workers.shortcuts.protocol import Products, Split, Transformed
from crossfold_workers.shortcuts.transformers.signature import signature
from crossfold_workers.shortcuts.transformers.stand_in import StandIn, is_vectorizer


class UnchangedBranches:
    """Fits each distinct branch once a fold, and tokenises a text branch once for all folds.

    The composite itself still selects, weighs, stacks and names columns: only its shared branches
    are replaced, by stand-ins.

    Declines fit parameters, groups with neither a repeated branch nor a vectorizer, and branches
    that change their input in place, since the branches after them would see the change.
    """

    name = "unchanged branches fitted once"
    classes = ("sklearn.compose.ColumnTransformer", "sklearn.pipeline.FeatureUnion")

    def varies(self, estimator: Any) -> Collection[str] | None:
        shallow = (_branches_parameter(estimator), "transformer_weights", "remainder")
        return [name for name in shallow if hasattr(estimator, name)]

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        if not any(map(_may_overwrite, estimators)):
            yield from _with_stand_ins(estimators, split)
            return
        # A pickle keeps memory layout. Under a new key, nothing cached from changed data is reused.
        X, y, queries = inputs = cloudpickle.loads(
            cloudpickle.dumps((split.X, split.y, split.queries))
        )
        private = replace(split, key=uuid4().hex, X=X, y=y, queries=queries)
        untouched = signature(inputs)
        for product in _with_stand_ins(estimators, private):
            if signature(inputs) != untouched:
                return
            yield product


def _with_stand_ins(composites: Sequence[Any], split: Split) -> Products:
    from sklearn.base import clone

    parameter = _branches_parameter(composites[0])
    # The name is part of a key, so that two unseeded twins in one composite stay independent.
    keys = [[signature(branch) for branch in getattr(c, parameter)] for c in composites]
    uses = Counter(key for row in keys for key in row)
    for position, composite in enumerate(map(clone, composites)):
        branches = [
            _shared(branch, key, uses[key], split)
            for branch, key in zip(getattr(composite, parameter), keys[position], strict=True)
        ]
        if any(isinstance(branch[1], StandIn) for branch in branches):
            composite.set_params(**{parameter: branches}, n_jobs=None)
            train = composite.fit_transform(split.X, split.y)
            yield position, Transformed(train, [composite.transform(q) for q in split.queries])


def _may_overwrite(composite: Any) -> bool:
    """Whether it is told to work in place, or runs code from outside scikit-learn."""
    return any(
        (name.endswith("__copy") and not value)
        or (name.endswith("__func") and value is not None)
        or (hasattr(value, "transform") and not type(value).__module__.startswith("sklearn."))
        for name, value in composite.get_params().items()
    )


def _branches_parameter(composite: Any) -> str:
    return "transformers" if hasattr(composite, "transformers") else "transformer_list"


def _shared(branch: Sequence[Any], key: Hashable, uses: int, split: Split) -> Sequence[Any]:
    name, transformer, *columns = branch
    if hasattr(transformer, "transform") and (uses > 1 or is_vectorizer(transformer)):
        return (name, StandIn(transformer, columns[0] if columns else None, key, split), *columns)
    return branch
