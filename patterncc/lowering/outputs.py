"""Drives the plant's outputs: from the recipe, from a fault's action, or to their safe state."""

from collections.abc import Iterator

from patterncc.abi.preset_encoding import get_setpoint_presets
from patterncc.ir.alarms import Alarm
from patterncc.ir.plant import Output
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    NEVER,
    Coil,
    Compare,
    Condition,
    Move,
    Rung,
    Section,
    TimerOn,
    Variable,
    Word,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.alarms import get_button_condition, lower_latch_test
from patterncc.lowering.scope import Scope
from patterncc.lowering.sequencer import (
    get_drain_bit,
    get_drain_permit,
    get_stage_presets,
    get_step_bit,
)
from patterncc.support.diagnostics import ErrorCode, InputError


def list_boost_alarms(scope: Scope) -> list[Alarm]:
    alarms = scope.register_map.alarms
    return [alarm for alarm in alarms if alarm.fault.boost and not alarm.fault.is_shadow]


def get_boost_bit(scope: Scope, alarm: Alarm) -> Variable:
    return scope.declare_bit(f"boost for {alarm.name}")


def lower_outputs(scope: Scope, recipe: Recipe | None) -> Section:
    stop_alarms = [alarm for alarm in scope.register_map.alarms if alarm.fault.stops_recipe]
    mask_rung, is_stop_latched = lower_latch_test(scope, "stop", stop_alarms)
    body = [
        mask_rung,
        make_rung(
            is_stop_latched,
            Coil(scope.stopped),
            comment="A safe stop lasts until its alarm is reset",
        ),
    ]
    boost_alarms = list_boost_alarms(scope)
    boost_names = [alarm.name for alarm in boost_alarms]
    # A class and an ALARM rule with the same name share one fault entry, and so one boost.
    for name in dict.fromkeys(boost_names):
        alarms = [alarm for alarm in boost_alarms if alarm.name == name]
        retry_count = scope.get_register("tries")[boost_names.index(name)]
        body += _lower_boost(scope, recipe, alarms, retry_count)
    for output in scope.plant.outputs:
        demand = NEVER if output.scale else _get_demand(scope, recipe, output)
        if demand == NEVER:
            continue
        # The interlock also reads outputs that this program does not drive: the engineer's may.
        is_opposed = make_or(*map(scope.get_output_port, output.opposes))
        coil = Coil(scope.get_output_port(output.name))
        body.append(make_rung(make_and(demand, negate(is_opposed)), coil, comment=output.name))
    if recipe:
        body += _lower_setpoints(scope, recipe)
    return Section("Outputs", tuple(body))


def _lower_boost(
    scope: Scope, recipe: Recipe | None, alarms: list[Alarm], retry_count: Word
) -> list[Rung]:
    """Lower the boost that any of `alarms` starts. They have the same fault entry."""
    alarm = alarms[0]
    is_raised = make_or(*(scope.get_raised_bit(trigger.code) for trigger in alarms))
    boost = alarm.fault.boost
    assert boost is not None
    is_boosting = get_boost_bit(scope, alarm)
    timer = scope.declare_timer(is_boosting.name, boost.seconds * 1000)
    boost_begins = scope.declare_bit(f"begin {is_boosting.name}")
    is_permitted = make_and(negate(scope.bench), *_get_boost_permits(scope, recipe, boost.output))
    has_retries_left = Compare(retry_count, Relation.LT, boost.max_retries)
    is_normal_verdict = make_or(
        *(
            Compare(scope.get_register("verdict"), Relation.EQ, code)
            for code, label in enumerate(scope.register_map.classes, 1)
            if not scope.plant.is_fault(label)
        )
    )
    has_recovered = make_and(is_normal_verdict, scope.decided, negate(scope.bench))
    return [
        make_rung(
            make_and(
                is_raised,
                negate(is_boosting),
                is_permitted,
                has_retries_left,
            ),
            Coil(boost_begins),
            make_increment(retry_count),
            comment=f"{alarm.name}: {boost.output} for {boost.seconds} s, "
            f"at most {boost.max_retries} in a row",
        ),
        make_rung(
            make_and(
                make_or(boost_begins, is_boosting),
                negate(timer),
                negate(scope.stopped),
                is_permitted,
            ),
            Coil(is_boosting),
        ),
        make_rung(is_boosting, TimerOn(timer)),
        make_rung(
            make_or(has_recovered, get_button_condition(scope, "reset")), Move(retry_count, 0)
        ),
    ]


def _get_boost_permits(
    scope: Scope, recipe: Recipe | None, output_name: str
) -> Iterator[Condition]:
    """A boost that can fill a vessel or block its drain runs only in the steps before the drain."""
    outputs = scope.plant.outputs
    opposed_names = next(output.opposes for output in outputs if output.name == output_name)
    boosts = (alarm.fault.boost for alarm in list_boost_alarms(scope))
    on_outside_rounds = {boost.output for boost in boosts if boost}
    on_outside_rounds |= {output.name for output in outputs if output.safe_state}
    for loop_index, loop in enumerate(recipe.loops if recipe else ()):
        if loop.drain is None:
            continue
        # A drain output is harmless, unless it fills by itself, as a reversible pump does.
        can_fill = any(
            output_name in step.outputs and on_outside_rounds.issuperset(step.outputs)
            for step in loop.steps[: loop.drain_number - 1]
        )
        if output_name in loop.drain_outputs and not can_fill:
            continue
        is_used_by_loop = any(output_name in step.outputs for step in loop.steps)
        if is_used_by_loop or loop.drain_uses_any(opposed_names):
            step_number = scope.get_register("steps")[loop_index]
            yield Compare(step_number, Relation.GT, 0)
            yield Compare(step_number, Relation.LT, loop.drain_number)


def _get_demand(scope: Scope, recipe: Recipe | None, output: Output) -> Condition:
    """Return the condition under which the on/off `output` is on, before its interlocks."""
    is_boosted = make_or(
        *(
            get_boost_bit(scope, alarm)
            for alarm in list_boost_alarms(scope)
            if alarm.fault.boost and alarm.fault.boost.output == output.name
        )
    )
    if recipe is None:
        if output.safe_state and is_boosted != NEVER:
            raise InputError(
                f'with no recipe "{output.name}" is always on, so a boost cannot turn it on',
                'Remove its safe = "on", or boost another output.',
                scope.plant.get_location("output"),
                code=ErrorCode.CONFLICT,
            )
        return is_boosted

    driving_steps = [
        (loop, step) for loop in recipe.loops for step in loop.steps if output.name in step.outputs
    ]
    if not driving_steps and is_boosted == NEVER:
        return NEVER
    # `recipe_active` was computed earlier in the scan, and a stop must act in the scan it latches.
    is_recipe_driving = make_and(scope.recipe_active, negate(scope.stopped), negate(scope.bench))
    is_in_step = make_or(*(get_step_bit(scope, step) for _, step in driving_steps))
    recovery_drains = (
        make_and(get_drain_bit(scope, loop), get_drain_permit(scope, loop))
        for loop, step in driving_steps
        if step.name == loop.drain
    )
    return make_or(
        make_and(is_in_step, is_recipe_driving),
        *recovery_drains,
        make_and(is_boosted, negate(scope.draining)),
        _get_safe_state_demand(scope, recipe, output, is_recipe_driving),
    )


def _get_safe_state_demand(
    scope: Scope, recipe: Recipe, output: Output, is_recipe_driving: Condition
) -> Condition:
    """Return the condition under which `output` is on because that is its safe state."""
    if not output.safe_state:
        return NEVER
    step_numbers = scope.get_register("steps")
    loops_idle = (
        Compare(step_numbers[index], Relation.EQ, 0) for index in range(len(recipe.loops))
    )
    has_no_crop = make_and(negate(scope.growing), *loops_idle)
    # A drain must run as it does in a round, so a vent that is safe when open closes for it.
    related_names = {output.name, *output.opposes}
    related_drains = (
        get_drain_bit(scope, loop)
        for loop in recipe.loops
        if any(not related_names.isdisjoint(step.outputs) for step in loop.steps)
    )
    return make_and(
        make_or(has_no_crop, negate(is_recipe_driving)), negate(make_or(*related_drains))
    )


def _lower_setpoints(scope: Scope, recipe: Recipe) -> Iterator[Rung]:
    stage = get_stage_presets(scope, recipe)
    presets = get_setpoint_presets(recipe, scope.plant)
    for output in scope.plant.outputs:
        if output.scale and output.name in presets:
            port = scope.get_output_port(output.name)
            safe_count = output.scale.to_count(output.safe_state)
            setpoint = stage.array[stage.offset + presets[output.name].offset]
            yield make_rung(ALWAYS, Move(port, safe_count), comment=output.name)
            yield make_rung(make_and(scope.recipe_active, scope.growing), Move(port, setpoint))
