"""How a run's scores depend on its parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossfold.runs.records import CandidateSummary, RunSummary
from crossfold.runs.summary.wording import score_format, value_text

Floats = NDArray[np.float64]

MOST_LEVELS = 10
_BINS = 6
_MOST_WEIGHED = 2000


@dataclass(frozen=True)
class Parameter:
    """The values that some candidates give one parameter, sorted into a few levels."""

    name: str
    labels: list[str]
    levels: NDArray[np.intp]
    """Each candidate's position in `labels`, or -1."""
    numbers: Floats | None
    """Each candidate's value, where there are too many to list."""
    is_ordered: bool
    tops: Floats
    """The best mean at each level."""

    @property
    def effect(self) -> float:
        """How much lower the best mean is at the worst level than at the best one."""
        return float(np.ptp(self.tops))


@dataclass(frozen=True)
class Comparison:
    """Candidates in order of rank, with means that can be compared."""

    candidates: Sequence[CandidateSummary]
    means: Floats
    is_ranked: NDArray[np.bool_]
    places: NDArray[np.intp]
    """Their positions among the candidates of all models."""

    @classmethod
    def of(cls, candidates: Sequence[CandidateSummary], metric: str) -> Self:
        """One that lacks some folds is placed by its gap to the first on the folds that both have.

        Its own mean would say more about how easy those folds were.
        """
        ranked = [each for each in candidates if each["rank"] is not None]
        means, n_ranked = [each["mean"] for each in ranked], len(ranked)
        partial = [e for e in candidates[n_ranked:] if e["status"] in ("dropped", "pending")]
        if ranked and partial:
            table = np.array([each["scores"][metric] for each in [ranked[0], *partial]], float)
            gaps = np.ma.masked_invalid(table[1:] - table[0]).mean(axis=1)
            scored = np.flatnonzero(~np.ma.getmaskarray(gaps))
            ranked += [partial[at] for at in scored]
            means += (means[0] + gaps[scored]).tolist()
        places = np.arange(len(ranked))
        return cls(ranked, np.array(means, float), places < n_ranked, places)

    def by_model(self) -> dict[str, Self]:
        """The winner's model comes first."""
        places: dict[str, list[int]] = {}
        for at, each in enumerate(self.candidates):
            places.setdefault(each["model"], []).append(at)
        return {model: self._only(np.array(own)) for model, own in places.items()}

    def _only(self, own: NDArray[np.intp]) -> Self:
        candidates = [self.candidates[at] for at in own.tolist()]
        return type(self)(candidates, self.means[own], self.is_ranked[own], self.places[own])

    def models(self) -> Parameter:
        return self._parameter("model", [each["model"] for each in self.candidates])

    def parameters(self) -> list[Parameter]:
        """Those that vary, by falling effect."""
        params = [each["params"] for each in self.candidates]
        names = dict.fromkeys(name for each in params for name in each)
        found = (self._parameter(n, [each.get(n, "(unset)") for each in params]) for n in names)
        return sorted((p for p in found if len(p.labels) > 1), key=lambda p: -p.effect)

    def _parameter(self, name: str, values: Sequence[Any]) -> Parameter:
        """Of too many categories, the best are kept."""
        texts = list(map(value_text, values))
        distinct = dict(zip(texts, values, strict=True))
        numeric = sorted((t for t in distinct if _is_number(distinct[t])), key=distinct.__getitem__)
        others = [text for text in distinct if not _is_number(distinct[text])][:MOST_LEVELS]
        n_levels = len(numeric) if len(numeric) <= MOST_LEVELS else _BINS
        parts = np.array_split(np.array(numeric), n_levels or 1)
        groups = [part.tolist() for part in parts if len(part)] + [[text] for text in others]
        level = {text: at for at, group in enumerate(groups) for text in group}
        levels = np.array([level.get(text, -1) for text in texts])
        tops = np.full(len(groups) + 1, -np.inf)  # Level -1 goes to the spare place.
        np.maximum.at(tops, levels, self.means)
        return Parameter(
            name,
            [g[0] if len(g) == 1 else f"{float(g[0]):.3g} to {float(g[-1]):.3g}" for g in groups],
            levels,
            np.array(values, float) if len(numeric) > MOST_LEVELS and not others else None,
            is_ordered=len(numeric) > 1 and others in ([], ["None"]),
            tops=tops[:-1],
        )


def describe_effects(run: RunSummary) -> str:
    """Which mattered most, of the model and its parameters. Empty if none made a difference.

    A large search is judged by its best candidates and an even sample of the rest.
    """
    first, rest = run.candidates[:_MOST_WEIGHED], run.candidates[_MOST_WEIGHED:]
    compared = Comparison.of([*first, *rest[:: len(rest) // _MOST_WEIGHED + 1]], run.metric)
    if not compared.candidates:
        return ""
    winners_model = next(iter(compared.by_model().values()))
    found = [compared.models(), *winners_model.parameters()]
    form = score_format(run)
    effects = [(p.name, form(p.effect)) for p in sorted(found, key=lambda p: -p.effect)[:3]]
    if not (effects := [(name, loss) for name, loss in effects if loss != form(0)]):
        return ""
    (name, loss), *others = effects
    then = " and ".join(f"{name} ({loss})" for name, loss in others)
    return f"{name} mattered most: its worst value costs {loss}." + f" Then {then}." * bool(then)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
