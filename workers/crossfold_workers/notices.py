"""Carries the caller's warning filters to the fits, and their warnings back."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from crossfold_workers.messages import Notice

Filter = tuple[Any, str, str, str, int]


def current_filters() -> list[Filter]:
    """The filters in force, with categories by name so that sending them imports nothing."""
    return [
        (action, _pattern(message), _name(category), _pattern(module), line)
        for action, message, category, module, line in warnings.filters
    ]


def raising(filters: Sequence[Filter]) -> list[Filter]:
    """The filters that decide which warnings are raised, and so can change a result."""
    last = max((at for at, (action, *_) in enumerate(filters) if action == "error"), default=-1)
    return [(each[0] == "error", *each[1:]) for each in filters[: last + 1]]


def category_named(name: str) -> type[Warning] | None:
    module, _, attribute = name.rpartition(".")
    category = getattr(sys.modules.get(module), attribute, None)
    return category if isinstance(category, type) and issubclass(category, Warning) else None


@contextmanager
def recording(filters: Sequence[Filter]) -> Iterator[Callable[[], tuple[Notice, ...]]]:
    """Record warnings. The function given takes those recorded since its last call."""
    with warnings.catch_warnings(record=True) as log:
        warnings.resetwarnings()
        for action, message, name, module, line in filters:
            if category := category_named(name):
                # Every pair keeps its own warnings; the driver shows each cause once.
                kept: Any = action if action in ("ignore", "error") else "always"
                warnings.filterwarnings(kept, message, category, module, line, append=True)
        warnings.simplefilter("always", append=True)

        def take() -> tuple[Notice, ...]:
            notices = dict.fromkeys(Notice(_name(w.category), str(w.message)) for w in log)
            log.clear()
            return tuple(notices)

        yield take


def _name(category: Any) -> str:
    return f"{category.__module__}.{category.__name__}"


def _pattern(matcher: re.Pattern[str] | str | None) -> str:
    if isinstance(matcher, str):
        return re.escape(matcher) + r"\Z"
    return matcher.pattern if matcher else ""
