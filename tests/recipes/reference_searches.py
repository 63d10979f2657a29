"""The two subgroup searches of the recipe paper, in plain Python, written from its description."""

import time
from itertools import accumulate

import numpy as np


class QualityScorer:
    """Computes the quality and its tight optimistic estimate. Rows are sorted by falling target."""

    def __init__(self, values, target, size_exponent):
        order = np.argsort(-target)
        self.columns = values[order].T.tolist()
        self.weights = (target[order] - target.mean()).tolist()
        self.size_factors = [size ** (size_exponent - 1) for size in range(1, len(target) + 1)]
        self.best_quality = 0.0

    def score_rows(self, rows):
        """Update `best_quality` with `rows`, and return the maximum quality of their subsets."""
        totals = accumulate(self.weights[row] for row in rows)
        qualities = [
            total * factor for total, factor in zip(totals, self.size_factors, strict=False)
        ]
        self.best_quality = max(self.best_quality, qualities[-1])
        return max(qualities)


def run_min_int_change(values, target, size_exponent, timeout):
    """Run MinIntChange4SD, which enumerates closed patterns by minimal changes.

    Return the best quality, or None after `timeout` seconds of CPU time.
    """
    scorer = QualityScorer(values, target, size_exponent)
    deadline = time.process_time() + timeout
    faces = []
    for column in scorer.columns:  # a left change on a column is a right change on its negative
        faces += [[-value for value in column], column]
    stack = [(np.inf, 0, list(range(len(target))))]
    while stack:
        if time.process_time() > deadline:
            return None
        estimate, first_face, rows = stack.pop()
        if estimate <= scorer.best_quality:
            continue
        limits = [max(map(face.__getitem__, rows)) for face in faces]
        children = []
        for index in range(first_face, len(faces)):
            child_rows = [row for row in rows if faces[index][row] < limits[index]]
            # If the closure moves an earlier face, another branch reaches the same pattern.
            if child_rows and all(
                limits[earlier] in map(faces[earlier].__getitem__, child_rows)
                for earlier in range(index)
            ):
                children.append((scorer.score_rows(child_rows), index, child_rows))
        # The highest estimate is popped next, and among equals the one with most faces to move.
        children = [child for child in children if child[0] > scorer.best_quality]
        stack += sorted(children, key=lambda child: (child[0], -child[1]))
    return scorer.best_quality


def run_discretized_search(values, target, size_exponent, bin_count=5):
    """Return the quality of the best conjunction of equal-frequency bins, as SD-Map* does."""
    scorer = QualityScorer(values, target, size_exponent)
    quantiles = np.linspace(0, 1, bin_count + 1)[1:-1]
    binned_columns = [
        np.digitize(column, np.quantile(column, quantiles)) for column in scorer.columns
    ]

    def search_refinements(rows, first_column):
        for column in range(first_column, len(binned_columns)):
            for bin_index in range(bin_count):
                child_rows = rows[binned_columns[column][rows] == bin_index]
                if len(child_rows) and scorer.score_rows(child_rows) > scorer.best_quality:
                    search_refinements(child_rows, column + 1)

    search_refinements(np.arange(len(target)), 0)
    return scorer.best_quality
