"""Scripts as people write them work, and their process is left as it was."""

import os
import subprocess
import sys

import pytest

from support.commands import environment

SCRIPT = """
import os, signal, sys, threading, warnings
import dask, distributed, psutil, threadpoolctl
from sklearn import model_selection
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier
from crossfold import GridSearchCV

print("once")
X, y = load_iris(return_X_y=True)

class Mine(DecisionTreeClassifier):
    def fit(self, X, y):
        return super().fit(X[:, :2], y)
    def predict(self, X):
        return super().predict(X[:, :2])

def agrees(estimator, grid):
    scorer = lambda model, X, y: (model.predict(X) == y).mean()
    ours, theirs = (
        search(estimator, grid, scoring=scorer, cv=2).fit(X, y).cv_results_["mean_test_score"]
        for search in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert list(ours) == list(theirs)

def state():
    return {
        "environment": dict(os.environ),
        "path": list(sys.path),
        "handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        # Dask keeps one idle thread for any scheduler that a process has run.
        "threads": [t.name for t in threading.enumerate() if "Offload" not in t.name],
        "pools": threadpoolctl.threadpool_info(),
        "children": psutil.Process().children(),
        "sockets": psutil.Process().net_connections("all"),
        "files": os.listdir(),
        "settings": repr(dask.config.config),
    }

before = state()
for _ in range(2):
    agrees(Mine(random_state=0), {"max_depth": [1, 3]})
    assert not (changed := {k: v for k, v in state().items() if v != before[k]}), changed
try:
    sys.exit(f"There is a default client: {distributed.default_client()}")
except ValueError:
    pass

KMeans(2).fit(X.repeat(10, axis=0))  # A fork of this process would now hang in OpenMP.
agrees(HistGradientBoostingClassifier(max_iter=2), {"max_depth": [1, 2]})
"""

ONE_CORE = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from support.probes import fits_in
from support.searches_on_probes import searched
from support.troublemakers import Greedy
assert searched(Greedy(log="log"), {"value": [1, 2]}, n_jobs=8) == [[1] * 3] * 2
assert len({fit[3] for fit in fits_in("log")}) == 1
"""


def run_script(folder, text):
    (folder / "script.py").write_text(text)
    variables = environment(TMPDIR=str(folder), OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")
    command = [sys.executable, "script.py"]
    done = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_script_with_no_guard_and_classes_of_its_own(tmp_path):
    assert run_script(tmp_path, SCRIPT) == "once\n"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_affinity_bounds_workers_and_threads(tmp_path):
    run_script(tmp_path, ONE_CORE)
