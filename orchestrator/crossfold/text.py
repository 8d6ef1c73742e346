"""Durations as people write them."""

import math
import re

from crossfold.errors import InputError

_UNITS = {"ms": 0.001, "": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PART = r"\s*(\d+\.?\d*|\.\d+)\s*(ms|sec|min|[smhd]|$)"


def seconds(duration: float | str) -> float:
    """The seconds in a number, or text such as `90s`, `2h` or `1h30m`."""
    total = duration
    if isinstance(total, str):
        text = total.strip().lower()
        parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
        total = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if not 0 < total < math.inf:
        raise InputError(
            f"{duration!r} is not a positive duration.", fix="Write it like 90s, 15m or 2h."
        )
    return float(total)


def duration_text(total: float) -> str:
    if total < 60:
        return f"{total:.1f} s" if total < 10 else f"{total:.0f} s"
    hours, minutes = divmod(round(total / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
