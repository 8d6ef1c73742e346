import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from crossfold.errors import InputError
from support.specs import dataset_of, fitted, mixed, numeric, search_of, sentences

REPEAT = "{estimator: 'support.specs:Repeat', grid: {times: [3]}}"
COUNTER = "'support.specs:RowCounter'"


def candidate(model, data):
    return search_of(f"models:\n  m: {model}", data).candidates()[0]


def fit(model, data):
    return fitted(candidate(model, data), data)


@pytest.mark.parametrize(
    "model",
    [
        "{estimator: LogisticRegression, scale: true}",
        "DecisionTreeClassifier",
        "XGBClassifier",
        "{estimator: LGBMClassifier, params: {verbose: -1}}",
        "{steps: {scale: StandardScaler, model: LogisticRegression}}",
        "{steps: {encode: KNNImputer, model: DecisionTreeClassifier}}",
        "{steps: {balance: SMOTE, model: DecisionTreeClassifier}}",
        f"{{steps: {{more: {REPEAT}, model: DecisionTreeClassifier}}}}",
    ],
)
def test_a_raw_table_fits_and_takes_unseen_values(model):
    data = mixed()
    model = fit(model, data)
    assert model.score(data.X, data.y) > 0.95
    unseen = data.X.head(2).assign(colour=["green", None], id=np.nan)
    assert set(model.predict(unseen)) <= {"no", "yes"}


def test_encoding_keeps_the_written_names_and_needs_only_scikit_learn():
    space = search_of("models: {SVC: {grid: {C: [3]}}}", mixed())
    (found,) = space.candidates()
    model = fitted(found, mixed())
    assert (found.shown, model[-1].C) == ({"C": 3}, 3)
    assert b"crossfold" not in pickle.dumps(model)
    assert space.notes == (
        "Gaps are filled with the median in size.",
        "One-hot encoded: colour, site.",
    )


def test_gaps_are_left_to_what_can_take_them():
    data = replace(mixed(), X=mixed().X[["size", "flag"]])
    assert not hasattr(fit("DecisionTreeClassifier", data), "steps")
    assert len(fit("{steps: {a: StandardScaler, b: KNNImputer, c: SVC}}", data)) == 3
    for X in (data.X, data.X.to_numpy(dtype=float)):
        assert len(fit("SVC", replace(data, X=X))) == 2


def test_dates_and_free_text():
    text = sentences()
    days = pd.Series(pd.date_range("2024-01-01", periods=120)).mask(text.rows == 4)
    by_text = replace(text, X=text.X.assign(day=days))
    by_date = dataset_of(by_text.X, days.dt.day_of_week > 4)
    for data in (by_text, by_date):
        model = fit("{estimator: LinearSVC, params: {C: 10, max_iter: 9999}}", data)
        assert model.score(data.X, data.y) > 0.95


def test_a_vectorizer_gets_a_lone_text_column():
    tfidf = "{estimator: TfidfVectorizer, grid: {ngram_range: [[1, 2]]}}"
    model, data = f"{{steps: {{text: {tfidf}, model: LinearSVC}}}}", sentences()
    assert "see you" in fit(model, data)["text"].vocabulary_
    with pytest.raises(InputError, match="reads one column of text"):
        candidate(model, mixed())


@pytest.mark.parametrize(
    "first",
    [
        "a: {estimator: ColumnTransformer, params: {transformers: [[c, OneHotEncoder, [colour]]]}}",
        "a: {estimator: SimpleImputer, params: {strategy: most_frequent}}, b: OneHotEncoder",
        "a: TableVectorizer",
    ],
)
def test_a_pipeline_that_handles_its_columns_gets_them_raw(first):
    model = fit(f"{{steps: {{{first}, model: DecisionTreeClassifier}}}}", mixed())
    assert model.steps[0][0] == "a"


def test_encoding_can_be_turned_off():
    assert fit(f"{{estimator: {COUNTER}, encode: false}}", mixed()).rows_ == 120


@pytest.mark.parametrize("before", ["", "scale: StandardScaler, "])
def test_a_plain_resampler_gets_the_index_and_only_trains(before):
    data = mixed().take(np.arange(100, 20, -1))
    model = fit(f"{{steps: {{{before}more: {REPEAT}, model: {COUNTER}}}}}", data)
    assert model["more"].sampler.index == list(range(100, 20, -1))
    assert (model["model"].rows_, len(model.predict(data.X))) == (240, 80)


def test_weights_reach_the_final_estimator():
    data = numeric(weights=np.linspace(0.1, 5, 120))
    model = fit("{steps: {skip: passthrough, model: LogisticRegression}}", data)
    reference = LogisticRegression().fit(data.X, data.y, sample_weight=data.weights)
    np.testing.assert_allclose(model[-1].coef_, reference.coef_)
    for model in ("KNeighborsClassifier", "{steps: {a: SMOTE, b: SVC}}"):
        with pytest.raises(InputError, match="`weights` under data"):
            candidate(model, data)


def test_xgboost_is_wrapped_only_for_other_labels():
    assert type(fit("XGBClassifier", numeric((0, 1)))).__name__ == "XGBClassifier"
    data = numeric((1, 2))
    model = fit("{estimator: XGBClassifier, grid: {max_depth: [2]}}", data)
    assert (set(model.predict(data.X)), model.estimator_.max_depth) == ({1, 2}, 2)


@pytest.mark.parametrize("before", ["", "more: SMOTE, ", f"more: {REPEAT}, "])
@pytest.mark.parametrize("booster", ["XGBClassifier", "LGBMClassifier"])
def test_boosters_stop_early(booster, before):
    roles = {} if before else {"weights": np.ones(120), "groups": np.arange(120) // 4}
    data = numeric(("no", "yes"), **roles)
    model = (
        f"{{estimator: {booster}, params: {{verbosity: 0, n_jobs: 1}}, "
        "grid: {early_stopping_rounds: [2], n_estimators: [500]}}"
    )
    model = fit(f"{{steps: {{scale: StandardScaler, {before}model: {model}}}}}", data)
    inner = (model[-1].estimator_[-1] if before else model[-1].estimator_).estimator_
    rounds = inner.best_iteration if booster[0] == "X" else inner.best_iteration_
    assert 0 <= rounds < 100
    assert model.score(data.X, data.y) > 0.7


@pytest.mark.parametrize(
    "model",
    [
        "XGBClassifier",
        "{estimator: LGBMClassifier, params: {verbose: -1}}",
        "{steps: {balance: SMOTE, model: XGBClassifier}}",
    ],
)
def test_boosters_take_any_column_name(model):
    plain = numeric()
    odd = replace(plain, X=plain.X.set_axis(["length [cm]", "speed: km, h", "a<b"], axis=1))
    expected = fit(model, plain).predict_proba(plain.X)
    np.testing.assert_allclose(fit(model, odd).predict_proba(odd.X), expected)


@pytest.mark.parametrize("held_as", [pd.DataFrame, np.asarray])
def test_histogram_boosting_takes_a_column_with_one_value(held_as):
    data, rare = numeric(), np.full(120, np.nan)
    rare[50] = 1.5
    only_gaps_tell = np.where(data.y == 1, np.nan, 2.0)
    data = replace(data, X=held_as(pd.DataFrame({"a": only_gaps_tell, "rare": rare})))
    model = "{estimator: HistGradientBoostingClassifier, params: {max_iter: 3}}"
    model = fitted(candidate(model, data), data.take(np.arange(50)))
    assert model.score(data.X, data.y) == 1
