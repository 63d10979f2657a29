"""Claims on a vessel: every fill is followed by a whole drain or an alarm.

A monitor watches only the valves and the 1 s clock pulse. The vessel is wet from a fill until the
drain's outputs have been on for its whole preset. The invariants say that a wet vessel's drain is
always under way or ahead, and that the program never counts more of it than the monitor does.
"""

from collections.abc import Iterator
from typing import NamedTuple

from patterncc.ir.alarms import AGE_LOST, DRAIN_BLOCKED, find_drain_blockers, get_driven_outputs
from patterncc.ir.plant import Fault, Plant
from patterncc.ir.recipe import Loop, Recipe
from patterncc.simulator.machine_ir import IntegerRange
from patterncc.verify.sequencer.scan import (
    Claim,
    ScanTransition,
    are_all_on,
    is_any_on,
    is_less,
    is_within,
    make_implication,
)
from patterncc.verify.sequencer.state import SequencerState
from patterncc.verify.sequencer.timing import is_drain_blocked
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

MID_SECOND = -1  # `open_seconds` if the drain was not open at the last clock pulse


class VesselState(NamedTuple):
    """The monitor's state."""

    is_wet: SymbolicInt
    open_seconds: SymbolicInt  # whole seconds for which the drain has been open without a break


class DrainSpecification:
    """The monitor and the claims for one loop that has a drain step."""

    def __init__(
        self, plant: Plant, recipe: Recipe, loop: Loop, drain_limits: IntegerRange
    ) -> None:
        assert loop.drain is not None
        self.loop = loop
        self._drain_name = loop.drain
        self._drain_limits = drain_limits
        self._blockers = find_drain_blockers(plant, recipe, loop)
        driven_outputs = get_driven_outputs(plant, recipe)
        self._driven_opposers = [
            output.name
            for output in plant.outputs
            if output.name in driven_outputs and loop.drain_uses_any(output.opposes)
        ]
        later_steps = loop.steps[loop.drain_number - 1 :]
        non_filling_outputs = {name for step in later_steps for name in step.outputs}
        # The recipe's checks reject a fill step whose outputs are all on when safe.
        non_filling_outputs |= {output.name for output in plant.outputs if output.safe_state}
        earlier_steps = loop.steps[: loop.drain_number - 1]
        earlier_outputs = (name for step in earlier_steps for name in step.outputs)
        # Other steps share these outputs, so only their combination fills, as a pump's does.
        self._fill_combinations = [
            step.outputs
            for step in earlier_steps
            if step.outputs
            and step.fills is not False
            and set(step.outputs) < set(loop.drain_outputs)
            and all(other.outputs != step.outputs for other in later_steps)
        ]
        self._fill_valves = sorted({*earlier_outputs, *self._driven_opposers} - non_filling_outputs)

    def update_vessel(self, vessel: VesselState, scan: ScanTransition) -> VesselState:
        """Return the monitor's state after `scan`."""
        before, after = scan.before, scan.after
        if scan.is_power_up:
            return VesselState(make_or(vessel.is_wet, self._is_filling(scan)), MID_SECOND)
        old = before.loops[self.loop]
        seconds = vessel.open_seconds
        # A stop closes every valve for the one scan before its own drain begins.
        is_interrupted = make_and(before.is_stopped, self._is_scheduled_drain(before))
        was_open = make_or(are_all_on(before, self.loop.drain_outputs), is_interrupted)
        # An interlock may open the drain one scan after the clock pulse.
        opens_late = make_and(before.has_ticked, is_equal(seconds, 0))
        restarted_seconds = make_choice(make_or(after.has_ticked, opens_late), 0, MID_SECOND)
        seconds = make_choice(was_open, add_terms(seconds, after.has_ticked), restarted_seconds)
        is_drained = is_at_most(old.times[self._drain_name], seconds)
        is_filling = self._is_filling(scan)
        is_wet = make_or(make_and(vessel.is_wet, make_not(is_drained)), is_filling)
        return VesselState(is_wet, make_choice(is_filling, MID_SECOND, seconds))

    def list_invariants(self, state: SequencerState, vessel: VesselState) -> Iterator[Claim]:
        current = state.loops[self.loop]
        name = self.loop.name
        drain_time = current.times[self._drain_name]
        is_recovering = current.is_recovering
        is_open = make_or(
            are_all_on(state, self.loop.drain_outputs), is_any_on(state, self._blockers)
        )
        yield Claim(is_at_most(MID_SECOND, vessel.open_seconds), "the monitor's count is in range")
        yield Claim(
            make_implication(
                is_recovering,
                is_within(drain_time, self._drain_limits),
                is_within(current.recovery_seconds, IntegerRange(0, self._drain_limits.high)),
                is_at_most(current.recovery_seconds, add_terms(vessel.open_seconds, 1)),
                make_not(is_any_on(state, self._driven_opposers)),
                make_or(
                    is_equal(current.recovery_seconds, 0),
                    are_all_on(state, self.loop.drain_outputs),
                ),
            ),
            f'after a stop or a power cut, "{self._drain_name}" runs whole',
        )
        yield Claim(
            make_or(is_recovering, is_equal(current.recovery_seconds, 0)),
            f'after a stop or a power cut, "{self._drain_name}" starts from 0 s',
        )
        yield Claim(
            make_implication(
                vessel.is_wet,
                make_not(is_equal(current.step_number, 0)),
                make_not(state.is_on_bench),
            ),
            f'while the vessel of "{name}" is wet, a power cut would drain it',
        )
        yield Claim(
            make_or(is_equal(current.step_number, 0), is_recovering, state.is_age_known),
            f'without a crop, "{name}" only drains',
        )
        is_wet_in_round = make_and(vessel.is_wet, make_not(is_recovering))
        yield Claim(
            make_implication(
                is_wet_in_round,
                is_at_most(current.step_number, self.loop.drain_number),
                is_less(state.age, current.step_end),
                state.is_age_known,
                make_not(state.is_any_recovering),
            ),
            f'while the vessel of "{name}" is wet, "{self._drain_name}" is still to come',
        )
        seconds_left = add_terms(current.step_end, state.age, -1)
        opens_next_scan = make_and(
            state.has_ticked, is_equal(vessel.open_seconds, 0), is_equal(seconds_left, drain_time)
        )
        is_blocked = is_any_on(state, self._blockers)
        yield Claim(
            make_implication(
                make_and(vessel.is_wet, self._is_scheduled_drain(state)),
                state.is_active,
                is_at_most(drain_time, add_terms(vessel.open_seconds, seconds_left)),
                make_implication(is_blocked, is_less(drain_time, seconds_left)),
                make_or(is_open, opens_next_scan, state.is_stopped),
                make_or(make_not(is_any_on(state, self._driven_opposers)), state.is_stopped),
            ),
            f'"{self._drain_name}" keeps its outputs on for its whole preset',
        )

    def list_claims(self, scan: ScanTransition, vessel: VesselState) -> Iterator[Claim]:
        """Yield the claims on `scan`. `vessel` is the monitor's state after it."""
        before, after = scan.before, scan.after
        old, new = before.loops[self.loop], after.loops[self.loop]
        is_blocked = is_drain_blocked(scan, self.loop)
        yield Claim(
            make_implication(
                make_and(vessel.is_wet, is_blocked), _is_latched(after, DRAIN_BLOCKED)
            ),
            f'"{self._drain_name}" raises an alarm while an opposing output holds it off',
        )
        is_interrupted = make_or(before.is_stopped, int(scan.is_power_up))
        yield Claim(
            make_implication(
                make_and(vessel.is_wet, is_interrupted, make_not(old.is_recovering)),
                make_or(new.is_recovering, is_equal(old.step_number, 0)),
            ),
            f'a stop or a power cut drains the vessel of "{self.loop.name}"',
        )
        has_progress = is_equal(
            new.recovery_seconds, add_terms(old.recovery_seconds, after.has_ticked)
        )
        is_within_preset = is_at_most(new.recovery_seconds, new.times[self._drain_name])
        yield Claim(
            make_implication(
                make_and(old.is_recovering, new.is_recovering, make_not(is_blocked)),
                has_progress,
                is_within_preset,
            ),
            f'after a stop or a power cut, "{self._drain_name}" ends on time',
        )
        if scan.is_power_up:
            yield Claim(
                make_implication(
                    make_not(after.is_age_known), new.is_recovering, _is_latched(after, AGE_LOST)
                ),
                "lost memory drains the vessel and raises an alarm",
            )

    def _is_scheduled_drain(self, state: SequencerState) -> SymbolicInt:
        current = state.loops[self.loop]
        return make_and(
            is_equal(current.step_number, self.loop.drain_number), make_not(current.is_recovering)
        )

    def _is_filling(self, scan: ScanTransition) -> SymbolicInt:
        """Return whether a fill valve is on, or any output of a step before the drain."""
        after = scan.after
        current = after.loops[self.loop]
        has_time_left = is_less(after.age, current.step_end)
        is_step_output_on = (
            make_and(is_equal(current.step_number, number), is_any_on(after, step.outputs))
            for number, step in enumerate(self.loop.steps[: self.loop.drain_number - 1], 1)
        )
        is_in_fill_step = make_and(scan.is_driving, has_time_left, make_or(*is_step_output_on))
        # A boost may overlap the scans in which a first step of 0 s is skipped.
        is_skipping = make_and(
            is_equal(current.step_number, 1),
            make_not(has_time_left),
            make_not(current.is_recovering),
        )
        is_valve_on = make_and(is_any_on(after, self._fill_valves), make_not(is_skipping))
        is_past_drain = make_or(
            is_equal(current.step_number, 0), is_less(self.loop.drain_number, current.step_number)
        )
        is_refilling = make_and(
            is_past_drain,
            make_not(current.is_recovering),
            make_not(are_all_on(after, self.loop.drain_outputs)),
            make_or(*(are_all_on(after, outputs) for outputs in self._fill_combinations)),
        )
        return make_or(is_in_fill_step, is_valve_on, is_refilling)


def _is_latched(state: SequencerState, fault: Fault) -> SymbolicInt:
    return make_or(*(bit for alarm, bit in state.latched_alarms.items() if alarm.fault is fault))
