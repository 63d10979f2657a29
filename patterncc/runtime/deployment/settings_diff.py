"""Describes the differences between two versions of the settings, in engineering units.

Stored upload logs hold these lines, and `migration` compares them with lines that it computes
again. Their wording must not change.
"""

import difflib
from collections.abc import Iterator
from dataclasses import replace

from patterncc.abi.register_map import RegisterMap
from patterncc.frontend.config.durations import format_duration
from patterncc.ir.formatting import format_number
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import SECONDS_PER_DAY, Recipe
from patterncc.ir.rules import RuleSet
from patterncc.runtime.deployment.bank_decoding import decode_recipe, resolve_slot_names
from patterncc.runtime.deployment.settings import SettingsBank


def describe_changes(old: SettingsBank, new: SettingsBank, register_map: RegisterMap) -> list[str]:
    """Return the rules removed from `old` (-) and added in `new` (+), then each changed time."""
    lines: list[str] = []
    if old.table_words != new.table_words:
        lines += _diff_rules(old, new, register_map)
        old_names = resolve_slot_names(register_map, old.slot_names)
        new_names = resolve_slot_names(register_map, new.slot_names)
        for code, (old_name, new_name) in enumerate(zip(old_names, new_names, strict=True), 1):
            if old_name != new_name:
                lines.append(f'alarm code {code} is "{new_name}"')
    if old.preset_words != new.preset_words:
        lines += _diff_presets(old, new, register_map.plant)
    return lines


def _diff_rules(old: SettingsBank, new: SettingsBank, register_map: RegisterMap) -> Iterator[str]:
    if old.table_words and not (old.rules_text and new.rules_text):
        # One side has no source text, so compare both as they are decoded from their tables.
        old = replace(old, rules_text="", slot_names=new.slot_names)
        new = replace(new, rules_text="")
    old_lines = _format_rule_lines(old.to_rule_set(register_map), register_map.plant)
    new_lines = _format_rule_lines(new.to_rule_set(register_map), register_map.plant)
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield from (f"- {line}" for line in old_lines[old_start:old_end])
            yield from (f"+ {line}" for line in new_lines[new_start:new_end])


def _format_rule_lines(rules: RuleSet | None, plant: Plant) -> list[str]:
    if rules is None:
        return []
    directives = replace(rules, rules=(), alarms=(), sensors=(), heading="")
    lines = directives.format_source().split("\n")
    for rule in (*rules.rules, *rules.alarms):
        sensor_units = (plant.sensors_by_name[name].unit for name in rule.sensors)
        units = dict.fromkeys(unit for unit in sensor_units if unit)
        lines.append(rule.format_source() + (f"  ({', '.join(units)})" if units else ""))
    return [line for line in lines if line]


def _diff_presets(old: SettingsBank, new: SettingsBank, plant: Plant) -> Iterator[str]:
    structure = new.parse_recipe_structure() or old.parse_recipe_structure()
    old_values = _format_presets(old, structure, plant)
    new_values = _format_presets(new, structure, plant)
    for label, value in new_values.items():
        if old_values.get(label) != value:
            yield f"{label}: {old_values.get(label, 'not set')} -> {value}"


def _format_presets(
    settings: SettingsBank, structure: Recipe | None, plant: Plant
) -> dict[str, str]:
    """Return the text of each preset by its label; raw words if there is no `structure`."""
    if structure is None or not settings.preset_words:
        words = enumerate(settings.preset_words)
        return {f"preset word {offset}": str(word) for offset, word in words}
    units = {output.name: output.unit for output in plant.outputs}
    loop_names = {loop.name for loop in structure.loops}
    values = {}
    for stage in decode_recipe(settings.preset_words, structure, plant).stages:
        values[f"{stage.name}, length"] = format_duration(stage.days * SECONDS_PER_DAY)
        for name, seconds in stage.times.items():
            label = f"{name} every" if name in loop_names else name
            values[f"{stage.name}, {label}"] = format_duration(seconds)
        for name, setpoint in stage.setpoints.items():
            values[f"{stage.name}, {name}"] = f"{format_number(setpoint)} {units[name]}".rstrip()
    return values
