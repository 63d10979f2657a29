"""Detects whether new stage lengths end a crop, restart it, or move it to another stage."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from patterncc.abi.preset_encoding import STAGE_END_OFFSET
from patterncc.abi.register_map import count_stage_words
from patterncc.frontend.config.durations import format_duration
from patterncc.ir.recipe import Recipe
from patterncc.runtime.modbus.plc_client import PlcClient, join_longs
from patterncc.support.diagnostics import CheckError, ErrorCode
from patterncc.support.parameters import format_parameter


@dataclass(frozen=True)
class StageChange:
    """`old_end_ages` and `new_end_ages` hold the last crop age of each stage, in seconds."""

    stage_names: tuple[str, ...]  # empty if no recipe is known, so the presets cannot be decoded
    old_end_ages: tuple[int, ...] = ()
    new_end_ages: tuple[int, ...] = ()

    def describe_at_age(self, age: int, lookahead: int = 0) -> str | None:
        """Return the effect on a crop of `age`, if a commit within `lookahead` seconds has any."""
        if not self.stage_names:
            return (
                f"this may end the crop or change its stage (age {format_duration(age)}): "
                "the history has no recipe from which to identify the stages"
            )
        boundaries = sorted({*self.old_end_ages, *self.new_end_ages})
        later_ages = [end + 1 for end in boundaries if age <= end < age + lookahead]
        for commit_age in (age, *later_ages):
            if effect := self._describe_effect(commit_age):
                suffix = "" if commit_age == age else f", {commit_age - age} s before a stage ends"
                return f"this {effect} (age {format_duration(age)}{suffix})"
        return None

    def describe_by_age(self) -> list[str]:
        """Return the effect on each range of crop ages that has one."""
        return [
            f"at a crop age over {format_duration(start)} and up to {format_duration(end)}, "
            f"this {effect}"
            for start, end in pairwise(sorted({*self.old_end_ages, *self.new_end_ages}))
            if (effect := self._describe_effect(end))
        ]

    def _describe_effect(self, age: int) -> str | None:
        old_index = bisect_left(self.old_end_ages, age)
        new_index = bisect_left(self.new_end_ages, age)
        names = self.stage_names
        if old_index == new_index:
            return None
        if new_index == len(names):
            return f'ends the running crop, which is in stage "{names[old_index]}"'
        if old_index == len(names):
            return f'restarts the finished crop, in stage "{names[new_index]}"'
        return f'moves the running crop from stage "{names[old_index]}" to "{names[new_index]}"'


def find_stage_change(
    old_presets: Sequence[int], new_presets: Sequence[int], structure: Recipe | None
) -> StageChange | None:
    """Return None if no crop can be affected. `structure` is any recipe of this program."""
    if not old_presets or old_presets == new_presets:
        return None
    if structure is None:
        return StageChange(())
    old_end_ages = get_stage_ends(old_presets, structure)
    new_end_ages = get_stage_ends(new_presets, structure)
    names = tuple(stage.name for stage in structure.stages)
    return None if old_end_ages == new_end_ages else StageChange(names, old_end_ages, new_end_ages)


def get_stage_ends(presets: Sequence[int], structure: Recipe) -> tuple[int, ...]:
    offsets = range(STAGE_END_OFFSET, len(presets), count_stage_words(structure))
    return tuple(join_longs(presets[offset : offset + 2])[0] for offset in offsets)


def read_crop_age(plc_client: PlcClient) -> int | None:
    """Return the crop age in seconds, or None if no crop has begun."""
    return plc_client.decode_crop_age(plc_client.read_values("age_mark", "age"))


def create_crop_change_error(crop_change: str, hint_prefix: str = "") -> CheckError:
    """Return the error that refuses `crop_change` until the user allows it."""
    return CheckError(
        crop_change,
        f"{hint_prefix}If that is intended, add {format_parameter('change_crop', True)}.",
        code=ErrorCode.UNSAFE,
        parameter="change_crop",
    )
