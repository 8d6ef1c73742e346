"""Keeps a fit within its share of the cores."""

import os

from threadpoolctl import threadpool_limits

# The last is what joblib, and so `n_jobs=-1`, takes for the number of cores.
VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def limit_threads(threads: int, libraries: bool = True) -> None:
    """Limit libraries yet to be loaded, and with `libraries` those loaded already."""
    os.environ.update(dict.fromkeys(VARIABLES, str(threads)))
    if libraries:
        threadpool_limits(threads)
