"""Verifies the files in a build directory against the rules and the recipe."""

lazy import pandas as pd

from patterncc.api.inputs import load_cycles, load_plant, load_recipe, load_rules
from patterncc.conformance.result import VerificationResult
from patterncc.conformance.verification import check_has_specification, verify_build
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.simulator.build_directory import find_targets
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.symbolic.solver import PROOF_TIMEOUT


def verify_program(
    rules: PathLike | RuleSet | None,
    plant: PathLike | Plant,
    folder: PathLike,
    recipe: PathLike | Recipe | None = None,
    data: PathLike | pd.DataFrame | Cycles | None = None,
    *,
    encoding: str | None = None,
    failing: PathLike | None = None,
    proof: bool = True,
    seconds: float = PROOF_TIMEOUT,
    progress: Progress = ignore_progress,
) -> VerificationResult:
    """Test each target in `folder`, then prove that it follows `rules` and `recipe`.

    Args:
        rules: The rules that were compiled, or None to verify only the recipe.
        plant: The sensors, outputs and addresses of the machine.
        folder: The build directory.
        recipe: The timer recipe that was compiled.
        data: Recorded cycles to test in addition to the generated cycles.
        encoding: The text encoding of the `data` file.
        failing: The CSV file to save a failing cycle to. By default it is not saved.
        proof: Prove the rules and the recipe. Edited code is checked even if this is False.
        seconds: The time limit of each proof.
        progress: The function that receives progress reports.
    """
    check_has_specification(rules is not None, recipe is not None, data is not None)
    targets = find_targets(folder)
    loaded_plant = load_plant(plant)
    return verify_build(
        rules=None if rules is None else load_rules(rules, loaded_plant),
        plant=loaded_plant,
        build_directory=folder,
        recipe=None if recipe is None else load_recipe(recipe),
        cycles=None if data is None else load_cycles(data, loaded_plant, encoding),
        targets=targets,
        counterexample_path=failing,
        input_paths=[rules, plant, recipe, data],
        run_proofs=proof,
        timeout=seconds,
        progress=progress,
    )
