"""Applies a model to a stream of partitions, holding only a few at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits

PARTITION_ROWS = 10_000
SMALL_INPUT_ROWS = 50_000
"""As many as this are predicted sooner than dask-ml is imported."""


def predict_partitions(model: Any, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """`model.predict` turns a frame into a frame. The results come in the order of the input."""
    partitions = (
        batch.iloc[start : start + PARTITION_ROWS]
        for batch in batches
        for start in range(0, len(batch), PARTITION_ROWS)
    )
    done, meta = 0, None
    for partition in partitions:
        if done >= SMALL_INPUT_ROWS:
            yield from _on_all_cores(model, chain([partition], partitions), meta)
            return
        yield (result := model.predict(partition))
        done, meta = done + len(result), result.iloc[:0]


def _on_all_cores(
    model: Any, partitions: Iterator[pd.DataFrame], meta: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    import dask
    import dask.dataframe as dd
    from dask.delayed import delayed
    from dask_ml.wrappers import ParallelPostFit

    parallel, cores = ParallelPostFit(model, predict_meta=meta), joblib.cpu_count()
    # OpenMP's limit belongs to each thread, and that of BLAS to the process.
    pool = ThreadPoolExecutor(cores, initializer=threadpool_limits, initargs=(1, "openmp"))
    with pool, threadpool_limits(1, "blas"):
        while window := list(islice(partitions, 2 * cores)):
            with dask.config.set({"dataframe.convert-string": False}):
                parts = [delayed(partition, traverse=False) for partition in window]
                frame = dd.from_delayed(parts, meta=window[0].iloc[:0], verify_meta=False)
                result = parallel.predict(frame).compute(scheduler="threads", pool=pool)
            yield result
