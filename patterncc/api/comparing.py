"""Compares two rule sets: on every possible cycle, on recorded cycles, and line by line."""

lazy import pandas as pd

from patterncc.api.inputs import load_cycles, load_plant, load_recipe, load_rules
from patterncc.conformance.rule_comparison import (
    RuleComparisonResult,
    check_has_sensors,
    compare_rule_sets,
)
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.symbolic.solver import PROOF_TIMEOUT


def compare_rules(
    old: PathLike | RuleSet,
    new: PathLike | RuleSet,
    plant: PathLike | Plant,
    data: PathLike | pd.DataFrame | Cycles | None = None,
    *,
    recipe: PathLike | Recipe | None = None,
    output: PathLike | None = None,
    seconds: float = PROOF_TIMEOUT,
    encoding: str | None = None,
    progress: Progress = ignore_progress,
) -> RuleComparisonResult:
    """Prove that `old` and `new` give the same verdicts and alarms, or find a cycle that differs.

    Args:
        old: The rules that are in use.
        new: The rules that replace them.
        plant: The sensors, outputs and addresses of the machine.
        data: Recorded cycles. The result lists those whose verdict or alarms change.
        recipe: The timer recipe, which takes space from the rules in a table program.
        output: The CSV file to save a cycle that differs to.
        seconds: The time limit of the proof.
        encoding: The text encoding of the `data` file.
        progress: The function that receives progress reports.
    """
    loaded_plant = load_plant(plant)
    check_has_sensors(loaded_plant)
    return compare_rule_sets(
        old=load_rules(old, loaded_plant),
        new=load_rules(new, loaded_plant),
        plant=loaded_plant,
        recipe=None if recipe is None else load_recipe(recipe),
        cycles=None if data is None else load_cycles(data, loaded_plant, encoding),
        example_path=output,
        input_paths=[old, new, plant, data, recipe],
        timeout=seconds,
        progress=progress,
    )
