"""Mined rules predict every class that the data separates, or a note reports the class."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from patterncc import PatternClassifier
from patterncc.api.mining import mine, shrink
from patterncc.api.predicting import predict

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "results" / "mine-rare-class-never-named"


def make_rare_class_table(seed):
    """Return a table where each fault shifts a different sensor, and the last faults are rare."""
    rng = np.random.default_rng(seed)
    class_sizes = [rng.integers(15, 200), rng.integers(8, 60)]
    class_sizes += [*rng.integers(1, 8, rng.integers(1, 4))]
    codes = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    readings = rng.uniform(0, 1, (len(codes), len(class_sizes) + rng.integers(0, 6)))
    for code in range(1, len(class_sizes)):
        readings[codes == code, code] += rng.choice([-1, 1]) * rng.uniform(1.02, 3)
    frame = pd.DataFrame(readings.round(3)).rename(columns=lambda index: "abcdefghijkl"[index])
    return frame.assign(label=[f"fault {code}" if code else "normal" for code in codes])


def find_unpredicted_classes(rules, frame):
    is_correct = predict(rules, frame)["verdict"] == frame.label
    return set(frame.label) - set(frame.label[is_correct])


@pytest.mark.parametrize("options", [[], ["--budget", 2], ["--method", "hedex", "--budget", 3]])
def test_a_rare_class_with_a_perfect_rule_is_predicted(cli, rules_path, predict_verdicts, options):
    assert (
        cli("mine", CASE_DIRECTORY / "cycles.csv", "-o", rules_path, "--json", *options).json[
            "accuracy"
        ]
        == 1
    )
    frame = pd.read_csv(CASE_DIRECTORY / "cycles.csv")
    assert (predict_verdicts(rules_path, frame) == frame.label).all()


@pytest.mark.parametrize("seed", range(6))
def test_separable_rare_classes_are_predicted_by_every_method(seed):
    frame = make_rare_class_table(seed)
    min_budget = frame.label.nunique() - 1
    for options in (
        {},
        {"budget": min_budget},
        {"method": "pbc4cip", "trees": 3, "filter": "cover"},
        {"method": "hedex", "trees": 3, "budget": min_budget + 2},
        {"unknown": True, "budget": 30} if seed % 2 else {"false_alarms": 0.05, "budget": 8},
    ):
        rules = mine(frame, trial=False, **options).rules
        assert not find_unpredicted_classes(rules, frame), options
        assert rules.test_count <= options.get("budget", 1000)
    model = mine(frame, trial=False, method="pbc4cip", trees=5).rules
    assert not find_unpredicted_classes(shrink(model, frame, budget=min_budget).mined.rules, frame)


def test_a_class_that_no_reading_separates_is_reported(cli, save_table, rules_path):
    frame = pd.DataFrame({"Ps": [0.2] * 43 + [0.1] * 20})
    frame["label"] = ["normal"] * 40 + ["blocked"] * 3 + ["leak"] * 20
    expected_note = 'never name the class "blocked": no rule was found'
    assert expected_note in cli("mine", save_table(frame), "-o", rules_path).stderr
    assert expected_note in rules_path.read_text()
    assert expected_note in PatternClassifier().fit(frame[["Ps"]], frame.label).notes_[0]


def test_a_budget_too_small_for_every_class_is_reported(cli, rules_path):
    message = cli("mine", CASE_DIRECTORY / "cycles.csv", "-o", rules_path, "--budget", 1).stderr
    assert "never name the class" in message and "Raise the budget" in message
