"""The rungs that keep a table engine's results exact when it is more than a period behind.

Samples stay in the history until the next cycle, but the fault bits show only the present. A row
must therefore see the faults as they were at the sample that it waited for.
"""

from patterncc.ir.alarms import FLAGS_PER_WORD
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    Coil,
    Compare,
    Condition,
    Move,
    Pulse,
    Rung,
    Word,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.scope import Scope


class FaultHistory:
    """Records when each sensor's fault began, so that a lagging engine can reconstruct the past."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        declare = scope.declare_variable
        self.any_fault = scope.declare_bit("any fault", "a sensor has been faulty in this cycle")
        self.is_paused = scope.declare_bit("paused", "the engine evaluates no row in this scan")
        self.due_faults = declare(
            "due faults", "int", description="sensors faulty up to the due sample"
        )
        self._due_sample = declare(
            "due sample", "int", description="the sample that the engine last waited for"
        )
        self._last_valid_sample = declare(
            "last valid sample", "int", description="before any sensor's first fault"
        )
        # The fault bit and the last valid sample of each sensor that ALARM rules can use.
        self._sensor_records = [
            (scope.get_fault_bit(sensor), declare(f"last valid sample of {sensor.name}", "int"))
            for sensor in scope.plant.sensors[:FLAGS_PER_WORD]
        ]

    def record_faults(self) -> list[Rung]:
        """Return the rungs, before the engine, that record each sensor's last valid sample."""
        scope = self._scope
        sample = scope.get_register("sample")
        first_fault = scope.declare_bit(
            "first fault", "the cycle's first fault is seen in this scan"
        )
        return [
            make_rung(
                negate(self.any_fault),
                Move(self._last_valid_sample, sample),
                comment="The engine can be behind the samples, so record when each fault began",
            ),
            *(make_rung(negate(bit), Move(word, sample)) for bit, word in self._sensor_records),
            make_rung(self.any_fault, Pulse(first_fault)),
            # In the scan after the verdict the engine must run, since a row clears `decided`.
            make_rung(
                make_and(first_fault, scope.evaluating, negate(scope.decided)),
                Coil(self.is_paused),
                comment="The sensor fault alarm and an earlier sample's verdict each need their "
                "own scan",
            ),
        ]

    def recall_faults(self, is_wait_row: Condition, awaited_sample: Word) -> list[Rung]:
        """Return the rungs, in the engine's loop, that set `due_faults` at each WAIT row."""
        rungs = [
            make_rung(
                is_wait_row,
                Move(self._due_sample, awaited_sample),
                Move(self.due_faults, 0),
                comment="The sensors that were faulty by the sample that this row waits for",
            )
        ]
        for index, (_, last_valid_sample) in enumerate(self._sensor_records):
            was_faulty = Compare(last_valid_sample, Relation.LT, self._due_sample)
            set_fault_bit = make_increment(self.due_faults, 1 << index)
            rungs.append(make_rung(make_and(is_wait_row, was_faulty), set_fault_bit))
        return rungs

    def publish_faults(self) -> Rung:
        """Return the rung, after the engine, that writes the `faulty` status bit."""
        was_faulty = Compare(self._last_valid_sample, Relation.LT, self._due_sample)
        return make_rung(
            make_and(make_or(negate(self._scope.decided), was_faulty), self.any_fault),
            Coil(self._scope.faulty),
            comment="A fault after the verdict's sample does not void the verdict",
        )


def report_overrun(scope: Scope) -> Rung:
    """Return the rung that raises "not judged" when a start discards rows that are due."""
    return make_rung(
        make_and(scope.start, scope.evaluating, negate(scope.bench_cycle)),
        Move(scope.get_register("unjudged"), scope.plant.alarms.not_judged_limit),
        comment='A start that interrupts the engine raises "not judged" at once',
    )
