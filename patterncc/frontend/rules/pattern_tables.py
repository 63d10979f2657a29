"""Parses the pattern tables of the bioreactor paper, as pasted from a page or saved as CSV."""

import csv
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from patterncc.frontend.rules.syntax import (
    NameNode,
    RuleNode,
    SourceLine,
    VoteNode,
    parse_condition,
    parse_number,
)
from patterncc.frontend.rules.syntax_errors import STATEMENT_KEYWORDS, suggest_keyword
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter

_MAX_CAPTION_LINES = 7
_CELL_DELIMITERS = ' \t\u00a0,;|"“”'  # the characters that separate or enclose cells
_COLUMN_TITLES = frozendict(
    {
        "db": re.compile("db|database", re.IGNORECASE),
        "pattern": re.compile(r"(?:contrast[\s_]+)?patterns?", re.IGNORECASE),
        "class": re.compile("class", re.IGNORECASE),
        "supp": re.compile(r"supp(?:ort|\.)?(?:\s*\(%\))?", re.IGNORECASE),
    }
)
_STANDARD_COLUMN_ORDERS = ("class", "pattern", "supp"), ("db", "pattern", "class", "supp")
_ANY_TITLE = "|".join(title.pattern for title in _COLUMN_TITLES.values())
_STANDARD_HEADER = re.compile(
    rf"[{_CELL_DELIMITERS}]*(?:(?:{_ANY_TITLE})[{_CELL_DELIMITERS}]*){{2,4}}", re.IGNORECASE
)
_STATEMENT_START = re.compile(
    r"\s*(#|(alarm\s+)?if\b|(sensors|classes|default)\b[^\[]*[\"“'#])", re.IGNORECASE
)
_COMPARISON = re.compile(r"[<>=≤≥≠⩽⩾]\s*[-−–+]?\s*[0-9.\"“]")
_TRAILING_SUPPORT = re.compile(r"(?<!\S)([-−]?[0-9]+(?:[.,][0-9]+)?)\s*(%?)$")
_SEPARATOR_AFTER_PATTERN = re.compile(r'[ "”]*([\t;,|]?)')
_LATEX_REPLACEMENTS = frozendict(
    le=" ≤ ", leq=" ≤ ", ge=" ≥ ", geq=" ≥ ", wedge=" ∧", left="", right=""
)
_ROW_FORMAT_HINT = (
    "A row holds: class, pattern, support. Or: DB, pattern, class, support.\n"
    "A rule reads: IF [Ps10 <= 0.13] THEN leak"
)


class PatternTableRow(NamedTuple):
    statement: RuleNode
    db: str | None  # None without a DB column; empty where the cell above spans this row
    support: float | None


def is_table_header(text: str) -> bool:
    if "pattern" not in text.lower() or _STATEMENT_START.match(text) or _COMPARISON.search(text):
        return False
    return bool(_STANDARD_HEADER.fullmatch(text) or _parse_delimited_header(text))


def is_rule_statement(text: str) -> bool:
    return bool(re.match(r"\s*(alarm\s+)?if\b.*\bthen\b", text, re.IGNORECASE))


def is_pattern_row(text: str) -> bool:
    if _STATEMENT_START.match(text):
        return False
    text = _strip_comment(_normalize_pasted_text(text))
    has_pattern = ("[" in text or "]" in text) and _COMPARISON.search(text)
    return bool(has_pattern) and not re.search(r"\bthen\b", text, re.IGNORECASE)


def is_separator_line(text: str) -> bool:
    """Return whether `text` is a horizontal line, a Markdown fence or a row of empty cells."""
    return not text.strip(_CELL_DELIMITERS + "-:") or bool(re.fullmatch(r"```\w*\s*", text))


def count_caption_lines(lines: Sequence[SourceLine], start: int) -> int:
    """Return the length of the table caption at index `start` of `lines`, or 0 if there is none."""
    has_table_number = re.match(r"\W*tabl[ea]\s+\w", lines[start].text, re.IGNORECASE)
    for line_count, line in enumerate(lines[start : start + _MAX_CAPTION_LINES + 1]):
        if is_table_header(line.text) or (has_table_number and is_pattern_row(line.text)):
            return line_count
        # A mistyped statement must be reported, never skipped as a caption.
        first_word = next(iter(line.text.split()), "")
        if (
            _COMPARISON.search(line.text)
            or first_word.upper() in STATEMENT_KEYWORDS
            or (suggest_keyword(first_word) and not has_table_number)
        ):
            break
    return 0


def parse_pattern_row(line: SourceLine, header: str) -> tuple[SourceLine, PatternTableRow]:
    """Return `line` without LaTeX, and its row. `header` is empty if the table has none."""
    text, header = _reorder_columns(_normalize_pasted_text(line.text), header)
    line = line._replace(text=text)
    text = _strip_comment(line.text).rstrip(_CELL_DELIMITERS)
    start, end = _find_pattern_span(text)
    comparisons = parse_condition(line, start, end)
    separator = ""
    if match := _SEPARATOR_AFTER_PATTERN.match(text, end):
        separator = match[1]
        end = match.end()
    left_cells = _split_cells(line, 0, start, separator)
    right_cells = _split_cells(line, end, len(text), separator)
    weight, support = _pop_support(line, right_cells, header.lower(), bool(separator))

    if header:
        has_db = bool(re.search(r"\b(db|database)\b", header, re.IGNORECASE))
    else:
        has_db = bool(left_cells and right_cells)
    label_cells = right_cells if has_db else left_cells + right_cells
    db_cells = left_cells if has_db else []
    if not label_cells:
        raise InputError(
            "this pattern has no class",
            _ROW_FORMAT_HINT,
            line.get_location(),
            code=ErrorCode.MISSING_VALUE,
        )
    for cells in (label_cells, db_cells):
        if len(cells) > 1:
            raise InputError(
                "this row has a cell too many, so its class is not clear",
                _ROW_FORMAT_HINT,
                line.get_location(cells[0].start, cells[-1].end),
                code=ErrorCode.AMBIGUOUS_INPUT,
            )
    db = "".join(cell.text for cell in db_cells) if has_db else None
    statement = RuleNode(comparisons, (VoteNode(label_cells[0], weight),))
    return line, PatternTableRow(statement, db, support)


def select_db_name(
    first_rows_by_db: Mapping[str, SourceLine], db: str | None, file_name: str
) -> str | None:
    """Return the table's name for the rule set `db`, or for its only rule set if `db` is None."""
    quoted_names = ", ".join(f'"{name}"' for name in first_rows_by_db)
    if db is not None:
        for name in first_rows_by_db:
            if name.casefold().split() == db.casefold().split():
                return name
        if first_rows_by_db:
            hint = f"Choose one of {quoted_names}."
        else:
            hint = f"It has no DB column: leave out {format_parameter('db')}."
        raise InputError(
            f'{file_name} has no rule set "{db}"', hint, code=ErrorCode.UNKNOWN_NAME, parameter="db"
        )
    if len(first_rows_by_db) > 1:
        first_db, second_db, *_ = first_rows_by_db
        raise InputError(
            f"this table holds {len(first_rows_by_db)} separate rule sets, one for each DB",
            f'Choose one with: patterncc import {file_name} --db "{first_db}" -o RULES\n'
            f"They are {quoted_names}.",
            first_rows_by_db[second_db].get_location(),
            code=ErrorCode.AMBIGUOUS_INPUT,
            parameter="db",
        )
    return next(iter(first_rows_by_db), None)


def _parse_delimited_header(header: str) -> tuple[str, dict[str, int]] | None:
    """Return the separator of `header` and the index of each standard column, if it has them."""
    for separator in "\t;,|":
        column_indices = {}
        for index, cell in enumerate(header.split(separator)):
            for column, title in _COLUMN_TITLES.items():
                if title.fullmatch(cell.strip(_CELL_DELIMITERS)):
                    column_indices[column] = index
        has_required_columns = {"pattern", "class"} <= column_indices.keys()
        if has_required_columns and header.split()[0].upper() not in STATEMENT_KEYWORDS:
            return separator, column_indices
    return None


def _reorder_columns(row: str, header: str) -> tuple[str, str]:
    """Return `row` and `header` with only the paper's columns, in the paper's order."""
    parsed_header = _parse_delimited_header(header)
    if parsed_header is None:
        return row, header
    separator, column_indices = parsed_header
    if tuple(column_indices) in _STANDARD_COLUMN_ORDERS and _STANDARD_HEADER.fullmatch(header):
        return row, header
    cells = next(csv.reader([row], delimiter=separator))
    columns = [column for column in _COLUMN_TITLES if column in column_indices]
    indices = [column_indices[column] for column in columns]
    ordered_cells = [cells[index] if index < len(cells) else "" for index in indices]
    return "\t".join(ordered_cells), "\t".join(columns)


def _split_cells(line: SourceLine, start: int, end: int, separator: str) -> list[NameNode]:
    """Return the non-empty cells from `start` to `end` of `line`. A tab is always a separator."""
    cells = []
    for match in re.compile(rf' *"[^"]*"?|[^\t{separator}]+').finditer(line.text, start, end):
        text = match[0].strip(_CELL_DELIMITERS)
        offset = line.text.find(text, match.start())
        if re.search(r"[∧¬\[\]]|\bAND\b|^and\b|\band$|\bNOT$", text):
            raise InputError(
                "a test here has no brackets",
                "Write each as [Ps10 <= 0.13].",
                line.get_location(offset, offset + len(text)),
                code=ErrorCode.SYNTAX,
            )
        if text:
            cells.append(NameNode(text, offset, offset + len(text)))
    return cells


def _pop_support(
    line: SourceLine, cells: list[NameNode], header: str, has_separator: bool
) -> tuple[Fraction, float | None]:
    """Remove the support from the end of `cells`.

    Return it as a weight, and as a fraction if it is a percentage.
    """
    last_cell = cells[-1] if cells else NameNode("", 0, 0)
    match = _TRAILING_SUPPORT.search(last_cell.text)
    has_support_column = "supp" in header
    if match and not match[2]:
        # If a separator delimits the cells, the 1 of "fault 1" is not a support.
        is_part_of_cell = has_separator and match.start() > 0
        if is_part_of_cell or not has_support_column:
            match = None
    if not match:
        if has_support_column or not header or "%" in last_cell.text:
            raise InputError(
                "this pattern has no support, such as 85%",
                _ROW_FORMAT_HINT,
                line.get_location(),
                code=ErrorCode.MISSING_VALUE,
            )
        return Fraction(1), None
    cells.pop()
    if remainder := last_cell.text[: match.start()].rstrip(_CELL_DELIMITERS):
        cells.append(NameNode(remainder, last_cell.start, last_cell.start + len(remainder)))
    number, percent_sign = match.groups()
    try:
        weight = parse_number(number)
    except InputError as error:
        raise error.with_location(line.get_location()) from None
    is_percentage = percent_sign and 0 <= weight <= 100
    return weight, float(weight) / 100 if is_percentage else None


def _normalize_pasted_text(text: str) -> str:
    """Replace the LaTeX and the no-break spaces that a web page puts on the clipboard."""
    text = text.replace("\u00a0", " ")
    if "$" not in text:
        return text
    text = re.sub(r"\\([a-z]+)", lambda match: _LATEX_REPLACEMENTS.get(match[1], match[0]), text)
    return text.replace("$", "")


def _strip_comment(row: str) -> str:
    """Remove a comment after the support or the pattern. Any other # is part of a class name."""
    return re.sub(r"(?<=[%\]])\s+#.*", "", row)


def _find_pattern_span(row: str) -> tuple[int, int]:
    """Return the span from the first bracket to the last, and over a test that lacks a bracket."""
    start = row.find("[") if "[" in row else len(row)
    end = row.rfind("]") + 1
    if unopened := re.search(r"[\w()]{1,80} ?[<>=≤≥≠][^\]\t]{1,80}\]", row[:start]):
        start = unopened.start()
    if unclosed := re.search(r"[\[∧].{1,80}?[<>=≤≥≠]\s*\S+", row[end:]):
        end += unclosed.end()
    return start, end
