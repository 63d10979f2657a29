"""The arrays of the branch and bound, all of which are allocated before the search starts.

`branch_and_bound` defines the terms.
"""

from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.subgroups.rank_boxes import BoxProblem, IndexArray, Int32Array

# Beyond either limit, a node shares the longer lists of an ancestor, which only costs time.
MAX_LIST_LEVELS = 64
_LIST_CAPACITY_FACTOR = 12  # the memory for all lists, relative to those of the root

_MAX_SIZE_SPLITS = 64


class BoxSearchTree(NamedTuple):
    """The stack of open nodes, and the lists of free rows that each inherits from an ancestor."""

    inner_limits: Int32Array  # [node, face]
    outer_limits: Int32Array  # [node, face]
    node_metadata: Int32Array  # [node, 3]: the level of its lists, its minimum and maximum size
    # Each level has a list for each face, of the rows that it can cut off, outermost first, and
    # then a list of all free rows.
    row_lists: IndexArray
    list_offsets: IndexArray  # [level, list]: indices into `row_lists`, and then the level's end
    forced_counts: Int32Array  # [level]
    forced_weights: FloatArray  # [level]


class NodeWorkspace(NamedTuple):
    """Scratch arrays for bounding one node. A depth is a count of positive rows from outside."""

    row_states: Int32Array  # [row]: all zero between nodes
    residuals: FloatArray  # [row]: the gain or cost that has not been charged
    positive_rows: IndexArray  # [face, depth]: those that the face can cut off, from depth 1
    residual_links: IndexArray  # [face, depth]: leads outward to the next row with a residual
    positive_counts: Int32Array  # [face]
    cut_counts: Int32Array  # [row]: how many faces can cut off this negative row
    cut_faces: IndexArray  # [row, cut]
    cut_depths: Int32Array  # [row, cut]: how many positive rows the cut also removes
    cumulative_losses: FloatArray  # [face, depth]: the total gain of the positive rows up to it
    negative_row_queue: IndexArray  # the negative rows, in the order in which they are charged
    bucket_offsets: Int32Array  # [cut count]: for the counting sort of the queue
    charged_rows: IndexArray  # the positive rows that are charged for one negative row
    charged_amounts: FloatArray  # the charge on each of `charged_rows`


def create_search_tree(problem: BoxProblem) -> BoxSearchTree:
    """Return a tree whose only node stands for every box."""
    face_count, row_count = problem.ranks.shape
    max_depth = row_count + _MAX_SIZE_SPLITS  # each branch cuts off a row or halves the size range
    root_list_length = (face_count + 1) * row_count
    tree = BoxSearchTree(
        inner_limits=np.zeros((max_depth, face_count), np.int32),
        outer_limits=np.zeros((max_depth, face_count), np.int32),
        node_metadata=np.zeros((max_depth, 3), np.int32),
        row_lists=np.empty(_LIST_CAPACITY_FACTOR * root_list_length, np.uint32),
        list_offsets=np.zeros((MAX_LIST_LEVELS, face_count + 2), np.uint32),
        forced_counts=np.zeros(MAX_LIST_LEVELS, np.int32),
        forced_weights=np.zeros(MAX_LIST_LEVELS),
    )
    tree.outer_limits[0] = row_count
    tree.node_metadata[0] = (0, problem.min_size, row_count)
    tree.list_offsets[0] = np.arange(face_count + 2) * row_count
    tree.row_lists[:root_list_length] = np.append(problem.row_order, np.arange(row_count))
    return tree


def allocate_node_workspace(face_count: int, row_count: int) -> NodeWorkspace:
    return NodeWorkspace(
        row_states=np.zeros(row_count, np.int32),
        residuals=np.zeros(row_count),
        positive_rows=np.zeros((face_count, row_count + 1), np.uint32),
        residual_links=np.zeros((face_count, row_count + 1), np.uint32),
        positive_counts=np.zeros(face_count, np.int32),
        cut_counts=np.zeros(row_count, np.int32),
        cut_faces=np.zeros((row_count, face_count), np.uint32),
        cut_depths=np.zeros((row_count, face_count), np.int32),
        cumulative_losses=np.zeros((face_count, row_count + 1)),
        negative_row_queue=np.zeros(row_count, np.uint32),
        bucket_offsets=np.zeros(face_count + 2, np.int32),
        charged_rows=np.zeros(row_count + face_count, np.uint32),
        charged_amounts=np.zeros(row_count + face_count),
    )
