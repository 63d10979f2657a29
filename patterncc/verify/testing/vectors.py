"""Builds test cycles in counts: from the user's data, random, extreme, and with sensor faults."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from patterncc.ir.counts import from_counts, to_counts
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import INT_MAX, INT_MIN, Plant, Sensor
from patterncc.ir.rules import RuleSet

type Counts = NDArray[np.int16]  # one cycle has a row for each sensor and a column for each sample


@dataclass(frozen=True, eq=False)
class CycleVectors:
    counts: Counts  # by cycle, sensor and sample
    descriptions: list[str]  # of each cycle, for the message of a failure

    def __len__(self) -> int:
        return len(self.descriptions)

    def __add__(self, other: CycleVectors) -> CycleVectors:
        return CycleVectors(
            np.concatenate([self.counts, other.counts]), self.descriptions + other.descriptions
        )

    def select_rows(self, row_indices: Iterable[int]) -> CycleVectors:
        rows = list(row_indices)
        return CycleVectors(self.counts[rows], [self.descriptions[row] for row in rows])


def collect_vectors(cycles: Iterable[tuple[Counts, str]], plant: Plant) -> CycleVectors:
    """Stack `cycles`, which are pairs of counts and a description. The counts may be flattened."""
    pairs = list(cycles)
    counts = np.array([cycle for cycle, _ in pairs], dtype=np.int16)
    shape = (len(pairs), len(plant.sensors), plant.sample_count)
    return CycleVectors(counts.reshape(shape), [description for _, description in pairs])


def convert_counts_to_cycles(counts: Counts, plant: Plant) -> Cycles:
    """Convert `counts` to readings, which the interpreter evaluates."""
    series = []
    for sensor_index, sensor in enumerate(plant.sensors):
        sensor_counts = counts[:, sensor_index, :1] if sensor.is_scalar else counts[:, sensor_index]
        series.append(from_counts(sensor_counts.T.astype(np.float64), sensor))
    return Cycles(tuple(series), len(counts))


def get_valid_bounds(plant: Plant) -> tuple[Counts, Counts]:
    """Return the cycle with every reading at its lowest valid count, and that with the highest."""
    sensor_bounds = np.array([sensor.valid_counts for sensor in plant.sensors], dtype=np.int16)
    sample_bounds = sensor_bounds.reshape(-1, 2, 1).repeat(plant.sample_count, axis=2)
    return sample_bounds[:, 0], sample_bounds[:, 1]


def get_faulty_count(sensor: Sensor) -> int:
    """Return a count that is a fault of `sensor`, unless every 16-bit count is valid."""
    low, high = sensor.valid_counts
    return low - 1 if low > INT_MIN else min(high + 1, INT_MAX)


def build_data_vectors(data: Cycles, plant: Plant) -> CycleVectors:
    """Convert `data` to counts. A blank is a sensor fault, and an unlogged sample is valid."""
    low, high = get_valid_bounds(plant)
    midpoints = (low + (high.astype(int) - low) // 2).astype(np.int16)
    counts = np.tile(midpoints, (data.count, 1, 1))
    for sensor_index, sensor in enumerate(plant.sensors):
        series = data.sensors_by_name[sensor.name]
        logged_counts = to_counts(series.readings, series, sensor)
        logged_counts = np.nan_to_num(logged_counts, nan=get_faulty_count(sensor))
        for sample, row in zip(series.samples, logged_counts.clip(INT_MIN, INT_MAX), strict=True):
            if sample <= plant.sample_count:
                counts[:, sensor_index, sample - 1] = row
    return CycleVectors(counts, [f"cycle {index + 1} of the data" for index in range(data.count)])


def generate_random_counts(plant: Plant, cycle_count: int, rng: np.random.Generator) -> Counts:
    low, high = get_valid_bounds(plant)
    return rng.integers(low, high, (cycle_count, *low.shape), dtype=np.int16, endpoint=True)


def build_extreme_vectors(plant: Plant) -> CycleVectors:
    """Build the cycles with the largest sums and differences, of valid and of any 16-bit counts."""
    low, high = get_valid_bounds(plant)
    sensor_indices, sample_indices = np.indices(low.shape)
    masks_by_pattern = {
        "throughout": sample_indices >= 0,
        "by turns": sample_indices % 2 == 0,
        "by sensor": sensor_indices % 2 == 0,
        "by halves": sample_indices < plant.sample_count // 2,
    }
    bounds_by_range = {
        "valid": (low, high),
        "16-bit": (np.full_like(low, INT_MIN), np.full_like(low, INT_MAX)),
    }
    cycles = []
    for range_name, (minimum, maximum) in bounds_by_range.items():
        for pattern, mask in masks_by_pattern.items():
            description = f"readings at the {range_name} extremes, {pattern}"
            cycles.append((np.where(mask, minimum, maximum), description))
            cycles.append((np.where(mask, maximum, minimum), description))
    return collect_vectors(cycles, plant)


def build_fault_vectors(rules: RuleSet, plant: Plant, base_cycles: Counts) -> CycleVectors:
    """Inject a fault of each sensor into each of `base_cycles`.

    A fault lasts for the whole cycle, or for one sample: the first, one at which `rules` give a
    verdict or an alarm, or the next after that.
    """
    decision_samples = {rule.last_sample for rule in rules.alarms}
    decision_samples.add(rules.get_decision_sample(plant.sample_count))
    next_samples = {min(sample + 1, plant.sample_count) for sample in decision_samples}
    fault_samples = sorted({1, *decision_samples, *next_samples})
    cycles = []
    for base_cycle in base_cycles:
        for sensor_index, sensor in enumerate(plant.sensors):
            for count, first, last in _iter_faults(sensor, fault_samples, plant.sample_count):
                cycle = base_cycle.copy()
                cycle[sensor_index, first - 1 : last] = count
                description = f"{sensor.name} at {count} counts from sample {first} to {last}"
                cycles.append((cycle, description))
    return collect_vectors(cycles, plant)


def _iter_faults(
    sensor: Sensor, fault_samples: list[int], sample_count: int
) -> Iterator[tuple[int, int, int]]:
    """Yield the count, the first sample and the last sample of each fault of `sensor`."""
    low, high = sensor.valid_counts
    for count in (max(low - 1, INT_MIN), min(high + 1, INT_MAX)):
        for sample in fault_samples:
            yield count, sample, sample
    for count in sensor.scale.counts:
        yield count, 1, sample_count
