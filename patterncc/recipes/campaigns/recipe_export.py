"""Converts one trial of a campaign to a recipe, and writes it as a recipe file."""

from pathlib import Path

from patterncc.frontend.config.recipe_file import format_recipe, read_recipe
from patterncc.ir.recipe import Recipe
from patterncc.recipes.campaigns.model import Campaign
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, write_file


def export_trial_recipe(campaign: Campaign, number: int, output: PathLike | None) -> Recipe:
    """Return the recipe of the trial `number`, and write it to `output` unless that is None."""
    trial = campaign.get_trial(number)
    if campaign.recipe_template is None:
        raise InputError(
            "the campaign has no recipe to fill in",
            'Its set-up needs a line such as recipe = "recipe.toml".',
            campaign.location,
            code=ErrorCode.MISSING_VALUE,
        )
    values = campaign.to_setting_vector(trial.settings)
    if not campaign.space.is_feasible(values[None])[0]:
        raise InputError(
            f"trial {number} is outside the campaign's ranges or constraints",
            "Choose another trial, or widen them.",
            campaign.location,
            code=ErrorCode.INVALID_VALUE,
            parameter="number",
        )
    recipe = campaign.recipe_template.build_recipe(values)
    if output is not None:
        _check_is_replaceable(Path(output))
        trial_kind = "simulated trial" if campaign.weather_columns else "trial"
        header = f"# The recipe of {trial_kind} {number}.\n"
        write_file(output, header + format_recipe(recipe), ".toml")
    return recipe


def _check_is_replaceable(output: Path) -> None:
    """Replace only a recipe file, so that a typo cannot destroy a campaign, sheet or plant."""
    try:
        if output.exists() and output.stat().st_size:
            read_recipe(output)
    except InputError:
        raise InputError(
            "the file exists, and is not a recipe",
            "Choose another name.",
            SourceLocation(str(output)),
            code=ErrorCode.OVERWRITE_REFUSED,
            parameter="output",
        ) from None
