"""Instruments a program, so that a concrete run reports its loop states and its indices.

A probe is a TrapStatement on a line of `_PROBE_FILE`, which `ProbeLog` records in place of a fault.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import Block, CodeLine, MachineProgram, Statement
from patterncc.verify.equivalence.traversal import walk_value

type StateRow = tuple[int, ...]
_PROBE_FILE = "<probe>"
_DENSE_ITERATIONS = 9  # the first iterations of a loop, which are all sampled
_SPARSE_INTERVAL = 16  # after those, one iteration in this many is sampled
_ENTER = "enter loop"
_ITERATE = "iterate loop"
_EXIT = "exit loop"
_INDEX = "index"


class ProbeLog(dict[CodeLine, str]):
    """Replaces the `traps` of the machine that runs an instrumented program on `memory`."""

    def __init__(self, memory: list[int], read_row: Callable[[list[int]], StateRow]) -> None:
        super().__init__()
        self._memory = memory
        self._read_row = read_row
        self.is_recording_loops = False
        self.scan_number = 0
        # By cut point and enclosing iterations: the state at each head, and at the exit.
        self.loop_states: dict[tuple[int, ...], list[StateRow | None]] = {}
        self.addresses: dict[int, set[int]] = {}  # the cells reached, by the `id` of an IndexedCell
        self._open_loops: list[list[StateRow | None]] = []

    def setdefault(self, line: CodeLine, message: str = "") -> str:
        if line.file != _PROBE_FILE:
            return super().setdefault(line, message)
        if message == _INDEX:
            self.addresses.setdefault(line.number, set()).add(self._memory[-1])
        elif self.is_recording_loops and message == _ENTER:
            rows = self.loop_states[line.number, *map(len, self._open_loops)] = []
            self._open_loops.append(rows)
        elif self.is_recording_loops:
            rows = self._open_loops.pop() if message == _EXIT else self._open_loops[-1]
            is_sampled = rows and (
                message == _EXIT
                or len(rows) <= _DENSE_ITERATIONS
                or (len(rows) + self.scan_number) % _SPARSE_INTERVAL == 0
            )
            rows.append(self._read_row(self._memory) if is_sampled else None)
        return message


def insert_probes(program: MachineProgram, cuts: Mapping[int, int]) -> MachineProgram:
    """Probe each loop whose `id` is in `cuts`, and each indexed access of a listing."""
    address_cell = machine_ir.MemoryCell(program.cell_count)

    def probe_index(statement: machine_ir.AssignStatement) -> Iterator[Statement]:
        for part in (*walk_value(statement.target), *walk_value(statement.value)):
            if isinstance(part, machine_ir.IndexedCell):
                address = machine_ir.ArithmeticExpression("+", part.first_cell, part.index)
                yield machine_ir.AssignStatement(address_cell, address, statement.line)
                yield machine_ir.TrapStatement(_INDEX, CodeLine(_PROBE_FILE, id(part), ""))

    def probe_block(block: Block) -> Iterator[Statement]:
        for statement in block:
            match statement:
                case machine_ir.IfStatement(branches):
                    yield machine_ir.IfStatement(
                        tuple(
                            replace(branch, body=(*probe_block(branch.body),))
                            for branch in branches
                        )
                    )
                case machine_ir.LoopStatement(_, body) if id(statement) in cuts:
                    line = CodeLine(_PROBE_FILE, cuts[id(statement)], "")
                    yield machine_ir.TrapStatement(_ENTER, line)
                    yield replace(
                        statement,
                        body=(machine_ir.TrapStatement(_ITERATE, line), *probe_block(body)),
                    )
                    yield machine_ir.TrapStatement(_EXIT, line)
                case machine_ir.LoopStatement(_, body):
                    yield replace(statement, body=tuple(probe_block(body)))
                case machine_ir.AssignStatement() if program.step_count is not None:
                    yield from probe_index(statement)
                    yield statement
                case _:
                    yield statement

    variables = (
        *program.variables,
        machine_ir.MachineVariable("probe", program.cell_count, 1, machine_ir.DINT),
    )
    return replace(program, body=tuple(probe_block(program.body)), variables=variables)
