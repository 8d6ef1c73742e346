"""Time and peak memory of reading a CSV file, beside pandas.read_csv.

python benchmarks/reading.py              # 100 MB and 1 GB
python benchmarks/reading.py 100 --repeats 1
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

ROWS_A_BLOCK = 20_000
READERS = {
    "crossfold": "load_dataset(DataOptions(path=path, target='target'))",
    "pandas": "pandas.read_csv(path)",
    "dates": "pandas.read_csv(path, parse_dates=['day'])",
}
# Both readers start with the same imports, which are not timed.
# The peak is VmHWM, since ru_maxrss starts from that of the parent process. Linux only.
PROGRAM = """
import json, re, sys, time, fsspec, pandas, psutil
from crossfold.data.load import DataOptions, load_dataset
path, wall, cpu = sys.argv[1], time.perf_counter(), time.process_time()
data = {reader}
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([wall, cpu, peak, len(data)]))
"""


def numeric_block(random: np.random.Generator) -> pd.DataFrame:
    values = random.normal(size=(ROWS_A_BLOCK, 30)).round(6)
    return pd.DataFrame(values).add_prefix("x").assign(target=random.integers(2, size=ROWS_A_BLOCK))


def mixed_block(random: np.random.Generator) -> pd.DataFrame:
    size = ROWS_A_BLOCK
    columns: dict[str, object] = {
        f"amount{n}": random.lognormal(5, 1, size).round(2) for n in range(6)
    }
    columns |= {f"count{n}": random.poisson(50, size) for n in range(3)}
    return pd.DataFrame(columns).assign(
        score=np.where(random.random(size) < 0.1, np.nan, random.random(size).round(4)),
        day=np.datetime64("2020-01-01") + random.integers(2000, size=size),
        city=random.choice(["Lisbon", "Osaka", "Portland, OR", "Nairobi"], size),
        code=[f"order-{n:x}" for n in random.integers(2**40, size=size)],
        target=random.choice(["yes", "no"], size),
    )


def wide_block(random: np.random.Generator) -> pd.DataFrame:
    values = random.normal(size=(50, 10_000)).round(6)
    return pd.DataFrame(values).add_prefix("x").assign(target=random.integers(2, size=50))


BLOCKS = {"numeric": numeric_block, "mixed": mixed_block, "10,000 columns": wide_block}


def write(path: Path, block: pd.DataFrame, megabytes: int) -> None:
    body = block.to_csv(index=False, header=False).encode()
    with path.open("wb") as file:
        file.write(block[:0].to_csv(index=False).encode())
        while file.tell() < megabytes * 1e6:
            file.write(body)


def measure(reader: str, path: Path) -> list[float]:
    command = [sys.executable, "-c", PROGRAM.format(reader=READERS[reader]), str(path)]
    figures: list[float] = json.loads(subprocess.check_output(command))
    return figures


def compare(path: Path, readers: list[str], repeats: int) -> list[str]:
    """The medians of seconds, CPU seconds and peak megabytes: Crossfold's, then pandas'."""
    # Not in turns, since a run's cost depends on the memory that the last one freed.
    runs = [[measure(reader, path) for _ in range(repeats)] for reader in readers]
    wall, cpu, peak, rows = np.median(runs, axis=1).T
    if len(set(rows)) > 1:
        raise click.ClickException(f"The readers found different numbers of rows: {rows}")
    cells = []
    for (ours, theirs, *dated), style in ((wall, ".2f"), (cpu, ".2f"), (peak / 1e6, ".0f")):
        cells += [
            f"{ours:{style}}",
            f"{theirs:{style}}" + "".join(f" ({d:{style}})" for d in dated),
        ]
    return cells


@click.command(help=__doc__)
@click.argument("megabytes", nargs=-1, type=click.IntRange(min=1))
@click.option("--repeats", default=5, help="Runs of each reader; the median is shown.")
def main(megabytes: tuple[int, ...], repeats: int) -> None:
    print("| File | Seconds | With pandas | CPU seconds | With pandas | Peak MB | With pandas |")
    print("|---|---|---|---|---|---|---|")
    for size in megabytes or (100, 1000):
        for kind, make in BLOCKS.items():
            block = make(np.random.default_rng(0))
            readers = [reader for reader in READERS if reader != "dates" or "day" in block]
            with TemporaryDirectory() as folder:
                write(path := Path(folder, "data.csv"), block, size)
                cells = compare(path, readers, repeats)
            print(f"| {size:,} MB, {kind} | {' | '.join(cells)} |", flush=True)
    print("\nIn brackets: pandas with `parse_dates`.")


if __name__ == "__main__":
    main()
