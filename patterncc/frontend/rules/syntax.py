"""Parses one line of rule text to syntax nodes, with an LALR parser. Names are not yet resolved."""

import re
from fractions import Fraction
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from patterncc.frontend.rules.syntax_errors import describe_syntax_error
from patterncc.ir.rules import Relation
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

MAX_NUMBER_LENGTH = 400  # the largest float has 309 digits without an exponent
MAX_EXPONENT = 330
RELATIONS_BY_OPERATOR = frozendict(
    {
        **{relation.value: relation for relation in Relation},
        **dict.fromkeys("≤⩽", Relation.LE),
        **dict.fromkeys("≥⩾", Relation.GE),
        **dict.fromkeys(("≠", "!="), Relation.NE),
        "==": Relation.EQ,
    }
)
_ESCAPED_CHARACTERS = frozendict({"\\": "\\", '"': '"', "n": "\n", "r": "\r"})


class SourceLine(NamedTuple):
    file: str
    number: int
    text: str

    def get_location(self, start: int | None = None, end: int = 0) -> SourceLocation:
        """Return the location of `text[start:end]`, or of the whole line if `start` is None."""
        column, length = (0, 1) if start is None else (start + 1, end - start)
        return SourceLocation(self.file, self.number, column, length, self.text)


class NameNode(NamedTuple):
    text: str
    start: int
    end: int


class SampleReferenceNode(NamedTuple):
    """A sample, a delta or a window.

    `Ps10..14` has the name "Ps10", no `first` and `last` 14. `Ps(10)` has the name "Ps" and
    `first` 10.
    """

    name: str
    first: int | None
    last: int | None
    start: int
    end: int
    is_mean: bool = False


class DifferenceNode(NamedTuple):
    left: SampleReferenceNode
    right: SampleReferenceNode

    @property
    def start(self) -> int:
        return self.left.start


# `PredicateResolver` converts each kind to a Feature. Each kind has the offset `start`.
type FeatureNode = SampleReferenceNode | DifferenceNode


class ComparisonNode(NamedTuple):
    feature: FeatureNode
    relation: Relation
    threshold: Fraction | str
    end: int


class VoteNode(NamedTuple):
    label: NameNode
    weight: Fraction


class DirectiveNode(NamedTuple):
    """A statement that is not a rule, such as CLASSES."""

    keyword: str
    arguments: tuple[NameNode, ...] = ()


class RuleNode(NamedTuple):
    comparisons: tuple[ComparisonNode, ...]
    votes: tuple[VoteNode, ...] = ()
    alarm: str | None = None


type StatementNode = DirectiveNode | RuleNode


def parse_line(line: SourceLine) -> tuple[StatementNode | None, str]:
    """Return the statement of `line`, if it has one, and its comment."""
    parsed: tuple[StatementNode | None, str] = _parse_text(line, line.text, "line")
    return parsed


def parse_condition(line: SourceLine, start: int, end: int) -> tuple[ComparisonNode, ...]:
    """Return the comparisons between the offsets `start` and `end` of `line`."""
    padded_text = " " * start + line.text[start:end]  # so that offsets refer to the whole line
    comparisons: tuple[ComparisonNode, ...] = _parse_text(line, padded_text, "condition")
    return comparisons


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?([0-9]+([.,][0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text))


@lru_cache(maxsize=4096)
def parse_number(text: str) -> Fraction:
    """Return the exact value of the decimal `text`.

    Raise InputError, without a location, if it is too large or its comma is ambiguous.
    """
    number = "".join(text.split()).replace("−", "-").replace("–", "-").lower()
    if len(number) > MAX_NUMBER_LENGTH or abs(int(number.partition("e")[2] or 0)) > MAX_EXPONENT:
        raise InputError(
            "this number is too long or too large",
            f"The limits are {MAX_NUMBER_LENGTH} characters and an exponent within "
            f"{MAX_EXPONENT} of zero.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", number):
        raise InputError(
            f"the comma in {number} could mark decimals or thousands",
            f"Write {number.replace(',', '.')} or {number.replace(',', '')}.",
            code=ErrorCode.AMBIGUOUS_INPUT,
        )
    return Fraction(number.replace(",", "."))


class _InvalidTokenError(Exception):
    """Carries an InputError and its token out of the transformer, which does not know the line."""


def _parse_number_token(token: Token) -> Fraction:
    try:
        return parse_number(token.value)
    except InputError as error:
        raise _InvalidTokenError(error, token) from None


def _parse_integer_token(token: Token | None) -> int | None:
    return None if token is None else int(_parse_number_token(token))


def _get_span(first: Token, last: Token | None = None) -> tuple[int, int]:
    """Return the start offset of `first`, and the end offset of `last` or else of `first`."""
    return first.start_pos or 0, (last or first).end_pos or 0


def _unquote_token(token: Token) -> str:
    text: str = token.value
    if token.type not in ("QUOTED", "DELTA_QUOTED"):
        return text
    if text[-1] != '"':  # only straight double quotes have escape sequences
        return text[1:-1]
    prefix, _, content = text[:-1].partition('"')
    return prefix + re.sub(r'\\([\\"nr])', lambda escape: _ESCAPED_CHARACTERS[escape[1]], content)


@v_args(inline=True)
class _StatementTransformer(Transformer[Token, Any]):
    """Builds syntax nodes. Lark calls the method that has the name of each grammar rule."""

    def line(
        self, statement: StatementNode | None, comment: Token | None
    ) -> tuple[StatementNode | None, str]:
        return statement, (comment or "")[1:]

    def sensors(self, keyword: Token, names: tuple[NameNode, ...]) -> DirectiveNode:
        return DirectiveNode(keyword.type, names)

    classes = sensors

    def default(self, keyword: Token, *arguments: NameNode) -> DirectiveNode:
        return DirectiveNode(keyword.type, arguments)

    ordered = default

    def decide_at(self, keyword: Token, sample: Token) -> DirectiveNode:
        argument = NameNode(str(_parse_integer_token(sample)), *_get_span(sample))
        return DirectiveNode(keyword.type, (argument,))

    def rule(self, _if: Token, condition: tuple[ComparisonNode, ...], *votes: VoteNode) -> RuleNode:
        return RuleNode(condition, votes)

    def alarm(
        self, _alarm: Token, _if: Token, condition: tuple[ComparisonNode, ...], name: NameNode
    ) -> RuleNode:
        return RuleNode(condition, alarm=name.text)

    def names(self, *names: NameNode) -> tuple[NameNode, ...]:
        return names

    def name(self, token: Token) -> NameNode:
        return NameNode(_unquote_token(token), *_get_span(token))

    def vote(self, label: NameNode, weight: Token | None) -> VoteNode:
        return VoteNode(label, Fraction(1) if weight is None else _parse_number_token(weight))

    def condition(self, *comparisons: ComparisonNode) -> tuple[ComparisonNode, ...]:
        return comparisons

    def comparison(self, feature: FeatureNode, operator: Token, value: Token) -> ComparisonNode:
        threshold = _parse_number_token(value) if value.type == "NUMBER" else _unquote_token(value)
        relation = RELATIONS_BY_OPERATOR[operator.value]
        return ComparisonNode(feature, relation, threshold, value.end_pos or 0)

    def difference(self, left: SampleReferenceNode, right: SampleReferenceNode) -> DifferenceNode:
        return DifferenceNode(left, right)

    def mean(
        self, keyword: Token, samples: SampleReferenceNode, bracket: Token
    ) -> SampleReferenceNode:
        start, end = _get_span(keyword, bracket)
        return samples._replace(start=start, end=end, is_mean=True)

    def suffixed_samples(self, name: Token, last: Token | None) -> SampleReferenceNode:
        return SampleReferenceNode(
            _unquote_token(name), None, _parse_integer_token(last), *_get_span(name, last)
        )

    def indexed_samples(
        self, name: Token, first: Token, last: Token | None, bracket: Token
    ) -> SampleReferenceNode:
        return SampleReferenceNode(
            _unquote_token(name),
            _parse_integer_token(first),
            _parse_integer_token(last),
            *_get_span(name, bracket),
        )


@cache
def _create_parser() -> Lark:
    grammar = files("patterncc.grammars").joinpath("rules.lark").read_text(encoding="utf-8")
    return Lark(
        grammar, parser="lalr", start=["line", "condition"], transformer=_StatementTransformer()
    )


def _parse_text(line: SourceLine, text: str, start_symbol: str) -> Any:
    """Parse `text` as `start_symbol`. Errors are located in `line`."""
    try:
        return _create_parser().parse(text, start_symbol)
    except _InvalidTokenError as wrapper:
        input_error, token = wrapper.args
        raise input_error.with_location(line.get_location(*_get_span(token))) from None
    except UnexpectedInput as error:
        is_end_of_text = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        offset = len(text.rstrip()) if is_end_of_text else error.pos_in_stream or 0
        match = re.match(r"\w+|\S|", text[offset:])
        word = match[0] if match else ""
        prefix = text[:offset]
        expected_terminals = _find_expected_terminals(prefix, start_symbol)
        message, hint = describe_syntax_error(prefix, word, expected_terminals)
        location = line.get_location(offset, offset + len(word))
        raise InputError(message, hint, location, code=ErrorCode.SYNTAX) from None


def _find_expected_terminals(prefix: str, start_symbol: str) -> set[str]:
    """Return the terminals that the grammar allows after the valid text `prefix`."""
    parser = _create_parser().parse_interactive(prefix, start_symbol)
    parser.exhaust_lexer()
    return set(parser.accepts())  # type: ignore[no-untyped-call]
