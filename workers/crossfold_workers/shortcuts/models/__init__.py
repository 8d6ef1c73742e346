"""Shortcuts for the last step of a pipeline."""

from crossfold_workers.shortcuts.models import boosting, unreached
from crossfold_workers.shortcuts.models.encoded import EncodedXGBoostSize
from crossfold_workers.shortcuts.models.forest import ForestSize
from crossfold_workers.shortcuts.models.kernel import Kernel
from crossfold_workers.shortcuts.models.leave_one_out import RidgeLeaveOneOut
from crossfold_workers.shortcuts.models.neighbours import Neighbours
from crossfold_workers.shortcuts.models.ridge import RidgePenalty
from crossfold_workers.shortcuts.models.tree import TreeLimits
from crossfold_workers.shortcuts.models.unused import UnusedParameters
from crossfold_workers.shortcuts.protocol import Shortcut

SHORTCUTS: list[Shortcut] = [
    UnusedParameters(),
    unreached.IterationLimit(),
    unreached.GradientBoostingDepth(),
    unreached.HistogramBoostingDepth(),
    unreached.XGBoostDepth(),
    unreached.LightGBMDepth(),
    boosting.GradientBoostingSize(),
    boosting.HistogramBoostingSize(),
    boosting.AdaBoostSize(),
    boosting.XGBoostSize(),
    EncodedXGBoostSize(),
    boosting.LightGBMSize(),
    ForestSize(),
    TreeLimits(),
    Neighbours(),
    Kernel(),
    RidgeLeaveOneOut(),
    RidgePenalty(),
]
