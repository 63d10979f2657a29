"""Features: the quantities that predicates compare with thresholds.

`Feature` is a sum type. Code that works for every kind uses the methods of `BaseFeature`. Code
that cannot has one `match` that ends in `assert_never`, so mypy lists it when a kind is added.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from patterncc.ir.formatting import format_name, format_number
from patterncc.ir.plant import Plant, Scale

# The cycle's last sample, in a cross-sensor delta that was parsed without a plant or a table.
LAST_SAMPLE = -1
MAX_WINDOW_LENGTH = 64


class Window(NamedTuple):
    """The samples `first` to `last` of one sensor. A single sample is a window of length 1."""

    sensor: str
    first: int
    last: int
    is_scalar: bool = False  # the sensor has only sample 1, and is written without a number

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    def format_samples(self, parenthesize_samples: bool = False) -> str:
        """Return the rule syntax of the samples, such as `Ps12`, `Ps10..14` or `Ps(12)`."""
        name = format_name(self.sensor)
        if self.is_scalar:
            return name
        samples = f"{self.first}..{self.last}" if self.length > 1 else str(self.first)
        if parenthesize_samples or name != self.sensor:
            return f"{name}({samples})"
        separator = "" if name[-1].isalpha() else "_"
        return f"{name}{separator}{samples}"

    def format_source(self, parenthesize_samples: bool = False) -> str:
        """Return the rule syntax of the window's mean."""
        samples = self.format_samples(parenthesize_samples)
        return f"mean({samples})" if self.length > 1 else samples

    def describe_mean(self, plant: Plant | None) -> str:
        """Return the window's mean in plain words, with times if there is a `plant`."""
        if self.is_scalar:
            return self.sensor
        if self.length == 1:
            return f"{self.sensor} at {describe_sample_time(self.first, plant)}"
        if plant is None:
            return f"mean {self.sensor} over samples {self.first} to {self.last}"
        start = format_number(self.first * plant.period)
        return f"mean {self.sensor} over {start} to {describe_sample_time(self.last, plant)}"


# Returns a window's samples in order: numbers, or arrays that hold one number for each cycle.
type WindowReader = Callable[[Window], Sequence[Any]]


class BaseFeature(ABC):
    """The interface of every kind of feature.

    A feature's value is its total divided by its `divisor`. The total of samples in counts is an
    integer, so a PLC compares it with the threshold times `divisor` and never divides.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def windows(self) -> tuple[Window, ...]:
        """The inputs. The sensor of the first gives the feature its unit and count size."""

    @property
    @abstractmethod
    def divisor(self) -> int:
        """The number of samples that the feature averages, or 1 if it does not average."""

    @abstractmethod
    def evaluate_total(self, read_window: WindowReader) -> Any:
        """Return the total of the samples that `read_window` gives. A NaN sample gives NaN.

        Multiplying every sample by a positive number must multiply the total by that number.
        """

    @abstractmethod
    def get_total_bounds(self, plant: Plant) -> tuple[int, int]:
        """Return the minimum and maximum total in counts while no sensor is faulty."""

    @abstractmethod
    def get_zero_reading(self, scales: Mapping[str, Scale]) -> Fraction:
        """Return the value in the feature's unit when every sample is 0 counts on `scales`."""

    @abstractmethod
    def format_source(self, parenthesize_samples: bool = False) -> str:
        """Return the rule syntax. `parenthesize_samples` gives `Ps(12)` for an ambiguous `Ps12`."""

    @abstractmethod
    def describe_value(self, plant: Plant | None) -> str:
        """Return the feature in plain words, with times if there is a `plant`."""

    @property
    def sensor(self) -> str:
        """The sensor that gives the feature its unit and count size."""
        return self.windows[0].sensor

    @property
    def last_sample(self) -> int:
        """The sample that completes the feature."""
        return max(window.last for window in self.windows)

    @property
    def is_single_sample(self) -> bool:
        """Whether the value is one stored sample, with no arithmetic."""
        return False

    @property
    def steady_state_gain(self) -> Fraction:
        """The value when every sample is 1. It is 1 for a mean and 0 for a difference."""
        return Fraction(int(self.evaluate_total(lambda window: [1] * window.length)), self.divisor)

    def get_unit(self, plant: Plant | None) -> str:
        return plant.sensors_by_name[self.sensor].unit if plant else ""

    def to_exact_total(self, value: Fraction, plant: Plant) -> Fraction:
        """Convert `value` from the feature's unit to a total in counts, without rounding."""
        count_size = plant.scales[self.sensor].count_size
        return (value - self.get_zero_reading(plant.scales)) / count_size * self.divisor

    def to_value(self, total: Fraction | int, plant: Plant) -> Fraction:
        """Convert `total` from counts to a value in the feature's unit."""
        count_size = plant.scales[self.sensor].count_size
        return self.get_zero_reading(plant.scales) + total * count_size / self.divisor

    def __str__(self) -> str:
        return self.format_source()


@dataclass(frozen=True, slots=True)
class WindowMean(BaseFeature):
    """The mean of a window, which is the sample itself for a window of length 1."""

    window: Window

    @property
    def windows(self) -> tuple[Window, ...]:
        return (self.window,)

    @property
    def divisor(self) -> int:
        return self.window.length

    @property
    def is_single_sample(self) -> bool:
        return self.window.length == 1

    def evaluate_total(self, read_window: WindowReader) -> Any:
        return _sum_samples(read_window(self.window))

    def get_total_bounds(self, plant: Plant) -> tuple[int, int]:
        low, high = plant.sensors_by_name[self.window.sensor].valid_counts
        return low * self.divisor, high * self.divisor

    def get_zero_reading(self, scales: Mapping[str, Scale]) -> Fraction:
        return scales[self.window.sensor].zero_reading

    def format_source(self, parenthesize_samples: bool = False) -> str:
        return self.window.format_source(parenthesize_samples)

    def describe_value(self, plant: Plant | None) -> str:
        return self.window.describe_mean(plant)


@dataclass(frozen=True, slots=True)
class MeanDifference(BaseFeature):
    """The mean of `left` minus the mean of `right`. They agree in length, unit and count size."""

    left: Window
    right: Window

    @property
    def windows(self) -> tuple[Window, ...]:
        return (self.left, self.right)

    @property
    def divisor(self) -> int:
        return self.left.length

    def evaluate_total(self, read_window: WindowReader) -> Any:
        return _sum_samples(read_window(self.left)) - _sum_samples(read_window(self.right))

    def get_total_bounds(self, plant: Plant) -> tuple[int, int]:
        left_low, left_high = plant.sensors_by_name[self.left.sensor].valid_counts
        right_low, right_high = plant.sensors_by_name[self.right.sensor].valid_counts
        return (left_low - right_high) * self.divisor, (left_high - right_low) * self.divisor

    def get_zero_reading(self, scales: Mapping[str, Scale]) -> Fraction:
        return scales[self.left.sensor].zero_reading - scales[self.right.sensor].zero_reading

    def format_source(self, parenthesize_samples: bool = False) -> str:
        left_text = self.left.format_source(parenthesize_samples)
        is_delta = self == make_delta_feature(self.left.sensor, self.left.first)
        has_plain_name = not parenthesize_samples and not left_text.startswith('"')
        if self.right.last == LAST_SAMPLE or (is_delta and has_plain_name):
            return f"delta{left_text}"
        return f"{left_text} - {self.right.format_source(parenthesize_samples)}"

    def describe_value(self, plant: Plant | None) -> str:
        left, right = self.left, self.right
        if left.sensor == right.sensor and left.length == 1 and right.first < left.first:
            start = describe_sample_time(right.first, plant)
            end = describe_sample_time(left.first, plant)
            return f"the change in {left.sensor} from {start} to {end}"
        return f"{left.describe_mean(plant)} minus {right.describe_mean(plant)}"


type Feature = WindowMean | MeanDifference


def make_sample_feature(sensor: str, sample: int) -> WindowMean:
    return WindowMean(Window(sensor, sample, sample))


def make_scalar_feature(sensor: str) -> WindowMean:
    return WindowMean(Window(sensor, 1, 1, is_scalar=True))


def make_delta_feature(sensor: str, sample: int) -> MeanDifference:
    return MeanDifference(Window(sensor, sample, sample), Window(sensor, sample - 1, sample - 1))


def describe_sample_time(sample: int, plant: Plant | None) -> str:
    """Return the time of `sample` in seconds, or its number if no `plant` gives the period."""
    if sample == LAST_SAMPLE:
        return "the end"
    return f"{format_number(sample * plant.period)} s" if plant else f"sample {sample}"


def _sum_samples(samples: Sequence[Any]) -> Any:
    """Start from the first sample, so that a window of length 1 copies no array."""
    return sum(samples[1:], samples[0])
