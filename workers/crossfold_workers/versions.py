"""The versions of libraries: those that shortcuts are proved on, and those that the driver has."""

import importlib
import importlib.metadata
import socket
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

from crossfold_workers.messages import Mismatch

Versions = Mapping[str, tuple[str, bool]]
"""Package -> its version, and whether it was imported: its metadata may spell that differently."""

PYTHON = "{}.{}".format(*sys.version_info)

_UNDER_EVERY_FIT = ("sklearn", "numpy", "scipy", "pandas")

PROVED = {
    "sklearn": ("1.9", "1.10"),
    "xgboost": ("3.2", "3.3", "3.4"),
    "lightgbm": ("4.7",),
}
"""The minor versions that shortcuts are proved on. CONTRIBUTING.md says how to add one."""


def proved_on(library: str) -> bool:
    """Whether the shortcuts were proved on the installed version of `library`."""
    installed: str = importlib.import_module(library).__version__
    return ".".join(installed.split(".")[:2]) in PROVED[library]


def version_of(package: str) -> str:
    if package in sys.stdlib_module_names or package == "__main__":
        return ""
    # Not `getattr`: a module's `__getattr__` may warn or raise, or import much.
    if version := getattr(sys.modules.get(package), "__dict__", {}).get("__version__"):
        return str(version)
    return _installed_version(package)


def versions_of(modules: Iterable[str]) -> Versions:
    packages = {*_UNDER_EVERY_FIT, *(module.partition(".")[0] for module in modules)}
    return {p: (version, p in sys.modules) for p in sorted(packages) if (version := version_of(p))}


def check_versions(drivers: Versions) -> None:
    """A package that is missing here passes: if a fit needs it, the import says so."""
    differences = []
    for package, (wanted, imported) in drivers.items():
        if version_of(package) == wanted:
            continue
        if imported:
            with suppress(ImportError):
                importlib.import_module(package)
        found = version_of(package) if imported else _installed_version(package)
        if found and found != wanted:
            differences.append(f"{package} {found} (driver: {wanted})")
    if differences:
        raise Mismatch(
            f"The host {socket.gethostname()} has {', '.join(differences)}, so its scores could "
            "differ. Install the driver's versions, and restart whatever has imported others."
        )


@cache
def _installed_version(package: str) -> str:
    if package.startswith("crossfold"):
        return importlib.metadata.version("crossfold")
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    names = _distributions().get(package, [])
    return " ".join(importlib.metadata.version(name) for name in names)


_distributions = cache(importlib.metadata.packages_distributions)
