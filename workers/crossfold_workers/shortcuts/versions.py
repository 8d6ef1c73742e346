"""The guard of shortcuts that rely on how a library works inside."""

import importlib


def proved_on(library: str, *minor_versions: str) -> bool:
    """Whether the installed `library` (an import name) is one of these, such as "1.9"."""
    installed: str = importlib.import_module(library).__version__
    return ".".join(installed.split(".")[:2]) in minor_versions
