"""Greedy search for a conjunction of predicates that separates a few cycles from the others.

It works on exact values, since the bins of the main search can merge a small class with adjacent
values.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray
from patterncc.ir.interpreter import evaluate_predicates
from patterncc.ir.rules import Predicate
from patterncc.mining.features import (
    CandidateColumn,
    ValueGap,
    build_split_predicate,
    compute_column_values,
)
from patterncc.mining.kernels import COLUMN_BLOCK_SIZE
from patterncc.mining.training_set import TrainingSet

_GAIN_TOLERANCE = 1e-9


class _ColumnSplit(NamedTuple):
    gain: float
    relative_gap: float  # the width of `gap`, in standard deviations of the column
    column_index: int
    is_above: bool
    gap: ValueGap


def grow_separator(
    training_set: TrainingSet,
    columns: Sequence[CandidateColumn],
    gains: FloatArray,
    max_predicates: int,
    quantiles: Sequence[float] = (0,),
) -> Iterator[tuple[Predicate, ...]]:
    """Yield conjunctions of growing length that match cycles with positive `gains`, and few others.

    Each predicate may exclude one of the fractions `quantiles` of the remaining positive cycles.
    """
    predicates: tuple[Predicate, ...] = ()
    is_matched = np.ones(len(gains), dtype=np.bool_)
    while len(predicates) < max_predicates and (gains[is_matched] < 0).any():
        rows = np.flatnonzero(is_matched)
        matched_set = training_set.select_rows(rows) if predicates else training_set
        split = _find_best_split(matched_set, columns, gains[rows], quantiles)
        if split is None:
            return
        column = columns[split.column_index]
        predicate = build_split_predicate(training_set, column, split.gap, split.is_above)
        predicates += (predicate,)
        is_matched &= evaluate_predicates((predicate,), training_set.cycles, training_set.plant)[0]
        yield predicates


def _find_best_split(
    training_set: TrainingSet,
    columns: Sequence[CandidateColumn],
    gains: FloatArray,
    quantiles: Sequence[float],
) -> _ColumnSplit | None:
    """Return the split with the highest sum of `gains`. The widest gap breaks a tie."""
    is_target = gains > 0
    if not is_target.any():
        return None
    splits = []
    for start in range(0, len(columns), COLUMN_BLOCK_SIZE):
        values = compute_column_values(training_set, columns[start : start + COLUMN_BLOCK_SIZE])
        for is_above in (True, False):
            signed_values = values if is_above else -values
            target_values = np.sort(signed_values[:, is_target], axis=1)
            present_counts = np.isfinite(target_values).sum(axis=1)
            for quantile in quantiles:
                edge_indices = (present_counts * quantile).astype(np.int64)
                edges = target_values[np.arange(len(target_values)), edge_indices]
                if split := _choose_column(signed_values, edges, gains, is_target):
                    low, high = split.gap
                    gap = (low, high) if is_above else (-high, -low)
                    index = start + split.column_index
                    splits.append(split._replace(column_index=index, is_above=is_above, gap=gap))
    return max(splits, key=lambda split: (split.gain, split.relative_gap), default=None)


def _choose_column(
    values: FloatArray, edges: FloatArray, gains: FloatArray, is_target: BoolArray
) -> _ColumnSplit | None:
    """Return the best split of the form `values[index] >= edges[index]`, if there is a gain."""
    column_gains = (values >= edges[:, None]) @ gains
    best_gain = float(column_gains.max())
    if best_gain <= gains.sum() + _GAIN_TOLERANCE:
        return None
    is_tied = (column_gains >= best_gain - _GAIN_TOLERANCE) & np.isfinite(edges)
    tied_indices = np.flatnonzero(is_tied)
    if not len(tied_indices):
        return None
    values = values[tied_indices]
    edges = edges[tied_indices]
    gap_lows = np.where((values < edges[:, None]) & ~is_target, values, -np.inf).max(axis=1)
    gap_lows = np.where(np.isfinite(gap_lows), gap_lows, edges - 1)  # if only blanks are excluded
    relative_gaps = (edges - gap_lows) / np.maximum(np.nanstd(values, axis=1), 1)
    best_index = int(relative_gaps.argmax())
    return _ColumnSplit(
        gain=round(best_gain, 8),
        relative_gap=float(relative_gaps[best_index]),
        column_index=int(tied_indices[best_index]),
        is_above=True,
        gap=(float(gap_lows[best_index]), float(edges[best_index])),
    )
