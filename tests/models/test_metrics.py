import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, get_scorer_names

from crossfold.errors import InputError
from crossfold.models.metrics import build_metrics
from support.specs import dataset_of, numeric, spec_of

SIDED = [
    "f1",
    "precision",
    "recall",
    "jaccard",
    "average_precision",
    "neg_brier_score",
    "d2_brier_score",
    "positive_likelihood_ratio",
    "neg_negative_likelihood_ratio",
    "roc_auc",
    "neg_log_loss",
]
QUANTITY = dataset_of(numeric().X, np.linspace(1, 2, 120), "regression")


@pytest.mark.parametrize(
    ("labels", "written", "positive"),
    [
        (("no", "yes"), "", "yes"),
        (("no", "yes"), "positive: No", "no"),
        ((2, 4), "", 4),
        ((1, 2), "", 1),
        ((False, True), "", True),
    ],
)
def test_any_labels_score_as_zero_and_one_do(labels, written, positive):
    data = numeric(labels)
    metrics, notes = build_metrics(spec_of(written, scoring=SIDED), data)
    model = LogisticRegression().fit(data.X, data.y)
    binary = (data.y == positive).astype(int)
    reference = LogisticRegression().fit(data.X, binary)
    for metric in metrics:
        expected = get_scorer(metric.name)(reference, data.X, binary)
        assert metric.scorer(model, data.X, data.y) == pytest.approx(expected), metric.name
        assert not metric.inspects_model
    assert (metrics[0].formula, metrics[0].positive) == ("f1", positive)
    assert f"is {positive!r}." in notes[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", ["ab", "abc"])
def test_every_accepted_metric_gives_a_weighted_score(labels):
    data = numeric(list(labels), weights=np.linspace(1, 2, 120))
    model = LogisticRegression().fit(data.X, data.y)
    scores = []
    for name in get_scorer_names():
        try:
            (metric,), _ = build_metrics(spec_of(scoring=name), data)
        except InputError:
            continue
        weights = dict.fromkeys(metric.arguments, data.weights)
        scores.append(metric.scorer(model, data.X, data.y, **weights))
    assert len(scores) > 30
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    ("data", "first"),
    [(numeric(), "accuracy"), (numeric([0] * 19 + [1]), "roc_auc"), (QUANTITY, "r2")],
)
def test_inferred(data, first):
    assert build_metrics(spec_of(), data)[0][0].name == first


@pytest.mark.parametrize(
    ("written", "data", "message"),
    [
        ("scoring: acuracy", numeric(), "Did you mean 'accuracy'"),
        ("scoring: RMSE", QUANTITY, "Did you mean 'neg_root_mean_squared_error'"),
        ("scoring: r2", numeric(), "task: regression"),
        ("scoring: f1", QUANTITY, "task: classification"),
        ("scoring: f1", numeric((0, 1, 2)), "f1_macro"),
        ("scoring: roc_auc", numeric((0, 1, 2)), "roc_auc_ovr"),
        ("scoring: sklearn.metrics:f1_score", numeric(), "make_scorer"),
        ("positive: yess", numeric(("no", "yes")), "Did you mean 'yes'"),
        ("positive: 1", numeric((0, 1, 2)), "two classes"),
    ],
)
def test_refusals(written, data, message):
    with pytest.raises(InputError, match=message):
        build_metrics(spec_of(written), data)


def test_weights_go_to_the_scorers_that_take_them():
    names = ["f1", "support.specs:macro_f1", "rand_score", "support.specs:unweighted"]
    metrics, notes = build_metrics(spec_of(scoring=names), numeric(weights=np.ones(120)))
    assert [m.arguments for m in metrics] == [{"sample_weight": "weights"}] * 2 + [{}] * 2
    assert "rand_score, support.specs:unweighted" in notes[-1]
