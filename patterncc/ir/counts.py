"""Converts between logged readings and the integer counts that a PLC holds."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray, Series
from patterncc.ir.formatting import to_fraction
from patterncc.ir.plant import Sensor


def to_counts(readings: FloatArray, series: Series, sensor: Sensor) -> FloatArray:
    """Round `readings` of `series` to the nearest count of `sensor`, halves up. NaN stays NaN."""
    if sensor.nominal_values:
        plant_codes = {value: code for code, value in enumerate(sensor.nominal_values, 1)}
        series_counts = (plant_codes.get(value, 0) for value in series.nominal_values)
        count_by_reading = np.array([np.nan, *series_counts])
        return count_by_reading[np.nan_to_num(readings).astype(np.int64)]
    scale = sensor.scale
    with np.errstate(invalid="ignore", over="ignore"):
        exact_counts = readings * float(1 / scale.count_size)
        exact_counts += float(scale.to_exact_count(Fraction(0)))
        counts: FloatArray = np.rint(exact_counts)
        residuals = np.subtract(exact_counts, counts, out=exact_counts)
        # Floats cannot round a reading that is close to a half count, so fractions round those.
        tolerance = 1e-9 + 1e-14 * float(max(map(abs, scale.range)) / scale.count_size)
        is_near_half = np.abs(residuals, out=residuals) > 0.5 - tolerance
    if is_near_half.any():
        distinct_readings, inverse = np.unique(readings[is_near_half], return_inverse=True)
        distinct_counts = [scale.to_count(to_fraction(reading)) for reading in distinct_readings]
        counts[is_near_half] = np.array(distinct_counts)[inverse]
    return counts


def find_faulty_cycles(series: Series, row_count: int, sensor: Sensor | None) -> BoolArray:
    """Return for each cycle whether any of its first `row_count` samples is blank or invalid."""
    readings = series.readings[:row_count]
    if not row_count:
        return np.zeros(readings.shape[1], dtype=np.bool_)
    min_readings = readings.min(axis=0)  # NaN if any is blank
    if sensor is None:
        return np.asarray(np.isnan(min_readings))
    if sensor.nominal_values:
        return np.asarray(~(to_counts(readings, series, sensor).min(axis=0) >= 1))
    extremes = np.array([min_readings, readings.max(axis=0)])
    min_counts, max_counts = to_counts(extremes, series, sensor)
    low, high = sensor.valid_counts
    return np.asarray(~((min_counts >= low) & (max_counts <= high)))


def from_counts(counts: FloatArray, sensor: Sensor) -> Series:
    """Convert `counts`, with a row for each sample from 1 and a column for each cycle."""
    samples = tuple(range(1, len(counts) + 1))
    series = Series(sensor.name, samples, counts, sensor.is_scalar, sensor.nominal_values)
    if sensor.nominal_values:
        is_valid = (counts >= 1) & (counts <= len(sensor.nominal_values))
        return replace(series, readings=np.where(is_valid, counts, np.nan))
    distinct_counts, inverse = np.unique(counts, return_inverse=True)
    readings = [
        np.nan if np.isnan(count) else float(sensor.scale.to_reading(Fraction(count)))
        for count in distinct_counts
    ]
    return replace(series, readings=np.array(readings)[inverse].reshape(counts.shape))
