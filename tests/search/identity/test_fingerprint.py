"""Equal things hash alike in any process, and whatever can change a score changes the hash."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from crossfold.search.identity.fingerprint import Fingerprint

FILES = {
    "helper.py": "def scale(x): return x * 2\n",
    "lazy.py": "SIZE = 3\n",
    "config.py": "LIMIT = 5\n",
    "models.py": """
import time
import config, helper
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
LOADED_AT = time.time()
class Mine(DecisionTreeClassifier):
    def fit(self, X, y): return super().fit(helper.scale(X)[: config.LIMIT], y)
def plain(): return DecisionTreeClassifier(max_depth=11)
def with_lambda(): return FunctionTransformer(lambda X: helper.scale(X) + 12)
""",
    "script.py": """
import dataclasses, enum, functools, json
import numpy as np, pandas as pd, scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import f1_score, make_scorer
import config, models
from crossfold.search.identity.fingerprint import Fingerprint
config.LIMIT = 21
OFFSET = 22
class Colour(enum.Enum):
    RED = 23
@dataclasses.dataclass
class Options:
    depth: int = 24
class Local(BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        super().__init__()
        return OFFSET, Colour.RED, Options(), X in {"a", "b", "c", "d"}, 25
def closure(n): return lambda x: x + n
def imports():
    from lazy import SIZE
def ping(): return pong(), 27
def pong(): return ping()
@functools.cache
def cached(): return 28
frame = pd.DataFrame({
    "text": ["a", None], "kind": pd.Categorical(["x", "y29"]), "count": pd.array([1, None]),
    "when": pd.to_datetime(["2020-01-01", None], utc=True), "mixed": [{"p", "q", "r"}, 1.5],
})
things = {
    "imported": models.Mine(), "plain": models.plain(), "lambda": models.with_lambda(),
    "local": Local(), "closure": closure(26), "imports": imports, "ping": ping, "pong": pong,
    "cached": cached, "frame": frame, "sparse": scipy.sparse.csr_array(np.eye(2) * 30),
    "scorer": make_scorer(f1_score, pos_label=31),
}
fingerprint = Fingerprint()
print(json.dumps({name: fingerprint(thing) for name, thing in things.items()}))
""",
}

# The imports are made once, and each folder's script runs in a fork.
RUNNER = """
import os, runpy, sys
import pandas, sklearn.tree, crossfold.search.identity.fingerprint
for folder in sys.argv[1:]:
    if not os.fork():
        sys.path.insert(0, folder)
        runpy.run_path(f"{folder}/script.py", run_name="__main__")
        sys.stdout.flush()
        os._exit(0)
    os.wait()
"""

EDITS = {
    ("x * 2", "x * 3"): {"imported", "lambda"},
    ("SIZE = 3", "SIZE = 4"): {"imports"},
    ("depth=11", "depth=1"): {"plain", "imported", "lambda"},
    ("+ 12", "+ 1"): {"lambda", "imported"},
    ("= 21", "= 1"): {"imported"},
    ("= 22", "= 1"): {"local"},
    ("= 23", "= 1"): {"local"},
    ("= 24", "= 1"): {"local"},
    (", 25", ", 1"): {"local"},
    ("(26)", "(1)"): {"closure"},
    (", 27", ", 1"): {"ping", "pong"},
    ("return 28", "return 1"): {"cached"},
    ("y29", "y"): {"frame"},
    ("* 30", "* 1"): {"sparse"},
    ("=31", "=1"): {"scorer"},
    ("\nLOADED_AT", "\n# A remark.\nLOADED_AT"): set(),
    ("\nOFFSET", "\n# A remark.\nOFFSET"): set(),
}


def hashes(root, edits, hash_seed):
    folders = [root / str(number) for number in range(len(edits))]
    for folder, edit in zip(folders, edits, strict=True):
        folder.mkdir()
        for name, text in FILES.items():
            (folder / name).write_text(text.replace(*edit))
    printed = subprocess.check_output(
        [sys.executable, "-c", RUNNER, *folders], env=os.environ | {"PYTHONHASHSEED": hash_seed}
    )
    return dict(zip(edits, map(json.loads, printed.splitlines()), strict=True))


def test_an_edit_changes_what_it_touches_and_another_process_changes_nothing(tmp_path_factory):
    [original] = hashes(tmp_path_factory.mktemp("original"), [("", "")], "1").values()
    edited = hashes(tmp_path_factory.mktemp("edited"), list(EDITS), "2")
    changed = {e: {n for n in original if found[n] != original[n]} for e, found in edited.items()}
    assert changed == EDITS


def test_a_frame_is_its_content_however_it_was_built():
    at_once = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    by_column = pd.DataFrame({"a": [1.0, 2.0]}).assign(b=[3.0, 4.0])
    assert Fingerprint()(at_once) == Fingerprint()(by_column)
    assert Fingerprint()(at_once) != Fingerprint()(at_once[["b", "a"]])


@pytest.mark.parametrize(
    ("one", "other"),
    [(1, 1.0), (1, True), ([1], (1,)), (np.zeros(2), np.zeros((2, 1))), (np.zeros(2), [0.0, 0.0])],
)
def test_lookalikes_differ(one, other):
    assert Fingerprint()(one) != Fingerprint()(other)
