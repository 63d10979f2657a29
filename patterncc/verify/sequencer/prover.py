"""Proves the sequencer by induction over scans.

Three scans are run symbolically: any scan of a running PLC, the first scan after a power cut, and
the first scan after memory loss. Each starts from any state that satisfies the invariants, and
must restore them and meet every claim. So they hold after any sequence of such scans.
"""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum

from patterncc.abi.register_map import MAX_AGE
from patterncc.ir.alarms import FLAGS_PER_WORD, get_driven_outputs
from patterncc.ir.recipe import MAX_SECONDS
from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import IntegerRange
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.context import VerificationContext
from patterncc.verify.plc import Plc
from patterncc.verify.sequencer.copies import CellCopy, find_cell_copies
from patterncc.verify.sequencer.draining import DrainSpecification, VesselState
from patterncc.verify.sequencer.machine import AbstractMachine, AssumedCopy
from patterncc.verify.sequencer.outputs import list_output_claims, list_output_invariants
from patterncc.verify.sequencer.scan import (
    Claim,
    ScanTransition,
    is_less,
    is_within,
    make_implication,
)
from patterncc.verify.sequencer.solving import ClaimSolver
from patterncc.verify.sequencer.state import SequencerState, StateMap, read_cells, split_value
from patterncc.verify.sequencer.timing import list_timing_claims, list_timing_invariants
from patterncc.verify.symbolic.solver import PROOF_TIMEOUT, Deadline, SolverUnknownError
from patterncc.verify.symbolic.terms import SymbolicInt, add_terms, is_equal, make_and

SEQUENCER_PROOF_ASSUMPTIONS = (
    "the PLC's instructions do what patterncc's simulator does",
    "the heartbeat has a period of 1 s; its drift is tested",
    "the presets in use are within the plant's limits, which `upload` and the PLC both check",
    "a power cut falls between two scans, and retained memory is then whole or cleared",
    "no other program writes to the program's memory, or to an output that it drives",
)
_SCAN_MILLISECONDS = IntegerRange(0, 500)


class ScanStartKind(Enum):
    RUNNING = "in a running PLC"
    POWER_CUT = "after a power cut"
    MEMORY_LOSS = "after memory loss"


def prove_sequencer(
    context: VerificationContext,
    symbols: Mapping[str, str],
    timeout: float = PROOF_TIMEOUT,
    progress: Progress = ignore_progress,
) -> list[str]:
    """Return the assumptions under which the sequencer of `context` is proven.

    `symbols` gives the address of each variable. Raise SolverUnknownError with the first claim
    that could not be shown within `timeout` seconds.
    """
    progress(f"{context.artifacts.manifest_path.stem}: proving the sequencer", 0, 0)
    prover = _SequencerProver(context, symbols, Deadline(timeout))
    for start in ScanStartKind:
        prover.prove_scan(start)
    return list(SEQUENCER_PROOF_ASSUMPTIONS)


class _SequencerProver:
    def __init__(
        self, context: VerificationContext, symbols: Mapping[str, str], deadline: Deadline
    ) -> None:
        self.program = context.lifted_program.program
        self.deadline = deadline
        self.plc = Plc(context.artifacts, self.program)
        self.state_map = state_map = StateMap(context, self.plc, symbols)
        self.plant = state_map.plant
        self.recipe = state_map.recipe
        # Any alarm may be raised at any time, so the rules' votes stay out of the formulas.
        verdict_cells = {*state_map.get_word_cells("verdict")} if "verdict" in symbols else set()
        self.machine = AbstractMachine(self.program, deadline, havoc_cells=verdict_cells)
        self.drains = [
            DrainSpecification(
                self.plant, self.recipe, loop, state_map.get_time_limits(loop, loop.drain)
            )
            for loop in self.recipe.loops
            if loop.drain
        ]
        self.power_up_memory = self.plc.memory.copy()
        self.plc.scan()
        # The first-scan flag is constant after one scan.
        self.constants = {cell: self.plc.memory[cell] for cell in self.program.initial_values}
        self.flag_cells = [
            *self.plc.get_internal_cells("latched"),
            *self.plc.get_internal_cells("acknowledged"),
        ]
        self.bounded_cells = dict(self._list_bounded_cells())
        self.persistent_cells = state_map.list_persistent_cells()
        self.copies: list[CellCopy] = []
        self._infer_invariants()

    def _infer_invariants(self) -> None:
        """Find the edge detector's copy of the heartbeat, and any retained copy of the state."""
        machine = self.machine
        retained_cells = self.program.retained_cells
        self._run_arbitrary_scan()
        copies = []
        if not retained_cells.issuperset(self.persistent_cells):
            for cell, value in enumerate(self.plc.memory):  # what only the first scan writes
                if value and cell not in machine.old_values and cell != machine_ir.ELAPSED.number:
                    self.constants[cell] = value
            self._run_arbitrary_scan()
            copies = find_cell_copies(machine.memory, self.persistent_cells, retained_cells)
        heartbeat_cell = self.state_map.get_word_cells("heartbeat")[0]
        self.copies = copies + [
            CellCopy(cell, heartbeat_cell, 1, 0)
            for cell in machine.old_values
            if cell != heartbeat_cell and machine.memory[cell] is machine.memory[heartbeat_cell]
        ]

    def _run_arbitrary_scan(self) -> None:
        self._set_arbitrary_state()
        self.machine.scan(self.machine.create_unknown(_SCAN_MILLISECONDS))

    def prove_scan(self, start: ScanStartKind) -> None:
        """Prove that a scan of the kind `start` meets the claims and restores the invariants."""
        machine = self.machine
        state_map = self.state_map
        self._set_arbitrary_state()
        vessels = [
            VesselState(
                machine.create_unknown(machine_ir.BOOL), machine.create_unknown(machine_ir.DINT)
            )
            for _ in self.drains
        ]
        premises = [
            claim.condition
            for claim in self._list_invariants(state_map.read_state(machine), vessels)
        ]
        retained_cells = (
            self.program.retained_cells if start is ScanStartKind.POWER_CUT else frozenset()
        )
        persistent_cells = self.persistent_cells if start is ScanStartKind.POWER_CUT else []
        is_power_up = start is not ScanStartKind.RUNNING
        if is_power_up:
            self._clear_cells(
                set(range(self.program.cell_count)).difference(retained_cells, persistent_cells)
            )
        self._set_arbitrary_inputs(start)
        before = state_map.read_state(machine)
        self._clear_cells(
            set(persistent_cells) - retained_cells
        )  # the first scan must restore these
        machine.scan(machine.create_unknown(_SCAN_MILLISECONDS))
        after = state_map.read_state(machine)
        scan = ScanTransition(self.plant, self.recipe, before, after, is_power_up)
        premises += [
            make_implication(vessel.is_wet, is_less(before.age, MAX_AGE)) for vessel in vessels
        ]
        solver = ClaimSolver(premises, self.deadline)
        if not solver.are_premises_satisfiable():
            raise SolverUnknownError(
                f"the sequencer's invariants exclude every state {start.value}"
            )
        for claim in self._list_claims(scan, vessels):
            if not solver.is_implied(claim.condition):
                raise SolverUnknownError(
                    f"{start.value}, it could not be shown that {claim.description}"
                )

    def _list_claims(
        self, scan: ScanTransition, old_vessels: Iterable[VesselState]
    ) -> Iterator[Claim]:
        pairs = zip(self.drains, old_vessels, strict=True)
        vessels = [drain.update_vessel(vessel, scan) for drain, vessel in pairs]
        yield from list_output_claims(scan)
        yield from list_timing_claims(scan)
        for drain, vessel in zip(self.drains, vessels, strict=True):
            yield from drain.list_claims(scan, vessel)
        yield from self._list_invariants(scan.after, vessels)

    def _list_invariants(
        self, state: SequencerState, vessels: Iterable[VesselState]
    ) -> Iterator[Claim]:
        machine = self.machine
        yield from list_timing_invariants(state, self.state_map)
        yield from list_output_invariants(state, self.plant, self.recipe)
        for drain, vessel in zip(self.drains, vessels, strict=True):
            yield from drain.list_invariants(state, vessel)
        are_in_range = (
            is_within(read_cells(machine, cells), limits)
            for cells, limits in self.bounded_cells.items()
        )
        yield Claim(make_and(*are_in_range), "the presets and the sample index stay in range")
        constants = (
            is_equal(machine.memory[cell], value) for cell, value in self.constants.items()
        )
        yield Claim(make_and(*constants), "what the first scan sets stays constant")
        copies = (
            is_equal(machine.memory[copy.cell], copy.compute_value(machine.memory))
            for copy in self.copies
        )
        yield Claim(make_and(*copies), "every scan saves the state and the heartbeat")

    def _list_bounded_cells(self) -> Iterator[tuple[range, IntegerRange]]:
        """Yield values that stay in a range. Starting them there keeps the formulas small."""
        state_map = self.state_map
        yield state_map.get_long_cells("age"), IntegerRange(0, MAX_AGE)
        for preset in state_map.list_presets():
            yield preset.cells, IntegerRange(min(0, preset.limits.low), max(0, preset.limits.high))
        for index, loop in enumerate(self.recipe.loops):
            yield state_map.get_long_cells("step_ends", index), machine_ir.DINT
            yield state_map.get_long_cells("next_rounds", index), machine_ir.DINT
            for cells in state_map.get_round_cells(loop).values():
                yield cells, IntegerRange(0, MAX_SECONDS)
            if loop.drain:
                yield state_map.get_long_cells(f"drained {loop.name}"), IntegerRange(0, MAX_SECONDS)
        if self.plant.sensors and self.program.writable_cells is not None:
            # In a listing, only this bound keeps an indexed store inside the history.
            yield state_map.get_word_cells("sample"), IntegerRange(0, self.plant.sample_count)

    def _set_arbitrary_state(self) -> None:
        machine = self.machine
        machine.reset_state(
            [
                machine.create_unknown(variable.value_range)
                for variable in self.program.variables
                for _ in range(variable.size)
            ]
        )
        for cell, value in self.constants.items():
            machine.memory[cell] = value
        for cells, limits in self.bounded_cells.items():
            for cell, part in split_value(machine, cells, machine.create_unknown(limits)).items():
                machine.memory[cell] = part
        for cell in self.flag_cells:
            machine.memory[cell] = self._create_flag_word()
        for copy in self.copies:
            machine.memory[copy.cell] = copy.compute_value(machine.memory)
        # The PLC accepts a bank by copying it from `inbox`, and its presets are within limits.
        inbox_offset = (
            self.plc.get_internal_cells("inbox")[0] - self.plc.get_internal_cells("live")[0]
        )
        machine.assumed_copies = {
            cell: AssumedCopy(cell + inbox_offset, part)
            for cells, limits in self.state_map.list_presets()
            for cell, part in split_value(machine, cells, machine.create_unknown(limits)).items()
        }

    def _create_flag_word(self) -> SymbolicInt:
        """Return any 16-bit word as a sum of bits, so that masks need no bit-vector theory."""
        word: SymbolicInt = 0
        for weight in (*(2**bit for bit in range(FLAGS_PER_WORD)), machine_ir.INT.low):
            word = add_terms(word, self.machine.create_unknown(machine_ir.BOOL), weight)
        return word

    def _clear_cells(self, cells: Iterable[int]) -> None:
        """Give `cells` their values at power-up. A free-running clock may have any phase."""
        machine = self.machine
        for cell in cells:
            is_clock = cell in self.program.clock_periods
            value = machine.create_cell_value(cell) if is_clock else self.power_up_memory[cell]
            machine.memory[cell] = value

    def _set_arbitrary_inputs(self, start: ScanStartKind) -> None:
        """Give unknown values to the inputs, and to the outputs that the program does not drive."""
        machine = self.machine
        plc = self.plc
        driven_outputs = get_driven_outputs(self.plant, self.recipe) | {*self.recipe.setpoints}
        driven_cells = {self.state_map.output_cells.get(name) for name in driven_outputs}
        input_cells = [cell for cells in plc.ports.values() for cell in cells]
        for cell in (*input_cells, *self.program.input_cells):
            if cell not in driven_cells:
                machine.memory[cell] = machine.create_cell_value(cell)
        if start is ScanStartKind.RUNNING:
            command_cells = plc.get_field_elements("command")[0]
            if len(command_cells) == 1:
                machine.memory[command_cells[0]] = self._create_flag_word()
