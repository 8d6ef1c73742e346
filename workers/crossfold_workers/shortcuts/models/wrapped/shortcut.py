"""The one shortcut for all wrappers."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import Any

from numpy.random import Generator, RandomState, randint
from sklearn import get_config
from sklearn.base import clone

from crossfold_workers.shortcuts.cache import signature
from crossfold_workers.shortcuts.models.wrapped.dispatch import accepting, common_part
from crossfold_workers.shortcuts.models.wrapped.members import Place, StandIn
from crossfold_workers.shortcuts.protocol import Declined, Products, Shortcut, Split, require_proof


class WrappedModels:
    """Runs a wrapper's own fit, and serves the fits of its members by their shortcuts."""

    name = "wrapped models"
    classes = (
        "sklearn.multioutput.MultiOutputClassifier",
        "sklearn.multioutput.MultiOutputRegressor",
        "sklearn.multiclass.OneVsRestClassifier",
        "sklearn.compose.TransformedTargetRegressor",
        "sklearn.calibration.CalibratedClassifierCV",
        "sklearn.model_selection.FixedThresholdClassifier",
        "sklearn.ensemble.VotingClassifier",
        "sklearn.ensemble.VotingRegressor",
        "sklearn.ensemble.StackingClassifier",
        "sklearn.ensemble.StackingRegressor",
        "crossfold_workers.wrappers.EncodedLabels",
    )
    keeps_score = True
    fit_params = ("sample_weight",)

    def __init__(self, shortcuts: Sequence[Shortcut]) -> None:
        self._shortcuts = shortcuts

    def varies(self, estimator: Any) -> Collection[str] | None:
        require_proof("sklearn")
        return list(estimator.get_params(deep=False)) if self._served(estimator) else None

    def in_common(self, estimator: Any) -> Any:
        served = self._served(estimator)
        return [
            (name, common_part(member, self._shortcuts) if name in served else member)
            for name, member in _members(estimator).items()
        ]

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        if get_config()["enable_metadata_routing"]:
            raise Declined("metadata routing is on")
        served = [self._served(wrapper) for wrapper in estimators]
        places = {
            name: Place(name, [members[name] for members in served], split, self._shortcuts)
            for name in served[0]
        }
        for i, members in enumerate(served):
            if i == 0 or all(signature(m) in places[name].served for name, m in members.items()):
                for place in places.values():
                    place.seed = randint(2**31)
                stand_ins = {name: StandIn(m, places[name]) for name, m in members.items()}
                wrapper = _with_members(estimators[i], stand_ins)
                wrapper.fit(split.X, split.y, **split.fit_params)
                for stand_in in [each for place in places.values() for each in place.pending]:
                    stand_in.settle()
                yield i, wrapper

    def _served(self, wrapper: Any) -> dict[str, Any]:
        """The members that get a stand-in. The wrapper fits the others itself."""
        return {
            name: member
            for name, member in _members(wrapper).items()
            if _is_sound(member) and accepting(member, self._shortcuts)
        }


def _members(wrapper: Any) -> dict[str, Any]:
    if not hasattr(wrapper, "estimators"):
        name = "regressor" if hasattr(wrapper, "regressor") else "estimator"
        return {name: getattr(wrapper, name)}
    try:
        members = dict(wrapper.estimators)
    except (TypeError, ValueError):
        return {}
    return members if len(members) == len(wrapper.estimators) else {}


def _is_sound(member: Any) -> bool:
    """Whether its parameters are valid, and the same in every clone."""
    library = type(member).__module__.partition(".")[0]
    if library == "xgboost":
        return not isinstance(getattr(member, "random_state", None), RandomState | Generator)
    try:
        if library == "sklearn" and hasattr(member, "_parameter_constraints"):
            member._validate_params()
    except (TypeError, ValueError):
        return False
    return True


def _with_members(wrapper: Any, members: dict[str, Any]) -> Any:
    changed = copy(wrapper)
    if hasattr(wrapper, "estimators"):
        changed.estimators = [(name, members.get(name, own)) for name, own in wrapper.estimators]
    else:
        vars(changed).update(members)
    if hasattr(wrapper, "n_jobs"):
        changed.n_jobs = None  # Stand-ins share their fits within this thread.
    return clone(changed)
