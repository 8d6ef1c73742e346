"""Oversized specs are refused before any heavy library is even imported."""

import pytest

import crossfold
from support import commands

NAMES = ("max_depth", "min_samples_leaf", "max_leaf_nodes", "random_state")
HUGE = {
    "estimator": "sklearn.tree.DecisionTreeClassifier",
    "grid": {name: list(range(2, 1002)) for name in NAMES},
}
ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "1,000,000,000,000 candidates"), (ALIASES, "aliases"), ("#" * 2**21, "at most 1 MB")],
    ids=["grid", "aliases", "size"],
)
def test_a_spec_past_a_limit(tmp_path, text, message):
    spec = commands.write_spec(tmp_path, models={"tree": HUGE})
    spec.write_text(text or spec.read_text())
    variables = {"PYTHONPROFILEIMPORTTIME": "1"}
    stderr = commands.crossfold(tmp_path, "run", spec, env=variables, exit_code=2).stderr
    assert message in stderr
    assert not {"sklearn", "distributed", "pandas"} & set(stderr.split())


def test_a_random_search_may_sample_such_a_grid(tmp_path):
    search = {"kind": "random", "n_iter": 3}
    spec = {"data": {"path": "sklearn:iris"}, "search": search, "models": {"tree": HUGE}}
    assert len(crossfold.run(spec, out=tmp_path, n_jobs=1).results) == 3
