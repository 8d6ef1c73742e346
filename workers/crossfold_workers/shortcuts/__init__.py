"""The registry of shortcuts. Where several apply to an estimator, earlier ones wrap later ones."""

import sys
from typing import Any

from crossfold_workers.shortcuts import models, transformers
from crossfold_workers.shortcuts.protocol import Shortcut

REGISTRY: list[Shortcut] = [*models.SHORTCUTS, *transformers.SHORTCUTS]


def register_shortcut(shortcut: Shortcut) -> None:
    """Use `shortcut` in later searches, in place of any other of its name."""
    REGISTRY[:] = [shortcut, *(other for other in REGISTRY if other.name != shortcut.name)]


def shortcuts_for(cls: type) -> list[Shortcut]:
    return [s for s in REGISTRY if any(_loaded(path) is cls for path in s.classes)]


def _loaded(path: str) -> Any:
    # A library that is not imported yet has no instances to match.
    module, _, name = path.rpartition(".")
    return getattr(sys.modules.get(module), name, None)
