"""Measures the steps, scan time and table rows of a rule set on the plant's target."""

from dataclasses import replace

from patterncc.abi.register_map import plan_register_map
from patterncc.abi.table_encoding import build_table, get_row_capacity
from patterncc.backends.target import StepModel
from patterncc.compiler import infer_target
from patterncc.frontend.config.recipe_check import check_recipe
from patterncc.ir.plant import MemoryConfig, Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.lowering.assembly import lower_program
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.lowering.scan_timing import bound_scans, get_scan_limits
from patterncc.lowering.scope import Scope
from patterncc.passes.pipeline import run_passes

_PLACEHOLDER_START_ADDRESS = "M0000"


def get_step_model(plant: Plant) -> StepModel | None:
    """Return the step model of the plant's target, or None if that target has no steps."""
    return infer_target(plant).step_model


def count_steps(rules: RuleSet, plant: Plant, recipe: Recipe | None = None) -> int:
    """Return the length of the inline listing of `rules`, whether or not it fits the PLC."""
    model = get_step_model(plant)
    assert model is not None
    return model.count_steps(_lower_inline(rules, plant, recipe))


def is_within_scan_limits(rules: RuleSet, plant: Plant, recipe: Recipe | None) -> bool:
    """Return whether the inline program's longest scan is within the watchdog and the period."""
    cost_model = infer_target(plant).cost_model
    longest_scan = bound_scans(_lower_inline(rules, plant, recipe), cost_model).longest
    return longest_scan.milliseconds <= get_scan_limits(plant, cost_model).max_scan_ms


def _lower_inline(rules: RuleSet, plant: Plant, recipe: Recipe | None) -> LoweredProgram:
    """Lower with the default memory and any start signal, since neither changes the size."""
    default_memory_plant = replace(plant, memory=MemoryConfig())
    retained_words = infer_target(plant).count_retained_words(default_memory_plant)
    sizing_plant = replace(default_memory_plant, start=plant.start or _PLACEHOLDER_START_ADDRESS)
    if recipe:
        check_recipe(recipe, plant)
    table_mode = False
    register_map = plan_register_map(sizing_plant, rules, recipe, table_mode, retained_words)
    return lower_program(
        run_passes(rules, sizing_plant),
        recipe,
        Scope(register_map),
        register_map.compute_program_id(rules),
        engine_plan=None,
    )


def count_free_steps(plant: Plant, recipe: Recipe | None) -> int:
    """Return the steps that a program without a recipe may take, so that `recipe` still fits."""
    model = get_step_model(plant)
    assert model is not None
    max_steps = model.get_max_steps(plant)
    first_step = plant.memory.first_step
    free_steps = max_steps if first_step is None else max_steps - first_step - 1
    free_steps = min(free_steps, plant.memory.max_steps or free_steps)
    if recipe is not None:
        empty_rules = RuleSet((), plant.classes, tuple(plant.sensors_by_name))
        free_steps -= count_steps(empty_rules, plant, recipe) - count_steps(empty_rules, plant)
    return max(free_steps, 1)


def count_free_rows(rules: RuleSet, plant: Plant, recipe: Recipe | None) -> int:
    """Return the rows of a table program's bank that `rules` leave free; negative if over."""
    retained_words = infer_target(plant).count_retained_words(plant)
    table_mode = True
    register_map = plan_register_map(plant, rules, recipe, table_mode, retained_words)
    row_capacity = get_row_capacity(register_map)
    return row_capacity - len(build_table(run_passes(rules, plant), register_map))
