"""The paper's methods, PBC4cip and HeDex: ensembles of Hellinger trees whose leaves all vote."""

from collections import defaultdict
from fractions import Fraction
from functools import cache

import numpy as np

from patterncc.ir.cycles import FloatArray, IntArray
from patterncc.ir.plant import INT_MAX
from patterncc.ir.rules import Predicate, Rule, Vote
from patterncc.mining.features import (
    ValueGap,
    build_paper_columns,
    build_split_predicate,
    compute_column_values,
)
from patterncc.mining.options import PatternFilter
from patterncc.mining.training_set import TrainingSet
from patterncc.mining.trees import TreeBranch, TreeLeaf, grow_tree_leaves
from patterncc.mining.votes import CERTAINTY_LOGITS, WeightedRules
from patterncc.support.progress import Progress


def mine_ensemble(
    training_set: TrainingSet,
    *,
    is_hedex: bool,
    tree_count: int,
    pattern_filter: PatternFilter,
    seed: int,
    progress: Progress,
) -> WeightedRules:
    """Return a rule for each leaf that passes `pattern_filter`, by HeDex or else by PBC4cip."""
    columns = build_paper_columns(training_set)
    values = compute_column_values(training_set, columns)
    rng = np.random.default_rng(seed)
    leaves: list[TreeLeaf] = []
    for tree_index in range(tree_count):
        progress("Growing trees", tree_index, tree_count)
        leaves += grow_tree_leaves(values, training_set.labels, rng, use_random_splits=is_hedex)
    if not is_hedex or pattern_filter != "none":  # in unfiltered HeDex, duplicate leaves all vote
        leaves = list({frozenset(leaf.split_gaps.items()): leaf for leaf in leaves}.values())
    if pattern_filter != "none":
        leaves = _select_general_leaves(leaves)
    if pattern_filter == "cover":
        leaves = _select_covering_leaves(leaves, training_set)

    class_counts = _count_leaf_classes(leaves, training_set)
    if is_hedex:
        scores = class_counts / class_counts.sum(axis=1, keepdims=True)
    else:
        scores = _compute_pbc4cip_scores(class_counts, training_set)
    # A cycle reaches one leaf of each tree, so no vote total can exceed 16 bits.
    max_weight = max(INT_MAX // tree_count, 1)
    scaled_scores = np.rint(scores / scores.max() * max_weight).clip(1)
    weights = np.where(class_counts, scaled_scores, 0).astype(int)

    @cache
    def build_predicate(branch: TreeBranch, gap: ValueGap) -> Predicate:
        column_index, is_above = branch
        return build_split_predicate(training_set, columns[column_index], gap, is_above)

    cycle_count = len(training_set.labels)
    rules = []
    vote_totals = np.zeros((cycle_count, len(training_set.classes)))
    for leaf, leaf_weights, leaf_counts in zip(leaves, weights, class_counts, strict=True):
        predicates = tuple(build_predicate(branch, gap) for branch, gap in leaf.split_gaps.items())
        rules.append(_build_rule(predicates, leaf_weights, leaf_counts, training_set))
        vote_totals[leaf.rows] += leaf_weights
    mean_total = float(weights.sum(axis=1) @ class_counts.sum(axis=1)) / cycle_count
    return WeightedRules(tuple(rules), mean_total / CERTAINTY_LOGITS, vote_totals.T)


def _count_leaf_classes(leaves: list[TreeLeaf], training_set: TrainingSet) -> IntArray:
    """Return the number of cycles in each leaf (row) and class (column)."""
    class_count = len(training_set.classes)
    return np.array(
        [np.bincount(training_set.labels[leaf.rows], minlength=class_count) for leaf in leaves]
    )


def _compute_pbc4cip_scores(class_counts: IntArray, training_set: TrainingSet) -> FloatArray:
    """Return support * (1 - class prior) / (the sum of all patterns' supports in the class)."""
    supports = class_counts / training_set.class_sizes.clip(1)
    rarities = 1 - training_set.class_sizes / len(training_set.labels)
    return np.asarray(supports * rarities / supports.sum(axis=0).clip(1e-12))


def _build_rule(
    predicates: tuple[Predicate, ...],
    weights: IntArray,
    class_counts: IntArray,
    training_set: TrainingSet,
) -> Rule:
    """Return a rule with votes in descending order, and with statistics for the first vote."""
    labels = [label for label in np.argsort(-weights, kind="stable").tolist() if weights[label]]
    votes = tuple(
        Vote(training_set.classes[label], Fraction(int(weights[label]))) for label in labels
    )
    hit_count = int(class_counts[labels[0]])
    return Rule(
        predicates,
        votes,
        support=hit_count / int(training_set.class_sizes[labels[0]]),
        purity=hit_count / int(class_counts.sum()),
    )


def _select_general_leaves(leaves: list[TreeLeaf]) -> list[TreeLeaf]:
    """Return the `leaves` whose pattern is not a special case of another's."""
    leaves_by_last_branch: dict[TreeBranch | None, list[TreeLeaf]] = defaultdict(list)
    for leaf in leaves:
        leaves_by_last_branch[next(reversed(leaf.split_gaps), None)].append(leaf)

    def has_generalization(leaf: TreeLeaf) -> bool:
        return any(
            _is_more_specific(leaf, other)
            for branch in leaf.split_gaps
            for other in leaves_by_last_branch[branch]
        )

    return [leaf for leaf in leaves if not has_generalization(leaf)]


def _is_more_specific(leaf: TreeLeaf, other: TreeLeaf) -> bool:
    """Return whether the predicates of `leaf` imply those of `other`, but not the converse."""
    if not other.split_gaps.keys() <= leaf.split_gaps.keys():
        return False
    margins = []  # positive where the threshold of `leaf` is stricter
    for branch, other_gap in other.split_gaps.items():
        _, is_above = branch
        difference = sum(leaf.split_gaps[branch]) - sum(other_gap)
        margins.append(difference if is_above else -difference)
    return min(margins) >= 0 and (max(margins) > 0 or len(leaf.split_gaps) > len(other.split_gaps))


def _select_covering_leaves(leaves: list[TreeLeaf], training_set: TrainingSet) -> list[TreeLeaf]:
    """Return, by descending support, the `leaves` that cover a new cycle of their class."""
    supports = _count_leaf_classes(leaves, training_set) / training_set.class_sizes.clip(1)
    is_covered = np.zeros(len(training_set.labels), dtype=np.bool_)
    selected_leaves = []
    for index in np.argsort(-supports.max(axis=1), kind="stable"):
        rows = leaves[index].rows
        class_rows = rows[training_set.labels[rows] == supports[index].argmax()]
        if not is_covered[class_rows].all():
            is_covered[class_rows] = True
            selected_leaves.append(leaves[index])
    return selected_leaves
