"""Turns a YAML file into plain values, and remembers the line of each."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from crossfold.errors import InputError
from crossfold.imports import Key

MAX_BYTES = 1_000_000
MAX_DEPTH = 40
MAX_VALUES = 200_000
_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = f"Entries are nested more than {MAX_DEPTH} deep, or an alias refers to itself."
_QUOTE_IT = "Put a value that starts with a symbol in quotes, as in '%d/%m/%Y' or '?'."
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the ``` lines that came along with the pasted text.",
    "escape": "Put a Windows path in single quotes, or write it with forward slashes.",
    "mapping values are not allowed": (
        "Check the indentation, and that each colon above is followed by a plain space (pasted "
        "text may hold no-break ones). Quote text that holds ': '."
    ),
    "cannot start any token": _QUOTE_IT,
    "mapping keys are not allowed": _QUOTE_IT,
    "sequence entries are not allowed": f"Start a list on a line of its own. {_QUOTE_IT}",
    "scanning an alias": _QUOTE_IT,
}
_LOG_RANGE = "{log: [0.001, 100], n: 6}, whose ends are values and not exponents"
_RANGES = {
    **dict.fromkeys(("logspace", "geomspace", "loguniform"), _LOG_RANGE),
    **dict.fromkeys(("linspace", "uniform", "arange"), "{linear: [0, 1], n: 5}"),
    **dict.fromkeys(("range", "randint"), "{integer: [1, 10]}, which includes both ends"),
}
_PYTHON_RANGE = re.compile(rf"\b({'|'.join(_RANGES)})\(\s*[-+.\d]")


def read_document(path: Path) -> tuple[Any, dict[Key, int]]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the spec {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(
            f"A spec may be at most {MAX_BYTES // 10**6} MB.",
            fix="Write long lists as ranges. If this is a data file, name its target with "
            "--target.",
            place=str(path),
        )
    return parse_yaml(content, str(path))


def parse_yaml(content: bytes | str, origin: str) -> tuple[Any, dict[Key, int]]:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(content)
        if root is None:
            return None, {}
        lines = _inspect(root, origin)
        return yaml.constructor.construct_document(root), lines
    except InputError:
        raise
    except MaxDepthExceededError:
        raise InputError(_TOO_DEEP, place=origin) from None
    except MarkedYAMLError as error:
        raise _explained(error, origin) from None
    except YAMLError as error:
        problem = str(error).splitlines()[0]
        raise InputError(
            f"Not readable ({problem}).", fix="Save it as UTF-8 text.", place=origin
        ) from None
    except (ValueError, TypeError, KeyError, AssertionError) as error:
        # What ruamel.yaml lets through for a value that does not fit its tag or directive.
        raise InputError(f"Not valid YAML 1.2: {error}", place=origin) from None


def _inspect(root: Node, origin: str) -> dict[Key, int]:
    """Follows every alias, within the limits, before anything is built from the nodes."""
    lines: dict[Key, int] = {}
    pending: list[tuple[Key, int, Node]] = [((), 1, root)]
    visited = 0
    while pending:
        key, line, node = pending.pop()
        lines[key], place = line, f"{origin}:{line}"
        visited += 1
        if len(key) > MAX_DEPTH:
            raise InputError(_TOO_DEEP, place=place)
        if visited > MAX_VALUES:
            raise InputError(
                f"With any aliases written out, the spec has more than {MAX_VALUES:,} values.",
                fix="Use fewer aliases, or ranges.",
                place=place,
            )
        if isinstance(node, ScalarNode):
            _retag(node)
        for name, at, child in _children(node, origin):
            if key[:1] != ("data",):
                _refuse_python_range(child, f"{origin}:{at}")
            pending.append(((*key, name), at, child))
    return lines


def _refuse_python_range(node: Node, place: str) -> None:
    """Refuses a call such as range(1, 9), before YAML's split at its commas causes other errors."""
    is_plain = isinstance(node, ScalarNode) and node.style is None
    if is_plain and (call := _PYTHON_RANGE.search(node.value)):
        raise InputError(
            f"A spec does not run Python such as {call[1]}(...).",
            fix=f"List the values, or write a range such as {_RANGES[call[1]]}.",
            place=place,
        )


def _retag(node: ScalarNode) -> None:
    if node.value == "None" and node.style is None:
        node.tag = _TAG + "null"
    elif node.tag in (_TAG + "timestamp", _TAG + "value"):  # Types that YAML 1.2 dropped.
        node.tag = _TAG + "str"


def _children(node: Node, origin: str) -> Iterator[tuple[str | int, int, Node]]:
    if isinstance(node, SequenceNode):
        for position, child in enumerate(node.value):
            yield position, child.start_mark.line + 1, child
    elif isinstance(node, MappingNode):
        seen: dict[str, int] = {}
        for name, child in node.value:
            line = name.start_mark.line + 1
            place = f"{origin}:{line}"
            if not isinstance(name, ScalarNode):
                raise InputError("A key must be a name, not a list or mapping.", place=place)
            if not name.value and not name.style:  # What YAML makes of a bare question mark.
                raise InputError("A key has no name.", fix=_QUOTE_IT, place=place)
            if name.value in seen:
                raise InputError(
                    f"{name.value!r} is already set on line {seen[name.value]}.",
                    fix="Keep one of the two.",
                    place=place,
                )
            seen[name.value] = line
            yield name.value, line, child


def _explained(error: MarkedYAMLError, origin: str) -> InputError:
    problem = ", ".join(filter(None, [error.context, error.problem]))
    line = error.problem_mark.line + 1
    if error.context_mark and error.context_mark.line + 1 != line:
        problem += f" (begun on line {error.context_mark.line + 1})"
    # ruamel.yaml tells its errors apart by their text alone.
    hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "")
    return InputError(f"Not valid YAML: {problem}.", fix=hint, place=f"{origin}:{line}")
