"""Charts as plain data: SVG paths in a square that the page stretches, and labels to set beside it.

Labels stay HTML text, so they keep their size on a narrow screen and need no font of ours.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossfold.runs.summary.effects import Floats
from crossfold.runs.summary.wording import NumberFormat

SIDE = 1000
MOST_DOTS = 3000


def sample(n: int, most: int) -> NDArray[np.intp]:
    """Evenly spaced positions among `n`, with the first and the last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)


@dataclass(frozen=True)
class Axis:
    """One direction of a chart, over a range of numbers or over categories."""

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
            powers = range(first, last + 1, (last - first) // 5 + 1)
            values, is_plain = [10.0**power for power in powers], first >= -4 and last <= 5
            labels = [f"{10.0**n:,g}" if is_plain else f"1e{n}" for n in powers]
        else:
            rough = (self.high - self.low) / 5.5
            unit = 10.0 ** math.floor(math.log10(rough))
            step = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times >= rough)
            steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            values = [step * n for n in steps]
            labels = list(map(NumberFormat.around(1.01 * step, digits=1), values))
        return list(zip((100 * self.share(values)).round(1).tolist(), labels, strict=True))

    @property
    def label_width(self) -> int:
        """The characters in the longest label of a tick."""
        return max((len(label) for _, label in self.ticks), default=0)


@dataclass(frozen=True)
class Layer:
    """One SVG path of a chart."""

    style: str
    """Its CSS classes."""
    path: str
    label: str = ""
    names: Sequence[str] = ()
    """What each of its dots stands for."""


@dataclass(frozen=True)
class Plane:
    """Two axes, which turn values into layers."""

    x: Axis
    y: Axis

    def dots(
        self, style: str, x: ArrayLike, y: ArrayLike, names: Sequence[str], label: str = ""
    ) -> Layer:
        """A dot is a stroke of no length, which stays round however the chart is stretched."""
        path = "".join(f"M{point}h0" for point in self._points(x, y))
        return Layer(f"dots {style}{' crowded' * (len(names) > 300)}", path, label, names)

    def bars(self, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> Layer:
        ends = zip(self._points(x, low), self._points(x, high), strict=True)
        return Layer(style, "".join(f"M{start}L{end}" for start, end in ends))

    def line(self, style: str, x: ArrayLike, y: ArrayLike, label: str = "") -> Layer:
        return Layer(style, "M" + "L".join(dict.fromkeys(self._points(x, y))), label)

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        across, down = SIDE * self.x.share(x), SIDE * (1 - self.y.share(y))
        return [f"{a:.0f} {b:.0f}" for a, b in zip(across.tolist(), down.tolist(), strict=True)]


@dataclass(frozen=True)
class Chart:
    """Layers on a plane, with a title and a caption."""

    title: str
    plane: Plane
    layers: Sequence[Layer]
    caption: str = ""


@dataclass(frozen=True)
class HeatMap:
    """A table of shaded cells."""

    title: str
    down: str
    across: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[tuple[str, float]]]
    """Each cell's text, and its shade from 0 to 1."""
    caption: str = ""
