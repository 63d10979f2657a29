"""Compares the waveform of an output with the waveform that a recipe's schedule specifies."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from patterncc.ir.plant import Output
from patterncc.ir.recipe import SECONDS_PER_DAY, Recipe, StepRun

# Pairs of a crop age in milliseconds, and the level from that time on.
type Waveform = list[tuple[int, int]]

_MIN_TIME_MS = -(2**62)  # the time of a waveform's initial level


class WaveformMismatch(NamedTuple):
    time_ms: int
    actual: int
    expected: int


def get_safe_level(output: Output) -> int:
    return _to_level(output, output.safe_state)


def build_waveform(initial_level: int, samples: Iterable[tuple[int, int]]) -> Waveform:
    """Build a waveform from `samples` of time and level, omitting those that repeat a level."""
    waveform = [(_MIN_TIME_MS, initial_level)]
    for time_ms, level in samples:
        if level != waveform[-1][1]:
            waveform.append((time_ms, int(level)))
    return waveform


def build_expected_waveform(
    output: Output, recipe: Recipe, runs: Sequence[StepRun], end_second: int
) -> Waveform:
    """Build the waveform of `output` during the step `runs`.

    A setpoint returns to its safe level when the last day ends. A valve does so at `end_second`,
    when every loop is at rest.
    """
    safe_level = get_safe_level(output)
    levels_by_second = {0: 0}
    if output.scale:
        stage_start = 0
        for stage in recipe.stages:
            levels_by_second[stage_start] = _to_level(output, stage.setpoints[output.name])
            stage_start += stage.days * SECONDS_PER_DAY
    for run in runs:
        if output.name in run.step.outputs:
            levels_by_second |= {run.start: 1, run.end: 0}
    levels_by_second[recipe.duration_seconds if output.scale else end_second] = safe_level
    # A boundary that repeats the level is included: skipping a first step of 0 s takes one scan.
    boundaries = [(1000 * second, level) for second, level in sorted(levels_by_second.items())]
    return [(_MIN_TIME_MS, safe_level), *boundaries]


def apply_interlock(expected: Waveform, opposing: Waveform) -> Waveform:
    """Return `expected`, but off wherever `opposing` is on."""
    times = sorted({time_ms for time_ms, _ in (*expected, *opposing)})
    return [
        (time_ms, 0 if _get_level(opposing, time_ms) else _get_level(expected, time_ms))
        for time_ms in times
    ]


def find_first_mismatch(
    actual: Waveform,
    expected: Waveform,
    start_ms: int,
    end_ms: int,
    early_tolerance_ms: int = 0,
    late_tolerance_ms: int = 0,
) -> WaveformMismatch | None:
    """Return the first difference from `start_ms` to `end_ms`, or None.

    An edge may be up to `early_tolerance_ms` early, or up to `late_tolerance_ms` late.
    """
    edge_times = (time_ms for time_ms, _ in (*actual, *expected) if start_ms < time_ms < end_ms)
    for segment_start, segment_end in pairwise(sorted({start_ms, end_ms, *edge_times})):
        index = _find_segment_index(expected, segment_start)
        expected_level = expected[index][1]
        actual_level = _get_level(actual, segment_start)
        if actual_level == expected_level:
            continue
        is_tolerated = any(
            edge_ms - early_tolerance_ms <= segment_start
            and segment_end <= edge_ms + late_tolerance_ms
            for edge_ms, _ in expected[index : index + 2]
        )
        if not is_tolerated:
            return WaveformMismatch(segment_start, actual_level, expected_level)
    return None


def _to_level(output: Output, value: Fraction) -> int:
    return output.scale.to_count(value) if output.scale else int(value)


def _get_level(waveform: Waveform, time_ms: int) -> int:
    return waveform[_find_segment_index(waveform, time_ms)][1]


def _find_segment_index(waveform: Waveform, time_ms: int) -> int:
    return bisect_right(waveform, time_ms, key=lambda change: change[0]) - 1
