"""The size limits of a rule set, in predicates and in PLC steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from patterncc.ir.rules import Predicate, Rule
from patterncc.mining.features import CandidateColumn

# Approximate costs on the K120S.
STEPS_PER_VOTE = 8
_SAMPLE_STEPS = 5
_SAMPLE_PAIR_STEPS = 12
_STEPS_PER_WINDOW = 14


@dataclass(frozen=True)
class SizeLimits:
    max_predicates: int
    max_steps: int = 0
    # Counts the exact steps of the complete program with some rules. None if steps are unlimited.
    step_counter: Callable[[Sequence[Rule]], int] | None = None

    def count_remaining_steps(self, rules: Sequence[Rule]) -> float:
        return self.max_steps - self.step_counter(rules) if self.step_counter else math.inf


def estimate_predicate_steps(column: CandidateColumn) -> int:
    """Estimate the steps of a predicate on `column`.

    The estimate only guides the search. `SizeLimits.step_counter` enforces the limit.
    """
    feature = column.feature if isinstance(column, Predicate) else column
    if feature.is_single_sample:
        return _SAMPLE_STEPS
    if all(window.length == 1 for window in feature.windows):
        return _SAMPLE_PAIR_STEPS
    return _STEPS_PER_WINDOW * len(feature.windows)
