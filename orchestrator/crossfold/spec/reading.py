"""Reads a spec from a file or a mapping, with the command line's options on top."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from math import prod
from pathlib import Path
from typing import Any

from crossfold.credentials import note_credentials
from crossfold.errors import InputError
from crossfold.imports import Key, import_from
from crossfold.spec.dimensions import check_size, read_dimension
from crossfold.spec.document import parse_yaml, read_document
from crossfold.spec.options import SchemeOptions
from crossfold.spec.schema import EstimatorSpec, Spec, as_list, validate


@dataclass(frozen=True)
class SpecFile:
    """A validated spec, and where it and each of its entries came from."""

    spec: Spec
    path: Path | None
    folder: Path
    """Where the user's own modules are. It is on `sys.path`."""
    lines: Mapping[Key, int | None]
    """None for an entry that came from an option."""

    @property
    def name(self) -> str | None:
        return self.path.stem if self.path else None

    @contextmanager
    def located(self) -> Iterator[None]:
        """Gives an InputError raised inside the file and line of its key, as its `place`."""
        with _located(self.path, self.lines):
            yield


def read_spec(source: Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> SpecFile:
    path = None if isinstance(source, Mapping) else Path(source).expanduser()
    written, found = read_document(path) if path else (source, {})
    if not isinstance(written, Mapping):
        raise InputError(
            "A spec holds `key: value` entries, beginning with `data:`.",
            fix="If this is a data file, name its target with --target.",
            place=str(path),
        )
    folder = path.absolute().parent if path else Path.cwd()
    written = _merge(_anchor(written, folder), _anchor(overrides, Path.cwd()))
    note_credentials(written)
    lines = {**found, **dict.fromkeys(_leaves(overrides))}
    with _located(path, lines):
        spec = validate(Spec, written)
        _check_search(spec)
    import_from(folder)
    return SpecFile(spec, path, folder, lines)


@contextmanager
def _located(path: Path | None, lines: Mapping[Key, int | None]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        known: Key = ()
        for part in error.key:  # Parts that the file lacks, such as implied lists, are skipped.
            if lines.get(known, 1) and (*known, part) in lines:
                known = (*known, part)
        if path and known and lines[known]:
            error.place = error.place or f"{path}:{lines[known]}"
        elif not path and lines and error.section is not None:  # There are only options.
            setting = ".".join(filter(None, [error.section, "KEY=VALUE"]))
            error.fix = f"{error.fix} With no spec file, give a key as --set {setting}.".strip()
            error.section = None
        raise


def _anchor(written: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    anchored = dict(written)
    for name in ("data", "test"):
        section = written.get(name)
        if isinstance(section, Mapping) and isinstance(section.get("path"), str | Path):
            path = str(section["path"])
            if path and "://" not in path and not path.startswith("sklearn:"):
                anchored[name] = {**section, "path": str(folder / _expand_home(path))}
    return anchored


def _expand_home(path: str) -> Path:
    return Path(path).expanduser() if path.startswith(("~/", "~\\")) else Path(path)


def _merge(
    written: Mapping[str, Any], overrides: Mapping[str, Any], key: Key = ()
) -> dict[str, Any]:
    merged = dict(written)
    for name, new in overrides.items():
        old, at = merged.get(name), (*key, name)
        if at in (("cv",), ("nested",)) and type(old) in (str, int):
            old = SchemeOptions.model_validate(old).model_dump(exclude_unset=True)
        if at == ("search",) and isinstance(old, str):
            old = {"kind": old}
        if at in (("data", "drop"), ("data", "keep")) and old is not None:
            # Replacing `drop` would let back in a column that the spec keeps from leaking.
            merged[name] = [*as_list(old), *as_list(new)]
        elif isinstance(old, Mapping) and isinstance(new, Mapping) and _same_kind(old, new):
            merged[name] = _merge(old, new, at)
        else:
            merged[name] = new
    return merged


def _same_kind(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether two sections may be merged: one splitter's options mean nothing to another."""
    return "kind" not in old or "kind" not in new or bool(old["kind"] == new["kind"])


def _leaves(mapping: Mapping[str, Any], key: Key = ()) -> Iterator[Key]:
    for name, value in mapping.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, (*key, name))
        else:
            yield (*key, name)


def _check_search(spec: Spec) -> None:
    """Refuses what needs neither the data nor scikit-learn to be found wrong."""
    if spec.select == "one-standard-error" and not spec.simplest:
        raise InputError(
            "one-standard-error needs to know what is simple.",
            ("select",),
            fix="Add, for example, `simplest: [max_depth, -C]`: lower is simpler, or higher after "
            "a minus sign.",
            section="",
        )
    counts = {name: _count(model, ("models", name)) for name, model in spec.models.items()}
    n_folds = _least_folds(spec.cv) * _least_folds(spec.nested)
    if spec.search.draws:
        check_size(spec.search.draws, n_folds, ("search", "n_iter"))
    elif spec.grid:
        check_size(_count_grid(spec.grid, ("grid",)), n_folds, ("grid",))
    elif counts := {name: n for name, n in counts.items() if name in (spec.only or counts)}:
        check_size(sum(counts.values()), n_folds, ("models", max(counts, key=counts.__getitem__)))


def _least_folds(scheme: SchemeOptions | None) -> int:
    arguments = scheme.arguments if scheme else {}
    counts = (arguments.get(name) for name in ("n_splits", "n_repeats"))
    return prod(count for count in counts if isinstance(count, int) and count > 0)


def _count(model: EstimatorSpec, key: Key) -> int:
    steps = prod(
        sum(_count(step, (*key, "steps", name, at)) for at, step in enumerate(alternatives))
        for name, alternatives in model.steps.items()
    )
    grids = sum(_count_grid(grid, (*key, "grid", at)) for at, grid in enumerate(model.grid))
    return steps * max(grids, 1)


def _count_grid(grid: Mapping[str, Any], key: Key) -> int:
    return prod(read_dimension(entry, (*key, name)).size or 1 for name, entry in grid.items())


def overrides_from_options(
    *,
    path: str | None = None,
    target: str | None = None,
    model: Sequence[str] = (),
    param: Sequence[str] = (),
    cv: str | None = None,
    folds: int | None = None,
    scoring: Sequence[str] = (),
    groups: str | None = None,
    time: str | None = None,
    drop: Sequence[str] = (),
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """The `overrides` of `read_spec`. Repeatable options also take names joined by commas."""
    data = {"path": path, "target": target, "groups": groups, "time": time, "drop": _split(drop)}
    named = _not_empty(
        {
            "data": _not_empty(data),
            "cv": _not_empty({"kind": cv, "n_splits": folds}),
            "scoring": _split(scoring),
            "only": _split(model),
            "grid": _read_params(param),
        }
    )
    return reduce(_merge, [*map(_read_setting, settings), named])


def _read_setting(option: str) -> dict[str, Any]:
    key, _, text = (part.strip() for part in option.partition("="))
    if not text or not all(key.split(".")):
        raise InputError(f"--set takes KEY=VALUE, as in data.task=regression, not {option!r}.")
    # Marks such as , | ? and %d/%m/%Y are meant as text, though YAML would want them quoted.
    is_yaml = re.match(r"""[\w\[{"']|[-+.]+\d""", text)
    value: Any = parse_yaml(text, f"--set {key}")[0] if is_yaml else text
    for name in reversed(key.split(".")):
        value = {name: value}
    return dict(value)


def _not_empty(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if value not in (None, [], {})}


def _split(options: Sequence[str]) -> list[str]:
    options = [options] if isinstance(options, str) else options
    return [name.strip() for option in options for name in option.split(",") if name.strip()]


def _read_params(options: Sequence[str]) -> dict[str, Any]:
    grid: dict[str, Any] = {}
    for option in options:
        name, _, text = (part.strip() for part in option.partition("="))
        if not name or not text:
            raise InputError(f"--param takes NAME=A,B, as in max_depth=5,10, not {option!r}.")
        if name in grid:
            raise InputError(f"--param {name} is given twice.", fix=f"Join its values: {name}=A,B.")
        text = text.replace("(", "[").replace(")", "]")
        values, _ = parse_yaml(f"[{text}]", f"--param {name}")
        grid[name] = values[0] if text.startswith("{") and len(values) == 1 else values
    return grid
