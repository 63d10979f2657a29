"""Checks that the crop simulator can run a set-up, and maps its settings to the weather inputs."""

from collections.abc import Sequence

from patterncc.frontend.config.toml_file import SourceMap
from patterncc.ir.recipe import Recipe
from patterncc.process_models.crop import (
    OUTCOME_NAMES,
    STAGE_COUNT,
    STAGE_DAYS,
    WEATHER_UPPER_BOUNDS,
)
from patterncc.recipes.campaigns.schema import CampaignTargetSchema
from patterncc.recipes.campaigns.settings import SettingColumn
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name


def check_simulator_targets(targets: Sequence[CampaignTargetSchema], source_map: SourceMap) -> None:
    for index, target in enumerate(targets):
        if target.name not in OUTCOME_NAMES:
            raise InputError(
                f'the simulator does not give "{target.name}"',
                suggest_name(target.name, OUTCOME_NAMES),
                source_map.get_location(f"target.{index}.name"),
                code=ErrorCode.UNKNOWN_NAME,
            )


def find_weather_columns(
    columns: Sequence[SettingColumn], base_recipe: Recipe | None, source_map: SourceMap
) -> tuple[tuple[int, ...], ...]:
    """Return, for each stage of `base_recipe`, the column index of each weather input."""
    column_indices = {}  # by stage name and input name
    for column in columns:
        name = column.schema.name
        upper_bound = WEATHER_UPPER_BOUNDS.get(name, -1)
        if column.binding and column.setting.low >= 0 and column.setting.high <= upper_bound:
            for stage_name in column.binding.stage_names:
                column_indices[stage_name, name] = column.binding.column_index

    stages = base_recipe.stages if base_recipe else ()
    required_inputs = {(stage.name, name) for stage in stages for name in WEATHER_UPPER_BOUNDS}
    has_required_stages = [stage.days for stage in stages] == [STAGE_DAYS] * STAGE_COUNT
    has_other_settings = len(set(column_indices.values())) < len(columns)
    if not has_required_stages or required_inputs != set(column_indices) or has_other_settings:
        ranges = ", ".join(
            f"{name} within 0 and {upper_bound}"
            for name, upper_bound in WEATHER_UPPER_BOUNDS.items()
        )
        raise InputError(
            "the simulator cannot run this set-up",
            f"It needs {STAGE_COUNT} stages of {STAGE_DAYS} days, and only {ranges}.",
            source_map.get_location("simulator"),
            code=ErrorCode.UNSUPPORTED,
        )
    return tuple(
        tuple(column_indices[stage.name, name] for name in WEATHER_UPPER_BOUNDS) for stage in stages
    )
