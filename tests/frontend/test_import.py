"""Compares imported rules with the predictions of the tools that printed the models."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

from patterncc.api.importing import import_model
from patterncc.api.inputs import load_cycles, load_rules
from patterncc.frontend.rules.parser import parse_rules, read_rules
from patterncc.ir.interpreter import evaluate_predicates, evaluate_rules
from patterncc.support.diagnostics import InputError

PRINTED_MODELS = {
    "jrip": "JRIP rules:\n=====\n\n(flow <= 10) and (mode = <1 and up) => y=bad (9.0/0.0)\n"
    " => y=good (25.0/0.0)\n\nNumber of Rules : 2\n",
    "part": "PART decision list\n-----\n\nflow <= 10 AND\nmode = <1 and up: bad (9.5/1.0)\n\n"
    ": good (25.0)\n\nNumber of Rules  : \t2\n",
    "j48": "J48 pruned tree\n-----\n\nflow <= 10\n|   mode = <1 and up: bad (9.0)\n"
    "|   mode = off: good (0.0)\nflow > 10: good (25.0/1.0)\n\nNumber of Leaves  : \t3\n",
    "pbc4cip": "flow <= 10.000 AND mode = <1 and up\n"
    "bad count: 9.0 support: 100.0%  good count: 0 support: 0.0% \nflow > 10.000\n"
    "bad count: 0 support: 0.0%  good count: 20.0 support: 80.0% \n",
    "tostring": "Pattern,bad Count,bad Support,good Count,good Support\n"
    "flow <= 10.000 AND mode = <1 and up,9.0,1.0,0.0,0.0\nflow > 10.000,0.0,0.0,20.0,0.8\n",
}
EXPORT_TEXT_TREE = "|--- a <= 1.50\n|   |--- class: x\n|--- a >  1.50\n|   |--- class: y\n"


def predict_verdicts(rules, data):
    cycles = load_cycles(data)
    return evaluate_rules(load_rules(rules, cycles=cycles), cycles).verdict_names


def sum_weights_by_class(rules):
    totals = Counter()
    for label, weight in (vote for rule in rules.rules for vote in rule.votes):
        assert weight > 0 and weight.denominator == 1
        totals[label] += weight
    return totals


@pytest.fixture
def import_text(tmp_path):
    def write_and_import(text, data=None):
        (tmp_path / "model.txt").write_text(text, encoding="utf-8")
        return import_model(tmp_path / "model.txt", data)

    return write_and_import


@pytest.fixture(scope="module")
def dataset():
    """Return training rows, their classes, and rows on a finer grid that has every midpoint."""
    rng = np.random.default_rng(0)
    columns = ["Ps1", "Ps2", "Ps3", "air temp"]
    train = pd.DataFrame(rng.integers(0, 300, (300, 4)) / 1000, columns=columns)
    score = train["Ps1"] + train["Ps3"] - train["air temp"] + rng.normal(0, 0.05, 300)
    labels = np.array(["low", "ok", "too high"])[np.digitize(score, [0.1, 0.25])]
    return train, labels, pd.DataFrame(rng.integers(0, 600, (5000, 4)) / 2000, columns=columns)


@pytest.mark.parametrize("tool", PRINTED_MODELS)
def test_each_format_is_recognised_and_gives_the_expected_verdicts(import_text, tool):
    rows = pd.DataFrame({"flow": [10, 10, 11], "mode": ["<1 and up", "off", "<1 and up"]})
    assert predict_verdicts(import_text(PRINTED_MODELS[tool]).rules, rows) == [
        "bad",
        "good",
        "good",
    ]


@pytest.mark.parametrize("tool", ["jrip", "part", "j48"])
def test_wekas_rules_are_read_without_their_report_and_with_decimal_commas(import_text, tool):
    rules_only = "\n".join(PRINTED_MODELS[tool].split("\n")[2:-2]).replace("10", "10,0")
    assert import_text(rules_only).rules == import_text(PRINTED_MODELS[tool]).rules


def test_pbc4cips_table_is_read_as_a_spreadsheet_saves_it(import_text):
    spreadsheet_text = (
        "My patterns\nbad COUNT;good Count;note;PATTERN;good Support;bad Support\n"
        "9;0;new;flow <= 10.000 AND mode = <1 and up;0;1\n;;;;;\n0;20;;flow > 10.000;0,8;0\n"
    )
    assert import_text(spreadsheet_text).rules == import_text(PRINTED_MODELS["tostring"]).rules


def test_numbered_columns_that_cannot_be_one_series_are_separate_sensors(import_text):
    result = import_text(
        "(A1 = b) and (A2 <= 3) and (x0 >= 1) and (x1 >= 2) => y=p (1.0)\n => y=q (1.0)"
    )
    assert result.rules.sensors == ("A1", "A", "x0", "x1")
    rows = pd.DataFrame({"A1": ["b", "c"], "A2": [3, 3], "x0": [1, 1], "x1": [2, 2], "x2": [0, 0]})
    assert predict_verdicts(result.rules, rows) == ["p", "q"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\0\1\2\3", "not a text file"),
        ("a,b\n1,2\n", "no model was recognised"),
        (
            EXPORT_TEXT_TREE.replace("class: y", "truncated branch of depth 2"),
            "max_depth=tree.get_depth()",
        ),
        (EXPORT_TEXT_TREE.replace("class: y", "value: [1.5]"), "regression"),
        (EXPORT_TEXT_TREE[:33], "other half"),
        (EXPORT_TEXT_TREE + EXPORT_TEXT_TREE, "other half"),
        (EXPORT_TEXT_TREE[:48], "broken"),
        (EXPORT_TEXT_TREE.replace("1.50", "1e99999999"), "too large"),
        ("0.0000 * a + 0.0111 * b > -0.3123[0.10 0.00]", "univariate"),
        ("a > 47.65[0.28 0.03]", "--data"),
        ("a > 47.65[0.28 0.03]\nNum patterns: 2]", "2 patterns were mined"),
        (PRINTED_MODELS["jrip"].partition(" => y=good")[0], "default rule"),
        (PRINTED_MODELS["jrip"].replace(": 2", ": 3"), "counted 3"),
        (PRINTED_MODELS["jrip"] + PRINTED_MODELS["j48"], "more than one model"),
        (PRINTED_MODELS["jrip"].replace("flow", "Mode"), "same reading"),
        (PRINTED_MODELS["part"].partition("mode")[0] + "Number of Rules : 1", "no rules follow"),
        (PRINTED_MODELS["j48"].partition("flow > 10")[0], "other half"),
        (PRINTED_MODELS["pbc4cip"] + "flow > 3\n", "followed by a count"),
        (PRINTED_MODELS["tostring"].replace("20.0", "nan"), "not a number"),
    ],
)
def test_an_incomplete_model_is_refused_and_the_output_is_unchanged(cli, tmp_path, text, message):
    (tmp_path / "model.txt").write_text(text)
    (tmp_path / "out.rules").write_text("earlier")
    outcome = cli("import", tmp_path / "model.txt", "-o", tmp_path / "out.rules")
    assert (outcome.status, message in outcome.stderr) == (2, True), outcome.stderr
    assert (tmp_path / "out.rules").read_text() == "earlier"


@st.composite
def generate_mutated_model(draw):
    text = draw(st.sampled_from([*PRINTED_MODELS.values(), EXPORT_TEXT_TREE]))
    start = draw(st.integers(0, len(text)))
    inserted_text = draw(st.text('\n |:=<(),."09-', max_size=3))
    end = start + draw(st.integers(0, 30))
    return text[:start] + inserted_text + text[end:]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=generate_mutated_model())
@example(text=EXPORT_TEXT_TREE)  # guarantees that the assertion runs
def test_a_mutated_model_is_refused_or_gives_rules_that_round_trip(import_text, text):
    try:
        rules = import_text(text).rules
    except InputError:
        return
    assert parse_rules(rules.format_source()) == rules


def test_a_tree_printed_with_all_digits_matches_the_estimator(import_text, dataset):
    train, labels, rows = dataset
    tree = DecisionTreeClassifier(random_state=0).fit(train, labels)
    text = export_text(tree, feature_names=list(train), max_depth=99, decimals=10)
    assert predict_verdicts(import_text(text).rules, rows) == tree.predict(rows).tolist()


def test_training_data_recovers_the_thresholds_and_names_of_a_printed_tree(import_text, dataset):
    train, labels, rows = dataset
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(train, labels)
    named_text = export_text(tree, feature_names=list(train))
    assert predict_verdicts(import_text(named_text).rules, rows) != tree.predict(rows).tolist()
    recovered = import_text(export_text(tree), train.assign(label=labels))
    assert predict_verdicts(recovered.rules, rows) == tree.predict(rows).tolist()
    assert recovered.recovered_count and not recovered.notes


def test_data_other_than_the_training_data_changes_no_threshold(import_text, dataset):
    train, labels, _ = dataset
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(train, labels)
    text = export_text(tree, feature_names=list(train), show_weights=True)
    other = import_text(text, train.assign(label=labels)[:200])
    assert other.rules.rules == import_text(text).rules.rules
    assert "not what the model learned from" in other.notes[0]


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=5, class_weight="balanced", random_state=0),
        RandomForestClassifier(8, random_state=0),
        ExtraTreesClassifier(4, random_state=0),
    ],
)
def test_an_imported_estimator_matches_its_predictions_on_the_thresholds(dataset, estimator):
    train, labels, rows = dataset
    rules = import_model(estimator.fit(train, labels)).rules
    thresholds = np.array([float(predicate.threshold) for predicate in rules.iterate_predicates()])
    boundary_values = np.concatenate(
        [thresholds, np.nextafter(thresholds, 1), np.nextafter(thresholds, 0)]
    )
    boundary_rows = pd.DataFrame(
        np.random.default_rng(1).choice(boundary_values, (3000, 4)), columns=train.columns
    )
    rows = pd.concat([rows, boundary_rows])
    assert predict_verdicts(rules, rows) == estimator.predict(rows).tolist()


def test_a_forest_of_mixed_leaves_fits_16_bits_and_differs_only_in_near_ties(dataset):
    train, labels, rows = dataset
    forest = RandomForestClassifier(30, max_depth=4, random_state=0).fit(train.to_numpy(), labels)
    result = import_model(forest, feature_names=list(train))
    assert 30_000 < max(sum_weights_by_class(result.rules).values()) <= 32767
    probabilities = np.sort(forest.predict_proba(rows.to_numpy()))
    is_mismatch = np.array(predict_verdicts(result.rules, rows)) != forest.predict(rows.to_numpy())
    assert (probabilities[is_mismatch, -1] - probabilities[is_mismatch, -2] < 0.005).all()
    assert "near tie" in result.notes[0]


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), DecisionTreeRegressor(), {}])
def test_other_objects_are_refused(estimator):
    with pytest.raises(InputError, match="not fitted|cannot be imported"):
        import_model(estimator)


def count_mismatches(shared, model, with_data):
    """Return the number of judged test rows whose verdict differs from the tool's prediction."""
    path = shared / "patterns" / model
    data_directory = shared / "patterns" / "data"
    name = path.name.split(".")[0].split("-")[0]
    rules = import_model(path, data_directory / f"{name}-train.csv" if with_data else None).rules
    actual = np.array(predict_verdicts(rules, data_directory / f"{name}-test.csv"))
    expected = pd.read_csv(path.parent / f"{name}.pred.csv")["predicted"].to_numpy()
    is_evaluated = actual != "not judged"
    assert is_evaluated.all() or name == "labor"
    assert max(sum_weights_by_class(rules).values()) <= 32767
    return (actual != expected)[is_evaluated].sum()


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        *(
            f"weka-{tool}/{name}.txt"
            for tool in ("jrip", "part", "j48")
            for name in ("accumulator", "wafer", "credit", "labor")
        ),
        *(
            f"sklearn/{name}-{variant}.txt"
            for name in ("accumulator", "wafer")
            for variant in ("full", "weights")
        ),
        *(
            f"pbc4cip-python/{name}.{suffix}"
            for name in ("credit", "wafer")
            for suffix in ("txt", "tostring.csv")
        ),
    ],
)
def test_real_output_matches_the_tools_predictions(shared, model, with_data):
    assert count_mismatches(shared, model, with_data) == 0


@pytest.mark.parametrize(
    ("model", "max_mismatches"),
    [
        ("pbc4cip-python/accumulator.txt", 2),
        ("pbc4cip-python/accumulator.tostring.csv", 2),
        ("sklearn/wafer.txt", 1),
    ],
)
def test_training_data_removes_every_mismatch_caused_by_rounding(shared, model, max_mismatches):
    assert count_mismatches(shared, model, with_data=False) <= max_mismatches
    assert count_mismatches(shared, model, with_data=True) == 0


def test_votes_are_proportional_to_pbc4cips_scores(shared, cli, tmp_path):
    directory = shared / "patterns" / "pbc4cip-python"
    outcome = cli("import", directory / "credit.txt", "-o", tmp_path / "out.rules", "--json")
    assert (outcome.json["rules"], outcome.json["classes"]) == (539, ["bad", "good"])
    cycles = load_cycles(shared / "patterns" / "data" / "credit-test.csv")
    rules = read_rules(tmp_path / "out.rules", cycles=cycles)
    totals = evaluate_rules(rules, cycles).totals.astype(float)
    scores = pd.read_csv(directory / "credit.pred.csv")
    margins = totals[0] - totals[1], scores["score_bad"] - scores["score_good"]
    assert np.corrcoef(*margins)[0, 1] > 0.99999


def test_wekas_pbc4cip_gets_its_classes_and_thresholds_from_the_training_file(shared):
    directory = shared / "patterns" / "pbc4cip-weka"
    result = import_model(directory / "universities-depth2.txt", directory / "universities.arff")
    assert result.rules.classes == ("1", "2")
    assert Fraction("2.045") in {
        predicate.threshold for predicate in result.rules.iterate_predicates()
    }
    # The first pattern is printed with the supports [0.28 0.03].
    first = result.rules.rules[0]
    cycles = load_cycles(directory / "universities.arff")
    matched = evaluate_predicates(first.predicates, cycles).all(axis=0)
    assert first.votes[0].label == "1"
    assert round(matched[cycles.sensors_by_name["class"].readings[0] == 1].mean(), 2) == 0.28
