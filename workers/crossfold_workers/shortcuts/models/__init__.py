"""Shortcuts for the last step of a pipeline."""

from crossfold_workers.shortcuts.models import boosting, equal_fits
from crossfold_workers.shortcuts.models.decision_tree import TreeLimits
from crossfold_workers.shortcuts.models.forest import ForestSize
from crossfold_workers.shortcuts.models.neighbours import Neighbours
from crossfold_workers.shortcuts.models.ridge import RidgeLeaveOneOut, RidgePenalty
from crossfold_workers.shortcuts.models.svm import Kernel
from crossfold_workers.shortcuts.models.wrapped.shortcut import WrappedModels
from crossfold_workers.shortcuts.protocol import Shortcut

_OF_BARE_MODELS: list[Shortcut] = [
    equal_fits.UnusedParameters(),
    equal_fits.IterationLimit(),
    equal_fits.GradientBoostingDepth(),
    equal_fits.HistogramBoostingDepth(),
    equal_fits.XGBoostDepth(),
    equal_fits.LightGBMDepth(),
    boosting.GradientBoostingSize(),
    boosting.HistogramBoostingSize(),
    boosting.AdaBoostSize(),
    boosting.XGBoostSize(),
    boosting.LightGBMSize(),
    ForestSize(),
    TreeLimits(),
    Neighbours(),
    Kernel(),
    RidgeLeaveOneOut(),
    RidgePenalty(),
]
SHORTCUTS: list[Shortcut] = [*_OF_BARE_MODELS, WrappedModels(_OF_BARE_MODELS)]
