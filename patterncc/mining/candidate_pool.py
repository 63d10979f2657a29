"""Binned candidate columns, and the histogram search for the best threshold among them."""

from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.ir.rules import Predicate
from patterncc.mining.features import CandidateColumn, build_split_predicate, compute_column_values
from patterncc.mining.kernels import (
    COLUMN_BLOCK_SIZE,
    MISSING_VALUE_BIN,
    QUANTILE_SPAN_COUNT,
    SCREENING_BATCH_SIZE,
    BinArray,
    Float32Array,
    accumulate_bin_gains,
    fill_bins,
    screen_columns,
    smooth_columns,
)
from patterncc.mining.training_set import TrainingSet

_SCREENING_SAMPLE_SIZE = 200  # in cycles
_SCREENING_BLOCK_SIZE = 768  # in columns; the workspace then fits the L1 cache
_SCREENING_EDGE_SPACING = 16  # in bins
_SCREENING_EDGES = np.append(
    np.arange(1, MISSING_VALUE_BIN - _SCREENING_EDGE_SPACING, _SCREENING_EDGE_SPACING),
    MISSING_VALUE_BIN,
)
_MAX_QUANTIZED_GAIN = 31  # a batch of four gains then adds up within an int8
_SHORTLIST_SIZE = 48  # in columns
_MATCH_CACHE_SIZE = 512  # in predicates
_SMOOTHING_FACTOR = np.float32(0.6)  # spreads a reading over about three bins
_MIN_DIVISOR = 1e-20


class BinPredicate(NamedTuple):
    """True if a column's bin is at most `bin_index`, or with `is_above`, greater than it."""

    column_index: int
    bin_index: int
    is_above: bool


class CandidatePool:
    """The bins of `columns` on `training_set`, with a row for each column."""

    def __init__(
        self, training_set: TrainingSet, columns: Sequence[CandidateColumn], seed: int
    ) -> None:
        self.training_set = training_set
        self.columns = columns
        self.rng = np.random.default_rng(seed)
        column_blocks = (
            columns[start : start + COLUMN_BLOCK_SIZE]
            for start in range(0, len(columns), COLUMN_BLOCK_SIZE)
        )
        self.bins = np.vstack([_compute_bins(training_set, block) for block in column_blocks])
        self._bins_by_cycle = np.ascontiguousarray(self.bins.T)
        self._all_cycles_mask = np.ones(len(training_set.labels), dtype=np.bool_)
        self._match_predicate = lru_cache(_MATCH_CACHE_SIZE)(partial(_match_predicate, self.bins))

    def match_cycles(self, predicates: Sequence[BinPredicate]) -> BoolArray:
        """Return the mask of the cycles on which all `predicates` are true."""
        return reduce(np.logical_and, map(self._match_predicate, predicates), self._all_cycles_mask)

    def find_best_predicate(
        self,
        cycle_mask: BoolArray,
        cycle_gains: Float32Array,
        penalties: FloatArray,
        required_column: int = 0,
    ) -> tuple[BinPredicate, float]:
        """Return the predicate with the highest net gain within `cycle_mask`, and that gain.

        The net gain is the sum of the matched `cycle_gains` minus the column's entry in
        `penalties`. `required_column` is searched even if it is not on the shortlist.
        """
        rows = np.flatnonzero(cycle_mask)
        gains = cycle_gains[rows]
        columns = np.append(self._select_shortlist(rows, gains, penalties), required_column)
        sums = np.zeros((MISSING_VALUE_BIN + 1, len(columns)), dtype=np.float32)
        accumulate_bin_gains(self.bins, columns, rows, gains, sums)
        sums_below = sums[: MISSING_VALUE_BIN - 1]
        totals = sums[MISSING_VALUE_BIN - 1]
        # Smoothing scores thresholds as if readings were noisy, which favours wide margins.
        smooth_columns(sums_below, _SMOOTHING_FACTOR)
        side_gains = np.array([sums_below.max(axis=0), totals - sums_below.min(axis=0)])
        net_gains = side_gains - penalties[columns]
        side, index = divmod(int(net_gains.argmax()), len(columns))
        is_above = bool(side)
        bin_index = sums_below[:, index].argmin() if is_above else sums_below[:, index].argmax()
        predicate = BinPredicate(int(columns[index]), int(bin_index), is_above)
        return predicate, float(net_gains[side, index])

    def _select_shortlist(
        self, rows: IntArray, gains: Float32Array, penalties: FloatArray
    ) -> IntArray:
        """Return the columns with the highest net gain on a sample of `rows`, at coarse edges."""
        if len(self.columns) <= _SHORTLIST_SIZE:
            return np.arange(len(self.columns))
        if len(rows) > _SCREENING_SAMPLE_SIZE:
            rows, gains = self._sample_rows(rows, gains)
        gain_unit = max(float(np.abs(gains).max(initial=0)), _MIN_DIVISOR) / _MAX_QUANTIZED_GAIN
        padding = np.zeros(-len(rows) % SCREENING_BATCH_SIZE, dtype=np.int8)
        padded_rows: IntArray = np.append(rows, padding)
        quantized_gains = np.append(np.rint(gains / gain_unit).astype(np.int8), padding)
        # A random offset keeps any one threshold from being skipped in every call.
        edge_offset = self.rng.integers(_SCREENING_EDGE_SPACING)
        edges = np.minimum(_SCREENING_EDGES + edge_offset, MISSING_VALUE_BIN).astype(np.uint8)
        workspace = np.empty((len(edges), _SCREENING_BLOCK_SIZE), dtype=np.int16)
        best_gains = np.full(len(self.columns), -(2**15), dtype=np.int16)
        screen_columns(
            self._bins_by_cycle, padded_rows, quantized_gains, edges, workspace, best_gains
        )
        net_losses = penalties - best_gains * gain_unit
        return np.sort(np.argpartition(net_losses, _SHORTLIST_SIZE)[:_SHORTLIST_SIZE])

    def _sample_rows(self, rows: IntArray, gains: Float32Array) -> tuple[IntArray, Float32Array]:
        """Sample `rows` systematically in proportion to |`gains`|, and reweight their gains."""
        magnitudes = np.abs(gains)
        capped_magnitudes = np.minimum(magnitudes, magnitudes.sum() / _SCREENING_SAMPLE_SIZE)
        interval = capped_magnitudes.sum() / _SCREENING_SAMPLE_SIZE
        probabilities = np.minimum(magnitudes / max(interval, _MIN_DIVISOR), 1)
        draw_counts = np.floor(probabilities.cumsum(dtype=np.float64) + self.rng.random())
        is_drawn = draw_counts > np.append(0, draw_counts[:-1])
        return rows[is_drawn], np.asarray(gains[is_drawn] / probabilities[is_drawn], np.float32)

    def to_predicate(self, bin_predicate: BinPredicate) -> Predicate:
        """Return a predicate that matches the same cycles, with its threshold mid-gap."""
        column = self.columns[bin_predicate.column_index]
        values = compute_column_values(self.training_set, [column])[0]
        values_below = values[self.match_cycles([bin_predicate._replace(is_above=False)])]
        values_above = values[self.match_cycles([bin_predicate._replace(is_above=True)])]
        gap_low = values_below.max() if len(values_below) else min(values_above, default=0) - 1
        gap_high = values_above.min() if len(values_above) else gap_low + 1
        return build_split_predicate(
            self.training_set, column, (gap_low, gap_high), bin_predicate.is_above
        )


def _match_predicate(bins: BinArray, predicate: BinPredicate) -> BoolArray:
    column_bins = bins[predicate.column_index]
    if predicate.is_above:
        return np.asarray((column_bins > predicate.bin_index) & (column_bins < MISSING_VALUE_BIN))
    return np.asarray(column_bins <= predicate.bin_index)


def _compute_bins(training_set: TrainingSet, columns: Sequence[CandidateColumn]) -> BinArray:
    values = compute_column_values(training_set, columns)
    quantiles = _compute_quantiles(values)
    # With evenly spaced edges, every threshold on a Boolean column separates true from false.
    is_boolean = np.array([isinstance(column, Predicate) for column in columns])
    quantiles[is_boolean] = np.linspace(0, 1, QUANTILE_SPAN_COUNT + 1)
    bins = np.empty(values.shape, dtype=np.uint8)
    fill_bins(values, quantiles, bins)
    return bins


def _compute_quantiles(values: FloatArray) -> FloatArray:
    """Return the quantiles of each row of `values`, ignoring blanks."""
    last_indices = (np.isfinite(values).sum(axis=1, keepdims=True) - 1).clip(0)
    indices = np.rint(last_indices * np.linspace(0, 1, QUANTILE_SPAN_COUNT + 1)).astype(np.int64)
    return np.take_along_axis(np.sort(values, axis=1), indices, axis=1)
