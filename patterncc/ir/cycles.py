"""Logged cycles, in the form that the interpreter and the miners take."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]
type IntArray = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Series:
    """One sensor's readings. A float stands for its shortest decimal, and NaN for a blank."""

    name: str
    samples: tuple[int, ...]  # the sample numbers present, increasing; (1,) if `is_scalar`
    readings: FloatArray  # a row for each of `samples`, a column for each cycle
    is_scalar: bool = False
    nominal_values: tuple[str, ...] = ()  # reading 1 is the first of them

    @cached_property
    def row_by_sample(self) -> dict[int, int]:
        return {sample: row for row, sample in enumerate(self.samples)}


@dataclass(frozen=True, eq=False)
class Cycles:
    series: tuple[Series, ...]
    count: int

    @cached_property
    def sensors_by_name(self) -> dict[str, Series]:
        return {series.name: series for series in self.series}

    @property
    def last_sample(self) -> int:
        return max((series.samples[-1] for series in self.series), default=1)

    def select_cycles(self, indices: IntArray) -> Cycles:
        selected_series = (
            replace(series, readings=series.readings.take(indices, axis=1))
            for series in self.series
        )
        return Cycles(tuple(selected_series), len(indices))
