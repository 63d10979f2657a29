"""Refuses recipes that can leave a vessel wet after a round, a stop or a power cut."""

import re

from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Loop, Recipe, Step
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter

_LIQUID_TRANSFER_NAME = re.compile("drain|empty|fill|flood|immers|push|withdraw", re.IGNORECASE)
_FILL_NAME = re.compile("fill|flood|push", re.IGNORECASE)


def check_drains(recipe: Recipe, plant: Plant) -> None:
    """Raise InputError unless each loop of `recipe` ends with its vessel drained."""
    for loop in recipe.loops:
        if loop.drain is None:
            _check_drain_is_optional(loop, recipe, plant)
            continue
        _check_drain_valve(loop, recipe, plant)
        _check_no_fill_after_drain(loop, recipe, plant)
        _check_safe_state_does_not_fill(loop, recipe, plant)
        _check_other_loops(loop, recipe, plant)


def check_stop_actions(recipe: Recipe | None, plant: Plant) -> None:
    """Raise InputError if a fault has `stop = true` and the program has no output to stop."""
    if recipe and (recipe.setpoints or any(map(_list_switching_steps, recipe.loops))):
        return
    for index, fault in enumerate(plant.faults):
        if fault.stops_recipe and not (fault.is_shadow or plant.alarms.is_shadow):
            reason = "the recipe drives no output" if recipe else "the program has no recipe"
            raise InputError(
                f'the stop of "{fault.name}" would stop nothing, because {reason}',
                f"Compile with the {format_parameter('recipe')} that drives the valves. If your "
                "own program drives them,\n"
                "delete `stop` and interlock them with `healthy` or `lamps` under [alarms].",
                plant.get_location(f"fault.{index}.stop"),
                code=ErrorCode.UNSAFE,
            )


def _list_switching_steps(loop: Loop) -> list[Step]:
    return [step for step in loop.steps if step.outputs]


def _list_fill_steps(loop: Loop) -> list[Step]:
    """Return the steps before the drain that turn an output on and may fill the vessel."""
    steps_before_drain = loop.steps[: loop.drain_number - 1]
    return [step for step in steps_before_drain if step.outputs and step.fills is not False]


def _is_evident_fill(step: Step, plant: Plant) -> bool:
    """Return `step.fills`, or else whether `step` starts the detector or is named like a fill."""
    if step.fills is not None:
        return step.fills
    return step.name in plant.start_steps or bool(_FILL_NAME.search(step.name))


def _check_drain_is_optional(loop: Loop, recipe: Recipe, plant: Plant) -> None:
    """Require a `loop` that seems to move liquid to state `drain`, as a step name or as false."""
    for step in loop.steps:
        if step.fills:
            raise InputError(
                f'step "{step.name}" fills a vessel, but the loop "{loop.name}" has no drain step',
                'Under its [[loop]], set drain = "NAME" to the step that empties the vessel.',
                recipe.get_location(loop.name),
                code=ErrorCode.UNSAFE,
            )
    reason = None if loop.drain_is_stated else _find_vessel_evidence(loop, recipe, plant)
    if reason:
        raise InputError(
            f'the loop "{loop.name}" does not state its `drain`, and {reason}',
            'Under its [[loop]], set drain = "NAME" to the step that empties the vessel. That step'
            "\nruns after a stop or a power cut. If no vessel needs it, set drain = false.",
            recipe.get_location(loop.name),
            code=ErrorCode.UNSAFE,
        )


def _find_vessel_evidence(loop: Loop, recipe: Recipe, plant: Plant) -> str | None:
    """Return a reason to think that `loop` fills a vessel, if there is one."""
    steps = _list_switching_steps(loop)
    driven_outputs = {name for step in steps for name in step.outputs}
    for output in plant.outputs:
        if output.name in driven_outputs and output.opposes:
            return f'its output "{output.name}" opposes "{output.opposes[0]}"'
    names = [loop.name, *(step.name for step in loop.steps), *sorted(driven_outputs)]
    for name in filter(_LIQUID_TRANSFER_NAME.search, names if steps else ()):
        return f'the name "{name}" suggests a vessel'
    has_several_states = len({frozenset(step.outputs) for step in steps}) > 1
    if has_several_states and plant.sensors and not any(other.drain for other in recipe.loops):
        return "its steps may fill and empty the vessel that the sensors watch"
    return None


def _check_drain_valve(loop: Loop, recipe: Recipe, plant: Plant) -> None:
    if not loop.drain_outputs:
        raise InputError(
            f'the drain step "{loop.drain}" turns on no output, so it cannot empty the vessel',
            'Give it its valve, as in on = ["withdraw_valve"]. If the vessel empties by itself when'
            "\nall outputs are off, set drain = false under its [[loop]].",
            recipe.get_location(str(loop.drain)),
            code=ErrorCode.UNSAFE,
        )
    fill_steps = _list_fill_steps(loop)
    if fill_steps and all(set(step.outputs) == set(loop.drain_outputs) for step in fill_steps):
        raise InputError(
            f'the drain step "{loop.drain}" turns on the same outputs as "{fill_steps[0].name}"',
            f'Give it the valve that empties the vessel. If "{fill_steps[0].name}" does not fill '
            "the vessel,\nset fills = false in that step.",
            recipe.get_location(str(loop.drain)),
            code=ErrorCode.UNSAFE,
        )
    if any(loop.drain_uses_any(output.opposes) for output in plant.outputs):
        return
    fill_outputs = {name for step in fill_steps for name in step.outputs}
    used_outputs = {name for step in loop.steps for name in step.outputs}
    for output in plant.outputs:
        if output.name not in used_outputs and not fill_outputs.isdisjoint(output.opposes):
            raise InputError(
                f'the drain step "{loop.drain}" does not turn on "{output.name}", which opposes '
                "the fill, nor any output that does",
                f'If "{output.name}" empties the vessel, turn it on in this step. Otherwise, in the'
                "\nplant file, list the fill valve under `opposes` of the drain valve.",
                recipe.get_location(str(loop.drain)),
                code=ErrorCode.UNSAFE,
            )


def _check_no_fill_after_drain(loop: Loop, recipe: Recipe, plant: Plant) -> None:
    for step in loop.steps[loop.drain_number - 1 :]:
        if step.fills or (step.fills is None and _can_fill_vessel(step, loop, plant)):
            raise InputError(
                f'step "{step.name}" may fill the vessel, and the drain step "{loop.drain}" does '
                "not come after it",
                "Each round would end with the vessel wet. Put the drain step after it. If it does"
                "\nnot fill the vessel, set fills = false in this step.",
                recipe.get_location(step.name),
                code=ErrorCode.UNSAFE,
            )


def _can_fill_vessel(step: Step, loop: Loop, plant: Plant) -> bool:
    """Return whether `step`, which is not before the drain, is indistinguishable from a fill."""
    outputs = set(step.outputs)
    drain_outputs = set(loop.drain_outputs)
    if not outputs or outputs == drain_outputs:
        return False
    if _is_evident_fill(step, plant):
        return True
    fill_steps = _list_fill_steps(loop)
    fill_steps = [fill for fill in fill_steps if _is_evident_fill(fill, plant)] or fill_steps
    if any(outputs >= set(fill.outputs) for fill in fill_steps):
        return True
    opposing_outputs = {
        output.name for output in plant.outputs if loop.drain_uses_any(output.opposes)
    }
    fill_valves = {name for fill in fill_steps for name in fill.outputs} | opposing_outputs
    other_outputs = outputs - drain_outputs
    if not fill_steps or not opposing_outputs:  # the plant does not say which valves fill
        return bool(other_outputs)
    return not other_outputs.isdisjoint(fill_valves)


def _check_safe_state_does_not_fill(loop: Loop, recipe: Recipe, plant: Plant) -> None:
    """Check the safe state, which follows the drain after a stop and after the last round."""
    safe_on_outputs = {
        output.name for output in plant.outputs if output.scale is None and output.safe_state
    }
    is_filled = False  # by an earlier step, so that this one may be a vent
    for step in _list_fill_steps(loop):
        is_evident_fill = _is_evident_fill(step, plant)
        is_drain = set(step.outputs) == set(loop.drain_outputs)
        may_fill = is_evident_fill or not (is_filled or is_drain)
        is_filled = is_filled or is_evident_fill
        if may_fill and safe_on_outputs.issuperset(step.outputs):
            raise InputError(
                f'step "{step.name}" may fill the vessel, and its outputs have safe = "on"',
                'The safe state would fill the vessel again. Set safe = "off" for '
                f'"{step.outputs[0]}" in the plant\nfile. If this step does not fill the vessel, '
                "set fills = false in it.",
                recipe.get_location(step.name),
                code=ErrorCode.UNSAFE,
            )


def _check_other_loops(loop: Loop, recipe: Recipe, plant: Plant) -> None:
    """Refuse an output of a concurrent loop whose interlock could block the drain of `loop`."""
    steps = (step for other in recipe.loops if other is not loop for step in other.steps)
    for step in steps:
        for output in plant.outputs:
            if output.name in step.outputs and loop.drain_uses_any(output.opposes):
                raise InputError(
                    f'"{output.name}" could hold up "{loop.drain}", which drains the vessel',
                    f'They oppose each other. Move step "{step.name}" into loop "{loop.name}".',
                    recipe.get_location(f"{step.name}.on.{output.name}"),
                    code=ErrorCode.UNSAFE,
                )
