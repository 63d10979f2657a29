"""The data model of a campaign: its search space, its targets and every trial so far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.bayesian.optimizer import BayesianOptimizer
from patterncc.recipes.campaigns.recipe_bindings import RecipeTemplate
from patterncc.recipes.circle import Circle
from patterncc.recipes.observations import MAX_TRIALS, TrialHistory
from patterncc.recipes.search_space import SearchSpace
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

SHEET_COLUMNS = ("trial", "round", "role", "note")  # in addition to the settings and the targets
_ALMOST_ONE_STEP = 0.999  # allows for rounding in `value + step`


@dataclass(frozen=True)
class CampaignTarget:
    name: str
    unit: str = ""
    is_minimized: bool = False

    @property
    def sign(self) -> float:
        return -1.0 if self.is_minimized else 1.0


@dataclass(frozen=True)
class Trial:
    number: int
    round_number: int  # 0 for a trial from before the campaign
    settings: Mapping[str, float]
    results: Mapping[str, float] = field(default_factory=dict)
    has_failed: bool = False
    note: str = ""

    def to_dict(self) -> dict[str, object]:
        return {
            "number": self.number,
            "round": self.round_number,
            "settings": self.settings,
            "results": self.results,
            "failed": self.has_failed,
            "note": self.note,
        }


@dataclass(frozen=True)
class Campaign:
    space: SearchSpace
    targets: tuple[CampaignTarget, ...]
    optimizer: BayesianOptimizer | Circle
    batch_size: int
    round_count: int  # the planned number
    seed: int
    control_settings: Mapping[str, float] | None  # the current recipe, repeated in every round
    recipe_template: RecipeTemplate | None
    # For the crop simulator: the column indices of each stage's light, wind and rain.
    weather_columns: tuple[tuple[int, ...], ...] | None
    trials: tuple[Trial, ...]
    location: SourceLocation
    setup_text: str  # the file's text above the trials
    trial_comments: Mapping[int, Sequence[str]]  # the comments among the trials, by trial number

    @cached_property
    def history(self) -> TrialHistory:
        results = [
            [target.sign * trial.results.get(target.name, np.nan) for target in self.targets]
            for trial in self.trials
        ]
        recipes = [self.to_setting_vector(trial.settings) for trial in self.trials]
        return TrialHistory(
            recipes=np.array(recipes).reshape(-1, len(self.space.setting_names)),
            results=np.array(results).reshape(-1, len(self.targets)),
            round_numbers=np.array([trial.round_number for trial in self.trials], dtype=float),
            failed_mask=np.array([trial.has_failed for trial in self.trials], dtype=bool),
        )

    @property
    def pending_trials(self) -> tuple[Trial, ...]:
        """The trials that have not failed, and lack a result for at least one target."""
        return tuple(
            trial
            for trial in self.trials
            if not trial.has_failed and len(trial.results) < len(self.targets)
        )

    @property
    def next_trial_number(self) -> int:
        return 1 + max((trial.number for trial in self.trials), default=0)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that name the settings and the targets."""
        return {
            "settings": self.space.setting_names,
            "targets": [target.name for target in self.targets],
        }

    def to_setting_vector(self, settings: Mapping[str, float]) -> FloatArray:
        return np.array([settings[name] for name in self.space.setting_names], dtype=float)

    def get_trial(self, number: float) -> Trial:
        """Return the trial `number`. Raise InputError if there is none."""
        for trial in self.trials:
            if trial.number == number:
                return trial
        hint = "It has none yet."
        if self.trials:
            hint = f"Its last trial is {self.next_trial_number - 1}."
        raise InputError(
            f"the campaign has no trial {number:g}",
            hint,
            self.location,
            code=ErrorCode.UNKNOWN_NAME,
        )

    def with_trials(self, *new_trials: Trial) -> Campaign:
        """Add `new_trials`. Each replaces the trial with the same number, if there is one."""
        trials_by_number = {trial.number: trial for trial in (*self.trials, *new_trials)}
        if len(trials_by_number) > MAX_TRIALS:
            raise InputError(
                f"the campaign would have more than {MAX_TRIALS:,} trials",
                "Start a new one, and tell it the best of these.",
                self.location,
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        return replace(self, trials=tuple(trials_by_number.values()))

    def plan_next_round(self, count: int) -> tuple[Trial, ...]:
        """Return `count` trials, with the control first, or none if the circle has converged."""
        history = self.history
        round_number = history.last_round_number + 1
        planned_settings: list[Mapping[str, float]] = []
        if self.control_settings and count > 1:
            planned_settings.append(self.control_settings)
            # The optimizer sees the control as a pending trial, so that it does not propose it.
            history = self.with_trials(Trial(0, round_number - 1, self.control_settings)).history
        rng = np.random.default_rng([self.seed, len(self.trials)])
        new_count = count - len(planned_settings)
        recipes = self.optimizer.propose_recipes(self.space, history, new_count, rng)
        if not len(recipes):
            return ()
        planned_settings += map(self.space.to_settings_dict, recipes)
        return tuple(
            Trial(number, round_number, settings)
            for number, settings in enumerate(planned_settings, self.next_trial_number)
        )

    def describe_active_constraints(self, trial: Trial) -> Iterator[str]:
        """Yield each range limit and constraint that one more step from `trial` would violate."""
        values = self.to_setting_vector(trial.settings)
        for setting, value in zip(self.space.settings, values, strict=True):
            if setting.low == setting.high:
                continue
            if value - setting.step / 2 < setting.low:
                yield f"the lower end of {setting.name}"
            elif value + setting.step * _ALMOST_ONE_STEP > setting.high:
                yield f"the upper end of {setting.name}"
        steps = np.diag([setting.step for setting in self.space.settings])
        neighbors = self.space.snap_recipes(np.vstack([values + steps, values - steps]))
        for constraint in self.space.constraints:
            if (constraint.compute_violation(neighbors) > 0).any():
                yield constraint.description
