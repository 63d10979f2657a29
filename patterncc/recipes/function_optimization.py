"""Maximizes a Python function by calling it on the batches that an optimizer proposes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.bayesian.optimizer import BayesianOptimizer
from patterncc.recipes.campaigns.round_summary import RoundSummary, summarize_rounds
from patterncc.recipes.circle import Circle
from patterncc.recipes.constraints import parse_constraint
from patterncc.recipes.observations import MAX_BATCH_SIZE, MAX_TRIALS, TrialHistory
from patterncc.recipes.search_space import (
    MAX_MAGNITUDE,
    Constraint,
    SearchSpace,
    SettingValues,
    TunableSetting,
)
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError
from patterncc.support.progress import Progress

type ObjectiveFunction = Callable[[SettingValues], float | Sequence[float]]
type ConstraintDefinition = str | Callable[[SettingValues], bool]


@dataclass(frozen=True)
class TrialRecord:
    """One call of the objective function. The `values` of a failed call are NaN."""

    round: int
    recipe: SettingValues
    values: tuple[float, ...]


@dataclass(frozen=True)
class OptimizationResult:
    """`best` is the recommended recipe, which was tried, and `value` is the function's result.

    With two targets, `front` is the Pareto front, and `best` is its best on the first target.
    """

    best: SettingValues
    value: float
    front: tuple[TrialRecord, ...]
    trials: tuple[TrialRecord, ...] = field(repr=False)
    _space: SearchSpace = field(repr=False, compare=False)
    _history: TrialHistory = field(repr=False, compare=False)

    @cached_property
    def rounds(self) -> tuple[RoundSummary, ...]:
        """A summary of each round, with the best subgroup of the trials up to that round."""
        return summarize_rounds(self._space, self._history)


def maximize_function(
    function: ObjectiveFunction,
    ranges: Mapping[str, Sequence[float]],
    constraints: Sequence[ConstraintDefinition],
    *,
    method: str | Circle,
    batch_size: int,
    round_count: int,
    seed: int | None,
    progress: Progress,
) -> OptimizationResult:
    """Call `function` on `round_count` batches of recipes. Raise CheckError if every call fails."""
    _check_budget(batch_size, round_count, seed)
    space = _build_search_space(ranges, constraints)
    optimizer = _create_optimizer(method, round_count)
    evaluator = _BatchEvaluator(function, space, batch_size * round_count, progress)
    history, best_rows = run_optimization(
        space, evaluator, optimizer, batch_size, round_count, seed
    )
    if not best_rows:
        raise CheckError(
            "every trial failed",
            "The function must return a finite number.",
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="function",
        )
    trials = tuple(
        TrialRecord(int(round_number), space.to_settings_dict(recipe), tuple(values.tolist()))
        for round_number, recipe, values in zip(
            history.round_numbers, history.recipes, history.results, strict=True
        )
    )
    front = tuple(trials[row] for row in best_rows)
    return OptimizationResult(
        best=front[0].recipe,
        value=front[0].values[0],
        front=front,
        trials=trials,
        _space=space,
        _history=history,
    )


def run_optimization(
    space: SearchSpace,
    evaluate_batch: Callable[[FloatArray], FloatArray],
    optimizer: BayesianOptimizer | Circle,
    batch_size: int,
    round_count: int,
    seed: int | None,
) -> tuple[TrialHistory, list[int]]:
    """Run up to `round_count` rounds. Return all trials, and the rows of the recommended ones."""
    rng = np.random.default_rng(seed)
    history = TrialHistory.create_empty(len(space.settings))
    for round_number in range(1, round_count + 1):
        recipes = optimizer.propose_recipes(space, history, batch_size, rng)
        if not len(recipes):
            break
        if isinstance(optimizer, BayesianOptimizer) and round_number == round_count:
            completed = history[history.completed_mask]
            if completed.trial_count:
                # One repeat shows whether results are noisy, and so whether to trust the highest.
                recipes[-1] = completed.recipes[completed.results[:, 0].argmax()]
        history = history.with_round(recipes, evaluate_batch(recipes))
    if isinstance(optimizer, BayesianOptimizer):
        optimizer = replace(optimizer, is_noisy=_has_differing_repeats(history))
    return history, optimizer.find_best_rows(space, history)


def _has_differing_repeats(history: TrialHistory) -> bool:
    completed = history[history.completed_mask]
    distinct_trials = np.unique(np.hstack([completed.recipes, completed.results]), axis=0)
    return len(distinct_trials) > len(np.unique(completed.recipes, axis=0))


def _check_budget(batch_size: int, round_count: int, seed: int | None) -> None:
    numbers = (batch_size, round_count, seed or 0)
    are_integers = all(isinstance(number, int | np.integer) for number in numbers)
    if not (
        are_integers
        and 0 < batch_size <= MAX_BATCH_SIZE
        and 0 < batch_size * round_count <= MAX_TRIALS
    ):
        raise InputError(
            f"cannot run {round_count} rounds of {batch_size} with seed {seed}",
            f"Use whole numbers: batches of 1 to {MAX_BATCH_SIZE}, {MAX_TRIALS:,} trials at most.",
            code=ErrorCode.INVALID_VALUE,
        )
    if (seed or 0) < 0:
        raise InputError(
            f"the seed is {seed}", "Use 0 or more.", code=ErrorCode.INVALID_VALUE, parameter="seed"
        )


def _create_optimizer(method: str | Circle, round_count: int) -> BayesianOptimizer | Circle:
    if isinstance(method, Circle):
        return method
    if method == "model":
        return BayesianOptimizer(round_count)
    if method == "circle":
        return Circle()
    raise InputError(
        f'unknown method "{method}"',
        'Use "model" or "circle".',
        code=ErrorCode.UNKNOWN_NAME,
        parameter="method",
    )


def _build_search_space(
    ranges: Mapping[str, Sequence[float]], definitions: Sequence[ConstraintDefinition]
) -> SearchSpace:
    space = SearchSpace(tuple(_build_setting(name, bounds) for name, bounds in ranges.items()))
    if isinstance(definitions, str):
        definitions = [definitions]
    constraints = tuple(_build_constraint(definition, space) for definition in definitions)
    return replace(space, constraints=constraints)


def _build_setting(name: str, bounds: Sequence[float]) -> TunableSetting:
    has_valid_shape = np.shape(bounds) in ((2,), (3,))
    if not has_valid_shape or not all(isinstance(bound, Real) for bound in bounds):
        raise InputError(
            f'the range of "{name}" is {bounds!r}',
            "Give numbers as (low, high) or (low, high, step).",
            code=ErrorCode.INVALID_VALUE,
            parameter="ranges",
        )
    low, high, *steps = map(float, bounds)
    return TunableSetting(name, low, high, step=steps[0] if steps else 0.0)


def _build_constraint(definition: ConstraintDefinition, space: SearchSpace) -> Constraint:
    if isinstance(definition, str):
        columns = {str(name): [index] for index, name in enumerate(space.setting_names)}
        return parse_constraint(definition, columns)

    def compute_violation(recipes: FloatArray) -> FloatArray:
        violations = [not definition(space.to_settings_dict(recipe)) for recipe in recipes]
        return np.array(violations, dtype=float)

    return Constraint(f"the function {getattr(definition, '__name__', 'given')}", compute_violation)


@dataclass
class _BatchEvaluator:
    """Calls the user's `function` on each recipe of a batch, and validates its results."""

    function: ObjectiveFunction
    space: SearchSpace
    total_call_count: int
    progress: Progress
    call_count: int = 0
    target_count: int = 0  # 0 until a call succeeds

    def __call__(self, recipes: FloatArray) -> FloatArray:
        rows = [self._evaluate_recipe(self.space.to_settings_dict(recipe)) for recipe in recipes]
        return np.array([np.resize(row, self.target_count or 1) for row in rows])

    def _evaluate_recipe(self, recipe: SettingValues) -> FloatArray:
        self.progress("Running trials", self.call_count, self.total_call_count)
        self.call_count += 1
        return_value = self.function(recipe)
        try:
            values = np.array(return_value, dtype=float).ravel()
        except TypeError, ValueError:
            values = np.empty(0)
        if not (np.abs(values) <= MAX_MAGNITUDE).all():
            return np.array([np.nan])
        self.target_count = self.target_count or len(values)
        if len(values) != self.target_count or self.target_count not in (1, 2):
            raise InputError(
                f"the function returned {return_value!r:.60} for {recipe}",
                "Return one number every time, or a pair every time.",
                code=ErrorCode.INVALID_VALUE,
                parameter="function",
            )
        return values
