from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.dummy import DummyClassifier, DummyRegressor

from crossfold.cli.template import commented_spec
from crossfold.data.folds.guarding import guarded_splits
from crossfold.errors import InputError
from crossfold.models.building import build_search
from crossfold.models.columns import constant_columns
from crossfold.spec.document import parse_yaml
from crossfold.spec.reading import read_spec
from support.specs import dataset_of, fitted, mixed, numeric, search_of, sentences, spec_of

ALL = ["linear", "forest", "boosting", "svm", "neighbours"]
X = numeric().X
DATA = {
    "mixed": (mixed(), ALL),
    "quantity": (dataset_of(X, 1000 * X["a"], "regression"), ALL),
    "weighted": (mixed(weights=np.ones(120)), ALL[:-1]),
    "text": (sentences(), ["linear", "svm"]),
    "sparse": (replace(numeric(), X=csr_array(X)), ["linear", "forest", "svm", "neighbours"]),
}


@pytest.mark.parametrize(("data", "families"), DATA.values(), ids=DATA)
def test_each_family_beats_the_baseline(data, families):
    space = search_of("", data)
    assert list(space.grids) == families
    baseline = DummyClassifier() if data.task == "classification" else DummyRegressor()
    dummy = baseline.fit(data.X, data.y).score(data.X, data.y)
    for grids in space.grids.values():
        model = fitted(next(grids[0].every_candidate()), data)
        assert model.score(data.X, data.y) > dummy + 0.05


def test_families_suit_the_size_and_the_metric():
    assert list(search_of("", numeric(rows=30_000)).grids) == ALL[:3]
    assert "svm" not in search_of("scoring: neg_log_loss").grids


def test_constants_are_left_out_and_named():
    space = search_of("", mixed())
    assert space.notes[0] == "Left out as constant: site."
    model = fitted(space.candidates()[0], mixed())
    assert len(model.predict(mixed().X.drop(columns="site"))) == 120


def test_options_narrow_the_families():
    space = search_of("", only=["forest", "linear"], grid={"n_estimators": [7], "max_depth": [2]})
    forests = [c.shown for c in space.candidates() if c.model.name == "forest"]
    assert {(c["n_estimators"], c["max_depth"]) for c in forests} == {(7, 2)}
    assert list(space.grids) == ["forest", "linear"]


def test_options_narrow_a_specs_models():
    text = "models: {a: SVC, b: {steps: {s: PCA, model: {estimator: SVC, grid: {C: [1, 2]}}}}}"
    space = search_of(text, only=["b", "LinearSVC"], grid={"C": [5]})
    assert [c.shown for c in space.candidates()] == [{"model__C": 5}, {"C": 5}]


@pytest.mark.filterwarnings("ignore:.*deprecated:FutureWarning")
@pytest.mark.parametrize("data", [numeric(), sentences()], ids=["table", "text"])
def test_an_option_for_c_replaces_the_linear_familys_penalties(data):
    space = search_of("", data, only=["linear"], grid={"C": [2, 5]})
    assert [[*c.shown.values()] for c in space.candidates()] == [[2], [5]]
    for candidate in space.candidates():
        fitted(candidate, data)


@pytest.mark.filterwarnings("ignore:.*deprecated:FutureWarning")
def test_a_fixed_c_replaces_the_linear_familys_penalties():
    [candidate] = search_of("models: {linear: {params: {C: 5}}}").candidates()
    assert fitted(candidate, numeric())[-1].C == 5


@pytest.mark.parametrize(
    ("options", "meant"), [({"only": "forrest"}, "forest"), ({"grid": {"gama": 1}}, "gamma")]
)
def test_misspelt_options(options, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        search_of("", **options)


AWKWARD = replace(mixed(), X=mixed().X.assign(**{"None": 1, "a: b\n# c": 1, "1e3": 1}))


@pytest.mark.parametrize("options", [{}, {"only": "svm", "grid": {"C": [1e-5]}, "cv": 3}])
@pytest.mark.parametrize("data", [AWKWARD, *(data for data, _ in DATA.values())])
def test_the_printed_spec_gives_the_same_candidates(data, options):
    spec, data = spec_of(**options), replace(data, vouched=frozenset({"colour"}))
    saved = read_spec(parse_yaml(commented_spec(spec, data), "spec")[0]).spec
    left_out = [*filter(None, [saved.data.id]), *saved.data.drop]
    kept = replace(data, X=data.X.drop(columns=left_out)) if left_out else data
    assert list(saved.data.drop) == constant_columns(data.X)
    assert (saved.test.size, saved.cv) == (0.2, spec.cv)

    def described(space):
        estimators = [repr(model.estimator) for model in space.models]
        return estimators, [(c.model.name, c.shown, c.params) for c in space.candidates()]

    kept, data = (guarded_splits(each, spec, None, lambda _: ()).train for each in (kept, data))
    assert described(build_search(saved, kept)) == described(build_search(spec, data))
