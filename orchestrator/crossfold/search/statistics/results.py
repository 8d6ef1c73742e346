"""A figure, or the reason why there is none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    method: str


@dataclass(frozen=True)
class Withheld:
    reason: str
