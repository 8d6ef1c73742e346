"""The tools that are compared: the files they need, and the commands that run them."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path
from tempfile import mkdtemp

import generated
from searches import FOLDS, SEED, TARGET, load

REFERENCE = "scikit-learn"
PEERS = (REFERENCE, "dask-ml-threads", "dask-ml-cluster")
OURS = ("library", "cli")
TOOLS = (*PEERS, *OURS)

FEWEST_ROWS = 200
HERE = Path(__file__).parent
DATA, SCRIPT, SPEC = "data.parquet", "script.py", "spec.yaml"


def prepare(name: str, scale: float, folder: Path) -> None:
    """Write a search's data, spec and script, and the modules that those import, into `folder`."""
    _, search = load(name)
    data = {"path": f"sklearn:{search.data}"}
    if search.rows is not None:
        rows = max(round(search.rows * scale), FEWEST_ROWS)
        getattr(generated, search.data)(rows).to_parquet(folder / DATA)
        data = {"path": DATA, "target": TARGET}
    spec = {
        "data": data,
        "cv": {"kind": "stratified-kfold" if search.stratified else "kfold", "n_splits": FOLDS},
        "scoring": search.scoring,
        "seed": SEED,
        "models": {name: {"estimator": f"searches.{name}:estimator", "grid": search.grid}},
    }
    (folder / SPEC).write_text(json.dumps(spec, indent=2))  # JSON is YAML.
    shutil.copytree(HERE / "searches", folder / "searches")
    # Run from here, the script would let other benchmarks shadow modules that the tools import.
    shutil.copy(HERE / SCRIPT, folder)


def command(tool: str, name: str, folder: Path) -> list[str]:
    """What to run in a prepared `folder`."""
    if tool != "cli":
        return [sys.executable, SCRIPT, tool, name, DATA]
    program = str(Path(sysconfig.get_path("scripts"), "crossfold"))
    # A new output folder each time, or a repeat would resume the finished run.
    return [program, "run", SPEC, "--json", "--out", mkdtemp(dir=folder)]
