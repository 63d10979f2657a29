"""Cross-validation splits: DOB-SCV, stratified group folds, and expanding windows in time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import FloatArray, IntArray

_GROUPS_PER_TIME_SEGMENT = 4
_MIN_TEST_FRACTION = 1 / 4  # of the cycles; with fewer, the groups are treated as concurrent


class Fold(NamedTuple):
    """The indices of the training cycles and of the test cycles."""

    train: IntArray
    test: IntArray


@dataclass(frozen=True, eq=False)
class CrossValidationSplit:
    kind: str  # "dob-scv", "groups" or "time"
    description: str
    folds: tuple[Fold, ...]
    groups: IntArray | None = None  # cycles of one group are correlated, which widens intervals


def split_by_dob_scv(
    points: FloatArray, labels: IntArray, fold_count: int, seed: int
) -> CrossValidationSplit:
    """Split by distribution optimally balanced stratified cross-validation.

    Nearest neighbours within a class go to different folds. `points` has a row for each cycle,
    with no blanks and with all columns on a similar scale.
    """
    rng = np.random.default_rng(seed)
    ordered_classes = []
    for label in np.unique(labels):
        class_rows = np.flatnonzero(labels == label)
        neighborhood_order = _order_by_neighborhood(points[class_rows], fold_count, rng)
        ordered_classes.append(class_rows[neighborhood_order])
    fold_indices = np.empty(len(labels), dtype=np.int64)
    fold_indices[np.concatenate(ordered_classes)] = np.arange(len(labels)) % fold_count
    description = f"{fold_count} folds of DOB-SCV"
    return CrossValidationSplit("dob-scv", description, build_folds(fold_indices))


def _order_by_neighborhood(
    points: FloatArray, neighborhood_size: int, rng: np.random.Generator
) -> list[int]:
    """Return every row index once, by repeatedly taking a random row and its nearest unused."""
    centered = (points - points.mean(axis=0)).astype(np.float32)
    half_norms = (centered**2).sum(axis=1) / 2  # set to infinity when a row is used
    order: list[int] = []
    for start_row in rng.permutation(len(points)):
        if np.isinf(half_norms[start_row]):
            continue
        distances = half_norms - centered @ centered[start_row]
        distances[start_row] = -np.inf
        row_count = min(neighborhood_size, len(points) - len(order))
        nearest_rows = np.argpartition(distances, row_count - 1)[:row_count]
        half_norms[nearest_rows] = np.inf
        order += rng.permutation(nearest_rows).tolist()
    return order


def split_by_group(
    groups: IntArray, labels: IntArray, fold_count: int, seed: int, group_column: str
) -> CrossValidationSplit:
    """Hold out complete `groups`, assigned greedily to spread each class evenly over the folds."""
    # The fraction of each class (column) that is in each group (row).
    group_fractions = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(group_fractions, (groups, labels), 1 / np.bincount(labels)[labels])
    shuffled_groups = np.random.default_rng(seed).permutation(np.unique(groups))
    fold_count = min(fold_count, len(shuffled_groups))
    fold_fractions = np.zeros((fold_count, group_fractions.shape[1]))
    fold_by_group = np.zeros(len(group_fractions), dtype=np.int64)
    for group in sorted(shuffled_groups, key=lambda group: -group_fractions[group].max()):
        class_overlaps = fold_fractions @ group_fractions[group]
        fold_by_group[group] = np.lexsort((fold_fractions.sum(axis=1), class_overlaps))[0]
        fold_fractions[fold_by_group[group]] += group_fractions[group]
    description = (
        f"{fold_count} folds, which hold out whole groups "
        f"({len(shuffled_groups)}, by {group_column})"
    )
    return CrossValidationSplit("groups", description, build_folds(fold_by_group[groups]), groups)


def is_sorted_by_class(labels: IntArray) -> bool:
    """Return whether each of several classes is one contiguous block, which hides time order."""
    block_count = 1 + np.count_nonzero(np.diff(labels))
    return 1 < len(np.unique(labels)) == block_count


def split_by_time(
    cycle_count: int, fold_count: int, min_train_count: int = 1
) -> CrossValidationSplit:
    """Split chronological cycles into segments, each tested after training on all earlier ones."""
    segment_count = fold_count + 1
    first_train_count = max(math.ceil(cycle_count / segment_count), min_train_count)
    segments = np.array_split(np.arange(first_train_count, cycle_count), fold_count)
    folds = tuple(Fold(np.arange(test[0]), test) for test in segments if len(test))
    # Consecutive cycles are correlated, so short segments serve as groups.
    groups = np.arange(cycle_count) * segment_count * _GROUPS_PER_TIME_SEGMENT // cycle_count
    description = f"{len(folds)} stretches of time, from the cycles before it"
    return CrossValidationSplit("time", description, folds, groups)


def split_by_time_within_classes(
    labels: IntArray, fold_count: int, min_train_count: int = 1
) -> CrossValidationSplit:
    """Apply `split_by_time` to each class separately, for classes that were logged in sequence."""
    order = interleave_classes(labels)
    split = split_by_time(len(labels), fold_count, min_train_count)
    folds = tuple(Fold(np.sort(order[train]), np.sort(order[test])) for train, test in split.folds)
    description = f"{len(folds)} stretches of every class, from its earlier cycles"
    return CrossValidationSplit("time", description, folds, split.groups)


def interleave_classes(labels: IntArray) -> IntArray:
    """Return the cycle indices, sorted by each cycle's relative position within its class."""
    relative_positions = np.empty(len(labels))
    for label in np.unique(labels):
        is_member = labels == label
        relative_positions[is_member] = np.arange(is_member.sum()) / is_member.sum()
    return np.argsort(relative_positions, kind="stable")


def split_by_time_and_group(
    groups: IntArray, time_split: CrossValidationSplit, group_column: str
) -> CrossValidationSplit:
    """Adapt `time_split` so that each fold trains only on earlier cycles of other groups.

    `groups` must be numbered in the order of their first cycles.
    """
    first_rows = np.unique(groups, return_index=True)[1]
    group_count = len(first_rows)
    planned_starts = np.array([fold.test[0] for fold in time_split.folds])
    # Each segment begins with the next new group, and tests the groups that begin in it.
    first_groups = np.unique(first_rows.searchsorted(planned_starts))
    group_bounds = [*first_groups[first_groups < group_count], group_count]
    folds = [
        Fold(np.arange(first_rows[start]), np.flatnonzero((groups >= start) & (groups < end)))
        for start, end in pairwise(group_bounds)
    ]
    if sum(len(fold.test) for fold in folds) < _MIN_TEST_FRACTION * len(groups):
        folds = _split_concurrent_groups(groups, time_split.folds)
    description = (
        f"{len(folds)} stretches of time, from the earlier cycles of other groups "
        f"({group_count}, by {group_column})"
    )
    return CrossValidationSplit("groups", description, tuple(folds), groups)


def _split_concurrent_groups(groups: IntArray, time_folds: Sequence[Fold]) -> list[Fold]:
    """Hold out `groups` that run at the same time, such as vessels, in round-robin order."""
    partition_count = min(len(time_folds), int(groups.max()) + 1)
    folds = []
    for index, (train, test) in enumerate(time_folds):
        is_held_out = groups % partition_count == index % partition_count
        folds.append(Fold(train[~is_held_out[train]], test[is_held_out[test]]))
    return drop_empty_folds(folds)


def build_folds(fold_indices: IntArray) -> tuple[Fold, ...]:
    """Return a fold for each value in `fold_indices`, which tests the cycles with that value."""
    return tuple(
        Fold(np.flatnonzero(fold_indices != index), np.flatnonzero(fold_indices == index))
        for index in np.unique(fold_indices)
    )


def drop_empty_folds(folds: Sequence[Fold]) -> list[Fold]:
    """Return the `folds` that have both training cycles and test cycles."""
    return [fold for fold in folds if len(fold.train) and len(fold.test)]
