"""Maps column names, such as Ps48, to sensors and sample numbers, and back."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from patterncc.data.units import strip_unit
from patterncc.ir.plant import Plant, Sensor
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.names import normalize_name

type _NumberedColumn = tuple[int, str]  # a sample number and a column name

_SAMPLE_SUFFIX = r"(?:[_ ]?([0-9]{1,5})| ?\(([0-9]{1,5})\)| ?\[([0-9]{1,5})\])"
_MAX_SAMPLE_SUFFIX_LENGTH = 8
_NUMBERED_NAME = re.compile(rf"(.+?)(?:[_ ]|(?<![0-9])|(?=[(\[])){_SAMPLE_SUFFIX}", re.DOTALL)
_MIN_SERIES_COLUMNS = 3


@dataclass(frozen=True)
class SensorColumns:
    """The columns of one sensor, by sample number."""

    sensor_name: str
    columns_by_sample: dict[int, str]
    is_scalar: bool = False


def infer_sensor_columns(
    columns: list[str], scalar_columns: set[str], location: SourceLocation
) -> list[SensorColumns]:
    """Group `columns` into sensors without a plant.

    Three or more numbered columns with one stem form a series. `scalar_columns` never join one.
    """
    groups: dict[str, list[_NumberedColumn]] = defaultdict(list)
    stems_by_key: dict[str, str] = {}
    for column in columns:
        if column not in scalar_columns and (parts := _split_numbered_name(column)):
            stem, sample = parts
            groups[stem.casefold()].append((sample, column))
            stems_by_key.setdefault(stem.casefold(), stem)
    column_keys = {column.casefold() for column in columns}
    series_keys = {
        key
        for key, group in groups.items()
        if len(group) >= _MIN_SERIES_COLUMNS and key not in column_keys
    }
    series_key_by_column = {
        column: key for key in series_keys for sample, column in groups[key] if sample
    }
    # Deltas are computed from the samples, so the table's delta columns would conflict with them.
    delta_columns = {column for key in series_keys for _, column in groups.get(f"delta{key}", [])}
    sensors: dict[str, SensorColumns] = {}
    for column in columns:
        if column in delta_columns:
            continue
        if column not in series_key_by_column:
            name = _prefix_numeric_name(column)
            if duplicate := sensors.get(name.casefold()):
                raise _make_duplicate_error(duplicate.columns_by_sample[1], column, location)
            sensors[name.casefold()] = SensorColumns(name, {1: column}, is_scalar=True)
        elif (key := series_key_by_column[column]) not in sensors:
            samples = [(sample, name) for sample, name in groups[key] if sample]
            sensors[key] = SensorColumns(stems_by_key[key], _index_by_sample(samples, location))
    return list(sensors.values())


def match_sensor_columns(
    columns: list[str], plant: Plant, location: SourceLocation
) -> list[SensorColumns]:
    """Return the columns of each sensor of `plant`. All other `columns` are ignored."""
    columns_by_sensor: dict[str, list[_NumberedColumn]] = defaultdict(list)
    single_sample_sensors = {
        normalize_name(sensor.name): sensor
        for sensor in plant.sensors
        if sensor.is_scalar or plant.sample_count == 1
    }
    series_sensors = {
        normalize_name(sensor.name): sensor for sensor in plant.sensors if not sensor.is_scalar
    }
    for column in columns:
        keys = (normalize_name(_prefix_numeric_name(column)), normalize_name(strip_unit(column)))
        if sensor := next(filter(None, map(single_sample_sensors.get, keys)), None):
            columns_by_sensor[sensor.name].append((1, column))
        elif matches := _match_samples(strip_unit(column), series_sensors, plant.sample_count):
            sensor_name, sample = matches[0]
            if len(matches) > 1:
                choices = " or ".join(f"sample {number} of {name}" for name, number in matches)
                raise InputError(
                    f'the column "{column}" could be {choices}',
                    f"Put the sample number in parentheses, as in {sensor_name}({sample}).",
                    location,
                    code=ErrorCode.AMBIGUOUS_INPUT,
                )
            columns_by_sensor[sensor_name].append((sample, column))
    for sensor in plant.sensors:
        if sensor.name not in columns_by_sensor:
            example = sensor.name if sensor.is_scalar else f"{sensor.name}_1"
            raise InputError(
                f'the data has no column for the sensor "{sensor.name}"',
                f'It needs a column such as "{example}". {suggest_name(example, columns)}',
                location,
                code=ErrorCode.MISSING_VALUE,
            )
    return [
        SensorColumns(
            sensor.name,
            _index_by_sample(columns_by_sensor[sensor.name], location),
            sensor.is_scalar,
        )
        for sensor in plant.sensors
    ]


def format_column_name(sensor: str, sample: int, sensor_names: Iterable[str]) -> str:
    """Return Ps48 or PS1_48, or P(11) where another of `sensor_names` would make it ambiguous."""
    is_ambiguous = any(re.match(rf"(?i){re.escape(sensor)}_?[0-9]", name) for name in sensor_names)
    if is_ambiguous or not sensor[-1].isalnum():
        return f"{sensor}({sample})"
    separator = "" if sensor[-1].isalpha() else "_"
    return f"{sensor}{separator}{sample}"


def _prefix_numeric_name(column: str) -> str:
    """Return "x3" for the `column` "3", as scikit-learn names it. Other names are unchanged."""
    return f"x{column}" if column.isascii() and column.isdigit() else column


def _split_numbered_name(column: str) -> tuple[str, int] | None:
    """Return the stem and the sample number of `column`, or None if it has no number."""
    match = _NUMBERED_NAME.fullmatch(_prefix_numeric_name(strip_unit(column)))
    return (match[1], int(match[2] or match[3] or match[4])) if match else None


def _match_samples(
    column: str, sensors_by_key: dict[str, Sensor], sample_count: int
) -> list[tuple[str, int]]:
    """Return every pair of a sensor name and a sample number that `column` can denote."""
    column = _prefix_numeric_name(column)
    matches = set()
    for stem_length in range(max(len(column) - _MAX_SAMPLE_SUFFIX_LENGTH, 1), len(column)):
        sensor = sensors_by_key.get(normalize_name(column[:stem_length]))
        if sensor and (suffix := re.fullmatch(_SAMPLE_SUFFIX, column[stem_length:])):
            matches.add((sensor.name, int(suffix[1] or suffix[2] or suffix[3])))
    return sorted((name, sample) for name, sample in matches if 1 <= sample <= sample_count)


def _index_by_sample(
    numbered_columns: Iterable[_NumberedColumn], location: SourceLocation
) -> dict[int, str]:
    columns_by_sample: dict[int, str] = {}
    for sample, column in sorted(numbered_columns):
        if columns_by_sample.setdefault(sample, column) != column:
            raise _make_duplicate_error(columns_by_sample[sample], column, location)
    return columns_by_sample


def _make_duplicate_error(first: str, second: str, location: SourceLocation) -> InputError:
    return InputError(
        f'the columns "{first}" and "{second}" name the same reading',
        "Rename or delete one. Column names are not case-sensitive.",
        location,
        code=ErrorCode.CONFLICT,
    )
