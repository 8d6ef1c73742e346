"""A search on Parquet that is four times the size of the workers' memory caps together.

Linux only, as it reads each worker's peak memory from /proc.
"""

import logging
import math
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import crossfold

WORKERS, TIMES_THE_CAPS = 2, 4
ROWS, WIDTH = 10_000, 100
LOOPBACK = "127.0.0.1:0"

SGD = {
    "estimator": "sklearn.linear_model.SGDClassifier",
    "params": {"loss": "log_loss"},
    "grid": {"alpha": [0.0001, 0.01, 1]},
}
SEARCH = {
    "cv": 3,
    "scoring": ["roc_auc", "accuracy"],
    "models": {"sgd": SGD},
}


def write_parts(folder: Path, n_parts: int) -> None:
    random = np.random.default_rng(0)
    slopes = random.normal(size=WIDTH) / WIDTH**0.5
    for number in range(n_parts):
        X = random.normal(size=(ROWS, WIDTH))
        label = X @ slopes + random.normal(size=ROWS) > 0
        frame = pd.DataFrame(X).add_prefix("x").assign(label=label)
        frame.to_parquet(folder / f"{number}.parquet", compression=None, use_dictionary=False)


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


@click.command(help=__doc__)
@click.option("--cap", default=600, show_default=True, help="Each worker's memory limit, in MB.")
def main(cap: int) -> None:
    n_parts = math.ceil(TIMES_THE_CAPS * WORKERS * cap * 1e6 / (8 * ROWS * WIDTH))
    with (
        TemporaryDirectory() as scratch,
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=cap * 10**6,
            # Dask has this allocator give freed memory back, and cannot tell Arrow's own to.
            env={"ARROW_DEFAULT_MEMORY_POOL": "system"},
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": LOOPBACK},
            worker_dashboard_address=LOOPBACK,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        (folder := Path(scratch, "table")).mkdir()
        write_parts(folder, n_parts)
        stored = sum(file.stat().st_size for file in folder.iterdir())
        data = {"path": str(folder), "target": "label", "stream": True}
        workers, start = client.nthreads(), time.perf_counter()
        run = crossfold.run({"data": data, **SEARCH}, out=Path(scratch, "runs"), client=client)
        seconds, peaks = time.perf_counter() - start, client.run(peak_bytes)
    print(f"Data: {run.summary['data']['rows']:,} rows, {stored / 1e9:.2f} GB in {n_parts} files")
    print(f"Run: {run.status} in {seconds:.0f} s, pairs {run.summary['pairs']}, best {run.best}")
    print(f"Workers' peaks: {[round(peak / 1e6) for peak in peaks.values()]} MB, of {cap} MB each")
    print(f"Workers restarted: {len(workers.keys() - peaks.keys())}")
    print(f"Peak of the driver and scheduler: {peak_bytes() / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
