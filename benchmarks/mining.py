"""Cross-validates the miner against a balanced forest, a tree of its size and our PBC4cip."""

import sys
import warnings
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from benchmarks import markdown
from benchmarks.markdown import print_header
from patterncc import PatternClassifier
from patterncc.api.compiling import compile_program
from patterncc.api.mining import mine
from patterncc.api.predicting import predict
from patterncc.api.simulating import simulate
from patterncc.api.starting import init_plant
from patterncc.api.verifying import verify_program
from patterncc.data.tables.reader import read_table
from patterncc.data.tables.sensor_columns import to_cycles
from tests.outside_data import get_outside_data_path

SEEDS = (0, 1, 2)
# The defaults were chosen on these, and on keel_yeast4. Each has its targets, by budget.
TUNED_TASKS = {
    "valve": ("cycles/hydraulic_valve.csv.gz", {10: 99.5}),
    "wafer": ("cycles/wafer.csv.gz", {10: 98.5}),
    "pump": ("cycles/hydraulic_pump.csv.gz", {50: 96, 100: 97.3}),
    "accumulator": ("cycles/hydraulic_accumulator.csv.gz", {50: 95, 100: 96.5}),
    "accumulator by run": ("cycles/hydraulic_accumulator.csv.gz", {100: 89.5}),
    "steel_plates": ("tables/steel_plates.csv.gz", {100: 82}),
    "ai4i": ("tables/ai4i.csv.gz", {100: 90}),
}
UNTUNED_TASKS = {
    "robot_lp5": "cycles/robot_lp5.csv.gz",
    "abalone9_18": "tables/keel_abalone9_18.csv.gz",
    "glass2": "tables/keel_glass2.csv.gz",
    "credit-g": "tables/credit-g.arff",
    "labor": "tables/labor.arff",
    "vote": "tables/vote.arff",
}
SKLEARN_DATASETS = ("breast_cancer", "digits", "iris", "wine")
CONDITION_COLUMNS = ["cooler", "valve", "pump", "accumulator"]


def read_labels(table, column):
    """Return numbered classes as integers, since a balanced forest rejects them as text."""
    texts = table.get_texts(column)
    return texts.astype(int) if all(map(str.isdigit, texts)) else texts


def load_dataset(name):
    table = read_table(get_outside_data_path(f"data/{name}"))
    return table.frame.iloc[:, :-1], read_labels(table, table.column_names[-1])


def build_baseline_features(X):
    """Return every sample, the paper's deltas, and a one-hot column for each nominal value."""
    rows = []
    for series in to_cycles(X).series:
        codes = np.arange(1, len(series.nominal_values) + 1)[:, None]
        readings = series.readings
        if series.nominal_values:
            rows.append(readings == codes)
        else:
            rows += [readings, np.diff(readings, axis=0)]
    return np.vstack(rows).T


def create_random_forest():
    return RandomForestClassifier(100, class_weight="balanced", random_state=0)


def create_decision_tree(predicate_count):
    return DecisionTreeClassifier(
        max_leaf_nodes=predicate_count + 1, class_weight="balanced", random_state=0
    )


def count_predicates(model):
    if isinstance(model, PatternClassifier):
        return model.rules_.test_count
    return sum(estimator.get_n_leaves() - 1 for estimator in getattr(model, "estimators_", [model]))


def cross_validate(model, X, y, groups=None, seeds=SEEDS):
    """Return the balanced accuracy in percent, and the mean number of tests."""
    X = X if isinstance(model, PatternClassifier) else pd.DataFrame(build_baseline_features(X))
    scores, predicate_counts = [], []
    for seed in seeds:
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        predicted = y.copy()
        for train, test in splitter(5, shuffle=True, random_state=seed).split(X, y, groups):
            predicted[test] = model.fit(X.iloc[train], y[train]).predict(X.iloc[test])
            predicate_counts.append(count_predicates(model))
        scores.append(100 * balanced_accuracy_score(y, predicted))
    return np.mean(scores), np.mean(predicate_counts)


def print_result_row(*cells):
    markdown.print_row(*map(format_cell, cells))


def format_cell(cell):
    """Format a result of `cross_validate`. Other cells are unchanged."""
    if not isinstance(cell, tuple):
        return cell
    accuracy, predicate_count = cell
    return f"{accuracy:.1f} ({predicate_count:,.0f})"


def run_tuned_benchmark():
    print_header("Task", "Budget", "Target", "patterncc", "Tree", "Balanced forest", "Our PBC4cip")
    runs = read_table(get_outside_data_path("data/cycles/hydraulic_labels.csv.gz")).frame["run"]
    for task, (name, targets) in TUNED_TASKS.items():
        data = (*load_dataset(name), runs if task.endswith("by run") else None)
        large_models = [create_random_forest(), PatternClassifier(method="pbc4cip", random_state=0)]
        baseline_scores = [cross_validate(model, *data) for model in large_models]
        for budget, target in targets.items():
            miner_score = cross_validate(PatternClassifier(budget, random_state=0), *data)
            print_result_row(
                task,
                budget,
                target,
                miner_score,
                cross_validate(create_decision_tree(budget), *data),
                *baseline_scores,
            )


def run_untuned_benchmark():
    datasets_by_task = {task: load_dataset(name) for task, name in UNTUNED_TASKS.items()}
    other_table = read_table(get_outside_data_path("data/cycles/hydraulic_other_sensors.csv.gz"))
    for condition in ("cooler", "accumulator"):
        datasets_by_task[f"{condition}, other sensors"] = (
            other_table.frame.drop(columns=CONDITION_COLUMNS),
            read_labels(other_table, condition),
        )
    for name in SKLEARN_DATASETS:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        datasets_by_task[name] = X, y.to_numpy()
    print_header("Not tuned to", "patterncc", "Tree", "Balanced forest")
    scores = []
    for task, data in datasets_by_task.items():
        models = (
            PatternClassifier(random_state=0),
            create_decision_tree(100),
            create_random_forest(),
        )
        scores.append([cross_validate(model, *data) for model in models])
        print_result_row(task, *scores[-1])
    print_result_row("mean", *map(tuple, np.mean(scores, axis=0)))


def run_plc_benchmark():
    print_header(
        "Task", "Held out", "K120S steps", "Verified", "Verdicts that equal the estimator's"
    )
    for task in ("valve", "pump", "accumulator"):
        file_name = TUNED_TASKS[task][0]
        data = get_outside_data_path(f"data/{file_name}")
        X, y = load_dataset(file_name)
        plant = init_plant(data).plant
        model = PatternClassifier(plant=plant, random_state=0)
        rules = mine(data, plant=plant, trial=False).rules
        build = compile_program(rules, plant, "k120s")
        with TemporaryDirectory() as build_directory:
            build.save(build_directory)
            verification = verify_program(rules, plant, build_directory, data=data, proof=False)
        is_equal = predict(rules, data, plant)["verdict"] == model.fit(X, y).predict(X).astype(str)
        score = cross_validate(model, X, y, seeds=SEEDS[:1])
        verified = f"{verification.data_cycles if verification.passed else 0:,} cycles"
        print_result_row(
            task, score, f"{build.steps:,}", verified, f"{is_equal.sum():,} of {len(y):,}"
        )


def run_false_alarm_benchmark():
    print_header("Method", "Asked", "False alarms on new runs", "Highest", "Faults caught")
    later_cycles = simulate(cycles=1600, runs=40, seed=100)
    is_normal = later_cycles.pop("label") == "normal"
    for method in ("compact", "one-class"):
        rates = []
        for seed in range(8):
            cycles = simulate(cycles=640, runs=8, seed=seed)
            mined = mine(cycles, method=method, budget=40, false_alarms=0.01, trial=False)
            is_alarm = predict(mined.rules, later_cycles)["verdict"] != "normal"
            rates.append([is_alarm[is_normal].mean(), is_alarm[~is_normal].mean()])
        false_alarm_rates, detection_rates = np.transpose(rates)
        print_result_row(
            method,
            "1%",
            *(
                f"{rate:.1%}"
                for rate in (
                    false_alarm_rates.mean(),
                    false_alarm_rates.max(),
                    detection_rates.mean(),
                )
            ),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    benchmarks_by_name = {
        "tuned": run_tuned_benchmark,
        "untuned": run_untuned_benchmark,
        "on_a_plc": run_plc_benchmark,
        "false_alarms": run_false_alarm_benchmark,
    }
    for benchmark_name, run_benchmark in benchmarks_by_name.items():
        if benchmark_name in sys.argv or len(sys.argv) == 1:
            run_benchmark()
