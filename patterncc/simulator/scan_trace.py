"""Determines from two traced periods how many further periods a machine can skip.

A traced scan records each value that decides a branch, an index, a wrap or any other nonlinear
operation. While every decision is the same, a period of scans is one affine map of memory. If two
consecutive periods add the same delta to memory, so does each later one, and each recorded value
changes by a constant too. Linear extrapolation then gives the first period in which some value
would lead to another decision.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ScanTrace:
    sign_values: list[int] = field(default_factory=list)  # only their sign matters
    exact_values: list[int] = field(default_factory=list)  # any change matters
    # Pairs of dividend and divisor. Only the quotient, rounded down, matters.
    quotient_operands: list[tuple[int, int]] = field(default_factory=list)

    def pop_entries(self) -> ScanTrace:
        """Return a copy, and clear the lists in place, since scan functions refer to them."""
        copy = ScanTrace(self.sign_values[:], self.exact_values[:], self.quotient_operands[:])
        for entries in (self.sign_values, self.exact_values, self.quotient_operands):
            entries.clear()
        return copy


def count_skippable_periods(first: ScanTrace, second: ScanTrace, max_count: int) -> int:
    """Return how many more periods, up to `max_count`, repeat the decisions of both traces."""
    if (
        first.exact_values != second.exact_values
        or len(first.sign_values) != len(second.sign_values)
        or len(first.quotient_operands) != len(second.quotient_operands)
    ):
        return 0
    period_count = max_count
    for old, new in zip(first.sign_values, second.sign_values, strict=True):
        if old != new:
            if old * new <= 0:
                return 0
            if abs(new) < abs(old):
                period_count = min(period_count, (abs(new) - 1) // abs(new - old))
    operand_pairs = zip(first.quotient_operands, second.quotient_operands, strict=True)
    for (old, divisor), (new, _) in operand_pairs:
        if old != new:
            if old // divisor != new // divisor:
                return 0
            margin = divisor - 1 - new % divisor if new > old else new % divisor
            period_count = min(period_count, margin // abs(new - old))
    return period_count
