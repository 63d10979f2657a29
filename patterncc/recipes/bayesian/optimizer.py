"""The default optimizer: batch Bayesian optimization with a Gaussian process and UCB.

The maximum exploration weight of the upper confidence bound falls to 2.0 in the last round.
"""

from dataclasses import dataclass

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.bayesian.acquisition import select_batch
from patterncc.recipes.bayesian.gaussian_process import GaussianProcess, fit_gaussian_process
from patterncc.recipes.bayesian.pareto import find_pareto_rows
from patterncc.recipes.observations import TrialHistory
from patterncc.recipes.search_space import SearchSpace

MIN_RESULT_COUNT = 3  # no model is fitted to fewer results
# For the last round, the round before it, and all earlier rounds.
_MAX_EXPLORATION_WEIGHTS = (2.0, 3.75, 4.5)


@dataclass(frozen=True)
class BayesianOptimizer:
    round_count: int  # the planned number; the last round explores least
    has_drift: bool = False  # whether all results of a round may share an offset
    is_noisy: bool = True

    def propose_recipes(
        self, space: SearchSpace, history: TrialHistory, count: int, rng: np.random.Generator
    ) -> FloatArray:
        """Return `count` recipes, whose exploration weights rise from 0 to the round's maximum."""
        completed = history[history.completed_mask]
        if completed.trial_count < MIN_RESULT_COUNT or not np.ptp(completed.results, axis=0).any():
            return space.sample_space_filling(count, rng, history.recipes)
        later_round_count = self.round_count - history.last_round_number - 1
        max_weight = _MAX_EXPLORATION_WEIGHTS[np.clip(later_round_count, 0, 2)]
        fractions = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        models = self._fit_models(space, history)
        return select_batch(space, models, history, max_weight * fractions, rng)

    def find_best_rows(self, space: SearchSpace, history: TrialHistory) -> list[int]:
        """Return the row of the best feasible trial, or with two targets the Pareto front's rows.

        Noisy trials are ranked by the posterior mean, since the highest result is biased upward.
        """
        rows = np.flatnonzero(history.completed_mask & space.is_feasible(history.recipes))
        values = history.results[rows]
        if self.is_noisy and len(rows) >= MIN_RESULT_COUNT:
            points = space.to_unit_cube(history.recipes[rows])
            models = self._fit_models(space, history)
            values = np.column_stack([model.predict_mean(points) for model in models])
        if values.shape[1] == 2:
            return [int(rows[index]) for index in find_pareto_rows(values)]
        return [int(rows[values.argmax()])] if len(rows) else []

    def _fit_models(self, space: SearchSpace, history: TrialHistory) -> list[GaussianProcess]:
        """Fit one model for each target."""
        completed = history[history.completed_mask]
        points = space.to_unit_cube(completed.recipes)
        round_numbers = completed.round_numbers if self.has_drift else None
        # Offsets between rounds and areas under a front are meaningful only in the user's units.
        use_warping = not self.has_drift and completed.results.shape[1] == 1
        return [
            fit_gaussian_process(points, results, round_numbers, use_warping)
            for results in completed.results.T
        ]
