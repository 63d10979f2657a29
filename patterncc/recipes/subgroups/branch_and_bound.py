"""Depth-first branch and bound over boxes, in slices of work between which Python can stop.

A node stands for every box between an inner and an outer box, within a range of sizes. The rows in
the inner box are forced, and the other rows of the outer box are free.

Over the node's sizes, the concave size term is relaxed to a linear price for each row. A positive
row gains its weight above the price, and a negative row costs its weight below it. The slack is how
much a box can lose, by cutting off positive rows or by keeping negative ones, and still exceed the
required quality. A cut of a negative row is a face that can exclude it.

All steps of the kernel are in this file, because Numba's cache does not detect edits to others.
"""

import numpy as np

from patterncc.recipes.subgroups.rank_boxes import BoxProblem, IncumbentBox, IndexArray
from patterncc.recipes.subgroups.workspace import BoxSearchTree, NodeWorkspace
from patterncc.support.numba_options import compile_kernel, compile_kernel_step

QUALITY_TOLERANCE = 1e-12  # the relative margin for a better box, so rounding never reopens a tie

_NODE_OVERHEAD = 50  # in row visits
_REBOUND_THRESHOLD = 10  # a node is bounded again if its inner faces pass more positive rows
_LIST_LEVEL, _MIN_SIZE, _MAX_SIZE = range(3)  # the columns of `node_metadata`
_FORCED, _EXCLUDED, _FREE = range(3)  # the values of `row_states`


@compile_kernel
def search_boxes(
    problem: BoxProblem,
    incumbent: IncumbentBox,
    tree: BoxSearchTree,
    workspace: NodeWorkspace,
    quality_threshold: float,
    node_count: int,
    work_budget: int,
) -> int:
    """Search for about `work_budget` row visits, and return the new `node_count` of open nodes."""
    while node_count and work_budget > 0:
        node = node_count - 1
        source_level = tree.node_metadata[node, _LIST_LEVEL]
        level = source_level + 1
        source_offsets = tree.list_offsets[source_level]
        work_budget -= _NODE_OVERHEAD + source_offsets[-1] - source_offsets[0]
        _filter_row_lists(problem, tree, workspace, node, source_level)
        capacity = len(tree.row_lists) - tree.list_offsets[level, -1]
        if level + 1 < len(tree.list_offsets) and capacity > tree.list_offsets[0, -1]:
            tree.node_metadata[node, _LIST_LEVEL] = level
        free_rows = tree.row_lists[tree.list_offsets[level, -2] : tree.list_offsets[level, -1]]

        _update_incumbent(problem, incumbent, tree, node, level, free_rows)
        required_quality = max(quality_threshold, incumbent.quality[0]) * (1 + QUALITY_TOLERANCE)
        price, slack, min_weight = _relax_size_term(
            problem, tree, node, level, free_rows, required_quality
        )
        residual_slack = slack
        if slack > 0:
            _shrink_outer_box(problem, tree, node, level, min_weight)
            _probe_faces(problem, tree, workspace, node, level, price, slack)
            residual_slack = _charge_negative_rows(problem, workspace, free_rows, price, slack)

        if residual_slack <= 0:
            node_count -= 1
            continue
        passed_count = _tighten_inner_box(problem, tree, workspace, node, residual_slack)
        if passed_count > _REBOUND_THRESHOLD:
            continue
        _copy_node(tree, node)
        branching_slack = 0.85 * residual_slack + 0.15 * slack
        node_count += _split_size_range(
            problem, tree, node, required_quality, residual_slack
        ) or _split_face(problem, tree, workspace, node, level, price, branching_slack)
    return node_count


@compile_kernel_step
def _filter_row_lists(
    problem: BoxProblem, tree: BoxSearchTree, workspace: NodeWorkspace, node: int, source_level: int
) -> None:
    """Copy the lists of `source_level` to the next level, without the excluded and forced rows.

    The copying loops are branchless: each writes every row, and advances `end` only to keep it.
    """
    face_count = len(problem.ranks)
    row_lists = tree.row_lists
    row_states = workspace.row_states
    source_offsets = tree.list_offsets[source_level]
    new_offsets = tree.list_offsets[source_level + 1]
    for face in range(face_count):
        for row in row_lists[source_offsets[face] : source_offsets[face + 1]]:
            if problem.ranks[face, row] <= tree.outer_limits[node, face]:
                break
            row_states[row] = _EXCLUDED

    end = np.uint64(source_offsets[-1])
    for face in range(face_count):
        ranks = problem.ranks[face]
        inner_limit = tree.inner_limits[node, face]
        new_offsets[face] = end
        for row in row_lists[source_offsets[face] : source_offsets[face + 1]]:
            if ranks[row] <= inner_limit:
                break
            is_free = row_states[row] != _EXCLUDED
            row_lists[end] = row
            row_states[row] = _FREE if is_free else _EXCLUDED
            end += np.uint64(is_free)

    forced_count = tree.forced_counts[source_level]
    forced_weight = tree.forced_weights[source_level]
    new_offsets[face_count] = end
    for row in row_lists[source_offsets[face_count] : source_offsets[face_count + 1]]:
        row_lists[end] = row
        end += np.uint64(row_states[row] == _FREE)
        forced_count += row_states[row] == _FORCED
        forced_weight += problem.weights[row] * (row_states[row] == _FORCED)
        row_states[row] = _FORCED
    new_offsets[face_count + 1] = end
    tree.forced_counts[source_level + 1] = forced_count
    tree.forced_weights[source_level + 1] = forced_weight


@compile_kernel_step
def _update_incumbent(
    problem: BoxProblem,
    incumbent: IncumbentBox,
    tree: BoxSearchTree,
    node: int,
    level: int,
    free_rows: IndexArray,
) -> None:
    """Replace `incumbent` with the outer box of `node` if that is better."""
    size = tree.forced_counts[level] + len(free_rows)
    total = tree.forced_weights[level]
    for row in free_rows:
        total += problem.weights[row]
    if size >= problem.min_size and total / problem.size_divisors[size] > incumbent.quality[0]:
        incumbent.quality[0] = total / problem.size_divisors[size]
        for face in range(len(incumbent.rank_limits)):
            incumbent.rank_limits[face] = tree.outer_limits[node, face]


@compile_kernel_step
def _relax_size_term(
    problem: BoxProblem,
    tree: BoxSearchTree,
    node: int,
    level: int,
    free_rows: IndexArray,
    required_quality: float,
) -> tuple[float, float, float]:
    """Narrow the node's sizes to those at which the best `free_rows` exceed `required_quality`.

    Return the price of a row, the slack, and the weight below which removing a row improves a box.
    """
    weights = problem.weights
    divisors = problem.size_divisors
    metadata = tree.node_metadata[node]
    forced_count = tree.forced_counts[level]
    total = tree.forced_weights[level]
    min_size = max_size = 0
    can_shrink = True
    for size in range(forced_count, min(forced_count + len(free_rows), metadata[_MAX_SIZE]) + 1):
        if size > forced_count:
            total += weights[free_rows[size - forced_count - 1]]
        if total > required_quality * divisors[size]:
            can_shrink &= size >= problem.min_size
            if size >= metadata[_MIN_SIZE]:
                min_size = min_size or size
                max_size = size
    if not max_size or not len(free_rows):
        return 0.0, 0.0, 0.0
    metadata[_MIN_SIZE] = min_size
    metadata[_MAX_SIZE] = max_size

    # The price is the slope of the required total's chord, or of its tangent for a single size.
    tangent_slope = required_quality * (1 - problem.size_exponent) * divisors[max_size] / max_size
    price = tangent_slope
    if max_size > min_size:
        price = required_quality * (divisors[max_size] - divisors[min_size]) / (max_size - min_size)
    intercept = min(
        required_quality * divisors[min_size] - price * min_size,
        required_quality * divisors[max_size] - price * max_size,
    )
    slack = tree.forced_weights[level] - price * forced_count - intercept
    for row in free_rows:
        slack += max(weights[row] - price, 0.0)
    min_weight = tangent_slope - QUALITY_TOLERANCE if can_shrink else -np.inf
    return price, slack, min_weight


@compile_kernel_step
def _shrink_outer_box(
    problem: BoxProblem, tree: BoxSearchTree, node: int, level: int, min_weight: float
) -> None:
    """Move each outer face in to the first row whose weight is at least `min_weight`."""
    offsets = tree.list_offsets[level]
    for face in range(len(problem.ranks)):
        limit = tree.inner_limits[node, face]
        for row in tree.row_lists[offsets[face] : offsets[face + 1]]:
            if problem.weights[row] >= min_weight:
                limit = problem.ranks[face, row]
                break
        tree.outer_limits[node, face] = min(limit, tree.outer_limits[node, face])


@compile_kernel_step
def _probe_faces(
    problem: BoxProblem,
    tree: BoxSearchTree,
    workspace: NodeWorkspace,
    node: int,
    level: int,
    price: float,
    slack: float,
) -> None:
    """Move each inner face out to where a cut loses `slack`, and list the negative rows' cuts."""
    offsets = tree.list_offsets[level]
    for row in tree.row_lists[offsets[-2] : offsets[-1]]:
        workspace.residuals[row] = abs(problem.weights[row] - price)
        workspace.cut_counts[row] = 0
    for face in range(len(problem.ranks)):
        depth = 0
        loss = 0.0
        for row in tree.row_lists[offsets[face] : offsets[face + 1]]:
            if problem.weights[row] > price:
                loss += workspace.residuals[row]
                if loss >= slack:
                    tree.inner_limits[node, face] = problem.ranks[face, row]
                    break
                depth += 1
                workspace.positive_rows[face, depth] = row
                workspace.residual_links[face, depth] = depth
                workspace.cumulative_losses[face, depth] = loss
            else:
                cut = workspace.cut_counts[row]
                workspace.cut_faces[row, cut] = face
                workspace.cut_depths[row, cut] = depth
                workspace.cut_counts[row] = cut + 1
        workspace.positive_counts[face] = depth


@compile_kernel_step
def _charge_negative_rows(
    problem: BoxProblem, workspace: NodeWorkspace, free_rows: IndexArray, price: float, slack: float
) -> float:
    """Subtract each negative row's unavoidable loss from `slack`, and return the remainder.

    A counting sort puts the rows with the fewest cuts first.
    """
    positive_count = 0
    while positive_count < len(free_rows) and problem.weights[free_rows[positive_count]] > price:
        positive_count += 1
    negative_rows = free_rows[positive_count:]

    offsets = workspace.bucket_offsets
    for bucket in range(len(offsets)):
        offsets[bucket] = 0
    for row in negative_rows:
        offsets[workspace.cut_counts[row]] += 1
    for bucket in range(1, len(offsets)):
        offsets[bucket] += offsets[bucket - 1]
    for row in negative_rows:
        offsets[workspace.cut_counts[row]] -= 1
        workspace.negative_row_queue[offsets[workspace.cut_counts[row]]] = row

    for row in workspace.negative_row_queue[: len(negative_rows)]:
        charge = _compute_unavoidable_loss(workspace, row)
        if charge > QUALITY_TOLERANCE:
            slack -= charge
            if slack <= 0:
                break
            _charge_cuts(problem, workspace, row, charge)
    return slack


@compile_kernel_step
def _find_residual_depth(workspace: NodeWorkspace, face: int, depth: int) -> int:
    """Return the greatest depth up to `depth` whose positive row has a residual, or else 0."""
    links = workspace.residual_links[face]
    residual_depth = depth
    while (
        residual_depth and workspace.residuals[workspace.positive_rows[face, residual_depth]] <= 0
    ):
        residual_depth = min(links[residual_depth], residual_depth - 1)
    while depth > residual_depth:  # path compression
        next_depth = min(links[depth], depth - 1)
        links[depth] = residual_depth
        depth = next_depth
    return residual_depth


@compile_kernel_step
def _compute_unavoidable_loss(workspace: NodeWorkspace, row: int) -> float:
    """Return the cost of the negative `row`, or if less, the residual gain of its cheapest cut."""
    min_loss: float = workspace.residuals[row]
    for cut in range(workspace.cut_counts[row]):
        face = workspace.cut_faces[row, cut]
        depth = workspace.cut_depths[row, cut]
        cut_loss = 0.0
        while cut_loss < min_loss:
            depth = _find_residual_depth(workspace, face, depth)
            if not depth:
                break
            cut_loss += workspace.residuals[workspace.positive_rows[face, depth]]
            depth -= 1
        min_loss = min(min_loss, cut_loss)
    return min_loss


@compile_kernel_step
def _charge_cuts(problem: BoxProblem, workspace: NodeWorkspace, row: int, charge: float) -> None:
    """Take `charge` from the residuals of each cut of `row`, so that no other row counts it."""
    workspace.residuals[row] -= charge
    charged_count = 0
    for cut in range(workspace.cut_counts[row]):
        face = workspace.cut_faces[row, cut]
        depth = workspace.cut_depths[row, cut]
        ranks = problem.ranks[face]
        remainder = charge
        for index in range(charged_count):  # a row that several cuts remove is charged only once
            is_cut_off = ranks[workspace.charged_rows[index]] >= ranks[row]
            remainder -= workspace.charged_amounts[index] * is_cut_off
        while remainder > 0:
            depth = _find_residual_depth(workspace, face, depth)
            if not depth:
                break
            positive_row = workspace.positive_rows[face, depth]
            amount = min(remainder, workspace.residuals[positive_row])
            workspace.residuals[positive_row] -= amount
            workspace.charged_rows[charged_count] = positive_row
            workspace.charged_amounts[charged_count] = amount
            remainder -= amount
            charged_count += 1


@compile_kernel_step
def _tighten_inner_box(
    problem: BoxProblem,
    tree: BoxSearchTree,
    workspace: NodeWorkspace,
    node: int,
    residual_slack: float,
) -> int:
    """Probe again with the residuals, and return how many positive rows the inner faces pass."""
    passed_count = 0
    for face in range(len(problem.ranks)):
        loss = 0.0
        for depth in range(1, workspace.positive_counts[face] + 1):
            row = workspace.positive_rows[face, depth]
            loss += workspace.residuals[row]
            if loss >= residual_slack:
                tree.inner_limits[node, face] = problem.ranks[face, row]
                passed_count += workspace.positive_counts[face] + 1 - depth
                break
    return passed_count


@compile_kernel_step
def _copy_node(tree: BoxSearchTree, node: int) -> None:
    """Copy `node` to the next index of the stack."""
    for table in (tree.inner_limits, tree.outer_limits, tree.node_metadata):
        for column in range(table.shape[1]):
            table[node + 1, column] = table[node, column]


@compile_kernel_step
def _split_size_range(
    problem: BoxProblem,
    tree: BoxSearchTree,
    node: int,
    required_quality: float,
    residual_slack: float,
) -> bool:
    """Halve the size range if the relaxation's error exceeds half of `residual_slack`."""
    min_size = tree.node_metadata[node, _MIN_SIZE]
    max_size = tree.node_metadata[node, _MAX_SIZE]
    middle = (min_size + max_size) // 2
    if middle == min_size:
        return False
    divisors = problem.size_divisors
    divisor_range = divisors[max_size] - divisors[min_size]
    chord = divisors[min_size] + divisor_range * (middle - min_size) / (max_size - min_size)
    if required_quality * (divisors[middle] - chord) <= residual_slack / 2:
        return False
    tree.node_metadata[node, _MAX_SIZE] = middle
    tree.node_metadata[node + 1, _MIN_SIZE] = middle + 1
    return True


@compile_kernel_step
def _split_face(
    problem: BoxProblem,
    tree: BoxSearchTree,
    workspace: NodeWorkspace,
    node: int,
    level: int,
    price: float,
    slack: float,
) -> bool:
    """Branch on the cheapest cut of the row that loses most, whether it is kept or cut off.

    Return False if the node is a single box.
    """
    inner_limits = tree.inner_limits[node]
    outer_limits = tree.outer_limits[node]
    split_face = -1
    split_rank = 0
    for face in range(len(inner_limits)):  # the default, in case no negative row is free
        if inner_limits[face] < outer_limits[face]:
            split_face = face
            split_rank = outer_limits[face]

    min_subtree_size = np.inf
    for row in tree.row_lists[tree.list_offsets[level, -2] : tree.list_offsets[level, -1]]:
        # A heuristic estimate, with a term for keeping the row and a term for each cut.
        subtree_size = max(0.0, 1 - (price - problem.weights[row]) / slack) ** 4
        min_loss = np.inf
        cheapest_face = -1
        for cut in range(workspace.cut_counts[row]):
            face = workspace.cut_faces[row, cut]
            if inner_limits[face] < problem.ranks[face, row] <= outer_limits[face]:
                loss = workspace.cumulative_losses[face, workspace.cut_depths[row, cut]]
                subtree_size += max(0.0, 1 - loss / slack) ** 4
                if loss < min_loss:
                    min_loss = loss
                    cheapest_face = face
        if cheapest_face >= 0 and subtree_size < min_subtree_size:
            min_subtree_size = subtree_size
            split_face = cheapest_face
            split_rank = problem.ranks[cheapest_face, row]
    if split_face < 0:
        return False
    inner_limits[split_face] = split_rank
    tree.outer_limits[node + 1, split_face] = split_rank - 1
    return True
