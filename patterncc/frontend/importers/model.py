"""The model that every importer returns, and parsers of the parts that tools print alike.

The column names in a model are not yet resolved to sensors.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from patterncc.frontend.rules.syntax import (
    RELATIONS_BY_OPERATOR,
    SourceLine,
    is_number,
    parse_number,
)
from patterncc.ir.rules import Relation
from patterncc.support.diagnostics import ErrorCode, InputError

OPERATOR_REGEX = re.compile(r" (<=|>=|!=|<|>|=) ")
_MAX_STATISTIC = 1e12


class ImportedModelKind(Enum):
    """How a model decides, and how its tool chooses a threshold."""

    # The first match wins, and a threshold is a training reading, as in Weka.
    READING_THRESHOLDS = auto()
    # The first match wins, and a threshold is the midpoint of two 32-bit readings.
    FLOAT32_MIDPOINTS = auto()
    # Supports vote, and a threshold is the midpoint of two readings.
    CONTRAST_PATTERNS = auto()
    # Thresholds are not rounded. Patterns without a label vote with their `supports`.
    EXACT_THRESHOLDS = auto()


class ImportedPredicate(NamedTuple):
    line: SourceLine
    column_name: str
    relation: Relation
    threshold: Fraction | str
    rounding_tolerance: Fraction = Fraction(0)  # how far rounding may have moved the threshold
    span: tuple[int, int] = (0, 0)  # the start and end offsets in `line`


class ImportedPattern(NamedTuple):
    line: SourceLine
    predicates: tuple[ImportedPredicate, ...]
    label: str | None = None  # in a tree or a decision list
    class_counts: tuple[float, ...] = ()  # the number of matching training rows of each class
    supports: tuple[float, ...] = ()


@dataclass(frozen=True)
class ImportedModel:
    source_format: str
    kind: ImportedModelKind
    patterns: tuple[ImportedPattern, ...]
    classes: tuple[str, ...] = ()  # the order of counts and supports, if the tool prints it


def build_labelled_model(
    source_format: str, kind: ImportedModelKind, patterns: Sequence[ImportedPattern]
) -> ImportedModel:
    """Return a model whose classes are the sorted labels of `patterns`."""
    classes = sorted({pattern.label for pattern in patterns if pattern.label is not None})
    return ImportedModel(source_format, kind, tuple(patterns), tuple(classes))


def parse_imported_predicate(line: SourceLine, text: str) -> ImportedPredicate:
    """Parse `text`, a part of `line` such as `a <= 2.750` or `b != for free`."""
    text = text.strip()
    start = max(line.text.find(text), 0)
    end = start + len(text)
    try:
        column_name, relation, threshold, tolerance = _split_predicate(text)
    except InputError as error:
        raise error.with_location(line.get_location(start, end)) from None
    return ImportedPredicate(line, column_name, relation, threshold, tolerance, span=(start, end))


def parse_statistics(line: SourceLine, texts: Sequence[str]) -> tuple[float, ...]:
    """Parse `texts`, which are the counts or the supports in `line`."""
    statistics = tuple(float(text.replace(",", ".")) if is_number(text) else -1 for text in texts)
    if not statistics or not all(0 <= value < _MAX_STATISTIC for value in statistics):
        message = "this line has a count or support that is not a number from 0 up"
        raise create_format_error(line, message)
    return statistics


def create_format_error(line: SourceLine, message: str) -> InputError:
    hint = "Save the tool's whole output again, unedited and with one model in the file."
    return InputError(message, hint, line.get_location(), code=ErrorCode.FILE_FORMAT)


@lru_cache(maxsize=4096)
def _split_predicate(text: str) -> tuple[str, Relation, Fraction | str, Fraction]:
    """Return the column name, the relation, the threshold and its rounding tolerance."""
    format_hint = "Save the tool's output again, unedited."
    parts = OPERATOR_REGEX.split(text, maxsplit=1)
    if len(parts) < 3:
        raise InputError("this is not a test", format_hint, code=ErrorCode.FILE_FORMAT)
    column_name, operator, value = map(str.strip, parts)
    relation = RELATIONS_BY_OPERATOR[operator]
    if re.match(r"-?[0-9]+[.,][0-9]+ \* ", column_name):
        raise InputError(
            "this test is a weighted sum, and its weights were rounded when printed",
            "Train again with the univariate tree builder, then print the patterns.",
            code=ErrorCode.UNSUPPORTED,
        )
    if relation in (Relation.EQ, Relation.NE):
        return column_name, relation, value, Fraction(0)
    if not is_number(value):
        raise InputError(f'"{value}" is not a number', format_hint, code=ErrorCode.FILE_FORMAT)
    value = value.replace(",", ".")  # Java prints the locale's decimal comma, but no digit groups
    threshold = parse_number(value)
    mantissa, _, exponent = value.lower().partition("e")
    resolution = Fraction(10) ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
    return column_name, relation, threshold, resolution / 2
