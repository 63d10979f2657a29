"""Times the miner against a forest, and our PBC4cip against the PyPI package.

That package is GPL, so it runs in a separate environment: pass the path of its Python.
"""

import json
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.markdown import print_header, print_row
from benchmarks.mining import (
    TUNED_TASKS,
    build_baseline_features,
    create_random_forest,
    load_dataset,
)
from patterncc import PatternClassifier

PACKAGE_SCRIPT = """
import json, sys, time, numpy, pandas
numpy.object = object  # the package predates its removal
from PBC4cip import PBC4cip
train, test = (pandas.read_csv(path, dtype={"label": object}) for path in sys.argv[1:3])
# Its Hellinger distance reads only two classes, so with more it gets its default, information gain.
split = "hellinger" if train["label"].nunique() == 2 else "quinlan gain"
model = PBC4cip(tree_count=int(sys.argv[3]), distribution_evaluator=split)
start_time = time.process_time()
model.fit(train.drop(columns="label"), train[["label"]])
seconds = time.process_time() - start_time
predicted = [model.dataset.Class[1][k] for k in model.predict(test.drop(columns="label"))]
print(json.dumps([seconds, predicted]))
"""


def measure_fit_seconds(model, X, y):
    start_time = time.process_time()
    model.fit(X, y)
    return time.process_time() - start_time


def compare_with_forest():
    print_header("Task", "patterncc, s", "Forest, s", "Ratio", "Forest with deltas, s", "Ratio")
    for task in ("valve", "pump", "accumulator"):
        X, y = load_dataset(TUNED_TASKS[task][0])
        fits = (
            (PatternClassifier(random_state=0), X),
            (create_random_forest(), X),
            (create_random_forest(), build_baseline_features(X)),
        )
        repetitions = [
            [measure_fit_seconds(model, data, y) for model, data in fits] for _ in range(3)
        ]
        miner_seconds, *forest_timings = np.median(repetitions, axis=0)
        cells = [miner_seconds]
        for forest_seconds in forest_timings:
            cells += [forest_seconds, miner_seconds / forest_seconds]
        print_row(task, *(f"{cell:.2f}" for cell in cells))


def measure_resampled_fit(count):
    """Return the seconds and peak megabytes for `count` resampled, noisy accumulator cycles."""
    X, y = load_dataset(TUNED_TASKS["accumulator"][0])
    PatternClassifier(5).fit(X, y)  # loads the kernels
    rng = np.random.default_rng(0)
    rows = rng.integers(len(y), size=count)
    X = (X.iloc[rows] + rng.normal(0, 0.02, (count, X.shape[1]))).round(3)
    seconds = measure_fit_seconds(PatternClassifier(random_state=0), X, y[rows])
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_scaling():
    print_header("Cycles", "Seconds", "Peak MB")
    for count in (2000, 20_000):
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            seconds, peak_megabytes = executor.submit(measure_resampled_fit, count).result()
        print_row(f"{count:,}", f"{seconds:.1f}", f"{peak_megabytes:.0f}")


def fit_with_package(python, X, y, train, test, tree_count):
    frame = pd.DataFrame(build_baseline_features(X)).add_prefix("f").assign(label=y)
    with TemporaryDirectory() as data_directory:
        paths = [Path(data_directory, name) for name in ("train.csv", "test.csv")]
        for path, rows in zip(paths, (train, test), strict=True):
            frame.iloc[rows].to_csv(path, index=False)
        command = [python, "-c", PACKAGE_SCRIPT, *paths, str(tree_count)]
        stdout = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return json.loads(stdout.splitlines()[-1])


def compare_with_package(python):
    print_header(
        "Task", "Trees x folds", "Package, s a tree", "Ours, ms a tree", "Ratio", "Accuracies"
    )
    for task, tree_count, fold_count in (("accumulator", 1, 1), ("wafer", 5, 5)):
        X, y = load_dataset(TUNED_TASKS[task][0])
        splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))[:fold_count]
        measurements = []
        for train, test in splits:
            package_seconds, package_predictions = fit_with_package(
                python, X, y, train, test, tree_count
            )
            model = PatternClassifier(method="pbc4cip", trees=tree_count, random_state=0)
            model.fit(X.iloc[train], y[train])
            full_model = PatternClassifier(method="pbc4cip", random_state=0)
            miner_seconds = (
                measure_fit_seconds(full_model, X.iloc[train], y[train]) / full_model.trees
            )
            predictions = (
                np.array(package_predictions).astype(y.dtype),
                model.predict(X.iloc[test]),
            )
            scores = [
                100 * balanced_accuracy_score(y[test], predicted) for predicted in predictions
            ]
            measurements.append([package_seconds / tree_count, miner_seconds, *scores])
        package_seconds, miner_seconds, *scores = np.mean(measurements, axis=0)
        times = (
            f"{package_seconds:.1f}",
            f"{miner_seconds * 1000:.1f}",
            f"{package_seconds / miner_seconds:,.0f}",
        )
        print_row(
            task,
            f"{tree_count} x {fold_count}",
            *times,
            "package {:.1f}, ours {:.1f}".format(*scores),
        )


if __name__ == "__main__":
    measure_scaling()
    compare_with_forest()
    for package_python in sys.argv[1:2]:
        compare_with_package(package_python)
