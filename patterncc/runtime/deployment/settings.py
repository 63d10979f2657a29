"""A bank's words with the names that the PLC does not store, and the edits that uploads make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from patterncc.abi.preset_encoding import encode_presets
from patterncc.abi.register_map import BANK_HEADER_WORDS, RegisterMap
from patterncc.abi.table_encoding import RAISE, ROW_WORDS, encode_table
from patterncc.frontend.config.recipe_file import format_recipe, parse_recipe
from patterncc.frontend.rules.parser import parse_rules
from patterncc.ir.alarms import RULE_SLOT_COUNT
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import Predicate, RuleSet
from patterncc.passes.pipeline import run_passes
from patterncc.runtime.deployment.bank_decoding import (
    decode_rows,
    decode_rules,
    get_control_opcode,
    resolve_slot_names,
)
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError
from patterncc.support.parameters import format_parameter

_UNNAMED_SLOTS = ("",) * RULE_SLOT_COUNT

# For each slot that a table raises, the conjunctions of predicates that raise it.
type _SlotConditions = dict[int, set[tuple[Predicate, ...]]]


@dataclass(frozen=True)
class SettingsBank:
    version: int = 0
    table_words: tuple[int, ...] = ()  # including the unused words after the table
    preset_words: tuple[int, ...] = ()
    rules_text: str = ""  # the source of the rules; empty if it was not recorded
    slot_names: tuple[str, ...] = _UNNAMED_SLOTS  # ALARM names; empty where unknown or unused
    recipe_text: str = ""  # gives names to the presets
    classes: tuple[str, ...] = ()  # by code, as `rules_text` names them; spares may be renamed

    def has_same_words(self, other: SettingsBank) -> bool:
        return (self.table_words, self.preset_words) == (other.table_words, other.preset_words)

    def to_rule_set(self, register_map: RegisterMap) -> RuleSet | None:
        """Return the rules in `rules_text`, or those decoded from the table if it is empty."""
        if not self.rules_text:
            return decode_rules(self.table_words, register_map, self.slot_names)
        plant = replace(register_map.plant, classes=self.classes)
        source_rules = parse_rules(self.rules_text, f"settings version {self.version}", plant)
        new_names = dict(zip(self.classes, register_map.classes, strict=True))
        return _rename_classes(source_rules, new_names)

    def parse_recipe_structure(self) -> Recipe | None:
        source_name = f"settings version {self.version}"
        return parse_recipe(self.recipe_text, source_name) if self.recipe_text else None


def merge_settings(
    old_settings: SettingsBank | None,
    rules: RuleSet | None,
    recipe: Recipe | None,
    register_map: RegisterMap,
) -> SettingsBank:
    """Return `old_settings` with `rules` and `recipe`. A blank table program needs both."""
    settings = old_settings or SettingsBank()
    if register_map.table_mode and rules:
        settings = replace_rules(settings, rules, register_map)
    elif register_map.table_mode and old_settings is None:
        if register_map.plant.sensors:
            raise InputError(
                "the PLC has no rules to keep",
                "Give a rule file as well.",
                code=ErrorCode.MISSING_VALUE,
                parameter="rules",
            )
        settings = replace(settings, table_words=(0,) * _count_table_words(register_map))
    if recipe:
        return replace_recipe(settings, recipe, register_map)
    if register_map.table_mode and register_map.preset_words and old_settings is None:
        raise InputError(
            "the PLC has no timers to keep",
            f"Give {format_parameter('recipe')} as well.",
            code=ErrorCode.MISSING_VALUE,
            parameter="recipe",
        )
    return settings


def replace_rules(
    settings: SettingsBank, rules: RuleSet, register_map: RegisterMap
) -> SettingsBank:
    plant = register_map.plant
    alarm_names = tuple(dict.fromkeys((*plant.alarms.rule_names, *rules.alarm_names)))
    words = encode_table(run_passes(rules, plant), replace(register_map, rule_slots=alarm_names))
    words += [0] * (_count_table_words(register_map) - len(words))
    return replace(
        settings,
        table_words=tuple(words),
        rules_text=rules.format_source(),
        slot_names=(*alarm_names, *_UNNAMED_SLOTS)[:RULE_SLOT_COUNT],
        classes=register_map.classes,
    )


def replace_recipe(
    settings: SettingsBank, recipe: Recipe, register_map: RegisterMap
) -> SettingsBank:
    preset_words = tuple(encode_presets(recipe, register_map.plant))
    return replace(settings, preset_words=preset_words, recipe_text=format_recipe(recipe))


def assign_alarm_slots(
    new_settings: SettingsBank,
    old_settings: SettingsBank,
    read_latched_word: Callable[[], int],
    register_map: RegisterMap,
) -> SettingsBank:
    """Move the ALARM rules of `new_settings` to slots where no alarm changes its name.

    That covers alarms that are latched, and those that `old_settings` may still raise.
    `read_latched_word` returns the first word of latched alarms. It is called only for a new alarm.
    """
    pinned_count = len(register_map.plant.alarms.rule_names)
    old_conditions = _get_slot_conditions(old_settings, register_map)
    new_conditions = _get_slot_conditions(new_settings, register_map)

    target_slots: dict[int, int] = {}  # by slot in `new_settings`
    for slot, conditions in new_conditions.items():
        if slot < pinned_count:
            candidates = [slot]
        else:
            name = new_settings.slot_names[slot]
            matches = _find_old_slots(name, conditions, old_settings.slot_names, old_conditions)
            candidates = [old_slot for old_slot in matches if old_slot >= pinned_count]
        if candidates and candidates[0] not in target_slots.values():
            target_slots[slot] = candidates[0]

    unassigned_slots = [slot for slot in new_conditions if slot not in target_slots]
    latched_word = read_latched_word() if unassigned_slots else 0
    latched_slots = (slot for slot in range(RULE_SLOT_COUNT) if latched_word >> slot & 1)
    occupied_slots = {*old_conditions, *latched_slots}
    for slot in unassigned_slots:
        free_slots = [
            candidate
            for candidate in range(pinned_count, RULE_SLOT_COUNT)
            if candidate not in occupied_slots and candidate not in target_slots.values()
        ]
        if not free_slots:
            name = resolve_slot_names(register_map, new_settings.slot_names)[slot]
            raise CheckError(
                f'no alarm code is free for "{name}"',
                "The others are latched, or belong to the rules now running. Reset the alarms,\n"
                "upload the rules without their new ALARM lines, and then with them.",
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        target_slots[slot] = slot if slot in free_slots else free_slots[0]

    slot_names = list(old_settings.slot_names)
    for slot, target_slot in target_slots.items():
        keeps_old_name = target_slot in old_conditions and not new_settings.slot_names[slot]
        if not keeps_old_name:
            slot_names[target_slot] = new_settings.slot_names[slot]
    table_words = _move_alarm_slots(new_settings.table_words, target_slots, register_map)
    return replace(new_settings, table_words=table_words, slot_names=tuple(slot_names))


def _find_old_slots(
    name: str,
    conditions: set[tuple[Predicate, ...]],
    old_names: Sequence[str],
    old_conditions: _SlotConditions,
) -> list[int]:
    """Return the slots with `name`, then those with `conditions` where either name is unknown."""
    same_name = [slot for slot in range(RULE_SLOT_COUNT) if name and old_names[slot] == name]
    same_conditions = [
        slot
        for slot in old_conditions
        if old_conditions[slot] == conditions and not (name and old_names[slot])
    ]
    return same_name + same_conditions


def _count_table_words(register_map: RegisterMap) -> int:
    return register_map.preset_offset - BANK_HEADER_WORDS


def _rename_classes(rules: RuleSet, new_names: dict[str, str]) -> RuleSet:
    voting_rules = []
    for rule in rules.rules:
        votes = tuple(vote._replace(label=new_names[vote.label]) for vote in rule.votes)
        voting_rules.append(replace(rule, votes=votes))
    return replace(
        rules,
        rules=tuple(voting_rules),
        classes=tuple(new_names[name] for name in rules.classes),
        default=rules.default and new_names[rules.default],
    )


def _get_slot_conditions(settings: SettingsBank, register_map: RegisterMap) -> _SlotConditions:
    slot_numbers = [str(slot) for slot in range(RULE_SLOT_COUNT)]
    rules = decode_rules(settings.table_words, register_map, slot_numbers)
    conditions: _SlotConditions = {}
    for rule in rules.alarms if rules else ():
        conditions.setdefault(int(str(rule.alarm)), set()).add(rule.predicates)
    return dict(sorted(conditions.items()))


def _move_alarm_slots(
    table_words: Sequence[int], target_slots: dict[int, int], register_map: RegisterMap
) -> tuple[int, ...]:
    """Rewrite the slot mask of each RAISE row, which is the high byte of its second word."""
    words = list(table_words)
    for row_index, row in enumerate(decode_rows(table_words, register_map)):
        if get_control_opcode(row) == RAISE:
            new_mask = 1 << target_slots[row.value.bit_length() - 1]
            words[row_index * ROW_WORDS + 1] += 256 * (new_mask - row.value)
    return tuple(words)
