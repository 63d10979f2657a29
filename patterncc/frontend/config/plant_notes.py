"""Notes on plant and recipe settings that are valid but probably unintended."""

from collections.abc import Iterator

from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet


def collect_plant_notes(
    plant: Plant, rules: RuleSet | None, recipe: Recipe | None
) -> Iterator[str]:
    """Yield the notes for a build of `rules` and `recipe` on `plant`."""
    if plant.is_draft:
        location = plant.get_location("") or "the plant"
        yield f"not for a PLC: {location} was guessed. Check it, then remove `guessed = true`."
    for sensor in plant.sensors:
        if not sensor.detects_wire_break:
            yield f"a cut wire on {sensor.name} cannot be seen: an end of its range is valid."
    loops = recipe.loops if recipe else ()
    for loop in loops:
        is_drain_unstated = loop.drain is None and not loop.drain_is_stated
        driving_steps = [step for step in loop.steps if step.outputs]
        if is_drain_unstated and len(driving_steps) > 1:
            yield f'"{loop.name}" has no `drain` step: it continues unchanged after a power cut.'
    alarm_names = {*plant.classes, *plant.alarms.rule_names}
    if rules:
        alarm_names.update(rules.classes, rules.alarm_names)
    for fault in plant.faults:
        if fault.name not in alarm_names:
            yield f'the [[fault]] "{fault.name}" is neither a class nor an ALARM of these rules.'
