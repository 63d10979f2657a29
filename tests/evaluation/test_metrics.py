"""Classification metrics, checked against scikit-learn, SciPy and their definitions."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from patterncc.evaluation.metrics import FoldVerdicts, GroundTruth, Proportion, compute_scores

NORMAL_CLASS_MASK = np.array([True, False, False])


def score_predictions(labels, class_scores, groups=None):
    count = len(labels)
    fold = FoldVerdicts(
        np.arange(count), class_scores.argmax(axis=0), class_scores, np.zeros(count, bool)
    )
    return compute_scores(
        [fold], GroundTruth(("normal", "a", "b"), labels, NORMAL_CLASS_MASK, groups)
    )


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_scikit_learns_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, 200, p=[0.7, 0.2, 0.1])
    class_scores = (rng.normal(size=(3, 200)) + 2 * (labels == np.arange(3)[:, None])).round()
    predicted_labels = class_scores.argmax(axis=0)
    scores = score_predictions(labels, class_scores)
    assert (
        scores.confusion_matrix[:, :3] == metrics.confusion_matrix(labels, predicted_labels)
    ).all()
    expected_accuracy = metrics.balanced_accuracy_score(labels, predicted_labels)
    assert scores.balanced_accuracy.value == pytest.approx(expected_accuracy)
    expected_aucs = [
        metrics.roc_auc_score(labels == index, class_scores[index]) for index in range(3)
    ]
    assert scores.auc.value == pytest.approx(np.mean(expected_aucs))
    false_positive_rates, true_positive_rates, _ = metrics.roc_curve(
        labels > 0, class_scores[1:].max(axis=0) - class_scores[0]
    )
    assert scores.zfp.value == pytest.approx(true_positive_rates[false_positive_rates == 0].max())
    assert scores.false_alarm_rate.value == pytest.approx(
        (predicted_labels[labels == 0] > 0).mean()
    )
    false_positive_rates, true_positive_rates = scores.roc_curves["a"]
    assert np.trapezoid(true_positive_rates, false_positive_rates) == pytest.approx(
        expected_aucs[1], abs=0.005
    )


@pytest.mark.parametrize(("count", "total"), [(0, 20), (3, 10), (50, 50), (1, 1000)])
def test_a_proportion_has_a_wilson_interval(count, total):
    interval = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert Proportion(count, total).estimate[1:] == pytest.approx(tuple(interval), abs=1e-6)


def test_the_balanced_accuracy_interval_has_95_percent_coverage():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [100, 30, 12])
    recalls = np.array([0.97, 0.9, 0.7])
    covered_count = 0
    for _ in range(200):
        predicted_labels = np.where(
            rng.random(len(labels)) < recalls[labels], labels, (labels + 1) % 3
        )
        _, low, high = score_predictions(labels, np.eye(3)[:, predicted_labels]).balanced_accuracy
        covered_count += low <= recalls.mean() <= high
    assert 180 <= covered_count <= 199


def test_false_alarms_that_all_come_from_one_run_widen_the_interval():
    labels = np.zeros(500, int)
    runs = np.arange(500) // 50
    class_scores = np.eye(3)[:, (runs == 0).astype(int)]
    ungrouped, grouped = (
        score_predictions(labels, class_scores, groups).false_alarm_rate for groups in (None, runs)
    )
    assert ungrouped.value == grouped.value == 0.1
    assert ungrouped.high < 0.14 and grouped.high > 0.25
    recall = score_predictions(labels, class_scores, runs).class_recalls["normal"]
    assert (recall.low, recall.high) == pytest.approx((1 - grouped.high, 1 - grouped.low))
