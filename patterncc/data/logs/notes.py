"""Describes what was detected in the logs and the diary, and what the user should check."""

from collections.abc import Iterator

import numpy as np

from patterncc.data.logs.diary import DiaryLabels
from patterncc.data.logs.reader import LogData
from patterncc.data.logs.segmentation import SamplingConfig
from patterncc.data.logs.time_series import has_repeated_values, is_periodic
from patterncc.data.timestamps import SECOND, format_timestamp
from patterncc.ir.cycles import FloatArray
from patterncc.ir.plant import Plant
from patterncc.support.float_format import format_float
from patterncc.support.parameters import format_parameter

_MAX_INTERVAL_IN_PERIODS = 1.5  # a sensor with a longer logging interval is undersampled
_MAX_DEAD_BAND_ROWS = 100_000
_MIN_DEAD_BAND_LEVEL_GAPS = 20
_MIN_DEAD_BAND_RATIO = 3  # of the smallest step to the resolution of the readings


def describe_logs(logs: LogData, sampling: SamplingConfig) -> Iterator[str]:
    for format_name, count in logs.file_counts_by_format.items():
        yield f"Read {count} {format_name} log{'s' if count > 1 else ''}."
    threshold = sampling.start_threshold
    level = "" if threshold is None else f" to {format_float(threshold)}"
    yield f"A cycle starts when {sampling.start_tag} rises{level}."
    if logs.clock.kind == "elapsed":
        yield "The log has no dates. Start times are in seconds since it began."
    if logs.clock.kind == "utc":
        yield f"Times are in UTC. Give {format_parameter('time_zone')} for local times and days."
    for start, _ in logs.clock.repeated_intervals:
        yield f"The clocks went back: the hour from {format_timestamp(start)} came twice."
    max_interval = _MAX_INTERVAL_IN_PERIODS * sampling.period_microseconds
    for name, (tag, sample_count) in sampling.sensors.items():
        if sample_count <= 1:
            continue
        series = logs.get_series(tag)
        if is_periodic(series) and series.median_interval > max_interval:
            seconds = format_float(round(series.median_interval / SECOND, 3))
            yield f"Warning: {name} is logged only every {seconds} s, so its deltas mean little."
        elif not has_repeated_values(series) and (dead_band := _detect_dead_band(series.values)):
            yield f"Warning: {name} is logged only on changes of {dead_band:.3g} or more."


def _detect_dead_band(values: FloatArray) -> float:
    """Return the smallest step in `values` if it far exceeds their resolution, or else 0."""
    values = values[:_MAX_DEAD_BAND_ROWS]
    values = values[~np.isnan(values)]
    level_gaps = np.diff(np.unique(values))
    if len(level_gaps) <= _MIN_DEAD_BAND_LEVEL_GAPS:
        return 0.0
    steps = np.abs(np.diff(values))
    min_step = float(steps[steps > 0].min())
    return min_step if min_step > _MIN_DEAD_BAND_RATIO * np.median(level_gaps) else 0.0


def describe_diary_labels(labels: DiaryLabels, default_label: str, plant: Plant) -> Iterator[str]:
    yield f"The diary labels {np.count_nonzero(labels.names != '')} of {len(labels.names)} cycles."
    has_only_faults = all(map(plant.is_fault, set(labels.names) - {""}))
    if not default_label and "" in labels.names and has_only_faults:
        parameter = format_parameter("otherwise", "normal")
        yield f"The rest have no label. If they were healthy, give {parameter}."
    if labels.unused_entry_count:
        yield f"Warning: diary entries that label no cycle: {labels.unused_entry_count}."
    if labels.is_ambiguous.any():
        count = np.count_nonzero(labels.is_ambiguous)
        yield f"Warning: {count} cycles have no label: the diary names an hour that came twice."
