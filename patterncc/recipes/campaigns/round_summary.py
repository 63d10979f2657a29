"""Summarizes each round by its trial counts, the best result and the best subgroup so far."""

from dataclasses import dataclass

import numpy as np

from patterncc.recipes.observations import TrialHistory
from patterncc.recipes.search_space import SearchSpace
from patterncc.recipes.subgroups.rank_boxes import rank_numeric_columns
from patterncc.recipes.subgroups.set_cover import find_minimum_face_cover
from patterncc.support.progress import Progress, ignore_progress
lazy from patterncc.recipes.subgroups.search import find_best_box

_SEARCH_TIMEOUT = 1.0  # seconds; a subgroup that is not proven by then is still described correctly


@dataclass(frozen=True)
class RoundSubgroup:
    """The best subgroup of some trials. The means are of the first target, in its unit."""

    description: str  # the fewest limits that select its trials
    intervals: dict[str, tuple[float, float]]  # the bounding box of its trials, by setting
    size: int
    mean: float
    overall_size: int
    overall_mean: float
    is_optimal: bool

    def to_dict(self) -> dict[str, object]:
        return {
            "description": self.description,
            "intervals": self.intervals,
            "size": self.size,
            "mean": self.mean,
            "overall_size": self.overall_size,
            "overall_mean": self.overall_mean,
            "optimal": self.is_optimal,
        }


@dataclass(frozen=True)
class RoundSummary:
    number: int  # 0 for the trials from before the campaign
    trial_count: int
    completed_count: int
    failed_count: int
    cumulative_best: float | None  # the best measured result for the first target
    subgroup: RoundSubgroup | None  # of all results up to this round; None if they do not differ

    def to_dict(self) -> dict[str, object]:
        return {
            "number": self.number,
            "trials": self.trial_count,
            "done": self.completed_count,
            "failed": self.failed_count,
            "best_so_far": self.cumulative_best,
            "subgroup": self.subgroup.to_dict() if self.subgroup else None,
        }


def summarize_rounds(
    space: SearchSpace,
    history: TrialHistory,
    sign: float = 1.0,
    progress: Progress = ignore_progress,
) -> tuple[RoundSummary, ...]:
    """Summarize each round. `sign` is -1 if `history` holds a minimized first target, negated."""
    summaries = []
    for number in np.unique(history.round_numbers):
        round_trials = history[history.round_numbers == number]
        completed = history[history.completed_mask & (history.round_numbers <= number)]
        best_result = subgroup = None
        if completed.trial_count:
            best_result = sign * float(completed.results[:, 0].max())
        if round_trials.completed_mask.any():
            subgroup = _find_round_subgroup(space, completed, sign, progress)
        summaries.append(
            RoundSummary(
                number=int(number),
                trial_count=round_trials.trial_count,
                completed_count=int(round_trials.completed_mask.sum()),
                failed_count=int(round_trials.failed_mask.sum()),
                cumulative_best=best_result,
                subgroup=subgroup,
            )
        )
    return tuple(summaries)


def _find_round_subgroup(
    space: SearchSpace, trials: TrialHistory, sign: float, progress: Progress
) -> RoundSubgroup | None:
    results = trials.results[:, 0]
    box = find_best_box(
        trials.recipes,
        results,
        min_size=2 if len(results) > 3 else 1,
        timeout=_SEARCH_TIMEOUT,
        progress=progress,
    )
    if box.row_count == len(results):
        return None
    faces, _ = find_minimum_face_cover(rank_numeric_columns(trials.recipes), box.row_mask)
    bounds = zip(box.lower_bounds.tolist(), box.upper_bounds.tolist(), strict=True)
    intervals = dict(zip(space.setting_names, bounds, strict=True))
    conditions = []
    for index, (name, (low, high)) in enumerate(intervals.items()):
        has_lower_limit = 2 * index in faces
        has_upper_limit = 2 * index + 1 in faces
        if has_lower_limit and has_upper_limit:
            is_point = low == high
            conditions.append(f"{name} = {low:g}" if is_point else f"{low:g} <= {name} <= {high:g}")
        elif has_lower_limit:
            conditions.append(f"{name} >= {low:g}")
        elif has_upper_limit:
            conditions.append(f"{name} <= {high:g}")
    return RoundSubgroup(
        description=" AND ".join(conditions),
        intervals=intervals,
        size=box.row_count,
        mean=sign * float(results[box.row_mask].mean()),
        overall_size=len(results),
        overall_mean=sign * float(results.mean()),
        is_optimal=box.is_optimal,
    )
