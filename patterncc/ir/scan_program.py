"""The scan program: rungs over named bits, integers and timers, executed in order in each scan.

`scan_validator` enforces the constraints that the docstrings here state.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from patterncc.ir.rules import Relation

type VariableKind = Literal["bit", "int", "long"]
type MemoryArea = Literal["words", "retained", "flags", "port", "system"]


@dataclass(frozen=True)
class Variable:
    """A bit, a 16-bit `int`, a 32-bit `long`, or an array of integers.

    Variables that are not retained are zero at power-up. A bit is written by at most one rung.
    """

    name: str
    kind: VariableKind = "bit"
    length: int | None = None  # None unless it is an array
    area: MemoryArea = "words"
    description: str = field(default="", compare=False)
    namespace: str = ""  # separates a name that the user chose from an equal built-in name
    machine: str = ""  # the name of the scope that declares it

    def __hash__(self) -> int:
        """Hash only the name, which is cached by `str`. Back ends look variables up very often."""
        return hash(self.name)

    def __getitem__(self, index: int | Variable | ArrayElement) -> ArrayElement:
        if isinstance(index, int):
            return ArrayElement(self, index)
        return ArrayElement(self, 0, index)


@dataclass(frozen=True)
class ArrayElement:
    """`array[offset + index]`. Only Move and Copy accept an element that has an `index`."""

    array: Variable
    offset: int
    index: Variable | ArrayElement | None = None


@dataclass(frozen=True)
class DoubleWord:
    """Two words of an array as one 32-bit integer, low word first.

    It can be written only by a Move of a constant.
    """

    array: Variable
    offset: int


Word = Variable | ArrayElement | DoubleWord
Operand = Word | int

FIRST_SCAN = Variable("first scan", area="system")
BLINK = Variable("blink", area="system")  # a square wave with a period of 1 s


def is_long(operand: Operand) -> bool:
    """Return whether `operand` is 32 bits wide. A constant has no width, and gives False."""
    if isinstance(operand, ArrayElement):
        return operand.array.kind == "long"
    if isinstance(operand, Variable):
        return operand.kind == "long"
    return isinstance(operand, DoubleWord)


@dataclass(frozen=True)
class Timer:
    """An on-delay timer. It is on once the rung that runs it has been true for `milliseconds`."""

    name: str
    milliseconds: int
    machine: str = ""


@dataclass(frozen=True)
class Not:
    bit: Variable | Timer


@dataclass(frozen=True)
class Compare:
    """A signed comparison of two operands of the same width."""

    left: Word
    relation: Relation
    right: Operand


@dataclass(frozen=True)
class And:
    terms: tuple[Condition, ...]


@dataclass(frozen=True)
class Or:
    terms: tuple[Condition, ...]


Condition = Variable | Timer | Not | Compare | And | Or
ALWAYS = And(())
NEVER = Or(())


def make_and(*terms: Condition) -> Condition:
    """Return the conjunction of `terms`, flattened and with constants folded."""
    flat_terms: list[Condition] = []
    for term in terms:
        flat_terms += term.terms if isinstance(term, And) else [term]
    if NEVER in flat_terms:
        return NEVER
    return flat_terms[0] if len(flat_terms) == 1 else And(tuple(flat_terms))


def make_or(*terms: Condition) -> Condition:
    """Return the disjunction of `terms`, flattened and with constants folded."""
    flat_terms: list[Condition] = []
    for term in terms:
        flat_terms += term.terms if isinstance(term, Or) else [term]
    if ALWAYS in flat_terms:
        return ALWAYS
    return flat_terms[0] if len(flat_terms) == 1 else Or(tuple(flat_terms))


def negate(condition: Condition) -> Condition:
    """Return the negation of `condition`, in which Not applies only to bits and timers."""
    match condition:
        case Not(bit):
            return bit
        case Compare(left, relation, right):
            return Compare(left, relation.opposite, right)
        case And(terms):
            return make_or(*map(negate, terms))
        case Or(terms):
            return make_and(*map(negate, terms))
    return Not(condition)


@dataclass(frozen=True)
class Coil:
    """Assigns the rung's condition to `target`. It must be the rung's first action."""

    target: Variable


@dataclass(frozen=True)
class Pulse:
    """Sets `target` for the one scan in which the rung turns true. It is alone in its rung."""

    target: Variable


@dataclass(frozen=True)
class TimerOn:
    """Runs `target` while the rung is true. It is alone in a rung that is never skipped."""

    target: Timer


@dataclass(frozen=True)
class CountPeriods:
    """Runs `timer` as TimerOn does, and keeps the number of elapsed periods in `target[0]`."""

    target: Variable  # an array of two words
    timer: Timer
    period_ms: int


@dataclass(frozen=True)
class Move:
    """Assigns `value` to `target`, and sign-extends a 16-bit value if `target` is long."""

    target: Word
    value: Operand


@dataclass(frozen=True)
class Compute:
    """Operands are as wide as `target`, except that `*` makes a long from two 16-bit values."""

    target: Word
    left: Word
    operator: Literal["+", "-", "*", "AND", "OR", "XOR"]
    right: Operand


@dataclass(frozen=True)
class Divide:
    """Writes the quotient, rounded toward zero, to `target`.

    The next word receives the remainder, which is defined only if `dividend` >= 0.
    """

    target: ArrayElement
    dividend: Word
    divisor: int


@dataclass(frozen=True)
class Copy:
    """Copies `count` consecutive elements."""

    target: ArrayElement
    source: ArrayElement
    count: int


@dataclass(frozen=True)
class FlagWord:
    """A word whose bits are variables, lowest first. None is an unused bit.

    Pack and Unpack synchronize the two on targets that cannot address the bits of a word.
    """

    word: Word
    bits: tuple[Variable | None, ...]


@dataclass(frozen=True)
class Pack:
    """Writes the word from its bits."""

    target: FlagWord


@dataclass(frozen=True)
class Unpack:
    """Writes the bits from their word."""

    target: FlagWord


@dataclass(frozen=True)
class Break:
    """Exits the innermost CountedLoop."""


Action = (
    Coil | Pulse | TimerOn | CountPeriods | Move | Compute | Divide | Copy | Pack | Unpack | Break
)


def make_increment(target: Word, amount: Operand = 1) -> Compute:
    return Compute(target, target, "+", amount)


@dataclass(frozen=True)
class Rung:
    condition: Condition
    actions: tuple[Action, ...]
    comment: str = ""
    rule_numbers: tuple[int, ...] = ()  # the rules that this rung implements


def make_rung(condition: Condition, *actions: Action, comment: str = "") -> Rung:
    return Rung(condition, actions, comment)


@dataclass(frozen=True)
class If:
    """Skips `body` unless `condition` holds. Skipped coils keep their state."""

    condition: Condition
    body: tuple[Statement, ...]
    comment: str = ""


@dataclass(frozen=True)
class CountedLoop:
    count: int  # 2 or more
    body: tuple[Statement, ...]
    comment: str = ""


Statement = Rung | If | CountedLoop


@dataclass(frozen=True)
class BlockInterface:
    """A section's parameters by name, on targets that make the section a function block."""

    inputs: Mapping[str, Word]
    outputs: Mapping[str, Word]
    arrays: Mapping[str, Variable]  # passed by reference
    # The block's history array is private, so its caller repeats these rungs to keep a copy.
    history_rungs: tuple[Rung, ...]


@dataclass(frozen=True)
class Section:
    title: str
    body: tuple[Statement, ...]
    interface: BlockInterface | None = None


def iterate_rungs(body: Iterable[Statement]) -> Iterator[Rung]:
    """Yield the rungs of `body` and of its nested blocks, in program order."""
    for statement in body:
        if isinstance(statement, Rung):
            yield statement
        else:
            yield from iterate_rungs(statement.body)


def collect_variables(*nodes: object) -> dict[Variable | Timer, None]:
    """Return the variables and timers in `nodes` as an ordered set, in order of first use."""
    variables: dict[Variable | Timer, None] = {}
    stack = list(reversed(nodes))
    while stack:
        node = stack.pop()
        if isinstance(node, Variable | Timer):
            variables[node] = None
        elif isinstance(node, tuple):
            stack += reversed(node)
        elif hasattr(node, "__dataclass_fields__"):
            stack += reversed(vars(node).values())
    return variables
