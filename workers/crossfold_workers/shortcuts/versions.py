"""The guard of shortcuts that rely on how a library works inside."""

import importlib

from crossfold_workers.shortcuts.protocol import Declined

PROVED = {
    "sklearn": ("1.9", "1.10"),
    "xgboost": ("3.2", "3.3", "3.4"),
    "lightgbm": ("4.7",),
}
"""Minor versions by import name. CONTRIBUTING.md says how to add one."""


def proved_on(library: str) -> bool:
    """Whether the shortcuts were proved on the installed version of `library`."""
    installed: str = importlib.import_module(library).__version__
    return ".".join(installed.split(".")[:2]) in PROVED[library]


def require_proof(library: str) -> None:
    if not proved_on(library):
        raise Declined(f"it is not proved on this version of {library}")
