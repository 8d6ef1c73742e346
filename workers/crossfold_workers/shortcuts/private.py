"""The split that a shortcut is given: each part is copied when the shortcut first reads it."""

from collections.abc import Callable
from typing import Any

from crossfold_workers.copies import PrivateCopies
from crossfold_workers.shortcuts.protocol import Split, WholeData


class _OnDemand:
    """Gives a dataclass the fields that it was made without."""

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_makers", ()):
            raise AttributeError(name)
        return vars(self).setdefault(name, vars(self)["_makers"][name]())


class _Split(_OnDemand, Split):
    """A `Split` whose data is copied on demand."""


class _WholeData(_OnDemand, WholeData):
    """A `WholeData` whose data is copied on demand."""


def private_split(shared: Split, copies: PrivateCopies) -> Split:
    whole = shared.whole
    split: Split = _private(
        _Split,
        shared,
        copies,
        fit_params=lambda: copies.of_params(shared.fit_params),
        whole=lambda: whole and _private(_WholeData, whole, copies, train=whole.train.copy),
    )
    return split


def _private(kind: type, shared: Any, copies: PrivateCopies, **makers: Callable[[], Any]) -> Any:
    makers |= {
        "X": lambda: copies.of(shared.X),
        "y": lambda: copies.of(shared.y),
        "queries": lambda: tuple(map(copies.of, shared.queries)),
    }
    private: Any = object.__new__(kind)
    vars(private).update({k: v for k, v in vars(shared).items() if k not in makers}, _makers=makers)
    return private
