"""Converts a trial's settings to a recipe's timers and setpoints, and constrains those timers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from patterncc.frontend.config.durations import format_duration
from patterncc.frontend.config.recipe_check import check_recipe_times, check_stages
from patterncc.ir.cycles import FloatArray
from patterncc.ir.formatting import to_fraction
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import MAX_SECONDS, Loop, Recipe, Stage
from patterncc.ir.time_limits import get_time_ranges
from patterncc.recipes.search_space import Constraint
from patterncc.support.diagnostics import SourceLocation

STAGE_DAYS_KEY = "days"  # the parameter name for the length of a stage


@dataclass(frozen=True)
class SettingBinding:
    """Binds one setting to a time, a setpoint or the stage length, in some stages."""

    column_index: int
    parameter_name: str
    stage_names: tuple[str, ...]
    seconds_per_unit: Fraction | None = None  # for a setting that is a time
    rate: Fraction | None = None  # for an amount: what the device delivers if it is always on


@dataclass(frozen=True)
class RecipeTemplate:
    base_recipe: Recipe  # gives the structure, and every value that is not tuned
    bindings: tuple[SettingBinding, ...]
    plant: Plant | None

    @property
    def time_limits(self) -> dict[str, tuple[int, int]]:
        """The plant's limits in seconds. A loop that starts the detector must outlast its cycle."""
        plant = self.plant or Plant()
        limits = get_time_ranges(plant, self.base_recipe)
        for loop in self.base_recipe.loops:
            if plant.sensors and any(step.name in plant.start_steps for step in loop.steps):
                min_seconds, max_seconds = limits.get(loop.name, (1, MAX_SECONDS))
                cycle_seconds = int(plant.sample_count * plant.period)
                limits[loop.name] = (max(min_seconds, cycle_seconds + 1), max_seconds)
        return limits

    def build_recipe(self, values: FloatArray) -> Recipe:
        """Return the recipe for the setting vector `values`. Raise InputError if it cannot run."""
        stages = tuple(self._build_stage(stage, values) for stage in self.base_recipe.stages)
        recipe = Recipe(self.base_recipe.loops, stages)
        check_recipe_times(recipe)
        if self.plant:
            check_stages(recipe, self.plant)
        return recipe

    def build_timing_constraints(self, location: SourceLocation | None) -> Iterator[Constraint]:
        """Yield the constraints under which the plant can run a trial's recipe."""
        for stage in self.base_recipe.stages:
            suffix = f' in stage "{stage.name}"' if len(self.base_recipe.stages) > 1 else ""
            for name, limits in self.time_limits.items():
                min_duration, max_duration = map(format_duration, limits)
                yield Constraint(
                    f"the limit {min_duration} <= {name} <= {max_duration}{suffix}",
                    partial(self._compute_limit_violation, stage, name, limits),
                    location,
                )
            for loop in self.base_recipe.loops:
                yield Constraint(
                    f'the need for the steps of "{loop.name}" to fit its period{suffix}',
                    partial(self._compute_loop_violation, stage, loop),
                    location,
                )

    def extend_to_rounded_times(self, constraint: Constraint) -> Constraint:
        """Make `constraint` hold also for the values that result from timers in whole seconds."""

        def compute_violation(recipes: FloatArray) -> FloatArray:
            violations = [constraint.compute_violation(recipes)]
            for stage in self.base_recipe.stages:
                rounded_recipes = self._round_recipes(stage, recipes)
                violations.append(constraint.compute_violation(rounded_recipes))
            return np.asarray(np.max(violations, axis=0))

        return replace(constraint, compute_violation=compute_violation)

    def _round_recipes(self, stage: Stage, recipes: FloatArray) -> FloatArray:
        """Return the values that the rounded timers of `stage` deliver for `recipes`.

        A setting that does not apply to `stage` is rounded as in the first stage where it does.
        """
        rounded_recipes = recipes.copy()
        for binding in self.bindings:
            name = binding.parameter_name
            applies_to_stage = stage.name in binding.stage_names
            bound_stage = stage if applies_to_stage else self._get_first_stage(binding)
            if binding.rate:
                periods = np.maximum(self._compute_periods(bound_stage, name, recipes), 1)
                duty_cycles = self._compute_seconds(bound_stage, name, recipes) / periods
                rounded_recipes[:, binding.column_index] = duty_cycles * float(binding.rate)
            elif binding.seconds_per_unit:
                seconds = self._compute_seconds(bound_stage, name, recipes)
                rounded_recipes[:, binding.column_index] = seconds / float(binding.seconds_per_unit)
        return rounded_recipes

    def _get_first_stage(self, binding: SettingBinding) -> Stage:
        return next(stage for stage in self.base_recipe.stages if stage.name in binding.stage_names)

    def _build_stage(self, stage: Stage, values: FloatArray) -> Stage:
        direct_values = {  # those that are not converted to a time
            binding.parameter_name: to_fraction(values[binding.column_index])
            for binding in self.bindings
            if stage.name in binding.stage_names and not (binding.seconds_per_unit or binding.rate)
        }
        days = stage.days
        if STAGE_DAYS_KEY not in stage.setpoints:  # a setpoint of that name takes precedence
            days = round(direct_values.get(STAGE_DAYS_KEY, stage.days))
        times = {
            name: int(self._compute_seconds(stage, name, values[None])[0]) for name in stage.times
        }
        setpoints = {
            name: direct_values.get(name, default) for name, default in stage.setpoints.items()
        }
        return replace(stage, days=days, times=times, setpoints=setpoints)

    def _compute_seconds(self, stage: Stage, name: str, recipes: FloatArray) -> FloatArray:
        """Return the time `name` in each of `recipes`, rounded to the PLC's tick of one second."""
        for binding in self.bindings:
            if binding.parameter_name != name or stage.name not in binding.stage_names:
                continue
            values = recipes[:, binding.column_index]
            if binding.rate:
                duty_cycles = values / float(binding.rate)
                return np.floor(duty_cycles * self._compute_periods(stage, name, recipes) + 0.5)
            return np.floor(values * float(binding.seconds_per_unit or 1) + 0.5)
        return np.full(len(recipes), float(stage.times[name]))

    def _compute_periods(self, stage: Stage, step_name: str, recipes: FloatArray) -> FloatArray:
        """Return the period in seconds of the loop that has the step `step_name`."""
        loop = next(
            loop
            for loop in self.base_recipe.loops
            if any(step.name == step_name for step in loop.steps)
        )
        return self._compute_seconds(stage, loop.name, recipes)

    def _compute_limit_violation(
        self, stage: Stage, name: str, limits: tuple[int, int], recipes: FloatArray
    ) -> FloatArray:
        min_seconds, max_seconds = limits
        seconds = self._compute_seconds(stage, name, recipes)
        return np.maximum(min_seconds - seconds, seconds - max_seconds)

    def _compute_loop_violation(self, stage: Stage, loop: Loop, recipes: FloatArray) -> FloatArray:
        """Require that the steps of `loop` fit its period, and its drain step lasts 1 s or more."""
        step_seconds = {
            step.name: self._compute_seconds(stage, step.name, recipes) for step in loop.steps
        }
        total_seconds = np.maximum(np.sum(list(step_seconds.values()), axis=0), 1)
        overrun: FloatArray = total_seconds - self._compute_seconds(stage, loop.name, recipes)
        return np.maximum(overrun, 1 - step_seconds[loop.drain]) if loop.drain else overrun
