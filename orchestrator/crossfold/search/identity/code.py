"""Follows a function or class to all the variables of the user's modules that it can reach.

The same variables are hashed and sent to the fits, so the two cannot disagree.
"""

import dis
import importlib.util
import logging
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

from crossfold.search.identity.modules import Modules, importable_texts
from crossfold_workers.user_code.content import code_within, digest, home_of, importable
from crossfold_workers.user_code.modules import Source
from crossfold_workers.user_code.variables import (
    Variable,
    VariableDescriber,
    address_of,
    members_of,
    pickle_variable,
)

log = logging.getLogger("crossfold")

_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_IMPORTS_BY_NAME = {"import_module", "__import__"}
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"}
_ABSENT = object()
_READS_ENVIRONMENT = {"environ", "getenv"}
_ANY_MODULE = "?"
_ENVIRONMENT = "$"
"""A lead of code that reads the environment. Before a name, of code that spells a variable's."""


@dataclass
class _Node:
    """A variable or a module, with the addresses and modules that it leads to."""

    content: str | None
    leads_to: set[str] = field(default_factory=set)
    value: Any = _ABSENT
    standalone: bool = True


@dataclass
class _LibraryObject:
    """Stands in a pickle for a library's object, such as its logger, which is not to be copied."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.name,)


class Uses:
    """What a function, and the code inside it, may refer to, as read from its bytecode."""

    def __init__(self, code: CodeType, package: str | None) -> None:
        self.names: set[str] = set()
        """The names of the globals and attributes that it mentions."""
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
                    names = _argument_names(step)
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
                self.imports.update(
                    (found, name) for found in unnamed for name in _argument_names(step)
                )
                unnamed = []


def _argument_names(step: dis.Instruction) -> list[str]:
    """The names that an instruction refers to. Since Python 3.13 it may have two."""
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    return [name for name in names if isinstance(name, str)]


class Code:
    """The code that a search has met so far, each part as it was when first met."""

    def __init__(self) -> None:
        self.modules = Modules()
        self.sources = self.modules.sources
        self.libraries: set[str] = set()
        self.unreadable: set[str] = set()
        self._nodes = {_ENVIRONMENT: _Node(None)}
        self._imported: set[str] = set()
        self._unpacked: list[str] = []
        self._packed: dict[str, Variable] = {}

    def identify(self, definition: Any) -> str:
        """A hash of the variables, texts and library versions that a definition leads to."""
        found: dict[str, str | None] = {}
        waiting = list(self._leads(definition))
        while waiting:
            if (name := waiting.pop()) not in found:
                if name not in self._nodes:
                    self._nodes[name] = self._node(name)
                found[name] = self._nodes[name].content
                waiting += self._nodes[name].leads_to
        if _ENVIRONMENT not in found:  # Then a text such as "TERM" is only a column's name.
            found = {name: found[name] for name in found if not name.startswith(_ENVIRONMENT)}
        return digest(repr(sorted(found.items())))

    def pack(self, also: Iterable[Any] = ()) -> dict[str, Source | Variable]:
        """All that a fit process needs to have the user's code as it is here.

        `also` are definitions that need not have been hashed, such as those in the data.
        """
        for definition in also:
            if not isinstance(definition, ModuleType):  # The function that holds it comes too.
                self.identify(definition)
        while self._unpacked:
            address = self._unpacked.pop()
            self._packed[address] = self._pack(address, self._nodes[address])
        return {**self.sources, **self._packed}

    def imported_variables(self) -> dict[str, str]:
        """The hashes, by address, of the variables that an import inside a function may reach."""
        modules = {name for module in list(self._imported) for name in self.modules.closure(module)}
        return {
            address: node.content
            for address, node in list(self._nodes.items())
            if ":" in address and address.partition(":")[0] in modules
            if node.content and not isinstance(node.value, _LibraryObject)
        }

    def _pack(self, address: str, node: _Node) -> Variable:
        if node.value is _ABSENT:
            return Variable(None)
        try:
            pickled = pickle_variable(address, node.value, self.modules.is_own)
        except Exception as error:
            pickled = None
            log.warning(
                "%s cannot be sent to the fits (%s), so they get it by importing its module. "
                "If you have changed it since the import, fit in this process with n_jobs=1.",
                address.replace(":", "."),
                error,
            )
        members = frozenset(members_of(node.value)) if _defines(address, node.value) else None
        return Variable(node.content, pickled, node.standalone, members)

    def _node(self, name: str) -> _Node:
        if name.startswith(_ENVIRONMENT):
            return _Node(digest(os.environ.get(name[1:], "")))
        if name == _ANY_MODULE:
            self._imported.update(own := [*filter(self.modules.is_own, list(sys.modules))])
            leads = {lead for module in own for lead in self._in_module(module, None, set())}
            return _Node(importable_texts(), leads)
        return self._variable(name) if ":" in name else self._module(name)

    def _module(self, name: str) -> _Node:
        if not self.modules.is_own(name):
            self.libraries.add(name)
        # One that is not imported yet has only its text, which may read the others' variables.
        unimported = name in self.sources and name not in sys.modules
        return _Node(self.modules.meaning(name), set(self._text_leads(name) if unimported else ()))

    def _variable(self, address: str) -> _Node:
        self._unpacked.append(address)
        module, _, path = address.partition(":")
        value: Any = sys.modules.get(module)
        for part in path.split("."):
            value = getattr(value, "__dict__", {}).get(part, _ABSENT)
        if value is _ABSENT:
            return _Node(None, {module})
        if origin := self.modules.library_name(module, value):
            return _Node(origin, {module, origin.partition(":")[0]}, _LibraryObject(origin))
        describer = VariableDescriber(self.modules.is_own)
        node = _Node(describer.content(value), {module, *_environment_leads([value])}, value)
        if isinstance(value, ModuleType) and "." not in path:  # Its user knows what is read of it.
            node.leads_to.add(value.__name__)
        else:
            node.leads_to.update(lead for met in describer.met for lead in self._leads(met))
        node.standalone = not any(
            isinstance(met, ModuleType) or self.modules.is_own(getattr(met, "__module__", ""))
            for met in describer.met
        )
        if _defines(address, value):
            node.leads_to.update(f"{address}.{name}" for name in members_of(value))
        if describer.unreadable:
            self.unreadable.add(f"{module}.{path}")
            node.leads_to.update(self._text_leads(module))  # The import may have to make it.
        return node

    def _leads(self, definition: Any) -> Iterator[str]:
        if isinstance(definition, ModuleType):
            yield from self._in_module(definition.__name__, None, set())
            return
        module = getattr(definition, "__module__", None) or type(definition).__module__
        if importable(definition):
            if not self.modules.is_own(module):
                yield module
                return
            parts = definition.__qualname__.split(".")
            yield from (f"{module}:{parts[0]}", address_of(definition))
        elif not isinstance(definition, FunctionType):
            yield module
        if isinstance(definition, FunctionType):
            yield from self._function_leads(definition)

    def _function_leads(self, function: FunctionType) -> Iterator[str]:
        home, scope = home_of(function), function.__globals__
        if home and not self.modules.is_own(home):
            yield home
            return
        uses = Uses(function.__code__, scope.get("__package__"))
        if home and uses.globals & _READS_ANY_GLOBAL:
            yield from self._in_module(home, None, set())
        for name in uses.globals:
            if home:
                yield from self._address(home, name)
            if isinstance(module := scope.get(name), ModuleType):
                yield from self._in_module(module.__name__, _narrowed(uses, name), set())
        yield from self._import_leads(uses)
        if uses.names & _READS_ENVIRONMENT:
            yield _ENVIRONMENT
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        yield from _environment_leads([*uses.texts, *defaults, *map(scope.get, uses.globals)])
        if uses.names & _IMPORTS_BY_NAME or ("modules" in uses.names and "sys" in uses.globals):
            yield from self._named_module_leads(function, uses)

    def _named_module_leads(self, function: FunctionType, uses: Uses) -> Iterator[str]:
        """The leads of a function that looks a module up by a name, spelt out or computed."""
        names = {text for text in uses.texts if text in sys.modules or self.modules.is_own(text)}
        if "__name__" in uses.globals:
            names.add(function.__module__)
        self._imported.update(names)
        for name in names:
            yield from self._in_module(name, None, set())
        if not names:
            yield _ANY_MODULE

    def _text_leads(self, module: str) -> Iterable[str]:
        code = self.modules.compiled(module)
        return self._import_leads(Uses(code, self.modules.package_of(module))) if code else ()

    def _import_leads(self, uses: Uses) -> Iterator[str]:
        for module, name in uses.imports:
            parent = module.rpartition(".")[0]
            if self.modules.is_own(module) or not (name and parent):
                self._imported.add(module)
                yield from self._in_module(module, _narrowed(uses, name), set())

    def _in_module(self, module: str, uses: Uses | None, seen: set[Any]) -> Iterator[str]:
        """The module and the variables of it that are used: all, if that is not known."""
        yield module
        if (module, uses) in seen or not self.modules.is_own(module) or module not in sys.modules:
            return
        seen.add((module, uses))
        scope = vars(sys.modules[module])
        names = uses.names | {"__getattr__"} if uses else {n for n in scope if n[:2] != "__"}
        for name in names:
            yield from self._address(module, name)
            if isinstance(inner := scope.get(name), ModuleType):
                yield from self._in_module(inner.__name__, uses and _narrowed(uses, name), seen)

    def _address(self, module: str, name: str) -> Iterator[str]:
        """The variable's address, if it exists here or the module's text would make it."""
        scope, text = vars(sys.modules[module]), self.modules.compiled(module)
        if name in ("__name__", "__file__", "__path__", "__spec__", "__loader__", "__builtins__"):
            return
        if name in scope or (text and name in text.co_names):
            yield f"{module}:{name}"


def _environment_leads(values: Iterable[Any]) -> Iterator[str]:
    # Shells set `_` to the last command.
    names = (value for value in values if type(value) is str and value.isidentifier())
    return (_ENVIRONMENT + name for name in names if name != "_" and name in os.environ)


def _narrowed(uses: Uses, name: str) -> Uses | None:
    """`uses`, if it names every variable that is read of the module called `name`."""
    return None if name in uses.handed_on or name == "*" or "__dict__" in uses.names else uses


def _defines(address: str, value: Any) -> bool:
    return isinstance(value, type) and address_of(value) == address
