"""Imports PBC4cip's contrast patterns: from Python, as text or as a table, and from Weka."""

import csv
import re
from collections.abc import Sequence
from itertools import zip_longest

from patterncc.frontend.importers.model import (
    OPERATOR_REGEX,
    ImportedModel,
    ImportedModelKind,
    ImportedPattern,
    ImportedPredicate,
    create_format_error,
    parse_imported_predicate,
    parse_statistics,
)
from patterncc.frontend.rules.syntax import SourceLine

DESCRIPTION = "PBC4cip (Python or Weka)"

_PYTHON_FORMAT = "PBC4cip (Python)"
_WEKA_FORMAT = "PBC4cip (Weka)"
_MAX_INSPECTED_HEADER_LENGTH = 1000
_CLASS_STATISTICS = re.compile(r" count: (\S+) support: (\S+)%\s*")
_TABLE_HEADER = re.compile(r'(?=.*\bpattern\b).*? (?:count|support)[" ]*([,;\t])', re.IGNORECASE)
_WEKA_SUPPORTS = re.compile(r"\[([0-9][.,][0-9]+(?: [0-9][.,][0-9]+)+) ?\]\]?$")
_WEKA_PATTERN_COUNT = re.compile(r"Num patterns: ([0-9]{1,9})")


def recognize_model(lines: Sequence[SourceLine]) -> bool:
    return any(map(_is_model_line, lines))


def parse_model(lines: Sequence[SourceLine]) -> ImportedModel:
    """Parse `lines` in the format of the first line that belongs to a model."""
    index = next(index for index, line in enumerate(lines) if _is_model_line(line))
    if separator := _find_table_separator(lines[index]):
        return _parse_table(lines[index:], separator)
    if _CLASS_STATISTICS.search(lines[index].text):
        return _parse_line_pairs(lines[max(index - 1, 0) :])
    return _parse_weka_output(lines[index:])


def _is_model_line(line: SourceLine) -> bool:
    return bool(
        _find_table_separator(line)
        or _CLASS_STATISTICS.search(line.text)
        or _WEKA_SUPPORTS.search(line.text)
    )


def _find_table_separator(line: SourceLine) -> str | None:
    """Return the cell separator if `line` is the header of a table of patterns."""
    match = _TABLE_HEADER.match(line.text[:_MAX_INSPECTED_HEADER_LENGTH])
    return match[1] if match else None


def _parse_conjunction(line: SourceLine, text: str) -> tuple[ImportedPredicate, ...]:
    if not text.strip():
        return ()
    terms: list[str] = []
    for part in text.split(" AND "):
        if terms and not OPERATOR_REGEX.search(part) and re.search(" !?= ", terms[-1]):
            terms[-1] += f" AND {part}"  # this AND is part of a nominal value
        else:
            terms.append(part)
    return tuple(parse_imported_predicate(line, term) for term in terms)


def _parse_line_pairs(lines: Sequence[SourceLine]) -> ImportedModel:
    """Parse `lines` in which each pattern is followed by a line of its counts and supports."""
    layout_message = "a pattern must be followed by a count and support for each class"
    patterns = []
    classes: list[str] = []
    for line, statistics_line in zip_longest(lines[::2], lines[1::2]):
        if statistics_line is None:
            raise create_format_error(line, layout_message)
        # The fields are the name, the count and the support of each class.
        *fields, trailing_text = _CLASS_STATISTICS.split(statistics_line.text.strip())
        classes = classes or fields[::3]
        if trailing_text or fields[::3] != classes or _CLASS_STATISTICS.search(line.text):
            raise create_format_error(line, layout_message)
        percentages = parse_statistics(statistics_line, fields[2::3])
        supports = tuple(percentage / 100 for percentage in percentages)
        counts = parse_statistics(statistics_line, fields[1::3])
        predicates = _parse_conjunction(line, line.text)
        patterns.append(ImportedPattern(line, predicates, class_counts=counts, supports=supports))
    return _build_model(_PYTHON_FORMAT, patterns, classes, lines[0])


def _parse_table(lines: Sequence[SourceLine], separator: str) -> ImportedModel:
    """Parse a table with the columns Pattern, `<class> Count` and `<class> Support`."""
    header = lines[0]
    titles = _split_cells(header, separator)
    column_indices = {title.casefold(): index for index, title in enumerate(titles)}
    classes = [title[: -len(" count")] for title in titles if title.casefold().endswith(" count")]
    statistic_titles = [f"{label} {name}" for name in ("Count", "Support") for label in classes]
    for title in ("Pattern", *statistic_titles):
        if title.casefold() not in column_indices:
            raise create_format_error(header, f'the table has no column "{title}"')
    if len(column_indices) < len(titles) - titles.count(""):
        raise create_format_error(header, "two columns have the same name")
    statistic_indices = [column_indices[title.casefold()] for title in statistic_titles]
    patterns = []
    for line in lines[1:]:
        cells = _split_cells(line, separator)
        if cells == titles or not any(cells):
            continue
        cells += [""] * len(titles)
        pattern_text = cells[column_indices["pattern"]]
        if not pattern_text:
            raise create_format_error(line, "this row has no pattern")
        statistics = parse_statistics(line, [cells[index] for index in statistic_indices])
        counts, supports = statistics[: len(classes)], statistics[len(classes) :]
        predicates = _parse_conjunction(line, pattern_text)
        patterns.append(ImportedPattern(line, predicates, class_counts=counts, supports=supports))
    return _build_model(_PYTHON_FORMAT, patterns, classes, header)


def _split_cells(line: SourceLine, separator: str) -> list[str]:
    try:
        text = line.text.rstrip(separator)
        return [cell.strip() for cell in next(csv.reader([text], delimiter=separator))]
    except csv.Error:
        raise create_format_error(line, "this line is not a row of the table") from None


def _parse_weka_output(lines: Sequence[SourceLine]) -> ImportedModel:
    """Parse `lines` that each hold a pattern, and then its supports in brackets."""
    patterns: list[ImportedPattern] = []
    for line in lines:
        if count_match := _WEKA_PATTERN_COUNT.match(line.text):
            if int(count_match[1]) != len(patterns):
                message = f"{count_match[1]} patterns were mined, but {len(patterns)} are here"
                raise create_format_error(line, message)
            break
        if line.text.startswith(("Time taken", "===")):
            break
        supports_match = _WEKA_SUPPORTS.search(line.text)
        if not supports_match:
            raise create_format_error(line, "this pattern has no supports")
        supports = parse_statistics(line, supports_match[1].split())
        if patterns and len(supports) != len(patterns[0].supports):
            raise create_format_error(line, "this pattern does not have a support for each class")
        predicates = _parse_conjunction(line, line.text[: supports_match.start()])
        patterns.append(ImportedPattern(line, predicates, supports=supports))
    return _build_model(_WEKA_FORMAT, patterns, [], lines[0])


def _build_model(
    source_format: str, patterns: list[ImportedPattern], classes: list[str], first_line: SourceLine
) -> ImportedModel:
    if not any(any(pattern.class_counts or pattern.supports) for pattern in patterns):
        raise create_format_error(first_line, "no pattern has any support")
    if len(set(classes)) < len(classes):
        raise create_format_error(first_line, "two classes have the same name")
    kind = ImportedModelKind.CONTRAST_PATTERNS
    return ImportedModel(source_format, kind, tuple(patterns), tuple(classes))
