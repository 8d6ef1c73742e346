"""Charts as plain data: SVG paths in a square that the page stretches, and labels to set beside it.

Labels stay HTML text, so they keep their size on a narrow screen and need no font of ours.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

SIDE = 1000
MOST_DOTS = 3000


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    log: bool = False
    categories: Sequence[str] = ()

    @classmethod
    def around(cls, title: str, values: ArrayLike, may_be_log: bool = False) -> "Axis":
        low, high = float(np.min(values)), float(np.max(values))
        if may_be_log and 0 < 30 * low < high:
            room = (high / low) ** 0.06
            return cls(title, low / room, high * room, log=True)
        room = 0.07 * (high - low) if not math.isclose(low, high) else 0.05 * (abs(high) or 1)
        return cls(title, low - room, high + room)

    @classmethod
    def of_categories(cls, title: str, labels: Sequence[str]) -> "Axis":
        return cls(title, -0.5, len(labels) - 0.5, categories=labels)

    def share(self, values: ArrayLike) -> Floats:
        """From 0 to 1. What lies beyond the axis is put on its edge."""
        scale = np.log if self.log else np.asarray
        inside = np.clip(np.asarray(values, float), self.low, self.high)
        shares: Floats = (scale(inside) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return shares

    @property
    def is_crowded(self) -> bool:
        """Whether the categories' labels are too many and long to stand side by side."""
        n = len(self.categories)
        return n > 3 and n * max(map(len, self.categories)) > 32

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """A few round values, each as its place in percent and its label."""
        if self.log:
            first, last = math.ceil(math.log10(self.low)), math.floor(math.log10(self.high))
            values = [10.0**power for power in range(first, last + 1, (last - first) // 5 + 1)]
        else:
            rough = (self.high - self.low) / 5.5
            unit = 10.0 ** math.floor(math.log10(rough))
            step = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times >= rough)
            steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            values = [step * n for n in steps]
        places = (100 * self.share(values)).round(1).tolist()
        return [(place, f"{value:,.7g}") for place, value in zip(places, values, strict=True)]


@dataclass(frozen=True)
class Layer:
    style: str
    """Its CSS classes."""
    path: str
    label: str = ""


@dataclass(frozen=True)
class Plane:
    x: Axis
    y: Axis

    def dots(self, style: str, x: ArrayLike, y: ArrayLike, label: str = "") -> Layer:
        """A dot is a stroke of no length, which stays round however the chart is stretched."""
        points = dict.fromkeys(self._points(x, y, MOST_DOTS))
        crowded = " crowded" * (len(points) > 300)
        return Layer(f"dots {style}{crowded}", "".join(f"M{point}h0" for point in points), label)

    def line(self, style: str, x: ArrayLike, y: ArrayLike, label: str = "") -> Layer:
        return Layer(style, "M" + "L".join(dict.fromkeys(self._points(x, y, SIDE))), label)

    def _points(self, x: ArrayLike, y: ArrayLike, most: int) -> list[str]:
        n = np.size(x)
        kept = np.linspace(0, n - 1, min(n, most)).round().astype(int)
        across = SIDE * self.x.share(np.asarray(x)[kept])
        down = SIDE * (1 - self.y.share(np.asarray(y)[kept]))
        return [f"{a:.0f} {b:.0f}" for a, b in zip(across.tolist(), down.tolist(), strict=True)]


@dataclass(frozen=True)
class Chart:
    title: str
    plane: Plane
    layers: Sequence[Layer]
    caption: str = ""


@dataclass(frozen=True)
class HeatMap:
    title: str
    down: str
    across: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[tuple[str, float]]]
    """Each cell's text, and its shade from 0 to 1."""
    caption: str = ""
