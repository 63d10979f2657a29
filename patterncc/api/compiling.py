"""Compiles rules and recipes to PLC code."""

from patterncc.api.inputs import load_plant, load_recipe, load_rules
from patterncc.build import Build
from patterncc.compiler import compile_build, resolve_target
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike


def compile_program(
    rules: PathLike | RuleSet | None,
    plant: PathLike | Plant,
    target: str | None = None,
    recipe: PathLike | Recipe | None = None,
    table: bool = False,
) -> Build:
    """Compile `rules` and `recipe` to PLC code. No file is written until `Build.save` is called.

    Args:
        rules: The rules to compile, or None for a program that only runs a recipe.
        plant: The sensors, outputs and addresses of the machine.
        target: The name of the PLC target. The default is `plc.target` in the plant.
        recipe: The timer recipe to compile into the program.
        table: Compile a table program, whose rules can be replaced over Modbus.
    """
    plant = load_plant(plant)
    backend = resolve_target(plant, target)
    source_rules = None if rules is None else load_rules(rules, plant)
    loaded_recipe = None if recipe is None else load_recipe(recipe)
    return compile_build(source_rules, plant, backend, loaded_recipe, table_mode=table)
