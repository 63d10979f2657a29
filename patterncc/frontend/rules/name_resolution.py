"""Resolves a name such as Ps48 or deltaPfv1 to a sensor and its samples.

The sensors come from a plant, a table or a SENSORS directive. If there is none of these, they are
inferred from the names.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from patterncc.ir.features import LAST_SAMPLE, MAX_WINDOW_LENGTH, Window
from patterncc.ir.formatting import METADATA_COLUMNS
from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.parameters import format_parameter
lazy from patterncc.ir.cycles import Cycles

_MAX_SAMPLE_DIGITS = 9
_BRACKETED_SAMPLE = re.compile(r"(.+?)\s*(?:\(([0-9]{1,9})\)|\[([0-9]{1,9})\])", re.DOTALL)
_DELTA_NAME = re.compile(r"(?:delta|[Δ∆])(.+)", re.IGNORECASE | re.DOTALL)


class NameInterpretation(NamedTuple):
    """One possible meaning of a name. `sample` is None if the name has no sample number."""

    sensor: str
    sample: int | None
    is_delta: bool = False

    def __str__(self) -> str:
        prefix = "delta" if self.is_delta else ""
        suffix = "" if self.sample is None else f"({self.sample})"
        return f"{prefix}{self.sensor}{suffix}"


def iter_name_splits(name: str) -> Iterator[tuple[str, int]]:
    """Yield each split of `name` into a stem and a sample number, the most probable first."""
    if match := _BRACKETED_SAMPLE.fullmatch(name):
        yield match[1], int(match[2] or match[3])
    digits_start = len(name.rstrip("0123456789"))
    for index in range(max(digits_start, len(name) - _MAX_SAMPLE_DIGITS, 1), len(name)):
        if index > 1 and name[index - 1] in "_ ":
            yield name[: index - 1], int(name[index:])
        yield name[:index], int(name[index:])


def split_sample_suffix(name: str) -> tuple[str, int | None]:
    """Return the stem and the sample number of `name`, without a list of sensors."""
    stem, sample = next(iter_name_splits(name), (name, 0))
    return (stem, sample) if sample and not stem.isdigit() else (name, None)


def _normalize_name(name: str) -> str:
    """Remove the differences of letter case, and between a space and an underscore."""
    return name.casefold().replace(" ", "_")


def _interpret_syntactically(name: str, sample: int | None) -> NameInterpretation:
    """Return the most probable meaning of `name`, without a list of sensors."""
    candidates = [(name, False)]
    if delta_match := _DELTA_NAME.fullmatch(name):
        candidates.insert(0, (delta_match[1], True))
    for text, is_delta in candidates:
        stem, number = split_sample_suffix(text) if sample is None else (text, sample)
        if number is not None and stem and not (is_delta and stem[0] in "_ "):
            return NameInterpretation(stem, number, is_delta)
    return NameInterpretation(name, sample)


class SensorResolver:
    """Resolves names, and records the sensors that they use. Its errors have no location."""

    def __init__(
        self,
        listed_sensors: Sequence[str] = (),
        plant: Plant | None = None,
        cycles: Cycles | None = None,
        unindexed_names: Collection[str] = (),
    ) -> None:
        """The trailing digits of `unindexed_names` are not sample numbers."""
        self.plant = plant
        self.cycles = cycles
        source = plant or cycles
        self._has_sensor_list = bool(listed_sensors)
        self._is_unconstrained = not (source or listed_sensors)  # any sensor name is accepted
        self._unindexed_names = unindexed_names
        self._sensor_order = list(source.sensors_by_name if source else listed_sensors)
        self._used_sensors: set[str] = set()
        self._is_scalar_by_name: dict[str, bool] = {}
        if source:
            for name, sensor in source.sensors_by_name.items():
                self._is_scalar_by_name[name] = sensor.is_scalar
        self._sensors_by_normalized_name: dict[str, list[str]] = {}
        self._scalars_by_stem_and_sample: dict[tuple[str, int | None], str] = {}
        for name in self._sensor_order:
            normalized_name = _normalize_name(name)
            self._sensors_by_normalized_name.setdefault(normalized_name, []).append(name)
            if self._is_scalar_by_name.get(name):
                self._scalars_by_stem_and_sample[split_sample_suffix(normalized_name)] = name

    def expand_sensor_entry(self, name: str) -> list[str]:
        """Return the sensors that the SENSORS entry `name` refers to.

        A table with fewer than three columns of a series has a scalar sensor for each column. A
        table with more may have one series where the rules list single columns.
        """
        if sensors := self._find_sensors(name):
            return sensors
        scalar_sensors = [
            sensor
            for (stem, _), sensor in self._scalars_by_stem_and_sample.items()
            if stem == _normalize_name(name)
        ]
        return scalar_sensors or self._find_sensors(split_sample_suffix(name)[0])

    def select_sensors(self, names: Sequence[str]) -> None:
        """Monitor only the table's sensors `names`, in that order."""
        self._sensor_order = list(dict.fromkeys(names))

    def get_monitored_sensors(self) -> tuple[str, ...]:
        if self.plant or self._has_sensor_list:
            return tuple(self._sensor_order)
        return tuple(name for name in self._sensor_order if name in self._used_sensors)

    def create_unknown_sensor_error(self, name: str) -> InputError:
        if self.plant:
            source = "the plant"
        elif not self.cycles:
            source = "SENSORS"
        elif _normalize_name(name) in METADATA_COLUMNS:
            return InputError(
                f'a column called "{name}" is bookkeeping, and not a sensor',
                "Rename the column, or list it as a sensor in a plant file.",
                code=ErrorCode.UNKNOWN_NAME,
            )
        else:
            source = "the data"
        return InputError(
            f'unknown sensor "{name}": it is not in {source}',
            suggest_name(name, self._sensor_order) or f"Add it to {source}.",
            code=ErrorCode.UNKNOWN_NAME,
        )

    def resolve_windows(
        self, name: str, first: int | None, last: int | None
    ) -> tuple[Window, Window | None]:
        """Return the window that `name` refers to and, for a delta, the sample that it subtracts.

        `first` is None if the sample number is part of `name`, or is absent.
        """
        sensor, first, is_delta = self._interpret_name(name, first)
        if last is not None and (is_delta or first is None):
            raise InputError(
                "this is not a window", "Write a window as mean(Ps10..14).", code=ErrorCode.SYNTAX
            )
        window = self._create_window(sensor, first, last)
        return window, self._resolve_preceding_sample(window) if is_delta else None

    def check_compatible_scales(self, left_name: str, right_name: str) -> None:
        """Raise InputError unless the counts of the two sensors can be subtracted."""
        if not self.plant:
            return
        left = self.plant.sensors_by_name[left_name]
        right = self.plant.sensors_by_name[right_name]
        if left.unit != right.unit or left.scale.count_size != right.scale.count_size:
            raise InputError(
                f"{left_name} and {right_name} differ in unit or count size, so they cannot be "
                "subtracted",
                "Test each by itself, or give both the same unit and count size.",
                code=ErrorCode.CONFLICT,
            )

    def _find_sensors(self, name: str) -> list[str]:
        """Return the sensor that is exactly `name`, or else all with the same normalized name."""
        sensors = self._sensors_by_normalized_name.get(_normalize_name(name), [])
        return [name] if name in sensors else sensors

    def _interpret_name(self, name: str, sample: int | None) -> NameInterpretation:
        if self._is_unconstrained:
            return self._infer_sensor(name, sample)
        full_matches = [NameInterpretation(sensor, sample) for sensor in self._find_sensors(name)]
        if sample is None and (column := self._find_table_column(name, full_matches)):
            return column
        candidates = full_matches or self._list_interpretations(name, sample, is_delta=False)
        if not full_matches and (delta_match := _DELTA_NAME.fullmatch(name)):
            candidates += self._list_interpretations(delta_match[1], sample, is_delta=True)
        if not candidates:
            raise self.create_unknown_sensor_error(_interpret_syntactically(name, sample).sensor)
        candidates = [candidate for candidate in candidates if candidate.sample != 0] or candidates
        if len(candidates) > 1:
            raise InputError(
                f'"{name}" can be read as {candidates[0]} or as {candidates[1]}',
                "Write the one that you mean, exactly as it is shown here.",
                code=ErrorCode.AMBIGUOUS_INPUT,
            )
        return candidates[0]

    def _find_table_column(
        self, name: str, full_matches: list[NameInterpretation]
    ) -> NameInterpretation | None:
        """Return the series column `name` of the table, which has priority over other meanings."""
        if not self.cycles or self.plant:
            return None
        if any(self._is_scalar_by_name[match.sensor] for match in full_matches):
            return None
        stem, sample = split_sample_suffix(name)
        sensors = [
            sensor
            for sensor in self._find_sensors(stem)
            if sample in self.cycles.sensors_by_name[sensor].row_by_sample
        ]
        return NameInterpretation(sensors[0], sample) if len(sensors) == 1 else None

    def _list_interpretations(
        self, name: str, sample: int | None, is_delta: bool
    ) -> list[NameInterpretation]:
        splits = list(iter_name_splits(name)) if sample is None else [(name, sample)]
        interpretations = [
            NameInterpretation(sensor, number, is_delta)
            for stem, number in splits
            for sensor in self._find_sensors(stem)
        ]
        if not interpretations and not is_delta:
            for stem, number in splits:
                if sensor := self._scalars_by_stem_and_sample.get((_normalize_name(stem), number)):
                    interpretations.append(NameInterpretation(sensor, None))
        return list(dict.fromkeys(interpretations))

    def _infer_sensor(self, name: str, sample: int | None) -> NameInterpretation:
        """Interpret `name`, and register its sensor. The first use gives the sensor's name."""
        if name in self._unindexed_names:
            interpretation = NameInterpretation(name, None)
        else:
            interpretation = _interpret_syntactically(name, sample)
        normalized_name = _normalize_name(interpretation.sensor)
        if normalized_name not in self._sensors_by_normalized_name:
            self._sensors_by_normalized_name[normalized_name] = [interpretation.sensor]
            self._sensor_order.append(interpretation.sensor)
        return interpretation._replace(sensor=self._sensors_by_normalized_name[normalized_name][0])

    def _create_window(self, sensor: str, first: int | None, last: int | None) -> Window:
        """Validate the samples `first` to `last`, and record that `sensor` is used."""
        if sensor not in self._used_sensors and sensor not in self._sensor_order:
            raise InputError(
                f'the sensor "{sensor}" is not in SENSORS',
                "Add it to that line.",
                code=ErrorCode.UNKNOWN_NAME,
            )
        self._used_sensors.add(sensor)
        is_scalar = self._is_scalar_by_name.setdefault(sensor, first is None)
        scalar_window = Window(sensor, 1, 1, is_scalar=True)
        if first is None:
            if not is_scalar and self._get_last_sample() != 1:
                raise InputError(
                    f"{sensor} has several samples: which one is meant?",
                    f"Add a sample number, as in {Window(sensor, 1, 1).format_source()}.",
                    code=ErrorCode.AMBIGUOUS_INPUT,
                )
            self._check_sample(sensor, 1)
            return scalar_window
        last = first if last is None else last
        if not 0 <= last - first < MAX_WINDOW_LENGTH:
            raise InputError(
                f"a window cannot run from sample {first} to {last}",
                f"Put the earlier sample first, and take at most {MAX_WINDOW_LENGTH} samples.",
                code=ErrorCode.INVALID_VALUE,
            )
        if is_scalar and (first, last) != (1, 1):
            raise InputError(
                f"{sensor} has only one sample",
                f"Write {scalar_window.format_source()} with a number everywhere or nowhere.",
                code=ErrorCode.CONFLICT,
            )
        for sample in (last, *range(first, last)):
            self._check_sample(sensor, sample)
        return Window(sensor, first, last, is_scalar)

    def _get_last_sample(self) -> int:
        if self.plant:
            return self.plant.sample_count
        return self.cycles.last_sample if self.cycles else LAST_SAMPLE

    def _check_sample(self, sensor: str, sample: int) -> None:
        if sample < 1:
            raise InputError(
                "there is no sample 0", "Samples count from 1.", code=ErrorCode.INVALID_VALUE
            )
        if self.plant and sample > self.plant.sample_count:
            sample_count = self.plant.sample_count
            plant_location = self.plant.get_location("")
            plant_name = plant_location.file if plant_location else "The plant"
            raise InputError(
                f"sample {sample} is past the end of the cycle",
                f"{plant_name} sets samples = {sample_count}. "
                f"Use a sample from 1 to {sample_count}, or lengthen the cycle.",
                code=ErrorCode.INVALID_VALUE,
            )
        if self.cycles:
            series = self.cycles.sensors_by_name.get(sensor)
            if series is None or sample not in series.row_by_sample:
                raise InputError(
                    f"the data has no column for sample {sample} of {sensor}",
                    "Log that sample, or change the rule.",
                    code=ErrorCode.MISSING_VALUE,
                )

    def _resolve_preceding_sample(self, window: Window) -> Window:
        """Return the sample that the delta of `window` subtracts."""
        sensor = window.sensor
        if window.first > 1:
            return self._create_window(sensor, window.first - 1, None)
        explanation = f"delta 1 of {sensor} subtracts the last sample of the sensor before it"
        if self._is_unconstrained:
            raise InputError(
                f"{explanation}, but the sensors' order is not known",
                "Add a line that gives their order, such as SENSORS Ps, Pfv, Pfll.\n"
                f"When importing, give the table with {format_parameter('data')}.",
                code=ErrorCode.MISSING_VALUE,
            )
        index = self._sensor_order.index(sensor)
        if index == 0:
            raise InputError(
                f"{explanation}, but {sensor} is the first",
                "Use a sample from 2 on.",
                code=ErrorCode.INVALID_VALUE,
            )
        previous_sensor = self._sensor_order[index - 1]
        self.check_compatible_scales(sensor, previous_sensor)
        if self._is_scalar_by_name.get(previous_sensor):
            return self._create_window(previous_sensor, None, None)
        last_sample = self._get_last_sample()
        if last_sample == LAST_SAMPLE:
            return Window(previous_sensor, LAST_SAMPLE, LAST_SAMPLE)
        return self._create_window(previous_sensor, last_sample, None)
