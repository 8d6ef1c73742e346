"""Shortcuts for the steps before the last."""

from crossfold_workers.shortcuts.protocol import Shortcut

SHORTCUTS: list[Shortcut] = []
