import json

import pytest
from sklearn.feature_selection import f_classif
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

from crossfold.errors import InputError
from support.specs import configured, fitted, numeric, search_of


def shown(model, **overrides):
    candidates = search_of(f"models:\n  m: {model}", **overrides).candidates()
    return json.loads(json.dumps([c.shown for c in candidates], allow_nan=False))


def only(model, seed=0):
    (candidate,) = search_of(f"seed: {seed}\nmodels:\n  m: {model}").candidates()
    return configured(candidate)


def test_grids_are_in_scikit_learns_order_on_an_untouched_estimator():
    grids = [{"kernel": ["rbf", "poly"], "C": [1, 10]}, {"gamma": [0.1, 1]}]
    space = search_of(f"models: {{m: {{estimator: SVC, grid: {json.dumps(grids)}}}}}")
    assert [c.params for c in space.candidates()] == list(ParameterGrid(grids))
    assert {type(model.estimator) for model in space.models} == {SVC}
    assert space.size == 6


@pytest.mark.parametrize(
    ("entry", "values"),
    [
        ("{log: [0.1, 100], n: 4}", [0.1, 1.0, 10.0, 100.0]),
        ("{log: [10, 1000], n: 3}", [10, 100, 1000]),
        ("{linear: [0, 1], n: 3}", [0.0, 0.5, 1.0]),
        ("{linear: [0.1, 0.4], n: 4}", [0.1, 0.2, 0.3, 0.4]),
        ("{linear: [100, 300], n: 3}", [100, 200, 300]),
        ("{integer: [2, 4]}", [2, 3, 4]),
        ("{integer: [1, 10], n: 3}", [1, 6, 10]),
        ("{choice: [1, .inf]}", [1, "inf"]),
        ("3", [3]),
    ],
)
def test_ranges(entry, values):
    found = [c["C"] for c in shown(f"{{estimator: SVC, grid: {{C: {entry}}}}}")]
    assert repr(found) == repr(values)


def test_alternatives_for_a_step_have_their_own_grids():
    reduce = "[null, {estimator: PCA, grid: {n_components: [1, 2]}}]"
    assert shown(f"{{steps: {{reduce: {reduce}, model: {{estimator: SVC, grid: {{C: 2}}}}}}}}") == [
        {"reduce": "passthrough", "model__C": 2},
        {"reduce": "PCA", "reduce__n_components": 1, "model__C": 2},
        {"reduce": "PCA", "reduce__n_components": 2, "model__C": 2},
    ]


def test_a_factory_takes_its_own_arguments_nested_keys_and_other_steps():
    grids = "[{with_mean: false, model__C: 5}, {scale: [passthrough, MinMaxScaler]}]"
    space = search_of(f"models: {{m: {{estimator: 'support.specs:scaled_linear', grid: {grids}}}}}")
    first, second, third = map(configured, space.candidates())
    assert (first["scale"].with_mean, first["model"].C) == (False, 5)
    assert (second["scale"], repr(third["scale"])) == ("passthrough", "MinMaxScaler()")


def test_nested_estimators_are_built_searched_and_seeded():
    tree = "{estimator: DecisionTreeClassifier, grid: {max_depth: [1, 2]}}"
    seeded = "{estimator: SVC, params: {random_state: 1}}"
    text = f"models: {{BaggingClassifier: {{grid: {{estimator: [{tree}, {seeded}]}}}}}}"
    candidates = search_of(text, seed=7).candidates()
    models = [fitted(candidate, numeric()) for candidate in candidates]
    assert [(m.random_state, m.estimator.random_state) for m in models] == [(7, 7), (7, 7), (7, 1)]
    assert [m.estimator.max_depth for m in models[:2]] == [1, 2]
    assert [c.shown["estimator"] for c in candidates[1:]] == [
        "DecisionTreeClassifier",
        "SVC(random_state=1)",
    ]


def test_values_as_people_write_them():
    mlp = only("{estimator: MLPClassifier, grid: {hidden_layer_sizes: [[4, 2]]}}")
    assert mlp.hidden_layer_sizes == (4, 2)
    pipeline = only(
        "{steps: {scale: {estimator: MinMaxScaler, params: {feature_range: '(1, 2)'}}, "
        "pick: {estimator: SelectKBest, params: {score_func: f_classif}}, "
        "vote: {estimator: VotingClassifier, params: {estimators: [[a, SVC], [b, GaussianNB]]}}}}",
        seed=3,
    )
    assert pipeline["scale"].feature_range == (1, 2)
    assert pipeline["pick"].score_func is f_classif
    assert pipeline["vote"].estimators[0][1].random_state == 3


def test_a_splitter_in_a_parameter_is_seeded():
    cv = "{estimator: sklearn.model_selection.KFold, params: {shuffle: true}}"
    model = only(f"{{estimator: CalibratedClassifierCV, params: {{cv: {cv}}}}}", seed=3)
    assert model.cv.random_state == 3


def test_invalid_values_are_left_to_fail_as_pairs():
    assert shown("{estimator: SVC, grid: {C: [-1, big]}}") == [{"C": -1}, {"C": "big"}]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("RandomForrestClassifier", "Did you mean 'RandomForestClassifier'"),
        ("{estimator: SVC, params: {gama: 1}}", "Did you mean 'gamma'"),
        ("{estimator: SVC, grid: {c: [1]}}", "Did you mean 'C'"),
        ("{estimator: XGBClassifier, params: {max_dept: 1}}", "Did you mean 'max_depth'"),
        ("{steps: {model: SVC}, grid: {modle__C: [1]}}", "no step 'modle'. Did you mean 'model'"),
        ("{steps: {model: SVC}, grid: {C: [1]}}", "Did you mean 'model__C'"),
        ("{steps: {a: PCA, b: SVC}, grid: {a: [StandardScalr]}}", "mean 'StandardScaler'"),
        ("{steps: {a: {estimator: 'support.specs:Repeat', grid: {time: 1}}, b: SVC}}", "'times'"),
        ("{estimator: SVC, grid: {C: {log: [1, 10]}}}", "Add `n: 5`"),
        ("{estimator: MLPClassifier, grid: {hidden_layer_sizes: [(5, 5)]}}", "square brackets"),
        ("{steps: {model: SVC, scale: StandardScaler}}", "must end in an estimator that predicts"),
        ("{steps: {a: SVC, b: SVC}}", "only be the last step"),
        ("{grid: {C: [1]}}", "needs an `estimator`"),
        ("Ridge", "task: regression"),
        ("OneVsRestClassifier", "missing 1 required"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(InputError, match=message) as caught:
        shown(model)
    assert caught.value.key[:2] == ("models", "m")


def test_alternatives_are_limited():
    steps = ", ".join(f"s{i}: [PCA, null]" for i in range(12))
    with pytest.raises(InputError, match="4,096 combinations"):
        shown(f"{{steps: {{{steps}, model: SVC}}}}")


def test_simplest_names_what_is_searched():
    model = "{steps: {model: {estimator: SVC, grid: {gamma: [1]}}}}"
    assert shown(model, simplest=["model", "-gamma", "model__gamma"])
    with pytest.raises(InputError, match="Did you mean 'gamma'"):
        shown(model, simplest=["-gama"])


def draws(n_iter, seed=0):
    grid = "{C: {log: [0.01, 100]}, coef0: {uniform: [0, 1]}, degree: {integer: [2, 4]}}"
    search = {"kind": "random", "n_iter": n_iter}
    return shown(f"{{estimator: SVC, grid: {grid}}}", search=search, seed=seed)


def test_random_draws_follow_their_distributions():
    found = draws(400)
    assert {c["degree"] for c in found} == {2, 3, 4}
    assert all(0.01 <= c["C"] <= 100 and 0 <= c["coef0"] <= 1 for c in found)
    assert 160 < sum(c["C"] < 1 for c in found) < 240
    assert 160 < sum(c["coef0"] < 0.5 for c in found) < 240


def test_more_draws_extend_the_earlier_ones():
    assert draws(20)[:5] == draws(5) != draws(5, seed=1)


@pytest.mark.parametrize(("n_iter", "counts"), [(4, [2, 2]), (9, [6, 3]), (99, [12, 3])])
def test_models_share_the_draws_without_repeats(n_iter, counts):
    models = (
        "{SVC: {grid: {C: [1, 2, 3], degree: [1, 2, 3, 4]}}, LinearSVC: {grid: {C: [1, 2, 3]}}}"
    )
    space = search_of(f"models: {models}\nsearch: {{kind: random, n_iter: {n_iter}}}")
    distinct = {(c.model.name, *c.shown.values()) for c in space.candidates()}
    assert [sum(c[0] == name for c in distinct) for name in space.grids] == counts
    assert space.size == len(space.candidates()) == sum(counts)
