"""Lifts Structured Text statements. Each call of a function block is inlined."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import cast

from lark import Token

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.parsing import ParseNode
from patterncc.simulator.lifters.st.declarations import DeclarationLifter, ParsedUnit, get_children
from patterncc.simulator.lifters.st.expressions import (
    ExpressionScope,
    TypedExpression,
    coerce_to_type,
)
from patterncc.simulator.lifters.st.symbols import TYPE_RANGES, InstanceSymbol, VariableSymbol
from patterncc.simulator.machine_ir import (
    ArithmeticExpression,
    AssignStatement,
    Block,
    CodeLine,
    Expression,
    IfBranch,
    MemoryCell,
    NotExpression,
    Statement,
)
from patterncc.support.diagnostics import CheckError, ErrorCode

MAX_STATEMENTS = 2_000_000


def lift_st(units: dict[str, ParsedUnit], entry: str) -> machine_ir.MachineProgram:
    """Lift the program or function block named `entry`, to be called once in each scan."""
    unit = units.get(entry.upper())
    if unit is None or unit.node.data == "named_type":
        raise CheckError(
            f'the code has no program or function block "{entry}"',
            "Compile again.",
            code=ErrorCode.CHECK_FAILED,
        )
    declarations = DeclarationLifter(units)
    line = unit.source.get_line(cast(Token, unit.node.children[0]).line)
    try:
        instance = declarations.instantiate_unit(entry.upper())
        body = _StatementLifter(declarations).lift_body(instance)
    except RecursionError:
        raise line.create_error("this nests too deeply to be run") from None
    allocator = declarations.allocator
    return machine_ir.MachineProgram(
        body=(*body, machine_ir.build_time_update(line)),
        variables=tuple(allocator.variables),
        initial_values=allocator.initial_values,
        retained_cells=frozenset(allocator.retained_cells),
        locate_cells=partial(_locate_cells, instance, declarations.located_symbols),
        input_cells=declarations.input_cells,
    )


def _locate_cells(
    entry_instance: InstanceSymbol, located_symbols: Mapping[str, VariableSymbol], name: str
) -> range:
    """Return the cells of a `name` such as `%MW3`, `Timer.ET` or `Bank[2]`, or raise KeyError."""
    if name.startswith("%"):
        return located_symbols[name.upper()].cells
    path, _, index_text = name.upper().rstrip("]").partition("[")
    symbol: VariableSymbol | InstanceSymbol = entry_instance
    for member_name in path.split("."):
        members = symbol.members if isinstance(symbol, InstanceSymbol) else {}
        symbol = members[member_name]
    if not isinstance(symbol, VariableSymbol):
        raise KeyError(name)
    if not index_text:
        return symbol.cells
    index = int(index_text)
    if index >= (symbol.length or 0):
        raise KeyError(name)
    return symbol.cells[index : index + 1]


class _StatementLifter:
    def __init__(self, declarations: DeclarationLifter) -> None:
        self.declarations = declarations
        self._statement_count = 0

    def lift_body(self, instance: InstanceSymbol) -> Block:
        unit = self.declarations.units[instance.type]
        initial_values = self.declarations.allocator.initial_values
        scope = ExpressionScope(unit.source, instance.members, initial_values)
        return self._lift_block(get_children(unit.node)[2], scope, is_in_loop=False)

    def _lift_block(self, body: ParseNode, scope: ExpressionScope, is_in_loop: bool) -> Block:
        statements: list[Statement] = []
        for node in body.children:
            statements += self._lift_statement(node, scope, is_in_loop)
        return tuple(statements)

    def _lift_statement(
        self, node: ParseNode | Token, scope: ExpressionScope, is_in_loop: bool
    ) -> Iterator[Statement]:
        line = scope.get_line(_get_first_token(node))
        self._statement_count += 1
        if self._statement_count > MAX_STATEMENTS:
            raise line.create_error(f"the program has more than {MAX_STATEMENTS} statements")
        if isinstance(node, Token):
            if not is_in_loop:
                raise line.create_error("EXIT is outside any FOR loop")
            yield machine_ir.BreakStatement(line)
        elif node.data == "assignment":
            yield from _lift_assignment(node, scope, line)
        elif node.data == "if_statement":
            yield machine_ir.IfStatement(tuple(self._lift_branches(node, scope, is_in_loop)))
        elif node.data == "for_statement":
            yield from self._lift_loop(node, scope, line)
        else:
            yield from self._lift_call(node, scope, line)

    def _lift_branches(
        self, if_node: ParseNode, scope: ExpressionScope, is_in_loop: bool
    ) -> Iterator[IfBranch]:
        children = iter(if_node.children)  # for each branch: keyword, condition unless ELSE, body
        for keyword in cast(Iterator[Token], children):
            line = scope.get_line(keyword)
            condition: Expression = 1
            if keyword.type != "ELSE":
                condition = scope.lift_as_type(next(children), "BOOL", line)
            body = self._lift_block(cast(ParseNode, next(children)), scope, is_in_loop)
            yield IfBranch(condition, body, line)

    def _lift_loop(
        self, loop: ParseNode, scope: ExpressionScope, line: CodeLine
    ) -> Iterator[Statement]:
        name = cast(Token, loop.children[0])
        symbol = scope.resolve_name(name)
        if (
            not isinstance(symbol, VariableSymbol)
            or symbol.type not in ("INT", "DINT")
            or symbol.length
            or symbol.is_constant
        ):
            raise line.create_error(f'"{name}" cannot be a loop counter')
        first_value = scope.evaluate_constant(loop.children[1], symbol.type, line)
        last_value = scope.evaluate_constant(loop.children[2], symbol.type, line)
        if last_value <= first_value:
            raise line.create_error("a loop must run twice or more, or some compilers skip it")
        read_only_counter = symbol._replace(is_constant=True)
        body_scope = replace(scope, symbols={**scope.symbols, name.upper(): read_only_counter})
        body = self._lift_block(get_children(loop)[3], body_scope, is_in_loop=True)
        counter = MemoryCell(symbol.first_cell)
        next_value = machine_ir.WrapExpression(
            ArithmeticExpression("+", counter, 1), TYPE_RANGES[symbol.type], traps_on_overflow=True
        )
        increment = AssignStatement(counter, next_value, line)
        yield AssignStatement(counter, first_value, line)
        yield machine_ir.LoopStatement(last_value - first_value + 1, (*body, increment), line)

    def _lift_call(
        self, call: ParseNode, scope: ExpressionScope, line: CodeLine
    ) -> Iterator[Statement]:
        """Yield the input assignments, the inlined body, and the output assignments of `call`."""
        name = cast(Token, call.children[0])
        instance = scope.resolve_name(name)
        if not isinstance(instance, InstanceSymbol):
            raise line.create_error(f'"{name}" is not a function block')
        bound_members = dict(instance.members)  # an in-out is replaced by the caller's variable
        unbound_members = dict(instance.members)
        output_assignments: list[Statement] = []
        for argument in get_children(call)[1:]:
            parameter_name = cast(Token, argument.children[0])
            value_node = argument.children[1]
            argument_line = scope.get_line(parameter_name)
            parameter = unbound_members.pop(parameter_name.upper(), None)
            is_output = argument.data == "output_argument"
            sections = ("VAR_OUTPUT",) if is_output else ("VAR_INPUT", "VAR_IN_OUT")
            if not isinstance(parameter, VariableSymbol) or parameter.section not in sections:
                raise argument_line.create_error(
                    f'"{parameter_name}" is given twice, or is not in {" or ".join(sections)}'
                )
            if parameter.section == "VAR_IN_OUT":
                variable = _resolve_unindexed(value_node, scope, argument_line, for_write=True)
                _check_same_type(variable, parameter, argument_line)
                bound_members[parameter_name.upper()] = variable
            elif parameter.section == "VAR_OUTPUT":
                target = cast(ParseNode, value_node)
                output_assignments += _lift_output(target, parameter, scope, argument_line)
            else:
                yield from _lift_input(parameter, value_node, scope, argument_line)
        for member_name, member in unbound_members.items():
            if isinstance(member, VariableSymbol) and member.section == "VAR_IN_OUT":
                raise line.create_error(f"the call leaves out the in-out {member_name}")
        bound_instance = InstanceSymbol(instance.type, bound_members)
        if instance.type == "TON":
            yield _build_timer_call(bound_instance, line)
        else:
            yield from self.lift_body(bound_instance)
        yield from output_assignments


def _get_first_token(node: ParseNode | Token) -> Token:
    while not isinstance(node, Token):
        node = node.children[0]
    return node


def _lift_assignment(
    assignment: ParseNode, scope: ExpressionScope, line: CodeLine
) -> list[AssignStatement]:
    target = get_children(assignment)[0]
    value_node = assignment.children[1]
    symbol = scope.resolve_variable(target, for_write=True)
    if symbol.length and target.children[2] is None:
        return _build_array_copy(symbol, _resolve_unindexed(value_node, scope, line), line)
    value = scope.lift_as_type(value_node, symbol.type, line)
    return [AssignStatement(scope.lift_reference(target, symbol), value, line)]


def _lift_input(
    parameter: VariableSymbol, value_node: ParseNode | Token, scope: ExpressionScope, line: CodeLine
) -> list[AssignStatement]:
    if parameter.length:
        return _build_array_copy(parameter, _resolve_unindexed(value_node, scope, line), line)
    value = scope.lift_as_type(value_node, parameter.type, line)
    return [AssignStatement(MemoryCell(parameter.first_cell), value, line)]


def _lift_output(
    target: ParseNode, parameter: VariableSymbol, scope: ExpressionScope, line: CodeLine
) -> list[AssignStatement]:
    if parameter.length:
        array = _resolve_unindexed(target, scope, line, for_write=True)
        return _build_array_copy(array, parameter, line)
    symbol = scope.resolve_variable(target, for_write=True)
    output = TypedExpression(MemoryCell(parameter.first_cell), parameter.type)
    value = coerce_to_type(output, symbol.type, line)
    return [AssignStatement(scope.lift_reference(target, symbol), value, line)]


def _resolve_unindexed(
    node: ParseNode | Token, scope: ExpressionScope, line: CodeLine, for_write: bool = False
) -> VariableSymbol:
    if isinstance(node, Token) or node.data != "variable" or node.children[2] is not None:
        raise line.create_error("this must be a variable without an index")
    return scope.resolve_variable(node, for_write)


def _check_same_type(first: VariableSymbol, second: VariableSymbol, line: CodeLine) -> None:
    if (first.type, first.length) != (second.type, second.length):
        raise line.create_error("the two variables differ in type or length")


def _build_array_copy(
    target: VariableSymbol, source: VariableSymbol, line: CodeLine
) -> list[AssignStatement]:
    _check_same_type(source, target, line)
    return [
        AssignStatement(MemoryCell(target_cell), MemoryCell(source_cell), line)
        for target_cell, source_cell in zip(target.cells, source.cells, strict=True)
    ]


def _build_timer_call(timer: InstanceSymbol, line: CodeLine) -> Statement:
    """Build a call of TON. A rising IN starts it, ET stops at PT, and Q holds until IN falls."""

    def get_member_cell(name: str) -> MemoryCell:
        return MemoryCell(cast(VariableSymbol, timer.members[name]).first_cell)

    def build_branch(condition: Expression, values: dict[str, Expression]) -> IfBranch:
        body = (AssignStatement(get_member_cell(name), values[name], line) for name in values)
        return IfBranch(condition, tuple(body), line)

    preset = get_member_cell("PT")
    elapsed = ArithmeticExpression("-", machine_ir.NOW, get_member_cell("BEGAN"))
    branches = (
        build_branch(NotExpression(get_member_cell("IN")), {"RUNNING": 0, "Q": 0, "ET": 0}),
        build_branch(
            NotExpression(get_member_cell("RUNNING")), {"RUNNING": 1, "BEGAN": machine_ir.NOW}
        ),
        build_branch(get_member_cell("Q"), {}),
        build_branch(machine_ir.CompareExpression(">=", elapsed, preset), {"Q": 1, "ET": preset}),
        build_branch(1, {"ET": elapsed}),
    )
    return machine_ir.IfStatement(branches)
