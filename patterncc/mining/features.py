"""Generates the candidate columns that a miner may test, and computes their values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from patterncc.ir.cycles import FloatArray, Series
from patterncc.ir.features import (
    Feature,
    MeanDifference,
    Window,
    WindowMean,
    make_delta_feature,
    make_sample_feature,
    make_scalar_feature,
)
from patterncc.ir.interpreter import evaluate_predicates
from patterncc.ir.rules import Predicate, Relation
from patterncc.mining.training_set import TrainingSet

# What a miner splits on: a feature at any threshold, or one fixed predicate and its negation.
type CandidateColumn = Feature | Predicate
# The highest value of a column below a split, and the lowest value above it.
type ValueGap = tuple[float, float]

_WINDOW_LENGTHS = (1, 2, 4, 8, 16)
_MAX_DIFFERENCES = 3000
_MAX_PAIRED_WINDOWS = 256  # of one length, in one group of comparable sensors
_MAX_NOMINAL_VALUES = 100  # for each sensor; the most frequent are used
_VARIANCE_FLOOR = 0.1  # in squared counts


def build_paper_columns(training_set: TrainingSet) -> list[CandidateColumn]:
    """Return every sample, every nominal value, and the deltas of consecutive samples."""
    columns: list[CandidateColumn] = []
    for series in training_set.minable_series:
        if series.nominal_values:
            columns += _build_nominal_predicates(series)
        elif series.is_scalar:
            columns.append(make_scalar_feature(series.name))
        else:
            columns += [make_sample_feature(series.name, sample) for sample in series.samples]
            columns += [
                make_delta_feature(series.name, sample)
                for sample in series.samples
                if sample - 1 in series.row_by_sample
            ]
    return columns


def build_extended_columns(training_set: TrainingSet) -> list[CandidateColumn]:
    """Return the paper's columns, window means, and the most discriminative differences."""
    numeric_series = [series for series in training_set.minable_series if not series.nominal_values]
    means = [
        WindowMean(window)
        for series in numeric_series
        for length in _WINDOW_LENGTHS[1:]
        for window in _build_windows(series, length)
    ]
    window_groups = _group_comparable_windows(numeric_series, training_set)
    differences_per_window = _MAX_DIFFERENCES / max(1, sum(map(len, window_groups)))
    differences: list[Feature] = []
    for windows in window_groups:
        max_count = int(differences_per_window * len(windows)) + 1
        differences += _select_differences(windows, training_set, max_count)
    return list(dict.fromkeys([*build_paper_columns(training_set), *means, *differences]))


def compute_column_values(
    training_set: TrainingSet, columns: Sequence[CandidateColumn]
) -> FloatArray:
    """Return a row for each of `columns`: a feature's totals, or a predicate's 1 or 0.

    A blank gives NaN.
    """
    get_window_sum = cache(training_set.compute_window_sum)
    values = np.empty((len(columns), len(training_set.labels)))
    for row, column in zip(values, columns, strict=True):
        if isinstance(column, Predicate):
            is_true, is_false = evaluate_predicates(
                (column, negate_predicate(column)), training_set.cycles, training_set.plant
            )
            row[:] = np.where(is_true | is_false, is_true, np.nan)
        elif isinstance(column, MeanDifference):  # a fast path: many differences share windows
            row[:] = get_window_sum(column.left) - get_window_sum(column.right)
        else:
            row[:] = training_set.compute_feature_totals(column)
    return values


def build_split_predicate(
    training_set: TrainingSet, column: CandidateColumn, gap: ValueGap, is_above: bool
) -> Predicate:
    """Return the predicate that matches the values of `column` on one side of `gap`."""
    if isinstance(column, Predicate):
        return column if is_above else negate_predicate(column)
    relation = Relation.GT if is_above else Relation.LE
    return Predicate(column, relation, training_set.choose_threshold(column, *gap))


def negate_predicate(predicate: Predicate) -> Predicate:
    """Return `predicate` with the opposite relation. Both are false on a blank."""
    return replace(predicate, relation=predicate.relation.opposite)


def _build_nominal_predicates(series: Series) -> list[CandidateColumn]:
    codes = np.nan_to_num(series.readings).astype(np.int64).ravel()
    value_counts = np.bincount(codes, minlength=len(series.nominal_values) + 1)[1:]
    frequent_indices = np.argsort(-value_counts, kind="stable")[:_MAX_NOMINAL_VALUES]
    values = [series.nominal_values[index] for index in frequent_indices if value_counts[index]]
    return [
        Predicate(WindowMean(window), Relation.EQ, value)
        for window in _build_windows(series, length=1)
        for value in values
    ]


def _build_windows(series: Series, length: int) -> list[Window]:
    """Return the windows of `length` that overlap by half and have no missing sample."""
    windows = []
    for index in range(0, len(series.samples) - length + 1, max(1, length // 2)):
        first, last = series.samples[index], series.samples[index + length - 1]
        if last - first == length - 1:
            windows.append(Window(series.name, first, last, series.is_scalar))
    return windows


def _group_comparable_windows(
    numeric_series: list[Series], training_set: TrainingSet
) -> list[list[Window]]:
    """Return groups of windows that may be subtracted from each other, subsampled to a limit."""
    window_groups = []
    for series_group in _group_comparable_series(numeric_series, training_set):
        for length in _WINDOW_LENGTHS:
            windows = [
                window for series in series_group for window in _build_windows(series, length)
            ]
            if len(windows) > 1:
                stride = len(windows) // _MAX_PAIRED_WINDOWS + 1
                window_groups.append(windows[::stride])
    return window_groups


def _group_comparable_series(
    numeric_series: list[Series], training_set: TrainingSet
) -> list[list[Series]]:
    """Group sensors by unit and count size. Without a reviewed plant, each is a group by itself."""
    plant = training_set.plant
    groups: dict[object, list[Series]] = {}
    for series in numeric_series:
        sensor = plant.sensors_by_name[series.name] if plant and not plant.is_draft else None
        key = (sensor.unit, sensor.scale.count_size) if sensor and sensor.unit else series.name
        groups.setdefault(key, []).append(series)
    return list(groups.values())


def _select_differences(
    windows: list[Window], training_set: TrainingSet, max_count: int
) -> Iterator[Feature]:
    """Yield the differences of `windows` with the highest between- to within-class variance."""
    sums = np.array([training_set.compute_window_sum(window) for window in windows])
    present_counts = np.isfinite(sums).sum(axis=1, keepdims=True).clip(1)
    centered = np.nan_to_num(sums - np.nansum(sums, axis=1, keepdims=True) / present_counts)
    membership = training_set.labels[:, None] == np.flatnonzero(training_set.class_sizes)
    class_means = centered @ (membership / membership.sum(axis=0))
    if membership.shape[1] > 1:
        between_variances = _compute_pairwise_mean_squares(
            class_means - class_means.mean(axis=1, keepdims=True)
        )
    else:  # with one class, the ratio selects the most correlated pairs
        between_variances = centered.var(axis=1) + centered.var(axis=1)[:, None]
    within_variances = _compute_pairwise_mean_squares(centered - class_means @ membership.T)
    ratios = between_variances / (within_variances + _VARIANCE_FLOOR)

    # Sort by mutual rank first, so that one discriminative window cannot fill the list.
    ranks = (-ratios).argsort(axis=1, kind="stable").argsort(axis=1)
    mutual_ranks = np.maximum(ranks, ranks.T)
    left, right = np.tril_indices(len(windows), -1)
    for index in np.lexsort((-ratios[left, right], mutual_ranks[left, right]))[:max_count]:
        yield MeanDifference(windows[left[index]], windows[right[index]])


def _compute_pairwise_mean_squares(rows: FloatArray) -> FloatArray:
    """Return the mean square of the difference of every two `rows`."""
    products = rows @ rows.T / rows.shape[1]
    squares = products.diagonal()
    return np.asarray(squares[:, None] + squares - 2 * products).clip(0)
