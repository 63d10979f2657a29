"""The miners' hot loops, compiled by Numba and cached on disk."""

import numpy as np
from numpy.typing import NDArray

from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.support.numba_options import compile_kernel

type BinArray = NDArray[np.uint8]
type Float32Array = NDArray[np.float32]
type Int8Array = NDArray[np.int8]
type Int16Array = NDArray[np.int16]

# A bin's high bits select the span between two quantiles, and its low bits the linear position
# within that span. A gap in the data therefore appears as a run of empty bins.
QUANTILE_SPAN_COUNT = 31
BINS_PER_SPAN = 8
MISSING_VALUE_BIN = QUANTILE_SPAN_COUNT * BINS_PER_SPAN  # every predicate is false on a blank
COLUMN_BLOCK_SIZE = 128  # the number of columns whose values are computed together
SCREENING_BATCH_SIZE = 4  # the number of rows that `screen_columns` adds in one iteration


@compile_kernel
def fill_bins(values: FloatArray, quantiles: FloatArray, bins: BinArray) -> None:
    """Bin each row of `values` by its QUANTILE_SPAN_COUNT + 1 ascending `quantiles`."""
    for column in range(values.shape[0]):
        column_values = values[column]
        edges = quantiles[column]
        column_bins = bins[column]
        for i in range(len(column_values)):
            value = column_values[i]
            span = 0
            for stride in (16, 8, 4, 2, 1):  # a branchless binary search
                span += stride * (value > edges[span + stride])
            span = min(span, QUANTILE_SPAN_COUNT - 1)
            fraction = (value - edges[span]) / max(edges[span + 1] - edges[span], 1e-30)
            is_present = value == value  # false for NaN
            position = min(max(fraction * BINS_PER_SPAN, 0.0), BINS_PER_SPAN - 1.0)
            offset = int(position) if is_present else 0
            column_bins[i] = span * BINS_PER_SPAN + offset if is_present else MISSING_VALUE_BIN


@compile_kernel
def screen_columns(
    bins_by_cycle: BinArray,
    rows: IntArray,
    gains: Int8Array,
    edges: BinArray,
    workspace: Int16Array,
    best_gains: Int16Array,
) -> None:
    """Set `best_gains` to each column's largest sum of `gains` on one side of one of `edges`.

    The last edge must be MISSING_VALUE_BIN. `rows` are processed in batches of four, whose `gains`
    must add up within one byte, so that the inner loop compiles to SIMD instructions.
    """
    for start in range(0, bins_by_cycle.shape[1], workspace.shape[1]):
        end = min(start + workspace.shape[1], bins_by_cycle.shape[1])
        for edge_index in range(len(edges)):
            for j in range(end - start):
                workspace[edge_index, j] = 0
        for i in range(0, len(rows), SCREENING_BATCH_SIZE):
            bins0 = bins_by_cycle[rows[i], start:end]
            bins1 = bins_by_cycle[rows[i + 1], start:end]
            bins2 = bins_by_cycle[rows[i + 2], start:end]
            bins3 = bins_by_cycle[rows[i + 3], start:end]
            gain0, gain1, gain2, gain3 = gains[i], gains[i + 1], gains[i + 2], gains[i + 3]
            for edge_index in range(len(edges)):
                edge = edges[edge_index]
                sums_below = workspace[edge_index]
                for j in range(end - start):
                    pair = np.int8(bins0[j] < edge) * gain0 + np.int8(bins1[j] < edge) * gain1
                    sums_below[j] += np.int8(
                        pair + np.int8(bins2[j] < edge) * gain2 + np.int8(bins3[j] < edge) * gain3
                    )
        block_gains = best_gains[start:end]
        totals = workspace[len(edges) - 1]
        for edge_index in range(len(edges) - 1):
            sums_below = workspace[edge_index]
            for j in range(end - start):
                sum_above = np.int16(totals[j] - sums_below[j])
                block_gains[j] = max(block_gains[j], max(sums_below[j], sum_above))


@compile_kernel
def accumulate_bin_gains(
    bins: BinArray, columns: IntArray, rows: IntArray, gains: Float32Array, sums: Float32Array
) -> None:
    """Add to `sums[b, j]` the `gains` of the `rows` whose bin in `columns[j]` is at most `b`."""
    for j in range(len(columns)):
        column_bins = bins[columns[j]]
        for i in range(len(rows)):
            sums[column_bins[np.uint64(rows[i])], j] += gains[i]
    for bin_index in range(1, MISSING_VALUE_BIN):
        previous = sums[bin_index - 1]
        current = sums[bin_index]
        for j in range(len(current)):
            current[j] += previous[j]


@compile_kernel
def smooth_columns(sums: Float32Array, smoothing_factor: np.float32) -> None:
    """Smooth each column of `sums` exponentially and in place, forward and then backward."""
    for start, end, direction in ((1, len(sums), 1), (len(sums) - 2, -1, -1)):
        for index in range(start, end, direction):
            previous = sums[index - direction]
            current = sums[index]
            for j in range(len(current)):
                current[j] += smoothing_factor * (previous[j] - current[j])


@compile_kernel
def compute_hellinger_distances(
    labels: IntArray,
    is_allowed: BoolArray,
    class_sizes: FloatArray,
    left_counts: FloatArray,
    distances: FloatArray,
) -> None:
    """Set `distances` to each allowed split's largest one-versus-rest squared Hellinger distance.

    Each row of `labels` is sorted by one feature, and that row of `class_sizes` counts its classes
    without blanks. `left_counts` is a workspace with an element for each class.
    """
    for row in range(labels.shape[0]):
        sizes = class_sizes[row]
        total = 0.0
        for label in range(len(left_counts)):
            left_counts[label] = 0
            total += sizes[label]
        for i in range(is_allowed.shape[1]):
            left_counts[labels[row, i]] += 1
            if not is_allowed[row, i]:
                continue
            for label in range(len(left_counts)):
                if 0 < sizes[label] < total:
                    # The fractions of the class (p) and of the rest (q) on the left of the split.
                    p = left_counts[label] / sizes[label]
                    q = (i + 1 - left_counts[label]) / (total - sizes[label])
                    distance = 2 - 2 * ((p * q) ** 0.5 + ((1 - p) * (1 - q)) ** 0.5)
                    distances[row, i] = max(distances[row, i], distance)
