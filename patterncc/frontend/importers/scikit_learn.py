"""Imports scikit-learn's trees, as `export_text` prints them and as fitted estimators."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
lazy from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
lazy from sklearn.tree import DecisionTreeClassifier

from patterncc.frontend.importers.model import (
    ImportedModel,
    ImportedModelKind,
    ImportedPattern,
    ImportedPredicate,
    build_labelled_model,
    create_format_error,
    parse_imported_predicate,
    parse_statistics,
)
from patterncc.frontend.importers.printed_trees import PrintedTreeNode, extract_leaf_patterns
from patterncc.frontend.rules.statements import MAX_RULES
from patterncc.frontend.rules.syntax import SourceLine
from patterncc.ir.cycles import FloatArray
from patterncc.ir.formatting import to_fraction
from patterncc.ir.rules import Relation
from patterncc.support.diagnostics import ErrorCode, InputError

DESCRIPTION = "scikit-learn's export_text"
EXPORT_TEXT_EXAMPLE = (
    "export_text(tree, feature_names=names, max_depth=tree.get_depth(), decimals=10)"
)

_TREE_LINE = re.compile(r"([|\s]*)\|-+ (.*)")
_LEAF = re.compile(r"(?:weights: \[(.*?)\] ?)?class: (.*)")
_FLOAT32_LIMIT = Fraction(10**38)  # the largest power of ten that a 32-bit float holds
_RESERVED_STATEMENTS = 10  # the directives of a rule file also count toward MAX_RULES


def recognize_model(lines: Sequence[SourceLine]) -> bool:
    return any(_TREE_LINE.fullmatch(line.text) for line in lines)


def parse_model(lines: Sequence[SourceLine]) -> ImportedModel:
    """Parse the output of `export_text`. Any of `lines` before or after the tree are ignored."""
    matches = [_TREE_LINE.fullmatch(line.text) for line in lines]
    tree_indices = [index for index, match in enumerate(matches) if match]
    nodes = []
    for index in range(tree_indices[0], tree_indices[-1] + 1):
        match = matches[index]
        if not match:
            raise create_format_error(lines[index], "this line is not part of the tree")
        nodes.append(_parse_node(lines[index], depth=match[1].count("|"), text=match[2]))
    patterns = extract_leaf_patterns(nodes)
    return build_labelled_model(
        "scikit-learn export_text", ImportedModelKind.FLOAT32_MIDPOINTS, patterns
    )


def read_fitted_estimator(estimator: Any, feature_names: Sequence[str] | None) -> ImportedModel:
    """Return the model of a fitted tree or forest.

    `feature_names` is for an `estimator` that was fitted on an array without column names.
    """
    class_name = type(estimator).__name__
    _check_estimator(estimator, class_name)
    feature_count = estimator.n_features_in_
    if feature_names is None:
        numbered_names = [f"feature_{index}" for index in range(feature_count)]
        feature_names = getattr(estimator, "feature_names_in_", numbered_names)
    if len(feature_names) != feature_count:
        raise InputError(
            f"the model has {feature_count} features, but {len(feature_names)} names were given",
            "Give one name for each feature, in order.",
            code=ErrorCode.CONFLICT,
            parameter="feature_names",
        )
    trees = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
    if sum(tree.n_leaves for tree in trees) >= MAX_RULES - _RESERVED_STATEMENTS:
        raise InputError(
            f"the model has more than {MAX_RULES:,} leaves",
            "Fit fewer trees.",
            code=ErrorCode.LIMIT_EXCEEDED,
            parameter="model",
        )
    classes = tuple(str(label) for label in estimator.classes_)
    column_names = [str(name) for name in feature_names]
    line = SourceLine(f"the {class_name}", 0, "")
    patterns = []
    for tree in trees:
        for predicates, probabilities in _iter_leaves(tree, column_names, line):
            # A single tree becomes a decision list. The leaves of a forest vote.
            label = None if len(trees) > 1 else classes[probabilities.argmax()]
            patterns.append(ImportedPattern(line, predicates, label, supports=tuple(probabilities)))
    return ImportedModel(
        f"scikit-learn {class_name}", ImportedModelKind.EXACT_THRESHOLDS, tuple(patterns), classes
    )


def adjust_threshold_for_float32(threshold: Fraction, tolerance: Fraction) -> Fraction:
    """Return a threshold that splits readings as the tree does, which rounds them to 32 bits.

    The result is the printed `threshold`, unless `tolerance` is small enough to show that the
    tree puts an adjacent reading on the other side.
    """
    below, above = _find_adjacent_float32(threshold + tolerance)
    if tolerance * 4 > float(above) - float(below):
        return threshold
    max_passing, min_failing = Fraction(str(below)), Fraction(str(above))
    return threshold if max_passing <= threshold < min_failing else max_passing


def _parse_node(line: SourceLine, depth: int, text: str) -> PrintedTreeNode:
    if text.startswith("truncated branch"):
        raise InputError(
            "the tree was truncated when printed, so some of its leaves are missing",
            f"Print the whole tree with {EXPORT_TEXT_EXAMPLE}",
            line.get_location(),
            code=ErrorCode.FILE_FORMAT,
        )
    if text.startswith("value: ["):
        raise InputError(
            "this is a regression tree: its leaves hold numbers, not classes",
            "Train a DecisionTreeClassifier.",
            line.get_location(),
            code=ErrorCode.UNSUPPORTED,
        )
    if leaf := _LEAF.fullmatch(text):
        counts = parse_statistics(line, leaf[1].split(", ")) if leaf[1] else ()
        return PrintedTreeNode(line, depth, predicate=None, label=leaf[2], class_counts=counts)
    if text.endswith(" inf"):
        raise InputError(
            "this split tests only whether a reading is blank, which a rule cannot test",
            "Train without the rows that have blanks.",
            line.get_location(),
            code=ErrorCode.UNSUPPORTED,
        )
    return PrintedTreeNode(line, depth, parse_imported_predicate(line, text))


def _check_estimator(estimator: Any, class_name: str) -> None:
    supported_types = DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier
    if not isinstance(estimator, supported_types):
        raise InputError(
            f"a {class_name} cannot be imported",
            "Give a file, or a scikit-learn decision tree, random forest or extra trees.",
            code=ErrorCode.UNSUPPORTED,
            parameter="model",
        )
    if getattr(estimator, "n_outputs_", 0) != 1:
        raise InputError(
            f"this {class_name} is not fitted to one label",
            "Call fit(X, y) first.",
            code=ErrorCode.INVALID_VALUE,
            parameter="model",
        )


def _find_adjacent_float32(threshold: Fraction) -> tuple[np.float32, np.float32]:
    """Return the largest 32-bit float that is at most `threshold`, and the next one."""
    clamped = max(-_FLOAT32_LIMIT, min(threshold, _FLOAT32_LIMIT))
    below = np.float32(float(clamped))
    if Fraction(float(below)) > clamped:
        below = np.nextafter(below, np.float32(-np.inf))
    return below, np.nextafter(below, np.float32(np.inf))


def _convert_float32_split(threshold: float) -> tuple[Relation, Fraction]:
    """Return the comparison of a 64-bit `x` that is equivalent to `float32(x) <= threshold`."""
    below, above = _find_adjacent_float32(Fraction(threshold))
    midpoint = (float(below) + float(above)) / 2
    relation = Relation.LE if np.float32(midpoint) == below else Relation.LT
    return relation, to_fraction(midpoint)


def _iter_leaves(
    tree: Any, column_names: list[str], line: SourceLine
) -> Iterator[tuple[tuple[ImportedPredicate, ...], FloatArray]]:
    """Yield the predicates on the path to each leaf of `tree`, and its class probabilities."""
    left_children = tree.children_left.tolist()
    right_children = tree.children_right.tolist()
    feature_indices = tree.feature.tolist()
    thresholds = tree.threshold.tolist()
    class_weights = tree.value[:, 0]
    stack: list[tuple[int, tuple[ImportedPredicate, ...]]] = [(0, ())]
    while stack:
        node, path = stack.pop()
        if left_children[node] < 0:
            yield path, class_weights[node] / class_weights[node].sum()
        elif thresholds[node] == np.inf:  # only blanks go right, and those cycles are not judged
            stack.append((left_children[node], path))
        else:
            name = column_names[feature_indices[node]]
            relation, threshold = _convert_float32_split(thresholds[node])
            left_predicate = ImportedPredicate(line, name, relation, threshold)
            right_predicate = ImportedPredicate(line, name, relation.opposite, threshold)
            stack.append((right_children[node], (*path, right_predicate)))
            stack.append((left_children[node], (*path, left_predicate)))
