"""Imports the JRip, PART and J48 models that Weka prints, with or without the full report."""

import re
from collections.abc import Sequence

from patterncc.frontend.importers.model import (
    OPERATOR_REGEX,
    ImportedModel,
    ImportedModelKind,
    ImportedPattern,
    ImportedPredicate,
    build_labelled_model,
    create_format_error,
    parse_imported_predicate,
)
from patterncc.frontend.importers.printed_trees import PrintedTreeNode, extract_leaf_patterns
from patterncc.frontend.rules.syntax import SourceLine

DESCRIPTION = "Weka's JRip, PART and J48"

_COVERAGE = re.compile(r" \([0-9][0-9.,E]*(?:/[0-9][0-9.,E-]*)?\)$")  # ends each rule or leaf
_RULE_COUNT = re.compile(r"Number of (?:Rules|Leaves)\s*:\s*([0-9]{1,9})")
_MODEL_TITLE = re.compile(r"JRIP rules:|PART decision list|J48 (?:un)?pruned tree")


def recognize_model(lines: Sequence[SourceLine]) -> bool:
    return bool(_find_title_lines(lines) or _find_leaf_texts(_extract_body(lines, None)))


def parse_model(lines: Sequence[SourceLine]) -> ImportedModel:
    """Parse `lines`. If they have no title, the syntax of the rules identifies the algorithm."""
    title_lines = _find_title_lines(lines)
    if len(title_lines) > 1:
        raise create_format_error(title_lines[1], "the file holds more than one model")
    title_line = title_lines[0] if title_lines else None
    body = _extract_body(lines, title_line)
    leaf_texts = _find_leaf_texts(body)
    if title_line and not leaf_texts:
        raise create_format_error(title_line, "no rules follow this title")
    title = title_line.text.strip() if title_line else ""
    if title.startswith("JRIP") or (not title and all("=> " in text for text in leaf_texts)):
        source_format = "Weka JRip"
        patterns = [_parse_jrip_rule(line) for line in body]
        _check_default_rule(patterns)
    elif title.startswith("PART") or (not title and _has_part_syntax(body)):
        source_format = "Weka PART"
        patterns = _parse_part_rules(body)
        _check_default_rule(patterns)
    else:
        source_format = "Weka J48"
        patterns = extract_leaf_patterns([_parse_j48_node(line) for line in body])
    for line in lines:
        match = _RULE_COUNT.match(line.text.strip())
        if match and int(match[1]) != len(patterns):
            message = f"Weka counted {match[1]} here, but the file holds {len(patterns)}"
            raise create_format_error(line, message)
    return build_labelled_model(source_format, ImportedModelKind.READING_THRESHOLDS, patterns)


def _find_title_lines(lines: Sequence[SourceLine]) -> list[SourceLine]:
    return [line for line in lines if _MODEL_TITLE.fullmatch(line.text.strip())]


def _find_leaf_texts(body: Sequence[SourceLine]) -> list[str]:
    return [line.text for line in body if _COVERAGE.search(line.text)]


def _extract_body(lines: Sequence[SourceLine], title_line: SourceLine | None) -> list[SourceLine]:
    """Return the lines from after `title_line`, or else from the first rule, to the rule count."""
    title_number = title_line.number if title_line else 0
    body: list[SourceLine] = []
    for line in lines:
        text = line.text.strip()
        if line.number > title_number and text.strip("-="):
            if _RULE_COUNT.match(text):
                break
            if body or title_line or OPERATOR_REGEX.search(text) or _COVERAGE.search(text):
                body.append(line)
    return body


def _has_part_syntax(body: Sequence[SourceLine]) -> bool:
    return any(line.text.endswith(" AND") or line.text.strip()[0] == ":" for line in body)


def _check_default_rule(patterns: Sequence[ImportedPattern]) -> None:
    """Raise InputError unless the last of `patterns`, and no other, has no predicate."""
    for pattern in patterns:
        if bool(pattern.predicates) == (pattern is patterns[-1]):
            raise create_format_error(pattern.line, "the list must end with its one default rule")


def _parse_jrip_rule(line: SourceLine) -> ImportedPattern:
    condition, arrow, outcome = _COVERAGE.sub("", line.text).rpartition("=> ")
    condition = condition.strip()
    if not (arrow and "=" in outcome and _COVERAGE.search(line.text)):
        raise create_format_error(line, "this line is not a whole JRip rule")
    if condition and not (condition.startswith("(") and condition.endswith(")")):
        raise create_format_error(line, "a bracket is missing from this rule")
    terms = condition[1:-1].split(") and (") if condition else []
    predicates = tuple(parse_imported_predicate(line, term) for term in terms)
    return ImportedPattern(line, predicates, label=outcome.partition("=")[2])


def _parse_branch(line: SourceLine, text: str) -> tuple[ImportedPredicate | None, str | None]:
    """Return the predicate and the class of `text`, such as `a <= 2: good (3.0)`.

    Either may be absent.
    """
    label = None
    if _COVERAGE.search(text):
        if text.count(": ") != 1:
            message = 'a leaf must have exactly one ": ", between its test and class'
            raise create_format_error(line, message)
        text, label = _COVERAGE.sub("", text).split(": ")
    predicate = parse_imported_predicate(line, text) if text.strip() else None
    return predicate, label


def _parse_part_rules(body: Sequence[SourceLine]) -> list[ImportedPattern]:
    patterns = []
    predicates: list[ImportedPredicate] = []
    for line in body:
        predicate, label = _parse_branch(line, line.text.removesuffix(" AND"))
        if predicate:
            predicates.append(predicate)
        if label is not None:
            patterns.append(ImportedPattern(line, tuple(predicates), label))
            predicates = []
        elif line is body[-1] or not line.text.endswith(" AND"):
            raise create_format_error(line, "this rule breaks off before its class")
    return patterns


def _parse_j48_node(line: SourceLine) -> PrintedTreeNode:
    text = line.text.lstrip("| \t")
    indentation = line.text[: len(line.text) - len(text)]
    predicate, label = _parse_branch(line, text)
    return PrintedTreeNode(line, indentation.count("|"), predicate, label)
