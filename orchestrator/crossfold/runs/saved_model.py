"""A run's model on disk, beside a record of the code that it needs."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict

import joblib

from crossfold.errors import CrossfoldError, InputError
from crossfold.imports import import_from
from crossfold.runs.records import RunInfo
from crossfold.runs.store.files import replacing, write_text
from crossfold.runs.store.folders import MODEL
from crossfold.search.identity.modules import Modules
from crossfold_workers.user_code.content import NotingPickler
from crossfold_workers.versions import PYTHON, version_of

_REQUIREMENTS = "model.json"

_ADVICE = "Go back to what it was saved with, or run the search again."


class Requirements(TypedDict):
    """The code that a saved model needs, as `model.json` holds it."""

    versions: Mapping[str, str]
    modules: Mapping[str, object]
    """A digest of each of the user's own modules."""
    folders: list[str]


def save_model(folder: Path, model: Any) -> None:
    """`joblib.load` reads any pickle, and this one may hold a factory's lambdas."""
    with replacing(folder / MODEL) as file:
        pickler = NotingPickler(file)
        pickler.dump(model)
        modules = {
            d.__name__ if isinstance(d, ModuleType) else d.__module__ for d in pickler.definitions
        }
        write_text(
            folder / _REQUIREMENTS,
            json.dumps(_requirements(set(filter(None, modules)), folder), indent=1),
        )


def _requirements(modules: set[str], folder: Path) -> Requirements:
    code = Modules()
    own = {module: code.text(module) for module in sorted(modules) if code.is_own(module)}
    packages = sorted({module.partition(".")[0] for module in modules - own.keys()})
    homes = sorted({_import_root(module, Path(code.sources[module].path)) for module in own})
    return {
        "versions": {"python": PYTHON} | {p: v for p in packages if (v := version_of(p))},
        "modules": own,
        # The first finds a project that has moved as a whole, the second a run that has left it.
        "folders": [path for home in homes for path in (os.path.relpath(home, folder), str(home))],
    }


def _import_root(module: str, path: Path) -> Path:
    return path.absolute().parents[module.count(".") + (path.name == "__init__.py")]


def load_model(folder: Path, info: RunInfo) -> Any:
    """Warns if the code has changed since the model was saved."""
    if not (folder / MODEL).exists():
        raise InputError(
            f"The run in {folder} has no model.",
            fix="The same `crossfold run` command makes it again.",
        )
    needs: Requirements = {"versions": info.versions, "modules": {}, "folders": []}
    if (folder / _REQUIREMENTS).exists():
        needs = json.loads((folder / _REQUIREMENTS).read_bytes())
    for home in reversed(needs["folders"]):  # The last one wins.
        import_from((folder / home).resolve())
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Trying to unpickle")  # Said below, just once.
            model = joblib.load(folder / MODEL)
    except Exception as error:
        raise _unloadable(folder / MODEL, error, needs) from error
    if changes := _changes(needs):
        warnings.warn(f"{changes} Its predictions may differ. {_ADVICE}", stacklevel=3)
    return model


def _changes(needs: Requirements) -> str:
    found = []
    for package, then in needs["versions"].items():
        now = PYTHON if package == "python" else version_of(package)
        if now != then:
            found.append(f"{package} {then} (now {now or 'not installed'})")
    code = Modules()
    found += [
        f"another text of the module {module!r}, or of what it imports"
        for module, then in needs["modules"].items()
        if code.text(module) != then
    ]
    return f"The model was saved with {', '.join(found)}." if found else ""


def _unloadable(path: Path, error: Exception, needs: Requirements) -> CrossfoldError:
    if isinstance(error, ModuleNotFoundError) and error.name:
        if version := needs["versions"].get(error.name.partition(".")[0]):
            advice = f"Install version {version} of {error.name.partition('.')[0]}."
        else:
            advice = "Install it or, if it is your own, put its folder on PYTHONPATH."
        return CrossfoldError(
            f"The model needs the module {error.name!r}, which cannot be found.", advice
        )
    changes = _changes(needs)
    advice = f"{changes} {_ADVICE}" if changes else "Delete it, and run the search again."
    return CrossfoldError(f"Cannot load {path} ({type(error).__name__}: {error}).", advice)
