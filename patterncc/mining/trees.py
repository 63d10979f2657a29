"""Grows unpruned Hellinger-distance trees, whose leaves are contrast patterns."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import FloatArray, IntArray
from patterncc.mining.features import ValueGap
from patterncc.mining.kernels import compute_hellinger_distances

_RANDOM_SPLIT_COUNT = 10  # the thresholds that HeDex tries on each column
_MAX_UNSPLIT_ROWS = 2
_MIN_DISTANCE = 1e-12

# A column index, and whether the branch takes the values above the gap.
type TreeBranch = tuple[int, bool]


class TreeLeaf(NamedTuple):
    split_gaps: dict[TreeBranch, ValueGap]  # the path from the root
    rows: IntArray


def grow_tree_leaves(
    values: FloatArray, labels: IntArray, rng: np.random.Generator, use_random_splits: bool
) -> Iterator[TreeLeaf]:
    """Yield the leaves of one tree on `values`, which has a row for each column.

    A cycle with a blank in the split column takes neither branch.
    """
    column_count = len(values)
    if use_random_splits:
        columns_per_node = round(math.sqrt(column_count))
    else:
        columns_per_node = int(math.log2(column_count)) + 1
    class_count = int(labels.max()) + 1
    stack = [TreeLeaf({}, np.arange(len(labels)))]
    while stack:
        node = stack.pop()
        node_labels = labels[node.rows]
        if len(node.rows) <= _MAX_UNSPLIT_ROWS or (node_labels == node_labels[0]).all():
            yield node
            continue
        columns = rng.permutation(column_count)[:columns_per_node]
        node_values = values[columns[:, None], node.rows]
        split_rng = rng if use_random_splits else None
        split = _find_best_split(node_values, node_labels, class_count, split_rng)
        if split is None:
            yield node
            continue
        index, gap = split
        gap_low, gap_high = gap
        for is_above, is_in_branch in (
            (True, node_values[index] >= gap_high),
            (False, node_values[index] <= gap_low),
        ):
            branch = (int(columns[index]), is_above)
            stack.append(TreeLeaf({**node.split_gaps, branch: gap}, node.rows[is_in_branch]))


def _find_best_split(
    values: FloatArray, labels: IntArray, class_count: int, rng: np.random.Generator | None
) -> tuple[int, ValueGap] | None:
    """Return the row of `values` and the gap in it with the largest Hellinger distance.

    With `rng`, only gaps that contain one of a few random thresholds are considered.
    """
    order = values.argsort(axis=1)
    sorted_values = values[np.arange(len(values))[:, None], order]
    is_allowed = sorted_values[:, 1:] > sorted_values[:, :-1]
    if rng:
        low = sorted_values[:, :1]
        high = np.fmax.reduce(sorted_values, axis=1, keepdims=True)
        thresholds = low + (high - low) * rng.random((len(values), _RANDOM_SPLIT_COUNT))
        exceeded_counts = (sorted_values[:, :, None] > thresholds[:, None, :]).sum(axis=2)
        is_allowed &= exceeded_counts[:, 1:] > exceeded_counts[:, :-1]
    class_sizes = (~np.isnan(values)).astype(np.float64) @ np.eye(class_count)[labels]
    distances = np.zeros(is_allowed.shape)
    workspace = np.empty(class_count)
    compute_hellinger_distances(labels[order], is_allowed, class_sizes, workspace, distances)
    row, index = divmod(int(distances.argmax()), len(labels) - 1)
    if distances[row, index] > _MIN_DISTANCE:
        return row, (sorted_values[row, index], sorted_values[row, index + 1])
    return None
