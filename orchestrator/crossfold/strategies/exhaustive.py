"""Every candidate on every fold."""

from collections.abc import Sequence

from crossfold.engine.candidates import Candidate
from crossfold.engine.search import Round, Strategy


def exhaustive(candidates: Sequence[Candidate], folds: Sequence[int]) -> Strategy:
    yield Round(candidates, folds)
