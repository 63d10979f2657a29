"""Finds the box of rows that maximizes size^a x (mean - overall mean), or bounds that quality.

Local search and branch and bound run in alternating slices. If the proof does not finish in time,
the remaining time is used to prove lower and lower upper bounds.
"""

import math
from dataclasses import dataclass
from time import monotonic

import numpy as np
from numpy.typing import ArrayLike

from patterncc.ir.cycles import BoolArray, FloatArray
from patterncc.recipes.subgroups.branch_and_bound import search_boxes
from patterncc.recipes.subgroups.local_search import run_local_search
from patterncc.recipes.subgroups.rank_boxes import (
    BoxProblem,
    IncumbentBox,
    Int32Array,
    build_box_problem,
    get_box_mask,
    rank_numeric_columns,
)
from patterncc.recipes.subgroups.workspace import allocate_node_workspace, create_search_tree
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.numba_options import report_compilation
from patterncc.support.progress import Progress, ignore_progress

MAX_FACES = 2_000
MAX_RANKS = 10_000_000

# Slices are measured in row visits and not in time, so a search that finishes is reproducible.
_FIRST_SLICE_WORK = 50_000
_MAX_SLICE_WORK = 4_000_000  # about 50 ms
_PROOF_TIME_FRACTION = 0.75  # the rest of the timeout is used to lower the bound
_GAP_REDUCTION_FACTOR = 0.8  # each further search tries to multiply the optimality gap by this
_ROUNDING_ERROR_PER_ROW = 1e-14


@dataclass(frozen=True)
class RowSelection:
    """A set of rows. No box exceeds `upper_bound`, which equals `quality` if `is_optimal`."""

    row_mask: BoolArray
    quality: float
    upper_bound: float
    is_optimal: bool

    @property
    def row_count(self) -> int:
        return int(self.row_mask.sum())


@dataclass(frozen=True)
class BoxSelection(RowSelection):
    """A set of rows with its bounding box. A column's bounds are NaN if one of its values is."""

    lower_bounds: FloatArray
    upper_bounds: FloatArray


def find_best_box(
    values: ArrayLike,
    target: ArrayLike,
    size_exponent: float = 0.5,
    *,
    minimize: bool = False,
    min_size: int = 1,
    timeout: float = 60.0,
    progress: Progress = ignore_progress,
) -> BoxSelection:
    """Return the best box over the columns of `values`, in which NaN is a blank.

    A constant `target` selects all rows.
    """
    values = np.asarray(values, np.float64)
    target = np.asarray(target, np.float64)
    if values.ndim != 2 or not values.size or target.shape != values.shape[:1]:
        raise InputError(
            f"the shapes of the values, {values.shape}, and the target, {target.shape}, do not fit",
            "Give a table of values, and one target value for each of its rows.",
            code=ErrorCode.INVALID_VALUE,
        )
    if not np.isfinite(target).all():
        raise InputError(
            "the target has a blank or infinite value",
            "Leave those rows out.",
            code=ErrorCode.INVALID_VALUE,
        )
    selection = find_best_selection(
        rank_numeric_columns(values),
        -target if minimize else target,
        size_exponent=size_exponent,
        min_size=min_size,
        timeout=timeout,
        progress=progress,
    )
    selected_values = values[selection.row_mask]
    return BoxSelection(
        row_mask=selection.row_mask,
        quality=selection.quality,
        upper_bound=selection.upper_bound,
        is_optimal=selection.is_optimal,
        lower_bounds=selected_values.min(axis=0),
        upper_bounds=selected_values.max(axis=0),
    )


def find_best_selection(
    ranks: Int32Array,
    target: FloatArray,
    *,
    size_exponent: float,
    min_size: int,
    timeout: float,
    progress: Progress = ignore_progress,
    excluded_mask: BoolArray | None = None,
) -> RowSelection:
    """Return the best box that has no row of `excluded_mask`.

    If no box has a mean above the overall mean, return all rows, with a quality of 0.
    """
    face_count, row_count = ranks.shape
    _check_problem_size(face_count, row_count)
    _check_options(size_exponent, min_size, timeout, row_count)
    weights = target - target[0]  # exact for a constant, and keeps precision under a large offset
    weights -= weights.mean()
    scale = float(np.abs(weights).max()) or 1.0
    weights /= scale
    if excluded_mask is not None:
        weights[excluded_mask] = -row_count  # outweighs all other rows together

    rounding_error = _ROUNDING_ERROR_PER_ROW * row_count  # a quality up to this counts as 0
    incumbent = IncumbentBox(
        quality=np.full(1, rounding_error), rank_limits=np.full(face_count, row_count, np.int32)
    )
    problem = build_box_problem(ranks, weights, size_exponent, min_size)
    with report_compilation(progress):
        scaled_bound = _solve_problem(problem, incumbent, timeout, progress)
    quality, upper_bound = (
        float(value) * scale if value > rounding_error else 0.0
        for value in (incumbent.quality[0], scaled_bound)
    )
    return RowSelection(
        row_mask=get_box_mask(ranks, incumbent.rank_limits),
        quality=quality,
        upper_bound=upper_bound,
        is_optimal=upper_bound <= quality,
    )


def _check_problem_size(face_count: int, row_count: int) -> None:
    if face_count > MAX_FACES or face_count * row_count > MAX_RANKS:
        raise InputError(
            f"the table is too large to search: {row_count:,} rows and {face_count:,} "
            "possible limits",
            "A number column gives two limits, and a text column one for each value.\n"
            f"Keep to {MAX_FACES:,} limits, and rows x limits to {MAX_RANKS:,}.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _check_options(size_exponent: float, min_size: int, timeout: float, row_count: int) -> None:
    if not 0 <= size_exponent <= 1:
        raise InputError(
            f"a is {size_exponent:g}",
            "Use 0 to 1: the higher, the larger the subgroup.",
            code=ErrorCode.INVALID_VALUE,
            parameter="a",
        )
    if not 1 <= min_size <= row_count:
        raise InputError(
            f"the minimum size is {min_size}",
            f"Use 1 to {row_count}, the number of rows.",
            code=ErrorCode.INVALID_VALUE,
            parameter="min_size",
        )
    if not timeout > 0:
        raise InputError(
            f"the time allowed is {timeout:g} s",
            "Allow more than 0 seconds.",
            code=ErrorCode.INVALID_VALUE,
            parameter="seconds",
        )


class _BoxSearch:
    """A resumable search for boxes that exceed both `quality_threshold` and `incumbent`."""

    def __init__(
        self, problem: BoxProblem, incumbent: IncumbentBox, quality_threshold: float = 0.0
    ) -> None:
        self.problem = problem
        self.incumbent = incumbent
        self.quality_threshold = quality_threshold
        self.tree = create_search_tree(problem)
        self.workspace = allocate_node_workspace(*problem.ranks.shape)
        self.open_node_count = 1

    def run_slice(self, work_budget: int) -> bool:
        """Search for about `work_budget` row visits. Return True if the search has finished."""
        self.open_node_count = search_boxes(
            self.problem,
            self.incumbent,
            self.tree,
            self.workspace,
            self.quality_threshold,
            self.open_node_count,
            work_budget,
        )
        return not self.open_node_count


def _solve_problem(
    problem: BoxProblem, incumbent: IncumbentBox, timeout: float, progress: Progress
) -> float:
    """Improve `incumbent` until it is proven or `timeout` expires. Return the upper bound."""
    rng = np.random.default_rng(0)
    search = _BoxSearch(problem, incumbent)
    # Both kernels are compiled here, before the timeout starts.
    search.run_slice(0)
    start_count = 1
    local_search_work = run_local_search(problem, incumbent, start_count, rng)

    # No box of a given size is better than that many of the best rows.
    prefix_qualities = problem.weights.cumsum() / problem.size_divisors[1:]
    upper_bound = float(prefix_qualities[problem.min_size - 1 :].max())
    progress_total = math.ceil(timeout) if math.isfinite(timeout) else 0
    start_time = monotonic()
    tree_search_work = 0
    slice_work = _FIRST_SLICE_WORK
    is_proving = True
    while True:
        # Local search gets about half as much work as branch and bound.
        local_search_budget = tree_search_work // 2 + _FIRST_SLICE_WORK - local_search_work
        new_start_count = local_search_budget * start_count // local_search_work
        if new_start_count > 0:
            local_search_work += run_local_search(problem, incumbent, new_start_count, rng)
            start_count += new_start_count
        has_finished = search.run_slice(slice_work)
        tree_search_work += slice_work
        slice_work = min(2 * slice_work, _MAX_SLICE_WORK)

        quality = float(incumbent.quality[0])
        elapsed = monotonic() - start_time
        if has_finished:
            upper_bound = search.quality_threshold
        if upper_bound <= quality or elapsed >= timeout:
            return max(upper_bound, quality)
        if has_finished or (is_proving and elapsed > _PROOF_TIME_FRACTION * timeout):
            quality_threshold = quality + _GAP_REDUCTION_FACTOR * (upper_bound - quality)
            search = _BoxSearch(problem, incumbent, quality_threshold)
            is_proving = False
        progress("Searching for the best subgroup", int(elapsed), progress_total)
