"""Walks the expressions of a lifted program."""

from collections.abc import Iterator

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine, Expression


def list_values(block: machine_ir.Block) -> Iterator[tuple[CodeLine, Expression]]:
    """Yield each condition, target and assigned value in `block`, with its line."""
    for statement in machine_ir.walk_statements(block):
        if isinstance(statement, machine_ir.AssignStatement):
            yield statement.line, statement.target
            yield statement.line, statement.value
        elif isinstance(statement, machine_ir.IfStatement):
            yield from ((branch.line, branch.condition) for branch in statement.branches)


def walk_value(value: Expression) -> Iterator[Expression]:
    """Yield `value` and every expression within it."""
    pending = [value]
    while pending:
        yield (part := pending.pop())
        match part:
            case (
                machine_ir.IndexedCell(_, _, operand)
                | machine_ir.NotExpression(operand)
                | machine_ir.WrapExpression(operand)
            ):
                pending.append(operand)
            case machine_ir.ArithmeticExpression(_, left, right) | machine_ir.CompareExpression(
                _, left, right
            ):
                pending += [left, right]
            case machine_ir.LogicExpression(_, operands):
                pending += operands
