"""The common metrics in NumPy, without the validation that dominates a cheap fit."""

from crossfold_workers.scoring.formulas.quick import quick_scorer
from crossfold_workers.scoring.formulas.table import FORMULAS, Formula
from crossfold_workers.scoring.formulas.tally import Tally, Truth

__all__ = ["FORMULAS", "Formula", "Tally", "Truth", "quick_scorer"]
