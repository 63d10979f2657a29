"""Tests campaigns of real trials, through the `optimize` commands and the API."""

import csv
import shlex
import shutil
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from patterncc import InputError
from patterncc.api import campaigns
from patterncc.frontend.config.recipe_file import read_recipe
from patterncc.recipes.campaigns import storage
from patterncc.recipes.campaigns.campaign_file import parse_campaign

SHOOTS_HEADING = "shoots (per explant)"
CONTROL_SETTINGS = {"immerse": 2, "interval": 3}


@pytest.fixture(autouse=True)
def campaign_directory(tmp_path, monkeypatch):
    """Change to a directory with the bioreactor's set-up, and the campaign c.toml made from it."""
    shutil.copytree(campaigns.get_example_path("bioreactor").parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    campaigns.new_campaign("campaign.toml", "c.toml")


def replace_in_file(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


def write_input(text, name="results.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def run_round(measure_shoots, path="c.toml"):
    """Ask for a round, fill its sheet with `measure_shoots(immerse, interval)`, and tell it."""
    ask_result = campaigns.ask(path)
    with ask_result.sheet.open() as file:
        rows = list(csv.DictReader(file))
    with ask_result.sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            immerse, interval = map(float, list(row.values())[3:5])
            writer.writerow({**row, SHOOTS_HEADING: measure_shoots(immerse, interval)})
    campaigns.tell(path, ask_result.sheet)
    return ask_result


def read_trials():
    return campaigns.read_campaign("c.toml").trials


def compute_true_shoots(immerse, interval):
    return 10 * np.exp(-(((immerse - 6) / 4) ** 2) - ((interval - 6) / 4) ** 2)


def test_real_gain_is_detected_despite_drift_and_written_as_timers(cli):
    rng = np.random.default_rng(0)
    for drift in (9, 0, 4, -3):

        def measure_shoots(immerse, interval, drift=drift):
            return compute_true_shoots(immerse, interval) + drift + 0.3 * rng.normal()

        recipes = [trial.settings for trial in run_round(measure_shoots).trials]
        assert recipes[0] == CONTROL_SETTINGS
        assert all(recipe["immerse"] * 24 / recipe["interval"] <= 60 for recipe in recipes)
    fields = cli("optimize", "best", "c.toml", "-o", "best.toml", "--json").json
    best = fields["best"]
    true_gain = compute_true_shoots(**best) - compute_true_shoots(**CONTROL_SETTINGS)
    assert fields["better_than_control"] and compute_true_shoots(**best) > 8.5
    assert fields["gain"]["low"] < true_gain < fields["gain"]["high"]
    times = {"immerse": best["immerse"] * 60, "immersion": best["interval"] * 3600}
    assert read_recipe("best.toml").stages[0].times == {"push": 60, "withdraw": 60, **times}


def test_drift_and_noise_alone_are_no_better_than_the_control(cli):
    rng = np.random.default_rng(0)
    for drift in (0, 3, 6):
        run_round(lambda *_, drift=drift: drift + rng.normal())
    result = cli("optimize", "best", "c.toml", "-o", "best.toml")
    assert "No better than the control" in result.stdout
    assert read_recipe("best.toml") == read_recipe("immersion.toml")


def test_control_is_recommended_after_one_round():
    run_round(compute_true_shoots)
    assert campaigns.summary("c.toml").recommended_trial.number == 1


def test_control_is_recommended_after_only_earlier_trials():
    winter_rows = "2,3,4\n2,3,4.2\n3,3,4.1\n2,4,4\n"
    summer_rows = "5,6,9\n6,6,9.4\n6,7,9.2\n7,6,9.1\n7,7,9\n"
    campaigns.tell("c.toml", write_input(f"immerse,interval,shoots\n{winter_rows}{summer_rows}"))
    assert campaigns.summary("c.toml").recommended_trial.settings == CONTROL_SETTINGS


def test_constant_target_has_no_best_recipe_and_gives_distinct_trials(cli):
    run_round(lambda *_: 5)
    second_round = run_round(lambda *_: 5).trials
    assert "Every trial gave the same shoots" in cli("optimize", "best", "c.toml").stdout
    assert len({tuple(trial.settings.values()) for trial in second_round}) == 5


def test_blank_sheet_records_nothing_and_best_fails(cli):
    cli("optimize", "ask", "c.toml")
    assert "Nothing was recorded" in cli("optimize", "tell", "c.toml", "c-round-1.csv").stdout
    assert cli("optimize", "best", "c.toml", "-o", "best.toml").status == 1
    assert not Path("best.toml").exists()


def test_partial_results_are_recorded_and_ask_lists_pending_trials(cli):
    campaigns.ask("c.toml")
    sheet = write_input("Trial;Shoots;Note\n2;4,5;\n3;FAILED;mould\n4;;\n")
    cli("optimize", "tell", "c.toml", sheet)
    assert [(trial.results, trial.has_failed, trial.note) for trial in read_trials()[1:4]] == [
        ({"shoots": 4.5}, False, ""),
        ({}, True, "mould"),
        ({}, False, ""),
    ]
    pending_trials = cli("optimize", "ask", "c.toml", "--json").json["trials"]
    assert [trial["number"] for trial in pending_trials] == [1, 4, 5]
    assert [trial.round_number for trial in campaigns.ask("c.toml", more=True).trials] == [2] * 5


def test_tell_is_idempotent_and_keeps_replicates():
    sheet = write_input("immerse,interval,shoots\n3,4,7\n3,4,7\n3,4,8\n12,4,failed\n")
    campaigns.tell("c.toml", sheet)
    original_content = Path("c.toml").read_bytes()
    assert campaigns.tell("c.toml", sheet).changed == ()
    assert Path("c.toml").read_bytes() == original_content
    assert [trial.round_number for trial in read_trials()] == [0] * 4
    assert [trial.results.get("shoots") for trial in read_trials()] == [7, 7, 8, None]


def test_edited_sheet_of_earlier_trials_is_a_correction_and_not_a_replicate(cli):
    campaigns.tell("c.toml", write_input("immerse,interval,shoots\n3,4,70\n5,4,8\n"))
    replace_in_file("results.csv", "70", "7")
    assert "--correct" in cli("optimize", "tell", "c.toml", "results.csv").stderr
    campaigns.tell("c.toml", "results.csv", correct=True)
    assert [trial.results["shoots"] for trial in read_trials()] == [7, 8]


def test_unnumbered_row_matches_the_pending_trial():
    campaigns.ask("c.toml")
    campaigns.tell("c.toml", write_input("immerse,interval,shoots\n2,3,7\n"))
    trials = read_trials()
    assert len(trials) == 5 and trials[0].results == {"shoots": 7}


def test_earlier_run_of_the_control_does_not_match_the_pending_control(cli):
    campaigns.ask("c.toml")
    sheet = write_input("immerse,interval,shoots\n2,3,7\n3.2,4,8\n")
    assert "could be trial 1" in cli("optimize", "tell", "c.toml", sheet).stderr
    # The second row has the lab's own round number, which is not the campaign's round 1.
    sheet = write_input("round,immerse,interval,shoots\n0,2,3,7\n1,3.2,4,8\n")
    changed_trials = campaigns.tell("c.toml", sheet).changed
    assert [(trial.number, trial.round_number) for trial in changed_trials] == [(6, 0), (7, 0)]
    assert not read_trials()[0].results and not campaigns.tell("c.toml", sheet).changed


def test_unplanned_trial_joins_its_round_even_if_it_equals_an_old_trial(cli):
    run_round(lambda *_: 7)
    campaigns.ask("c.toml")
    sheet = write_input("trial,round,immerse,interval,shoots\n6,2,2,3,9\n,2,2,3,7\n")
    campaigns.tell("c.toml", sheet)
    (new_trial,) = read_trials()[10:]
    assert (new_trial.number, new_trial.round_number, new_trial.results) == (11, 2, {"shoots": 7})
    replace_in_file(sheet, "3,7", "3,8")
    assert "trial 11 has shoots = 7" in cli("optimize", "tell", "c.toml", sheet).stderr


def test_corrected_typo_in_an_unnumbered_sheet_is_not_a_new_trial(cli):
    rows = [
        f"{trial.settings['immerse']},{trial.settings['interval']},{trial.number}0\n"
        for trial in campaigns.ask("c.toml").trials
    ]
    campaigns.tell("c.toml", write_input("immerse,interval,shoots\n" + "".join(rows)))
    replace_in_file("results.csv", "50\n", "5\n")
    assert "--correct" in cli("optimize", "tell", "c.toml", "results.csv").stderr
    assert len(read_trials()) == 5


def test_ask_keeps_a_sheet_with_extra_columns(cli):
    campaigns.ask("c.toml")
    text = "trial,shoots,jar\n1,3,A\n2,,B\n3,,C\n4,,D\n5,,E\n"
    campaigns.tell("c.toml", write_input(text, "c-round-1.csv"))
    assert len(campaigns.ask("c.toml").trials) == 4
    assert cli("optimize", "ask", "c.toml", "--more", "-o", "c-round-1.csv").status == 2
    assert Path("c-round-1.csv").read_text() == text and len(read_trials()) == 5


def test_trial_comments_stay_with_their_trials():
    campaigns.ask("c.toml")
    replace_in_file("c.toml", "number = 2", 'number = 2  # the "blue" jar\nnote = "lid #4"')
    replace_in_file("c.toml", "[[trial]]\nnumber = 3", "# it's by the door\n[[trial]]\nnumber = 3")
    for number in (2, 3):
        campaigns.tell("c.toml", write_input(f"trial,shoots\n{number},3\n"))
    tables = Path("c.toml").read_text().split("[[trial]]")[1:]
    assert [table.count("#") for table in tables] == [0, 2, 1, 0, 0]
    assert '# the "blue" jar' in tables[1] and "# it's by the door" in tables[2]


def test_sheet_with_decimal_commas_round_trips(cli):
    replace_in_file("c.toml", "control = 2", "control = 2.5")
    campaigns.ask("c.toml")
    cli("optimize", "ask", "c.toml", "--decimal-comma")
    replace_in_file("c-round-1.csv", "1;1;control;2,5;3;;", "1;1;control;2,5;3;4,125;")
    assert campaigns.tell("c.toml", "c-round-1.csv").changed[0].results == {"shoots": 4.125}


def test_suggested_next_command_quotes_names_with_spaces(cli):
    result = cli("optimize", "new", "--example", "bioreactor", "-o", "my shoots.toml")
    for _ in ("ask", "tell"):
        result = cli(*shlex.split(result.stdout.rpartition("patterncc ")[2]))
        assert result.status == 0


def test_tell_reads_an_excel_workbook():
    campaigns.ask("c.toml")
    workbook = openpyxl.Workbook()
    for row in (["trial", SHOOTS_HEADING], [1, 6.25], [2, "failed"]):
        workbook.active.append(row)
    workbook.save("results.xlsx")
    changed_trials = campaigns.tell("c.toml", "results.xlsx").changed
    assert [trial.results for trial in changed_trials] == [{"shoots": 6.25}, {}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trial,shoots\n2,5\n99,4\n", "no trial 99"),
        ("trial,shoots\n2,5\n2,4\n", "given twice"),
        ("trial,shoots\n2,5\n3,many\n", "results.csv:3"),
        ("trial,shoots\n2,5\n1,4\n", "--correct"),
        ("trial,shoots\n1,failed\n", "--correct"),
        ("trial,shoots\n2,1e200\n", "too large"),
        ("trial,immerse,shoots\n2,0.7,5\n", "but 0.7 here"),
        ("trial,shoots,note\n2,4,5,\n3,7,25,\n", "could be one number"),
        ('"trial,round,shoots"\n"2,1,5"\n', "--decimal-comma"),
        ("trial,height\n2,5\n", "no column"),
        ("trial,shoots (g)\n2,5\n", "unit"),
        ("immerse,shoots\n2,5\n", 'no "interval"'),
        ("immerse,interval,shoots\n120,3,5\n", "far outside"),
    ],
)
def test_invalid_sheet_is_rejected_atomically(cli, text, message):
    campaigns.ask("c.toml")
    campaigns.tell("c.toml", write_input("trial,shoots\n1,3\n"))
    original_content = Path("c.toml").read_bytes()
    result = cli("optimize", "tell", "c.toml", write_input(text))
    assert result.status == 2 and message in result.stderr
    assert Path("c.toml").read_bytes() == original_content


def test_correct_replaces_a_result_and_a_setting(cli):
    run_round(lambda *_: 5)
    cli("optimize", "tell", "c.toml", write_input("trial,immerse,shoots\n2,0.7,9\n"), "--correct")
    trial = read_trials()[1]
    assert (trial.settings["immerse"], trial.results) == (0.7, {"shoots": 9})


def test_filled_sheets_and_campaigns_are_never_overwritten(cli):
    campaigns.ask("c.toml")
    replace_in_file("c-round-1.csv", "control,2,3,", "control,2,3,7")
    assert "holds entries" in cli("optimize", "ask", "c.toml").stderr
    assert "exists already" in cli("optimize", "new", "campaign.toml", "-o", "c.toml").stderr
    for name in ("c.toml", "c-round-1.csv", "plant.toml"):
        assert "not a recipe" in cli("optimize", "best", "c.toml", "--trial", 1, "-o", name).stderr
    assert cli("optimize", "best", "c.toml", "--trial", 1, "-o", "immersion.toml").status == 0
    assert campaigns.tell("c.toml", "c-round-1.csv").changed[0].results == {"shoots": 7}


def test_crash_while_saving_leaves_the_campaign_unchanged(monkeypatch):
    campaigns.ask("c.toml")
    original_content = Path("c.toml").read_bytes()
    sheet = write_input("trial,shoots\n1,3\n")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("os.fsync", lambda descriptor: 1 / 0)
        campaigns.tell("c.toml", sheet)
    assert Path("c.toml").read_bytes() == original_content
    assert len(campaigns.tell("c.toml", sheet).changed) == 1


def test_command_times_out_on_a_locked_campaign(cli, monkeypatch):
    monkeypatch.setattr(storage, "LOCK_TIMEOUT", 0)
    with storage.lock_campaign("c.toml"):
        assert "another command" in cli("optimize", "ask", "c.toml").stderr


def test_campaign_is_self_contained_and_keeps_comments_and_special_characters():
    for name in ("campaign.toml", "plant.toml", "immersion.toml"):
        Path(name).unlink()
    campaigns.ask("c.toml")
    campaigns.tell("c.toml", write_input('trial,shoots,note\n1,3,"=""é"" \\ \n[[trial]]"\n'))
    campaigns.tell("c.toml", write_input("trial,shoots\n2,3\n"))
    assert read_trials()[0].note == '="é" \\ \n[[trial]]'
    assert "# at most an hour a day" in Path("c.toml").read_text(encoding="utf-8")
    assert campaigns.trial_recipe("c.toml", 1).stages[0].times["immerse"] == 120


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0.5, 10]", "[10, 0.5]", "is empty"),
        ("<= 60", "<= 0.5", "infeasible"),
        ("<= 60", "<= 10", "the control does not meet"),
        ("[2, 12]", "[2, 9000]", "past the range of a timer"),
        ("step = 0.5", "step = 0.001", "whole seconds"),
        ("control = 2\n", "", "has no control"),
        ('unit = "min"', 'unit = "bar"', "sets a time"),
        ('sets = "immersion"', 'sets = "imersion"', 'Did you mean "immersion"'),
        ('name = "shoots"', 'name = "Immerse"', "given twice"),
        ("format = 1", "format = 2", "newer patterncc"),
    ],
)
def test_invalid_setup_is_rejected_with_its_location(cli, old, new, message):
    replace_in_file("campaign.toml", old, new)
    result = cli("optimize", "new", "campaign.toml", "-o", "d.toml")
    assert result.status == 2 and message in result.stderr and "campaign.toml:" in result.stderr
    assert not Path("d.toml").exists()


def test_trials_respect_plant_limits_and_the_active_limit_is_reported():
    replace_in_file("plant.toml", '"15 min"', '"4 min"')
    campaigns.new_campaign("campaign.toml", "d.toml")
    for _ in range(3):
        run_round(lambda immerse, interval: immerse, "d.toml")
    summary = campaigns.summary("d.toml")
    assert max(trial.settings["immerse"] for trial in summary.trials) == 4
    assert "the limit 30 s <= immerse <= 4 min" in summary.active_constraints


def test_maximized_and_minimized_targets_give_the_pareto_front():
    setup = """setting = [{ name = "x", range = [0, 9] }]
        target = [{ name = "mass" }, { name = "kWh", goal = "min" }]"""
    campaigns.new_campaign(write_input(setup, "s.toml"), "d.toml")
    rows = "".join(f"{x},{25 - (x - 5) ** 2},{x}\n" for x in range(10))
    campaigns.tell("d.toml", write_input(f"x,mass,kWh\n{rows}"))
    pareto_front = campaigns.summary("d.toml").pareto_front
    assert [trial.settings["x"] for trial in pareto_front] == [5, 4, 3, 2, 1, 0]
    first_trial, second_trial, *_ = campaigns.ask("d.toml").trials
    assert first_trial.settings["x"] < 5.5 and second_trial.settings["x"] < 5.5


def test_settings_become_setpoints_days_and_on_times_of_a_tuned_period():
    replace_in_file("immersion.toml", "days = 42", "days = 42\nsetpoints = { heat = 25 }")
    setup = """recipe = "immersion.toml"
        target = [{ name = "mass" }]
        setting = [
            { name = "heat", range = [20, 30] },
            { name = "days", range = [30, 50] },
            { name = "immersion", range = [1, 6], unit = "h" },
            { name = "air", range = [1, 9], sets = "push", rate = 700 },
            { name = "sugar", range = [10, 40], sets = "by hand" },
        ]"""
    campaigns.new_campaign(write_input(setup, "s.toml"), "d.toml")
    campaigns.tell("d.toml", write_input("heat,days,immersion,air,sugar,mass\n22.3,35,2,5,20,1\n"))
    stage = campaigns.trial_recipe("d.toml", 1).stages[0]
    assert (stage.days, stage.setpoints) == (35, {"heat": Fraction("22.3")})
    assert stage.times["push"] == 51  # 5/700 of 7200 s is 51.4 s


def test_constraint_holds_for_the_dose_after_rounding_to_seconds():
    setup = """recipe = "immersion.toml"
        constraints = ["dose <= 11"]
        target = [{ name = "mass" }]
        setting = [{ name = "dose", range = [4, 20], sets = "push", rate = 43200 }]"""
    campaigns.new_campaign(write_input(setup, "s.toml"), "d.toml", batch=30)
    trials = campaigns.ask("d.toml").trials
    recipes = [campaigns.trial_recipe("d.toml", trial.number) for trial in trials]
    # One second in 3 h gives 4, so a dose of 10 to 11 would round up to 3 s and give 12.
    assert {recipe.stages[0].times["push"] for recipe in recipes} == {1, 2}


def test_any_corrupted_campaign_is_rejected_or_plans_a_round():
    run_round(compute_true_shoots)
    lines = Path("c.toml").read_text().split("\n")
    line_indices = [*range(27), *range(-7, 0)]  # the set-up and the last trial
    values = ["0", "-1", "0.5", "1e90", "true", '""', '"days"', "[]", "[0, 0]", "[-1e99, 1e99]"]
    trial_counts = {}

    @settings(max_examples=80)
    @given(st.sampled_from(line_indices), st.sampled_from(values))
    def plan_corrupted_campaign(index, value):
        corrupted_lines = lines.copy()
        corrupted_lines[index] = f"{lines[index].partition('=')[0]}= {value}"
        with suppress(InputError):
            campaign = parse_campaign("\n".join(corrupted_lines), "c.toml")
            trial_counts[corrupted_lines[index]] = len(campaign.plan_next_round(2))

    plan_corrupted_campaign()
    assert set(trial_counts.values()) == {2}, trial_counts
