"""Builds the sensors and outputs of a plant file, with their scales."""

import math
from collections.abc import Mapping
from fractions import Fraction

from patterncc.frontend.config.plant_schema import ChannelSchema, OutputSchema, SensorSchema
from patterncc.frontend.config.toml_file import SourceMap
from patterncc.ir.formatting import format_number
from patterncc.ir.plant import INT_MAX, INT_MIN, Output, Scale, Sensor
from patterncc.support.diagnostics import ErrorCode, suggest_name

_MAX_SPANS_OUTSIDE = 5  # how far a `valid` limit may lie outside the range, in spans of the range


def format_scale_range(scale: Scale, unit: str) -> str:
    return f"{format_number(scale.range[0])} to {format_number(scale.range[1])} {unit}".rstrip()


def build_sensor(schema: SensorSchema, path: str, source_map: SourceMap) -> Sensor:
    """Return the sensor that the table `schema` at the key path `path` describes."""
    if schema.values:
        scale = _build_nominal_scale(schema, path, source_map)
    else:
        scale = _build_analog_scale(schema, path, source_map)
    min_valid, max_valid = _resolve_valid_counts(schema.valid, scale)
    if min_valid > max_valid or min_valid > scale.counts[1] or max_valid < scale.counts[0]:
        if schema.valid is None:
            key = "counts"
            hint = "Both ends are faults, so widen counts."
        else:
            key = "valid"
            range_text = format_scale_range(scale, schema.unit)
            hint = f"Write valid = [low, high] within the range {range_text}."
        message = f"every reading of {schema.name} would be a sensor fault"
        raise source_map.create_error(f"{path}.{key}", message, hint, code=ErrorCode.INVALID_VALUE)
    if schema.noise is not None and schema.noise < 0:
        raise source_map.create_error(
            f"{path}.noise",
            "noise is negative",
            "Give its size, with no sign.",
            code=ErrorCode.INVALID_VALUE,
        )
    return Sensor(
        name=schema.name,
        unit=schema.unit.strip(),
        scale=scale,
        valid_counts=(min_valid, max_valid),
        address=schema.address,
        is_scalar=schema.once,
        nominal_values=tuple(schema.values),
        description=schema.description,
        tag=schema.tag,
        noise=schema.noise,
    )


def build_outputs(schemas: list[OutputSchema], source_map: SourceMap) -> tuple[Output, ...]:
    """Return the outputs of `schemas`, with `opposes` made symmetric."""
    outputs = []
    for index, schema in enumerate(schemas):
        path = f"output.{index}"
        is_analog = schema.range or schema.counts
        scale = _build_analog_scale(schema, path, source_map) if is_analog else None
        opposed_names = tuple(
            other.name
            for other in schemas
            if other.name in schema.opposes or schema.name in other.opposes
        )
        outputs.append(
            Output(
                name=schema.name,
                address=schema.address,
                safe_state=_resolve_safe_state(schema, scale, f"{path}.safe", source_map),
                opposes=opposed_names,
                scale=scale,
                unit=schema.unit,
            )
        )
    outputs_by_name = {output.name: output for output in outputs}
    for index, schema in enumerate(schemas):
        for name_index, name in enumerate(schema.opposes):
            path = f"output.{index}.opposes.{name_index}"
            opposed_output = get_output_by_name(name, outputs_by_name, path, source_map)
            _check_opposed_outputs(outputs[index], opposed_output, path, source_map)
    return tuple(outputs)


def get_output_by_name(
    name: str, outputs_by_name: Mapping[str, Output], path: str, source_map: SourceMap
) -> Output:
    """Return the output `name`. Raise InputError at the key path `path` if there is none."""
    if name not in outputs_by_name:
        raise source_map.create_error(
            path,
            f'unknown output "{name}"',
            f"{suggest_name(name, outputs_by_name)} Each output needs an [[output]] table.",
            code=ErrorCode.UNKNOWN_NAME,
        )
    return outputs_by_name[name]


def check_valid_limits(
    schema: SensorSchema, scale: Scale, path: str, source_map: SourceMap
) -> None:
    """Refuse `valid` limits that are implausible both in the sensor's unit and as counts."""
    if schema.valid is None or _are_limits_in_counts(*schema.valid, scale):
        return
    low, high = schema.valid
    min_reading, max_reading = scale.range
    if low == -high and low <= min_reading and max_reading <= high:
        return  # [-x, x] accepts every reading on purpose
    distance, limit = max((min_reading - low, low), (high - max_reading, high))
    span_count = distance / (max_reading - min_reading)
    if span_count > _MAX_SPANS_OUTSIDE:
        raise source_map.create_error(
            path,
            f"the valid limit {format_number(limit)} of {schema.name} lies {round(span_count):,} "
            f"spans outside its range, {format_scale_range(scale, schema.unit)}, and is not "
            "plausible as counts",
            f"Write valid = [low, high] in {schema.unit or 'the unit of range'}, or in counts from "
            f"{scale.counts[0]} to {scale.counts[1]}. "
            "Without `valid`, both ends are sensor faults.",
            code=ErrorCode.INVALID_VALUE,
        )


def _check_opposed_outputs(output: Output, other: Output, path: str, source_map: SourceMap) -> None:
    if output is other:
        raise source_map.create_error(
            path,
            f'"{output.name}" opposes itself',
            "Name the other valve.",
            code=ErrorCode.INVALID_VALUE,
        )
    if output.scale or other.scale:
        raise source_map.create_error(
            path,
            "an analog output cannot oppose another output, or be opposed",
            "Use opposes only between on/off outputs.",
            code=ErrorCode.UNSUPPORTED,
        )
    if output.safe_state and other.safe_state:
        raise source_map.create_error(
            path,
            f'"{output.name}" and "{other.name}" oppose each other, but both are on when safe',
            'Set safe = "off" on one of them.',
            code=ErrorCode.UNSAFE,
        )


def _resolve_safe_state(
    schema: OutputSchema, scale: Scale | None, path: str, source_map: SourceMap
) -> Fraction:
    if scale is None:
        if schema.safe not in (None, 0, 1):
            raise source_map.create_error(
                path,
                f'"{schema.name}" can only be on or off',
                'Write "on" or "off", or make it analog by giving range and counts.',
                code=ErrorCode.INVALID_VALUE,
            )
        return Fraction(schema.safe or 0)
    low, high = scale.range
    if schema.safe is None:
        return Fraction(0) if low <= 0 <= high else low
    if isinstance(schema.safe, bool) or not low <= schema.safe <= high:
        raise source_map.create_error(
            path,
            f'the safe state of the analog output "{schema.name}" is not a reading in its range',
            f"Use a number from {format_scale_range(scale, schema.unit)}.",
            code=ErrorCode.INVALID_VALUE,
        )
    return schema.safe


def _build_analog_scale(schema: ChannelSchema, path: str, source_map: SourceMap) -> Scale:
    if schema.range is None or schema.counts is None:
        missing_key = "range" if schema.range is None else "counts"
        raise source_map.create_error(
            path,
            f'"{schema.name}" has no {missing_key}',
            "Give both, as in range = [-0.1, 0.3] and counts = [0, 4000].",
            code=ErrorCode.MISSING_VALUE,
        )
    for key, (low, high) in (("range", schema.range), ("counts", schema.counts)):
        if low >= high:
            raise source_map.create_error(
                f"{path}.{key}",
                f'{key} of "{schema.name}" does not rise',
                "Write [low, high], the lower value first.",
                code=ErrorCode.INVALID_VALUE,
            )
    return Scale(schema.range, schema.counts)


def _build_nominal_scale(schema: SensorSchema, path: str, source_map: SourceMap) -> Scale:
    """Return a scale on which the values count from 1, with an invalid count at each end."""
    for key in ("range", "counts", "valid", "noise"):
        if key in schema.model_fields_set:
            raise source_map.create_error(
                f"{path}.{key}",
                f'"{schema.name}" has named values, so it takes no {key}',
                "Delete it. The values count from 1.",
                code=ErrorCode.CONFLICT,
            )
    values = ((f"{path}.values.{index}", value) for index, value in enumerate(schema.values))
    source_map.require_unique_names("the value", values, "List each value once.")
    max_count = len(schema.values) + 1
    return Scale((Fraction(0), Fraction(max_count)), (0, max_count))


def _resolve_valid_counts(
    limits: tuple[Fraction, Fraction] | None, scale: Scale
) -> tuple[int, int]:
    """Convert the `valid` key's `limits` to counts. The default excludes both ends of `scale`."""
    if limits is None:
        return scale.counts[0] + 1, scale.counts[1] - 1
    low, high = limits
    if not _are_limits_in_counts(low, high, scale):
        low, high = scale.to_exact_count(low), scale.to_exact_count(high)
    return max(math.ceil(low), INT_MIN), min(math.floor(high), INT_MAX)


def _are_limits_in_counts(low: Fraction, high: Fraction, scale: Scale) -> bool:
    """Return whether `low` and `high` are plausible as counts of `scale`, and not as readings."""
    min_reading, max_reading = scale.range
    min_count, max_count = scale.counts
    reading_margin = (max_reading - min_reading) / 4
    count_margin = Fraction(max_count - min_count, 10)
    are_integers = low.denominator == high.denominator == 1
    exceed_range = low < min_reading - reading_margin or high > max_reading + reading_margin
    fit_counts = min_count - count_margin <= low and high <= max_count + count_margin
    # [-1, 1] around a range of 0.4 bar is a wide band of readings, not three counts.
    is_wide_or_disjoint = high - low >= count_margin or low > max_reading or high < min_reading
    return are_integers and exceed_range and fit_counts and is_wide_or_disjoint
