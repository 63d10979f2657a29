"""Claims on the outputs: interlocks hold, and each output follows its steps and setpoints."""

from collections.abc import Iterator

from patterncc.ir.alarms import get_driven_outputs
from patterncc.ir.plant import Output, Plant
from patterncc.ir.recipe import Recipe
from patterncc.verify.sequencer.scan import (
    Claim,
    ScanTransition,
    are_all_on,
    is_any_on,
    is_less,
    make_implication,
)
from patterncc.verify.sequencer.state import SequencerState
from patterncc.verify.sequencer.timing import is_drain_blocked
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    is_equal,
    make_and,
    make_choice,
    make_not,
    make_or,
)


def list_output_invariants(state: SequencerState, plant: Plant, recipe: Recipe) -> Iterator[Claim]:
    driven_outputs = get_driven_outputs(plant, recipe) & state.outputs.keys()
    for output in plant.outputs:
        if output.name not in driven_outputs:
            continue
        for other_name in sorted(driven_outputs.intersection(output.opposes)):
            are_both_on = are_all_on(state, (output.name, other_name))
            yield Claim(
                make_not(are_both_on), f"{output.name} and {other_name} are never on together"
            )


def list_output_claims(scan: ScanTransition) -> Iterator[Claim]:
    after = scan.after
    driven_outputs = get_driven_outputs(scan.plant, scan.recipe)
    yield Claim(
        make_not(make_and(after.is_healthy_signal_on, make_or(*after.latched_alarms.values()))),
        "the healthy contact is off while an alarm is latched",
    )
    for output in scan.plant.outputs:
        if output.scale and output.name in scan.recipe.setpoints:
            setpoint = scan.get_current_preset(after.stage_setpoints, output.name)
            is_running = make_and(after.is_active, scan.is_growing)
            expected = make_choice(is_running, setpoint, output.scale.to_count(output.safe_state))
            yield Claim(
                is_equal(after.outputs[output.name], expected), f"{output.name} has its setpoint"
            )
        elif output.name in driven_outputs and output.name in after.outputs:
            yield from _list_switching_claims(scan, output)


def _list_switching_claims(scan: ScanTransition, output: Output) -> Iterator[Claim]:
    before = scan.before
    after = scan.after
    name = output.name
    is_on = after.outputs[name]
    for other_name in output.opposes:
        # An opposing output that the program never reads could be on at any time.
        are_both_on = make_and(is_on, after.outputs.get(other_name, 1))
        yield Claim(make_not(are_both_on), f"{name} and {other_name} are never on together")
    is_opposed = make_or(is_any_on(before, output.opposes), is_any_on(after, output.opposes))
    is_scheduled = _is_scheduled(scan, name)
    yield Claim(
        make_implication(is_scheduled, make_or(is_on, is_opposed)),
        f"{name} is on throughout its steps",
    )
    boosts = (
        bit
        for alarm, bit in after.boosts.items()
        if alarm.fault.boost and alarm.fault.boost.output == name
    )
    are_loops_idle = make_and(*(is_equal(loop.step_number, 0) for loop in after.loops.values()))
    is_idle = make_or(
        make_not(scan.is_driving), make_and(make_not(scan.is_growing), are_loops_idle)
    )
    is_safe_on = is_idle if output.safe_state else 0
    is_boosted = make_and(make_or(*boosts), make_not(after.is_stopped))
    yield Claim(
        make_implication(is_on, make_or(is_scheduled, is_boosted, is_safe_on)),
        f"{name} is on only for a step, a boost or its safe state",
    )
    yield Claim(
        make_implication(is_safe_on, make_or(is_on, is_opposed, after.is_any_recovering)),
        f"{name} takes its safe state",
    )


def _is_scheduled(scan: ScanTransition, output_name: str) -> SymbolicInt:
    """Return whether a step that turns `output_name` on is running after `scan`."""
    after = scan.after
    conditions = []
    for loop, current in after.loops.items():
        has_time_left = make_and(scan.is_driving, is_less(after.age, current.step_end))
        is_unblocked = make_not(is_drain_blocked(scan, loop))
        for number, step in enumerate(loop.steps, 1):
            if output_name in step.outputs:
                may_run = is_unblocked if step.name == loop.drain else 1
                conditions.append(
                    make_and(has_time_left, is_equal(current.step_number, number), may_run)
                )
        if output_name in loop.drain_outputs:
            conditions.append(make_and(current.is_recovering, is_unblocked))
    return make_or(*conditions)
