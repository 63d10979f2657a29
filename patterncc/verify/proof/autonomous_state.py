"""The state that changes without any input: the clocks, the sequencer and the outputs it drives.

A cycle may begin at any time in a crop, so the proof gives these cells arbitrary values in every
scan. It also shows that they change exactly as in a program that is idle (non-interference). No
reading can then change an output, so the crop that the tests simulated represents every crop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import AssignStatement, MachineProgram, MemoryCell
from patterncc.verify.context import VerificationContext
from patterncc.verify.plc import Plc
from patterncc.verify.proof.harnesses import HarnessMemory, Violation
from patterncc.verify.symbolic.evaluation import make_clock_unknown
from patterncc.verify.symbolic.machine import SymbolicMachine
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError
from patterncc.verify.symbolic.terms import SymbolicInt, is_equal, make_and, make_not
from patterncc.verify.testing.sequencer_tester import SequencerTester, has_start_step

# A multiple of every timer's resolution, and less than the time by which a sample can be early.
TICK_MS = 100
_SETTLING_SCANS = 5  # enough for the program to check its settings
_PULSE_SEARCH_SCANS = 12  # enough for a pulse with a period of 1 s to repeat


class AutonomousState:
    """`base_memory` is the memory of `program` in the scan before a cycle starts."""

    def __init__(
        self,
        context: VerificationContext,
        plc: Plc,
        input_cells: Sequence[int],
        deadline: Deadline,
    ) -> None:
        plant, recipe = context.plant, context.recipe
        self.is_started_by_recipe = recipe is not None and has_start_step(recipe, plant)
        self.program = plc.program
        self.base_memory: list[int] = _initialize_memory(context, plc)
        # Two cells, or none: whether the harness overrides the start pulse, and its value if so.
        self._override_cells = range(0)
        if self.is_started_by_recipe:
            self.program = _add_start_override(plc.program, _find_start_pulse(plc))
            self._override_cells = range(plc.program.cell_count, plc.program.cell_count + 2)
            self.base_memory += [0] * (self.program.cell_count - plc.program.cell_count)
        self._output_cells = {
            output.name: cells[0]
            for index, output in enumerate(plant.outputs)
            if (cells := plc.ports.get(f"output.{index}"))
        }
        self._opposing_pairs = [
            (output.name, other_name) for output in plant.outputs for other_name in output.opposes
        ]
        self._idle_machine = SymbolicMachine(self.program, deadline)
        downstream_cells = _find_downstream_cells(self.program, set(input_cells))
        self._autonomous_cells = self._find_autonomous_cells(downstream_cells)
        self.cells = {*self._override_cells, *self._autonomous_cells}

    def prepare_scan(
        self, memory: list[SymbolicInt], ms: int, has_arbitrary_clocks: bool, is_starting: bool
    ) -> HarnessMemory:
        """Set up `memory` for a scan. Return the memory that an idle program would have after it.

        The result is empty if the program has no outputs.
        """
        if has_arbitrary_clocks:
            self._havoc_cells(memory, self._autonomous_cells)
        if self._override_cells:
            is_overridden_cell, forced_start_cell = self._override_cells
            memory[is_overridden_cell] = int(has_arbitrary_clocks)
            memory[forced_start_cell] = int(has_arbitrary_clocks and is_starting)
        if not self._output_cells:
            return ()
        return self._run_idle_scan(memory, self._autonomous_cells, ms)

    def list_violations(
        self, memory: HarnessMemory, idle_memory: HarnessMemory, has_no_action: SymbolicInt
    ) -> Iterator[Violation]:
        """Compare `memory` with `idle_memory` from `prepare_scan`, and check the interlocks."""
        output_cells = self._output_cells
        output_names = {cell: name for name, cell in output_cells.items()}
        if idle_memory:
            for cell in dict.fromkeys([*output_names, *self._autonomous_cells]):
                if memory[cell] != idle_memory[cell]:
                    differs = make_not(is_equal(memory[cell], idle_memory[cell]))
                    name = output_names.get(cell, "the sequencer")
                    message = f"{name} is moved by the cycle, although no action is set off"
                    yield make_and(has_no_action, differs), message
        for name, other_name in self._opposing_pairs:
            if name in output_cells and other_name in output_cells:
                are_both_on = make_and(memory[output_cells[name]], memory[output_cells[other_name]])
                yield are_both_on, f"{name} and {other_name} are on together"

    def _havoc_cells(self, memory: list[SymbolicInt], cells: Sequence[int]) -> None:
        for cell in cells:
            memory[cell] = make_clock_unknown(self.program.get_variable(cell).value_range)

    def _run_idle_scan(
        self, memory: HarnessMemory, copied_cells: Sequence[int], ms: int
    ) -> HarnessMemory:
        """Scan from `base_memory`, with the time and `copied_cells` taken from `memory`."""
        machine = self._idle_machine
        machine.reset_state(self.base_memory)
        for cell in (machine_ir.NOW.number, *copied_cells):
            machine.memory[cell] = memory[cell]
        if self._override_cells:
            machine.memory[self._override_cells[0]] = 1
        machine.scan(ms)
        return machine.memory

    def _find_autonomous_cells(self, downstream_cells: set[int]) -> list[int]:
        """Return the least set of cells such that, for any values, an idle scan changes no other.

        Changes to `downstream_cells` are ignored, except for outputs and clocks.
        """
        ignored_cells = downstream_cells - {
            *self._output_cells.values(),
            *self.program.clock_periods,
        }
        autonomous_cells: list[int] = []
        while True:
            memory: list[SymbolicInt] = [*self.base_memory]
            self._havoc_cells(memory, [machine_ir.NOW.number, *autonomous_cells])
            next_memory = self._run_idle_scan(memory, autonomous_cells, TICK_MS)
            changed_cells = {
                cell
                for cell in self._idle_machine.old_values
                if cell < len(memory) and next_memory[cell] != memory[cell]
            }
            new_cells = changed_cells - ignored_cells - {*autonomous_cells}
            if not new_cells:
                return autonomous_cells
            autonomous_cells += sorted(new_cells)


def _initialize_memory(context: VerificationContext, plc: Plc) -> list[int]:
    """Run the new `plc` up to the scan before a start, and return its memory at that point.

    If the recipe starts the cycles, `plc` also runs the scan that starts one.
    """
    readings = [sensor.midpoint_count for sensor in context.plant.sensors]
    if context.recipe is None:
        plc.initialize_plc(readings)
    else:
        tester = SequencerTester(plc, context.plant, context.recipe, readings)
        if tester.start_runs:
            return tester.start_cycle(TICK_MS)
        tester.begin_crop(load_settings=True)
    for _ in range(_SETTLING_SCANS):
        plc.scan(TICK_MS)
    return plc.memory.copy()


def _find_start_pulse(plc: Plc) -> AssignStatement:
    """Return the first assignment of a bit that is on only in the scan that began a cycle."""
    memory = plc.memory
    assignments = [
        (statement, statement.target.number)
        for statement in plc.program.body
        if isinstance(statement, AssignStatement) and type(statement.target) is MemoryCell
    ]
    candidates = [
        (statement, cell)
        for statement, cell in assignments
        if memory[cell] and plc.program.get_variable(cell).value_range == machine_ir.BOOL
    ]
    for _ in range(_PULSE_SEARCH_SCANS):
        plc.scan(TICK_MS)
        candidates = [(statement, cell) for statement, cell in candidates if not memory[cell]]
    if not candidates:
        raise SolverUnknownError("the bit by which the recipe starts a cycle was not found")
    return candidates[0][0]


def _add_start_override(program: MachineProgram, pulse: AssignStatement) -> MachineProgram:
    """Return `program` with three more bits, through which a harness can override `pulse`."""
    override = machine_ir.MachineVariable("switch", program.cell_count, 3, machine_ir.BOOL)
    is_overridden, forced_start, recipe_start = (
        MemoryCell(override.first_cell + offset) for offset in range(override.size)
    )
    unless_overridden = machine_ir.join_conditions(
        "and", recipe_start, machine_ir.NotExpression(is_overridden)
    )
    start = machine_ir.join_conditions("or", forced_start, unless_overridden)
    body: list[machine_ir.Statement] = []
    for statement in program.body:
        if statement is pulse:
            body += [replace(pulse, target=recipe_start), replace(pulse, value=start)]
        else:
            body.append(statement)
    return replace(program, body=tuple(body), variables=(*program.variables, override))


def _find_downstream_cells(program: MachineProgram, input_cells: set[int]) -> set[int]:
    """Return the cells written from the first read of `input_cells` on, after the sequencer."""

    def has_input_read(statement: machine_ir.Statement) -> bool:
        return any(cell in input_cells for cell, _ in machine_ir.iter_read_cells((statement,)))

    body = program.body
    first_index = next((index for index in range(len(body)) if has_input_read(body[index])), 0)
    return {cell for cell, _ in machine_ir.iter_written_cells(body[first_index:])}
