import subprocess
import sys
from pathlib import Path

import pytest

from crossfold.errors import InputError
from crossfold.imports import import_object
from crossfold.models.building import build_search
from crossfold.spec.dimensions import check_size
from crossfold.spec.reading import overrides_from_options, read_spec
from support.specs import numeric

DATA = "data: {path: table.csv, target: y}\n"
HUGE_GRID = "models:\n  SVC:\n    grid:\n" + "".join(
    f"      {name}: {{linear: [1, 2], n: 1000}}\n" for name in ("C", "gamma", "tol", "coef0")
)
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}, *a{i}]\n" for i in range(30)
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def read(text, encoding="utf-8", **options):
        (tmp_path / "s.yaml").write_text(text, encoding=encoding)
        return read_spec(tmp_path / "s.yaml", overrides_from_options(**options))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scalars_follow_yaml_1_2(read, encoding):
    file = read(DATA + "grid: {a: [1e-3, no, None, 'None', 2020-01-01, é]}", encoding)
    assert file.spec.grid["a"] == [0.001, "no", None, "None", "2020-01-01", "é"]
    assert file.name == "s"


def test_a_column_may_be_named_like_a_call(read):
    assert read("data: {path: a.csv, target: range(0-9)}").spec.data.target == "range(0-9)"


def test_short_forms(read):
    spec = read(DATA + "scoring: f1\nsearch: random\nmodels: [forest, SVC]\ncv:\n").spec
    assert (spec.scoring, spec.search.kind, spec.cv) == (("f1",), "random", None)
    assert list(spec.models) == ["forest", "SVC"]


def test_merge_keys_may_be_overridden(read):
    text = "models:\n  a: &a {estimator: SVC, params: {C: 1}}\n  b: {<<: *a, params: {C: 2}}"
    model = read(DATA + text).spec.models["b"]
    assert (model.estimator, model.params) == ("SVC", {"C": 2})


def test_paths_and_modules_are_beside_the_spec(read, tmp_path):
    (tmp_path / "beside_the_spec.py").write_text("answer = 42")
    spec = read(DATA + "test: {path: ~/test.csv}").spec
    assert spec.data.path == str(tmp_path / "table.csv")
    assert spec.test.path == str(Path.home() / "test.csv")
    assert import_object("beside_the_spec:answer", ()) == 42
    for path in ("sklearn:wine", "memory://tables/a.csv"):
        assert read(f"data: {{path: '{path}'}}").spec.data.path == path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "scorring: f1", r"s.yaml:2: Unknown key 'scorring'. Did you mean 'scoring'"),
        ("data:\n  pth: a.csv", r":2: Unknown key 'pth'. Did you mean 'path'"),
        (DATA + "models:\n  m:\n    steps:\n      s:\n        grd: {}", r":6: .*mean 'grid'"),
        (DATA + "seed: 1\nseed: 2", r":3: 'seed' is already set on line 2"),
        (DATA + "seed: -1", r":2: seed: .*not -1"),
        (DATA + "search: {kind: randm}", r":2: .*Did you mean 'random'"),
        (DATA + "search: {n_iter: 5}", r":2: .*set kind: random"),
        (DATA + "search: {kind:random}", r":2: .*space after the colon"),
        (DATA + "select: one-standard-error", r":2: .*simplest"),
        (DATA + "test: {size: 2.5}", r":2: test.size: give a share"),
        (DATA + "cv:\n\tkind: kfold", r":3: .*spaces, not tabs"),
        (DATA + "seed: !!python/name:os.getcwd", r":2: Not valid YAML"),
        (DATA + "models:\n  SVC:\n    grid:\n      C: 1, 10", r":5: .*\[1, 10\]"),
        (DATA + "grid: {C: {log: [-3, 2], n: 6}}", r":2: .*not their exponents"),
        (DATA + "grid: {C: {logg: [1, 2]}}", r":2: .*Did you mean 'log'"),
        (DATA + "grid: {C: []}", r":2: .*empty"),
        (DATA + "models:\n  SVC:\n    param_grid: {C: [1]}", r":4: .*Did you mean 'grid'"),
        (DATA + "grid:\n  C: np.logspace(-3, 2, 6)", r":3: .*\{log: "),
        (DATA + "grid: {C: np.logspace(-3, 3, 3), gamma: [1]}", r":2: .*\{log: "),
        (DATA + "grid: {max_depth: [range(1, 5)]}", r":2: .*\{integer: "),
        ("data:\n  date_format: %d/%m/%Y", r":2: .*in quotes"),
        ("data:\n  missing: ?", r":2: .*in quotes"),
        ("data:\n  missing: [NA, ?]", r":2: .*in quotes"),
        ("seed: 1", "needs the key 'data'"),
        ("a,b\n1,2", "--target"),
        ("", "beginning with `data:`"),
        pytest.param(DATA + HUGE_GRID, r":3: .*1,000,000,000,000 candidates", id="grid"),
        (DATA + "grid: {C: {log: [1, 2], n: 1e9}}", "1,000,000,000 candidates"),
        (DATA + "search: {kind: random, n_iter: 1000000000}", "1,000,000,000 candidates"),
        pytest.param(ALIAS_BOMB, "Use fewer aliases", id="aliases"),
        ("a: &a [*a]", "refers to itself"),
        pytest.param("a: " + "[" * 50_000, "nested more than", id="depth"),
        pytest.param("#" * 2_000_000, "at most 1 MB", id="size"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_pairs_are_limited():
    check_size(1_000_000, 10)
    with pytest.raises(InputError, match="10,000,000 pairs"):
        check_size(1_000_000, 11)


def test_a_random_search_samples_a_huge_grid(read):
    spec = read(DATA + "search: {kind: random, n_iter: 7}\n" + HUGE_GRID).spec
    assert len(build_search(spec, numeric()).candidates()) == 7


def test_reading_imports_nothing_heavy():
    code = "import sys, crossfold.spec.reading; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_later_errors_get_their_line_once(read):
    steps = "models:\n  m:\n    steps:\n      model:\n        estimator: SVC\n        grid:\n"
    file = read(DATA + steps + "          C: [1]\n          gama: [1]")
    with pytest.raises(InputError, match=r"yaml:9: SVC") as caught, file.located(), file.located():
        build_search(file.spec, numeric())
    assert str(caught.value).count("s.yaml") == 1


def test_errors_in_options_get_no_line(read):
    file = read(DATA + "scoring: [f1]", scoring=["f2"])
    with pytest.raises(InputError, match=r"^bad$"), file.located():
        raise InputError("bad", ("scoring", 0))


def test_options_go_on_top_of_the_spec(read):
    text = "data: {path: a.csv, target: y, drop: leak}\ncv: group-kfold"
    spec = read(text, target="z", drop=["a,b"], folds=3, param=["n=(1,2),None,1e-3,x"]).spec
    assert (spec.data.target, spec.data.drop) == ("z", ("leak", "a", "b"))
    assert (spec.cv.kind, spec.cv.arguments) == ("group-kfold", {"n_splits": 3})
    assert spec.grid == {"n": [[1, 2], None, 0.001, "x"]}
    assert read(DATA + "cv: {kind: time-series, gap: 2}", cv="kfold").spec.cv.arguments == {}


@pytest.mark.parametrize("param", [["C"], ["C="], ["C=1", "C=2"], ["C=[1"]])
def test_malformed_param_option(param):
    with pytest.raises(InputError, match="--param"):
        overrides_from_options(param=param)
