"""Detects whether replacing a file would destroy a table of the user's data."""

import codecs
import re
from collections import Counter

MAX_INSPECTED_BYTES = 2**20  # the prefix of a file that is inspected
_BINARY_SIGNATURES = (b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # gzip, xlsx, xls
_SEPARATORS = ",;\t|"
_TABLE_SUFFIXES = (".csv", ".tsv")
_MIN_CONSISTENT_SHARE = 0.8  # of the lines, which must have the same cell count
_MAX_INSPECTED_LINES = 200
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]*)?([eE][+-]?[0-9]+)?")
_QUOTED = re.compile(r'"[^"]*"')
_ARFF = re.compile(r"(?im)^[ \t]*@relation\s")
_RULE = re.compile(r"(?m)^IF .* THEN ")
_SAMPLE_COLUMN = re.compile(r".*[0-9]\)?")
_CYCLE_TABLE_COLUMNS = frozenset(["label", "class", "start_time"])
# The column names of verdict tables. Stored files hold them, so they must not change.
EVALUATION_COLUMNS = ("label", "verdict", "right")  # the last columns that `evaluate` writes
VERDICT_COLUMN = "verdict"
REASON_COLUMN = "reason"  # the last column that `predict` writes


def is_destructive_overwrite(old: bytes, new: bytes, suffix: str) -> bool:
    """Return whether `old` is a data table that `new` neither extends nor regenerates.

    Tables of results, such as verdicts, may replace each other. `suffix` is that of the file name.
    """
    if new.removeprefix(codecs.BOM_UTF8).startswith(old.removeprefix(codecs.BOM_UTF8)):
        return False
    if old.startswith(_BINARY_SIGNATURES):
        return True
    old_text, new_text = _decode_head(old), _decode_head(new)
    if not _is_table(old_text, suffix):
        return False
    return not _are_same_result_kind(_parse_header(old_text), _parse_header(new_text))


def _decode_head(content: bytes) -> str:
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content[:MAX_INSPECTED_BYTES].decode("utf-16" if is_utf16 else "utf-8-sig", "replace")


def _is_table(text: str, suffix: str) -> bool:
    if _ARFF.search(text):
        return True
    lines = [line for line in text.splitlines()[:_MAX_INSPECTED_LINES] if line.strip()]
    if len(lines) < 2 or _RULE.search(text):
        return False
    if suffix in _TABLE_SUFFIXES:
        return True
    return any(_has_numeric_rows(lines, separator) for separator in _SEPARATORS)


def _has_numeric_rows(lines: list[str], separator: str) -> bool:
    rows = [_QUOTED.sub("0", line).split(separator) for line in lines]
    [(cell_count, row_count)] = Counter(map(len, rows)).most_common(1)
    if cell_count < 2 or row_count < _MIN_CONSISTENT_SHARE * len(rows):
        return False
    return any(_NUMBER.fullmatch(cell.strip()) for row in rows for cell in row)


def _parse_header(text: str) -> list[str]:
    first_line = next(iter(text.splitlines()), "")
    return [cell.strip('" ').casefold() for cell in re.split(f"[{_SEPARATORS}]", first_line)]


def _are_same_result_kind(old_header: list[str], new_header: list[str]) -> bool:
    if _is_verdict_header(old_header):
        return _is_verdict_header(new_header)
    if not _CYCLE_TABLE_COLUMNS.isdisjoint(old_header):
        return False
    # A counterexample holds samples only, and its columns follow the rules' sensors.
    return old_header == new_header or all(
        _SAMPLE_COLUMN.fullmatch(name) for name in (*old_header, *new_header)
    )


def _is_verdict_header(header: list[str]) -> bool:
    """Return whether `predict` or `evaluate` wrote `header`, and no label column was added."""
    if tuple(header[-3:]) == EVALUATION_COLUMNS:
        return True
    return VERDICT_COLUMN in header and header[-1] == REASON_COLUMN and "label" not in header
