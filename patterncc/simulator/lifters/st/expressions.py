"""Lifts Structured Text expressions. There is no implicit conversion, and every overflow traps."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, cast

from lark import Token

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.parsing import ParseNode, SourceFile
from patterncc.simulator.lifters.st.symbols import TYPE_RANGES, InstanceSymbol, VariableSymbol
from patterncc.simulator.machine_ir import (
    ArithmeticExpression,
    CodeLine,
    CompareExpression,
    Expression,
    IndexedCell,
    MemoryCell,
    WrapExpression,
)

UNTYPED_INTEGER = "an integer"  # the type of a literal, until its context gives it one
_INTEGER_TYPES = ("INT", "DINT", UNTYPED_INTEGER)
_MILLISECONDS_PER_UNIT = frozendict(D=86_400_000, H=3_600_000, M=60_000, S=1000, MS=1)
_BITWISE_OPERATORS: Mapping[str, machine_ir.ArithmeticOperator] = frozendict(
    AND="&", OR="|", XOR="^"
)


class TypedExpression(NamedTuple):
    value: Expression
    type: str


def coerce_to_type(expression: TypedExpression, expected_type: str, line: CodeLine) -> Expression:
    """Return the value of `expression`, which must have `expected_type` or be a literal in it."""
    if expression.type == UNTYPED_INTEGER and expected_type in ("INT", "DINT", "WORD"):
        if TYPE_RANGES[expected_type].wrap_value(cast(int, expression.value)) != expression.value:
            raise line.create_error(f"{expression.value} does not fit in {expected_type}")
    elif expression.type != expected_type:
        raise line.create_error(f"this is {expression.type} where {expected_type} is needed")
    return expression.value


@dataclass(frozen=True)
class ExpressionScope:
    """The symbols that are visible in the body of a unit."""

    source: SourceFile
    symbols: Mapping[str, VariableSymbol | InstanceSymbol]
    initial_values: Mapping[int, int]

    def get_line(self, token: Token) -> CodeLine:
        return self.source.get_line(token.line)

    def lift_as_type(
        self, node: ParseNode | Token, expected_type: str, line: CodeLine
    ) -> Expression:
        return coerce_to_type(self.lift_expression(node), expected_type, line)

    def evaluate_constant(self, node: ParseNode | Token, expected_type: str, line: CodeLine) -> int:
        value = self.lift_as_type(node, expected_type, line)
        if not isinstance(value, int):
            raise line.create_error("this must be a constant")
        return value

    def resolve_name(self, name: Token) -> VariableSymbol | InstanceSymbol:
        if name.upper() not in self.symbols:
            raise self.get_line(name).create_error(f'"{name}" is not declared')
        return self.symbols[name.upper()]

    def resolve_variable(self, variable: ParseNode, for_write: bool = False) -> VariableSymbol:
        """Return the symbol that the node `variable` refers to, ignoring its index."""
        name, member_name, _ = cast(list[Token], variable.children)
        symbol: VariableSymbol | InstanceSymbol | None = self.resolve_name(name)
        if member_name is not None:
            members = symbol.members if isinstance(symbol, InstanceSymbol) else {}
            symbol = members.get(member_name.upper())
            sections = ("VAR_INPUT",) if for_write else ("VAR_INPUT", "VAR_OUTPUT")
            if not isinstance(symbol, VariableSymbol) or symbol.section not in sections:
                message = f'"{name}" has no {" or ".join(sections)} "{member_name}"'
                raise self.get_line(name).create_error(message)
        if not isinstance(symbol, VariableSymbol):
            raise self.get_line(name).create_error(f'"{name}" is a function block, not a value')
        if for_write and symbol.is_constant:
            raise self.get_line(name).create_error(f'"{name}" may not be written here')
        return symbol

    def lift_reference(
        self, variable: ParseNode, symbol: VariableSymbol
    ) -> MemoryCell | IndexedCell:
        """Return the cell of `symbol` that the node `variable` selects with its index, if any."""
        name = cast(Token, variable.children[0])
        index_node = variable.children[2]
        if index_node is None and symbol.length is None:
            return MemoryCell(symbol.first_cell)
        if index_node is None or symbol.length is None:
            message = f'"{name}" needs an index' if symbol.length else f'"{name}" takes no index'
            raise self.get_line(name).create_error(message)
        index, index_type = self.lift_expression(index_node)
        if index_type not in _INTEGER_TYPES:
            raise self.get_line(name).create_error(f"an index cannot be {index_type}")
        if not isinstance(index, int):
            return IndexedCell(symbol.first_cell, symbol.length, index)
        if not 0 <= index < symbol.length:
            message = f"the index {index} is outside 0 to {symbol.length - 1}"
            raise self.get_line(name).create_error(message)
        return MemoryCell(symbol.first_cell + index)

    def lift_expression(self, node: ParseNode | Token) -> TypedExpression:
        if isinstance(node, Token):
            return self._lift_literal(node)
        first_child = node.children[0]
        if node.data == "variable":
            symbol = self.resolve_variable(node)
            reference = self.lift_reference(node, symbol)
            if symbol.section == "CONSTANT" and isinstance(reference, MemoryCell):
                return TypedExpression(self.initial_values.get(reference.number, 0), symbol.type)
            return TypedExpression(reference, symbol.type)
        if node.data == "conversion":
            return self._lift_conversion(cast(Token, first_child), node.children[1])
        if node.data == "unary":
            operand = self.lift_expression(node.children[1])
            return self._lift_unary(cast(Token, first_child), operand)
        # Operands alternate with left-associative operators of one precedence level.
        result = self.lift_expression(first_child)
        operators = cast(list[Token], node.children[1::2])
        for operator, operand_node in zip(operators, node.children[2::2], strict=True):
            operand = self.lift_expression(operand_node)
            result = _lift_binary(operator.upper(), result, operand, self.get_line(operator))
        return result

    def _lift_literal(self, token: Token) -> TypedExpression:
        text = token.upper()
        if token.type in ("TRUE", "FALSE"):
            return TypedExpression(int(token.type == "TRUE"), "BOOL")
        if token.type == "DURATION":
            parts = re.findall(r"(\d+)(MS|\w)", text)
            total_ms = sum(int(amount) * _MILLISECONDS_PER_UNIT[unit] for amount, unit in parts)
            literal = TypedExpression(total_ms, UNTYPED_INTEGER)
            return TypedExpression(coerce_to_type(literal, "DINT", self.get_line(token)), "TIME")
        if token.type == "TYPED":
            type_name, _, digits = text.partition("#")
            value = coerce_to_type(_parse_integer(digits), type_name, self.get_line(token))
            return TypedExpression(value, type_name)
        return _parse_integer(text)

    def _lift_conversion(self, name: Token, argument: ParseNode | Token) -> TypedExpression:
        source_type, _, target_type = name.upper().partition("_TO_")
        if (
            source_type not in TYPE_RANGES
            or target_type not in TYPE_RANGES
            or "TIME" in (source_type, target_type)
            or source_type == target_type
        ):
            message = f'"{name}" is not a function of the portable subset'
            raise self.get_line(name).create_error(message)
        value = self.lift_as_type(argument, source_type, self.get_line(name))
        if target_type == "BOOL":
            return TypedExpression(CompareExpression("<>", value, 0), target_type)
        if source_type == "BOOL" or target_type == "DINT":
            return TypedExpression(value, target_type)
        value = WrapExpression(
            value, TYPE_RANGES[target_type], traps_on_overflow=source_type == "DINT"
        )
        return TypedExpression(value, target_type)

    def _lift_unary(self, operator: Token, operand: TypedExpression) -> TypedExpression:
        if operator == "-":
            zero = TypedExpression(0, UNTYPED_INTEGER)
            return _lift_binary("-", zero, operand, self.get_line(operator))
        if operand.type == "BOOL":
            return TypedExpression(machine_ir.NotExpression(operand.value), "BOOL")
        value = coerce_to_type(operand, "WORD", self.get_line(operator))
        return TypedExpression(ArithmeticExpression("-", machine_ir.WORD.high, value), "WORD")


def _parse_integer(digits: str) -> TypedExpression:
    value = int(digits.removeprefix("16#"), 16) if "#" in digits else int(digits)
    return TypedExpression(value, UNTYPED_INTEGER)


def _lift_binary(
    operator: str, left: TypedExpression, right: TypedExpression, line: CodeLine
) -> TypedExpression:
    if operator in ("*", "/") and left.type == "TIME" and right.type in _INTEGER_TYPES:
        right = TypedExpression(right.value, "TIME")
    elif operator in ("*", "/", "MOD") and "TIME" in (left.type, right.type):
        raise line.create_error(f"{operator} cannot take {left.type} and {right.type}")
    operand_type = right.type if left.type == UNTYPED_INTEGER else left.type
    left_value = coerce_to_type(left, operand_type, line)
    right_value = coerce_to_type(right, operand_type, line)

    if operator in ("=", "<>", "<", "<=", ">", ">="):
        relation = cast(machine_ir.ComparisonOperator, operator)
        return TypedExpression(CompareExpression(relation, left_value, right_value), "BOOL")
    result: Expression
    if operand_type == "BOOL" and operator in ("AND", "OR"):
        connective = cast(machine_ir.LogicOperator, operator.lower())
        result = machine_ir.join_conditions(connective, left_value, right_value)
    elif operand_type == "BOOL" and operator == "XOR":
        result = CompareExpression("<>", left_value, right_value)
    elif operand_type == "WORD" and operator in _BITWISE_OPERATORS:
        result = ArithmeticExpression(_BITWISE_OPERATORS[operator], left_value, right_value)
    elif operator in _BITWISE_OPERATORS or operand_type in ("BOOL", "WORD"):
        raise line.create_error(f"{operator} cannot take {operand_type}")
    elif operand_type == UNTYPED_INTEGER:
        result = _fold_literals(operator, cast(int, left_value), cast(int, right_value), line)
    else:
        arithmetic_operator = cast(machine_ir.ArithmeticOperator, operator.lower())
        exact_result = ArithmeticExpression(arithmetic_operator, left_value, right_value)
        result = WrapExpression(exact_result, TYPE_RANGES[operand_type], traps_on_overflow=True)
    return TypedExpression(result, operand_type)


def _fold_literals(operator: str, left: int, right: int, line: CodeLine) -> int:
    match operator:
        case "+":
            return left + right
        case "-":
            return left - right
        case "*":
            return left * right
    raise line.create_error(f"{operator} on two literals has no type")
