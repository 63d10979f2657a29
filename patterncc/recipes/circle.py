"""The "virtuous circle" optimizer: each round samples the previous round's best subgroup.

It is the method of "Actionable Subgroup Discovery and Urban Farm Optimization", section 4.2.
"""

from dataclasses import dataclass

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.bayesian.optimizer import BayesianOptimizer
from patterncc.recipes.observations import TrialHistory
from patterncc.recipes.search_space import SearchSpace, sample_latin_hypercube
from patterncc.support.diagnostics import ErrorCode, InputError
lazy from patterncc.recipes.subgroups.search import find_best_box

SAMPLERS = ("values", "grid", "latin")
_MAX_SAMPLING_ATTEMPTS = 200  # each samples a full round, and keeps the feasible recipes


@dataclass(frozen=True)
class Circle:
    """The defaults are those with which the paper compares itself to other methods."""

    convergence_rate: float = 0.5  # the exponent of a subgroup's size in its quality
    min_improvement: float | None = None  # if None, only the number of rounds ends the search
    sampler: str = "grid"
    intervals: int = 15  # the number of grid intervals in each setting

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise InputError(
                f'unknown sampler "{self.sampler}"',
                f"Use {', '.join(SAMPLERS)}.",
                code=ErrorCode.UNKNOWN_NAME,
                parameter="sampler",
            )
        if not 0 <= self.convergence_rate <= 1 or self.intervals < 1:
            raise InputError(
                f"the circle cannot run with a convergence rate of {self.convergence_rate} "
                f"and {self.intervals} intervals",
                "Use a convergence rate from 0 to 1, and at least 1 interval.",
                code=ErrorCode.INVALID_VALUE,
                parameter="intervals" if self.intervals < 1 else "convergence_rate",
            )

    def propose_recipes(
        self, space: SearchSpace, history: TrialHistory, count: int, rng: np.random.Generator
    ) -> FloatArray:
        """Return `count` recipes, or none once the subgroup's mean has stopped improving."""
        if history.results.shape[1] > 1:
            raise InputError(
                "the circle takes one target",
                "Use the default method for two.",
                code=ErrorCode.UNSUPPORTED,
                parameter="method",
            )
        completed = history[history.completed_mask]
        round_numbers = np.unique(completed.round_numbers)
        subgroups = [
            self._find_best_subgroup(completed[completed.round_numbers == number])
            for number in round_numbers[-2:]
        ]
        if self.min_improvement is not None and len(subgroups) == 2:
            previous_mean, latest_mean = (subgroup.results.mean() for subgroup in subgroups)
            if latest_mean - previous_mean < self.min_improvement * abs(previous_mean):
                return history.recipes[:0]
        if not subgroups:
            if self.sampler == "values" or space.constraints:
                return space.sample_recipes(count, rng)
            corners = np.array([space.lower_bounds, space.upper_bounds])
            return self._sample_bounding_box(space, corners, completed.recipes, count, rng)

        members = subgroups[-1].recipes
        first_round = completed.recipes[completed.round_numbers == round_numbers[0]]
        recipes = members[:0]
        for _ in range(_MAX_SAMPLING_ATTEMPTS):
            samples = self._sample_bounding_box(space, members, first_round, count, rng)
            recipes = np.vstack([recipes, samples[space.is_feasible(samples)]])
            if len(recipes) >= count:
                return recipes[:count]
        return np.vstack([recipes, space.sample_recipes(count - len(recipes), rng)])

    def find_best_rows(self, space: SearchSpace, history: TrialHistory) -> list[int]:
        """Return the row of the feasible trial in `history` with the highest measured result."""
        return BayesianOptimizer(round_count=0, is_noisy=False).find_best_rows(space, history)

    def _find_best_subgroup(self, trials: TrialHistory) -> TrialHistory:
        box = find_best_box(trials.recipes, trials.results[:, 0], self.convergence_rate)
        return trials[box.row_mask]

    def _sample_bounding_box(
        self,
        space: SearchSpace,
        members: FloatArray,
        first_round: FloatArray,
        count: int,
        rng: np.random.Generator,
    ) -> FloatArray:
        """Sample `count` recipes in the bounding box of `members`.

        The sampler "values" chooses among the box's bounds and the values in `first_round`.
        """
        lower_bounds = members.min(axis=0)
        upper_bounds = members.max(axis=0)
        if self.sampler == "values":
            columns = []
            for values, low, high in zip(first_round.T, lower_bounds, upper_bounds, strict=True):
                domain = np.unique([low, high, *values[(low <= values) & (values <= high)]])
                columns.append(rng.choice(domain, count))
            return space.snap_recipes(np.column_stack(columns))
        dimension = len(lower_bounds)
        if self.sampler == "grid":
            fractions = rng.integers(self.intervals + 1, size=(count, dimension)) / self.intervals
        else:
            fractions = sample_latin_hypercube(count, dimension, rng)
        recipes = lower_bounds + fractions * (upper_bounds - lower_bounds)
        return space.snap_recipes(np.minimum(recipes, upper_bounds))
