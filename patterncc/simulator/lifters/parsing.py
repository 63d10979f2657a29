"""Parses an emitted file with one of the packaged grammars."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from patterncc.simulator.machine_ir import CodeLine

type ParseNode = Tree[Token]

_MAX_QUOTED_LENGTH = 30


@dataclass(frozen=True, eq=False)
class SourceFile:
    """The text of an emitted file, and its `name` for error messages."""

    name: str
    text: str

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def get_line(self, number: int | None) -> CodeLine:
        """Return line `number`, counted from 1 and clamped to the lines of the file."""
        number = min(max(number or 1, 1), len(self._lines))
        return CodeLine(self.name, number, self._lines[number - 1])

    def parse_text(self, grammar_name: str) -> ParseNode:
        """Parse the text with `<grammar_name>.lark`. Raise CheckError on a syntax error."""
        try:
            return _load_parser(grammar_name).parse(self.text + "\n")
        except UnexpectedInput as error:
            offset = error.pos_in_stream or 0
            words = self.text[offset : offset + _MAX_QUOTED_LENGTH].split()
            if not words or (isinstance(error, UnexpectedToken) and error.token == ""):
                message = "the text ends too soon"
            else:
                message = f'"{words[0]}" is not allowed here'
            raise self.get_line(error.line).create_error(message) from None


@cache
def _load_parser(grammar_name: str) -> Lark:
    grammar = (files("patterncc.grammars") / f"{grammar_name}.lark").read_text(encoding="utf-8")
    # The basic lexer reserves ST's keywords everywhere, as real compilers do.
    return Lark(grammar, parser="lalr", lexer="basic" if grammar_name == "st" else "contextual")
