"""Converts a model's scores to integer vote weights that a PLC can sum in 16 bits."""

from collections.abc import Hashable, Sequence

import numpy as np

from patterncc.ir.cycles import FloatArray, IntArray
from patterncc.ir.plant import INT_MAX
from patterncc.support.diagnostics import ErrorCode, InputError

_MAX_ROUNDING_RATIO = 0.25  # of the sum of all votes; above it, rounding would decide verdicts
_MAX_EXACT_SCALE = 1000
_SCALE_REDUCTION = 0.995
_SIZE_SEARCH_RADIUS = 50


def estimate_class_sizes(counts: FloatArray, supports: FloatArray) -> FloatArray:
    """Estimate each class's number of training rows, which PBC4cip does not print.

    A size is one of `counts` divided by its value in `supports`. Supports in integer percent give
    a range of sizes. The leaves of each tree partition the class, so a size that divides the sum
    of the counts is preferred.
    """
    is_integer_percent = np.allclose(supports * 100, np.rint(supports * 100), atol=1e-6, rtol=0)
    tolerance = 0.005 if is_integer_percent else 0
    sizes = [
        _estimate_class_size(class_counts, class_supports, tolerance)
        for class_counts, class_supports in zip(counts.T, supports.T, strict=True)
    ]
    return np.array(sizes, dtype=np.float64)


def compute_contrast_scores(counts: FloatArray, class_sizes: FloatArray) -> FloatArray:
    """Return PBC4cip's votes.

    A vote is one of `counts` over its class's sum, times the other classes' share of all rows.
    """
    totals = counts.sum(axis=0)
    other_class_shares = 1 - class_sizes / class_sizes.sum()
    return np.asarray(counts * other_class_shares / np.where(totals > 0, totals, 1))


def scale_scores_to_integers(scores: FloatArray, keys: Sequence[Hashable]) -> tuple[IntArray, bool]:
    """Return weights whose sum for each class fits 16 bits, and whether they are exact.

    The rows of `scores` that have equal `keys` match the same cycles, so their sum is rounded.
    """
    # Subtracting a rule's lowest score from all its votes changes no verdict, and removes a vote.
    scores = scores - scores.min(axis=1, keepdims=True)
    scale = INT_MAX / max(scores.sum(axis=0).max(), 1e-12)
    distinct_scores = np.unique(scores)
    for integer_scale in range(1, min(int(scale), _MAX_EXACT_SCALE) + 1):
        scaled_scores = distinct_scores * integer_scale
        if np.abs(scaled_scores - np.rint(scaled_scores)).max() < 1e-9:
            return np.rint(scores * integer_scale).astype(np.int64), True
    rows_by_key: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        rows_by_key.setdefault(key, []).append(row)
    duplicate_groups = [rows for rows in rows_by_key.values() if len(rows) > 1]
    while (weights := _round_scores(scores * scale, duplicate_groups)).sum(axis=0).max() > INT_MAX:
        scale *= _SCALE_REDUCTION
    if np.abs(weights - scores * scale).sum() > _MAX_ROUNDING_RATIO * scores.sum() * scale:
        raise InputError(
            f"the votes of {len(scores):,} rules cannot be added up in a PLC's 16 bits",
            "Train fewer or shallower trees.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    return weights, False


def _estimate_class_size(counts: FloatArray, supports: FloatArray, tolerance: float) -> int:
    is_nonzero = supports > tolerance
    min_size = max((counts / (supports + tolerance + 1e-12)).max(), counts.max())
    max_size = min_size
    if is_nonzero.any():
        max_size = (counts[is_nonzero] / (supports[is_nonzero] - tolerance)).min()
    midpoint: int = round((min_size + max_size) / 2)
    candidates = range(max(midpoint - _SIZE_SEARCH_RADIUS, 1), midpoint + _SIZE_SEARCH_RADIUS + 1)
    for size in sorted(candidates, key=lambda size: abs(size - midpoint)):
        if min_size - 1e-6 <= size <= max_size + 1e-6 and counts.sum() % size == 0:
            return size
    return midpoint


def _round_scores(scores: FloatArray, duplicate_groups: list[list[int]]) -> IntArray:
    """Round `scores`. Within each of `duplicate_groups`, round the cumulative sum of the rows."""
    weights = np.rint(scores)
    for rows in duplicate_groups:
        weights[rows] = np.diff(np.rint(scores[rows].cumsum(axis=0)), axis=0, prepend=0)
    return weights.astype(np.int64)
