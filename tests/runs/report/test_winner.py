import numpy as np
import pytest
from sklearn import metrics

from crossfold.runs.report.winner import roc_curve, winner_charts
from crossfold.runs.writing import write_csv


def charts_of(folder, **columns):
    with (folder / "predictions.csv").open("wb") as file:
        write_csv(columns, file)
    return winner_charts(folder / "predictions.csv", "classification")


def test_the_roc_curve_is_scikit_learns():
    random = np.random.default_rng(0)
    positive = random.random(300) < 0.3
    scores = (positive + random.normal(size=300)).round(1)
    false, true, area = roc_curve(positive, scores)
    expected = metrics.roc_curve(positive, scores, drop_intermediate=False)
    np.testing.assert_allclose([false, true], expected[:2])
    assert area == pytest.approx(metrics.roc_auc_score(positive, scores))


@pytest.mark.parametrize(
    "classes", [[False, True], [1.0, 2.0], [2, 10], ["01", "1"], ["-x", "=y"], ["NA", "o\nk"]]
)
def test_labels_of_any_type_find_their_counts_and_their_column(tmp_path, classes):
    random = np.random.default_rng(0)
    codes, classes = random.integers(2, size=200), np.array(classes)
    chance = (codes + 2 * random.random(200)) / 3
    actual, predicted = classes[codes], classes[(chance > 0.6).astype(int)]
    chances = {f"probability_{classes[0]}": 1 - chance, f"probability_{classes[1]}": chance}
    confusion, roc = charts_of(tmp_path, actual=actual, prediction=predicted, **chances)
    counts = [[int(text) for text, _ in row] for row in confusion.cells]
    assert counts == metrics.confusion_matrix(codes, chance > 0.6).tolist()
    assert roc.layers[1].label.endswith(f"{metrics.roc_auc_score(codes, chance):.4f}")
    assert not confusion.rows[0].startswith("'")


def test_rare_classes_are_lumped_and_none_is_lost(tmp_path):
    actual, predicted = np.random.default_rng(0).integers(500, size=(2, 900))
    [confusion] = charts_of(tmp_path, actual=actual, prediction=predicted)
    assert len(confusion.rows) == 16
    assert sum(int(text) for row in confusion.cells for text, _ in row) == 900


def test_missing_or_damaged_predictions_cost_only_their_charts(tmp_path):
    assert winner_charts(tmp_path / "predictions.csv", "regression") == []
    (tmp_path / "predictions.csv").write_text("actual,prediction\n1,2\n3")
    assert winner_charts(tmp_path / "predictions.csv", "regression") == []


def test_a_sample_of_the_residuals_keeps_the_worst(tmp_path):
    actual = np.random.default_rng(0).normal(size=50_000)
    predicted, worst = actual + 0.1, [1, 20_002, 49_998]
    predicted[worst] += 50
    with (tmp_path / "predictions.csv").open("wb") as file:
        write_csv({"row": np.arange(50_000), "actual": actual, "prediction": predicted}, file)
    for chart in winner_charts(tmp_path / "predictions.csv", "regression"):
        drawn = [name.partition(":")[0] for name in chart.layers[1].names]
        assert len(drawn) <= 3000
        assert {f"row {row}" for row in worst} <= set(drawn)
