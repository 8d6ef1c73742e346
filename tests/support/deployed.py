"""The files of deploy/, and a search with data and code of its own to run through them."""

import json
import subprocess
from pathlib import Path

from ruamel.yaml import YAML
from sklearn.datasets import load_iris

from support.commands import write_spec
from support.probes import Probe
from support.searches_on_probes import reference

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"

_MODULE = """
import time
from pathlib import Path

from sklearn.tree import DecisionTreeClassifier


class Tree(DecisionTreeClassifier):
    def fit(self, X, y):
        fits, gate = Path("fits"), Path("gate")
        fits.touch()
        while gate.exists() and len(fits.read_text().split()) >= {allowed}:
            Path("stalled").touch()
            time.sleep(0.05)
        with fits.open("a") as file:
            print(len(X), file=file)
        return super().fit(X, y)
"""
_DEPTHS = range(1, 7)
PAIRS = 3 * len(_DEPTHS)
FITS_BEFORE_GATE = 4


def write_search(folder, **entries):
    """Its fits count themselves in their working folder, and stall while a `gate` is there."""
    folder.mkdir(exist_ok=True)
    load_iris(as_frame=True).frame.to_csv(folder / "iris.csv", index=False)
    (folder / "own_trees.py").write_text(_MODULE.format(allowed=FITS_BEFORE_GATE))
    return write_spec(
        folder,
        data={"path": "iris.csv", "target": "target"},
        cv={"kind": "stratified-kfold", "n_splits": 3},
        scoring=["accuracy"],
        models={"tree": {"estimator": "own_trees:Tree", "grid": {"max_depth": [*_DEPTHS]}}},
        **entries,
    )


def fits_on_folds(folder):
    return (folder / "fits").read_text().split().count("100")


def check_latest(out):
    summary = json.loads((out / "latest" / "summary.json").read_text())
    found = {c["params"]["max_depth"]: c["scores"]["accuracy"] for c in summary["candidates"]}
    assert found == {depth: reference(Probe(depth)) for depth in _DEPTHS}
    return summary


def tls_config(folder):
    """deploy/dask.yaml, with new certificates from deploy/make-certificates."""
    subprocess.run([DEPLOY / "make-certificates", folder], check=True, capture_output=True)
    config = folder / "dask.yaml"
    config.write_text((DEPLOY / "dask.yaml").read_text().replace("/etc/crossfold/tls", str(folder)))
    return config


def compose_services():
    command = ["docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command))["services"]


def kubernetes_container(file, name):
    """The container of the resource called `name`."""
    documents = YAML(typ="safe").load_all(DEPLOY / "kubernetes" / file)
    spec = next(each["spec"] for each in documents if each["metadata"]["name"] == name)
    spec = spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec
    return spec["template"]["spec"]["containers"][0]


def relocated(text, places):
    for old, new in places.items():
        text = text.replace(old, str(new))
    return text
