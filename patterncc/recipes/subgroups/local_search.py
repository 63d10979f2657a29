"""Multi-start coordinate ascent over boxes: each step moves one face to its best limit."""

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.subgroups.rank_boxes import BoxProblem, IncumbentBox, Int32Array
from patterncc.support.numba_options import compile_kernel, compile_kernel_step

_MAX_SWEEPS = 12  # passes over all faces, from one start
# Each face sums the rows in its own order, so a smaller relative gain is only rounding.
_MIN_RELATIVE_GAIN = 1e-9

# Each start has this many random numbers. The first three have a fixed use; the others pick rows.
_DRAW_COUNT = 12
_FIRST_FACE_DRAW, _RESTART_DRAW, _SEED_COUNT_DRAW, _FIRST_SEED_DRAW = range(4)
_MAX_EXTENSION_SEEDS = 3


def run_local_search(
    problem: BoxProblem, incumbent: IncumbentBox, start_count: int, rng: np.random.Generator
) -> int:
    """Improve `incumbent` from `start_count` random starts. Return the number of row visits."""
    draws = rng.random((start_count, _DRAW_COUNT))
    rank_limits = np.empty_like(incumbent.rank_limits)
    exclusion_counts = np.empty(len(problem.weights), np.int32)
    return _run_ascents(problem, incumbent, draws, rank_limits, exclusion_counts)


@compile_kernel
def _run_ascents(
    problem: BoxProblem,
    incumbent: IncumbentBox,
    draws: FloatArray,
    rank_limits: Int32Array,
    exclusion_counts: Int32Array,
) -> int:
    """Run one ascent for each row of `draws`. The last two parameters are scratch arrays.

    `exclusion_counts` holds, for each row, the number of faces that exclude it.
    """
    face_count = len(rank_limits)
    move_count = 0
    for start in range(len(draws)):
        _initialize_box(problem, incumbent, draws[start], rank_limits, exclusion_counts)
        face = int(draws[start, _FIRST_FACE_DRAW] * face_count)
        stable_face_count = 0
        quality = -np.inf
        for _ in range(_MAX_SWEEPS * face_count):
            new_quality = _optimize_face(problem, face, rank_limits, exclusion_counts)
            has_improved = new_quality - quality > _MIN_RELATIVE_GAIN * abs(new_quality)
            stable_face_count = 1 if has_improved else stable_face_count + 1
            face = (face + 1) % face_count
            quality = new_quality
            move_count += 1
            if stable_face_count == face_count:
                break
        if quality > incumbent.quality[0]:
            incumbent.quality[0] = quality
            for face in range(face_count):
                incumbent.rank_limits[face] = rank_limits[face]
    return move_count * len(exclusion_counts)


@compile_kernel_step
def _initialize_box(
    problem: BoxProblem,
    incumbent: IncumbentBox,
    draws: FloatArray,
    rank_limits: Int32Array,
    exclusion_counts: Int32Array,
) -> None:
    """Start from the bounding box of a few seed rows, or from `incumbent` extended over them."""
    face_count, row_count = problem.ranks.shape
    is_restart = draws[_RESTART_DRAW] < 0.5
    max_seed_count = _DRAW_COUNT - _FIRST_SEED_DRAW if is_restart else _MAX_EXTENSION_SEEDS
    seed_count = 1 + int(draws[_SEED_COUNT_DRAW] * max_seed_count)
    for row in range(row_count):
        exclusion_counts[row] = 0
    for face in range(face_count):
        limit = 0 if is_restart else incumbent.rank_limits[face]
        for index in range(_FIRST_SEED_DRAW, _FIRST_SEED_DRAW + seed_count):
            seed_row = int(draws[index] * draws[index] * row_count / 3)  # among the best third
            limit = max(limit, problem.ranks[face, seed_row])
        rank_limits[face] = limit
        for row in range(row_count):
            exclusion_counts[row] += problem.ranks[face, row] > limit


@compile_kernel_step
def _optimize_face(
    problem: BoxProblem, face: int, rank_limits: Int32Array, exclusion_counts: Int32Array
) -> float:
    """Move `face` to the limit that gives the highest quality, and return that quality."""
    ranks = problem.ranks[face]
    row_order = problem.row_order[face]
    old_limit = new_limit = rank_limits[face]
    size = 0
    total = 0.0
    best_quality = -np.inf
    previous_rank = -1
    for index in range(len(row_order) - 1, -1, -1):
        row = row_order[index]
        if exclusion_counts[row] == (ranks[row] > old_limit):  # no other face excludes the row
            if ranks[row] != previous_rank and size >= problem.min_size:
                quality = total / problem.size_divisors[size]
                if quality >= best_quality:
                    best_quality = quality
                    new_limit = ranks[row] - 1
            size += 1
            total += problem.weights[row]
            previous_rank = ranks[row]
    if size < problem.min_size or total / problem.size_divisors[size] >= best_quality:
        new_limit = ranks[row_order[0]]  # the face excludes no row
        best_quality = total / problem.size_divisors[size] if size >= problem.min_size else -np.inf
    rank_limits[face] = new_limit
    for row in range(len(ranks)):
        exclusion_counts[row] += (ranks[row] > new_limit) - (ranks[row] > old_limit)
    return best_quality
