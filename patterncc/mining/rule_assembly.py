"""Combines kept, envelope and mined rules into a rule set, and divides the limits among them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from patterncc.ir.rules import Rule, RuleSet
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL, merge_envelope_rules
from patterncc.mining.options import MiningOptions
from patterncc.mining.preprocessing import get_normal_classes
from patterncc.mining.size_limits import STEPS_PER_VOTE, SizeLimits
from patterncc.mining.training_set import TrainingSet
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter

_MIN_RULE_STEPS = 20  # for one rule with one simple predicate

# Returns the complete rule set that contains some new rules.
type RuleSetBuilder = Callable[[Sequence[Rule]], RuleSet]


def assemble_rule_set(
    training_set: TrainingSet,
    options: MiningOptions,
    kept_rules: Sequence[Rule],
    envelope_rules: Sequence[Rule],
    mined_rules: Sequence[Rule],
) -> RuleSet:
    """Return the numbered rules, with the alarms of `options.keep` and all declarations."""
    keep = options.keep
    rules = (*kept_rules, *mined_rules)
    classes = training_set.classes
    default_class = _choose_default_class(training_set, options, mined_rules)
    if options.has_unknown_fault:
        normal_class = get_normal_classes(training_set, options)[0]
        rules = merge_envelope_rules(rules, envelope_rules, normal_class)
        if options.is_one_class:
            default_class = keep.default if keep and keep.default else normal_class
            kept_classes = keep.classes if keep else ()
            classes = tuple(dict.fromkeys([*kept_classes, normal_class]))
        classes += (UNKNOWN_FAULT_LABEL,)

    plant = training_set.plant
    last_sample = plant.sample_count if plant else training_set.cycles.last_sample
    alarms = keep.alarms if keep else ()
    numbered = [replace(rule, number=number) for number, rule in enumerate((*rules, *alarms), 1)]
    return RuleSet(
        rules=tuple(numbered[: len(rules)]),
        classes=classes,
        sensors=_list_watched_sensors(training_set, (*kept_rules, *alarms)),
        alarms=tuple(numbered[len(rules) :]),
        default=default_class,
        decide_at=min(options.deadline_sample, last_sample) if options.deadline_sample else None,
    )


def _choose_default_class(
    training_set: TrainingSet, options: MiningOptions, mined_rules: Sequence[Rule]
) -> str | None:
    if mined_rules and not mined_rules[-1].predicates:  # the bias rule matches every cycle
        return options.keep.default if options.keep else None
    if options.is_size_limited:
        return training_set.classes[0]
    return training_set.classes[int(training_set.class_sizes.argmax())]


def _list_watched_sensors(training_set: TrainingSet, user_rules: Sequence[Rule]) -> tuple[str, ...]:
    """Return the plant's sensors, or else the minable columns and those that `user_rules` test."""
    if training_set.plant:
        return tuple(training_set.plant.sensors_by_name)
    tested_sensors = {name for rule in user_rules for name in rule.sensors}
    return tuple(
        name
        for name in training_set.cycles.sensors_by_name
        if name in tested_sensors or name not in training_set.ignored_columns
    )


def compute_remaining_limits(options: MiningOptions, build_rule_set: RuleSetBuilder) -> SizeLimits:
    """Return the limits for new rules, after the rules that `build_rule_set` always adds."""
    base_rules = build_rule_set(())
    free_predicates = options.predicate_limit - base_rules.test_count
    if free_predicates < 0:
        raise InputError(
            f"the kept rules have {base_rules.test_count} tests, "
            f"and the budget is {options.predicate_limit}",
            f"Raise {format_parameter('budget')}, which counts them too.",
            code=ErrorCode.LIMIT_EXCEEDED,
            parameter="budget",
        )
    if not options.has_step_limit:
        return SizeLimits(free_predicates)

    def count_steps(new_rules: Sequence[Rule]) -> int:
        return options.count_steps(build_rule_set(new_rules)) or 0

    limits = SizeLimits(free_predicates, options.step_limit, count_steps)
    # The smallest useful model has one rule, and a bias for each class.
    min_steps = _MIN_RULE_STEPS + STEPS_PER_VOTE * len(base_rules.classes)
    missing_steps = min_steps - limits.count_remaining_steps(())
    if missing_steps > 0:
        is_limited_by_option = limits.max_steps < (options.free_step_count or math.inf)
        setting = format_parameter("steps") if is_limited_by_option else "memory.steps"
        raise InputError(
            f"{limits.max_steps} steps leave no room for rules",
            f"Raise {setting} to well over {limits.max_steps + missing_steps:.0f}.",
            code=ErrorCode.LIMIT_EXCEEDED,
            parameter="steps" if is_limited_by_option else None,
        )
    return limits
