"""Tests that `explain` gives the verdict of `predict`, with the readings that caused it."""

import numpy as np
import pytest
from bs4 import BeautifulSoup

from patterncc.api.explaining import explain
from patterncc.api.predicting import predict
from patterncc.api.simulating import simulate
from tests.report.examples import PLANT_PATH, make_cycle_table, write_input_file

RULES = """DEFAULT normal
IF P5 < 0.35 AND deltaP4 > 0.1 THEN leak WEIGHT 3
IF mean(P4..6) < 0.3 THEN blockage WEIGHT 2
IF P5 > 0.65 AND P1 <= 0 THEN blockage
ALARM IF P6 < 0.25 THEN low
"""


@pytest.fixture
def run_explain(cli, tmp_path):
    def run_explain(*options, rules=RULES, frame=None):
        frame = make_cycle_table(6, noise=0) if frame is None else frame
        return cli(
            "explain",
            write_input_file(tmp_path, rules),
            write_input_file(tmp_path, frame),
            *options,
        )

    return run_explain


def test_explain_lists_votes_readings_and_near_misses(run_explain):
    result = run_explain("--cycle", 2, "--json").json
    assert (result["verdict"], result["votes"]) == ("leak", {"leak": 3, "blockage": 2, "normal": 0})
    assert [[rule["rule"] for rule in result[key]] for key in ("matched", "missed", "alarms")] == [
        [1, 2],
        [3],
        [4],
    ]
    text = run_explain("--cycle", 2).stdout
    assert "yes  the change in P from sample 3 to sample 4 is above 0.1: 0.2" in text
    assert "NO   P at sample 5 is above 0.65: 0.2" in text


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        ("DEFAULT normal\nIF P1 > 9 THEN a", "normal. No rule matched, so this is the DEFAULT"),
        ("IF P1 > 9 THEN a", "none. No rule matched, and there is no DEFAULT"),
        ("IF P1 < 9 THEN a\nIF P2 < 9 THEN b", "a. It ties with b"),
        ("ORDERED\nIF P1 > 9 THEN a\nIF P1 < 9 THEN b\nIF TRUE THEN c", "b. R2 is the first"),
    ],
)
def test_explain_describes_how_the_verdict_was_decided(run_explain, rules, why):
    assert f"Cycle 6: {why}" in run_explain(rules=rules).stdout


def test_a_cycle_that_is_not_judged_names_its_bad_sample_and_shows_no_diagnosis(run_explain):
    frame = make_cycle_table(2, noise=0)
    frame.loc[1, "P2"] = np.nan
    result = run_explain("--json", frame=frame).json
    assert result["verdict"] == "not judged" and "P2 is blank" in result["why"]
    assert not result["matched"] and not result["votes"]


def test_with_a_plant_readings_are_rounded_to_counts(run_explain):
    frame = simulate(cycles=1, runs=1).assign(Ps10=0.13004)
    text = run_explain(
        "--plant", PLANT_PATH, rules='IF Ps10 <= 0.13 THEN "fault 6"', frame=frame
    ).stdout
    assert "yes  Ps at 10 s is at most 0.13 bar: 0.13 bar" in text


def test_a_cycle_is_selected_by_number_or_start_time(run_explain):
    frame = make_cycle_table(
        2, cycle=[17, 18], start_time=["2026-04-03 10:00:00", "2026-04-03 13:00:00"]
    )
    assert run_explain("--cycle", 17, frame=frame).stdout.startswith("Cycle 17: normal")
    assert run_explain("--cycle", "2026-04-03 13:00", frame=frame).stdout.startswith(
        "Cycle 18: leak"
    )
    assert "2 cycles match" in run_explain("--cycle", "2026-04-03", frame=frame).stderr
    assert "The first is 17" in run_explain("--cycle", 1, frame=frame).stderr


def test_explain_and_predict_give_the_same_verdicts(tmp_path):
    frame, rules = make_cycle_table(20, noise=0.2), write_input_file(tmp_path, RULES)
    verdicts = [explain(rules, frame, number).verdict for number in range(1, 21)]
    assert verdicts == predict(rules, frame)["verdict"].tolist()


def test_the_page_names_its_cycle_and_draws_it_over_the_labelled_normal_cycles(
    run_explain, tmp_path
):
    frame = make_cycle_table(2, start_time=["2026-04-03 10:00:00", "2026-04-03 13:00:00"])
    page = tmp_path / "why.html"
    run_explain("-o", page, frame=frame)
    text = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser").text
    assert 'started at 2026-04-03 13:00:00, labelled "leak"' in text and "normal cycles:" in text
    run_explain("-o", page, frame=frame.drop(columns="label"))
    assert "the other cycles:" in page.read_text(encoding="utf-8")
