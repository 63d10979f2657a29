"""Compares one symbolic cycle with the rules, and replays a solution on the concrete machine."""

import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, islice, product

from patterncc.ir.alarms import FLAGS_PER_WORD, SENSOR_FAULT
from patterncc.ir.plant import NOT_JUDGED_CODE
from patterncc.ir.rules import RuleSet
from patterncc.simulator.machine import Machine
from patterncc.support.diagnostics import CheckError
from patterncc.verify.proof.harnesses import Checkpoint, Harness, InputProvider, ScanRunner
from patterncc.verify.symbolic.machine import SymbolicMachine
from patterncc.verify.symbolic.rules import SymbolicCycle
from patterncc.verify.symbolic.solver import Solution
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    add_terms,
    is_equal,
    make_and,
    make_not,
    make_unknown,
)
from patterncc.verify.symbolic.word_arithmetic import extract_bit
from patterncc.verify.testing.expected import (
    AlarmKey,
    CounterexampleError,
    CycleTestCase,
    ObservedOutputs,
    build_test_cases,
    describe_outputs,
    get_verdict_classes,
)
from patterncc.verify.testing.vectors import CycleVectors

ALL_BITS = -1
# For each idle scan after a cycle, whether the start input is off.
_IDLE_SCAN_RELEASES = (False, False, True, True)
_RANDOM_VALUES_PER_SAMPLE = 20  # for the buttons, the start input and unsampled readings
_RANDOM_ON_PROBABILITY = 0.3


def generate_checkpoints(
    harness: Harness, runner: ScanRunner, inputs: InputProvider
) -> Iterator[Checkpoint]:
    """Run one cycle and the idle scans after it, and yield the checkpoint of each scan."""
    yield from harness.run_cycle(runner, inputs)
    for release_start in _IDLE_SCAN_RELEASES:
        checkpoint = harness.run_idle_scan(runner, inputs, release_start)
        history_violations = harness.list_history_violations(runner.memory, inputs)
        yield checkpoint._replace(violations=[*checkpoint.violations, *history_violations])


class SymbolicRun:
    """Every cycle that is judged if `has_valid_readings`, and otherwise every cycle that is not."""

    def __init__(
        self,
        harness: Harness,
        rules: RuleSet,
        has_valid_readings: bool,
        name: str = "",
        has_arbitrary_clocks: bool = False,
    ) -> None:
        plant = harness.plant
        self.harness = harness
        self.rules = rules
        self.has_valid_readings = has_valid_readings
        self.decision_sample = rules.get_decision_sample(plant.sample_count)
        self._classes = get_verdict_classes(rules, plant)
        self.precondition: SymbolicInt
        self._verdict: SymbolicInt
        if has_valid_readings:
            self.cycle = SymbolicCycle(plant, self.decision_sample, name)
            self.precondition = 1
            self._verdict = self.cycle.compute_verdict(rules, self._classes)
        else:
            self.cycle = SymbolicCycle(plant, 0, name)
            self.precondition = make_not(self.cycle.are_sensors_valid(self.decision_sample))
            self._verdict = NOT_JUDGED_CODE
        unknown_names = self._generate_unknown_names()
        self.input_provider = InputProvider(
            get_sample=lambda index, sample: self.cycle.get_sample(plant.sensors[index], sample),
            get_arbitrary_value=lambda bounds: make_unknown(next(unknown_names), *bounds),
            has_arbitrary_clocks=has_arbitrary_clocks,
        )
        self._get_expected_alarm = cache(self._compute_expected_alarm)
        rule_alarm_keys = (("rule", alarm_name) for alarm_name in rules.alarm_names)
        self._alarm_keys = dict.fromkeys([*harness.alarm_bits, *rule_alarm_keys])

    def assert_checkpoint(self, machine: SymbolicMachine, checkpoint: Checkpoint) -> None:
        """Record in `machine` each way in which it can differ from the rules at `checkpoint`."""
        samples = {checkpoint.sample_number, checkpoint.earliest_sample_number}
        alarm_bits = self.harness.read_alarm_bits(machine.memory)
        verdicts = [self._verdict if sample >= self.decision_sample else 0 for sample in samples]
        outputs = [("the verdict", machine.memory[self.harness.verdict_cell], verdicts)]
        for alarm_key in self._alarm_keys:
            expected_bits = [self._get_expected_alarm(alarm_key, sample) for sample in samples]
            actual_bit = alarm_bits.get(alarm_key, 0)
            outputs.append((f'the alarm "{alarm_key[1]}"', actual_bit, expected_bits))
        for name, actual, allowed_values in outputs:
            if actual not in allowed_values:
                differs = make_and(*(make_not(is_equal(actual, value)) for value in allowed_values))
                message = f"{name} is wrong after sample {checkpoint.sample_number}"
                machine.assert_false(differs, message)
        for condition, message in checkpoint.violations:
            machine.assert_false(condition, message)

    def generate_random_solution(self, rng: random.Random) -> Solution:
        """Return random valid readings, and a random 0 or 1 for every other input."""
        plant = self.harness.plant
        solution: Solution = {
            (self.cycle.name, sensor.name, sample): rng.randint(*sensor.valid_counts)
            for sensor, sample in product(plant.sensors, range(1, plant.sample_count + 1))
        }
        names = islice(self._generate_unknown_names(), _RANDOM_VALUES_PER_SAMPLE * len(solution))
        return solution | {name: int(rng.random() < _RANDOM_ON_PROBABILITY) for name in names}

    def build_concrete_inputs(self, solution: Solution) -> InputProvider:
        """Return the inputs of `input_provider`, with each unknown replaced from `solution`."""
        counts = self.cycle.extract_counts(solution)
        unknown_names = self._generate_unknown_names()
        return InputProvider(
            get_sample=lambda index, sample: int(counts[index, sample - 1]),
            get_arbitrary_value=lambda bounds: solution.get(next(unknown_names), 0),
        )

    def replay_solution(self, machine: Machine, solution: Solution, description: str) -> None:
        """Run `solution` on `machine`. Raise CounterexampleError if the interpreter disagrees."""
        counts = self.cycle.extract_counts(solution)
        vectors = CycleVectors(counts[None], [description])
        case = build_test_cases(vectors, self.rules, self.harness.plant)[0]
        inputs = self.build_concrete_inputs(solution)
        for checkpoint in generate_checkpoints(self.harness, machine, inputs):
            try:
                machine.raise_first_trap()
            except CheckError as trap:
                error = CounterexampleError(trap.cause, counts, description)
                raise error.with_location(trap.place) from None
            if (failure := self._describe_failure(machine, checkpoint, case)) is not None:
                sample = checkpoint.sample_number
                time = f"after sample {sample}" if sample else "after the start"
                raise CounterexampleError(f"{time}, {failure}", counts, description)
            if not checkpoint.has_no_action:
                return

    def _describe_failure(
        self, machine: Machine, checkpoint: Checkpoint, case: CycleTestCase
    ) -> str | None:
        """Return how the concrete `machine` fails `case` at `checkpoint`, or None if it passes."""
        alarm_bits = self.harness.read_alarm_bits(machine.memory)
        actual = ObservedOutputs(
            machine.memory[self.harness.verdict_cell],
            frozenset(alarm_key for alarm_key, is_on in alarm_bits.items() if is_on),
        )
        alarm_keys = frozenset(self._alarm_keys)
        latest = case.get_expected_outputs(checkpoint.sample_number, alarm_keys)
        earliest = case.get_expected_outputs(checkpoint.earliest_sample_number, alarm_keys)
        is_verdict_allowed = actual.verdict in (latest.verdict, earliest.verdict)
        if not (is_verdict_allowed and earliest.alarms <= actual.alarms <= latest.alarms):
            return (
                f"{self.harness.name} shows {describe_outputs(actual, self._classes)}, "
                f"but the rules give {describe_outputs(latest, self._classes)}"
            )
        return next((message for condition, message in checkpoint.violations if condition), None)

    def _generate_unknown_names(self) -> Iterator[Hashable]:
        """Yield the names of the arbitrary values, in the order in which a harness takes them."""
        return ((self.cycle.name, index) for index in count())

    def _compute_expected_alarm(self, alarm_key: AlarmKey, sample: int) -> SymbolicInt:
        kind, name = alarm_key
        if kind == "rule":
            return self.cycle.is_alarm_raised(self.rules, name, sample)
        if name == SENSOR_FAULT.name and kind == "system":
            return make_not(self.cycle.are_sensors_valid(sample))
        if sample < self.decision_sample or name not in self._classes:
            return 0
        return is_equal(self._verdict, self._classes.index(name) + 1)


def havoc_cells(
    harness: Harness, memory: Sequence[SymbolicInt], masks_by_cell: Mapping[int, int]
) -> list[SymbolicInt]:
    """Return `memory` with an unknown in each cell of `masks_by_cell`.

    In a word of flags, only the bits of the cell's mask become unknown.
    """
    new_memory = list(memory)
    for cell in sorted(masks_by_cell):
        if cell in harness.flag_word_masks:
            mask = masks_by_cell[cell] & harness.flag_word_masks[cell]
            new_memory[cell] = _havoc_bits(cell, memory[cell], mask)
        else:
            value_range = harness.machine.program.get_variable(cell).value_range
            new_memory[cell] = make_unknown(("cell", cell), *value_range)
    return new_memory


def _havoc_bits(cell: int, old_word: SymbolicInt, mask: int) -> SymbolicInt:
    word: SymbolicInt = 0
    for position in range(FLAGS_PER_WORD):
        if mask >> position & 1:
            bit = make_unknown(("cell", cell, position), 0, 1)
        else:
            bit = extract_bit(old_word, position)
        word = add_terms(word, bit, 2**position)
    return word


def get_changed_bits(
    harness: Harness, cell: int, old_value: SymbolicInt, new_value: SymbolicInt
) -> int:
    """Return the mask for `havoc_cells` that covers the change from `old_value` to `new_value`."""
    if cell not in harness.flag_word_masks:
        return ALL_BITS
    return sum(
        2**position
        for position in range(FLAGS_PER_WORD)
        if extract_bit(old_value, position) != extract_bit(new_value, position)
    )
