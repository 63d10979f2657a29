"""Converts a campaign file's [[setting]] tables to search space columns and recipe bindings."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from patterncc.frontend.config.durations import format_duration, parse_duration
from patterncc.frontend.config.plant_channels import format_scale_range
from patterncc.frontend.config.toml_file import SourceMap
from patterncc.ir.formatting import format_number
from patterncc.ir.recipe import MAX_DAYS, MAX_SECONDS, Recipe
from patterncc.recipes.campaigns.recipe_bindings import (
    STAGE_DAYS_KEY,
    RecipeTemplate,
    SettingBinding,
)
from patterncc.recipes.campaigns.schema import SettingSchema
from patterncc.recipes.search_space import TunableSetting
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name

MISSING_RECIPE_HINT = 'Name a recipe file above the first heading: recipe = "recipe.toml".'
_MANUAL_PARAMETER = "by hand"  # the value of `sets` for a setting that no PLC sets


@dataclass(frozen=True)
class SettingColumn:
    """A setting, or one stage of a setting that is tuned separately in each stage."""

    schema: SettingSchema
    key_path: str
    setting: TunableSetting
    binding: SettingBinding | None


def build_setting_columns(
    schemas: Sequence[SettingSchema], base_recipe: Recipe | None, source_map: SourceMap
) -> list[SettingColumn]:
    columns: list[SettingColumn] = []
    for index, schema in enumerate(schemas):
        key_path = f"setting.{index}"
        parameter_name = _resolve_parameter_name(schema, base_recipe, key_path, source_map)
        seconds_per_unit = _resolve_seconds_per_unit(
            schema, parameter_name, base_recipe, key_path, source_map
        )
        step = schema.step
        if step is None:
            step = _get_default_step(schema, _get_ticks_per_unit(parameter_name, seconds_per_unit))
        low, high = map(float, schema.range)
        location = source_map.get_location(f"{key_path}.range")
        for name, stage_names in _group_stages(schema, base_recipe, key_path, source_map):
            setting = TunableSetting(name, low, high, float(step), schema.unit, location)
            binding = None
            if parameter_name:
                binding = SettingBinding(
                    column_index=len(columns),
                    parameter_name=parameter_name,
                    stage_names=stage_names,
                    seconds_per_unit=seconds_per_unit,
                    rate=schema.rate,
                )
            columns.append(SettingColumn(schema, key_path, setting, binding))
        _check_values(schema, step, parameter_name, seconds_per_unit, key_path, source_map)
    _check_unique_bindings(columns, source_map)
    return columns


def check_setpoints(columns: Sequence[SettingColumn], template: RecipeTemplate) -> None:
    """Raise InputError if the range of a setpoint's setting exceeds that of its analog output."""
    outputs = {output.name: output for output in template.plant.outputs} if template.plant else {}
    for binding in template.bindings:
        if binding.parameter_name not in template.base_recipe.setpoints:
            continue
        output = outputs.get(binding.parameter_name)
        if not output or not output.scale:
            continue
        column = columns[binding.column_index]
        low, high = column.schema.range
        if low < output.scale.range[0] or high > output.scale.range[1]:
            raise InputError(
                f'"{column.schema.name}" goes past the range of the output "{output.name}"',
                f"Keep it within {format_scale_range(output.scale, output.unit)}.",
                column.setting.location,
                code=ErrorCode.INVALID_VALUE,
            )


def _check_unique_bindings(columns: Sequence[SettingColumn], source_map: SourceMap) -> None:
    bound_parameters = (
        (f"{column.key_path}.name", f"{column.binding.parameter_name} in {stage_name}")
        for column in columns
        if column.binding
        for stage_name in column.binding.stage_names
    )
    source_map.require_unique_names(
        "the setting for", bound_parameters, "Let one setting decide it."
    )


def _resolve_parameter_name(
    schema: SettingSchema, base_recipe: Recipe | None, key_path: str, source_map: SourceMap
) -> str | None:
    """Return the time, setpoint or "days" that `schema` sets, or None if it is set by hand."""
    if base_recipe is None:
        if schema.sets or schema.rate is not None or schema.per_stage or schema.stage:
            raise InputError(
                f'"{schema.name}" refers to a recipe, but there is none',
                MISSING_RECIPE_HINT,
                source_map.get_location(key_path),
                code=ErrorCode.MISSING_VALUE,
            )
        return None
    time_names = base_recipe.stages[0].times
    valid_names = (STAGE_DAYS_KEY, _MANUAL_PARAMETER, *time_names, *base_recipe.setpoints)
    names_by_key = {name.casefold(): name for name in valid_names}
    name = schema.sets or schema.name
    if name.casefold() not in names_by_key:
        raise InputError(
            f'the recipe has no step, loop or setpoint "{name}"',
            f"{suggest_name(name, names_by_key.values())} "
            f'If no PLC sets it, write sets = "{_MANUAL_PARAMETER}".',
            source_map.get_location(f"{key_path}.{'sets' if schema.sets else 'name'}"),
            code=ErrorCode.UNKNOWN_NAME,
        )
    return None if name.casefold() == _MANUAL_PARAMETER else names_by_key[name.casefold()]


def _resolve_seconds_per_unit(
    schema: SettingSchema,
    parameter_name: str | None,
    base_recipe: Recipe | None,
    key_path: str,
    source_map: SourceMap,
) -> Fraction | None:
    """Return the unit of `schema` in seconds, or None if the setting is not a time."""
    if base_recipe is None:
        return None
    if schema.rate is not None:
        step_names = {step.name for loop in base_recipe.loops for step in loop.steps}
        if parameter_name not in step_names:
            raise InputError(
                "a rate needs a step to turn the device on",
                "Name the step that runs the device in `sets`, or delete the rate.",
                source_map.get_location(f"{key_path}.rate"),
                code=ErrorCode.CONFLICT,
            )
        return None
    if parameter_name not in base_recipe.stages[0].times:
        return None
    if schema.unit.strip().isalpha():
        with suppress(InputError):  # the error below is more specific
            return parse_duration(f"1 {schema.unit}")
    raise InputError(
        f'"{schema.name}" sets a time, but its unit is not a unit of time',
        'Give unit = "s", "min" or "h"; or for an amount, the rate of the device.',
        source_map.get_location(f"{key_path}.unit"),
        code=ErrorCode.INVALID_VALUE,
    )


def _get_ticks_per_unit(
    parameter_name: str | None, seconds_per_unit: Fraction | None
) -> Fraction | None:
    """Return a setting's unit in the whole seconds or days that the PLC counts, if it does."""
    if seconds_per_unit:
        return seconds_per_unit
    return Fraction(1) if parameter_name == STAGE_DAYS_KEY else None


def _get_default_step(schema: SettingSchema, ticks_per_unit: Fraction | None) -> Fraction:
    """Return the power of ten that gives 100 to 1,000 values, or fewer if ticks are coarser."""
    low, high = schema.range
    step = Fraction(10) ** math.floor(math.log10(high - low) - 2) if high > low else Fraction(1)
    while ticks_per_unit and (step * ticks_per_unit).denominator > 1:
        step *= 10
    return step


def _group_stages(
    schema: SettingSchema, base_recipe: Recipe | None, key_path: str, source_map: SourceMap
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the name of each column of `schema`, with the names of the stages that it sets."""
    all_stage_names = [stage.name for stage in base_recipe.stages] if base_recipe else []
    for name in schema.stage:
        if name not in all_stage_names:
            raise InputError(
                f'the recipe has no stage "{name}"',
                suggest_name(name, all_stage_names),
                source_map.get_location(f"{key_path}.stage"),
                code=ErrorCode.UNKNOWN_NAME,
            )
    stage_names = tuple(
        name for name in all_stage_names if not schema.stage or name in schema.stage
    )
    if schema.per_stage:
        for stage_name in stage_names:
            yield f"{schema.name}_{stage_name}", (stage_name,)
    else:
        yield schema.name, stage_names


def _check_values(
    schema: SettingSchema,
    step: Fraction,
    parameter_name: str | None,
    seconds_per_unit: Fraction | None,
    key_path: str,
    source_map: SourceMap,
) -> None:
    def create_error(key: str, problem: str, hint: str) -> InputError:
        location = source_map.get_location(f"{key_path}.{key}")
        return InputError(
            f'"{schema.name}" {problem}', hint, location, code=ErrorCode.INVALID_VALUE
        )

    low, high = schema.range
    if not step:
        raise create_error("step", "has a step of 0", "Give the finest change that you can make.")
    if schema.control is not None and not low <= schema.control <= high:
        raise create_error(
            "control", "has a control outside its range", "Widen the range to hold it."
        )
    if schema.rate is not None and (low < 0 or schema.rate <= 0 or high > schema.rate):
        raise create_error(
            "range",
            f"asks for {format_number(low if low < 0 else high)}, which the device cannot give",
            f"Keep the range within 0 and the rate, {format_number(schema.rate)}.",
        )
    if (
        seconds_per_unit
        and not 0 <= low * seconds_per_unit <= high * seconds_per_unit <= MAX_SECONDS
    ):
        raise create_error(
            "range",
            "goes past the range of a timer",
            f"Keep it within 0 s and {format_duration(MAX_SECONDS)}.",
        )
    if parameter_name == STAGE_DAYS_KEY and not 1 <= low <= high <= MAX_DAYS:
        raise create_error(
            "range", "goes past the length of a stage", f"Use 1 to {MAX_DAYS:,} days."
        )
    if ticks_per_unit := _get_ticks_per_unit(parameter_name, seconds_per_unit):
        tick_name = "seconds" if seconds_per_unit else "days"
        for key, value in (("range", low), ("step", step), ("control", schema.control or 0)):
            if (value * ticks_per_unit).denominator > 1:
                raise create_error(
                    key,
                    f"is not set in whole {tick_name}",
                    f"The PLC counts {tick_name}: round it.",
                )
