"""Evaluates a table out of sample: mining by cross-validation, or existing rules directly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patterncc.data.tables.identifier_columns import (
    describe_counter_columns,
    describe_tested_counters,
)
from patterncc.evaluation.metrics import compute_scores, to_fold_verdicts
from patterncc.evaluation.provenance import parse_cycle_count, parse_false_alarm_rate, parse_method
from patterncc.evaluation.rule_statistics import is_scored_on_training_data, score_rules
from patterncc.evaluation.unjudged_cycles import check_verdict_coverage
from patterncc.ir.cycles import IntArray
from patterncc.ir.interpreter import NOT_JUDGED, evaluate_rules
from patterncc.ir.rules import RuleSet
from patterncc.mining.cross_validation import (
    compute_accuracy_curves,
    get_unjudged_mask,
    make_progress_callback,
    run_cross_validation,
    score_baselines,
    score_unseen_faults,
)
from patterncc.mining.evaluation_notes import iter_score_notes, iter_split_notes
from patterncc.mining.evaluation_setup import (
    DEFAULT_FOLD_COUNT,
    build_evaluation_set,
    prepare_evaluation_set,
    split_evaluation_set,
)
from patterncc.mining.experiments import (
    BaselineScore,
    CrossValidationResult,
    EvaluationSet,
    ModelEvaluation,
)
from patterncc.mining.labelled_table import LabelledTable
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL
from patterncc.mining.options import MAX_BUDGET, MINING_METHODS, MiningOptions
from patterncc.mining.preprocessing import (
    build_unknown_normal_class_error,
    format_label_hint,
    get_evaluable_mask,
)
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress


@dataclass(frozen=True, kw_only=True)
class EvaluationPlan:
    """How to cross-validate mining, and which additional experiments to run."""

    split_kind: str = "auto"
    fold_count: int = DEFAULT_FOLD_COUNT
    include_unseen_faults: bool = False
    include_baselines: bool = False
    include_curves: bool = False


def evaluate_table(
    table: LabelledTable,
    rules: RuleSet | None,
    options: MiningOptions,
    plan: EvaluationPlan,
    cycles_per_day: float | None,
    progress: Progress,
) -> tuple[EvaluationSet, ModelEvaluation]:
    """Score `rules` on `table`, or if they are None, cross-validate mining with `options`."""
    if rules is None:
        evaluation_set, evaluation = evaluate_mining(table, options, plan, progress)
    elif plan.include_unseen_faults or plan.include_baselines or options != _reset_options(options):
        raise InputError(
            "existing rules are scored as they are, and these options are for mining",
            f"Leave out {format_parameter('rules')}, or else options such as "
            f"{format_parameter('budget')} and {format_parameter('unseen', True)}.",
            code=ErrorCode.CONFLICT,
            parameter="rules",
        )
    else:
        evaluation_set, evaluation = evaluate_existing_rules(table, rules, options)
    if cycles_per_day:
        evaluation = replace(evaluation, cycles_per_day=cycles_per_day)
    return evaluation_set, evaluation


def _reset_options(options: MiningOptions) -> MiningOptions:
    """Return default options, except for those that also apply to existing rules."""
    return MiningOptions(plant=options.plant, normal=options.normal, seed=options.seed)


def infer_mining_options(rules: RuleSet, base_options: MiningOptions) -> MiningOptions:
    """Return the options that `rules` were mined with, as far as their file shows them."""
    default_options = _reset_options(base_options)
    method = parse_method(rules.heading, MINING_METHODS) or default_options.method
    return replace(
        default_options,
        method=method,
        budget=max(rules.test_count, 1) if rules.test_count <= MAX_BUDGET else None,
        unknown=UNKNOWN_FAULT_LABEL in rules.classes and method != "one-class",
        decide_by=rules.decide_at and rules.decide_at * default_options.period,
        false_alarms=parse_false_alarm_rate(rules.heading),
    )


def evaluate_mining(
    table: LabelledTable, options: MiningOptions, plan: EvaluationPlan, progress: Progress
) -> tuple[EvaluationSet, ModelEvaluation]:
    """Cross-validate mining with `options`. Return the scored cycles and their scores."""
    unmerged_set, notes = prepare_evaluation_set(table, options)
    split = split_evaluation_set(table, unmerged_set, options, plan.split_kind, plan.fold_count)
    ground_truth = replace(unmerged_set.ground_truth, groups=split.groups)
    evaluation_set = unmerged_set = replace(unmerged_set, ground_truth=ground_truth)
    if options.is_one_class:
        evaluation_set = unmerged_set.merge_fault_classes(UNKNOWN_FAULT_LABEL)
    if plan.include_unseen_faults:
        _check_unseen_fault_inputs(unmerged_set, options)

    advance_progress = make_progress_callback(progress, "Mining each fold", len(split.folds))
    result = run_cross_validation(evaluation_set, split.folds, options, advance_progress)
    notes += iter_split_notes(table, evaluation_set, split)
    notes += describe_counter_columns(table.table, table.cycles, table.counter_columns)
    evaluation = _build_evaluation(
        table,
        evaluation_set,
        options,
        result,
        rules=options.build_empty_rules(evaluation_set.minable_sensors),
        split_kind=split.kind,
        description=f"Rules were mined again for each of {split.description}.",
        notes=notes,
    )

    if plan.include_unseen_faults:
        unseen_scores = score_unseen_faults(unmerged_set, split.folds, options, progress)
        evaluation = replace(evaluation, unseen=unseen_scores)
    if plan.include_baselines:
        miner_score = BaselineScore(
            f"patterncc ({options.method})", evaluation.scores, evaluation.predicate_count
        )
        baseline_scores = score_baselines(evaluation_set, split.folds, options, progress)
        evaluation = replace(evaluation, baseline_scores=(miner_score, *baseline_scores))
    if plan.include_curves:
        curves = compute_accuracy_curves(
            evaluation_set, split.folds, options, evaluation.predicate_count, result, progress
        )
        evaluation = replace(evaluation, curves=curves)
    return evaluation_set, evaluation


def _check_unseen_fault_inputs(evaluation_set: EvaluationSet, options: MiningOptions) -> None:
    parameter = format_parameter("unseen", True)
    if not evaluation_set.ground_truth.normal_cycle_mask.any():
        raise build_unknown_normal_class_error(
            evaluation_set.ground_truth.classes, f"{parameter} needs to know which class is normal"
        )
    min_fault_count = 1 if options.is_one_class else 2
    if len(evaluation_set.fault_classes) < min_fault_count:
        raise InputError(
            f"{parameter} needs at least two kinds of fault",
            "With one fault there is none left to learn from. "
            f"Try {format_parameter('method', 'one-class')}.",
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="unseen",
        )


def evaluate_existing_rules(
    table: LabelledTable, rules: RuleSet, options: MiningOptions
) -> tuple[EvaluationSet, ModelEvaluation]:
    """Score `rules` on `table`. If it begins with their training cycles, those are excluded."""
    evaluation_set, notes = build_evaluation_set(table, options, rules.classes)
    labels = evaluation_set.ground_truth.label_names
    notes += check_verdict_coverage(
        rules, evaluation_set.cycles, labels, options.plant, table.table.file_name
    )
    if prefix_length := _find_training_prefix_length(rules, evaluation_set, options):
        later_rows = np.arange(prefix_length, evaluation_set.cycles.count)
        evaluation_set = evaluation_set.select_rows(later_rows)
        notes.append(
            f"The rules seem to be mined from the first {prefix_length:,} cycles, so only the "
            f"{len(later_rows):,} later ones are scored."
        )
    evaluation_set, class_notes = _align_classes(table, evaluation_set, rules, options)
    notes += class_notes

    cycles, ground_truth = evaluation_set.cycles, evaluation_set.ground_truth
    result = evaluate_rules(rules, cycles, options.plant)
    verdicts = to_fold_verdicts(result, np.arange(cycles.count), ground_truth.classes)
    rule_scores = score_rules(result, ground_truth)
    tested_sensors = {name for rule in (*rules.rules, *rules.alarms) for name in rule.sensors}
    notes += describe_tested_counters(
        [counter for counter in table.counter_columns if counter.name in tested_sensors]
    )
    # With a plant, mining excludes the cycles that are not judged.
    minable_count = int((result.verdicts != NOT_JUDGED).sum()) if options.plant else cycles.count
    if is_scored_on_training_data(rules, rule_scores, minable_count):
        notes.append(
            "The rules seem to be mined from these same cycles. If so, the scores are optimistic."
        )
    evaluation = _build_evaluation(
        table,
        evaluation_set,
        options,
        CrossValidationResult([verdicts], rules.test_count),
        rules=rules,
        split_kind="none",
        description=f"The rules were run as they are on {table.file_name}. The scores hold only "
        "if the rules were not made from these cycles.",
        notes=notes,
    )
    scores = evaluation.scores
    if not rules.rules:  # ALARM rules predict no class
        scores = replace(scores, balanced_accuracy=None, auc=None, roc_curves={})
    return evaluation_set, replace(evaluation, scores=scores, rule_scores=rule_scores)


def _align_classes(
    table: LabelledTable, evaluation_set: EvaluationSet, rules: RuleSet, options: MiningOptions
) -> tuple[EvaluationSet, list[str]]:
    """Merge the faults if `rules` have one fault class. Raise InputError if no class is shared."""
    rule_faults = [label for label in rules.classes if not options.is_normal(label)]
    data_classes = set(evaluation_set.ground_truth.label_names)
    has_other_faults = bool(set(evaluation_set.fault_classes) - set(rule_faults))
    if len(rule_faults) == 1 and has_other_faults and any(map(options.is_normal, data_classes)):
        note = f'The rules name one fault, so every fault counts as "{rule_faults[0]}".'
        return evaluation_set.merge_fault_classes(rule_faults[0]), [note]
    has_faults = not all(map(options.is_normal, data_classes))
    if rules.classes and data_classes.isdisjoint(rules.classes) and has_faults:
        example_label = min(data_classes)
        raise InputError(
            f'no label is a class of the rules: the data has "{example_label}"',
            f"{format_label_hint()} {suggest_name(example_label, rules.classes)}",
            table.location,
            code=ErrorCode.UNKNOWN_NAME,
            parameter="label",
        )
    return evaluation_set, []


def _find_training_prefix_length(
    rules: RuleSet, evaluation_set: EvaluationSet, options: MiningOptions
) -> int:
    """Return how many leading cycles `rules` were mined from, or 0 unless later ones follow."""
    mined_count = parse_cycle_count(rules.heading)
    deadline_options = replace(options, keep=replace(rules, is_ordered=False))
    is_minable = get_evaluable_mask(evaluation_set.cycles, deadline_options)
    if not mined_count or mined_count >= is_minable.sum():
        return 0
    prefix_length = int(np.flatnonzero(is_minable)[mined_count])

    def matches_stated_statistics(rows: IntArray) -> bool:
        subset = evaluation_set.select_rows(rows)
        result = evaluate_rules(rules, subset.cycles, options.plant)
        rule_scores = score_rules(result, subset.ground_truth)
        return is_scored_on_training_data(rules, rule_scores, mined_count)

    # Rules that are perfect on every cycle match their statistics on any prefix, mined or not.
    rows = np.arange(evaluation_set.cycles.count)
    if matches_stated_statistics(rows[:prefix_length]) and not matches_stated_statistics(rows):
        return prefix_length
    return 0


def _build_evaluation(
    table: LabelledTable,
    evaluation_set: EvaluationSet,
    options: MiningOptions,
    result: CrossValidationResult,
    *,
    rules: RuleSet,
    split_kind: str,
    description: str,
    notes: Sequence[str],
) -> ModelEvaluation:
    """Score `result`. `rules` give only the watched sensors and the deadline."""
    ground_truth = evaluation_set.ground_truth
    is_unjudged = get_unjudged_mask(evaluation_set, rules, options.plant)
    if all((fold.predicted_labels == NOT_JUDGED).all() for fold in result.fold_verdicts):
        raise InputError(
            "no cycle can be judged: each has a blank or a sensor fault",
            "`predict` names the first in each.",
            table.location,
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    scores = compute_scores(result.fold_verdicts, ground_truth)
    if np.count_nonzero(scores.scored_counts) < 2 <= len(np.unique(ground_truth.labels)):
        scores = replace(scores, balanced_accuracy=None)  # one class alone would be optimistic
    last_sample = options.plant.sample_count if options.plant else evaluation_set.cycles.last_sample
    decision_sample = min(rules.decide_at or last_sample, last_sample)
    return ModelEvaluation(
        scores=scores,
        split_kind=split_kind,
        method_description=description,
        cycle_count=evaluation_set.cycles.count,
        predicate_count=result.predicate_count or 0,
        normal_classes=tuple(label for label in ground_truth.classes if options.is_normal(label)),
        decision_sample=decision_sample if last_sample > 1 else None,
        period=options.period,
        cycles_per_day=table.cycles_per_day,
        is_simulated=table.is_simulated,
        notes=(*notes, *iter_score_notes(scores, ground_truth), *table.label_notes),
        fold_verdicts=result.fold_verdicts,
        not_judged_count=int(is_unjudged.sum()),
    )
