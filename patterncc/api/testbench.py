"""Writes a test bench that the engineer runs in their own IDE."""

lazy import pandas as pd

from patterncc.api.inputs import load_cycles, load_plant, load_recipe, load_rules
from patterncc.conformance.testbench import TestbenchResult, build_testbench
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike, refuse_overwrite, write_file


def write_testbench(
    rules: PathLike | RuleSet,
    plant: PathLike | Plant,
    output: PathLike | None = None,
    data: PathLike | pd.DataFrame | Cycles | None = None,
    *,
    recipe: PathLike | Recipe | None = None,
    table: bool = False,
    encoding: str | None = None,
) -> TestbenchResult:
    """Generate PROGRAM Testbench, a self-checking ST program that tests the compiled Detector.

    Args:
        rules: The rules that the Detector was compiled from.
        plant: The sensors, outputs and addresses of the machine.
        output: The file to write. If it is None, the text is only returned.
        data: Recorded cycles to test with, in addition to the generated ones.
        recipe: The timer recipe that the Detector was compiled with.
        table: Whether the Detector was compiled as a table program.
        encoding: The text encoding of `data`. The default is to detect it.
    """
    refuse_overwrite(output, (rules, plant, data, recipe))
    plant = load_plant(plant)
    source_rules = load_rules(rules, plant)
    loaded_recipe = None if recipe is None else load_recipe(recipe)
    cycles = None if data is None else load_cycles(data, plant, encoding)
    result = build_testbench(source_rules, plant, loaded_recipe, cycles, table_mode=table)
    if output is not None:
        write_file(output, result.text)
    return result
