"""The scikit-learn classifiers that the paper compares its rules with."""

import warnings
from typing import Any

import numpy as np
lazy from sklearn import (
    base,
    dummy,
    ensemble,
    exceptions,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)

from patterncc.evaluation.metrics import FoldVerdicts, GroundTruth
from patterncc.evaluation.splits import Fold
from patterncc.ir.cycles import Cycles, FloatArray

_MAX_NOMINAL_VALUES = 100  # for each sensor; the most frequent are used
_NEIGHBOR_COUNT = 3


def build_feature_matrix(
    cycles: Cycles, deadline_sample: int | None = None, include_deltas: bool = False
) -> FloatArray:
    """Return a row for each cycle: its samples up to `deadline_sample`, and optionally deltas.

    A nominal sensor is one-hot encoded.
    """
    feature_blocks = []
    for series in cycles.series:
        if series.nominal_values:
            codes = series.readings[0]
            code_counts = np.bincount(np.nan_to_num(codes).astype(np.int64), minlength=1)
            frequent_codes = np.argsort(-code_counts[1:], kind="stable")[:_MAX_NOMINAL_VALUES] + 1
            feature_blocks.append(codes == frequent_codes[:, None])
            continue
        readings = series.readings[np.array(series.samples) <= (deadline_sample or np.inf)]
        feature_blocks.append(readings)
        if include_deltas:
            feature_blocks.append(np.diff(readings, axis=0))
    return np.vstack(feature_blocks).T.astype(np.float64)


def scale_to_unit_range(feature_matrix: FloatArray) -> FloatArray:
    """Scale each column of `feature_matrix` to 0..1. A blank becomes 0.5."""
    low = np.fmin.reduce(feature_matrix)
    high = np.fmax.reduce(feature_matrix)
    scaled = (feature_matrix - low) / np.where(high > low, high - low, 1)
    return np.asarray(np.nan_to_num(scaled, nan=0.5))


def create_baseline_classifiers(seed: int) -> dict[str, Any]:
    """Return unfitted classifiers by name, with default parameters unless the paper sets one."""
    return {
        "3 nearest neighbours": neighbors.KNeighborsClassifier(_NEIGHBOR_COUNT),
        "AdaBoost": ensemble.AdaBoostClassifier(random_state=seed),
        "C4.5-style tree": tree.DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=2, random_state=seed
        ),
        "logistic regression": linear_model.LogisticRegression(max_iter=300),
        "multilayer perceptron": neural_network.MLPClassifier(random_state=seed),
        "naive Bayes": naive_bayes.GaussianNB(),
        "random forest": ensemble.RandomForestClassifier(random_state=seed),
        "support vector machine": svm.SVC(),
        "bagged trees": ensemble.BaggingClassifier(random_state=seed),
    }


def predict_baseline_verdicts(
    classifier: Any, feature_matrix: FloatArray, ground_truth: GroundTruth, fold: Fold
) -> FoldVerdicts:
    """Fit a clone of `classifier` on `fold.train`, and return its verdicts on `fold.test`.

    Imputation and scaling are fitted on the training cycles only.
    """
    training_labels = ground_truth.labels[fold.train]
    if len(np.unique(training_labels)) < 2 or len(training_labels) < _NEIGHBOR_COUNT:
        classifier = dummy.DummyClassifier()
    model = pipeline.make_pipeline(
        impute.SimpleImputer(keep_empty_features=True),
        preprocessing.StandardScaler(),
        base.clone(classifier),
    )
    with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
        model.fit(feature_matrix[fold.train], training_labels)

    test_features = feature_matrix[fold.test]
    confidences = _predict_confidences(model, test_features)
    absent_class_score = np.nanmin(confidences, initial=0) - 1
    class_scores = np.full((len(ground_truth.classes), len(test_features)), absent_class_score)
    class_scores[model.classes_] = np.nan_to_num(confidences)
    return FoldVerdicts(
        cycle_indices=fold.test,
        predicted_labels=model.predict(test_features),
        class_scores=class_scores,
        has_alarm_match=np.zeros(len(test_features), dtype=np.bool_),
    )


def _predict_confidences(model: Any, feature_matrix: FloatArray) -> FloatArray:
    """Return a row for each class of `model`: probabilities, or else decision values."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(feature_matrix).T)
    decisions = model.decision_function(feature_matrix).T
    if decisions.ndim == 1:  # a binary classifier scores only its second class
        return np.array([-decisions, decisions])
    return np.asarray(decisions)
