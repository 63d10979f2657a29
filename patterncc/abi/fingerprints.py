"""Fingerprints of plants and recipes, which programs in PLCs and stored backups hold.

The canonical forms below are a stored format. Their keys, order and defaults must not change,
whatever the Python names are. A key is omitted at its default value, so a new key does not change
the fingerprint of a plant that does not set it.
"""

import hashlib
from collections.abc import Iterable, Mapping
from fractions import Fraction

from patterncc.ir.plant import (
    INT_MAX,
    AlarmConfig,
    Fault,
    MemoryConfig,
    Output,
    Plant,
    Scale,
    Sensor,
)
from patterncc.ir.recipe import Loop, Recipe


def compute_fingerprint(canonical_form: object) -> int:
    """Return a number from 1 to 32767, so that cleared memory never matches it."""
    digest = hashlib.sha256(ascii(canonical_form).encode()).digest()
    return int.from_bytes(digest[:4], "big") % INT_MAX + 1


def canonicalize_plant(plant: Plant) -> object:
    """Return what the program depends on. Descriptions and link settings are omitted."""
    aliases = _get_spare_class_aliases(plant)
    faults = [_canonicalize_fault(fault, aliases) for fault in plant.faults]
    return [
        *_omit_default("samples", plant.sample_count, 1),
        *_omit_default("period", plant.period, Fraction(1)),
        *_omit_default("sensors", [_canonicalize_sensor(sensor) for sensor in plant.sensors], []),
        *_omit_default("start", plant.start, None),
        *_omit_default("verdict", plant.verdict, None),
        *_omit_default("classes", canonicalize_classes(plant), []),
        *_omit_default("spares", plant.spare_class_count, 0),
        *_omit_default("start_steps", list(plant.start_steps), ["push"]),
        *_omit_default("begin", plant.begin, None),
        *_omit_default("outputs", [_canonicalize_output(output) for output in plant.outputs], []),
        ("limits", {name: (low, high) for name, (low, high) in sorted(plant.limits.items())}),
        *_omit_default("alarms", _canonicalize_alarms(plant.alarms, aliases), []),
        *_omit_default("faults", faults, []),
        *_omit_default("memory", _canonicalize_memory(plant.memory), []),
    ]


def canonicalize_classes(plant: Plant) -> list[str]:
    """Return the pinned classes, with each spare class replaced by its alias."""
    aliases = _get_spare_class_aliases(plant)
    return [aliases.get(name, name) for name in plant.classes]


def canonicalize_recipe(recipe: Recipe) -> object:
    """Return the structure that is compiled. Times and setpoint values are omitted."""
    loops = [_canonicalize_loop(loop) for loop in recipe.loops]
    return [loops, len(recipe.stages), list(recipe.setpoints)]


def _omit_default(key: str, value: object, default: object) -> list[tuple[str, object]]:
    return [] if value == default else [(key, value)]


def _to_optional_list(values: Iterable[object] | None) -> list[object] | None:
    return None if values is None else list(values)


def _get_spare_class_aliases(plant: Plant) -> dict[str, str]:
    """The program depends only on a spare class's code and on whether it raises an alarm."""
    spare_classes = plant.classes[len(plant.classes) - plant.spare_class_count :]
    return {name: f"\0{index} {plant.is_fault(name)}" for index, name in enumerate(spare_classes)}


def _canonicalize_scale(scale: Scale) -> object:
    return [("range", list(scale.range)), ("counts", list(scale.counts))]


def _canonicalize_sensor(sensor: Sensor) -> object:
    return [
        ("name", sensor.name),
        ("unit", sensor.unit),
        ("scale", _canonicalize_scale(sensor.scale)),
        ("valid", list(sensor.valid_counts)),
        ("address", sensor.address),
        *_omit_default("once", sensor.is_scalar, False),
        *_omit_default("values", list(sensor.nominal_values), []),
    ]


def _canonicalize_output(output: Output) -> object:
    return [
        ("name", output.name),
        ("address", output.address),
        *_omit_default("safe", output.safe_state, Fraction(0)),
        *_omit_default("opposes", list(output.opposes), []),
        *_omit_default("scale", output.scale and _canonicalize_scale(output.scale), None),
        *_omit_default("unit", output.unit, ""),
    ]


def _canonicalize_alarms(alarms: AlarmConfig, aliases: Mapping[str, str]) -> object:
    normal = alarms.normal_classes and tuple(
        aliases.get(name, name) for name in alarms.normal_classes
    )
    return [
        *_omit_default("normal", _to_optional_list(normal), None),
        *_omit_default("rules", list(alarms.rule_names), []),
        *_omit_default("shadow", alarms.is_shadow, False),
        *_omit_default("not_judged", alarms.not_judged_limit, 3),
        *_omit_default("overdue", alarms.overdue_timeout, None),
        *_omit_default("acknowledge", alarms.acknowledge, None),
        *_omit_default("reset", alarms.reset, None),
        *_omit_default("horn", alarms.horn, None),
        *_omit_default("healthy", alarms.healthy, None),
        *_omit_default("lamps", list(alarms.lamps), []),
    ]


def _canonicalize_fault(fault: Fault, aliases: Mapping[str, str]) -> object:
    boost = fault.boost and [
        ("output", fault.boost.output),
        ("seconds", fault.boost.seconds),
        ("retries", fault.boost.max_retries),
    ]
    return [
        ("name", aliases.get(fault.name, fault.name)),
        *_omit_default("priority", fault.priority, 2),
        *_omit_default("confirm", list(fault.confirm), [1, 1]),
        *_omit_default("shadow", fault.is_shadow, False),
        *_omit_default("stop", fault.stops_recipe, False),
        *_omit_default("boost", boost, None),
    ]


def _canonicalize_memory(memory: MemoryConfig) -> object:
    return [
        *_omit_default("words", _to_optional_list(memory.words), None),
        *_omit_default("retained", _to_optional_list(memory.retained), None),
        *_omit_default("bits", _to_optional_list(memory.bits), None),
        *_omit_default("timers", _to_optional_list(memory.timers), None),
        *_omit_default("labels", _to_optional_list(memory.labels), None),
        *_omit_default("bank", memory.bank_words, None),
    ]


def _canonicalize_loop(loop: Loop) -> object:
    steps = [
        [("name", step.name), *_omit_default("outputs", list(step.outputs), [])]
        for step in loop.steps
    ]
    return [("name", loop.name), ("steps", steps), *_omit_default("drain", loop.drain, None)]
