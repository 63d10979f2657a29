"""The Pareto front and the hypervolume improvement for two targets, which are both maximized."""

import numpy as np

from patterncc.ir.cycles import FloatArray

_REFERENCE_MARGIN = 0.1  # both as a fraction of the scores' range, and as a score


def find_pareto_rows(values: FloatArray) -> list[int]:
    """Return the non-dominated rows of `values`, in descending order of the first column."""
    rows = []
    max_second_value = -np.inf
    for row in np.lexsort((-values[:, 1], -values[:, 0])).tolist():
        if values[row, 1] > max_second_value:
            rows.append(row)
            max_second_value = values[row, 1]
    return rows


def compute_hypervolume_gains(candidates: FloatArray, scores: FloatArray) -> FloatArray:
    """Return the area that each of `candidates` adds under the Pareto front of `scores`.

    A candidate that adds no area gets the negative of its distance to the front.
    """
    front = scores[find_pareto_rows(scores)]
    reference_point = (
        front.min(axis=0) - _REFERENCE_MARGIN * np.ptp(scores, axis=0) - _REFERENCE_MARGIN
    )
    # The region above the front is divided into vertical strips.
    right_edges = np.r_[np.inf, front[:, 0]]
    left_edges = np.r_[front[:, 0], reference_point[0]]
    bottom_edges = np.r_[reference_point[1], front[:, 1]]
    widths = np.maximum(np.minimum(candidates[:, :1], right_edges) - left_edges, 0)
    heights = np.maximum(candidates[:, 1:] - bottom_edges, 0)
    areas = (widths * heights).sum(axis=1)
    distances = (front - candidates[:, None]).min(axis=2).max(axis=1)
    return np.asarray(np.where(areas > 0, areas, -np.abs(distances)))
