"""Encodes a recipe's times and setpoints as the presets of a bank, and gives their limits."""

from dataclasses import dataclass
from itertools import accumulate

from patterncc.abi.table_encoding import to_signed_word
from patterncc.ir.plant import Plant, Scale
from patterncc.ir.recipe import MAX_DAYS, MAX_SECONDS, SECONDS_PER_DAY, Recipe
from patterncc.ir.time_limits import get_time_ranges

STAGE_END_OFFSET = 0  # of the crop age at which a stage ends
_FIRST_TIME_OFFSET = 2


@dataclass(frozen=True)
class PresetField:
    name: str
    offset: int  # within a stage's words
    is_long: bool
    limits: tuple[int, int]  # inclusive


def get_time_presets(recipe: Recipe, plant: Plant) -> dict[str, PresetField]:
    """Return the fields of each loop's period and then its step durations, in seconds."""
    time_ranges = get_time_ranges(plant, recipe)
    presets: dict[str, PresetField] = {}
    for loop in recipe.loops:
        for name in (loop.name, *(step.name for step in loop.steps)):
            low, high = time_ranges.get(name, (0, MAX_SECONDS))
            min_seconds = 1 if name in (loop.name, loop.drain) else 0
            presets[name] = PresetField(
                name,
                offset=_FIRST_TIME_OFFSET + 2 * len(presets),
                is_long=True,
                limits=(max(low, min_seconds), min(high, MAX_SECONDS)),
            )
    return presets


def get_setpoint_presets(recipe: Recipe, plant: Plant) -> dict[str, PresetField]:
    """Return the field of each analog output's setpoint, in counts."""
    scales = _get_output_scales(plant)
    first_offset = _FIRST_TIME_OFFSET + 2 * len(get_time_presets(recipe, plant))
    return {
        name: PresetField(name, offset, is_long=False, limits=scales[name].counts)
        for offset, name in enumerate(recipe.setpoints, first_offset)
    }


def list_presets(recipe: Recipe, plant: Plant) -> list[PresetField]:
    """Return all fields of one stage, in order of offset."""
    max_age = MAX_DAYS * SECONDS_PER_DAY
    return [
        PresetField("the end of the stage", STAGE_END_OFFSET, is_long=True, limits=(1, max_age)),
        *get_time_presets(recipe, plant).values(),
        *get_setpoint_presets(recipe, plant).values(),
    ]


def encode_presets(recipe: Recipe, plant: Plant) -> list[int]:
    """Return the preset words of every stage of `recipe`."""
    scales = _get_output_scales(plant)
    time_names = list(get_time_presets(recipe, plant))
    stage_ends = accumulate(stage.days * SECONDS_PER_DAY for stage in recipe.stages)
    words = []
    for stage, stage_end in zip(recipe.stages, stage_ends, strict=True):
        for seconds in (stage_end, *(stage.times[name] for name in time_names)):
            words += [to_signed_word(seconds), seconds >> 16]
        words += [scales[name].to_count(stage.setpoints[name]) for name in recipe.setpoints]
    return words


def _get_output_scales(plant: Plant) -> dict[str, Scale]:
    return {output.name: output.scale for output in plant.outputs if output.scale}
