"""The recipe IR, and the schedule that defines the meaning of a recipe."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from patterncc.support.diagnostics import SourceLocation

SECONDS_PER_DAY = 86_400
MAX_SECONDS = 365 * SECONDS_PER_DAY
MAX_DAYS = 3650


@dataclass(frozen=True)
class Step:
    name: str
    outputs: tuple[str, ...] = ()  # on for the whole step
    fills: bool | None = None  # whether it fills the vessel; None lets the drain checks infer it


@dataclass(frozen=True)
class Loop:
    """Steps that run in sequence once in each period. One such run is a round.

    Loops run in parallel, and each output belongs to one loop.
    """

    name: str
    steps: tuple[Step, ...]
    drain: str | None = None  # the step that runs in full after a power cut in any step
    drain_is_stated: bool = field(default=True, compare=False)  # also true for `drain = false`

    @property
    def drain_number(self) -> int:
        """The number of the drain step, from 1. The loop must have one."""
        return [step.name for step in self.steps].index(str(self.drain)) + 1

    @property
    def drain_outputs(self) -> tuple[str, ...]:
        return self.steps[self.drain_number - 1].outputs if self.drain else ()

    def drain_uses_any(self, output_names: Iterable[str]) -> bool:
        """Return whether the drain step turns on any of `output_names`."""
        return not set(output_names).isdisjoint(self.drain_outputs)


@dataclass(frozen=True)
class Stage:
    name: str
    days: int
    # Each step's duration and each loop's period in seconds, by name. A step of 0 s is skipped.
    times: Mapping[str, int]
    setpoints: Mapping[str, Fraction] = frozendict()  # every stage has the same keys


@dataclass(frozen=True)
class Recipe:
    """`loops` are the structure, which is compiled. `stages` are settings, which are uploaded."""

    loops: tuple[Loop, ...]
    stages: tuple[Stage, ...]
    # The location of a step or loop by its name, of a time by "<stage>.<step or loop>", and of the
    # file by "".
    locations: Mapping[str, SourceLocation] = field(default=frozendict(), compare=False, repr=False)

    @property
    def duration_seconds(self) -> int:
        return SECONDS_PER_DAY * sum(stage.days for stage in self.stages)

    @property
    def setpoints(self) -> tuple[str, ...]:
        """The names of the analog outputs that the stages set, sorted."""
        return tuple(sorted(self.stages[0].setpoints))

    def get_location(self, key: str) -> SourceLocation | None:
        return self.locations.get(key, self.locations.get(""))

    def get_stage_at(self, age_seconds: int) -> Stage | None:
        """Return the stage at the crop age `age_seconds`, or None after the last stage."""
        stage_end = 0
        for stage in self.stages:
            stage_end += stage.days * SECONDS_PER_DAY
            if age_seconds < stage_end:
                return stage
        return None


class StepRun(NamedTuple):
    """One run of a step, from `start` up to but not including `end`, in seconds of crop age."""

    step: Step
    start: int
    end: int


def iterate_schedule(recipe: Recipe, loop: Loop) -> Iterator[StepRun]:
    """Yield every run of the steps of `loop`. A round keeps the times of the stage at its start."""
    round_start = 0
    while stage := recipe.get_stage_at(round_start):
        step_start = round_start
        for step in loop.steps:
            duration = stage.times[step.name]
            if duration:
                yield StepRun(step, step_start, step_start + duration)
            step_start += duration
        round_start += stage.times[loop.name]
