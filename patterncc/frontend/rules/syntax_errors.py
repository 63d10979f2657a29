"""Chooses the message and the hint for a syntax error in rule text."""

import re

from patterncc.support.diagnostics import suggest_name

STATEMENT_KEYWORDS = ("IF", "ALARM", "SENSORS", "CLASSES", "DEFAULT", "ORDERED", "DECIDE")

_RULE_EXAMPLE = 'A rule reads: IF Ps10 <= 0.13 AND deltaPs70 > 0 THEN "fault 1" WEIGHT 85'
_QUOTING_HINT = 'Put a name with spaces or signs in quotes, as "fault 1".'
_CONTEXT_LENGTH = 20

# The syntax of other languages, as (regex, message, hint). A \0 marks where the parser stopped.
_COMMON_MISTAKES = (
    (r"\0(or|∨|\|)$", "a rule cannot hold OR", "Write one rule for each alternative."),
    (r"\bnot\s*\(?\0", "a rule cannot hold NOT", "Invert the comparison: > for <=, <> for =."),
    (r"\0else$", "a rule cannot hold ELSE", "Give that class on a line of its own: DEFAULT normal"),
    (r"=\0[<>]", "the characters of this comparison are reversed", "Write <= or >=."),
    (r"\0&", "& does not join tests", "Write AND."),
    (r"\0/", "a / has no meaning here", "Begin a comment with #. A rule does no arithmetic."),
    (r"\b(if|and)\s*\0[-0-9]", "a test begins with its sensor", "Write 1 < Ps5 as Ps5 > 1."),
)

# (terminal, description, hint). The first terminal that the parser expects is reported.
_TERMINAL_DESCRIPTIONS = (
    ("OPERATOR", "a comparison", f"Use one of <= < > >= = <>. {_QUOTING_HINT}"),
    ("NUMBER", "a number", 'A nominal value goes in quotes. For two sensors, write "a - b > 0".'),
    ("_THEN", "AND or THEN", f"A threshold has no unit. {_RULE_EXAMPLE}"),
    ("_AND", "∧ or AND", "Write a pattern as [Pfv5 ≤ 0.02] ∧ [deltaPs70 > 0.00]."),
    ("WEIGHT", "a weight", "Write a number, with a point for decimals, as WEIGHT 0.5."),
    ("INTEGER", "a sample number", "Samples are whole numbers from 1."),
    ("LABEL", "a name", _QUOTING_HINT),
    ("NAME", "a test", _RULE_EXAMPLE),
    ("IF", "IF", 'An alarm reads: ALARM IF Ps10 <= 0.13 THEN "central line leak"'),
    ("_AT", "AT", "Write it as DECIDE AT 30."),
    ("COMMENT", "the end of the statement", f"{_QUOTING_HINT} Separate names with commas."),
)


def suggest_keyword(word: str) -> str | None:
    """Return a hint that names the statement keyword close to `word`, if there is one."""
    hint = suggest_name(word, STATEMENT_KEYWORDS)
    return hint if hint.startswith("Did") else None


def describe_syntax_error(prefix: str, word: str, expected_terminals: set[str]) -> tuple[str, str]:
    """Return the message and the hint for an unexpected `word` after the valid text `prefix`.

    `word` is empty at the end of the line.
    """
    actual = f'"{word}"' if word else "the end of the line"
    if "IF" in expected_terminals and not prefix.strip():
        hint = f"A line begins with {', '.join(STATEMENT_KEYWORDS)}, or # for a comment."
        return f"a line cannot begin with {actual}", suggest_keyword(word) or hint
    if word and word in "\"“„'‘" and "QUOTED" in expected_terminals:
        return "this quote is never closed", "End the name with a quote on the same line."
    for regex, message, hint in _COMMON_MISTAKES:
        if re.search(regex, f"{prefix[-_CONTEXT_LENGTH:]}\0{word}", re.IGNORECASE):
            return message, hint
    if word in ("]", ")") and "_AND" in expected_terminals:
        return f"the opening bracket of this {word} is missing", "Write a test as [Ps10 <= 0.13]."
    for bracket, terminals in (("]", {"RSQB", "CLOSE_SQUARE"}), (")", {"RPAR", "CLOSE"})):
        if terminals & expected_terminals:
            return f"a closing bracket {bracket} is missing", f"Add {bracket} here."
    for terminal, description, hint in _TERMINAL_DESCRIPTIONS:
        if terminal in expected_terminals:
            return f"expected {description}, but found {actual}", hint
    return f"did not expect {actual}", _RULE_EXAMPLE
