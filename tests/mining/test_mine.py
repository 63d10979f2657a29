"""The `mine` and `shrink` commands."""

import numpy as np
import pytest

from patterncc import InputError
from patterncc.api.evaluating import evaluate
from patterncc.api.inputs import load_rules
from patterncc.api.mining import mine


def test_separable_faults_give_a_few_rules_that_generalize_to_new_cycles(
    cli, make_cycles, save_table, rules_path, predict_verdicts
):
    result = cli("mine", save_table(make_cycles()), "-o", rules_path, "--json").json
    new_cycles = make_cycles(seed=1)
    assert (predict_verdicts(rules_path, new_cycles) == new_cycles.label).all()
    assert result["tests"] <= 3
    assert result["trial"] == {"accuracy": 1, "cycles": 75}
    assert "SENSORS Ps, Pv\nCLASSES block, leak, normal\n" in rules_path.read_text()


def test_the_same_seed_gives_the_same_bytes(cli, make_cycles, save_table, rules_path):
    data_path = save_table(make_cycles(noise=0.3))
    texts = []
    for seed in (5, 5, 6):
        cli("mine", data_path, "-o", rules_path, "--seed", seed, "--no-trial", "--budget", 20)
        texts.append(rules_path.read_text().partition("\n")[2])
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize("budget", [1, 2, 7])
def test_rules_fit_the_budget_and_have_one_small_integer_vote(
    cli, make_cycles, save_table, rules_path, budget
):
    cli(
        "mine",
        save_table(make_cycles(noise=0.25)),
        "-o",
        rules_path,
        "--budget",
        budget,
        "--no-trial",
    )
    rules = load_rules(rules_path)
    assert 1 <= rules.test_count <= budget
    assert all(len(rule.votes) == 1 for rule in rules.rules if rule.predicates)
    assert all(vote.weight in range(-100, 101) for rule in rules.rules for vote in rule.votes)


def test_the_compiled_program_fits_the_step_limit(
    cli, make_cycles, save_table, rules_path, plant_path, tmp_path
):
    def count_compiled_steps(*options):
        mined = cli(
            "mine",
            data_path,
            "--plant",
            plant_path,
            "-o",
            rules_path,
            "--json",
            "--no-trial",
            *options,
        )
        compiled = cli(
            "compile",
            rules_path,
            "--plant",
            plant_path,
            "--target",
            "k120s",
            "-o",
            tmp_path,
            "--json",
        )
        assert compiled.json["steps"] == mined.json["steps"]
        return compiled.json["steps"]

    data_path = save_table(make_cycles(600, noise=0.2))
    step_limit = count_compiled_steps() - 40
    assert step_limit - 60 < count_compiled_steps("--steps", step_limit) <= step_limit
    assert (
        count_compiled_steps("--steps", step_limit, "--unknown", "--false-alarms", "5%")
        <= step_limit
    )
    refused = cli("mine", data_path, "--plant", plant_path, "-o", rules_path, "--steps", 50)
    assert refused.status == 2 and "50 steps leave no room" in refused.stderr


@pytest.mark.parametrize("options", [[], ["--unknown"]])
def test_rules_for_a_table_program_fit_its_bank(
    cli, make_cycles, save_table, rules_path, plant_path, tmp_path, options
):
    table_settings = 'table = true\nclasses = ["normal", "leak", "block", "unknown fault"]\n'
    plant_path.write_text(plant_path.read_text() + table_settings + "[memory]\nbank = 80\n")
    command = (
        "mine",
        save_table(make_cycles(noise=0.25)),
        "--plant",
        plant_path,
        "-o",
        rules_path,
        "--no-trial",
    )
    mined = cli(*command, "--budget", 20, "--json", *options).json
    assert mined["steps"] is None and 7 <= mined["tests"] < 20 and "bank" in mined["notes"][0]
    assert (
        cli(
            "compile", rules_path, "--plant", plant_path, "--target", "k120s", "-o", tmp_path
        ).status
        == 0
    )
    assert "Leave out --steps" in cli(*command, "--steps", 900).stderr
    plant_path.write_text(plant_path.read_text().replace("bank = 80", "bank = 24"))
    assert "no room" in cli(*command, "--budget", 2).stderr


@pytest.mark.parametrize("command", ["mine", "evaluate"])
def test_a_table_with_only_faults_labelled_is_rejected(
    cli, make_cycles, save_table, rules_path, plant_path, command
):
    def run_command(frame, *options):
        output = ["-o", rules_path] if command == "mine" else []
        return cli(command, save_table(frame), "--budget", 2, *output, *options)

    faults = make_cycles(60, classes=("leak", "block"))
    many_unlabelled = faults.assign(label=[""] * 20 + [*faults.label[20:]])
    few_unlabelled = faults.assign(label=[""] * 2 + [*faults.label[2:]])
    assert "--otherwise normal" in run_command(many_unlabelled).stderr and not rules_path.exists()
    assert (
        run_command(many_unlabelled, "--normal", "leak").status
        == run_command(few_unlabelled).status
        == 0
    )
    plant_path.write_text(plant_path.read_text() + '[alarms]\nnormal = ["fine"]\n')
    assert (
        "2 of the 60 cycles have no label"
        in run_command(few_unlabelled, "--plant", plant_path).stderr
    )


def test_cycles_without_a_label_or_that_the_plc_would_not_judge_are_counted(
    cli, make_cycles, save_table, rules_path, plant_path
):
    frame = make_cycles()
    frame.loc[:4, "label"] = ""
    frame.loc[10, "Ps3"] = np.nan
    frame.loc[11, "Pv12"] = -1
    result = cli("mine", save_table(frame), "--plant", plant_path, "-o", rules_path, "--json").json
    assert (result["cycles"], result["unlabelled"], result["not_judged"]) == (293, 5, 2)


def test_an_early_verdict_uses_no_later_sample(
    cli, make_cycles, save_table, rules_path, plant_path, predict_verdicts
):
    frame = make_cycles(classes=("normal", "leak"))
    cli("mine", save_table(frame), "--plant", plant_path, "--decide-by", 9, "-o", rules_path)
    assert load_rules(rules_path).decide_at == 4  # the period is 2 s
    frame[[f"{sensor}{sample}" for sensor in ("Ps", "Pv") for sample in range(5, 13)]] = np.nan
    assert (predict_verdicts(rules_path, frame, "--plant", plant_path) == frame.label).all()


def test_a_metadata_column_is_never_tested(cli, make_cycles, save_table, rules_path):
    frame = make_cycles(noise=0.3).sort_values("label")
    frame.insert(0, "Cycle", range(len(frame)))
    cli("mine", save_table(frame), "-o", rules_path, "--no-trial")
    assert load_rules(rules_path).sensors == ("Ps", "Pv")


def test_the_heading_marks_rules_from_simulated_cycles(cli, rules_path, tmp_path):
    cli("simulate", "--cycles", 60, "-o", tmp_path / "rig.csv")
    cli("mine", tmp_path / "rig.csv", "-o", rules_path, "--budget", 2, "--no-trial")
    assert "# The cycles are simulated" in rules_path.read_text()


def test_kept_rules_stay_and_only_the_rest_is_mined(
    cli, make_cycles, save_table, rules_path, tmp_path, predict_verdicts
):
    user_rules = ["IF Ps6 <= 0.85 THEN leak WEIGHT 80", 'ALARM IF Pv2 > 2 THEN "too high"']
    (tmp_path / "own.rules").write_text("\n".join(user_rules))
    cli("mine", save_table(make_cycles()), "--keep", tmp_path / "own.rules", "-o", rules_path)
    rules = load_rules(rules_path)
    new_cycles = make_cycles(seed=1)
    assert [str(rules.rules[0]), str(rules.alarms[0])] == user_rules
    assert rules.test_count == 3
    assert (predict_verdicts(rules_path, new_cycles) == new_cycles.label).all()


def test_one_class_rules_need_no_labels_and_find_unseen_faults(
    cli, make_cycles, save_table, rules_path, predict_verdicts
):
    normal_cycles = make_cycles(500, classes=["normal"]).drop(columns="label")
    assert (
        cli("mine", save_table(normal_cycles), "--method", "one-class", "-o", rules_path).status
        == 0
    )
    new_cycles = make_cycles(2000, seed=1, classes=("normal", "leak", "block", "surge"))
    is_flagged = predict_verdicts(rules_path, new_cycles) == "unknown fault"
    assert is_flagged[new_cycles.label == "normal"].mean() < 0.03
    assert is_flagged[new_cycles.label != "normal"].all()


@pytest.mark.parametrize("method", ["compact", "one-class"])
def test_false_alarms_are_calibrated_on_complete_held_out_runs(
    cli, make_cycles, save_table, rules_path, predict_verdicts, method
):
    def make_drifting_cycles(count, run_count, seed):
        """Return interleaved runs, so that every segment of the table contains all runs."""
        frame = make_cycles(count, seed, noise=0.01, classes=("normal", "leak"))[
            ["Ps5", "Pv5", "label"]
        ]
        run = np.arange(count) // 2 % run_count
        frame.iloc[:, :2] += (
            np.random.default_rng(seed).normal(0, 0.15, (run_count, 2))[run].round(3)
        )
        return frame.assign(run=run)[["run", "Ps5", "Pv5", "label"]]

    logged_cycles = make_drifting_cycles(400, 10, seed=0)
    new_cycles = make_drifting_cycles(2000, 1000, seed=1)
    false_alarm_rates = []
    for frame in (logged_cycles, logged_cycles.drop(columns="run")):
        options = ("--false-alarms", "2%", "--method", method, "--budget", 10, "--no-trial")
        cli("mine", save_table(frame), "-o", rules_path, *options)
        false_alarm_rates.append(
            (predict_verdicts(rules_path, new_cycles) != "normal")[
                new_cycles.label == "normal"
            ].mean()
        )
    assert false_alarm_rates[0] < 0.03 and false_alarm_rates[1] > 0.06


def test_the_unknown_fault_is_predicted_together_with_named_faults(
    cli, make_cycles, save_table, rules_path, predict_verdicts
):
    cli("mine", save_table(make_cycles(900)), "--unknown", "-o", rules_path, "--no-trial")
    new_cycles = make_cycles(800, seed=1, classes=("normal", "leak", "block", "surge"))
    is_correct = predict_verdicts(rules_path, new_cycles) == new_cycles.label.replace(
        "surge", "unknown fault"
    )
    assert is_correct.groupby(new_cycles.label).mean().min() > 0.95


def test_a_class_with_two_cycles_is_mined_with_a_warning(
    cli, make_cycles, save_table, rules_path, predict_verdicts
):
    frame = make_cycles(classes=["normal", "leak"] * 74 + ["normal", "block"])
    assert '"block" has only 2' in cli("mine", save_table(frame), "-o", rules_path).stderr
    assert (predict_verdicts(rules_path, frame) == frame.label).all()


def test_a_remarks_column_after_the_label_is_not_the_class_column(
    cli, make_cycles, save_table, rules_path, tmp_path
):
    data_path = save_table(make_cycles(60).assign(remarks=["day", "night"] * 30))
    plant_path = tmp_path / "new.toml"
    assert (
        'from the column "label"' in cli("mine", data_path, "-o", rules_path, "--budget", 2).stderr
    )
    assert load_rules(rules_path).classes == ("block", "leak", "normal")
    cli("init", "--from", data_path, "-o", plant_path)
    assert (
        cli("mine", data_path, "--plant", plant_path, "-o", rules_path, "--budget", 2).status == 0
    )
    assert "leak" in cli("evaluate", data_path, "--rules", rules_path).stdout


def test_a_label_column_is_found_when_the_last_holds_readings(
    cli, make_cycles, save_table, rules_path
):
    result = cli("mine", save_table(make_cycles(60).iloc[:, ::-1]), "-o", rules_path, "--json").json
    assert result["classes"] == ["block", "leak", "normal"]


def keep_unchanged(frame):
    return frame


@pytest.mark.parametrize(
    ("modify_frame", "options", "message"),
    [
        (lambda frame: frame[frame.label == "normal"], [], 'only one class, "normal"'),
        (lambda frame: frame.assign(Ps5=["oops", *frame.Ps5[1:]]), [], "oops"),
        (lambda frame: frame.drop(columns="label"), [], '"Pv12", does not hold classes'),
        (lambda frame: frame.assign(label=""), [], "no cycle has a label"),
        (lambda frame: frame.assign(label=["Leak", *frame.label[1:]]), [], "also written"),
        (lambda frame: frame[["label"]], [], "no sensor"),
        (lambda frame: frame.replace("normal", "x"), ["--false-alarms", 0.1], "--normal"),
        (keep_unchanged, ["--label", "lable"], 'Did you mean "label"'),
        (keep_unchanged, ["--label", "Ps3"], "different values"),
        (keep_unchanged, ["--method", "hedx"], 'Did you mean "hedex"'),
        (keep_unchanged, ["--budget", 0], "budget cannot be 0"),
        (keep_unchanged, ["--false-alarms", 5], "0.01 for 1%"),
        (keep_unchanged, ["--decide-by", 0], "ready by second 0"),
        (keep_unchanged, ["--steps", 900], "without a plant"),
        (keep_unchanged, ["--normal", "fine"], 'no cycle has the class "fine"'),
    ],
)
def test_invalid_input_exits_with_a_specific_message(
    cli, make_cycles, save_table, rules_path, modify_frame, options, message
):
    result = cli("mine", save_table(modify_frame(make_cycles())), "-o", rules_path, *options)
    assert result.status == 2 and message in result.stderr
    assert not rules_path.exists()


def test_shrink_leaves_a_small_model_unchanged(cli, make_cycles, save_table, rules_path, tmp_path):
    (tmp_path / "small.rules").write_text("DEFAULT normal\nIF Ps6 <= 0.85 THEN leak")
    result = cli(
        "shrink", tmp_path / "small.rules", save_table(make_cycles()), "-o", rules_path, "--json"
    ).json
    assert [str(rule) for rule in load_rules(rules_path).rules] == ["IF Ps6 <= 0.85 THEN leak"]
    assert result["accuracy"] == result["accuracy_before"] == pytest.approx(2 / 3)


def test_shrink_keeps_an_alarm_that_comes_after_the_verdict(
    cli, make_cycles, save_table, rules_path, tmp_path
):
    text = "DECIDE AT 4\nDEFAULT normal\nIF Ps3 <= 0.85 THEN leak\nALARM IF Ps6 <= 0.1 THEN burst"
    (tmp_path / "late.rules").write_text(text)
    assert (
        cli("shrink", tmp_path / "late.rules", save_table(make_cycles()), "-o", rules_path).status
        == 0
    )
    assert load_rules(rules_path).alarm_names == ("burst",)


def test_the_rules_never_replace_the_data(cli, make_cycles, save_table):
    data_path = save_table(make_cycles())
    original_bytes = data_path.read_bytes()
    assert cli("mine", data_path, "-o", data_path).status == 2
    assert data_path.read_bytes() == original_bytes


def read_thresholds(path):
    predicates = load_rules(path).iterate_predicates()
    return {(predicate.feature, predicate.threshold) for predicate in predicates}


@pytest.mark.parametrize("labelled", [True, False])
def test_shrink_keeps_a_subset_of_the_predicates_and_reports_the_agreement(
    cli, make_cycles, save_table, rules_path, tmp_path, predict_verdicts, labelled
):
    frame = make_cycles(noise=0.15)
    large_path = tmp_path / "big.rules"
    cli(
        "mine",
        save_table(frame),
        "--method",
        "pbc4cip",
        "--trees",
        8,
        "-o",
        large_path,
        "--no-trial",
    )
    data_path = save_table(frame if labelled else frame.drop(columns="label"))
    result = cli("shrink", large_path, data_path, "--budget", 8, "-o", rules_path, "--json").json
    assert result["tests"] <= 8 < result["tests_before"] == load_rules(large_path).test_count
    assert read_thresholds(rules_path) <= read_thresholds(large_path)
    assert (
        result["agreement"]
        == (predict_verdicts(large_path, frame) == predict_verdicts(rules_path, frame)).mean()
        > 0.85
    )
    assert result["accuracy"] == pytest.approx(
        (predict_verdicts(rules_path, frame) == frame.label).mean(), 0.02
    )
    assert (result["accuracy_before"] is not None) == labelled


@pytest.mark.parametrize("function", [mine, evaluate])
def test_an_unknown_option_raises_a_type_error_with_a_suggestion(make_cycles, function):
    with pytest.raises(TypeError, match="keyword argument 'budgt'. Did you mean \"budget\""):
        function(make_cycles(), budgt=5)


def test_a_hint_names_the_python_parameter_outside_the_command_line(make_cycles):
    with pytest.raises(InputError, match="Add method='pbc4cip'") as error_info:
        mine(make_cycles(), filter="cover")
    assert error_info.value.parameter == "filter"
