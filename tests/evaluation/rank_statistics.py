"""The Friedman test with Finner's and Shaffer's corrections, which SciPy and statsmodels lack."""

from functools import cache
from itertools import combinations

import numpy as np
from scipy import stats


def run_friedman_test(scores):
    """Return the mean ranks, the statistic and its p-value.

    `scores` has a row for each data set and a column for each method. Rank 1 is the highest score.
    As in KEEL, which the paper used, ties share a rank and the statistic is not corrected for them.
    """
    dataset_count, method_count = np.shape(scores)
    ranks = stats.rankdata(-np.asarray(scores), axis=1).mean(axis=0)
    squared_deviations = ((ranks - (method_count + 1) / 2) ** 2).sum()
    statistic = 12 * dataset_count / (method_count * (method_count + 1)) * squared_deviations
    return ranks, statistic, stats.chi2.sf(statistic, method_count - 1)


def compute_raw_p_values(ranks, dataset_count, pairs):
    standard_error = np.sqrt(len(ranks) * (len(ranks) + 1) / (6 * dataset_count))
    return {
        (first, second): 2 * stats.norm.sf(abs(ranks[first] - ranks[second]) / standard_error)
        for first, second in pairs
    }


def compute_finner_p_values(ranks, dataset_count, control):
    """Return the adjusted p-values of the method `control` against the others, by index pair."""
    pairs = [(control, other) for other in range(len(ranks)) if other != control]
    raw_p_values = compute_raw_p_values(ranks, dataset_count, pairs)
    return _apply_step_down(
        raw_p_values,
        lambda p_value, rejected_count: 1 - (1 - p_value) ** (len(pairs) / (rejected_count + 1)),
    )


def compute_shaffer_p_values(ranks, dataset_count):
    """Return the adjusted p-values of all pairs, by Shaffer's static procedure."""
    raw_p_values = compute_raw_p_values(ranks, dataset_count, combinations(range(len(ranks)), 2))
    possible_counts = _get_true_hypothesis_counts(len(ranks))

    def adjust_p_value(p_value, rejected_count):
        return p_value * max(
            count for count in possible_counts if count <= len(raw_p_values) - rejected_count
        )

    return _apply_step_down(raw_p_values, adjust_p_value)


def _apply_step_down(raw_p_values, adjust_p_value):
    pairs = sorted(raw_p_values, key=raw_p_values.get)
    adjusted = np.maximum.accumulate(
        [adjust_p_value(raw_p_values[pair], index) for index, pair in enumerate(pairs)]
    )
    return dict(zip(pairs, np.minimum(adjusted, 1), strict=True))


@cache
def _get_true_hypothesis_counts(method_count):
    """Return the possible numbers of true hypotheses, given that equality is transitive."""
    if method_count <= 1:
        return {0}
    sizes = range(1, method_count + 1)
    return {
        size * (size - 1) // 2 + rest
        for size in sizes
        for rest in _get_true_hypothesis_counts(method_count - size)
    }
