"""Parses numbers with a decimal point or a decimal comma, and optional thousands separators."""

import re
import unicodedata
from collections.abc import Iterable

from patterncc.support.float_format import format_float

# A cell's value under each decimal separator with which it parses. It is empty for a non-number.
type NumberCandidates = dict[str, float]

# These are blank in every column.
BLANK_TEXTS = ("", "?", "NaN", "nan", "#N/A")
# These are blank only in a numeric column, because "None" can be a class label.
_BLANK_WORDS = frozenset(["", "?", "-", "--", "–", "—", "na", "n/a", "nan", "none", "null", "#n/a"])

_EXPONENT = r"(?:[eE][+-]?[0-9]{1,4})?"
_PATTERNS_BY_SEPARATOR = frozendict(
    {
        decimal: re.compile(
            rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+)"
            rf"(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}"
        )
        for decimal, thousands in ((".", ","), (",", "."))
    }
)
# Translation tables to the syntax that `float` accepts.
_TRANSLATIONS_BY_SEPARATOR = frozendict(
    {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
)


def parse_number_candidates(text: str) -> NumberCandidates:
    """Parse `text` with each decimal separator, and return the values of those that succeed."""
    if not text.isascii() and _can_normalize_digits(text):
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    text = text.strip()
    return {
        separator: float(text.translate(_TRANSLATIONS_BY_SEPARATOR[separator]))
        for separator, pattern in _PATTERNS_BY_SEPARATOR.items()
        if pattern.fullmatch(text)
    }


def _can_normalize_digits(text: str) -> bool:
    """Return whether NFKC keeps the value of `text`. It would convert 10² to 102."""
    return all(unicodedata.category(character) != "No" for character in text)


def detect_decimal_separators(cells: Iterable[NumberCandidates]) -> set[str]:
    """Return the decimal separators that one of `cells` requires, as 0,5 requires the comma."""
    return {separator for candidates in cells if len(candidates) == 1 for separator in candidates}


def resolve_number(candidates: NumberCandidates, decimal_separators: set[str]) -> float | None:
    """Return the cell's value, or None if `decimal_separators` leave it ambiguous, as for 1,234."""
    values = set(candidates.values())
    if len(values) > 1:
        values = {candidates[separator] for separator in decimal_separators}
    return values.pop() if len(values) == 1 else None


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANK_WORDS


def is_number(text: str) -> bool:
    return bool(parse_number_candidates(text))


def format_unambiguous_float(number: float) -> str:
    """Format `number` so that its point cannot be a thousands separator: 1.234 becomes 1.2340."""
    text = format_float(number)
    is_ambiguous = text[-4:-3] == "." and len(parse_number_candidates(text)) > 1
    return f"{text}0" if is_ambiguous else text
