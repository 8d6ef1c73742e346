"""Shortcuts for the steps before the last."""

from crossfold_workers.shortcuts.protocol import Shortcut
from crossfold_workers.shortcuts.transformers.branches import UnchangedBranches
from crossfold_workers.shortcuts.transformers.pca import OneDecomposition
from crossfold_workers.shortcuts.transformers.selection import OneFeatureScoring
from crossfold_workers.shortcuts.transformers.text import TextTokenisedOnce

SHORTCUTS: list[Shortcut] = [
    OneDecomposition(),
    OneFeatureScoring(),
    TextTokenisedOnce(),
    UnchangedBranches(),
]
