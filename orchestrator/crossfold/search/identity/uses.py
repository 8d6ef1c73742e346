"""Reads from bytecode which names and modules a function uses."""

import dis
import importlib.util
from contextlib import suppress
from itertools import pairwise
from types import CodeType

from crossfold_workers.content import code_within

_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"}


class Uses:
    """What a piece of code may refer to, with the functions and classes inside it."""

    def __init__(self, code: CodeType, package: str | None) -> None:
        self.names: set[str] = set()
        """Of globals and attributes."""
        self.globals: set[str] = set()
        self.handed_on: set[str] = set()
        """Names used other than before a dot. Any variable of such a module may be read."""
        self.texts: set[str] = set()
        self.imports: set[tuple[str, str]] = set()
        """Modules, or what may be modules, each with the name that it is given."""
        for inner in code_within(code):
            self.names.update(inner.co_names)
            self.texts.update(text for text in inner.co_consts if isinstance(text, str))
            steps = [s for s in dis.get_instructions(inner) if s.opname != "EXTENDED_ARG"]
            for step, following in pairwise(steps):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    self.globals.add(step.argval)
                loads = "LOAD_" in step.opname and step.opname not in ("LOAD_CONST", "LOAD_CLOSURE")
                if loads:
                    names = _names(step)
                    self.handed_on.update(names[:-1] if following.opname in _ATTRIBUTE else names)
            self._read_imports(steps, package)

    def _read_imports(self, steps: list[dis.Instruction], package: str | None) -> None:
        module, unnamed = "", []
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level, taken = steps[at - 2].argval, steps[at - 1].argval
                module = step.argval
                with suppress(ImportError):
                    module = importlib.util.resolve_name("." * level + module, package)
                self.imports.add((module, "*" if taken == ("*",) else ""))
                unnamed = [] if taken else [module, module.partition(".")[0]]
            elif step.opname == "IMPORT_FROM":
                unnamed.append(f"{module}.{step.argval}")
            elif step.opname.startswith("STORE_"):
                self.imports.update((found, name) for found in unnamed for name in _names(step))
                unnamed = []


def _names(step: dis.Instruction) -> list[str]:
    """Since Python 3.13 an instruction may have two."""
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    return [name for name in names if isinstance(name, str)]
