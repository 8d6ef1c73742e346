"""Turns the command line's options into entries of a spec."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from crossfold.errors import InputError
from crossfold.spec.document import parse_yaml
from crossfold.spec.reading import merge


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
    named = _given(
        {
            "data": _given(data),
            "cv": _given({"kind": cv, "n_splits": folds}),
            "scoring": _split(scoring),
            "only": _split(model),
            "grid": _read_params(param),
        }
    )
    return reduce(merge, [*map(_read_setting, settings), named])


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


def _given(entries: Mapping[str, Any]) -> dict[str, Any]:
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
