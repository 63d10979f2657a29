"""`diff` against the interpreter on every cycle of a tiny plant, and as a command."""

import random

import pytest

from patterncc import compare_rules, simplify_rules
from patterncc.verify.rule_equivalence import evaluate_outcomes
from tests.verify import tiny
from tests.verify.builds import PLANT, RULES
from tests.verify.random_rules import generate_rules_and_plant


@pytest.fixture
def diff(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_diff(old, new, *options, plant=PLANT):
        for name, text in (("old.rules", old), ("new.rules", new), ("plant.toml", plant)):
            (tmp_path / name).write_text(text)
        return cli("diff", "old.rules", "new.rules", "--plant", "plant.toml", *options)

    return run_diff


def test_rules_are_reported_equal_exactly_when_every_cycle_has_the_same_outcome():
    rng = random.Random(0)
    equal_count = 0
    for _ in range(60):
        is_ordered = rng.random() < 0.3
        old_lines = [tiny.generate_rule_line(rng, is_ordered) for _ in range(5)]
        new_lines = [*old_lines[:4], tiny.generate_rule_line(rng, is_ordered)]
        new_lines = new_lines[: rng.choice([4, 5])]
        old = tiny.parse_rule_lines(old_lines, is_ordered)
        new = tiny.parse_rule_lines(new_lines, is_ordered)
        result = compare_rules(old, new, tiny.PLANT)
        old_outcomes = evaluate_outcomes(old, tiny.ALL_CYCLES, tiny.PLANT)
        new_outcomes = evaluate_outcomes(new, tiny.ALL_CYCLES, tiny.PLANT)
        assert result.equal == (old_outcomes == new_outcomes), (old_lines, new_lines)
        assert result.equal or result.example.old != result.example.new
        equal_count += result.equal
    assert 10 < equal_count < 50


@pytest.mark.parametrize("seed", range(15))
def test_simplified_rules_are_proven_equal(seed):
    rules, plant = generate_rules_and_plant(seed)
    assert compare_rules(rules, simplify_rules(rules, plant).rules, plant).equal


def test_a_one_count_change_among_200_predicates_is_found_and_predict_replays_it(diff, cli):
    rng = random.Random(0)

    def generate_predicate():
        sample = f"{rng.choice(['Pa', 'Pb'])}{rng.randint(1, 6)}"
        return f"{sample} {rng.choice(['<=', '>'])} {rng.randint(500, 3400) / 1000}"

    lines = [
        f"IF {generate_predicate()} AND {generate_predicate()}"
        f" THEN {rng.choice(['normal', 'leak', 'block'])} WEIGHT {rng.randint(1, 50)}"
        for _ in range(99)
    ]
    old = "\n".join([*lines, "IF Pa2 <= 3.456 AND Pb3 > 1 THEN leak WEIGHT 40"])
    result = diff(old, old.replace("3.456", "3.457"), "-o", "cycle.csv", "--json")
    assert (result.status, result.json["cycle"]["Pa2"]) == (1, 3.457)
    assert [line[:6] for line in result.json["changes"]] == ["- R100", "+ R100"]
    for side in ("old", "new"):
        output = cli("predict", f"{side}.rules", "cycle.csv", "--plant", "plant.toml").stdout
        assert result.json["example"][side]["verdict"] in output.splitlines()[1].split(",")


def test_a_change_within_one_count_needs_no_change_to_the_plc(diff):
    result = diff(RULES, RULES.replace("1.234", "1.2349"))
    assert result.status == 0
    assert "Proven equal" in result.stdout
    assert "needs no change" in result.stdout


def test_an_alarm_that_comes_later_is_a_difference(diff):
    result = diff(RULES, RULES.replace("Pa3 <= 0.432", "Pa3 <= 0.432 AND Pa4 < 9"))
    assert result.status == 1
    assert 'alarm "burst" at sample 3 -> at sample 4' in result.stdout


def test_an_earlier_verdict_is_a_difference(diff):
    result = diff("IF Pa1 > 1 THEN leak", "DECIDE AT 2\nIF Pa1 > 1 THEN leak", "--json")
    assert (result.status, result.json["example"]["old"]["verdict"]) == (1, "not judged")


def test_past_cycles_that_change_are_listed(diff, tmp_path):
    (tmp_path / "past.csv").write_text("Pa1,Pb1\n0.5,1\n1.5,1\n2.5,1\n1.7,1\n")
    result = diff("IF Pa1 > 1 THEN leak", "IF Pa1 > 2 THEN leak", "--data", "past.csv")
    assert "2 of 4 change" in result.stdout
    assert '2 x verdict "leak" -> "none" (row 2, 4)' in result.stdout


IEC_PLANT = PLANT.replace("D498", "%IW").replace("P0000", "%IX0.0").replace("D3400", "%QW0")
UNPINNED_PLANT = PLANT.replace('classes = ["normal", "leak", "block"]', "")
OVERSIZED_RULES = "".join(
    f"IF Pa1 = {index / 100} AND Pb1 = {index / 100} THEN leak\n" for index in range(1, 80)
)


@pytest.mark.parametrize(
    ("plant", "new", "can_upload"),
    [
        (PLANT, RULES, True),
        (IEC_PLANT, RULES, True),
        (UNPINNED_PLANT, RULES, False),
        (PLANT, OVERSIZED_RULES, False),
    ],
    ids=["fits", "IEC addresses", "no pinned classes", "too many rows"],
)
def test_the_result_says_whether_the_new_rules_can_be_uploaded(diff, plant, new, can_upload):
    assert diff("IF Pa1 > 1 THEN leak", new, "--json", plant=plant).json["upload"] == can_upload


def test_a_missing_cpu_on_the_xgb_target_does_not_prevent_an_upload(diff, cli):
    plant = PLANT.replace("[plc]", '[plc]\ntarget = "xgb"')
    result = diff("IF Pa1 > 1 THEN leak", RULES, "--json", plant=plant)
    assert (result.json["upload"], result.json["obstacle"]) == (True, None)
    compilation = cli("compile", "new.rules", "--plant", "plant.toml", "--table", "-o", "build")
    assert "needs plc.cpu" in compilation.stderr


def test_codes_that_recompiling_would_change_are_listed(diff):
    old = "CLASSES leak, block\nIF Pa1 > 1 THEN leak\nIF Pa1 <= 1 THEN block"
    new = old.replace("leak, block", "block, leak")
    assert 'verdict code of "leak" from 1 to 2' in diff(old, new, plant=UNPINNED_PLANT).stdout
    assert "code" not in diff(old, new).stdout


def test_a_timeout_is_not_reported_as_equal(diff):
    result = diff(RULES, RULES.replace("WEIGHT 30", "WEIGHT 31"), "--time", 0, "--json")
    assert (result.status, result.json["equal"]) == (1, False)
    assert "time limit" in result.json["undecided"]


def test_the_saved_cycle_never_overwrites_an_input(diff, tmp_path):
    assert diff(RULES, RULES.replace("1.234", "2"), "-o", "old.rules").status == 2
    assert (tmp_path / "old.rules").read_text() == RULES
