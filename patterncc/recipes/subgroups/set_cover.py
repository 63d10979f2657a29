"""Finds the fewest faces of a box that exclude every other row, as a minimum set cover.

A greedy cover is improved by a depth-first search. A set of rows is stored as the bits of an int.
"""

import numpy as np

from patterncc.ir.cycles import BoolArray
from patterncc.recipes.subgroups.rank_boxes import Int32Array

MAX_COVER_STEPS = 5_000_000  # about a second; only tables with dozens of columns need more


def find_minimum_face_cover(
    ranks: Int32Array, row_mask: BoolArray, max_steps: int = MAX_COVER_STEPS
) -> tuple[list[int], bool]:
    """Return faces whose tightest limits select exactly `row_mask`, and whether they are fewest.

    The second value is False if the search stopped after `max_steps`.
    """
    is_excluded = ranks[:, ~row_mask] > ranks[:, row_mask].max(axis=1, keepdims=True)
    # The search branches on the lowest bit, so rows that few faces exclude come first.
    is_excluded = is_excluded[:, np.argsort(is_excluded.sum(axis=0), kind="stable")]
    face_sets = [_to_bitset(face_mask) for face_mask in is_excluded]
    all_rows = (1 << is_excluded.shape[1]) - 1

    best_cover = _find_greedy_cover(face_sets, all_rows)
    step_count = 0
    stack: list[tuple[list[int], int, list[int]]] = [([], all_rows, list(range(len(face_sets))))]
    while stack and step_count < max_steps:
        cover, uncovered_rows, candidates = stack.pop()
        if not uncovered_rows:
            best_cover = min(best_cover, cover, key=len)
        elif len(cover) + 1 < len(best_cover):
            step_count += len(candidates)
            lowest_row = uncovered_rows & -uncovered_rows
            branches = [face for face in candidates if face_sets[face] & lowest_row]
            for face in branches:
                candidates = [other for other in candidates if other != face]
                stack.append(([*cover, face], uncovered_rows & ~face_sets[face], candidates))
                step_count += 1 + len(candidates) // 4
    return sorted(best_cover), not stack


def _to_bitset(mask: BoolArray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _find_greedy_cover(face_sets: list[int], all_rows: int) -> list[int]:
    """Return a cover of `all_rows` from which no face can be removed."""
    cover = []
    uncovered_rows = all_rows
    while uncovered_rows:
        counts = [(face_set & uncovered_rows).bit_count() for face_set in face_sets]
        face = counts.index(max(counts))
        cover.append(face)
        uncovered_rows &= ~face_sets[face]
    for face in cover.copy():
        uncovered_rows = all_rows
        for other in cover:
            if other != face:
                uncovered_rows &= ~face_sets[other]
        if not uncovered_rows:
            cover.remove(face)
    return cover
