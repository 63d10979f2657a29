"""The validated options of a mining run, and the limits that follow from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Literal, get_args

from patterncc.ir.plant import DEFAULT_NORMAL_CLASSES, Plant
from patterncc.ir.rules import RuleSet
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.parameters import format_parameter

type MiningMethod = Literal["compact", "pbc4cip", "hedex", "one-class"]
type PatternFilter = Literal["none", "general", "cover"]

MINING_METHODS: tuple[MiningMethod, ...] = get_args(MiningMethod.__value__)
PATTERN_FILTERS: tuple[PatternFilter, ...] = get_args(PatternFilter.__value__)

DEFAULT_BUDGET = 100
DEFAULT_STEP_LIMIT = 1500
DEFAULT_FALSE_ALARM_RATE = 0.01
MAX_BUDGET = 2000
MAX_TREES = 2000
MAX_STEP_LIMIT = 10**6
_SAMPLE_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True)
class MiningOptions:
    """The fields up to `seed` are the loaded form of `MiningKeywords`, which documents them."""

    budget: int | None = None
    method: MiningMethod = "compact"
    plant: Plant | None = None
    steps: int | None = None
    decide_by: float | None = None  # in seconds
    false_alarms: float | None = None
    normal: str | None = None
    keep: RuleSet | None = None
    unknown: bool = False
    trees: int = 100
    filter: PatternFilter = "none"
    seed: int = 0
    source_model: RuleSet | None = None  # the model to shrink; only its predicates are candidates
    # Counts the steps of the inline program on the plant's target. None if it has no steps.
    step_counter: Callable[[RuleSet, Plant], int] | None = field(default=None, compare=False)
    # The steps that the PLC has left after the recipe.
    free_step_count: int | None = field(default=None, compare=False)
    # Returns whether the inline program scans fast enough, by the target's cost model.
    scan_limit_checker: Callable[[RuleSet, Plant], bool] | None = field(default=None, compare=False)
    # Counts the rows that rules leave free in a table program's bank.
    free_row_counter: Callable[[RuleSet, Plant], int] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_choice("method", self.method, MINING_METHODS)
        check_choice("filter", self.filter, PATTERN_FILTERS)
        _check_count("budget", self.budget, MAX_BUDGET)
        _check_count("trees", self.trees, MAX_TREES)
        _check_count("steps", self.steps, MAX_STEP_LIMIT)
        if self.false_alarms is not None and not 0 <= self.false_alarms < 1:
            raise InputError(
                f"the false alarm rate cannot be {self.false_alarms}",
                "Give the fraction of normal cycles that may raise an alarm, such as 0.01 for 1%.",
                code=ErrorCode.INVALID_VALUE,
                parameter="false_alarms",
            )
        if self.steps is not None:
            _check_steps_apply(self.plant)
        if self.filter != "none" and not self.is_paper_method:
            raise InputError(
                "only the methods pbc4cip and hedex have filters",
                f"Add {format_parameter('method', 'pbc4cip')}.",
                code=ErrorCode.CONFLICT,
                parameter="filter",
            )
        if self.keep and self.keep.is_ordered:
            raise InputError(
                "the rules to keep are ORDERED, and mined rules vote",
                "Remove that line, and give each rule a WEIGHT.",
                code=ErrorCode.CONFLICT,
                parameter="keep",
            )
        if self.decide_by is not None and not 1 <= self.decide_by / self.period < math.inf:
            raise InputError(
                f"no verdict can be ready by second {self.decide_by:g}",
                f"Give the time of a sample in seconds. The first is at {self.period:g}.",
                code=ErrorCode.INVALID_VALUE,
                parameter="decide_by",
            )

    @property
    def is_paper_method(self) -> bool:
        return self.method in ("pbc4cip", "hedex")

    @property
    def is_one_class(self) -> bool:
        return self.method == "one-class"

    @property
    def has_unknown_fault(self) -> bool:
        """Whether the rules include an envelope, whose verdict is the unknown fault."""
        return self.unknown or self.is_one_class

    @property
    def is_size_limited(self) -> bool:
        """False if one of the paper's methods runs without `budget`, `steps` and `keep`."""
        has_explicit_limit = any(
            value is not None for value in (self.budget, self.steps, self.keep)
        )
        return has_explicit_limit or not self.is_paper_method

    @property
    def has_step_limit(self) -> bool:
        return bool(
            self.plant and self.step_counter and self.is_size_limited and not self.plant.table_mode
        )

    @property
    def step_limit(self) -> int:
        limit = self.steps or DEFAULT_STEP_LIMIT
        return limit if self.free_step_count is None else min(limit, self.free_step_count)

    @property
    def predicate_limit(self) -> int:
        return self.budget or DEFAULT_BUDGET

    @property
    def kept_predicate_count(self) -> int:
        return self.keep.test_count if self.keep else 0

    def count_steps(self, rules: RuleSet) -> int | None:
        """Return the steps of `rules` on the plant's target, or None if steps are unlimited."""
        if not self.has_step_limit:
            return None
        assert self.plant and self.step_counter
        return self.step_counter(rules, self.plant)

    def is_over_scan_limits(self, rules: RuleSet) -> bool:
        """Return whether `rules` make the scan too long, while the kept rules alone do not."""
        if not (self.plant and self.scan_limit_checker and self.is_size_limited):
            return False
        if self.scan_limit_checker(rules, self.plant):
            return False
        kept_rules = self.keep.rules if self.keep else ()
        return self.scan_limit_checker(replace(rules, rules=kept_rules), self.plant)

    def count_excess_rows(self, rules: RuleSet) -> int:
        """Return the rows by which `rules` exceed a table program's bank, or 0."""
        if self.plant and self.free_row_counter and self.is_size_limited and self.plant.table_mode:
            return max(0, -self.free_row_counter(rules, self.plant))
        return 0

    @property
    def period(self) -> float:
        return float(self.plant.period) if self.plant else 1.0

    @property
    def deadline_sample(self) -> int | None:
        """The last sample that rules may use, or None if they may use the complete cycle."""
        if self.decide_by is None:
            return self.keep.decide_at if self.keep else None
        return math.floor(self.decide_by / self.period + _SAMPLE_ROUNDING_TOLERANCE)

    @property
    def target_false_alarm_rate(self) -> float:
        """The rate for the named faults or the unknown fault. If both exist, each gets half."""
        if self.false_alarms is None:
            return DEFAULT_FALSE_ALARM_RATE
        if self.unknown and not self.is_one_class:
            return self.false_alarms / 2
        return self.false_alarms

    def is_normal(self, label: str) -> bool:
        if self.normal is not None:
            return label.casefold() == self.normal.casefold()
        if self.plant:
            return not self.plant.is_fault(label)
        return label.casefold() in DEFAULT_NORMAL_CLASSES

    def build_empty_rules(self, sensors: tuple[str, ...] = ()) -> RuleSet:
        """Return an empty rule set that judges the same cycles as rules mined on `sensors`."""
        return RuleSet(rules=(), classes=(), sensors=sensors, decide_at=self.deadline_sample)


def check_choice(parameter: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise InputError unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(
            f'there is no {parameter} "{value}"',
            suggest_name(str(value), choices),
            code=ErrorCode.UNKNOWN_NAME,
            parameter=parameter,
        )


def _check_count(parameter: str, value: object, max_value: int) -> None:
    if value is not None and not (isinstance(value, Integral) and 1 <= int(value) <= max_value):
        raise InputError(
            f"{parameter} cannot be {value}",
            f"Give a whole number, 1 to {max_value}.",
            code=ErrorCode.INVALID_VALUE,
            parameter=parameter,
        )


def _check_steps_apply(plant: Plant | None) -> None:
    if plant is None:
        raise InputError(
            "steps cannot be counted without a plant",
            f"Add {format_parameter('plant')}.",
            code=ErrorCode.MISSING_VALUE,
            parameter="plant",
        )
    if plant.table_mode:
        raise InputError(
            "a table program's steps do not depend on its rules",
            f"Leave out {format_parameter('steps')}. The rules are made to fit its bank.",
            plant.get_location("plc.table"),
            code=ErrorCode.CONFLICT,
            parameter="steps",
        )
