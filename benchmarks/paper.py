"""Repeats the experiment of Loyola-González et al. on other data.

Part 1 classifies every class. Part 2 learns "fault" from all faults but one and tests on that one.
`python -m benchmarks.paper rig wafer` runs only the data sets named.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

from benchmarks.markdown import print_header, print_row
from patterncc.api.inputs import load_table
from patterncc.api.simulating import simulate
from patterncc.evaluation.baselines import build_feature_matrix
from patterncc.evaluation.metrics import build_detection_roc_input, build_roc_input, compute_scores
from patterncc.evaluation.splits import Fold
from patterncc.mining.cross_validation import (
    build_unseen_fault_folds,
    run_cross_validation,
    score_baselines,
)
from patterncc.mining.evaluation_setup import prepare_evaluation_set, split_evaluation_set
from patterncc.mining.experiments import BaselineScore
from patterncc.mining.labelled_table import read_labelled_table
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL
from patterncc.mining.options import MiningOptions
from tests.evaluation.one_class_ensembles import score_bagging_tpminer, score_ockra
from tests.evaluation.rank_statistics import (
    compute_finner_p_values,
    compute_shaffer_p_values,
    run_friedman_test,
)
from tests.outside_data import get_outside_data_path

MINER_NAME = "patterncc"
ENVELOPE_MINER_NAME = "patterncc --unknown"
# Each data set's file name, and its normal class.
DATASETS = {
    "rig": (None, "normal"),
    "valve": ("hydraulic_valve", "100"),
    "pump": ("hydraulic_pump", "0"),
    "accumulator": ("hydraulic_accumulator", "130"),
    "robot": ("robot_lp5", "normal"),
    "wafer": ("wafer", "normal"),
}
PUBLISHED_AUC = {  # the paper's Table 4
    "PBC4cip": 0.9914,
    "3 nearest neighbours": 0.9816,
    "AdaBoost": 0.2787,
    "C4.5-style tree": 0.9843,
    "logistic regression": 0.9406,
    "multilayer perceptron": 0.9962,
    "naive Bayes": 0.9578,
    "random forest": 0.9964,
    "support vector machine": 0.9410,
    "bagged trees": 0.9906,
}


def load_experiment(name):
    file_name, normal = DATASETS[name]
    data = (
        simulate()
        if file_name is None
        else get_outside_data_path(f"data/cycles/{file_name}.csv.gz")
    )
    labelled_table = read_labelled_table(load_table(data), plant=None)
    options = MiningOptions(normal=normal)
    evaluation_set = prepare_evaluation_set(labelled_table, options)[0]
    return (
        evaluation_set,
        split_evaluation_set(labelled_table, evaluation_set, options, "dob-scv").folds,
        options,
    )


def score_classifiers(evaluation_set, folds, options):
    """Return every supervised classifier's scores, and its size if it is a rule set."""
    result = run_cross_validation(evaluation_set, folds, options)
    miner_score = BaselineScore(
        MINER_NAME,
        compute_scores(result.fold_verdicts, evaluation_set.ground_truth),
        result.predicate_count,
    )
    return [miner_score, *score_baselines(evaluation_set, folds, options)]


def score_unseen_fault(evaluation_set, fold, options, fault):
    """Return AUC and ZFP by classifier, on a fifth of the normal cycles and all of `fault`."""
    fault_rows = np.flatnonzero(
        evaluation_set.ground_truth.labels == evaluation_set.ground_truth.classes.index(fault)
    )
    [fold] = build_unseen_fault_folds(
        evaluation_set, [Fold(fold.train, np.union1d(fold.test, fault_rows))], fault
    )
    merged_set = evaluation_set.merge_fault_classes(
        next(label for label in evaluation_set.fault_classes if label != fault)
    )
    baseline_scores = score_classifiers(merged_set, [fold], options)
    metrics = {name: (scores.auc.value, scores.zfp.value) for name, scores, _ in baseline_scores}
    return {
        MINER_NAME: metrics[MINER_NAME],
        ENVELOPE_MINER_NAME: score_with_envelope(merged_set, fold, options),
        **metrics,
    }, fold


def score_with_envelope(evaluation_set, fold, options):
    """Return AUC and ZFP with `--unknown`, which spends part of the budget on an envelope."""
    ground_truth = evaluation_set.ground_truth
    ground_truth = replace(
        ground_truth,
        classes=(*ground_truth.classes, UNKNOWN_FAULT_LABEL),
        normal_class_mask=np.append(ground_truth.normal_class_mask, False),
    )
    evaluation_set = replace(evaluation_set, ground_truth=ground_truth)
    options = replace(options, unknown=True)
    [verdicts] = run_cross_validation(evaluation_set, [fold], options).fold_verdicts
    roc = build_detection_roc_input(verdicts, ground_truth)
    return roc.auc, roc.zfp


def compute_anomaly_scores(evaluation_set, fold):
    """Return each one-class ensemble's scores, which do not depend on the unseen fault."""
    table = build_feature_matrix(evaluation_set.cycles, include_deltas=True)
    normal = fold.train[evaluation_set.ground_truth.normal_cycle_mask[fold.train]]
    scaled = MinMaxScaler().fit(table[normal]).transform(table)
    ensembles = {"Bagging-TPMiner": score_bagging_tpminer, "OCKRA": score_ockra}
    return {name: score(scaled[normal], scaled) for name, score in ensembles.items()}


def iter_unseen_fault_metrics(evaluation_set, fold, options):
    anomaly_scores = compute_anomaly_scores(evaluation_set, fold)
    is_fault = ~evaluation_set.ground_truth.normal_cycle_mask
    for fault in evaluation_set.fault_classes:
        metrics, unseen_fold = score_unseen_fault(evaluation_set, fold, options, fault)
        for name, cycle_scores in anomaly_scores.items():
            roc = build_roc_input(cycle_scores[unseen_fold.test], is_fault[unseen_fold.test])
            metrics[name] = (roc.auc, roc.zfp)
        yield metrics


def print_table(frame):
    print_header("", *frame.columns)
    for cells in frame.itertuples():
        print_row(*cells)


def print_multiclass_results(results):
    def build_frame(format_cell):
        columns = {
            dataset: {baseline.name: format_cell(baseline) for baseline in baseline_scores}
            for dataset, baseline_scores in results.items()
        }
        return pd.DataFrame(columns)

    print("\nAUC, naming every class:")
    auc = build_frame(lambda baseline: f"{baseline.scores.auc.value:.4f}")
    print_table(auc.assign(paper=pd.Series(PUBLISHED_AUC).map("{:.4f}".format)).fillna("-"))
    print("\nZFP:")
    print_table(build_frame(lambda baseline: f"{baseline.scores.zfp.value:.3f}"))
    print("\nTests in the rules:")
    print_table(
        build_frame(
            lambda baseline: baseline.predicate_count and f"{baseline.predicate_count:,}"
        ).dropna()
    )


def print_unseen_fault_results(problems, metric_name):
    """Print the ranks of `problems`, which has a row for each fault, indexed by data set."""
    # Rounding makes equal scores tie, regardless of their summation order.
    ranks, statistic, p_value = run_friedman_test(problems.round(9))
    best_index = int(ranks.argmin())
    problem_count = len(problems)
    print(f"\n{metric_name} on a fault never seen, over {problem_count} problems.")
    print(f"Friedman's statistic is {statistic:.1f}, p = {p_value:.1g}.")
    means = problems.groupby(level=0, sort=False).mean().T.assign(all=problems.mean())
    table = means.map("{:.3f}".format).assign(rank=[f"{rank:.2f}" for rank in ranks])
    p_values_by_procedure = {
        "Finner p": compute_finner_p_values(ranks, problem_count, best_index),
        "Shaffer p": compute_shaffer_p_values(ranks, problem_count),
    }
    for procedure, adjusted in p_values_by_procedure.items():
        p_values_against_best = {
            sum(pair) - best_index: p_value
            for pair, p_value in adjusted.items()
            if best_index in pair
        }
        table[procedure] = [
            format_p_value(p_values_against_best.get(index)) for index in range(len(ranks))
        ]
    print_table(table.iloc[ranks.argsort(kind="stable")])


def format_p_value(p_value):
    if p_value is None:
        return "-"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def main(names):
    experiments = {name: load_experiment(name) for name in names or DATASETS}
    multiclass_results = {}
    problems = []
    sources = []
    for name, (evaluation_set, folds, options) in experiments.items():
        print(f"{name} ...", file=sys.stderr)
        multiclass_results[name] = score_classifiers(evaluation_set, folds, options)
        if len(evaluation_set.fault_classes) > 1:
            problems += iter_unseen_fault_metrics(evaluation_set, folds[0], options)
            sources += [name] * len(evaluation_set.fault_classes)
    print_multiclass_results(multiclass_results)
    for index, metric_name in enumerate(("AUC", "ZFP") if problems else ()):
        rows = [{name: pair[index] for name, pair in problem.items()} for problem in problems]
        print_unseen_fault_results(pd.DataFrame(rows, index=sources), metric_name)
    print(f"\nCPU time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
