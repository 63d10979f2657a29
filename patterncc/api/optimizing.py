"""Finds the recipe that maximizes a Python function, in a few rounds of trials."""

from collections.abc import Callable, Mapping, Sequence

from patterncc.recipes.circle import Circle
from patterncc.recipes.function_optimization import OptimizationResult, maximize_function
from patterncc.recipes.search_space import SettingValues
from patterncc.support.progress import Progress, ignore_progress


def maximize(
    function: Callable[[SettingValues], float | Sequence[float]],
    ranges: Mapping[str, Sequence[float]],
    batch: int = 30,
    rounds: int = 5,
    seed: int | None = 0,
    *,
    constraints: Sequence[str | Callable[[SettingValues], bool]] = (),
    method: str | Circle = "model",
    progress: Progress = ignore_progress,
) -> OptimizationResult:
    """Call `function` on `rounds` batches of recipes, and recommend one of those recipes.

    Args:
        function: Takes a recipe as a dict of setting values. Returns a number, or a pair for two
            targets, or NaN or None if the trial failed.
        ranges: `(low, high)` or `(low, high, step)` for each setting. A step of 1 gives integers.
        batch: The number of trials in a round.
        rounds: The number of rounds.
        seed: The seed of the optimizer, or None for a random one.
        constraints: Inequalities such as "a + b <= 10", or functions that return True for an
            allowed recipe.
        method: "model" for Bayesian optimization, "circle", or a `Circle` with other options.
        progress: Called with the task's name, the completed amount and the total.
    """
    return maximize_function(
        function,
        ranges,
        constraints,
        method=method,
        batch_size=batch,
        round_count=rounds,
        seed=seed,
        progress=progress,
    )
