"""The brute-force reference for subgroup tests: every set of rows that conditions can select."""

from itertools import combinations_with_replacement

import pandas as pd


def enumerate_selections(column):
    """Return each set of rows that one condition on `column` selects. A blank never matches."""
    values = sorted({value for value in column if not pd.isna(value)})
    if values and isinstance(values[0], str):
        value_sets = [[value] for value in values]
    else:
        index_pairs = combinations_with_replacement(range(len(values)), 2)
        value_sets = [values[low : high + 1] for low, high in index_pairs]
    return [
        frozenset(row for row, value in enumerate(column) if value in value_set)
        for value_set in value_sets
    ]


def enumerate_boxes(columns):
    boxes = {frozenset(range(len(columns[0])))}
    for column in columns:
        boxes |= {box & rows for rows in enumerate_selections(column) for box in boxes}
    return boxes - {frozenset()}


def compute_quality(rows, target, size_exponent):
    subgroup_mean = sum(target[row] for row in rows) / len(rows)
    return len(rows) ** size_exponent * (subgroup_mean - sum(target) / len(target))
