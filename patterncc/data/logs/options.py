"""Resolves the segmentation settings from the user's options, the plant and the logs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from patterncc.data.logs.file_reader import LogReadRequest
from patterncc.data.logs.reader import LogData
from patterncc.data.logs.segmentation import SamplingConfig, SensorSampling
from patterncc.data.logs.vendor_presets import COLUMN_NAMES_BY_ROLE
from patterncc.data.timestamps import SECOND
from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.names import normalize_name
from patterncc.support.parameters import format_parameter

MAX_SAMPLE_COUNT = 10_000
MIN_PERIOD_SECONDS = 0.000001
MAX_PERIOD_SECONDS = 86_400
MAX_HOLD_SECONDS = 10**9
DEFAULT_BATCH_TAG = "batch"
_MAX_LISTED_TAGS = 20


@dataclass(frozen=True)
class LogOptions:
    """How logs are read and cut into cycles. Each option that is set overrides the plant file.

    Args:
        start: The tag whose rising edge starts a cycle.
        threshold: The level through which an analog `start` tag rises.
        samples: The number of samples in a cycle.
        period: The time between samples, in seconds.
        sensors: The tag of each sensor, by sensor name.
        batch: The tag that holds the name of the batch.
        machine: The machine to select, if the logs or the diary cover several.
        hold: The maximum age of a logged value that can be sampled, in seconds.
        date_order: "dmy", "mdy" or "ymd".
        time_zone: An IANA time zone, such as "Europe/Madrid".
        good: The quality codes of a good reading.
        columns: The name of the column that has each role, such as "time", "tag" or "value".
    """

    start: str | None = None
    threshold: float | None = None
    samples: int | None = None
    period: float | None = None
    sensors: Mapping[str, str] = field(default_factory=dict)
    batch: str | None = None
    machine: str | None = None
    hold: float | None = None
    date_order: str | None = None
    time_zone: str | None = None
    good: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)


def apply_plant_defaults(options: LogOptions, plant: Plant | None) -> LogOptions:
    """Fill the unset `options` from `plant`, and validate the result."""
    if plant:
        log = plant.log
        # The plant's threshold applies only to the plant's start tag.
        overrides_start = options.start is not None or options.threshold is not None
        defaults = LogOptions(
            start=log.start_tag,
            threshold=None if overrides_start or log.threshold is None else float(log.threshold),
            samples=plant.sample_count,
            period=float(plant.period),
            batch=log.batch_tag,
            machine=log.machine,
            hold=log.max_hold_seconds,
            date_order=log.date_order,
            time_zone=log.time_zone,
        )
        overrides = {name: value for name, value in vars(options).items() if value is not None}
        overrides["sensors"] = _resolve_sensor_tags(options, plant)
        options = replace(defaults, **overrides)
    _validate_options(options)
    return options


def _resolve_sensor_tags(options: LogOptions, plant: Plant) -> dict[str, str]:
    tags_by_sensor = {sensor.name: sensor.tag or sensor.name for sensor in plant.sensors}
    sensors_by_key = {name.casefold(): name for name in tags_by_sensor}
    for name, tag in options.sensors.items():
        if name.casefold() not in sensors_by_key:
            raise InputError(
                f'the plant has no sensor "{name}"',
                suggest_name(name, tags_by_sensor),
                code=ErrorCode.UNKNOWN_NAME,
                parameter="sensors",
            )
        tags_by_sensor[sensors_by_key[name.casefold()]] = tag
    return tags_by_sensor


def _validate_options(options: LogOptions) -> None:
    if options.samples is None:
        raise InputError(
            "the length of a cycle is not known",
            f"Give {format_parameter('plant')}, "
            f"or {format_parameter('samples')} with the number of samples in a cycle.",
            code=ErrorCode.MISSING_VALUE,
            parameter="samples",
        )
    for name, value, low, high in (
        ("samples", options.samples, 1, MAX_SAMPLE_COUNT),
        ("period", options.period, MIN_PERIOD_SECONDS, MAX_PERIOD_SECONDS),
        ("hold", options.hold, 0, MAX_HOLD_SECONDS),
    ):
        if value is not None and not low <= value <= high:
            raise InputError(
                f"{format_parameter(name)} cannot be {value}",
                f"Use {low:g} to {high:,}.",
                code=ErrorCode.INVALID_VALUE,
                parameter=name,
            )
    if options.date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError(
            f'"{options.date_order}" is not a date order',
            "Use dmy, mdy or ymd.",
            code=ErrorCode.INVALID_VALUE,
            parameter="date_order",
        )
    for role in options.columns:
        if role not in COLUMN_NAMES_BY_ROLE:
            raise InputError(
                f'"{role}" is not a role of a column',
                f"Use {', '.join(COLUMN_NAMES_BY_ROLE)}.",
                code=ErrorCode.UNKNOWN_NAME,
                parameter="columns",
            )


def build_read_request(options: LogOptions, plant: Plant | None) -> LogReadRequest:
    """Request only the named tags if `options` name the start tag and the sensors, or else all."""
    sensors = plant.sensors if plant else ()
    text_tags = [options.sensors[sensor.name] for sensor in sensors if sensor.nominal_values]
    text_tags.append(options.batch or DEFAULT_BATCH_TAG)
    tag_keys = None
    if options.start and options.sensors:
        tag_keys = frozenset(map(normalize_name, (options.start, *options.sensors.values())))
    return LogReadRequest(
        tag_keys=tag_keys,
        text_codes_by_tag={normalize_name(tag): {} for tag in text_tags},
        good_quality_codes=options.good,
        machine=options.machine,
        units_by_tag={
            normalize_name(options.sensors[sensor.name]): sensor.unit for sensor in sensors
        },
    )


def build_sampling_config(
    options: LogOptions, plant: Plant | None, logs: LogData
) -> SamplingConfig:
    """Complete `options` with the start tag and the sensors that `logs` contain."""
    if all(np.isnan(series.values).all() for series in logs.series_by_tag.values()):
        raise _make_quality_error("no reading is marked as good")
    batch_key = normalize_name(options.batch or DEFAULT_BATCH_TAG)
    start_tag = options.start or _detect_start_tag(logs, plant, batch_key)
    sample_count = options.samples or 1
    excluded_keys = {batch_key}
    if options.threshold is None:  # An analog start tag is also a sensor.
        excluded_keys.add(normalize_name(start_tag))
    tags_by_sensor = options.sensors or {
        logs.tag_names[key]: logs.tag_names[key]
        for key, series in logs.series_by_tag.items()
        if key not in excluded_keys and not series.is_bit
    }
    if not tags_by_sensor:
        raise InputError(
            "the logs hold no sensor besides bits",
            f"Name one with {format_parameter('sensors')}.",
            code=ErrorCode.MISSING_VALUE,
            parameter="sensors",
        )
    for tag in (start_tag, *tags_by_sensor.values()):
        if np.isnan(logs.get_series(tag).values).all():
            raise _make_quality_error(f'no reading of "{tag}" is marked as good')
    scalar_names = {sensor.name for sensor in plant.sensors if sensor.is_scalar} if plant else set()
    return SamplingConfig(
        start_tag=start_tag,
        start_threshold=options.threshold,
        sensors={
            name: SensorSampling(tag, 1 if name in scalar_names else sample_count)
            for name, tag in tags_by_sensor.items()
        },
        sample_count=sample_count,
        period_microseconds=round((options.period or 1) * SECOND),
        max_hold_microseconds=None if options.hold is None else round(options.hold * SECOND),
    )


def _make_quality_error(message: str) -> InputError:
    return InputError(
        message,
        f"If the quality codes are unusual, name the good ones with {format_parameter('good')}.",
        code=ErrorCode.INSUFFICIENT_DATA,
        parameter="good",
    )


def _detect_start_tag(logs: LogData, plant: Plant | None, batch_key: str) -> str:
    """Return the tag that is named after the PLC's start input, or else the only bit in `logs`."""
    if plant and plant.start and normalize_name(plant.start) in logs.series_by_tag:
        return plant.start
    bit_tags = [
        logs.tag_names[key]
        for key, series in logs.series_by_tag.items()
        if series.is_bit and key != batch_key
    ]
    if len(bit_tags) == 1:
        return bit_tags[0]
    candidates = bit_tags or list(logs.tag_names.values())
    raise InputError(
        "it is not clear which tag starts a cycle",
        f"Give {format_parameter('start', 'TAG')}, with {format_parameter('threshold')} for a "
        "pressure, or set start under [log] in the plant file.\n"
        f"The logs have: {', '.join(candidates[:_MAX_LISTED_TAGS])}.",
        code=ErrorCode.AMBIGUOUS_INPUT,
        parameter="start",
    )
