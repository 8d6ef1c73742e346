"""The record of what the defaults did to keep a score honest."""

from typing import Literal, TypedDict

SafeguardKind = Literal["groups", "time", "copies", "left-out"]


class Safeguard(TypedDict):
    """One safe choice that was made because the data would otherwise leak."""

    kind: SafeguardKind
    column: str | None
    """None for copies."""
    reason: str
    """What was found and what was done, in sentences for the user."""
    undo: str
    """The option that reverses it."""
