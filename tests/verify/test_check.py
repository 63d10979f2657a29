"""Tests `check` against exhaustive evaluation on a tiny plant, and on a case of each finding."""

import random
from dataclasses import replace

import pytest

from patterncc import check_rules
from patterncc.ir.interpreter import NOT_JUDGED, evaluate_predicates, evaluate_rules
from tests.verify import tiny
from tests.verify.builds import PLANT

NOISY_PLANT = PLANT.replace('unit = "bar"', 'unit = "bar"\nnoise = 0.02')


@pytest.fixture
def run_check(cli, tmp_path):
    def run_command(text, *options, plant=NOISY_PLANT):
        (tmp_path / "a.rules").write_text(text)
        (tmp_path / "plant.toml").write_text(plant or "")
        plant_options = ["--plant", tmp_path / "plant.toml"] if plant else []
        return cli("check", tmp_path / "a.rules", *plant_options, *options)

    return run_command


def find_ineffective_rules(rules):
    """Yield the kind and the rule number of each expected finding, by evaluating every cycle."""
    verdicts = evaluate_rules(rules, tiny.ALL_CYCLES, tiny.PLANT).verdicts
    for rule in rules.rules:
        matches = evaluate_predicates(rule.predicates, tiny.ALL_CYCLES, tiny.PLANT).all(axis=0)
        other_rules = replace(
            rules, rules=tuple(other for other in rules.rules if other is not rule)
        )
        if not matches[verdicts != NOT_JUDGED].any():
            yield "never matches", rule.number
        elif (evaluate_rules(other_rules, tiny.ALL_CYCLES, tiny.PLANT).verdicts == verdicts).all():
            yield "never decides", rule.number


def test_ineffective_rules_match_exhaustive_evaluation():
    rng = random.Random(0)
    kinds = set()
    for _ in range(15):
        is_ordered = rng.random() < 0.3
        lines = [tiny.generate_rule_line(rng, is_ordered) for _ in range(7)]
        lines = [line for line in lines if line.startswith("IF")]
        rules = tiny.parse_rule_lines(lines, is_ordered)
        findings = check_rules(rules, tiny.PLANT).findings
        actual = [
            (finding.kind, finding.rule_number)
            for finding in findings
            if finding.kind.startswith("never")
        ]
        assert actual == list(find_ineffective_rules(rules)), lines
        kinds |= {kind for kind, _ in actual}
    assert len(kinds) == 2


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("never matches", "IF Pa1 > 2 AND Pa2 < 1 AND deltaPa2 > 0.5 THEN block"),
        ("never decides", "IF Pa1 > 2 AND Pb1 > 2 THEN block WEIGHT 0.5"),
        ("conflict", "IF Pa1 > 1 AND Pb1 > 1 THEN block WEIGHT 2"),
        ("conflict", "IF Pa1 < 2 AND Pb1 > 3 THEN block"),
        ("out of range", "IF Pa2 < 130 AND Pb2 > 1 THEN block"),
        ("noise", "IF Pa2 > 1 AND Pa2 < 1.01 THEN block"),
        ("noise", "IF deltaPa2 > 0.01 THEN block"),
    ],
)
def test_a_finding_has_a_location_and_a_hint(run_check, kind, text):
    result = run_check(f"IF Pa1 > 1 AND Pb1 > 1 THEN leak\n{text}", "--json")
    (finding,) = (entry for entry in result.json["findings"] if entry["kind"] == kind)
    assert (result.status, finding["rule"], finding["line"]) == (1, 2, 2)
    assert finding["remedy"]


def test_a_dead_sensor_matters_only_where_its_reading_is_valid(run_check):
    rule = "IF Pa2 <= 0.5 THEN normal"
    assert run_check(rule).status == 0
    result = run_check(rule, plant=NOISY_PLANT.replace("range = [0, 4]", "range = [-1, 3]"))
    assert "dead sensor: R1 matches if Pa is dead and reads 0 bar" in result.stdout


def test_without_a_plant_the_skipped_checks_are_listed(run_check):
    result = run_check("IF Pa1 > 1 THEN leak\nIF Pa1 > 2 AND Pa1 < 1.5 THEN block", plant=None)
    assert "never matches: R2" in result.stdout
    assert "give --plant" in result.stdout


def test_a_timeout_fails_the_check(run_check):
    result = run_check("IF Pa1 > 1 THEN leak", "--time", 0, "--json")
    assert (result.status, result.json["undecided"]) == (1, [1])


@pytest.mark.parametrize(
    "text",
    [
        "SENSORS a, b\nIF deltab1 > 0 THEN x\nIF a3 > 1 THEN y",
        'IF vessel = "glass" THEN x\nIF a3 > 1 THEN y',
        "IF rpm > 0 THEN x\nIF heat < 1e30 AND rpm < 0.0001 THEN y",
    ],
)
def test_valid_rules_of_any_kind_pass_without_a_plant(cli, tmp_path, text):
    (tmp_path / "a.rules").write_text(text)
    assert cli("check", tmp_path / "a.rules").status == 0
