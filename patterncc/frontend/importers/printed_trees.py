"""Converts a decision tree that is printed with indentation to one pattern for each leaf."""

from collections.abc import Sequence
from typing import NamedTuple

from patterncc.frontend.importers.model import (
    ImportedPattern,
    ImportedPredicate,
    create_format_error,
)
from patterncc.frontend.rules.syntax import SourceLine
from patterncc.ir.rules import Relation


class PrintedTreeNode(NamedTuple):
    """One line of a printed tree: a predicate, a leaf, or both."""

    line: SourceLine
    depth: int
    predicate: ImportedPredicate | None
    label: str | None = None
    class_counts: tuple[float, ...] = ()


def extract_leaf_patterns(nodes: Sequence[PrintedTreeNode]) -> list[ImportedPattern]:
    """Return a pattern for each leaf in `nodes`. Raise InputError if the tree is incomplete."""
    patterns: list[ImportedPattern] = []
    path: list[ImportedPredicate] = []
    children_by_parent_line: dict[int | None, list[PrintedTreeNode]] = {}
    for node, next_node in zip(nodes, [*nodes[1:], None], strict=True):
        has_children = next_node is not None and next_node.depth > node.depth
        is_leaf = node.label is not None
        if node.depth > len(path) or has_children == is_leaf:
            raise create_format_error(node.line, "the tree is broken at this line")
        del path[node.depth :]
        parent_line = path[-1].line.number if path else None
        children_by_parent_line.setdefault(parent_line, []).append(node)
        if node.predicate:
            path.append(node.predicate)
        if is_leaf:
            patterns.append(ImportedPattern(node.line, tuple(path), node.label, node.class_counts))
    for siblings in children_by_parent_line.values():
        if not _is_complete_split(siblings):
            message = "this branch of the tree lacks its other half"
            raise create_format_error(siblings[-1].line, message)
    return patterns


def _is_complete_split(siblings: Sequence[PrintedTreeNode]) -> bool:
    """Return whether `siblings` are one leaf, distinct nominal values or two opposite tests."""
    predicates = [node.predicate for node in siblings if node.predicate]
    if len(predicates) < len(siblings):
        return len(siblings) == 1
    if len({predicate.column_name for predicate in predicates}) > 1:
        return False
    if all(predicate.relation is Relation.EQ for predicate in predicates):
        return len({predicate.threshold for predicate in predicates}) == len(predicates) > 1
    if len(predicates) != 2:
        return False
    first, second = predicates
    return first.relation.opposite == second.relation and first.threshold == second.threshold
