"""Calibrates the false alarm rate with a conformal quantile of held-out cycles."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from patterncc.evaluation.splits import Fold, build_folds, split_by_group
from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.mining.training_set import TrainingSet
from patterncc.mining.votes import WeightedRules, evaluate_votes

_FOLD_COUNT = 5
_SEGMENTS_PER_FOLD = 4  # of each class


def build_calibration_folds(training_set: TrainingSet) -> tuple[Fold, ...]:
    """Return folds that hold out consecutive cycles together, since they are correlated.

    Folds hold out complete groups, or contiguous segments for a class with too few groups.
    """
    labels, groups = training_set.labels, training_set.groups
    fold_indices = np.zeros(len(labels), dtype=np.int64)
    if groups is not None:
        group_split = split_by_group(groups, labels, _FOLD_COUNT, seed=0, group_column="")
        for fold_index, fold in enumerate(group_split.folds):
            fold_indices[fold.test] = fold_index
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        if groups is None or len(np.unique(groups[rows])) < _FOLD_COUNT:
            segment_count = min(_FOLD_COUNT * _SEGMENTS_PER_FOLD, len(rows))
            segment_indices = np.arange(len(rows)) * segment_count // len(rows)
            fold_indices[rows] = segment_indices % _FOLD_COUNT
    return build_folds(fold_indices)


def estimate_upper_quantile(values: FloatArray, rate: float, groups: IntArray | None) -> float:
    """Return the level that a new value exceeds with a probability of at most `rate`.

    If there are too few `values` for `rate`, their maximum is used.
    """
    rank = math.ceil((len(values) + 1) * (1 - rate))
    level = float(np.sort(values)[min(rank, len(values)) - 1])
    return level if groups is None else level + _compute_group_margin(values, rate, groups)


def _compute_group_margin(values: FloatArray, rate: float, groups: IntArray) -> float:
    """Return how far a Student's t prediction bound on the group means exceeds a normal one.

    A small number of groups underestimates the deviation of the next group by this much.
    """
    group_means = [values[groups == group].mean() for group in np.unique(groups)]
    group_count = len(group_means)
    if group_count < _FOLD_COUNT:
        return 0
    confidence = 1 - min(max(rate, 1 / (len(values) + 1)), 0.5)
    t_bound = stdtrit(group_count - 1, confidence) * math.sqrt(1 + 1 / group_count)
    return float((t_bound - ndtri(confidence)) * np.std(group_means, ddof=1))


def calibrate_normal_bias(
    training_set: TrainingSet,
    is_normal_class: BoolArray,
    rate: float,
    mine_fold: Callable[[TrainingSet], WeightedRules],
) -> float:
    """Return the bias for the normal classes, in logits, that limits false alarms to `rate`."""
    fault_margins = np.zeros(len(training_set.labels))  # the best fault minus the best normal class
    for train, test in build_calibration_folds(training_set):
        mined = mine_fold(training_set.select_rows(train))
        result = evaluate_votes(mined.rules, training_set.select_rows(test))
        logits = result.totals * float(result.vote_unit) / mined.logit_scale
        best_fault_logits = logits[~is_normal_class].max(axis=0)
        fault_margins[test] = best_fault_logits - logits[is_normal_class].max(axis=0)
    is_normal = is_normal_class[training_set.labels]
    normal_groups = None if training_set.groups is None else training_set.groups[is_normal]
    min_bias = estimate_upper_quantile(fault_margins[is_normal], rate, normal_groups)
    detected_margins = fault_margins[~is_normal & (fault_margins > min_bias)]
    if not len(detected_margins):
        return min_bias
    # The midpoint gives fewer false alarms, and misses no additional fault.
    return float((min_bias + detected_margins.min()) / 2)
