"""`proven` is true for correct code, however it is written, and false for incorrect code."""

import random
import re

import pytest

from patterncc import compile_program, verify_program
from tests.verify.builds import PLANT, RECIPE, RULES, VALVES, BuildFixture, replace_in_code
from tests.verify.random_rules import generate_rules_and_plant

ALARM_PANEL = '[alarms]\nacknowledge = "P0001"\nreset = "P0002"\nhorn = "P0042"\n'
VERDICT_ASSIGNMENT = "IF NOT xTrial THEN iIoVerdict := iVerdict; END_IF;"
BLINK_DECLARATION = "    xBlink : BOOL;"


def verify_fixture(build, **options):
    return verify_program(build.rules, build.plant, build.directory, build.recipe, **options)


@pytest.mark.parametrize("seed", range(6))
def test_random_rules_are_proven(seed, tmp_path):
    rules, plant = generate_rules_and_plant(seed, max_rule_count=5)
    compile_program(rules, plant, random.Random(seed).choice(["st", "k120s"])).save(tmp_path)
    assert verify_program(rules, plant, tmp_path).proven


@pytest.mark.parametrize(
    ("target", "file", "pattern", "replacement"),
    [
        ("st", "detector.st", "<= 1234", "< 1235"),
        ("k120s", "program.lst", "00030", "00031"),  # this rule outweighs the others anyway
    ],
)
def test_an_equivalent_edit_is_proven_and_reported(tmp_path, target, file, pattern, replacement):
    build = BuildFixture(tmp_path, target)
    line_number = replace_in_code(build.directory / file, pattern, replacement)
    result = verify_fixture(build)
    assert result.proven
    assert result.proven_edits == [f"{file}:{line_number}"]


@pytest.mark.parametrize("table", [False, True])
def test_equivalent_rules_are_proven_on_the_old_build(tmp_path, table):
    build = BuildFixture(tmp_path, "k120s", table)
    build.rules.write_text(RULES.replace("Pa2 <= 1.234", "Pa2 < 1.2345 AND Pa2 < 3"))
    result = verify_fixture(build)
    assert result.proven
    assert any("fingerprint" in note for note in result.not_checked)


def test_predict_replays_a_cycle_that_only_the_proof_finds(cli, tmp_path):
    rules_with_exception = RULES.replace("Pa5 > 0.987", "Pa5 > 0.987 AND Pb2 <> 3.141")
    build = BuildFixture(tmp_path, "k120s", table=True, rules=rules_with_exception)
    original_rules = tmp_path / "old.rules"
    original_rules.write_text(RULES)
    result = cli("verify", original_rules, "--plant", build.plant, build.directory, "--json")
    assert (result.status, result.json["proven"]) == (1, False)
    assert "found by the proof" in result.stderr
    cycle_path = result.json["failure"]["cycle"]
    outputs = [
        cli("predict", rules_path, cycle_path, "--plant", build.plant).stdout
        for rules_path in (original_rules, build.rules)
    ]
    assert ["normal" in output.splitlines()[1].split(",") for output in outputs] == [True, False]


@pytest.mark.parametrize(
    ("declaration", "edit", "message"),
    [
        pytest.param(
            "iLast : INT;",
            "IF xDecided AND iLast = 3141 THEN iIoVerdict := 0; END_IF;"
            " IF xDecided THEN iLast := aiHistory[1]; END_IF;",
            "only after another cycle",
            id="state from the previous cycle",
        ),
        pytest.param(
            "iSum : INT;",
            "IF xDecided AND aiHistory[1] = 3141 THEN iSum := aiHistory[1] * 11; END_IF;",
            "overflow: 34551",
            id="an overflow on one reading",
        ),
        pytest.param(
            "tonStale : TON;",
            "tonStale(IN := NOT xRunning, PT := T#9d); IF tonStale.Q THEN iIoVerdict := 0; END_IF;",
            "plc.verdict shows 0, where a fresh compile shows",
            id="a verdict that is cleared after days",
        ),
        pytest.param(
            "xMute AT %IX0.7 : BOOL;",
            "IF xMute THEN iIoVerdict := 0; END_IF;",
            "xMute becomes 1",
            id="an undeclared input",
        ),
    ],
)
def test_a_fault_that_the_tests_miss_is_not_proven(tmp_path, declaration, edit, message):
    build = BuildFixture(tmp_path, "st")
    replace_in_code(
        build.directory / "program.st", BLINK_DECLARATION, f"{BLINK_DECLARATION} {declaration}"
    )
    replace_in_code(
        build.directory / "program.st", VERDICT_ASSIGNMENT, f"{VERDICT_ASSIGNMENT} {edit}"
    )
    result = verify_fixture(build)
    assert result.targets, "the simulated tests must pass, so that the proof runs"
    assert not result.proven
    assert message in str(result.failure.error)


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [("AND NOT M1043", "AND NOT P0007"), ("MOV     00000 D1029", "MOV     D4982 D1029")],
)
def test_a_listing_that_reads_an_unnamed_input_is_refuted(tmp_path, pattern, replacement):
    build = BuildFixture(tmp_path, "k120s")
    line_number = replace_in_code(build.directory / "program.lst", pattern, replacement)
    result = verify_fixture(build)
    assert not result.proven
    assert re.search("(P0007|D4982) becomes", result.failure.error.remedy)
    assert result.failure.error.place.line == line_number


def test_a_listing_with_a_recipe_and_a_shadow_of_a_stop_is_proven(tmp_path):
    plant = PLANT + VALVES + '[[fault]]\nname = "leak"\nshadow = true\nstop = true\n'
    assert verify_fixture(BuildFixture(tmp_path, "k120s", plant=plant, recipe=RECIPE)).proven


def test_a_reading_that_moves_a_valve_is_refuted(tmp_path):
    build = BuildFixture(tmp_path, "st", plant=PLANT + VALVES, recipe=RECIPE)
    edit = "IF xDecided AND aiHistory[1] = 3141 THEN xIoPushValve := TRUE; END_IF;"
    replace_in_code(
        build.directory / "program.st", VERDICT_ASSIGNMENT, f"{VERDICT_ASSIGNMENT} {edit}"
    )
    assert re.search("push_valve (is moved|.* shows 1)", verify_fixture(build).failure.error.cause)


@pytest.mark.parametrize(
    ("table", "file", "pattern", "replacement"),
    [
        (False, "program.st", "> 28800", "> 28801"),
        (False, "program.st", "16#0004", "16#0008"),
        (False, "program.st", "T#30s", "T#29s"),
        (False, "program.st", "16#3FFF", "16#1FFF"),
        (False, "program.st", "iFirstSample := iSample", "iFirstSample := 0"),
        (True, "program.st", "iActiveBank := 0", "iActiveBank := 1"),
        (True, "detector.st", "xRowExtra THEN", "xRowExtra AND xRowPick THEN"),
    ],
)
def test_an_edit_outside_the_rule_proof_is_refuted_by_the_reference_build(
    tmp_path, table, file, pattern, replacement
):
    build = BuildFixture(tmp_path, "st", table, plant=PLANT + ALARM_PANEL)
    line_number = replace_in_code(build.directory / file, pattern, replacement)
    result = verify_fixture(build)
    assert not result.proven
    assert "where a fresh compile shows" in result.failure.error.cause
    assert result.failure.error.place.line == line_number


def test_an_overdue_alarm_that_is_one_second_late_fails_on_a_listing(tmp_path):
    build = BuildFixture(tmp_path, "k120s")
    replace_in_code(build.directory / "program.lst", "28800", "28801")
    assert "a fresh compile" in verify_fixture(build, proof=False).failure.error.cause


def test_a_table_program_is_proven_with_a_new_comment(tmp_path):
    build = BuildFixture(tmp_path, "k120s", table=True)
    replace_in_code(build.directory / "program.lst", "END$", "END ; checked")
    assert verify_fixture(build).proven


def test_a_failing_cycle_is_removed_by_the_next_run_unless_that_replays_it(cli, tmp_path):
    build = BuildFixture(tmp_path, "st")
    cycle_path = build.directory / "failing-cycle.csv"
    replace_in_code(build.directory / "detector.st", "<= 1234", "< 1234")
    assert cli(*build.verify_arguments).status == 1
    content = cycle_path.read_bytes()
    BuildFixture(tmp_path, "st")
    assert cli(*build.verify_arguments, "--data", cycle_path).status == 0
    assert cycle_path.read_bytes() == content
    assert cli(*build.verify_arguments).status == 0
    assert not cycle_path.exists()


def test_a_failing_cycle_never_replaces_an_input(cli, tmp_path):
    build = BuildFixture(tmp_path, "st")
    replace_in_code(build.directory / "detector.st", "<= 1234", "< 1234")
    assert cli(*build.verify_arguments, "--failing", build.rules).status == 1
    assert build.rules.read_text() == RULES


@pytest.mark.parametrize(
    ("table", "max_weight"), [(True, 40), (False, 30_000)], ids=["16 bits", "32 bits"]
)
def test_many_votes_for_and_against_are_proven(tmp_path, table, max_weight):
    rng = random.Random(0)
    lines = (
        f"IF Pa{rng.randint(1, 6)} > {index / 20} AND Pb{rng.randint(1, 6)} < {4 - index / 20}"
        f" THEN {rng.choice(['normal', 'leak', 'block'])}"
        f" WEIGHT {rng.randint(-max_weight, max_weight) or 1}"
        for index in range(1, 50)
    )
    build = BuildFixture(tmp_path, "k120s", table, rules="\n".join(lines))
    assert verify_fixture(build, seconds=120).proven
