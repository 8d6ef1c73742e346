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

    Declines fit parameters, branches that work in place (`copy=False`), and groups with neither a
    repeated branch nor a vectorizer.
    """

    name = "unchanged branches fitted once"
    classes = ("sklearn.compose.ColumnTransformer", "sklearn.pipeline.FeatureUnion")

    def varies(self, estimator: Any) -> Collection[str] | None:
        params = estimator.get_params()
        if any(name.endswith("__copy") and not value for name, value in params.items()):
            return None
        shallow = (_branches_parameter(estimator), "transformer_weights", "remainder")
        return [name for name in shallow if name in params]

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        from sklearn.base import clone

        if split.fit_params:
            return
        parameter = _branches_parameter(estimators[0])
        # The name is part of a key, so that two unseeded twins in one composite stay independent.
        keys = [[signature(branch) for branch in getattr(e, parameter)] for e in estimators]
        uses = Counter(key for row in keys for key in row)
        for position, estimator in enumerate(estimators):
            composite = clone(estimator)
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
