"""Selects the importer for the text that another tool printed.

To add an importer, write a module that implements `Importer`, and list it in `_IMPORTERS`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from patterncc.frontend.importers import pbc4cip, scikit_learn, weka
from patterncc.frontend.importers.model import ImportedModel
from patterncc.frontend.rules import pattern_tables
from patterncc.frontend.rules.statements import MAX_LINE_LENGTH, check_rule_file_size
from patterncc.frontend.rules.syntax import SourceLine
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_text


class Importer(Protocol):
    """A module that reads the printed models of one tool. `lines` are the non-blank lines."""

    DESCRIPTION: str  # the tool and its formats, for the error that no model was recognised

    def recognize_model(self, lines: Sequence[SourceLine]) -> bool:
        """Return whether this tool printed `lines`, even if the model in them is incomplete."""

    def parse_model(self, lines: Sequence[SourceLine]) -> ImportedModel:
        """Return the model in the recognised `lines`. Raise InputError if it is invalid."""


# The first importer that recognises a text parses it.
_IMPORTERS: tuple[Importer, ...] = (scikit_learn, pbc4cip, weka)


class RuleText(NamedTuple):
    """Text that the rule parser reads: rule statements, or a table of the bioreactor paper."""

    text: str
    file_name: str


def read_model_file(path: PathLike) -> ImportedModel | RuleText:
    """Return the model in the file `path`. Raise InputError if its format is not recognised."""
    text = read_text(path)
    file_name = str(path)
    raw_lines = text.replace("\u00a0", " ").split("\n")
    check_rule_file_size(raw_lines, file_name)
    lines = [
        SourceLine(file_name, number, line_text)
        for number, line_text in enumerate(map(str.rstrip, raw_lines), 1)
        if line_text
    ]
    if all(len(line.text) <= MAX_LINE_LENGTH for line in lines):
        if any(pattern_tables.is_rule_statement(line.text) for line in lines):
            return RuleText(text, file_name)
        for importer in _IMPORTERS:
            if importer.recognize_model(lines):
                return importer.parse_model(lines)
        if any(pattern_tables.is_pattern_row(line.text) for line in lines):
            return RuleText(text, file_name)
    descriptions = "; ".join(importer.DESCRIPTION for importer in _IMPORTERS)
    raise InputError(
        "no model was recognised in this file",
        f"Import reads the text that these print: {descriptions}. "
        "It also reads the bioreactor paper's tables.",
        SourceLocation(file_name),
        code=ErrorCode.FILE_FORMAT,
    )
