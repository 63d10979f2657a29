"""The `evaluate` command."""

import numpy as np
import pandas as pd
import pytest

from patterncc.api.evaluating import evaluate
from patterncc.api.mining import mine
from patterncc.api.simulating import simulate
from tests.report.examples import PLANT_PATH, make_cycle_table, write_input_file

RULES = "DEFAULT normal\nIF P5 < 0.35 THEN leak\nIF P5 > 0.65 THEN blockage\n"


def make_three_hourly_times(count):
    return pd.date_range("2026-03-09", periods=count, freq="3h")


@pytest.fixture
def run_evaluate(cli, tmp_path):
    def run_command(frame, *options, rules=None):
        rules_option = ("--rules", write_input_file(tmp_path, rules)) if rules else ()
        return cli("evaluate", write_input_file(tmp_path, frame), *rules_option, *options)

    return run_command


def test_separable_classes_score_perfectly_with_a_nonzero_interval(run_evaluate):
    result = run_evaluate(make_cycle_table().sort_values("label"), "--json").json
    assert (result["balanced_accuracy"], result["auc"], result["zfp"]) == (1, 1, 1)
    assert result["folds"] == "dob-scv" and 0.85 < result["balanced_accuracy_interval"][0] < 0.95
    assert result["confusion"] == [[20, 0, 0, 0, 0], [0, 20, 0, 0, 0], [0, 0, 20, 0, 0]]
    assert result["decision_second"] == 6 and result["false_alarms_per_day"] is None


def test_random_labels_score_at_chance_level():
    result = evaluate(make_cycle_table(200, {"normal": 0, "leak": 0}))
    assert result.scores.balanced_accuracy.low < 0.5 and result.scores.auc.value < 0.62


def test_runs_are_held_out_by_default_to_prevent_leakage(run_evaluate):
    runs = np.repeat(np.arange(10), 12)
    run_indicators = {letter: (runs == index) * 1.0 for index, letter in enumerate("abcdefghij")}
    frame = pd.DataFrame(
        {"Run": runs, **run_indicators, "label": np.array(["ok", "leak"])[runs % 2]}
    )
    grouped = run_evaluate(frame, "--json").json
    shuffled = run_evaluate(frame, "--json", "--split", "dob-scv").json
    assert grouped["folds"] == "groups" and grouped["balanced_accuracy"] < 0.6
    assert shuffled["balanced_accuracy"] > 0.9 and "optimistic" in shuffled["notes"][0]


def test_a_named_group_column_is_never_a_sensor(run_evaluate):
    frame = make_cycle_table(
        60, {"normal": 0, "leak": 0}, vessel=np.arange(60) % 2 * 100 + np.arange(60) // 12
    )
    assert run_evaluate(frame, "--group", "vessel", "--json").json["balanced_accuracy"] < 0.75


@pytest.mark.parametrize(
    "time_format", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"]
)
def test_start_times_order_the_folds_regardless_of_row_order(run_evaluate, tmp_path, time_format):
    frame = make_cycle_table(
        start_time=make_three_hourly_times(60).strftime(time_format), cycle=range(60)
    )
    verdicts_path = tmp_path / "verdicts.csv"
    result = run_evaluate(
        frame.sample(frac=1, random_state=0), "--json", "--verdicts", verdicts_path
    ).json
    assert result["folds"] == "time" and result["cycles_per_day"] == 8
    assert sorted(pd.read_csv(verdicts_path)["cycle"]) == list(range(10, 60))


def test_a_fault_absent_from_the_training_cycles_is_missed_with_a_note(run_evaluate):
    frame = make_cycle_table(60, {"normal": 0.5}, start_time=make_three_hourly_times(60))
    frame.loc[40:, ["P5", "label"]] = [0.1, "leak"]
    result = run_evaluate(frame, "--json").json
    assert result["confusion"][1][:2] == [10, 10]
    assert 'of "leak" that were judged by rules mined without any: 10' in result["notes"][0]


def test_existing_rules_are_scored_with_false_alarms_per_day(run_evaluate):
    frame = make_cycle_table(start_time=make_three_hourly_times(60))
    frame.loc[[0, 3], "P5"] = 0.3  # two of twenty normal cycles
    result = run_evaluate(frame, "--json", rules=RULES).json
    assert result["false_alarms"] == 0.1 and result["false_alarms_per_day"] == pytest.approx(0.8)
    assert (result["rules"][0]["support"], result["rules"][0]["purity"]) == (1, 20 / 22)
    daily_count = run_evaluate(frame, "--json", "--cycles-per-day", 16, rules=RULES).json[
        "false_alarms_per_day"
    ]
    assert daily_count == pytest.approx(1.6)


def test_scores_are_those_of_the_plcs_counts(run_evaluate):
    frame = simulate(cycles=2, runs=1).assign(Ps10=[0.13004, 0.2], label=["fault 6", "normal"])
    rules = 'DEFAULT normal\nIF Ps10 <= 0.13 THEN "fault 6"'
    assert run_evaluate(frame, "--json", rules=rules).json["caught"] == 0
    assert run_evaluate(frame, "--json", "--plant", PLANT_PATH, rules=rules).json["caught"] == 1


def test_blank_and_unlabelled_cycles_are_counted_separately(run_evaluate):
    frame = make_cycle_table()
    frame.loc[0, "P1"] = np.nan
    frame.loc[1:2, "label"] = ""
    result = run_evaluate(frame, "--json", rules=RULES).json
    assert (result["cycles"], result["not_judged"], result["balanced_accuracy"]) == (58, 1, 1)


def test_drift_names_the_rule_that_stopped_matching(run_evaluate):
    frame = make_cycle_table(240)
    frame.loc[(frame["label"] == "leak") & (frame.index >= 120), "P5"] = 0.4
    rules = RULES.replace("leak\n", "leak  # support 99%, purity 100%\n")
    leak, blockage = run_evaluate(frame, "--json", rules=rules).json["rules"]
    assert leak["trend"] == [1, 1, 0, 0] and leak["drift"] == "support fell, support is falling"
    assert blockage["drift"] == ""
    assert "support fell" in run_evaluate(frame, rules=rules).stdout


def test_rules_scored_on_their_training_cycles_get_a_warning(cli, tmp_path):
    data_path = write_input_file(tmp_path, make_cycle_table(noise=0.15))
    rules = tmp_path / "mined.rules"
    cli("mine", data_path, "-o", rules, "--no-trial")
    assert "optimistic" in cli("evaluate", data_path, "--rules", rules).stderr
    other_path = write_input_file(tmp_path, make_cycle_table(noise=0.15, seed=1))
    assert "optimistic" not in cli("evaluate", other_path, "--rules", rules).stderr


def test_alarm_rules_and_two_class_rules_are_scored_on_finding_any_fault(run_evaluate):
    alarm_result = run_evaluate(
        make_cycle_table(), "--json", rules='ALARM IF P5 < 0.35 THEN "low"'
    ).json
    assert (
        alarm_result["caught"],
        alarm_result["false_alarms"],
        alarm_result["balanced_accuracy"],
    ) == (0.5, 0, None)
    two_class_result = run_evaluate(
        make_cycle_table(), "--json", rules="DEFAULT Normal\nIF P5 < 0.35 THEN failure"
    ).json
    assert two_class_result["balanced_accuracy"] == 0.75


def test_an_unseen_fault_is_detected_only_if_it_resembles_a_trained_one(run_evaluate):
    levels = {"normal": 0.5, "leak": 0.2, "big leak": 0.19, "blockage": 0.8}
    unseen = run_evaluate(make_cycle_table(80, levels), "--unseen", "--json").json["unseen"]
    assert unseen["big leak"]["caught"] == 1 and unseen["blockage"]["caught"] == 0


def test_one_class_rules_are_scored_on_finding_any_fault(run_evaluate):
    result = run_evaluate(make_cycle_table(150), "--method", "one-class", "--unseen", "--json").json
    assert result["caught"] == result["unseen"]["blockage"]["caught"] == 1
    assert result["balanced_accuracy"] > 0.9
    assert [scores["auc"] for scores in result["unseen"].values()] == [1, 1]


def test_an_unseen_fault_classified_as_unknown_counts_as_detected(run_evaluate):
    result = run_evaluate(
        make_cycle_table(150), "--unknown", "--unseen", "--folds", 2, "--budget", 20, "--json"
    ).json
    assert set(result["unseen"]) == {"leak", "blockage"}
    assert all(
        scores["caught"] == 1 and scores["auc"] > 0.85 for scores in result["unseen"].values()
    )


def test_a_plant_with_no_faults_logged_gets_its_false_alarms_counted(run_evaluate):
    frame = make_cycle_table(100, {"normal": 0.5}).drop(columns="label")
    result = run_evaluate(frame, "--method", "one-class", "--json").json
    assert result["false_alarms"] < 0.1 and result["caught"] is result["auc"] is None
    assert (
        run_evaluate(frame, "--normal", "normal", "--json", rules=RULES).json["false_alarms"] == 0
    )


def test_an_early_verdict_hides_later_samples_from_every_classifier(run_evaluate):
    late, early = (
        run_evaluate(make_cycle_table(), "--compare", "--folds", 2, "--json", *options).json[
            "compare"
        ]
        for options in ([], ["--decide-by", 3])
    )
    assert len(late) == 11 and late["PBC4cip"]["tests"] > late["patterncc (compact)"]["tests"]
    assert min(scores["auc"] for scores in late.values()) > 0.8
    assert max(scores["auc"] for scores in early.values()) < 0.7


def test_numbered_classes_need_normal_before_false_alarms_are_counted(run_evaluate):
    frame = make_cycle_table(levels={"100": 0.5, "80": 0.2})
    assert "--normal" in run_evaluate(frame).stderr
    assert run_evaluate(frame, "--normal", "100", "--json").json["false_alarms"] == 0


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (make_cycle_table(levels={"normal": 1}), [], "only one class"),
        (make_cycle_table(4), [], "cannot be cut into 5 folds"),
        (make_cycle_table().drop(columns="label"), [], "--label"),
        (make_cycle_table().assign(label=""), ["--label", "label"], "no cycle has a label"),
        (make_cycle_table(), ["--normal", "norml"], 'Did you mean "normal"'),
        (make_cycle_table(), ["--split", "groups"], "not in groups"),
        (make_cycle_table(), ["--split", "dobscv"], 'Did you mean "dob-scv"'),
        (make_cycle_table(), ["-o", "data.csv"], "written as HTML"),
        (make_cycle_table(levels={"normal": 0, "leak": 1}), ["--unseen"], "two kinds of fault"),
        (make_cycle_table(start_time=["2026-01-01 10:00"] * 59 + ["noon"]), [], "data.csv:61"),
        (make_cycle_table(start_time="03/04/2026 10:00"), [], "--date-order"),
    ],
)
def test_invalid_input_exits_with_a_specific_message(run_evaluate, frame, options, message):
    result = run_evaluate(frame, *options)
    assert result.status == 2 and message in result.stderr


def test_existing_rules_reject_mining_options_and_disjoint_labels(run_evaluate):
    assert "for mining" in run_evaluate(make_cycle_table(), "--budget", 5, rules=RULES).stderr
    assert (
        "no label is a class"
        in run_evaluate(make_cycle_table(levels={"a": 0, "b": 1}), rules=RULES).stderr
    )


def test_the_verdicts_file_names_the_scored_cycles_after_a_training_prefix(tmp_path):
    frame = make_cycle_table(120, noise=0.15)
    rules = mine(frame.head(90), trial=False, budget=6).rules
    verdicts_path = tmp_path / "verdicts.csv"
    evaluate(frame, rules=rules, verdicts=verdicts_path)
    assert pd.read_csv(verdicts_path)["cycle"].tolist() == list(range(91, 121))
