"""Creates a self-contained campaign from a set-up file, by copying in its recipe and plant."""

import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_check import check_recipe
from patterncc.frontend.config.recipe_file import parse_recipe
from patterncc.frontend.config.toml_file import format_toml_string, parse_toml
from patterncc.recipes.campaigns.campaign_file import parse_campaign
from patterncc.recipes.campaigns.model import Campaign
from patterncc.recipes.campaigns.schema import CampaignSchema
from patterncc.recipes.campaigns.settings import MISSING_RECIPE_HINT
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.files import PathLike, read_text

EXAMPLE_NAMES = ("bioreactor", "farm")
# Stored campaigns hold this text, and `optimize run` compares it, so it must not change.
_COPIED_HEADER = "# The files as they were when the campaign began. Later edits go here.\n[copied]"

# New values for top-level keys of a campaign file. None leaves a key unchanged.
type KeyOverrides = Mapping[str, str | int | None]


def get_example_path(name: str) -> Path:
    """Return the path of a built-in set-up file.

    Args:
        name: "bioreactor" or "farm".
    """
    if name not in EXAMPLE_NAMES:
        raise InputError(
            f'there is no example "{name}"',
            suggest_name(name, EXAMPLE_NAMES),
            code=ErrorCode.UNKNOWN_NAME,
            parameter="name",
        )
    return Path(str(files("patterncc.examples") / name / "campaign.toml"))


def is_started_campaign(path: PathLike) -> bool:
    """Return whether `path` holds trials or a copied recipe, unlike a set-up."""
    schema, _ = parse_toml(read_text(path), str(path), CampaignSchema)
    return bool(schema.trial or schema.copied.recipe)


def create_campaign(
    setup_path: Path, plant_path: PathLike | None, overrides: KeyOverrides
) -> Campaign:
    """Return a campaign without trials. `plant_path` replaces the plant that the set-up names."""
    text = read_text(setup_path).rstrip()
    schema, source_map = parse_toml(text, str(setup_path), CampaignSchema)
    if is_started_campaign(setup_path):
        raise InputError(
            "this is already a campaign",
            "Use it as it is, or start from a set-up without [copied] and [[trial]].",
            source_map.get_location(""),
            code=ErrorCode.FILE_FORMAT,
            parameter="setup",
        )
    if not plant_path and schema.plant:
        plant_path = setup_path.parent / schema.plant
    if schema.recipe:
        text += "\n\n" + _format_copied_files(setup_path.parent / schema.recipe, plant_path)
    elif plant_path:
        raise InputError(
            "the plant limits a recipe, but there is none",
            MISSING_RECIPE_HINT,
            source_map.get_location("plant"),
            code=ErrorCode.MISSING_VALUE,
        )
    # Overrides may add lines, so parse without them first to report the user's line numbers.
    parse_campaign(text, str(setup_path)).space.check_feasibility()
    return parse_with_overrides(text, str(setup_path), {**overrides, "format": 1})


def parse_with_overrides(text: str, file_name: str, overrides: KeyOverrides) -> Campaign:
    """Parse `text` after replacing or adding the line of each key in `overrides`."""
    _, source_map = parse_toml(text, file_name, CampaignSchema)
    lines = text.split("\n")
    added_lines = []
    for key, value in overrides.items():
        if value is None:
            continue
        line = f"{key} = {format_toml_string(value) if isinstance(value, str) else value}"
        if key in source_map.locations:
            lines[source_map.get_location(key).line - 1] = line
        else:
            added_lines.append(line)
    return parse_campaign("\n".join([*reversed(added_lines), *lines]), file_name)


def _format_copied_files(recipe_path: Path, plant_path: PathLike | None) -> str:
    """Validate the recipe and the plant, and return the [copied] table that holds their text."""
    recipe_text = read_text(recipe_path)
    base_recipe = parse_recipe(recipe_text, str(recipe_path))
    lines = [_COPIED_HEADER, f"recipe = {_format_multiline_string(recipe_text)}"]
    if plant_path:
        plant_text = read_text(plant_path)
        check_recipe(base_recipe, parse_plant(plant_text, str(plant_path)))
        lines.append(f"plant = {_format_multiline_string(plant_text)}")
    return "\n".join(lines)


def _format_multiline_string(text: str) -> str:
    escaped_text = re.sub(r'\\|"(?=")', r"\\\g<0>", text.strip())
    return f'"""\n{escaped_text}\n"""'
