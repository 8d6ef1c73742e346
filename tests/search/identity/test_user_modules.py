"""What is hashed, what the fits run and what the driver has are the same."""

import importlib
import sys
import warnings

import dask.array as da
import pytest
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier

import crossfold
from crossfold.imports import user_file
from crossfold.search.identity.fingerprint import Fingerprint
from support.probes import Probe
from support.searches_on_probes import searched

FILES = {
    "own_config.py": "THRESHOLD = 1\nHIDDEN = 1\nLATE = 1\nBY_NAME = 1\nFAR = 1\n",
    "own_unimported.py": "import own_config\ndef far(): return own_config.FAR\n",
    "own_package/__init__.py": "",
    "own_package/inner.py": "DEPTH = 1\ndef deep(): return DEPTH\ndef patched(): return 1\n",
    "own_package/outer.py": "def shallow():\n    from . import inner\n    return inner.deep()\n",
    "own_scores.py": """
import dataclasses, enum, functools, logging, os, re
from os import environ
from numpy.random import rand
import numpy as np, pandas as pd
import own_config, own_package.inner, own_package.outer

log, WORD, MISSING = logging.getLogger(__name__), re.compile("a+"), object()
SERIES, ARRAY, TABLE, _PRIVATE = pd.Series([1.0]), np.ones(2), {"a": [1]}, 1
DEFAULT = 1
class Colour(enum.Enum):
    RED = 1
class First:
    def inherited(self): return 1
class Second:
    def inherited(self): return 2
@dataclasses.dataclass
class Options(First):
    depth: int = 1
    weight = 1
    def method(self): return super().inherited() * 1
    @staticmethod
    def static(): return 1
    @functools.cached_property
    def lazy(self): return 1
OPTIONS = Options()
def times(a, b): return a * b
PARTIAL = functools.partial(times, b=1)
def defaulted(value=DEFAULT, marker=MISSING): return value if marker is MISSING else -1
@functools.cache
def cached(): return 1
def late():
    import own_config as settings
    from own_unimported import far
    return settings.LATE * far()
def score(model, X, y):
    log.debug("%s %s %s", WORD, rand(), environ.get("HOME"))
    parts = [
        own_config.THRESHOLD, SERIES[0], ARRAY[0], TABLE["a"][0], _PRIVATE, Colour.RED.value,
        Options().weight, Options().method(), Options.static(), Options().lazy, Options().depth,
        OPTIONS.depth, PARTIAL(1), defaulted(), cached.__wrapped__(), late(),
        own_package.outer.shallow(), own_package.inner.patched(),
    ]
    return float(sum(number * part for number, part in enumerate(parts, 1)))
@functools.singledispatch
def weigh(thing): return 0
@weigh.register
def _(thing: int): return own_config.THRESHOLD
class Row:
    def size(self): return weigh(0)
def computed(model, X, y): return __import__("own_" + X).THRESHOLD
def by_name(model, X, y): return getattr(own_config, "BY_" + "NAME".upper())
def fails(model, X, y): raise ValueError("on this very line")
""",
}
TEXT = FILES["own_scores.py"]


@pytest.fixture(autouse=True)
def _forget_modules(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def module(tmp_path):
    write(tmp_path, FILES)
    sys.path.insert(0, str(tmp_path))
    return importlib.import_module("own_scores")


def score_by(scoring, n_jobs=2, **options):
    return searched(Probe(), {"value": [1]}, scoring=scoring, n_jobs=n_jobs, **options)[0][0]


CHANGES = [
    "own_config.THRESHOLD = 2",
    "SERIES[0] = 2",
    "ARRAY[0] = 2",
    "TABLE['a'][0] = 2",
    "_PRIVATE = 2",
    "Options.weight = 2",
    "Options.static = staticmethod(lambda: 2)",
    "First.inherited = lambda self: 3",
    "OPTIONS.depth = 2",
    "PARTIAL.keywords['b'] = 2",
    "defaulted.__defaults__ = (2, MISSING)",
    "own_config.LATE = 2",
    "own_config.FAR = 2",
    "own_package.inner.DEPTH = 2",
    "own_package.inner.patched = lambda: 2",
]


def test_each_change_in_memory_changes_the_hash_and_reaches_the_fits(module, tmp_path):
    hashes = [Fingerprint()(module.score)]
    assert hashes == [Fingerprint()(module.score)]
    module.own_config.HIDDEN = 2
    assert hashes == [Fingerprint()(module.score)]
    assert score_by(module.score, out=tmp_path) == 171
    for change in CHANGES:
        exec(change, vars(module))
        hashes.append(Fingerprint()(module.score))
    assert len(set(hashes)) == len(hashes)
    assert score_by(module.score, out=tmp_path) == module.score(None, None, None)


def test_a_module_that_is_handed_on_counts_as_a_whole(module, tmp_path):
    before = Fingerprint()(module.by_name)
    module.own_config.BY_NAME = 2
    assert Fingerprint()(module.by_name) != before
    assert score_by(module.by_name) == 2


def test_a_computed_import_counts_as_all_of_the_users_modules(module, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name[:4] != "own_" and user_file(name)]:
        monkeypatch.delitem(sys.modules, name)  # The tests' own.
    hashes = [Fingerprint()(module.computed)]
    assert hashes == [Fingerprint()(module.computed)]
    module.own_config.THRESHOLD = 2
    hashes.append(Fingerprint()(module.computed))
    write(tmp_path, {"own_package/plugin.py": "THRESHOLD = 3"})
    assert len({*hashes, Fingerprint()(module.computed)}) == 3


RESOURCES = """
import functools, os, threading, types
from rich.console import Console
CONSOLE, LOCK, LEVEL, NAME = Console(stderr=True), threading.Lock(), 1, "OWN_LIMIT"
TOOLS = types.SimpleNamespace(log=open(__file__ + ".log", "a"), bonus=1)
def logs(model, X, y):
    with LOCK:
        CONSOLE.print(end="")
        print("scored", file=TOOLS.log, flush=True)
    return TOOLS.bonus
@functools.cache
def level(*given, **named): return LEVEL
@functools.lru_cache(8, typed=True)
def bounded(*given, **named): return LEVEL
def remembers(model, X, y):
    return sum(f() + f(1) + f((1, 2), "a") + f(1, a=2, b=3) + f(a=2) for f in (level, bounded))
def setting(name): return float(os.environ[name])
def limited(model, X, y): return setting(NAME) + setting("OWN_BONUS")
"""


@pytest.fixture
def resources(tmp_path):
    write(tmp_path, {"own_resources.py": RESOURCES})
    sys.path.insert(0, str(tmp_path))
    module = importlib.import_module("own_resources")
    with module.TOOLS.log:
        yield module


def test_a_console_a_lock_and_a_log_do_not_stop_reuse(resources, tmp_path, caplog):
    resources.TOOLS.bonus = 2
    assert [score_by(resources.logs, out=tmp_path) for _ in range(2)] == [2, 2]
    assert (tmp_path / "own_resources.py.log").read_text() == "scored\n" * 3
    assert "cannot" not in caplog.text


def test_what_a_cache_holds_is_hashed_and_reaches_the_fits(resources, tmp_path):
    for level in (2, 3):
        resources.level.cache_clear()
        resources.bounded.cache_clear()
        resources.LEVEL = level
        resources.remembers(None, None, None)
        resources.LEVEL = 0
        assert score_by(resources.remembers, out=tmp_path) == 10 * level


def test_the_environment_variables_that_code_names_are_hashed(resources, monkeypatch):
    hashes = []
    for name in ("OWN_OTHER", "OWN_LIMIT", "OWN_BONUS"):
        for value in "12":
            monkeypatch.setenv(name, value)
            hashes.append(Fingerprint()(resources.limited))
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 5


def test_an_attribute_is_not_the_scripts_variable_of_that_name():
    script = {"__name__": "__main__", "limit": 1}
    exec("def score(self): return self.model + limit", script)
    before = Fingerprint()(script["score"])
    script["model"] = 1
    assert Fingerprint()(script["score"]) == before
    script["limit"] = 2
    assert Fingerprint()(script["score"]) != before


def test_code_that_only_the_data_holds_is_the_drivers_too(module):
    assert Fingerprint()(module.Row) == Fingerprint()(module.Row)
    module.own_config.THRESHOLD = 2
    data = ([module.Row()] * 6, [0, 1] * 3)
    scores = searched(DummyClassifier(), {}, data, scoring=lambda _, X, y: X[0].size(), n_jobs=2)
    assert scores == [[2, 2, 2]]


def test_a_scripts_function_sees_a_modules_variable(module, tmp_path):
    script = {"__name__": "__main__", "config": module.own_config}
    exec("def score(model, X, y): return config.THRESHOLD", script)
    assert score_by(script["score"], out=tmp_path, n_jobs=1) == 1
    module.own_config.THRESHOLD = 2
    assert score_by(script["score"], out=tmp_path) == 2


EDITED = (
    TEXT.replace("= 1\n", "= 5\n")
    .replace("return 1", "return 5")
    .replace("Options(First)", "Options(Second)")
)


@pytest.mark.parametrize(
    "text",
    [
        EDITED,
        TEXT.replace("    weight = 1", "    weight = 1\n    __getattribute__ = lambda *_: 0")
        + "sum = max",
        "def (",
    ],
    ids=["other values", "more names", "broken"],
)
def test_an_edit_on_disk_does_not_reach_the_fits(module, tmp_path, text):
    (tmp_path / "own_scores.py").write_text(text)
    assert score_by(module.score) == 171


def test_a_reload_does(module, tmp_path):
    (tmp_path / "own_scores.py").write_text(EDITED)
    assert score_by(module.score, out=tmp_path, n_jobs=1) == 171
    score = importlib.reload(module).score
    assert score_by(score, out=tmp_path) == score(None, None, None) != 171


def test_a_traceback_quotes_the_source(module):
    with warnings.catch_warnings(record=True, action="always") as caught:
        score_by(module.fails)
    assert any('raise ValueError("on this very line")' in str(each.message) for each in caught)


STREAMED = """
from sklearn.base import BaseEstimator, RegressorMixin
LEVEL = 1
class Level(RegressorMixin, BaseEstimator):
    def partial_fit(self, X, y):
        self.level_ = LEVEL
        return self
    fit = partial_fit
    def predict(self, X): return X[:, 0] + self.level_
"""


def test_a_streamed_search_leaves_the_users_class_as_it_was(tmp_path):
    write(tmp_path, {"own_level.py": STREAMED})
    sys.path.insert(0, str(tmp_path))
    module = importlib.import_module("own_level")
    X, y = da.zeros((40, 1), chunks=10), da.zeros(40, chunks=10)
    search = crossfold.GridSearchCV(module.Level(), {}, cv=2, scoring="neg_mean_absolute_error")
    for level in (2, 3):
        module.LEVEL = level
        assert search.fit(X, y).best_score_ == -level


UNPICKLABLE = """
import sqlite3, threading
class Settings:
    def __init__(self): self.lock, self.bonus = threading.Lock(), 1
SETTINGS, CONNECTION = Settings(), sqlite3.connect(":memory:")
def score(model, X, y):
    with SETTINGS.lock:
        return SETTINGS.bonus + CONNECTION.execute("PRAGMA user_version").fetchone()[0]
"""


def test_what_cannot_be_pickled_works_and_is_not_reused(tmp_path, caplog):
    write(tmp_path, {"own_locked.py": UNPICKLABLE})
    sys.path.insert(0, str(tmp_path))
    module = importlib.import_module("own_locked")
    module.SETTINGS.bonus = 2
    assert score_by(module.score, out=tmp_path) == 2
    assert "own_locked.CONNECTION cannot be sent" in caplog.text
    assert "own_locked.CONNECTION, which cannot be compared" in caplog.text
    module.CONNECTION.execute("PRAGMA user_version = 10")
    assert score_by(module.score, out=tmp_path, n_jobs=1) == 12
    module.CONNECTION.close()


CONSTANT = """
from sklearn.dummy import DummyClassifier
import own_parts.label
class Mine(DummyClassifier):
    def predict(self, X): return super().predict(X) * 0 + own_parts.label.LABEL
"""


def test_specs_in_two_folders_each_get_their_own_modules(tmp_path):
    spec = "data: {path: 'sklearn:iris'}\nmodels: ['own_mine:Mine']\n"
    for label in (0, 1):
        files = {"own_mine.py": CONSTANT, "own_parts/label.py": f"LABEL = {label}", "s.yaml": spec}
        write(tmp_path / str(label), files)
    for label in (0, 1):
        crossfold.run(tmp_path / f"{label}/s.yaml", out=tmp_path / f"{label}/runs", n_jobs=1)
    models = [crossfold.load(tmp_path / f"{label}/runs").model for label in (0, 1)]
    X = load_iris(as_frame=True).data
    first, second = (set(model.predict(X)) for model in models)
    assert len(first) == len(second) == 1
    assert first != second
