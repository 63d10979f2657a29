"""One scan as the specification sees it, and the terms that its claims share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.simulator.machine_ir import IntegerRange
from patterncc.verify.sequencer.state import STAGE_END, SequencerState
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    is_at_most,
    make_and,
    make_choice,
    make_not,
    make_or,
)


class Claim(NamedTuple):
    condition: SymbolicInt
    description: str


@dataclass(frozen=True)
class ScanTransition:
    """The states around one scan. At power-up, `before` has only the retained state."""

    plant: Plant
    recipe: Recipe
    before: SequencerState
    after: SequencerState
    is_power_up: bool

    @cached_property
    def is_growing(self) -> SymbolicInt:
        after = self.after
        is_before_last_stage_end = is_at_most(after.age, after.stage_times[-1][STAGE_END])
        return make_and(after.is_age_known, after.is_loaded, is_before_last_stage_end)

    @cached_property
    def is_driving(self) -> SymbolicInt:
        """Whether the outputs follow the recipe after this scan."""
        after = self.after
        return make_and(after.is_active, make_not(after.is_stopped), make_not(after.is_on_bench))

    def get_current_preset(
        self, stages: Sequence[Mapping[str, SymbolicInt]], name: str
    ) -> SymbolicInt:
        """Return the preset `name` of the stage that the crop is in after this scan."""
        value = stages[0][name]
        for previous, stage in zip(self.after.stage_times, stages[1:], strict=False):
            value = make_choice(is_at_most(self.after.age, previous[STAGE_END]), value, stage[name])
        return value


def make_implication(premise: SymbolicInt, *conclusions: SymbolicInt) -> SymbolicInt:
    return make_or(make_not(premise), make_and(*conclusions))


def is_within(value: SymbolicInt, limits: IntegerRange) -> SymbolicInt:
    return make_and(is_at_most(limits.low, value), is_at_most(value, limits.high))


def is_less(left: SymbolicInt, right: SymbolicInt) -> SymbolicInt:
    return make_not(is_at_most(right, left))


def is_any_on(state: SequencerState, outputs: Iterable[str]) -> SymbolicInt:
    return make_or(*(state.outputs.get(name, 0) for name in outputs))


def are_all_on(state: SequencerState, outputs: Iterable[str]) -> SymbolicInt:
    return make_and(*(state.outputs[name] for name in outputs))
