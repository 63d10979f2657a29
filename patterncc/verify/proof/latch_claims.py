"""Claims on what one scan does with the latched alarms, the buttons, the horn and the lamps."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from patterncc.ir.alarms import Alarm
from patterncc.ir.plant import INT_MAX
from patterncc.verify.context import VerificationContext, has_output_action
from patterncc.verify.plc import Plc
from patterncc.verify.proof.harnesses import HarnessMemory, Violation
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    is_equal,
    make_and,
    make_choice,
    make_not,
    make_or,
)
from patterncc.verify.symbolic.word_arithmetic import extract_bit

_ALARM_FIELDS = ("latched", "acknowledged", "seen")
_BUTTON_PORTS = ("alarms.acknowledge", "alarms.reset")
_LAMP_PRIORITIES = (1, 2, 3)
_SIGN_BIT = 15


class AlarmPanelState(NamedTuple):
    """The words of alarm bits, and the levels of the buttons, between two scans."""

    latched: list[SymbolicInt]
    acknowledged: list[SymbolicInt]
    raised: list[SymbolicInt]
    buttons: list[SymbolicInt]

    @property
    def alarm_words(self) -> list[SymbolicInt]:
        return self.latched + self.acknowledged + self.raised


class LatchClaims:
    def __init__(self, context: VerificationContext, plc: Plc) -> None:
        self._alarms = context.alarms
        self._action_alarms = [alarm for alarm in self._alarms if has_output_action(alarm)]
        self._shadow_alarms = [alarm for alarm in self._alarms if alarm.fault.is_shadow]
        self._port_cells = {name: cells[0] for name, cells in plc.ports.items()}
        # For each of _ALARM_FIELDS, the program's own cells and the cells that Modbus reads.
        self._internal_cells = [plc.get_internal_cells(field) for field in _ALARM_FIELDS]
        self._modbus_cells = [
            [cells[0] for cells in plc.get_field_elements(field)] for field in _ALARM_FIELDS
        ]
        # For each of _ALARM_FIELDS, the alarms whose bits are clear at the start of a cycle.
        unlatched_alarms = [*self._action_alarms, *self._shadow_alarms]
        clear_alarms = (unlatched_alarms, unlatched_alarms, self._action_alarms)
        self.flag_word_masks = {
            cell: INT_MAX - sum(alarm.mask for alarm in alarms if alarm.word_index == word_index)
            for cells, alarms in zip(self._internal_cells, clear_alarms, strict=True)
            for word_index, cell in enumerate(cells)
        }
        self.button_cells = [
            self._port_cells[port] for port in _BUTTON_PORTS if port in self._port_cells
        ]

    def read_panel_state(self, memory: HarnessMemory, is_starting: bool = False) -> AlarmPanelState:
        """Read the panel from `memory`. With `is_starting`, no alarm counts as raised."""
        latched, acknowledged, raised = (
            [memory[cell] for cell in cells] for cells in self._internal_cells
        )
        if is_starting:
            raised = [0] * len(raised)
        buttons = [
            memory[self._port_cells[port]] if port in self._port_cells else 0
            for port in _BUTTON_PORTS
        ]
        return AlarmPanelState(latched, acknowledged, raised, buttons)

    def has_no_action(self, memory: HarnessMemory) -> SymbolicInt:
        """Return whether no alarm with a stop or a boost has been raised."""
        raised = self.read_panel_state(memory).raised
        action_bits = (extract_alarm_bit(raised, alarm) for alarm in self._action_alarms)
        return make_not(make_or(*action_bits))

    def list_violations(
        self, before: AlarmPanelState, memory: HarnessMemory, is_discontinuous: bool
    ) -> Iterator[Violation]:
        """Check the scan that led from `before` to `memory`.

        If `is_discontinuous`, the previous scan is unknown, and so are the edges of the buttons.
        """
        after = self.read_panel_state(memory)
        yield from self._list_transition_violations(before, after, is_discontinuous)
        yield from self._list_state_violations(after)
        for internal_cells, modbus_cells in zip(
            self._internal_cells, self._modbus_cells, strict=True
        ):
            for cell, modbus_cell in zip(internal_cells, modbus_cells, strict=True):
                if memory[cell] != memory[modbus_cell]:
                    differs = make_not(is_equal(memory[cell], memory[modbus_cell]))
                    yield differs, "Modbus shows other alarms"
        for port, name, expected in self._list_expected_outputs(after):
            if port in self._port_cells and (actual := memory[self._port_cells[port]]) != expected:
                yield _make_xor(actual, expected), f"the {name} does not follow the alarms"

    def _list_transition_violations(
        self, before: AlarmPanelState, after: AlarmPanelState, is_discontinuous: bool
    ) -> Iterator[Violation]:
        rising_edges = [
            make_and(level, make_not(old_level))
            for level, old_level in zip(after.buttons, before.buttons, strict=True)
        ]
        are_edges_determined: SymbolicInt = 1
        if is_discontinuous:  # only a button that is off is certain to have no rising edge
            rising_edges = [0, 0]
            are_edges_determined = make_not(make_or(*after.buttons))
        if after.alarm_words == before.alarm_words and not any(rising_edges):
            return
        for alarm in self._alarms:
            for condition, message in _list_latch_violations(alarm, before, after, *rising_edges):
                yield (
                    make_and(are_edges_determined, condition),
                    f'the alarm "{alarm.name}" {message}',
                )

    def _list_state_violations(self, panel: AlarmPanelState) -> Iterator[Violation]:
        """Check that the bits which `flag_word_masks` excludes stay clear."""
        yield from list_sign_bit_violations(panel.alarm_words)
        for alarm in self._action_alarms:
            is_latched_early = make_and(
                extract_alarm_bit(panel.latched, alarm),
                make_not(extract_alarm_bit(panel.raised, alarm)),
            )
            yield (
                make_or(is_latched_early, extract_alarm_bit(panel.acknowledged, alarm)),
                f'the alarm "{alarm.name}" is latched or acknowledged before it is raised',
            )
        for alarm in self._shadow_alarms:
            is_set = make_or(
                extract_alarm_bit(panel.latched, alarm),
                extract_alarm_bit(panel.acknowledged, alarm),
            )
            yield is_set, f'the shadow alarm "{alarm.name}" is latched or acknowledged'

    def _list_expected_outputs(
        self, panel: AlarmPanelState
    ) -> Iterator[tuple[str, str, SymbolicInt]]:
        """Yield the port, the name and the expected level of each output of `panel`."""
        are_acknowledged = map(is_equal, panel.latched, panel.acknowledged, strict=False)
        yield "alarms.horn", "horn", make_not(make_and(*are_acknowledged))
        is_healthy = make_and(*(is_equal(word, 0) for word in panel.latched))
        yield "alarms.healthy", "healthy contact", is_healthy
        for priority in _LAMP_PRIORITIES:
            if (port := f"alarms.lamps.{priority - 1}") in self._port_cells:
                alarms = (alarm for alarm in self._alarms if alarm.fault.priority == priority)
                is_on = make_or(*(extract_alarm_bit(panel.latched, alarm) for alarm in alarms))
                yield port, f"lamp of priority {priority}", is_on


def list_sign_bit_violations(flag_words: Iterable[SymbolicInt]) -> Iterator[Violation]:
    for word in flag_words:
        yield extract_bit(word, _SIGN_BIT), "a word of alarm bits is negative"


def extract_alarm_bit(words: Sequence[SymbolicInt], alarm: Alarm) -> SymbolicInt:
    return extract_bit(words[alarm.word_index], alarm.mask.bit_length() - 1)


def _make_xor(left: SymbolicInt, right: SymbolicInt) -> SymbolicInt:
    return make_choice(left, make_not(right), right)


def _list_latch_violations(
    alarm: Alarm,
    before: AlarmPanelState,
    after: AlarmPanelState,
    acknowledge_edge: SymbolicInt,
    reset_edge: SymbolicInt,
) -> Iterator[Violation]:
    """Check the bits of `alarm` over one scan.

    Only a latched alarm is acknowledged, so a reset that toggles the acknowledged bits clears them.
    """
    was_latched = extract_alarm_bit(before.latched, alarm)
    was_acknowledged = extract_alarm_bit(before.acknowledged, alarm)
    is_resettable = make_choice(acknowledge_edge, was_latched, was_acknowledged)
    stays_latched = make_choice(reset_edge, _make_xor(was_latched, is_resettable), was_latched)
    expected_acknowledged = make_choice(reset_edge, 0, is_resettable)
    is_acknowledged = extract_alarm_bit(after.acknowledged, alarm)
    if is_acknowledged != expected_acknowledged:
        yield (
            _make_xor(is_acknowledged, expected_acknowledged),
            "is wrongly acknowledged, or wrongly not",
        )
    is_latched = extract_alarm_bit(after.latched, alarm)
    is_raised = 0 if alarm.fault.is_shadow else extract_alarm_bit(after.raised, alarm)
    if is_latched != stays_latched:
        yield make_and(stays_latched, make_not(is_latched)), "is cleared without a reset"
        yield (
            make_and(is_latched, make_not(stays_latched), make_not(is_raised)),
            "is latched without being raised",
        )
    was_raised = extract_alarm_bit(before.raised, alarm)
    if is_raised != was_raised:
        yield (
            make_and(is_raised, make_not(was_raised), make_not(is_latched)),
            "is raised but does not latch",
        )
