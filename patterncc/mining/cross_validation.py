"""Cross-validation experiments: mine on the training cycles, and judge the rest as a PLC would."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from patterncc.evaluation.baselines import (
    build_feature_matrix,
    create_baseline_classifiers,
    predict_baseline_verdicts,
)
from patterncc.evaluation.metrics import (
    ClassificationScores,
    compute_detection_auc,
    compute_scores,
    to_fold_verdicts,
)
from patterncc.evaluation.splits import Fold, drop_empty_folds
from patterncc.ir.cycles import BoolArray, IntArray
from patterncc.ir.interpreter import NOT_JUDGED, evaluate_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.mining.experiments import (
    AccuracyCurves,
    BaselineScore,
    CrossValidationResult,
    CurvePoint,
    EvaluationSet,
)
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL
from patterncc.mining.options import MiningOptions
from patterncc.mining.preprocessing import build_training_set
from patterncc.support.diagnostics import InputError
from patterncc.support.progress import Progress, ignore_progress
lazy from patterncc.mining.miner import mine_model

_CURVE_BUDGETS = (5, 10, 20, 40, 80, 160, 320)
_MAX_CURVE_BUDGET_COUNT = 4
_MAX_CURVE_BUDGET_FRACTION = 0.8  # of the size of the full model
_CURVE_DECISION_FRACTIONS = (0.1, 0.25, 0.5)  # of the cycle
_CURVE_TEST_CYCLES = 200  # a curve mines many times, so it tests only about this many cycles


def mine_training_rows(
    evaluation_set: EvaluationSet, rows: IntArray, options: MiningOptions
) -> RuleSet:
    """Mine rules from `rows` of `evaluation_set`. The one-class method uses only normal rows."""
    ground_truth = evaluation_set.ground_truth
    if options.is_one_class:
        rows = rows[ground_truth.normal_cycle_mask[rows]]
    labels = np.array(ground_truth.classes)[ground_truth.labels[rows]].tolist()
    if len(set(labels)) == 1 and not options.is_one_class:  # for example, before the first fault
        return RuleSet(
            rules=(),
            classes=(labels[0],),
            sensors=evaluation_set.minable_sensors,
            default=labels[0],
        )
    training_set = build_training_set(
        evaluation_set.cycles.select_cycles(rows),
        labels,
        options,
        groups=None if ground_truth.groups is None else ground_truth.groups[rows],
        ignored_columns=evaluation_set.ignored_columns,
    )
    return mine_model(training_set, options).rules


def run_cross_validation(
    evaluation_set: EvaluationSet,
    folds: Sequence[Fold],
    options: MiningOptions,
    advance_progress: Callable[[], None] = lambda: None,
) -> CrossValidationResult:
    """Mine and test each of `folds`. `advance_progress` is called before each."""
    classes = evaluation_set.ground_truth.classes
    fold_verdicts = []
    predicate_counts = []
    for fold in folds:
        advance_progress()
        try:
            rules = mine_training_rows(evaluation_set, fold.train, options)
        except InputError as error:
            raise InputError(
                f"with {len(fold.test)} cycles held out, {error.cause}",
                error.remedy,
                error.place,
                code=error.code,
                parameter=error.parameter,
            ) from None
        test_cycles = evaluation_set.cycles.select_cycles(fold.test)
        result = evaluate_rules(
            rules, test_cycles, options.plant, ignore_faults=evaluation_set.ignore_sensor_faults
        )
        fold_verdicts.append(to_fold_verdicts(result, fold.test, classes))
        predicate_counts.append(rules.test_count)
    mean_predicate_count = round(sum(predicate_counts) / len(predicate_counts))
    return CrossValidationResult(fold_verdicts, mean_predicate_count)


def make_progress_callback(progress: Progress, task: str, total: int) -> Callable[[], None]:
    """Return a function to call before each of `total` units of work."""
    completed_counts = iter(range(total))
    return lambda: progress(task, next(completed_counts, total), total)


def get_unjudged_mask(
    evaluation_set: EvaluationSet, rules: RuleSet, plant: Plant | None
) -> BoolArray:
    """Return which cycles get no verdict with the sensors and the deadline of `rules`."""
    empty_rules = RuleSet(rules=(), classes=(), sensors=rules.sensors, decide_at=rules.decide_at)
    result = evaluate_rules(
        empty_rules, evaluation_set.cycles, plant, ignore_faults=evaluation_set.ignore_sensor_faults
    )
    return np.asarray(result.verdicts == NOT_JUDGED)


def build_unseen_fault_folds(
    evaluation_set: EvaluationSet, folds: Iterable[Fold], fault_class: str
) -> list[Fold]:
    """Return `folds` that train without `fault_class`, and test only it and the normal cycles."""
    ground_truth = evaluation_set.ground_truth
    is_unseen = ground_truth.labels == ground_truth.classes.index(fault_class)
    is_tested = is_unseen | ground_truth.normal_cycle_mask
    return drop_empty_folds(
        [Fold(train[~is_unseen[train]], test[is_tested[test]]) for train, test in folds]
    )


def score_unseen_faults(
    evaluation_set: EvaluationSet,
    folds: Sequence[Fold],
    options: MiningOptions,
    progress: Progress = ignore_progress,
) -> dict[str, ClassificationScores]:
    """Run the paper's test: train on all faults but one, merged, and score the remaining one."""
    fault_classes = evaluation_set.fault_classes
    advance_progress = make_progress_callback(
        progress, "Leaving out each fault", len(fault_classes) * len(folds)
    )
    scores_by_fault = {}
    for fault_class in fault_classes:
        other_classes = (label for label in fault_classes if label != fault_class)
        merged_set = evaluation_set.merge_fault_classes(next(other_classes, UNKNOWN_FAULT_LABEL))
        unseen_folds = build_unseen_fault_folds(evaluation_set, folds, fault_class)
        result = run_cross_validation(merged_set, unseen_folds, options, advance_progress)
        scores = compute_scores(result.fold_verdicts, merged_set.ground_truth)
        auc = compute_detection_auc(result.fold_verdicts, merged_set.ground_truth)
        scores_by_fault[fault_class] = replace(scores, auc=auc)
    return scores_by_fault


def score_baselines(
    evaluation_set: EvaluationSet,
    folds: Sequence[Fold],
    options: MiningOptions,
    progress: Progress = ignore_progress,
) -> list[BaselineScore]:
    """Score the paper's classifiers on the same `folds`, samples and judged cycles as the rules."""
    ground_truth = evaluation_set.ground_truth
    classifiers = create_baseline_classifiers(options.seed)
    advance_progress = make_progress_callback(
        progress, "Fitting the other classifiers", (len(classifiers) + 1) * len(folds)
    )
    empty_rules = options.build_empty_rules(evaluation_set.minable_sensors)
    is_judged = ~get_unjudged_mask(evaluation_set, empty_rules, options.plant)
    judged_folds = drop_empty_folds(
        [Fold(train[is_judged[train]], test[is_judged[test]]) for train, test in folds]
    )
    feature_matrix = build_feature_matrix(
        evaluation_set.minable_cycles, options.deadline_sample, include_deltas=True
    )
    pbc4cip_options = MiningOptions(
        method="pbc4cip", plant=options.plant, decide_by=options.decide_by, seed=options.seed
    )
    results = {
        "PBC4cip": run_cross_validation(
            evaluation_set, judged_folds, pbc4cip_options, advance_progress
        )
    }
    for name, classifier in classifiers.items():
        fold_verdicts = []
        for fold in judged_folds:
            advance_progress()
            fold_verdicts.append(
                predict_baseline_verdicts(classifier, feature_matrix, ground_truth, fold)
            )
        results[name] = CrossValidationResult(fold_verdicts)
    return [
        BaselineScore(
            name, compute_scores(result.fold_verdicts, ground_truth), result.predicate_count
        )
        for name, result in results.items()
    ]


def compute_accuracy_curves(
    evaluation_set: EvaluationSet,
    folds: Sequence[Fold],
    options: MiningOptions,
    predicate_count: int,
    full_result: CrossValidationResult | None,
    progress: Progress = ignore_progress,
) -> AccuracyCurves:
    """Return the accuracy with budgets below `predicate_count`, and with earlier verdicts.

    `full_result` is the result of `folds` with unchanged `options`, if it is already computed.
    """
    cumulative_test_counts = np.cumsum([len(fold.test) for fold in reversed(folds)])
    fold_count = 1 + int(cumulative_test_counts.searchsorted(_CURVE_TEST_CYCLES))
    folds = folds[-fold_count:]
    last_sample = evaluation_set.cycles.last_sample
    decision_sample = min(options.deadline_sample or last_sample, last_sample)
    budgets = _choose_curve_budgets(predicate_count)
    early_samples = _choose_early_samples(evaluation_set, decision_sample)
    if options.keep:  # the kept rules would not fit a smaller budget or an earlier verdict
        budgets = []
        early_samples = []
    run_count = len(budgets) + len(early_samples) + (1 if full_result is None else 0)
    advance_progress = make_progress_callback(
        progress, "Mining smaller and earlier rules", run_count * len(folds)
    )

    def run_variant(variant: MiningOptions) -> CrossValidationResult:
        if variant.step_counter and variant.is_size_limited:
            # Counting steps is slow, so the predicate count is used as the only limit.
            budget = min(variant.budget or predicate_count, predicate_count) or 1
            variant = replace(variant, step_counter=None, scan_limit_checker=None, budget=budget)
        return run_cross_validation(evaluation_set, folds, variant, advance_progress)

    def build_curve(runs: list[tuple[int, CrossValidationResult]]) -> list[CurvePoint]:
        points = []
        for x_value, result in runs:
            fold_verdicts = result.fold_verdicts[-len(folds) :]
            scores = compute_scores(fold_verdicts, evaluation_set.ground_truth)
            if scores.balanced_accuracy:
                points.append(CurvePoint(x_value, scores.balanced_accuracy))
        return points

    full_result = full_result or run_variant(options)
    size_results = [run_variant(replace(options, budget=budget)) for budget in budgets]
    size_runs = [(result.predicate_count or 0, result) for result in (*size_results, full_result)]
    early_runs = [
        (sample, run_variant(replace(options, decide_by=sample * options.period)))
        for sample in early_samples
    ]
    return AccuracyCurves(
        size_curve=sorted(build_curve(size_runs)),
        decision_sample_curve=build_curve([*early_runs, (decision_sample, full_result)]),
        held_out_count=sum(len(fold.test) for fold in folds),
    )


def _choose_curve_budgets(predicate_count: int) -> list[int]:
    max_budget = _MAX_CURVE_BUDGET_FRACTION * predicate_count
    return [budget for budget in _CURVE_BUDGETS if budget < max_budget][-_MAX_CURVE_BUDGET_COUNT:]


def _choose_early_samples(evaluation_set: EvaluationSet, decision_sample: int) -> list[int]:
    first_sample = min(series.samples[0] for series in evaluation_set.minable_cycles.series)
    samples = {round(decision_sample * fraction) for fraction in _CURVE_DECISION_FRACTIONS}
    return sorted(sample for sample in samples if first_sample <= sample < decision_sample)
