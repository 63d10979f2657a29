"""The trial history, in the arrays that optimizers read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray

MAX_TRIALS = 2000
MAX_BATCH_SIZE = 200


@dataclass(frozen=True)
class TrialHistory:
    """Every array has one row for each trial."""

    recipes: FloatArray
    results: FloatArray  # one column for each target; higher is better, and NaN is unknown
    round_numbers: FloatArray  # from 1; trials from before the campaign are in round 0
    failed_mask: BoolArray

    @classmethod
    def create_empty(cls, setting_count: int) -> Self:
        return cls(
            recipes=np.empty((0, setting_count)),
            results=np.empty((0, 1)),
            round_numbers=np.empty(0),
            failed_mask=np.empty(0, dtype=bool),
        )

    @property
    def trial_count(self) -> int:
        return len(self.round_numbers)

    @property
    def completed_mask(self) -> BoolArray:
        return np.asarray(np.isfinite(self.results).all(axis=1))

    @property
    def last_round_number(self) -> int:
        return int(self.round_numbers.max(initial=0))

    def __getitem__(self, row_mask: BoolArray) -> TrialHistory:
        return TrialHistory(
            recipes=self.recipes[row_mask],
            results=self.results[row_mask],
            round_numbers=self.round_numbers[row_mask],
            failed_mask=self.failed_mask[row_mask],
        )

    def with_round(self, recipes: FloatArray, results: FloatArray) -> TrialHistory:
        """Append a finished round. A trial has failed if one of its `results` is not finite."""
        failed_mask = ~np.asarray(np.isfinite(results).all(axis=1))
        results = np.where(failed_mask[:, None], np.nan, results)
        # The number of targets is unknown until a trial succeeds.
        previous_results = np.broadcast_to(self.results, (self.trial_count, results.shape[1]))
        round_numbers = np.full(len(recipes), self.last_round_number + 1)
        return TrialHistory(
            recipes=np.vstack([self.recipes, recipes]),
            results=np.vstack([previous_results, results]),
            round_numbers=np.r_[self.round_numbers, round_numbers],
            failed_mask=np.r_[self.failed_mask, failed_mask],
        )
