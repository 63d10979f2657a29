"""The alarms of a program, with the code and the bit of each."""

from dataclasses import dataclass, replace
from typing import Literal

from patterncc.ir.plant import Fault, Plant
from patterncc.ir.recipe import Loop, Recipe, Step

FLAGS_PER_WORD = 15  # the sign bit is unused, since PLCs differ in how they convert it
RULE_SLOT_COUNT = 7  # the low bits of word 0 belong to ALARM rules, so that a table can raise them
DEFAULT_OVERDUE_TIMEOUT = 8 * 3600  # seconds; it detects a broken wire on the start input

SENSOR_FAULT = Fault("sensor fault", "a reading was outside its valid range: check the wiring", 1)
NOT_JUDGED = Fault(
    "not judged", "several cycles in a row got no verdict, or a pending verdict was lost", 1
)
NO_SETTINGS = Fault("no settings", "no rules or timers are loaded: upload them", 1)
OVERDUE = Fault("overdue", "no cycle has started for too long", 1)
AGE_LOST = Fault("crop age lost", "begin a crop, or restore its age", 1)
MEMORY_LOST = Fault(
    "memory lost", "the PLC is new or has lost its latched alarms: check the machine", 1
)
DRAIN_BLOCKED = Fault("drain blocked", "an opposing output holds the drain valve off", 1)

type AlarmKind = Literal["rule", "system", "class"]


@dataclass(frozen=True)
class Alarm:
    kind: AlarmKind
    code: int  # from 1; independent of the rules if the plant pins the names
    fault: Fault

    @property
    def name(self) -> str:
        return self.fault.name

    @property
    def word_index(self) -> int:
        return (self.code - 1) // FLAGS_PER_WORD

    @property
    def mask(self) -> int:
        return 1 << ((self.code - 1) % FLAGS_PER_WORD)


def assign_rule_slots(plant: Plant, alarm_names: tuple[str, ...]) -> tuple[str, ...]:
    """Return ALARM names in slot order: those that `plant` pins, then other `alarm_names`."""
    return tuple(dict.fromkeys((*plant.alarms.rule_names, *alarm_names)))


def list_alarms(
    plant: Plant,
    classes: tuple[str, ...],
    slots: tuple[str, ...],
    *,
    has_settings: bool,
    has_drain_alarm: bool,
) -> tuple[Alarm, ...]:
    """Return every alarm in order of code, for `classes` and the ALARM rule names in `slots`.

    A program with settings detects memory loss by NO_SETTINGS and AGE_LOST. One without has
    MEMORY_LOST at the code of AGE_LOST. DRAIN_BLOCKED comes last, so it shifts no other code.
    """
    memory_fault = AGE_LOST if has_settings else MEMORY_LOST
    system_faults = (SENSOR_FAULT, NOT_JUDGED, NO_SETTINGS, OVERDUE, memory_fault)
    faults_by_name = {fault.name: fault for fault in plant.faults}

    def get_fault(name: str) -> Fault:
        fault = faults_by_name.get(name, Fault(name))
        return replace(fault, is_shadow=fault.is_shadow or plant.alarms.is_shadow)

    alarms = []
    for code, name in enumerate(slots[:RULE_SLOT_COUNT], 1):
        alarms.append(Alarm("rule", code, get_fault(name)))
    for code, fault in enumerate(system_faults, RULE_SLOT_COUNT + 1):
        alarms.append(Alarm("system", code, fault))
    for label in filter(plant.is_fault, classes):
        alarms.append(Alarm("class", alarms[-1].code + 1, get_fault(label)))
    for name in slots[RULE_SLOT_COUNT:]:
        alarms.append(Alarm("rule", alarms[-1].code + 1, get_fault(name)))
    if has_drain_alarm:
        alarms.append(Alarm("system", alarms[-1].code + 1, DRAIN_BLOCKED))
    return tuple(alarms)


def find_drain_blockers(plant: Plant, recipe: Recipe, loop: Loop) -> list[str]:
    """Return the outputs that oppose the drain step of `loop` and that the program only reads."""
    driven_outputs = get_driven_outputs(plant, recipe)
    return [
        output.name
        for output in plant.outputs
        if output.name not in driven_outputs and loop.drain_uses_any(output.opposes)
    ]


def get_driven_outputs(plant: Plant, recipe: Recipe | None) -> set[str]:
    """Return the on/off outputs that a step of `recipe` or an enabled boost turns on."""
    output_names = {name for step in _list_steps(recipe) for name in step.outputs}
    for fault in plant.faults:
        if fault.boost and not (fault.is_shadow or plant.alarms.is_shadow):
            output_names.add(fault.boost.output)
    return output_names


def get_start_steps(plant: Plant, recipe: Recipe | None) -> list[Step]:
    """Return the steps that begin a cycle. If there are none, the plant's start input does."""
    return [step for step in _list_steps(recipe) if step.name in plant.start_steps]


def get_overdue_timeout(plant: Plant, recipe: Recipe | None) -> int:
    """Return the seconds without a cycle that raise the OVERDUE alarm, or 0 if it is disabled."""
    if not plant.sensors:
        return 0
    if plant.alarms.overdue_timeout is not None:
        return plant.alarms.overdue_timeout
    # A sequencer that starts the cycles cannot stop without raising another alarm.
    return 0 if get_start_steps(plant, recipe) else DEFAULT_OVERDUE_TIMEOUT


def _list_steps(recipe: Recipe | None) -> list[Step]:
    return [step for loop in recipe.loops for step in loop.steps] if recipe else []
