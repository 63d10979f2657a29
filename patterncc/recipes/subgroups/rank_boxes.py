"""Boxes as limits on ranks, which is the representation that the searches use.

A numeric column gives a box two faces, and a text column one for each of its values. Each face
ranks the rows from the inside out. A box contains the rows that are within its limit on every face.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patterncc.ir.cycles import BoolArray, FloatArray

type Int32Array = NDArray[np.int32]
type IndexArray = NDArray[np.uint32]  # unsigned, so that Numba omits its negative-index check


class BoxProblem(NamedTuple):
    """Maximize sum(weights) / size_divisors[size] over boxes. Rows are sorted by falling weight."""

    weights: FloatArray
    ranks: Int32Array  # [face, row]
    row_order: IndexArray  # [face, index]: the rows by falling rank, then by falling weight
    size_divisors: FloatArray  # [size]: size ** (1 - size_exponent)
    size_exponent: float
    min_size: int


class IncumbentBox(NamedTuple):
    """The best box found so far. The searches update it in place."""

    quality: FloatArray  # one element
    rank_limits: Int32Array  # [face]


def rank_numeric_columns(values: FloatArray) -> Int32Array:
    """Return the ranks on each column's lower face and upper face. NaN ranks last on both."""
    columns = values.T
    order = np.argsort(columns, axis=1)
    sorted_columns = np.take_along_axis(columns, order, axis=1)
    increments = np.zeros(columns.shape, np.int32)
    increments[:, 1:] = sorted_columns[:, 1:] > sorted_columns[:, :-1]
    upper_ranks = np.empty_like(increments)
    np.put_along_axis(upper_ranks, order, increments.cumsum(axis=1), axis=1)
    max_ranks = upper_ranks.max(axis=1, keepdims=True)
    ranks = np.stack([max_ranks - upper_ranks, upper_ranks], axis=1)
    ranks = np.where(np.isnan(columns)[:, None], max_ranks[:, None] + 1, ranks)
    return ranks.reshape(-1, len(values))


def build_box_problem(
    ranks: Int32Array, weights: FloatArray, size_exponent: float, min_size: int
) -> BoxProblem:
    weight_order = np.argsort(-weights, kind="stable")
    sorted_ranks = np.ascontiguousarray(ranks[:, weight_order], np.int32)
    return BoxProblem(
        weights=weights[weight_order],
        ranks=sorted_ranks,
        row_order=np.argsort(-sorted_ranks, axis=1, kind="stable").astype(np.uint32),
        size_divisors=np.arange(len(weights) + 1.0) ** (1 - size_exponent),
        size_exponent=float(size_exponent),
        min_size=int(min_size),
    )


def get_box_mask(ranks: Int32Array, rank_limits: Int32Array) -> BoolArray:
    return np.asarray((ranks <= rank_limits[:, None]).all(axis=0))
