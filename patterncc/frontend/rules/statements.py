"""Splits a rule file into statements. Rule lines and pattern tables can be mixed in any order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from patterncc.frontend.rules import pattern_tables
from patterncc.frontend.rules.syntax import (
    DirectiveNode,
    NameNode,
    RuleNode,
    SourceLine,
    parse_line,
)
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

MAX_RULES = 100_000
MAX_PREDICATES = 1_000_000
MAX_LINE_LENGTH = 100_000

_CONTINUATION_START = re.compile(r"\s*(∧|(and|then)\b)", re.IGNORECASE)


class ParsedRule(NamedTuple):
    line: SourceLine
    statement: RuleNode
    comment: str = ""
    support: float | None = None  # from the support column of a pattern table
    db: str | None = None  # from the DB column of a pattern table


@dataclass
class ParsedRuleFile:
    heading_lines: list[str] = field(default_factory=list)
    directives: dict[str, tuple[SourceLine, tuple[NameNode, ...]]] = field(default_factory=dict)
    rules: list[ParsedRule] = field(default_factory=list)

    def get_directive_arguments(self, keyword: str) -> list[tuple[str, SourceLocation]]:
        """Return the arguments of the directive `keyword`, or none if the file lacks it."""
        if keyword not in self.directives:
            return []
        line, names = self.directives[keyword]
        return [(name.text, line.get_location(name.start, name.end)) for name in names]


def parse_rule_file(text: str, file_name: str, db: str | None) -> ParsedRuleFile:
    """Return the statements in `text`. Of a table's rule sets, only `db` is included."""
    rule_file = ParsedRuleFile()
    lines = list(_iter_logical_lines(text, file_name))
    table_header = ""
    caption_end = 0
    for index, line in enumerate(lines):
        if index < caption_end:
            rule_file.heading_lines.append(line.text.strip())
        elif pattern_tables.is_table_header(line.text):
            table_header = line.text
        elif pattern_tables.is_pattern_row(line.text):
            _add_pattern_row(rule_file, line, table_header)
        else:
            try:
                _add_statement(rule_file, line)
            except InputError:
                caption_end = index + pattern_tables.count_caption_lines(lines, index)
                if caption_end == index:
                    raise
                rule_file.heading_lines.append(line.text.strip())
    first_rows_by_db: dict[str, SourceLine] = {}
    for rule in rule_file.rules:
        if rule.db is not None:
            first_rows_by_db.setdefault(rule.db, rule.line)
    selected_db = pattern_tables.select_db_name(first_rows_by_db, db, file_name)
    rule_file.rules = [rule for rule in rule_file.rules if rule.db in (None, selected_db)]
    return rule_file


def check_rule_file_size(lines: list[str], file_name: str) -> None:
    """Raise InputError for too many `lines` or predicates, by a fast estimate before parsing."""
    statements = [line for line in lines if line.lstrip()[:1] not in ("", "#")]
    and_count = sum(line.upper().count(" AND ") + line.count("∧") for line in statements)
    if len(statements) > MAX_RULES or len(statements) + and_count > MAX_PREDICATES:
        raise InputError(
            f"the file has more than {MAX_RULES:,} statements or {MAX_PREDICATES:,} tests",
            "Mine with a smaller budget, or fewer trees.",
            SourceLocation(file_name),
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _add_pattern_row(rule_file: ParsedRuleFile, line: SourceLine, header: str) -> None:
    line, row = pattern_tables.parse_pattern_row(line, header)
    previous_db = rule_file.rules[-1].db if rule_file.rules else None
    # A merged DB cell is pasted as an empty cell, or as no cell in a table without a header.
    is_merged_cell = previous_db is not None and (row.db == "" or (row.db is None and not header))
    db = previous_db if is_merged_cell else row.db
    rule_file.rules.append(ParsedRule(line, row.statement, support=row.support, db=db))


def _add_statement(rule_file: ParsedRuleFile, line: SourceLine) -> None:
    statement, comment = parse_line(line)
    if isinstance(statement, RuleNode):
        rule_file.rules.append(ParsedRule(line, statement, comment.strip()))
    elif isinstance(statement, DirectiveNode):
        if statement.keyword in rule_file.directives:
            first_line, _ = rule_file.directives[statement.keyword]
            raise InputError(
                f"{statement.keyword} was already given on line {first_line.number}",
                "Keep one of the two lines.",
                line.get_location(),
                code=ErrorCode.CONFLICT,
            )
        rule_file.directives[statement.keyword] = line, statement.arguments
    elif not rule_file.rules and not rule_file.directives:
        rule_file.heading_lines.append(comment.removeprefix(" ").rstrip())


def _iter_logical_lines(text: str, file_name: str) -> Iterator[SourceLine]:
    """Yield each line of `text` that has content, joined with its continuation lines."""
    physical_lines = re.split(r"\r\n?|\n", text)
    check_rule_file_size(physical_lines, file_name)
    pending = None
    for number, line_text in enumerate(physical_lines, 1):
        if pattern_tables.is_separator_line(line_text):
            continue
        if pending and _is_continuation(pending.text, line_text):
            pending = pending._replace(text=f"{pending.text.rstrip()} {line_text.strip()}")
        else:
            if pending:
                yield pending
            pending = SourceLine(file_name, number, line_text)
        if len(pending.text) > MAX_LINE_LENGTH:
            raise InputError(
                f"this line is longer than {MAX_LINE_LENGTH:,} characters",
                "Write one rule on each line.",
                pending.get_location(),
                code=ErrorCode.LIMIT_EXCEEDED,
            )
    if pending:
        yield pending


def _is_continuation(previous_text: str, text: str) -> bool:
    # Text that is joined to a comment would become part of the comment.
    if "#" in previous_text or text.lstrip().startswith("#"):
        return False
    if _CONTINUATION_START.match(text):
        return True
    return previous_text.rstrip().upper().endswith(("∧", " AND"))
