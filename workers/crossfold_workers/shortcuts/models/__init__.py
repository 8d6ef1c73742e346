"""Shortcuts for the last step of a pipeline."""

from crossfold_workers.shortcuts.protocol import Shortcut

SHORTCUTS: list[Shortcut] = []
