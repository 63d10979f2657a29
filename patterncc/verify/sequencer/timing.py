"""Claims on the crop age and the steps: each step lasts its preset, and rounds come on time."""

from collections.abc import Iterator

from patterncc.abi.register_map import MAX_AGE
from patterncc.ir.alarms import find_drain_blockers
from patterncc.ir.recipe import Loop
from patterncc.simulator.machine_ir import IntegerRange
from patterncc.verify.sequencer.scan import (
    Claim,
    ScanTransition,
    is_any_on,
    is_less,
    is_within,
    make_implication,
)
from patterncc.verify.sequencer.state import SequencerState, StateMap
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


def list_timing_invariants(state: SequencerState, state_map: StateMap) -> Iterator[Claim]:
    yield Claim(is_within(state.age, IntegerRange(0, MAX_AGE)), "the crop age stays in range")
    yield Claim(
        make_implication(state.has_ticked, state.heartbeat),
        "a second begins as the heartbeat rises",
    )
    is_ready = make_and(state.is_age_known, state.is_loaded, make_not(state.is_any_recovering))
    yield Claim(
        make_implication(state.is_active, is_ready), "the recipe pauses for a drain or lost memory"
    )
    yield Claim(is_equal(state.is_draining, state.is_any_recovering), "the status shows each drain")
    values = (*state.stage_times, *state.stage_setpoints)
    stages = zip(values, (*state_map.stage_times, *state_map.stage_setpoints), strict=True)
    presets_in_range = (
        is_within(stage[name], preset.limits)
        for stage, presets in stages
        for name, preset in presets.items()
    )
    yield Claim(
        make_implication(state.is_loaded, *presets_in_range), "the live presets stay within limits"
    )
    for loop, current in state.loops.items():
        is_valid_step = is_within(current.step_number, IntegerRange(0, len(loop.steps)))
        yield Claim(is_valid_step, f'"{loop.name}" is in one of its steps, or at rest')
        # A first step of 0 s is left in the scan after its round begins.
        has_time_left = make_or(
            is_less(state.age, current.step_end),
            make_and(is_equal(current.step_number, 1), is_equal(state.age, current.step_end)),
        )
        yield Claim(
            make_or(is_equal(current.step_number, 0), current.is_recovering, has_time_left),
            f'no step of "{loop.name}" outlasts its preset',
        )
        is_in_round = make_and(
            state.is_age_known,
            make_not(is_equal(current.step_number, 0)),
            make_not(current.is_recovering),
        )
        are_in_range = (
            is_within(seconds, state_map.get_time_limits(loop, name))
            for name, seconds in current.times.items()
        )
        yield Claim(
            make_implication(is_in_round, state.is_loaded, *are_in_range),
            f'a round of "{loop.name}" has presets within their limits',
        )


def list_timing_claims(scan: ScanTransition) -> Iterator[Claim]:
    before, after = scan.before, scan.after
    is_paused = make_or(after.is_any_recovering, before.is_stopped, before.is_on_bench)
    should_run = make_and(after.is_age_known, after.is_loaded, make_not(is_paused))
    yield Claim(is_equal(after.is_active, should_run), "the recipe runs unless it is paused")
    has_stop_alarm = make_or(
        *(bit for alarm, bit in after.latched_alarms.items() if alarm.fault.stops_recipe)
    )
    yield Claim(
        is_equal(after.is_stopped, has_stop_alarm), "a stop lasts while its alarm is latched"
    )
    yield Claim(
        make_implication(after.has_restarted, before.is_restart_requested),
        "a crop begins only on request",
    )
    has_aged = make_and(after.has_ticked, before.is_active, is_less(before.age, MAX_AGE))
    is_counted = is_equal(after.age, add_terms(before.age, has_aged))
    yield Claim(
        make_or(after.has_restarted, is_counted),
        "the crop age counts each second in which the recipe runs",
    )
    restart_age = add_terms(after.age, make_and(after.has_ticked, before.is_active), -1)
    yield Claim(
        make_implication(
            after.has_restarted,
            make_or(is_equal(restart_age, 0), is_equal(restart_age, after.new_age)),
        ),
        "a crop begins at age 0, or resumes at the age that was given",
    )
    has_risen = make_and(after.heartbeat, make_not(before.heartbeat))
    yield Claim(is_equal(after.has_ticked, has_risen), "each rise of the heartbeat is one second")
    if scan.is_power_up:
        stay_latched = (
            make_implication(bit, after.latched_alarms[alarm])
            for alarm, bit in before.latched_alarms.items()
        )
        yield Claim(make_and(*stay_latched), "every alarm stays latched")
    may_lose_age = make_and(int(scan.is_power_up), make_not(after.is_loaded))
    yield Claim(
        make_implication(before.is_age_known, make_or(after.is_age_known, may_lose_age)),
        "the crop age is lost only with the settings",
    )
    for loop in scan.recipe.loops:
        yield from _list_loop_claims(scan, loop)


def is_drain_blocked(scan: ScanTransition, loop: Loop) -> SymbolicInt:
    """Return whether the drain of `loop` is due, and an undriven output that opposes it is on."""
    if loop.drain is None:
        return 0
    current = scan.after.loops[loop]
    is_due = make_or(current.is_recovering, is_equal(current.step_number, loop.drain_number))
    blockers = find_drain_blockers(scan.plant, scan.recipe, loop)
    return make_and(is_due, is_any_on(scan.after, blockers))


def _list_loop_claims(scan: ScanTransition, loop: Loop) -> Iterator[Claim]:
    before, after = scan.before, scan.after
    old, new = before.loops[loop], after.loops[loop]
    step, step_end = _advance_steps(scan, loop)
    next_round = make_choice(after.has_restarted, 0, old.next_round)
    is_due = make_and(is_equal(step, 0), is_at_most(next_round, after.age))
    begins_round = make_and(after.has_ticked, before.is_active, scan.is_growing, is_due)
    presets = {name: scan.get_current_preset(after.stage_times, name) for name in new.times}
    step = make_choice(begins_round, 1, step)
    step_end = make_choice(
        begins_round, add_terms(after.age, presets[loop.steps[0].name]), step_end
    )
    next_round = make_choice(begins_round, add_terms(after.age, presets[loop.name]), next_round)
    if loop.drain is not None:  # a blocked drain restarts, and its first second may be short
        restarted_end = add_terms(add_terms(after.age, new.times[loop.drain]), 1)
        step_end = make_choice(is_drain_blocked(scan, loop), restarted_end, step_end)
    is_scheduled = make_not(make_or(old.is_recovering, new.is_recovering))
    yield Claim(
        make_implication(
            is_scheduled, is_equal(new.step_number, step), is_equal(new.next_round, next_round)
        ),
        f'the steps of "{loop.name}" follow in order, and its rounds begin on time',
    )
    yield Claim(
        make_implication(
            is_scheduled, make_or(is_equal(step, 0), is_equal(new.step_end, step_end))
        ),
        f'each step of "{loop.name}" lasts its preset',
    )
    takes_presets = make_or(begins_round, int(scan.is_power_up))
    expected_times = (
        is_equal(seconds, make_choice(takes_presets, presets[name], old.times[name]))
        for name, seconds in new.times.items()
    )
    yield Claim(
        make_implication(make_or(after.is_loaded, int(not scan.is_power_up)), *expected_times),
        f'a round of "{loop.name}" keeps the presets of the stage in which it began',
    )
    if scan.is_power_up and loop.drain is not None:
        longest_drain = max(stage.times[loop.drain] for stage in scan.recipe.stages)
        yield Claim(
            make_or(after.is_loaded, is_at_most(longest_drain, new.times[loop.drain])),
            f'without settings, "{loop.drain}" lasts as long as in any stage',
        )
    yield Claim(
        make_implication(
            new.is_recovering, make_or(old.is_recovering, before.is_stopped, int(scan.is_power_up))
        ),
        f'only a stop or a power cut interrupts "{loop.name}"',
    )


def _advance_steps(scan: ScanTransition, loop: Loop) -> tuple[SymbolicInt, SymbolicInt]:
    """Return the step and its end once every step whose time is over has been left."""
    before, after = scan.before, scan.after
    old = before.loops[loop]
    step = make_choice(after.has_restarted, 0, old.step_number)
    step_end = old.step_end
    for number, next_step in enumerate((*loop.steps[1:], None), 1):
        has_ended = make_and(
            before.is_active, is_equal(step, number), is_at_most(step_end, after.age)
        )
        step = make_choice(has_ended, number + 1 if next_step else 0, step)
        if next_step:
            step_end = make_choice(
                has_ended, add_terms(step_end, old.times[next_step.name]), step_end
            )
    return step, step_end
