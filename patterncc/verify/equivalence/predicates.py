"""The predicates from which invariants are built: bounds on cells, their bits and their pairs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Any, NamedTuple

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine, Expression
from patterncc.verify.equivalence.cut_points import ProductState
from patterncc.verify.equivalence.events import MAX_SCAN_MS
from patterncc.verify.equivalence.interface import REFERENCE, PairedInterface
from patterncc.verify.equivalence.samples import StateColumn
from patterncc.verify.equivalence.terms import IntegerTerm, TermBuilder
from patterncc.verify.equivalence.traversal import list_values, walk_value

_MAX_RELATED_CELLS = 12  # a line with more is a block move


class StateQuantity(NamedTuple):
    """A `cell`, a `long` of two cells, one `bit` of a cell, or the `+` or `-` of two quantities."""

    kind: str
    operands: tuple[Any, ...]

    def compute_value(self, read_column: Callable[[StateColumn], Any]) -> Any:
        """Return its value, or an array of values if `read_column` returns arrays."""
        match self.kind:
            case "cell":
                return read_column(self.operands[0])
            case "long":
                return (read_column(self.operands[0]) & 0xFFFF) + (
                    read_column(self.operands[1]) << 16
                )
            case "bit":
                return read_column(self.operands[0]) >> self.operands[1] & 1
        left, right = (operand.compute_value(read_column) for operand in self.operands)
        return left + right if self.kind == "+" else left - right

    def build_term(self, builder: TermBuilder, state: ProductState) -> IntegerTerm:
        if self.kind in "+-":
            return builder.apply_operator(
                self.kind, *(operand.build_term(builder, state) for operand in self.operands)
            )
        terms = [state[side][cell] for side, cell in self.list_columns()]
        if self.kind == "bit":
            return builder.to_boolean(builder.apply_operator("&", terms[0], 1 << self.operands[1]))
        return builder.join_words(*terms) if self.kind == "long" else terms[0]

    def list_columns(self) -> list[StateColumn]:
        if self.kind in "+-":
            return [column for operand in self.operands for column in operand.list_columns()]
        return list(self.operands[: 2 if self.kind == "long" else 1])


class CubeLiteral(NamedTuple):
    """Whether `quantity <= constant`, or `quantity = constant`, has the value `is_positive`."""

    quantity: StateQuantity
    relation: str
    constant: int
    is_positive: bool

    def is_satisfied_by(self, value: Any) -> Any:
        comparison = value <= self.constant if self.relation == "<=" else value == self.constant
        return comparison == self.is_positive

    def build_term(self, builder: TermBuilder, state: ProductState) -> IntegerTerm:
        compare = builder.is_at_most if self.relation == "<=" else builder.is_equal
        comparison = compare(self.quantity.build_term(builder, state), self.constant)
        return comparison if self.is_positive else builder.make_not(comparison)


class InvariantVocabulary:
    """How the code of both programs uses their cells, each named by its reference partner."""

    def __init__(self, interface: PairedInterface, extra_constants: Iterable[int]) -> None:
        self._partners = interface.partner_cells
        self.low_words: set[StateColumn] = set()  # of 32-bit numbers
        self.bit_sets: set[StateColumn] = set()  # operands of bitwise operators
        self.comparisons: dict[StateColumn, set[tuple[str, int]]] = defaultdict(set)
        self.related_pairs: set[frozenset[StateColumn]] = set()  # pairs of cells that share a line
        constants = {*extra_constants, MAX_SCAN_MS, 2 * MAX_SCAN_MS, machine_ir.INT.high}
        for side, program in enumerate(interface.programs):
            columns_by_line: dict[CodeLine, set[StateColumn]] = defaultdict(set)
            for line, value in list_values(program.body):
                parts = list(walk_value(value))
                columns_by_line[line].update(self._list_columns(side, parts))
                constants.update(part for part in parts if isinstance(part, int))
                for part in parts:
                    self._record_expression(side, part)
            for columns in columns_by_line.values():
                if len(columns) <= _MAX_RELATED_CELLS:
                    self.related_pairs.update(map(frozenset, combinations(columns, 2)))
        self.constants = sorted(constants)

    def normalize_column(self, column: StateColumn) -> StateColumn:
        side, cell = column
        if side == REFERENCE or cell < 0:
            return REFERENCE, cell
        return (REFERENCE, self._partners[cell]) if cell in self._partners else column

    def _list_columns(self, side: int, parts: Iterable[Expression]) -> list[StateColumn]:
        return [
            self.normalize_column((side, part.number))
            for part in parts
            if isinstance(part, machine_ir.MemoryCell)
        ]

    def _record_expression(self, side: int, part: Expression) -> None:
        match part:
            case machine_ir.ArithmeticExpression("&" | "|" | "^"):
                self.bit_sets.update(self._list_columns(side, walk_value(part)))
            case machine_ir.ArithmeticExpression("+") if 2**16 in (parts := list(walk_value(part))):
                cells = sorted(
                    operand_part.number
                    for operand_part in parts
                    if isinstance(operand_part, machine_ir.MemoryCell)
                )
                if len(cells) == 2 and cells[1] == cells[0] + 1:
                    self.low_words.add(self.normalize_column((side, cells[0])))
            case machine_ir.CompareExpression(relation, operand, int(constant)):
                for column in self._list_columns(side, walk_value(operand)):
                    self.comparisons[column].add((relation, constant))
