"""Converts a listing's forward jumps and FOR loops to nested blocks.

A JMP sets a flag, and every statement before its JME is guarded by that flag.
"""

from dataclasses import dataclass, field

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.lg.dialects import ListingDialect
from patterncc.simulator.machine_ir import (
    AssignStatement,
    Block,
    CodeLine,
    Expression,
    MemoryCell,
    NotExpression,
    Statement,
    build_if,
)


@dataclass
class _PendingJump:
    taken_flag: MemoryCell  # on from a JMP that is taken until its JME
    start_index: int  # of the first skipped statement in `_NestingLevel.statements`
    line: CodeLine


@dataclass
class _NestingLevel:
    """The program, or the body of one loop."""

    iteration_count: int = 1
    line: CodeLine | None = None
    statements: list[Statement] = field(default_factory=list)
    pending_statements: list[Statement] = field(default_factory=list)  # since the last JMP or JME
    pending_jumps: dict[int, _PendingJump] = field(default_factory=dict)  # by label, until its JME


class ControlFlowBuilder:
    def __init__(self, dialect: ListingDialect, allocator: machine_ir.CellAllocator) -> None:
        self.dialect = dialect
        self.allocator = allocator
        self._levels = [_NestingLevel()]
        self._label_lines: dict[int, CodeLine] = {}  # label 0 may be used more than once

    def add_statements(self, *statements: Statement) -> None:
        self._levels[-1].pending_statements += statements

    def add_jump(self, label: int, condition: Expression, line: CodeLine) -> None:
        level = self._levels[-1]
        if label and label in self._label_lines:
            raise line.create_error(f"this jumps back to line {self._label_lines[label].number}")
        if label in level.pending_jumps:
            taken_flag = level.pending_jumps[label].taken_flag
        else:
            taken_flag = self.allocator.allocate_variable(f"jump {label}", machine_ir.BOOL)
        self.add_statements(AssignStatement(taken_flag, condition, line))
        self._flush_pending_statements(line)
        level.pending_jumps.setdefault(label, _PendingJump(taken_flag, len(level.statements), line))

    def add_label(self, label: int, line: CodeLine) -> None:
        level = self._levels[-1]
        if label and label in self._label_lines:
            raise line.create_error(
                f"jump number {label} also ends on line {self._label_lines[label].number}"
            )
        if label not in level.pending_jumps:
            raise line.create_error("no JMP in the same loop comes here")
        self._label_lines[label] = line
        self._flush_pending_statements(line)
        is_innermost = label == next(reversed(level.pending_jumps))
        jump = level.pending_jumps.pop(label)
        if is_innermost and len(level.statements) > jump.start_index + 1:
            # One enclosing condition skips all the statements faster than their separate guards.
            skipped_statements = level.statements[jump.start_index :]
            guard = build_if(NotExpression(jump.taken_flag), skipped_statements, jump.line)
            level.statements[jump.start_index :] = [guard]
        level.statements.append(AssignStatement(jump.taken_flag, 0, line))

    def begin_loop(self, iteration_count: int, line: CodeLine) -> None:
        if len(self._levels) > self.dialect.max_loop_depth:
            raise line.create_error(f"FOR loops nest deeper than {self.dialect.max_loop_depth}")
        self._levels.append(_NestingLevel(iteration_count, line))

    def add_break(self, condition: Expression, line: CodeLine) -> None:
        if len(self._levels) == 1:
            raise line.create_error("BREAK is outside any FOR loop")
        self.add_statements(build_if(condition, [machine_ir.BreakStatement(line)], line))

    def end_loop(self, line: CodeLine) -> None:
        if len(self._levels) == 1:
            raise line.create_error("NEXT has no FOR")
        body = self._finish_level(line)
        level = self._levels.pop()
        loop = machine_ir.LoopStatement(level.iteration_count, body, level.line or line)
        self.add_statements(loop)

    def build_block(self, last_line: CodeLine) -> Block:
        """Return the program's statements. Raise CheckError if a FOR or a JMP is still open."""
        if loop_line := self._levels[-1].line:
            raise loop_line.create_error("FOR has no NEXT")
        return self._finish_level(last_line)

    def _finish_level(self, line: CodeLine) -> Block:
        for jump in self._levels[-1].pending_jumps.values():
            raise jump.line.create_error("JMP has no JME after it in the same loop")
        self._flush_pending_statements(line)
        return tuple(self._levels[-1].statements)

    def _flush_pending_statements(self, line: CodeLine) -> None:
        """Move the pending statements to the level's body, guarded by the pending jumps."""
        level = self._levels[-1]
        if level.pending_jumps and level.pending_statements:
            taken_flags = tuple(jump.taken_flag for jump in level.pending_jumps.values())
            is_reached = NotExpression(machine_ir.LogicExpression("or", taken_flags))
            level.statements.append(build_if(is_reached, level.pending_statements, line))
        else:
            level.statements += level.pending_statements
        level.pending_statements = []
