"""Runs a campaign on the crop simulator, and compiles and verifies the best recipe's timers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from patterncc.frontend.config.plant_file import read_plant
from patterncc.frontend.config.recipe_check import check_recipe
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.process_models.crop import CropSimulator, compute_outcomes
from patterncc.recipes.campaigns.definition import (
    KeyOverrides,
    create_campaign,
    is_started_campaign,
    parse_with_overrides,
)
from patterncc.recipes.campaigns.model import Campaign
from patterncc.recipes.campaigns.recipe_export import export_trial_recipe
from patterncc.recipes.campaigns.status import CampaignSummary, summarize_campaign
from patterncc.recipes.campaigns.storage import lock_campaign, read_campaign, save_campaign
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_text
from patterncc.support.progress import Progress, ignore_progress
lazy from patterncc.compiler import compile_build, resolve_target

BUILD_TARGETS = ("st", "k120s")
_RESULT_DECIMALS = 3

# Raises an error unless the program in a build directory runs the recipe on the plant.
type BuildVerifier = Callable[[Path, Recipe, Plant], None]


@dataclass(frozen=True)
class FarmResult:
    summary: CampaignSummary
    campaign: Path
    recipe: Path
    builds: dict[str, Path]  # each target's verified build directory; empty without a plant

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields of the summary, and the paths that were written."""
        return {
            **self.summary.to_dict(),
            "campaign": self.campaign,
            "recipe": self.recipe,
            "verified": self.builds,
        }


def run_simulated_campaign(
    output_directory: Path,
    setup_path: Path,
    plant_path: PathLike | None,
    overrides: KeyOverrides,
    *,
    worker_count: int | None,
    verify_build: BuildVerifier,
    target_names: Sequence[str] = BUILD_TARGETS,
    progress: Progress = ignore_progress,
) -> FarmResult:
    """Run or resume the campaign of `setup_path`, and build its best recipe for `target_names`."""
    is_started = is_started_campaign(setup_path)
    campaign_path = setup_path if is_started else output_directory / "campaign.toml"
    with lock_campaign(campaign_path):
        campaign = _open_campaign(setup_path, campaign_path, plant_path, overrides)
        if campaign.weather_columns is None or campaign.recipe_template is None:
            raise InputError(
                "this campaign names no simulator",
                "Use `optimize ask` and `optimize tell` for real trials.",
                campaign.location,
                code=ErrorCode.UNSUPPORTED,
                parameter="setup",
            )
        plant = read_plant(plant_path) if plant_path else campaign.recipe_template.plant
        if plant:
            check_recipe(campaign.recipe_template.base_recipe, plant)
        with CropSimulator(worker_count) as simulator:
            campaign = _simulate_rounds(campaign, campaign_path, simulator, progress)

    summary = summarize_campaign(campaign, progress)
    if summary.recommended_trial is None:
        raise CheckError(
            summary.conclusion,
            "Run more rounds.",
            campaign.location,
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="rounds",
        )
    recipe_path = output_directory / "best-recipe.toml"
    recipe = export_trial_recipe(
        read_campaign(campaign_path), summary.recommended_trial.number, recipe_path
    )
    builds = {}
    if plant:
        for target_name in target_names:
            progress(f"Compiling and verifying the timers for {target_name}", 0, 0)
            build_directory = output_directory / target_name
            build = compile_build(None, plant, resolve_target(plant, target_name), recipe)
            build.save(build_directory)
            verify_build(build_directory, recipe, plant)
            builds[target_name] = build_directory
    return FarmResult(summary=summary, campaign=campaign_path, recipe=recipe_path, builds=builds)


def _open_campaign(
    setup_path: Path, campaign_path: Path, plant_path: PathLike | None, overrides: KeyOverrides
) -> Campaign:
    """Return the campaign of `setup_path`, with any trials that `campaign_path` already holds."""
    if setup_path == campaign_path and is_started_campaign(campaign_path):
        return parse_with_overrides(read_text(campaign_path), str(campaign_path), overrides)
    new_campaign = create_campaign(setup_path, plant_path, overrides)
    if not campaign_path.exists():
        return new_campaign
    stored_campaign = read_campaign(campaign_path)
    stored_setup = _normalize_setup(stored_campaign, campaign_path)
    if stored_setup != _normalize_setup(new_campaign, campaign_path):
        raise InputError(
            "the directory holds another campaign",
            "Choose another directory, or give this file as the set-up to continue it.",
            SourceLocation(str(campaign_path)),
            code=ErrorCode.CONFLICT,
            parameter="folder",
        )
    return replace(
        new_campaign, trials=stored_campaign.trials, trial_comments=stored_campaign.trial_comments
    )


def _normalize_setup(campaign: Campaign, path: Path) -> list[str]:
    """Return the set-up's sorted lines with a fixed round count, since a run may be extended."""
    setup_text = parse_with_overrides(campaign.setup_text, str(path), {"rounds": 1}).setup_text
    return sorted(setup_text.split("\n"))


def _simulate_rounds(
    campaign: Campaign, path: Path, simulator: CropSimulator, progress: Progress
) -> Campaign:
    """Simulate the remaining rounds, and save after each, so that an interrupted run can resume."""
    while True:
        trials = campaign.pending_trials
        if not trials and campaign.history.last_round_number < campaign.round_count:
            trials = campaign.plan_next_round(campaign.batch_size)
        if not trials:
            return campaign
        weather_columns = np.array(campaign.weather_columns)
        weathers = [campaign.to_setting_vector(trial.settings)[weather_columns] for trial in trials]
        finished_count = len(campaign.trials) - len(campaign.pending_trials)
        later_round_count = max(campaign.round_count - trials[-1].round_number, 0)
        total_count = finished_count + len(trials) + later_round_count * campaign.batch_size

        simulated_trials = []
        yields = simulator.simulate_yields(weathers)
        for trial, weather, crop_yield in zip(trials, weathers, yields, strict=True):
            outcomes = compute_outcomes(weather, crop_yield)
            results = {
                target.name: round(outcomes[target.name], _RESULT_DECIMALS)
                for target in campaign.targets
            }
            simulated_trials.append(replace(trial, results=results))
            progress("Growing simulated crops", finished_count + len(simulated_trials), total_count)
        campaign = save_campaign(campaign.with_trials(*simulated_trials), path)
