"""Hash-consed integer terms with interval bounds. Equal computations give the identical term.

A constant is an `int`, and a boolean is a term whose bounds are 0 and 1.
"""

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import cast

from patterncc.simulator.machine_ir import IntegerRange


class TermNode:
    """`serial` increases from operands to results, so it is a topological order."""

    __slots__ = ("high", "kind", "low", "operands", "serial")

    def __init__(
        self, kind: str, operands: tuple[IntegerTerm, ...], bounds: IntegerRange, serial: int
    ) -> None:
        self.kind = kind
        self.operands = operands
        self.serial = serial
        self.low, self.high = bounds


type IntegerTerm = int | TermNode
type NodeValues = dict[TermNode, int | None]  # None is unknown
_BOOLEAN_RANGE = IntegerRange(0, 1)


def divide_toward_zero(dividend: int, divisor: int) -> int:
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


_OPERATIONS: Mapping[str, Callable[..., int]] = frozendict(
    {
        "+": operator.add,
        "-": operator.sub,
        "*": operator.mul,
        "/": divide_toward_zero,
        "//": operator.floordiv,
        "&": operator.and_,
        "|": operator.or_,
        "^": operator.xor,
        "<=": operator.le,
        "=": operator.eq,
        "not": operator.not_,
        "wrap": lambda value, low, size: (value - low) % size + low,
    }
)
# The right operand with which an operator returns its left operand. For the others it is 0.
_RIGHT_IDENTITIES = frozendict({"*": 1, "/": 1, "//": 1, "&": -1})


def get_bounds(term: IntegerTerm) -> IntegerRange:
    return IntegerRange(term, term) if isinstance(term, int) else IntegerRange(term.low, term.high)


class TermBuilder:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, TermNode] = {}
        # The results of each uninterpreted function, by their arguments.
        self.applications: dict[Hashable, dict[tuple[IntegerTerm, ...], TermNode]] = {}
        self.functions: dict[TermNode, tuple[Hashable, tuple[IntegerTerm, ...]]] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def get_variable(self, name: Hashable, bounds: IntegerRange) -> TermNode:
        key = ("variable", name, bounds)
        if (node := self._nodes.get(key)) is None:
            node = self._nodes[key] = TermNode("variable", (), bounds, len(self._nodes))
        return node

    def apply_function(
        self, name: Hashable, arguments: tuple[IntegerTerm, ...], bounds: IntegerRange
    ) -> TermNode:
        """Return a result of which only `bounds` and congruence are known."""
        result = self.get_variable((name, arguments), bounds)
        self.applications.setdefault(name, {})[arguments] = result
        self.functions[result] = name, arguments
        return result

    def _intern_node(
        self, kind: str, operands: tuple[IntegerTerm, ...], low: int, high: int
    ) -> IntegerTerm:
        if low == high:
            return low
        key = (kind, operands)
        if (node := self._nodes.get(key)) is None:
            node = self._nodes[key] = TermNode(
                kind, operands, IntegerRange(low, high), len(self._nodes)
            )
        return node

    def apply_operator(self, kind: str, left: IntegerTerm, right: IntegerTerm) -> IntegerTerm:
        """Apply an arithmetic or bitwise operator. A constant divisor must not be 0."""
        if isinstance(left, int) and isinstance(right, int):
            return _OPERATIONS[kind](left, right)
        if kind in "+*&|^" and isinstance(left, int):
            left, right = right, left
        if right == _RIGHT_IDENTITIES.get(kind, 0):
            return left
        low, high = get_bounds(left)
        right_low, right_high = get_bounds(right)
        if kind == "+":
            return self._intern_node(kind, (left, right), low + right_low, high + right_high)
        if kind == "-":
            return self._intern_node(kind, (left, right), low - right_high, high - right_low)
        if kind in "&|^":
            size = 1 << max(bound.bit_length() for bound in (low, high, right_low, right_high))
            masks = [end for start, end in ((low, high), (right_low, right_high)) if start >= 0]
            if kind == "&" and masks:
                return self._intern_node(kind, (left, right), 0, min(masks))
            return self._intern_node(kind, (left, right), 0 if len(masks) == 2 else -size, size - 1)
        if isinstance(right, TermNode):
            if kind == "*":
                corners = [
                    bound * factor for bound in (low, high) for factor in (right_low, right_high)
                ]
            else:
                corners = [low, high, -low, -high]
            return self.apply_function(
                kind, (left, right), IntegerRange(min(corners), max(corners))
            )
        results = [_OPERATIONS[kind](bound, right) for bound in (low, high)]
        return self._intern_node(kind, (left, right), min(results), max(results))

    def wrap_to_range(self, term: IntegerTerm, bounds: IntegerRange) -> IntegerTerm:
        if isinstance(term, int):
            return bounds.wrap_value(term)
        if bounds.low <= term.low and term.high <= bounds.high:
            return term
        size = bounds.high - bounds.low + 1
        if term.kind == "wrap" and cast(int, term.operands[2]) % size == 0:
            return self.wrap_to_range(term.operands[0], bounds)
        return self._intern_node("wrap", (term, bounds.low, size), *bounds)

    def is_at_most(self, left: IntegerTerm, right: IntegerTerm) -> IntegerTerm:
        low, high = get_bounds(left)
        right_low, right_high = get_bounds(right)
        if high <= right_low or left is right:
            return 1
        return 0 if low > right_high else self._intern_node("<=", (left, right), *_BOOLEAN_RANGE)

    def is_equal(self, left: IntegerTerm, right: IntegerTerm) -> IntegerTerm:
        if left == right:
            return 1
        low, high = get_bounds(left)
        right_low, right_high = get_bounds(right)
        if high < right_low or right_high < low:
            return 0
        if isinstance(right, int) and (low, high) == _BOOLEAN_RANGE:
            return left if right else self.make_not(left)
        return self._intern_node("=", (left, right), *_BOOLEAN_RANGE)

    def is_within(self, term: IntegerTerm, low: IntegerTerm, high: IntegerTerm) -> IntegerTerm:
        return self.make_and(self.is_at_most(low, term), self.is_at_most(term, high))

    def to_boolean(self, term: IntegerTerm) -> IntegerTerm:
        if isinstance(term, int):
            return int(term != 0)
        return (
            term
            if (term.low, term.high) == _BOOLEAN_RANGE
            else self.make_not(self.is_equal(term, 0))
        )

    def make_not(self, condition: IntegerTerm) -> IntegerTerm:
        if isinstance(condition, int):
            return int(not condition)
        return (
            condition.operands[0]
            if condition.kind == "not"
            else self._intern_node("not", (condition,), *_BOOLEAN_RANGE)
        )

    def make_and(self, *conditions: IntegerTerm) -> IntegerTerm:
        if 0 in conditions:
            return 0
        nodes = sorted(
            {condition for condition in conditions if isinstance(condition, TermNode)},
            key=lambda node: node.serial,
        )
        if len(nodes) <= 1:
            return nodes[0] if nodes else 1
        return self._intern_node("and", tuple(nodes), *_BOOLEAN_RANGE)

    def make_or(self, *conditions: IntegerTerm) -> IntegerTerm:
        return self.make_not(self.make_and(*map(self.make_not, conditions)))

    def make_implication(self, premise: IntegerTerm, conclusion: IntegerTerm) -> IntegerTerm:
        return self.make_or(self.make_not(premise), conclusion)

    def make_choice(
        self, condition: IntegerTerm, if_true: IntegerTerm, if_false: IntegerTerm
    ) -> IntegerTerm:
        if isinstance(condition, int):
            return if_true if condition else if_false
        if condition.kind == "not":
            return self.make_choice(condition.operands[0], if_false, if_true)
        if (
            isinstance(if_true, TermNode)
            and if_true.kind == "if"
            and if_true.operands[0] is condition
        ):
            if_true = if_true.operands[1]
        if (
            isinstance(if_false, TermNode)
            and if_false.kind == "if"
            and if_false.operands[0] is condition
        ):
            if_false = if_false.operands[2]
        if if_true == if_false:
            return if_true
        if (if_true, if_false) in ((1, 0), (0, 1)):
            return condition if if_true else self.make_not(condition)
        low, high = get_bounds(if_true)
        other_low, other_high = get_bounds(if_false)
        operands = (condition, if_true, if_false)
        return self._intern_node("if", operands, min(low, other_low), max(high, other_high))

    def join_words(self, low_word: IntegerTerm, high_word: IntegerTerm) -> IntegerTerm:
        unsigned = self.wrap_to_range(low_word, IntegerRange(0, 2**16 - 1))
        return self.apply_operator("+", unsigned, self.apply_operator("*", high_word, 2**16))


def sort_nodes(
    roots: Iterable[IntegerTerm], skipped_nodes: Mapping[TermNode, object]
) -> list[TermNode]:
    """Return the nodes at and below `roots` that are not in `skipped_nodes`, operands first."""
    pending = [root for root in roots if isinstance(root, TermNode) and root not in skipped_nodes]
    visited = set(pending)
    while pending:
        for operand in pending.pop().operands:
            if (
                isinstance(operand, TermNode)
                and operand not in visited
                and operand not in skipped_nodes
            ):
                visited.add(operand)
                pending.append(operand)
    return sorted(visited, key=lambda node: node.serial)


def _evaluate_conjunction(values: list[int | None]) -> int | None:
    if 0 in values:
        return 0
    return None if None in values else 1


class TermValuation:
    """Three-valued evaluation: a variable for which `get_variable` returns None is unknown."""

    def __init__(self, get_variable: Callable[[TermNode], int | None]) -> None:
        self._get_variable = get_variable
        self._values: NodeValues = {}

    def evaluate_term(self, term: IntegerTerm) -> int | None:
        if isinstance(term, int):
            return term
        values = self._values
        for node in sort_nodes([term], values):
            operands = [
                operand if isinstance(operand, int) else values[operand]
                for operand in node.operands
            ]
            if node.kind == "variable":
                values[node] = self._get_variable(node)
            elif node.kind == "and":
                values[node] = _evaluate_conjunction(operands)
            elif node.kind == "if" and operands[0] is not None:
                values[node] = operands[1] if operands[0] else operands[2]
            else:
                values[node] = None if None in operands else int(_OPERATIONS[node.kind](*operands))
        return values[term]

    def compute_dynamic_slice(
        self,
        roots: Iterable[IntegerTerm],
        functions: Mapping[TermNode, tuple[Hashable, tuple[IntegerTerm, ...]]],
    ) -> dict[TermNode, int]:
        """Return the nodes that decide `roots` (their dynamic slice), numbered nearest first."""
        pending = list(roots)
        visited = dict[TermNode, int]()
        for node in pending:
            if isinstance(node, int) or node in visited:
                continue
            visited[node] = len(visited)
            if node.kind == "if":
                condition = node.operands[0]
                pending += [condition, node.operands[1 if self.evaluate_term(condition) else 2]]
            elif node.kind == "and" and not self.evaluate_term(node):
                false_operands = [
                    operand for operand in node.operands if not self.evaluate_term(operand)
                ]
                visited_operands = (operand for operand in false_operands if operand in visited)
                pending.append(next(visited_operands, false_operands[0]))
            else:
                pending += functions[node][1] if node in functions else node.operands
        return visited
