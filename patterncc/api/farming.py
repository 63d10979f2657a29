"""Runs a campaign on the simulated farm, from its first crop to verified PLC timers."""

from pathlib import Path

from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.recipes.campaigns.definition import get_example_path
from patterncc.recipes.campaigns.farm import FarmResult, run_simulated_campaign
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress
lazy from patterncc.api.verifying import verify_program


def run_farm(
    folder: PathLike,
    setup: PathLike | None = None,
    plant: PathLike | None = None,
    *,
    batch: int | None = None,
    rounds: int | None = None,
    seed: int | None = None,
    method: str | None = None,
    workers: int | None = None,
    progress: Progress = ignore_progress,
) -> FarmResult:
    """Optimize a recipe on simulated crops, then compile and verify the best recipe's timers.

    Args:
        folder: The directory for the campaign, the best recipe and a build for each target.
        setup: A set-up file, or a campaign file to continue. The default is the built-in farm.
        plant: A plant file that replaces the set-up's. Without any plant, no code is compiled.
        batch: The number of trials in a round. The default is the set-up's.
        rounds: The total number of rounds. The default is the set-up's.
        seed: The seed of the optimizer. The default is the set-up's.
        method: "model" or "circle". The default is the set-up's.
        workers: The number of simulator processes. The default depends on the number of CPUs.
        progress: Called with the task's name, the completed amount and the total.
    """
    return run_simulated_campaign(
        output_directory=Path(folder),
        setup_path=Path(setup or get_example_path("farm")),
        plant_path=plant,
        overrides={"batch": batch, "rounds": rounds, "seed": seed, "method": method},
        worker_count=workers,
        verify_build=_verify_recipe_build,
        progress=progress,
    )


def _verify_recipe_build(build_directory: Path, recipe: Recipe, plant: Plant) -> None:
    result = verify_program(None, plant, build_directory, recipe)
    if result.failure:
        raise result.failure.error
