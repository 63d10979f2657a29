"""Describes a program's uploads to the equivalence check, which cannot import the compiler."""

from collections.abc import Sequence

from patterncc.abi.bank_encoding import encode_bank
from patterncc.abi.preset_encoding import encode_presets, list_presets
from patterncc.abi.register_map import compute_recipe_id, count_stage_words, plan_register_map
from patterncc.abi.table_encoding import encode_table
from patterncc.backends.registry import find_target
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.passes.pipeline import run_passes
from patterncc.support.diagnostics import InputError
from patterncc.verify.context import VerificationContext
from patterncc.verify.equivalence.banks import BankFormat, PresetLimits


def create_bank_format(reference: VerificationContext) -> BankFormat | None:
    """Return how the banks of `reference` are encoded, or None if it has no banks."""
    plant, recipe = reference.plant, reference.recipe
    is_table = reference.artifacts.manifest.table
    retained_words = find_target(reference.artifacts.manifest_path.stem).count_retained_words(plant)
    register_map = plan_register_map(plant, reference.rules, recipe, is_table, retained_words)
    if not register_map.bank_words:
        return None

    def encode_rules(rules: RuleSet | None) -> list[int] | None:
        rules_register_map = plan_register_map(plant, rules, recipe, is_table, retained_words)
        try:
            return encode_table(rules and run_passes(rules, plant), rules_register_map)
        except InputError:
            return None

    def encode_settings(version: int, rows: Sequence[int], presets: Sequence[int]) -> list[int]:
        return encode_bank(register_map, compute_recipe_id(recipe), version, rows, presets)

    limits = _list_preset_limits(recipe, plant, register_map.preset_words) if recipe else []
    rows = encode_rules(reference.rules) if is_table and plant.sensors else None
    return BankFormat(
        register_map=register_map,
        presets=encode_presets(recipe, plant) if recipe else [],
        limits=limits,
        rows=rows or [],
        encode_rules=encode_rules,
        encode_bank=encode_settings,
    )


def _list_preset_limits(recipe: Recipe, plant: Plant, preset_words: int) -> list[PresetLimits]:
    """Return the limits of every preset of every stage, within a bank's `preset_words` words."""
    return [
        PresetLimits(stage_offset + preset.offset, preset.is_long, *preset.limits)
        for stage_offset in range(0, preset_words, count_stage_words(recipe))
        for preset in list_presets(recipe, plant)
    ]
