"""The search space of an optimizer: each setting's range and step, and the constraints on them.

A recipe is a vector with one value for each setting. An array of recipes has one in each row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray
from patterncc.ir.formatting import to_fraction
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

type SettingValues = dict[str, float]

MAX_SETTINGS = 60
MAX_MAGNITUDE = 1e100  # the square of such a number is still finite

_STEP_TOLERANCE = 1e-9
_REJECTION_SAMPLE_COUNT = 4000
_RANDOM_WALK_STEPS = 100
_JITTER_PROBABILITY = 0.7
_POOL_SIZE_PER_RECIPE = 10
# The evolutionary search for a feasible recipe.
_MAX_GENERATIONS = 150
_PARENT_COUNT = 50
_CHILDREN_PER_PARENT = 20


@dataclass(frozen=True)
class TunableSetting:
    """A quantity to tune. With a `step`, its values are `low`, `low + step`, ... up to `high`."""

    name: str
    low: float
    high: float
    step: float = 0.0
    unit: str = ""
    location: SourceLocation | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not all(abs(number) <= MAX_MAGNITUDE for number in (self.low, self.high, self.step)):
            raise InputError(
                f'the range of "{self.name}" is not finite',
                "Give two finite numbers.",
                self.location,
                code=ErrorCode.INVALID_VALUE,
            )
        if self.low > self.high:
            raise InputError(
                f'the range of "{self.name}", {self.low:g} to {self.high:g}, is empty',
                "Write the lower end first.",
                self.location,
                code=ErrorCode.INVALID_VALUE,
            )
        if self.step < 0 or 0 < self.high - self.low < self.step * (1 - _STEP_TOLERANCE):
            raise InputError(
                f'a step of {self.step:g} does not fit the range of "{self.name}"',
                "Give a step above 0 and within the range.",
                self.location,
                code=ErrorCode.INVALID_VALUE,
            )

    def snap_values(self, values: FloatArray) -> FloatArray:
        """Return the nearest allowed value to each of `values`."""
        if not self.step:
            return np.asarray(values.clip(self.low, self.high))
        low = to_fraction(self.low)
        step = to_fraction(self.step)
        max_step_count = float((to_fraction(self.high) - low) // step)
        step_counts = np.clip(np.rint((values - self.low) / self.step), 0, max_step_count)
        scale = math.lcm(low.denominator, step.denominator)  # makes 3 x 0.1 equal 0.3
        return np.asarray((float(low * scale) + step_counts * float(step * scale)) / float(scale))

    def to_number(self, value: float) -> float:
        """Return `value` as an int if it is integral and the setting takes only integers."""
        is_integer_setting = self.step and self.step % 1 == 0 and self.low % 1 == 0
        return int(value) if is_integer_setting and value % 1 == 0 else value


@dataclass(frozen=True)
class Constraint:
    """`compute_violation` returns a number for each recipe: 0 or less if the constraint holds."""

    description: str
    compute_violation: Callable[[FloatArray], FloatArray]
    location: SourceLocation | None = None


@dataclass(frozen=True)
class SearchSpace:
    settings: tuple[TunableSetting, ...]
    constraints: tuple[Constraint, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < len(self.settings) <= MAX_SETTINGS:
            raise InputError(
                f"there are {len(self.settings)} settings to tune",
                f"Give from 1 to {MAX_SETTINGS}.",
                code=ErrorCode.LIMIT_EXCEEDED if self.settings else ErrorCode.MISSING_VALUE,
            )

    @cached_property
    def setting_names(self) -> tuple[str, ...]:
        return tuple(setting.name for setting in self.settings)

    @cached_property
    def lower_bounds(self) -> FloatArray:
        return np.array([setting.low for setting in self.settings], dtype=float)

    @cached_property
    def upper_bounds(self) -> FloatArray:
        return np.array([setting.high for setting in self.settings], dtype=float)

    @cached_property
    def range_widths(self) -> FloatArray:
        return self.upper_bounds - self.lower_bounds

    def to_settings_dict(self, recipe: FloatArray) -> SettingValues:
        """Return the values of `recipe` by setting name. Those of integer settings are ints."""
        return {
            setting.name: setting.to_number(value)
            for setting, value in zip(self.settings, recipe.tolist(), strict=True)
        }

    def to_unit_cube(self, recipes: FloatArray) -> FloatArray:
        """Scale `recipes` so that each setting's range is 0 to 1."""
        return (recipes - self.lower_bounds) / np.where(self.range_widths > 0, self.range_widths, 1)

    def from_unit_cube(self, points: FloatArray) -> FloatArray:
        return self.snap_recipes(self.lower_bounds + points * self.range_widths)

    def snap_recipes(self, recipes: FloatArray) -> FloatArray:
        columns = [
            setting.snap_values(recipes[:, index]) for index, setting in enumerate(self.settings)
        ]
        return np.column_stack(columns)

    def compute_total_violation(self, recipes: FloatArray) -> FloatArray:
        total = np.zeros(len(recipes))
        for constraint in self.constraints:
            total += np.maximum(constraint.compute_violation(recipes), 0)
        return total

    def is_feasible(self, recipes: FloatArray) -> BoolArray:
        in_range = ((self.lower_bounds <= recipes) & (recipes <= self.upper_bounds)).all(axis=1)
        return np.asarray(in_range & (self.compute_total_violation(recipes) == 0))

    def check_feasibility(self) -> None:
        """Raise InputError if no recipe is found that meets all constraints."""
        self.sample_recipes(1, np.random.default_rng(0))

    def sample_recipes(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return `count` random feasible recipes.

        If the feasible region is too small for rejection sampling, they come from random walks.
        """
        half_steps = np.array([setting.step / 2 for setting in self.settings])
        sample_count = max(count, _REJECTION_SAMPLE_COUNT) if self.constraints else count
        samples = rng.uniform(
            self.lower_bounds - half_steps,
            self.upper_bounds + half_steps,
            size=(sample_count, len(self.settings)),
        )
        recipes = self.snap_recipes(samples)
        feasible_recipes = recipes[self.is_feasible(recipes)]
        if len(feasible_recipes) >= count:
            return feasible_recipes[:count]
        starts = np.resize(self._find_feasible_recipes(recipes, rng), (count, len(self.settings)))
        return self._run_random_walks(starts, rng)

    def sample_space_filling(
        self, count: int, rng: np.random.Generator, previous_recipes: FloatArray
    ) -> FloatArray:
        """Return `count` feasible recipes that are evenly spread, and far from `previous_recipes`.

        They are a Latin hypercube if possible, and otherwise come from farthest-point sampling.
        """
        if not len(previous_recipes):
            recipes = self.from_unit_cube(sample_latin_hypercube(count, len(self.settings), rng))
            if self.is_feasible(recipes).all() and len(np.unique(recipes, axis=0)) == count:
                return recipes
        pool = self.sample_recipes(_POOL_SIZE_PER_RECIPE * count, rng)
        points = self.to_unit_cube(pool)
        min_distances = np.full(len(pool), np.inf)  # squared
        for point in self.to_unit_cube(previous_recipes):
            min_distances = np.minimum(min_distances, ((points - point) ** 2).sum(axis=1))
        selected_rows: list[int] = []
        for _ in range(count):
            row = int(min_distances.argmax()) if min_distances.any() else len(selected_rows)
            selected_rows.append(row)
            min_distances = np.minimum(min_distances, ((points - points[row]) ** 2).sum(axis=1))
        return pool[selected_rows]

    def _find_feasible_recipes(self, recipes: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Mutate the `recipes` with the smallest violations until at least one is feasible."""
        for generation in range(_MAX_GENERATIONS):
            violations = self.compute_total_violation(recipes)
            if (violations == 0).any():
                return np.asarray(recipes[violations == 0])
            parents = recipes[np.argsort(violations)[:_PARENT_COUNT]]
            children = self._mutate_recipes(
                np.repeat(parents, _CHILDREN_PER_PARENT, axis=0),
                rng,
                min_scale=1e-6 if generation else 0.1,
            )
            recipes = np.vstack([parents, children])
        violated = next(
            constraint
            for constraint in self.constraints
            if constraint.compute_violation(recipes[:1])[0] > 0
        )
        message = (
            f"infeasible: no recipe within the ranges was found to meet {violated.description}"
        )
        if len(self.constraints) > 1:
            message += " along with the other constraints"
        raise InputError(
            message,
            "Loosen the constraint, or widen the ranges.",
            violated.location,
            code=ErrorCode.CONFLICT,
        )

    def _run_random_walks(self, recipes: FloatArray, rng: np.random.Generator) -> FloatArray:
        for _ in range(_RANDOM_WALK_STEPS):
            proposals = self._mutate_recipes(recipes, rng, min_scale=1e-3)
            recipes = np.where(self.is_feasible(proposals)[:, None], proposals, recipes)
        return recipes

    def _mutate_recipes(
        self, recipes: FloatArray, rng: np.random.Generator, min_scale: float
    ) -> FloatArray:
        """Add Gaussian jitter to each of `recipes`, or move it along the line to another one.

        The scale of the jitter is log-uniform, from `min_scale` to 1 times a range's width.
        """
        count = len(recipes)
        scales = min_scale ** rng.random((count, 1)) * self.range_widths
        jitter = scales * rng.normal(size=recipes.shape) * (rng.random(recipes.shape) < 0.5)
        line_moves = (rng.permutation(recipes) - recipes) * rng.normal(size=(count, 1))
        use_jitter = rng.random((count, 1)) < _JITTER_PROBABILITY
        return self.snap_recipes(recipes + np.where(use_jitter, jitter, line_moves))


def sample_latin_hypercube(count: int, dimension: int, rng: np.random.Generator) -> FloatArray:
    """Return points in the unit cube, one in each of `count` equal intervals of every axis."""
    interval_indices = rng.random((count, dimension)).argsort(axis=0)
    return np.asarray((interval_indices + rng.random((count, dimension))) / count)
