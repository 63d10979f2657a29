"""Proves that generated code gives the verdict and alarms of the rules on every cycle.

The proof is an induction over cycles, and its invariant is computed as a fixed point. Each cell
that a scan changes joins the havoc set, whose cells start a cycle with arbitrary values. The cycle
is executed again until no other cell changes. Its start states then include every state that it can
leave, at its end or after any earlier scan.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from patterncc.ir.rules import RuleSet
from patterncc.simulator.machine import Machine
from patterncc.simulator.machine_ir import MILLISECONDS, NOW
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.context import VerificationContext, has_output_action
from patterncc.verify.proof.harnesses import (
    Checkpoint,
    DetectorHarness,
    Harness,
    InputProvider,
    ScanRunner,
)
from patterncc.verify.proof.program_harness import ProgramHarness
from patterncc.verify.proof.symbolic_run import (
    ALL_BITS,
    SymbolicRun,
    generate_checkpoints,
    get_changed_bits,
    havoc_cells,
)
from patterncc.verify.symbolic.evaluation import VerificationCondition, make_clock_unknown
from patterncc.verify.symbolic.machine import SymbolicMachine
from patterncc.verify.symbolic.solver import (
    PROOF_TIMEOUT,
    Deadline,
    Solution,
    SolverUnknownError,
    find_solution,
    is_refuted_by_abstraction,
)
from patterncc.verify.symbolic.terms import SymbolicInt, Term, add_terms, make_and, make_or

RULE_PROOF_ASSUMPTIONS = (
    "the PLC's instructions do what patterncc's simulator does",
    "scans fall on each sample's instant and between them; other timings are tested",
    "for verdicts and alarms: no power cut, upload, Modbus command or new crop comes",
    "the program's memory was clear when it was loaded, and no other program writes to it",
)
_NO_ACTION_ASSUMPTION = "for verdicts and alarms: no stop or boost has been set off before"
_FIRST_BATCH_SIZE = 16  # the number of verification conditions in the first solver query
_RANDOM_CYCLE_COUNT = 30  # tried when the proof is undecided, to get a concrete counterexample
_EARLY_INTERRUPTION_SCANS = 3
_COUNTEREXAMPLE_DESCRIPTION = "found by the proof"


def prove_rules(
    context: VerificationContext,
    timeout: float = PROOF_TIMEOUT,
    progress: Progress = ignore_progress,
) -> list[str]:
    """Prove the rules of `context` within `timeout` seconds, and return the assumptions.

    Raise CounterexampleError with a cycle that fails on the concrete machine. Raise
    SolverUnknownError if there is neither such a cycle nor a proof.
    """
    assert context.rules is not None
    deadline = Deadline(timeout)
    for harness in _create_harnesses(context, deadline):
        progress(f"{context.artifacts.manifest_path.stem}: proving {harness.name}", 0, 0)
        _RuleProver(harness, context.rules, deadline).run_proof()
    assumptions = list(RULE_PROOF_ASSUMPTIONS)
    if any(map(has_output_action, context.alarms)):
        assumptions.append(_NO_ACTION_ASSUMPTION)
    return assumptions


def _create_harnesses(context: VerificationContext, deadline: Deadline) -> Iterator[Harness]:
    if context.lifted_program.detector:
        yield DetectorHarness(context, context.lifted_program.detector)
    yield ProgramHarness(context, deadline)


class _SatisfiedCondition(NamedTuple):
    """A verification condition that can fail, and the inputs with which it does."""

    condition: VerificationCondition
    solution: Solution


class _RuleProver:
    def __init__(self, harness: Harness, rules: RuleSet, deadline: Deadline) -> None:
        self.harness = harness
        self.rules = rules
        self.deadline = deadline
        self.program = harness.machine.program
        self.base_memory = harness.machine.memory.copy()
        self.machine = SymbolicMachine(self.program, deadline)
        self.havoc_set: set[int] = set()
        self._start_copy_cells: set[int] = set()  # copies of the start input after the last scan

    def run_proof(self) -> None:
        try:
            self._run_induction()
        except SolverUnknownError:
            self._replay_random_cycles()
            raise

    def _replay_random_cycles(self) -> None:
        rng = random.Random(0)
        run = SymbolicRun(self.harness, self.rules, has_valid_readings=False)
        for _ in range(_RANDOM_CYCLE_COUNT):
            machine = self._create_concrete_machine()
            run.replay_solution(machine, run.generate_random_solution(rng), "random readings")

    def _run_induction(self) -> None:
        """Check cycles with and without a sensor fault until neither extends the havoc set."""
        # These two runs, from a new PLC and with no alarm latched, are fast and find most cells.
        self._check_run(SymbolicRun(self.harness, self.rules, has_valid_readings=True), set())
        self._check_run(
            SymbolicRun(self.harness, self.rules, has_valid_readings=False),
            self.havoc_set - {*self.harness.flag_word_masks},
        )
        pending_cases = [False, True]
        while pending_cases:
            has_valid_readings = pending_cases.pop()
            old_cell_count = len(self.havoc_set)
            self._check_run(
                SymbolicRun(
                    self.harness, self.rules, has_valid_readings, has_arbitrary_clocks=True
                ),
                self.havoc_set,
            )
            if len(self.havoc_set) > old_cell_count:
                pending_cases = [has_valid_readings, not has_valid_readings]

    def _check_run(self, run: SymbolicRun, arbitrary_cells: set[int]) -> None:
        """Prove `run` from any values of `arbitrary_cells`, or raise as `prove_rules` does."""
        if run.precondition == 0:  # no sensor can be faulty
            return
        start_memory = havoc_cells(
            self.harness, self.base_memory, dict.fromkeys(arbitrary_cells, ALL_BITS)
        )
        is_start_concrete = not (arbitrary_cells or run.input_provider.has_arbitrary_clocks)
        execution_error = self._execute_cycle(run, start_memory)
        failure = self._find_failure(self.machine.verification_conditions)
        if failure is None:
            if execution_error is not None:
                raise execution_error
            return
        if is_start_concrete:
            self._replay_failure(run, failure)
        else:
            self._search_counterexample(run.has_valid_readings)
        raise execution_error or SolverUnknownError(_describe_unconfirmed(failure.condition))

    def _execute_cycle(
        self, run: SymbolicRun, start_memory: Sequence[SymbolicInt]
    ) -> SolverUnknownError | None:
        """Execute `run` symbolically from `start_memory`, and extend the havoc set.

        The verification conditions are left in `machine`. An error that stopped the execution is
        returned instead of raised, since those conditions may still give a counterexample.
        """
        machine = self.machine
        machine.reset_state(start_memory, run.precondition)
        try:
            for checkpoint in generate_checkpoints(self.harness, machine, run.input_provider):
                run.assert_checkpoint(machine, checkpoint)
                conditions = machine.verification_conditions
                if conditions and conditions[-1].failure_condition == machine.path_condition:
                    return None  # the failure occurs for all inputs
                machine.assume_condition(checkpoint.has_no_action)
                if machine.path_condition == 0:
                    return None
                self._havoc_changed_cells(checkpoint)
            if run.input_provider.has_arbitrary_clocks:
                self._execute_idle_scans(run)
        except SolverUnknownError as error:
            return error
        return None

    def _havoc_changed_cells(self, checkpoint: Checkpoint) -> dict[int, SymbolicInt]:
        """Add the cells that differ from `base_memory` to the havoc set, if a cycle can start.

        Return the old value of each cell, other than a clock, written since the last such call.
        """
        if not checkpoint.can_restart:
            return {}
        memory, base_memory = self.machine.memory, self.base_memory
        old_values = self.machine.old_values
        if checkpoint.has_no_action != 1:
            self._clear_action_bits(old_values.keys() - self.havoc_set)
        self.machine.old_values = {}
        candidate_cells = {*old_values, *self._start_copy_cells} - self.harness.clock_cells
        cells = {cell for cell in candidate_cells if cell < len(base_memory)}
        # The start input is off in the scan before a start, and so is a copy of it.
        start_term = None if isinstance(checkpoint.start_level, int) else checkpoint.start_level
        self._start_copy_cells = {
            cell for cell in cells if memory[cell] is start_term and not base_memory[cell]
        }
        self.havoc_set.update(
            cell for cell in cells - self._start_copy_cells if memory[cell] != base_memory[cell]
        )
        return {cell: old_values[cell] for cell in cells & old_values.keys()}

    def _clear_action_bits(self, cells: Iterable[int]) -> None:
        """Clear each bit of `cells` that is on only if a stop or a boost was triggered.

        The path condition excludes that, but the normal form of the terms does not always show it.
        """
        machine = self.machine
        for cell in cells:
            value = machine.memory[cell]
            is_unknown_bit = isinstance(value, Term) and value.is_boolean
            if is_unknown_bit and is_refuted_by_abstraction(
                make_and(machine.path_condition, value), self.deadline
            ):
                machine.memory[cell] = 0

    def _execute_idle_scans(self, run: SymbolicRun) -> None:
        """Assert that the outputs persist through any number of idle scans, after any delay.

        This is the same fixed point as for cycles, over the bits that an idle scan changes.
        """
        machine, harness = self.machine, self.harness
        changed_masks: dict[int, int] = {}  # by cell
        end_time = machine.memory[NOW.number]
        while True:
            machine.memory[:] = havoc_cells(harness, machine.memory, changed_masks)
            machine.memory[NOW.number] = add_terms(end_time, make_clock_unknown(MILLISECONDS))
            checkpoint = harness.run_idle_scan(
                machine, run.input_provider, release_start=True, is_discontinuous=True
            )
            run.assert_checkpoint(machine, checkpoint)
            machine.assume_condition(checkpoint.has_no_action)
            previous_masks = changed_masks.copy()
            for cell, old_value in self._havoc_changed_cells(checkpoint).items():
                if (new_value := machine.memory[cell]) != old_value:
                    mask = get_changed_bits(harness, cell, old_value, new_value)
                    changed_masks[cell] = changed_masks.get(cell, 0) | mask
            if changed_masks == previous_masks:
                return

    def _find_failure(
        self, conditions: Sequence[VerificationCondition]
    ) -> _SatisfiedCondition | None:
        """Return one of `conditions` that is satisfiable, or None if it is proven that none is.

        The early conditions are the simplest, so they are solved first, in batches that grow.
        """
        by_term = {condition.failure_condition: condition for condition in reversed(conditions)}
        distinct_conditions = list(reversed(by_term.values()))
        start = 0
        while batch := distinct_conditions[start : 4 * start + _FIRST_BATCH_SIZE]:
            any_failure = make_or(*(condition.failure_condition for condition in batch))
            if find_solution(any_failure, self.deadline) is not None:
                for condition in batch:
                    solution = find_solution(condition.failure_condition, self.deadline)
                    if solution is not None:
                        return _SatisfiedCondition(condition, solution)
            start += len(batch)
        return None

    def _search_counterexample(self, has_valid_readings: bool) -> None:
        """Raise CounterexampleError if a cycle fails on a new PLC, or after one earlier cycle."""
        harness, machine = self.harness, self.machine
        run = SymbolicRun(harness, self.rules, has_valid_readings)
        self._execute_cycle(run, self.base_memory)
        if failure := self._find_failure(machine.verification_conditions):
            self._replay_failure(run, failure)
        if not harness.can_repeat_cycle:
            return
        for had_valid_readings, scan_limit in self._list_earlier_cycles():
            earlier_run = SymbolicRun(harness, self.rules, had_valid_readings, "earlier")
            machine.reset_state(self.base_memory, earlier_run.precondition)
            _run_earlier_cycle(harness, machine, earlier_run.input_provider, scan_limit)
            earlier_path = machine.path_condition
            run = SymbolicRun(harness, self.rules, has_valid_readings)
            self._execute_cycle(run, machine.memory.copy())
            conditions = [
                condition._replace(
                    failure_condition=make_and(earlier_path, condition.failure_condition)
                )
                for condition in machine.verification_conditions
            ]
            if failure := self._find_failure(conditions):
                concrete_machine = self._create_concrete_machine()
                earlier_inputs = earlier_run.build_concrete_inputs(failure.solution)
                _run_earlier_cycle(harness, concrete_machine, earlier_inputs, scan_limit)
                description = f"{_COUNTEREXAMPLE_DESCRIPTION}; it fails only after another cycle"
                run.replay_solution(concrete_machine, failure.solution, description)

    def _list_earlier_cycles(self) -> list[tuple[bool, int | None]]:
        """Return whether each has valid readings, and the scans after which it is interrupted."""
        return [
            (True, None),
            (False, None),
            (False, _EARLY_INTERRUPTION_SCANS),
            (False, self.harness.plant.sample_count + 2),
        ]

    def _replay_failure(self, run: SymbolicRun, failure: _SatisfiedCondition) -> None:
        machine = self._create_concrete_machine()
        run.replay_solution(machine, failure.solution, _COUNTEREXAMPLE_DESCRIPTION)

    def _create_concrete_machine(self) -> Machine:
        machine = Machine(self.program)
        machine.memory[:] = self.base_memory
        return machine


def _run_earlier_cycle(
    harness: Harness, runner: ScanRunner, inputs: InputProvider, scan_limit: int | None
) -> None:
    """Run a cycle, or its first `scan_limit` scans, and then a scan with the start input off."""
    for checkpoint in islice(generate_checkpoints(harness, runner, inputs), scan_limit):
        if isinstance(runner, SymbolicMachine):
            runner.assume_condition(checkpoint.has_no_action)
    harness.run_idle_scan(runner, inputs, release_start=True)


def _describe_unconfirmed(condition: VerificationCondition) -> str:
    line = condition.line
    location = f" on line {line.number} of {Path(line.file).name}" if line else ""
    return (
        f"from some state of memory, {condition.message}{location}; "
        "no cycle was found that shows it"
    )
