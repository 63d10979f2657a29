"""Chooses a 16-bit scale that holds a set of readings or thresholds, with a margin on each side."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count, takewhile
from typing import NamedTuple

from patterncc.ir.plant import INT_MAX, INT_MIN, Scale

MAX_NONNEGATIVE_SPAN = INT_MAX  # counts from 0, so that a difference of two also fits one word
MAX_SIGNED_SPAN = INT_MAX - INT_MIN
_MIN_MARGIN_RATIO = Fraction(1, 10)  # of the span, on each side
_MIN_MARGIN_COUNTS = 2
_PREFERRED_MIN_MARGIN_COUNTS = 10


class ScaleConstraints(NamedTuple):
    """The values that a scale must hold."""

    low: Fraction
    high: Fraction
    common_divisor: Fraction | None  # divides every value; None if only a float's last digit does
    min_count_size: Fraction  # a smaller count gives no benefit
    margin: Fraction  # the preferred margin on each side

    @property
    def min_margin(self) -> Fraction:
        return (self.high - self.low) * _MIN_MARGIN_RATIO

    def can_represent_values(self, count_size: Fraction) -> bool:
        return self.common_divisor is not None and self.common_divisor % count_size == 0

    def can_fit_span(self, count_size: Fraction, margin: Fraction, max_span: int) -> bool:
        """Return whether the values, with `margin` on each side, fit in `max_span` counts."""
        first, last = self.get_count_bounds(count_size)
        margin_counts = max(math.ceil(margin / count_size), _MIN_MARGIN_COUNTS)
        return last - first + 2 * margin_counts <= max_span

    def get_count_bounds(self, count_size: Fraction) -> tuple[int, int]:
        """Return `low` and `high` in multiples of `count_size`, rounded outward."""
        return math.floor(self.low / count_size), math.ceil(self.high / count_size)


def get_decimal_resolution(number: Fraction) -> Fraction:
    """Return the value of the last digit of `number`: 0.01 for 0.25, and 1 for an integer."""
    resolutions = (Fraction(1, 10**decimals) for decimals in count())
    return next(resolution for resolution in resolutions if number % resolution == 0)


def choose_count_size(constraints: ScaleConstraints) -> tuple[Fraction, int]:
    """Return the size of one count, and the maximum span in counts.

    An exact representation of the values has priority over the margin.
    """
    if constraints.common_divisor is not None:
        coarsest_size = constraints.common_divisor or constraints.min_count_size  # all divide 0
        finer_sizes = takewhile(
            lambda size: size < coarsest_size, _iter_round_sizes(constraints.min_count_size)
        )
        exact_sizes = [*filter(constraints.can_represent_values, finer_sizes), coarsest_size]
        for margin, max_span in (
            (constraints.margin, MAX_NONNEGATIVE_SPAN),
            (constraints.min_margin, MAX_NONNEGATIVE_SPAN),
            (constraints.min_margin, MAX_SIGNED_SPAN),
            (Fraction(0), MAX_SIGNED_SPAN),
        ):
            # If the preferred margin does not fit, the coarsest exact size leaves the largest one.
            candidate_sizes = exact_sizes if margin == constraints.margin else [coarsest_size]
            for size in candidate_sizes:
                if constraints.can_fit_span(size, margin, max_span):
                    return size, max_span
    inexact_size = next(
        size
        for size in _iter_round_sizes(constraints.min_count_size)
        if constraints.can_fit_span(size, constraints.min_margin, MAX_SIGNED_SPAN)
    )
    return inexact_size, MAX_SIGNED_SPAN


def find_shared_count_size(all_constraints: Sequence[ScaleConstraints]) -> Fraction | None:
    """Return a count size that is exact and leaves the margin for `all_constraints`, if any."""
    for size in sorted({choose_count_size(constraints)[0] for constraints in all_constraints}):
        if all(
            constraints.can_represent_values(size)
            and constraints.can_fit_span(size, constraints.margin, MAX_NONNEGATIVE_SPAN)
            for constraints in all_constraints
        ):
            return size
    return None


def build_scale(
    constraints: ScaleConstraints, count_size: Fraction, max_span: int, use_full_span: bool = False
) -> Scale:
    """Return a scale with round bounds. `use_full_span` widens the margins to fill `max_span`."""
    first, last = constraints.get_count_bounds(count_size)
    margin = (max_span - (last - first)) // 2
    if not use_full_span:
        preferred_margin = math.ceil(constraints.margin / count_size)
        margin = min(margin, max(preferred_margin, _PREFERRED_MIN_MARGIN_COUNTS))
    # Round both bounds inward, to a power of ten that costs at most a quarter of the margin.
    multiple = 10 ** (len(str(margin // 4)) - 1)
    first = -((margin - first) // multiple) * multiple
    last = (last + margin) // multiple * multiple
    min_count = 0 if last - first <= MAX_NONNEGATIVE_SPAN else (first - last) // 2
    return Scale((first * count_size, last * count_size), (min_count, min_count + last - first))


def _iter_round_sizes(min_size: Fraction) -> Iterator[Fraction]:
    """Yield `min_size` times 1, 2, 5, 10, 20 and so on, without end."""
    return (min_size * digit * 10**power for power in count() for digit in (1, 2, 5))
