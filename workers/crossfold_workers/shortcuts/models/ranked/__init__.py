"""Grows scikit-learn's own trees sooner, from columns that are ranked once for a fold.

`columns` ranks them. `compiled` is the Numba code, and `layout` its arrays. `grower` checks that a
tree is one that the code is proved on, and calls it. `loading` decides when that pays, and `refit`
fills a real forest. Only `compiled` imports Numba, and only `loading` imports `compiled`.
"""
