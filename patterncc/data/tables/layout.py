"""Detects the separator, the header row and the unit row from the first lines of a table."""

import csv
import re
from collections import Counter
from itertools import islice

from patterncc.data.numbers import is_blank, is_number

type CellRow = list[str]

MAX_HEAD_ROWS = 80
_SEPARATORS = "\t;|,"  # A comma may also be a decimal separator, so it loses a tie.
_SEPARATOR_DECLARATION = re.compile(r'"?sep=([\t;,|])"?\s*')
_UNIT = re.compile(
    r"[\[(].*[\])]|units?|[%°].{0,3}|[mkµunchdMG]?(bar|Pa|m|g|s|l|L|V|A|W|Hz|N|Nm|mol|Wh)[23²³]?"
    r"|psig?|rpm|ppm|pcs|min|sec|h|d|days?|K|C|F|deg ?[CF]?|EUR|USD|\w{1,4}(/\w{1,4})+"
)
_UNIT_LOOKAHEAD_ROWS = 3  # a unit must have a number in one of this many rows below it


def parse_head_rows(lines: list[str], separator: str) -> list[tuple[int, CellRow]]:
    """Parse the first rows of `lines`, and return each after the number of its last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [
        (reader.line_num, [cell.strip() for cell in row]) for row in islice(reader, MAX_HEAD_ROWS)
    ]


def find_separator(lines: list[str]) -> str:
    """Return the declared separator, or the one that gives the most rows of equal length."""
    if lines and (declaration := _SEPARATOR_DECLARATION.fullmatch(lines[0])):
        return declaration[1]

    def score_separator(separator: str) -> tuple[bool, int]:
        rows = [row for _, row in parse_head_rows(lines, separator) if any(row)]
        length_counts = Counter(len(row) for row in rows if len(row) > 1)
        # Decimal commas can split the rows evenly, but they never split the header.
        splits_most_rows = length_counts.total() > len(rows) / 2
        splits_header = splits_most_rows and len(rows[find_header_row(rows)]) > 1
        return splits_header and separator != ",", max(length_counts.values(), default=0)

    return max(_SEPARATORS, key=score_separator)


def find_header_row(rows: list[CellRow]) -> int:
    """Return the index of the first row with the most names.

    A title has fewer cells than the header, and a data row has fewer words.
    """
    scores = [_count_names(row) if any(row) else -1 for row in rows]
    best_score = max(scores)
    best_index = scores.index(best_score)
    # Export metadata above a narrow table can score as high as the header that follows it.
    for index in range(best_index + 1, len(rows) - 1):
        if any(map(is_number, rows[index])):
            break
        is_tie_after_gap = scores[index] == best_score and not any(rows[index - 1])
        has_only_names = not any(map(is_blank, filter(None, rows[index])))
        if is_tie_after_gap and has_only_names and any(map(is_number, rows[index + 1])):
            return index
    return best_index


def _count_names(row: CellRow) -> int:
    """Count the distinct cells of `row` that can be column names.

    A cell that holds its column index counts, and so does the empty name of an index column.
    """
    names = {
        cell
        for column, cell in enumerate(row)
        if (any(map(str.isalpha, cell)) and not is_number(cell)) or cell == str(column)
    }
    has_unnamed_index = len(row) > 2 and not row[0] and len(names) == len(row) - 1
    return len(names) + 1 if has_unnamed_index else len(names)


def is_unit_row(row: CellRow, next_rows: list[CellRow]) -> bool:
    """Return whether `row` holds units, such as bar or [s], for the numbers in `next_rows`."""
    if next_rows and {cell.strip("-") for cell in row} == {""} and any(row):
        return True  # A dash means that the column has no unit.

    def is_numeric_column(column: int) -> bool:
        data_rows = next_rows[:_UNIT_LOOKAHEAD_ROWS]
        return any(is_number(cells[column]) for cells in data_rows if column < len(cells))

    candidates = [
        cell for column, cell in enumerate(row) if not is_blank(cell) and is_numeric_column(column)
    ]
    unit_count = sum(1 for cell in candidates if _UNIT.fullmatch(cell))
    return 2 * unit_count > len(candidates) and not any(map(is_number, row))
