"""Resolves which time limits of a plant apply to each step and loop of a recipe."""

from collections.abc import Iterator
from typing import NamedTuple

from patterncc.ir.plant import Plant
from patterncc.ir.recipe import MAX_SECONDS, Loop, Recipe


class TimeLimit(NamedTuple):
    name: str  # of the step or loop that is limited
    key: str  # under [limits]; it differs from `name` if the limit is inherited
    low: int  # seconds
    high: int


def list_time_limits(plant: Plant, recipe: Recipe) -> Iterator[TimeLimit]:
    """Yield every limit that applies to `recipe`.

    A key that names nothing in the recipe may belong to a step or loop that was renamed. So every
    step and loop that has no limits of its own inherits it.
    """
    names = recipe.stages[0].times
    for key, (low, high) in plant.limits.items():
        if key in names:
            yield TimeLimit(key, key, low, high)
            continue
        for loop in recipe.loops:
            candidates = [step.name for step in loop.steps]
            if _is_plausible_period(high, loop, plant):
                candidates.append(loop.name)
            for name in candidates:
                if name not in plant.limits:
                    yield TimeLimit(name, key, low, high)


def get_time_ranges(plant: Plant, recipe: Recipe) -> dict[str, tuple[int, int]]:
    """Return the allowed range in seconds of each step and loop that has any limit."""
    ranges: dict[str, tuple[int, int]] = {}
    for limit in list_time_limits(plant, recipe):
        low, high = ranges.get(limit.name, (0, MAX_SECONDS))
        ranges[limit.name] = max(low, limit.low), min(high, limit.high)
    return ranges


def _is_plausible_period(high: int, loop: Loop, plant: Plant) -> bool:
    """Return whether `high` is at least the upper limit of each step of `loop`."""
    step_limits = (plant.limits[step.name] for step in loop.steps if step.name in plant.limits)
    return all(step_high <= high for _, step_high in step_limits)
