"""A branch of a ColumnTransformer or FeatureUnion does not depend on the other branches."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from crossfold_workers.shortcuts.protocol import Products, Split, Transformed
from crossfold_workers.shortcuts.transformers.signature import signature
from crossfold_workers.shortcuts.transformers.stand_in import StandIn, is_vectorizer


class UnchangedBranches:
    """Fits each distinct branch once a fold, and tokenises a text branch once for all folds.

    The composite itself still selects, weighs, stacks and names columns: only its shared branches
    are replaced, by stand-ins.
    """

    name = "unchanged branches fitted once"
    classes = ("sklearn.compose.ColumnTransformer", "sklearn.pipeline.FeatureUnion")

    def varies(self, estimator: Any) -> Collection[str] | None:
        shallow = (_branches_parameter(estimator), "transformer_weights", "remainder")
        return [name for name in shallow if hasattr(estimator, name)]

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        split.end_shared_work()  # Each composite counts its own branches, cached or not.
        return _with_stand_ins(estimators, split)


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


def _branches_parameter(composite: Any) -> str:
    return "transformers" if hasattr(composite, "transformers") else "transformer_list"


def _shared(branch: Sequence[Any], key: Hashable, uses: int, split: Split) -> Sequence[Any]:
    name, transformer, *columns = branch
    if hasattr(transformer, "transform") and (uses > 1 or is_vectorizer(transformer)):
        return (name, StandIn(transformer, columns[0] if columns else None, key, split), *columns)
    return branch
