"""Converts logs to a table with one row for each cycle: read, segment, label and save."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from patterncc.data.logs import machine_filter
from patterncc.data.logs.diary import find_machine_column, label_cycles
from patterncc.data.logs.file_reader import LogReadRequest
from patterncc.data.logs.notes import describe_diary_labels, describe_logs
from patterncc.data.logs.options import (
    DEFAULT_BATCH_TAG,
    LogOptions,
    apply_plant_defaults,
    build_read_request,
    build_sampling_config,
)
from patterncc.data.logs.reader import LogData, find_log_files, read_logs
from patterncc.data.logs.segmentation import SamplingConfig, SegmentationResult, split_into_cycles
from patterncc.data.tables.generated import save_generated_table
from patterncc.data.tables.reader import read_table
from patterncc.data.tables.sensor_columns import to_frame
from patterncc.data.timestamps import SECOND, format_timestamp
from patterncc.ir.cycles import Cycles, IntArray, Series
from patterncc.ir.plant import Plant
from patterncc.support import csv_writer
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.files import PathLike, refuse_overwrite
from patterncc.support.float_format import format_float
from patterncc.support.names import normalize_name
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress

_COMMAND_NAME = "cycles"  # stored provenance records hold this text
_MAX_LISTED_REASONS = 5
_DATE_LENGTH = len("2026-04-03")


class DroppedCycle(NamedTuple):
    cycle: int
    start_time: str
    reason: str


@dataclass(frozen=True, eq=False)
class CutCyclesResult:
    frame: pd.DataFrame  # the columns cycle, start_time, day, batch, the samples and label
    dropped: list[DroppedCycle]
    notes: list[str]  # what was detected, and what the user should check

    def to_dict(self) -> dict[str, object]:
        dropped = [
            {"cycle": cycle.cycle, "start_time": cycle.start_time, "reason": cycle.reason}
            for cycle in self.dropped
        ]
        return {"cycles": len(self.frame), "dropped": dropped, "notes": self.notes}


def build_cycle_table(
    log_paths: Sequence[PathLike],
    plant: Plant | None,
    options: LogOptions,
    *,
    diary_path: PathLike | None,
    default_label: str,
    output: PathLike | None,
    plant_path: PathLike | None,
    encoding: str | None,
    progress: Progress,
) -> CutCyclesResult:
    """Cut the logs at `log_paths` into cycles, and save them as CSV if `output` is set.

    `default_label` labels the cycles that no diary entry covers. `output` may not replace a log,
    the diary or `plant_path`.
    """
    options = apply_plant_defaults(options, plant)
    diary = read_table(diary_path, encoding, allow_empty=True) if diary_path else None
    files = find_log_files(log_paths, excluded_paths=[diary_path, output])
    request = build_read_request(options, plant)
    logs = read_logs(
        files,
        request,
        date_order=options.date_order,
        time_zone=options.time_zone,
        columns=options.columns,
        encoding=encoding,
        progress=progress,
    )
    if options.machine and not (diary and find_machine_column(diary, options)):
        machine_filter.check_machine_exists(
            options.machine, request.discovered_machines, "the logs"
        )
    sampling = build_sampling_config(options, plant, logs)
    segmentation = split_into_cycles(logs, sampling)
    valid_indices, dropped = _partition_cycles(segmentation, logs, sampling)
    start_times = segmentation.start_times[valid_indices]
    cycles = _build_cycles(segmentation, sampling, request).select_cycles(valid_indices)
    parts = [
        _build_metadata_columns(logs, valid_indices, start_times),
        _build_batch_column(logs, request, options, start_times),
        to_frame(cycles),
    ]
    frame = pd.concat(parts, axis="columns")
    notes = list(describe_logs(logs, sampling))
    if diary:
        labels = label_cycles(diary, start_times, logs.clock, options)
        if plant and not default_label:
            default_label = plant.log.default_label or ""
        frame = frame.assign(label=labels.apply_default_label(default_label))
        notes += describe_diary_labels(labels, default_label, plant or Plant())
    elif default_label:
        frame = frame.assign(label=default_label)
    if output:
        refuse_overwrite(output, [*files, diary_path, plant_path])
        text = csv_writer.add_bom_if_needed(csv_writer.format_frame_as_csv(frame))
        sources = [*log_paths, diary_path] if diary_path else log_paths
        save_generated_table(output, text, _COMMAND_NAME, sources)
    return CutCyclesResult(frame, dropped, notes)


def _format_start_times(logs: LogData, start_times: IntArray) -> list[str]:
    if logs.clock.kind == "elapsed":
        return [format_float(time / SECOND) for time in start_times.tolist()]
    return [format_timestamp(time) for time in logs.clock.to_wall_time(start_times).tolist()]


def _partition_cycles(
    segmentation: SegmentationResult, logs: LogData, sampling: SamplingConfig
) -> tuple[IntArray, list[DroppedCycle]]:
    """Return the indices of the valid cycles, and the dropped cycles. At least one is valid."""
    if not len(segmentation.start_times):
        raise InputError(
            f'no cycle starts: "{sampling.start_tag}" never rises',
            f"Check {format_parameter('start')} and {format_parameter('threshold')}, "
            "and the days that the logs cover.",
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="start",
        )
    reasons = segmentation.drop_reasons
    dropped_indices = np.flatnonzero(reasons != "")
    start_texts = _format_start_times(logs, segmentation.start_times[dropped_indices])
    dropped = [
        DroppedCycle(index + 1, start_text, reasons[index])
        for index, start_text in zip(dropped_indices.tolist(), start_texts, strict=True)
    ]
    if len(dropped) == len(reasons):
        lines = [f"{cycle.start_time}: {cycle.reason}" for cycle in dropped[:_MAX_LISTED_REASONS]]
        raise InputError(
            f"every cycle was dropped ({len(dropped)} began)",
            "\n".join(lines),
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    return np.flatnonzero(reasons == ""), dropped


def _build_metadata_columns(
    logs: LogData, cycle_indices: IntArray, start_times: IntArray
) -> pd.DataFrame:
    start_texts = _format_start_times(logs, start_times)
    columns: dict[str, object] = {"cycle": cycle_indices + 1, "start_time": start_texts}
    if logs.clock.kind != "elapsed":
        columns["day"] = [text[:_DATE_LENGTH] for text in start_texts]
    return pd.DataFrame(columns)


def _build_cycles(
    segmentation: SegmentationResult, sampling: SamplingConfig, request: LogReadRequest
) -> Cycles:
    all_series = []
    for name, (tag, sample_count) in sampling.sensors.items():
        nominal_values = tuple(request.text_codes_by_tag.get(normalize_name(tag), ()))
        readings = segmentation.readings[name]
        series = Series(
            name=name,
            samples=tuple(range(1, sample_count + 1)),
            readings=readings + 1 if nominal_values else readings,  # nominal readings start at 1
            is_scalar=sample_count == 1,
            nominal_values=nominal_values,
        )
        all_series.append(series)
    return Cycles(tuple(all_series), len(segmentation.start_times))


def _build_batch_column(
    logs: LogData, request: LogReadRequest, options: LogOptions, start_times: IntArray
) -> pd.DataFrame:
    """Return the batch at each of `start_times`, or an empty frame if there is no batch tag.

    Unlike a reading, a batch name remains valid through bad quality and logger shutdowns.
    """
    tag = options.batch or DEFAULT_BATCH_TAG
    if not options.batch and tag not in logs.series_by_tag:
        return pd.DataFrame()
    series = logs.get_series(tag)
    is_good = ~np.isnan(series.values)
    # Row -1, which is before the first reading, selects the code -1 and thus the name "".
    codes = np.append(series.values[is_good], -1).astype(np.int64)
    names = np.array([*request.text_codes_by_tag[normalize_name(tag)], ""], dtype=object)
    rows = np.searchsorted(series.times[is_good], start_times, side="right") - 1
    return pd.DataFrame({"batch": names[codes[rows]]})
