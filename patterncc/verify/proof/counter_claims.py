"""Claims on the alarms that count cycles, and on the system alarms that no cycle may raise."""

from collections.abc import Iterator

from patterncc.ir.alarms import (
    AGE_LOST,
    DRAIN_BLOCKED,
    MEMORY_LOST,
    NO_SETTINGS,
    NOT_JUDGED,
    OVERDUE,
    Alarm,
    get_overdue_timeout,
)
from patterncc.ir.plant import INT_MAX, NOT_JUDGED_CODE
from patterncc.verify.context import VerificationContext
from patterncc.verify.plc import Plc
from patterncc.verify.proof.harnesses import HarnessMemory, Violation
from patterncc.verify.proof.latch_claims import extract_alarm_bit, list_sign_bit_violations
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    add_terms,
    is_at_most,
    is_equal,
    make_and,
    make_choice,
    make_not,
    make_or,
)
from patterncc.verify.symbolic.word_arithmetic import extract_bit

# Whether an alarm has been raised, and the value of its counter.
type ExpectedCounterState = tuple[SymbolicInt, SymbolicInt]


class CounterClaims:
    """The claims use the program's own verdict, which the proof compares with the rules."""

    def __init__(self, context: VerificationContext, plc: Plc) -> None:
        plant, alarms = context.plant, context.alarms
        self._classes = context.register_map.classes
        self._not_judged_limit = plant.alarms.not_judged_limit
        self._decision_sample = plant.sample_count
        if context.rules:
            self._decision_sample = context.rules.get_decision_sample(plant.sample_count)
        self._raised_cells = plc.get_internal_cells("seen")
        self._verdict_cell = plc.get_internal_cells("verdict")[0]

        n_of_m_alarms = [alarm for alarm in alarms if alarm.fault.confirm[1] > 1]
        history_cells = plc.get_internal_cells("recent") if n_of_m_alarms else []
        self._counter_cells = dict(zip(n_of_m_alarms, history_cells, strict=False))
        self.flag_word_masks = dict.fromkeys(history_cells, INT_MAX)
        not_judged_alarm = next(alarm for alarm in alarms if alarm.fault is NOT_JUDGED)
        self._counter_cells[not_judged_alarm] = plc.get_internal_cells("unjudged")[0]

        forbidden_faults = [NO_SETTINGS, AGE_LOST, MEMORY_LOST, DRAIN_BLOCKED]
        if not get_overdue_timeout(plant, context.recipe):
            forbidden_faults.append(OVERDUE)
        self._forbidden_alarms = [alarm for alarm in alarms if alarm.fault in forbidden_faults]
        self._initial_counters: dict[Alarm, SymbolicInt] = {}

    def begin_cycle(self, memory: HarnessMemory) -> None:
        """Record the counters in `memory`, which is the state before a start."""
        self._initial_counters = {
            alarm: memory[cell] for alarm, cell in self._counter_cells.items()
        }

    def list_violations(self, memory: HarnessMemory, sample: int | None) -> Iterator[Violation]:
        """Check `memory` after `sample`, which is None while a table engine may be evaluating."""
        raised_words = [memory[cell] for cell in self._raised_cells]
        for alarm in self._forbidden_alarms:
            message = f'the alarm "{alarm.name}" is raised for no reason'
            yield extract_alarm_bit(raised_words, alarm), message
        yield from list_sign_bit_violations(memory[cell] for cell in self.flag_word_masks)
        if sample is None:
            return
        verdict = memory[self._verdict_cell] if sample >= self._decision_sample else None
        for alarm, cell in self._counter_cells.items():
            initial_counter = self._initial_counters[alarm]
            if alarm.fault is NOT_JUDGED:
                is_raised, counter = self._compute_not_judged_state(initial_counter, verdict)
            else:
                is_raised, counter = self._compute_n_of_m_state(alarm, initial_counter, verdict)
            is_correct = make_and(
                is_equal(extract_alarm_bit(raised_words, alarm), is_raised),
                is_equal(memory[cell], counter),
            )
            yield make_not(is_correct), f'the alarm "{alarm.name}" miscounts the cycles'

    def _compute_not_judged_state(
        self, initial_count: SymbolicInt, verdict: SymbolicInt | None
    ) -> ExpectedCounterState:
        """Count a cycle from its start, so that the next start detects an interrupted one."""
        is_raised_on_start = is_at_most(self._not_judged_limit, initial_count)
        count = add_terms(make_choice(is_raised_on_start, 0, initial_count), 1)
        if verdict is None:
            return is_raised_on_start, count
        is_not_judged = is_equal(verdict, NOT_JUDGED_CODE)
        has_reached_limit = is_at_most(self._not_judged_limit, count)
        is_raised = make_or(is_raised_on_start, make_and(is_not_judged, has_reached_limit))
        keeps_count = make_and(is_not_judged, make_not(has_reached_limit))
        return is_raised, make_choice(keeps_count, count, 0)

    def _compute_n_of_m_state(
        self, alarm: Alarm, history: SymbolicInt, verdict: SymbolicInt | None
    ) -> ExpectedCounterState:
        """Shift `verdict` into `history`, whose bit 0 is the latest cycle that was judged."""
        if verdict is None:
            return 0, history
        required_count, window_length = alarm.fault.confirm
        is_hit = is_equal(verdict, self._classes.index(alarm.name) + 1)
        hit_count = shifted_history = is_hit
        for position in range(window_length - 1):
            hit_count = add_terms(hit_count, extract_bit(history, position))
            shifted_history = add_terms(
                shifted_history, extract_bit(history, position), 2 << position
            )
        new_history = make_choice(is_equal(verdict, NOT_JUDGED_CODE), history, shifted_history)
        return make_and(is_hit, is_at_most(required_count, hit_count)), new_history
