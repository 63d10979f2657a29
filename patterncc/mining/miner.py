"""The mining driver: from a training set and options to a rule set that fits the PLC."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patterncc.ir.rules import Rule, RuleSet, Vote
from patterncc.mining.class_miner import ClassMiner, select_frequent_predicates
from patterncc.mining.class_repair import RepairResult
from patterncc.mining.false_alarms import calibrate_normal_bias
from patterncc.mining.features import build_extended_columns, build_paper_columns
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL, mine_envelope
from patterncc.mining.options import MiningOptions
from patterncc.mining.preprocessing import get_normal_class_mask, get_normal_classes
from patterncc.mining.rule_assembly import (
    RuleSetBuilder,
    assemble_rule_set,
    compute_remaining_limits,
)
from patterncc.mining.training_set import TrainingSet
from patterncc.mining.votes import (
    WeightedRules,
    add_class_bias,
    attach_rule_statistics,
    get_max_weight,
)
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.numba_options import report_compilation
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress, ignore_progress

_ENVELOPE_FRACTION = 0.2  # of the limits, if there are also named faults
_BUDGET_DECAY = 0.7  # for each attempt to meet the scan time
_MIN_UNSCALED_WEIGHT = 10
_PLACEHOLDER_BIAS = 999


@dataclass(frozen=True)
class MinedModel:
    rules: RuleSet
    logit_scale: float  # as in `WeightedRules`
    # These are written to the rule file's heading, so they do not use `format_parameter`.
    notes: tuple[str, ...] = ()


def mine_model(
    training_set: TrainingSet, options: MiningOptions, progress: Progress = ignore_progress
) -> MinedModel:
    """Mine within the budget and the steps, then again if the bank or scan time is exceeded."""
    if options.source_model and is_within_limits(options.source_model, options):
        return _keep_source_model(options.source_model, training_set)
    model = _mine_within_budget(training_set, options, progress)
    if excess_rows := options.count_excess_rows(model.rules):
        return _fit_bank(model, excess_rows, training_set, options, progress)
    return _fit_scan_time(model, training_set, options, progress)


def is_within_limits(rules: RuleSet, options: MiningOptions) -> bool:
    return (
        rules.test_count <= options.predicate_limit
        and (options.count_steps(rules) or 0) <= options.step_limit
        and not options.count_excess_rows(rules)
        and not options.is_over_scan_limits(rules)
    )


def _keep_source_model(rules: RuleSet, training_set: TrainingSet) -> MinedModel:
    verdicts = np.array(training_set.evaluate_rules(rules).verdict_names)
    labels = training_set.label_names
    unpredicted_classes = set(labels.tolist()) - set(labels[verdicts == labels].tolist())
    notes = ["The model is within the limits already, and is unchanged."]
    for label in sorted(unpredicted_classes):
        notes.append(f'The rules never name the class "{label}" on its own cycles.')
    return MinedModel(rules, logit_scale=1.0, notes=tuple(notes))


def _fit_bank(
    model: MinedModel,
    excess_rows: int,
    training_set: TrainingSet,
    options: MiningOptions,
    progress: Progress,
) -> MinedModel:
    """Lower the budget until the rules fit the table program's bank."""
    assert options.plant
    max_rows_per_predicate = 2 if options.unknown else 1  # a normal vote is copied to that class
    while excess_rows:
        budget = model.rules.test_count - math.ceil(excess_rows / max_rows_per_predicate)
        if budget <= options.kept_predicate_count:
            raise InputError(
                "the table program's bank has no room for mined rules",
                "Set a larger bank under [memory]. Each test takes 4 words.",
                options.plant.get_location("memory.bank"),
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        model = _mine_within_budget(training_set, replace(options, budget=budget), progress)
        excess_rows = options.count_excess_rows(model.rules)
    note = f"The table program's bank has room for only {budget} tests. See memory.bank."
    return replace(model, notes=(*model.notes, note))


def _fit_scan_time(
    model: MinedModel, training_set: TrainingSet, options: MiningOptions, progress: Progress
) -> MinedModel:
    """Lower the budget until the scan time is within the watchdog and the sample period."""
    kept_count = options.kept_predicate_count
    budget = None
    while model.rules.test_count > kept_count + 1 and options.is_over_scan_limits(model.rules):
        budget = kept_count + int((model.rules.test_count - kept_count) * _BUDGET_DECAY)
        model = _mine_within_budget(training_set, replace(options, budget=budget), progress)
    if budget is None:
        return model
    note = f"The PLC's scan time allows only {budget} tests. See cycle.period, plc.watchdog."
    return replace(model, notes=(*model.notes, note))


def _mine_within_budget(
    training_set: TrainingSet, options: MiningOptions, progress: Progress
) -> MinedModel:
    kept_rules, notes = _prepare_kept_rules(training_set, options)
    envelope_rules: Sequence[Rule] = ()
    if options.has_unknown_fault:
        envelope_rules = _mine_envelope_rules(training_set, options, kept_rules, progress)
    build_rule_set = partial(assemble_rule_set, training_set, options, kept_rules, envelope_rules)
    if options.is_one_class:
        return MinedModel(build_rule_set(()), logit_scale=1.0, notes=notes)
    with report_compilation(progress):
        limits = compute_remaining_limits(options, build_rule_set)
        miner = ClassMiner(options, limits, kept_rules, envelope_rules, progress)
        if options.false_alarms is None:
            mined, repair = miner.mine_votes(training_set)
        else:
            mined, repair = _mine_at_false_alarm_rate(training_set, miner, build_rule_set)
    notes += _describe_unpredicted_classes(repair, options)
    return MinedModel(build_rule_set(mined.rules), mined.logit_scale, notes)


def _mine_at_false_alarm_rate(
    training_set: TrainingSet, miner: ClassMiner, build_rule_set: RuleSetBuilder
) -> tuple[WeightedRules, RepairResult]:
    """Mine, and add a cross-validated bias for the normal classes."""
    options = miner.options
    normal_classes = get_normal_classes(training_set, options)

    def build_biased_rule_set(rules: Sequence[Rule]) -> RuleSet:
        return build_rule_set(add_class_bias(rules, normal_classes, _PLACEHOLDER_BIAS))

    # Steps are reserved for the bias, which is added after the search.
    unbiased_miner = replace(miner, limits=compute_remaining_limits(options, build_biased_rule_set))

    def mine_fold(fold_set: TrainingSet) -> WeightedRules:
        fold_rules, _ = unbiased_miner.mine_votes(fold_set)
        return WeightedRules((*miner.kept_rules, *fold_rules.rules), fold_rules.logit_scale)

    is_normal_class = np.isin(training_set.classes, normal_classes)
    bias_logits = calibrate_normal_bias(
        training_set, is_normal_class, options.target_false_alarm_rate, mine_fold
    )
    mined, _ = unbiased_miner.mine_votes(training_set)
    bias = math.floor(bias_logits * mined.logit_scale) + 1
    biased = WeightedRules(add_class_bias(mined.rules, normal_classes, bias), mined.logit_scale)
    if options.source_model:
        columns = select_frequent_predicates(options.source_model.rules, training_set)
    elif options.is_paper_method:
        columns = build_paper_columns(training_set)
    else:
        columns = build_extended_columns(training_set)
    return miner.repair_votes(biased, training_set, columns, exact_only=True)


def _describe_unpredicted_classes(repair: RepairResult, options: MiningOptions) -> tuple[str, ...]:
    if repair.is_limit_binding:
        reason = "the limits leave no room for a rule. Raise the budget or the step limit"
    elif options.false_alarms is not None:
        reason = "no rule was found that separates its cycles at this false alarm rate"
    else:
        reason = "no rule was found that separates its cycles from the others. Check their labels"
    return tuple(
        f'The rules never name the class "{label}": {reason}.'
        for label in repair.unpredicted_classes
    )


def _prepare_kept_rules(
    training_set: TrainingSet, options: MiningOptions
) -> tuple[tuple[Rule, ...], tuple[str, ...]]:
    """Return the voting rules of `options.keep` with their statistics, and notes on them.

    Small weights are scaled up, so that the mined integer weights have enough resolution.
    """
    rules = options.keep.rules if options.keep else ()
    for rule in rules:
        if options.deadline_sample and rule.last_sample > options.deadline_sample:
            raise InputError(
                f"this rule needs sample {rule.last_sample}, which is after the verdict",
                f"Remove it, or give a later {format_parameter('decide_by')}.",
                rule.location,
                code=ErrorCode.CONFLICT,
                parameter="decide_by",
            )
    max_weight = get_max_weight(rules)
    if not 0 < max_weight < _MIN_UNSCALED_WEIGHT:
        return attach_rule_statistics(rules, training_set), ()
    factor = 10 ** math.floor(2 - math.log10(max_weight))  # the largest weight becomes at most 100
    scaled_rules = [
        replace(rule, votes=tuple(Vote(label, weight * factor) for label, weight in rule.votes))
        for rule in rules
    ]
    note = f"The kept rules' weights are multiplied by {factor}."
    return attach_rule_statistics(scaled_rules, training_set), (note,)


def _mine_envelope_rules(
    training_set: TrainingSet,
    options: MiningOptions,
    kept_rules: Sequence[Rule],
    progress: Progress,
) -> tuple[Rule, ...]:
    progress("Finding the limits of normal cycles", 0, 0)
    _check_unknown_fault_class(training_set)

    def build_rule_set(envelope_rules: Sequence[Rule]) -> RuleSet:
        return assemble_rule_set(training_set, options, kept_rules, envelope_rules, mined_rules=())

    limits = compute_remaining_limits(options, build_rule_set)
    if not options.is_one_class:  # most of the limits are reserved for the named faults
        reserved_steps = 0
        if limits.step_counter:
            reserved_steps = int(limits.count_remaining_steps(()) * (1 - _ENVELOPE_FRACTION))
        limits = replace(
            limits,
            max_predicates=math.ceil(limits.max_predicates * _ENVELOPE_FRACTION),
            max_steps=limits.max_steps - reserved_steps,
        )
    normal_rows = np.flatnonzero(get_normal_class_mask(training_set, options)[training_set.labels])
    normal_set = replace(
        training_set.select_rows(normal_rows), labels=np.zeros(len(normal_rows), np.int64)
    )
    rules = mine_envelope(normal_set, limits, options.target_false_alarm_rate, options.seed)
    if not rules and options.is_one_class:
        raise InputError(
            "no limit of normal cycles was found",
            "The method needs a numeric sensor, and large enough values of "
            f"{format_parameter('budget')} and {format_parameter('steps')}.",
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    return rules


def _check_unknown_fault_class(training_set: TrainingSet) -> None:
    if UNKNOWN_FAULT_LABEL in training_set.classes:
        raise InputError(
            f'"{UNKNOWN_FAULT_LABEL}" is already a class',
            "Rename it, or remove its rules.",
            code=ErrorCode.CONFLICT,
        )
    plant = training_set.plant
    if plant and plant.classes and UNKNOWN_FAULT_LABEL not in plant.classes:
        raise InputError(
            f'the plant does not list the class "{UNKNOWN_FAULT_LABEL}"',
            plant.new_class_hint,
            plant.get_location("plc.classes"),
            code=ErrorCode.MISSING_VALUE,
        )
