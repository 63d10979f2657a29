"""PatternClassifier and the mining methods."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from patterncc import PatternClassifier

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:patterncc")


def fit_classifier(frame, **options):
    X = frame.drop(columns="label")
    return PatternClassifier(random_state=0, **options).fit(X, frame.label), X


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("options", [{"budget": 8}, {"method": "pbc4cip", "trees": 3}])
def test_the_classifier_passes_the_estimator_checks_of_scikit_learn(options):
    check_estimator(PatternClassifier(**options))


@pytest.mark.parametrize("method", ["compact", "pbc4cip", "hedex"])
def test_the_classifier_works_in_a_pipeline_under_cross_validation(make_cycles, method):
    frame = make_cycles(noise=0.05)
    model = PatternClassifier(method=method, trees=10, random_state=0)
    pipeline = make_pipeline(StandardScaler(), model)
    assert cross_val_score(pipeline, frame.iloc[:, :-1], frame.label, cv=2).min() > 0.95


@pytest.mark.parametrize("with_plant", [False, True])
def test_the_saved_rules_give_the_estimators_verdicts(
    make_cycles, plant_path, rules_path, predict_verdicts, with_plant
):
    model, _ = fit_classifier(make_cycles(noise=0.3), plant=plant_path if with_plant else None)
    model.rules_.save(rules_path)
    new_cycles = make_cycles(1000, seed=1, noise=0.3).drop(columns="label")
    command_verdicts = predict_verdicts(
        rules_path, new_cycles, *(["--plant", plant_path] if with_plant else [])
    )
    assert (command_verdicts == model.predict(new_cycles)).all()
    assert (
        command_verdicts == model.classes_[model.predict_proba(new_cycles).argmax(axis=1)]
    ).all()


def test_a_threshold_is_a_short_number_in_the_middle_of_the_gap():
    level = np.concatenate([np.linspace(0, 1.13, 170), np.linspace(4.91, 9, 130)]).round(2)
    model, _ = fit_classifier(pd.DataFrame({"level": level, "label": level > 2}))
    assert [predicate.threshold for predicate in model.rules_.iterate_predicates()] == [3]
    assert model.predict(pd.DataFrame({"level": [2.9, 3.1]})).tolist() == [False, True]


def test_a_difference_is_selected_if_no_single_sample_separates_the_classes(make_cycles):
    frame = make_cycles(classes=("normal", "leak"))
    frame.iloc[:, :12] += np.random.default_rng(0).normal(0, 5, (len(frame), 1)).round(3)
    model, X = fit_classifier(frame, budget=1)
    assert model.score(X, frame.label) == 1


def test_random_labels_give_almost_no_rules(make_cycles):
    model, _ = fit_classifier(make_cycles(1000, classes=("a", "b")))
    assert model.rules_.test_count <= 15


def test_no_duplicate_rule_is_mined():
    level = np.arange(60.0)
    model, _ = fit_classifier(pd.DataFrame({"level": level, "label": level > 30}))
    assert model.rules_.test_count == 1


def test_an_invalid_value_code_does_not_reduce_the_resolution_of_a_sensor():
    frame = pd.DataFrame({"level": [-3e38, 3e38, *[0.11, 0.12] * 30], "label": [0, 1] * 31})
    model, X = fit_classifier(frame)
    assert model.score(X, frame.label) == 1


def test_support_and_purity_are_the_fractions_that_the_rule_matches():
    frame = pd.DataFrame({"x": [0] * 100 + [1] * 50, "label": [*"a" * 90, *"b" * 55, *"a" * 5]})
    rule = fit_classifier(frame)[0].rules_.rules[0]
    expected = {"a": (90 / 95, 90 / 100), "b": (45 / 55, 45 / 50)}
    assert (rule.support, rule.purity) == expected[rule.votes[0].label]


@pytest.mark.parametrize(
    ("method", "min_accuracy"), [("compact", 1), ("pbc4cip", 0.8), ("hedex", 0.9)]
)
def test_a_rare_class_is_learned_despite_nominal_columns_blanks_and_duplicates(
    method, min_accuracy
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice(["a", "b", "7", None], 600), "empty": np.nan})
    frame["wear"] = np.where(rng.random(600) < 0.1, np.nan, rng.integers(20, size=600))
    frame["label"] = ((frame.kind == "7") & (frame.wear >= 17)).astype(int)
    model, X = fit_classifier(pd.concat([frame, frame]), method=method, trees=20)
    is_complete = X.kind.notna() & X.wear.notna()
    assert frame.label.mean() <= 0.05
    assert (
        balanced_accuracy_score(np.tile(frame.label, 2)[is_complete], model.predict(X[is_complete]))
        >= min_accuracy
    )
    assert model.predict(pd.DataFrame({"kind": ["7"], "empty": [0], "wear": [19]})) == [1]


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_the_false_alarm_rate_on_new_cycles_is_near_the_requested_rate(make_cycles, rate):
    model, _ = fit_classifier(make_cycles(1500, noise=0.45), false_alarms=rate, budget=15)
    normal_cycles = make_cycles(4000, seed=1, noise=0.45, classes=["normal"]).drop(columns="label")
    assert rate / 4 < (model.predict(normal_cycles) != "normal").mean() < rate * 1.2 + 0.01


def test_pbc4cip_splits_by_hellinger_distance_and_votes_by_support():
    # By hand: x <= 2.5 has a squared distance of 1.0, against 0.85 for x <= 1.5.
    frame = pd.DataFrame({"x": [1] * 4 + [2] * 3 + [3] * 6, "label": [*"aaaa", *"aab", *"b" * 6]})
    frame.loc[13] = [2, "b"]
    rules = fit_classifier(frame, method="pbc4cip", trees=1)[0].rules_.rules
    votes = {" AND ".join(map(str, rule.predicates)): dict(rule.votes) for rule in rules}
    assert set(votes) == {"x > 2.5", "x <= 2.5 AND x > 1.5", "x <= 1.5"}
    unit = votes["x <= 1.5"]["a"] / (Fraction(4, 6) * Fraction(8, 14))
    assert votes["x > 2.5"] == {"b": pytest.approx(unit * 6 / 8 * 6 / 14, abs=1)}


def test_the_papers_filters_drop_special_cases_and_still_cover_every_cycle(make_cycles):
    frame = make_cycles(noise=0.12)[["Ps5", "Ps7", "Pv10", "Pv12", "label"]]
    pattern_counts = []
    for pattern_filter in ("none", "general", "cover"):
        model, X = fit_classifier(frame, method="pbc4cip", trees=10, filter=pattern_filter)
        patterns = [set(rule.predicates) for rule in model.rules_.rules]
        has_special_case = any(first < second for first in patterns for second in patterns)
        assert pattern_filter == "none" or not has_special_case
        assert model.score(X, frame.label) > 0.95
        pattern_counts.append(len(patterns))
    assert pattern_counts[0] > pattern_counts[1] > pattern_counts[2]


def test_fifty_predicates_classify_the_condition_of_a_real_pump(shared):
    frame = pd.read_csv(shared / "data/cycles/hydraulic_pump.csv.gz")
    train_rows, test_rows = next(
        StratifiedKFold(5, shuffle=True, random_state=0).split(frame, frame.label)
    )
    model, _ = fit_classifier(frame.iloc[train_rows], budget=50)
    assert model.score(frame.iloc[test_rows, :-1], frame.label[test_rows]) > 0.95
