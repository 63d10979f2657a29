"""The `verify` command passes the compiler's output, and fails a build that was changed."""

import json
import re

import pytest

from tests.verify.builds import PLANT, RECIPE, RULES, VALVES, BuildFixture, replace_in_code

TARGETS = ["st", "k120s"]
CODE_FILES = {"st": "detector.st", "k120s": "program.lst"}
FAULT_ACTIONS = """
[alarms]
rules = ["burst"]

[[output]]
name = "blower"
address = "P0044"
safe = "off"

[[fault]]
name = "burst"
boost = { output = "blower", time = "20 s", retries = 2 }

[[fault]]
name = "leak"
confirm = [2, 3]
"""
RESERVED_MEMORY = """
[memory]
words = "D0100..D1900"
retained = "D2000..D3100"
bits = "M0100..M030F"
timers = "T188..T195"
first_step = 1200
"""


def build_all_targets(root):
    """Compile every target into one build directory, and return the first build."""
    builds = [BuildFixture(root, target) for target in TARGETS]
    return builds[0]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"plant": PLANT.replace("period = 1", "period = 0.1") + RESERVED_MEMORY},
        {"plant": PLANT + FAULT_ACTIONS},
        {"plant": PLANT + VALVES, "recipe": RECIPE},
        {"rules": "ORDERED\nDECIDE AT 4\nIF Pa2 < 1 THEN leak\nIF mean(Pa(1..3)) < 2 THEN block"},
    ],
    ids=["plain", "fragment", "actions", "recipe", "ordered"],
)
def test_an_unedited_build_passes(cli, tmp_path, target, table, inputs):
    result = cli(*BuildFixture(tmp_path, target, table, **inputs).verify_arguments, "--json")
    assert result.status == 0, result.stderr
    (statistics,) = result.json["targets"]
    assert (statistics["target"], statistics["table"]) == (target, table)
    assert "sample timing" in statistics["situations"]
    assert result.json["deciding"] == result.json["tests"] > 0


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("constant", [1234, 77, 2344, 555, 987, 432])
@pytest.mark.parametrize("shift", [-1, 1])
def test_a_threshold_moved_by_one_count_fails_at_its_line(cli, tmp_path, target, constant, shift):
    build = BuildFixture(tmp_path, target)
    line_number = replace_in_code(
        build.directory / CODE_FILES[target], rf"\b0*{constant}\b", str(constant + shift)
    )
    result = cli(*build.verify_arguments, "--json")
    assert (result.status, result.json["passed"], result.json["proven"]) == (1, False, False)
    assert result.json["failure"]["line"] == line_number


@pytest.mark.parametrize(
    ("target", "file", "pattern", "replacement", "message"),
    [
        ("st", "detector.st", "<= 1234", "< 1234", "but the rules give"),
        ("st", "detector.st", "<= 1234", "= 1234", "but the rules give"),
        ("st", "detector.st", r"\+ 30", "+ 3", "but the rules give"),
        ("st", "detector.st", "Sample = 3", "Sample = 4", "after sample 3"),
        ("st", "detector.st", "> 3999", "> 4000", "not judged"),
        ("st", "detector.st", "Decided AND NOT SensorFault", "Decided", "overflow"),
        ("st", "detector.st", "Verdict := 0;", "Verdict := Verdict;", "after the start"),
        ("st", "detector.st", "Verdict := 1", "Verdict := TRUE", "where INT"),
        ("st", "program.st", r"\+ T#1s", "+ T#1s5ms", "but the rules give"),
        ("st", "program.st", " AND NOT xFirstScan", "", "after power-up"),
        ("st", "program.st", "VAR RETAIN", "VAR", "clears a latched alarm"),
        ("k120s", "program.lst", r"<=(.*01234)", r"<\1", "but the rules give"),
        ("k120s", "program.lst", r"ADD(.*00030)", r"SUB\1", "but the rules give"),
        ("k120s", "program.lst", "D4980", "D4979", "but the rules give"),
        ("k120s", "program.lst", "D3400", "D3399", "but the rules give"),
        ("k120s", "program.lst", "AND NOT F0012", "AND NOT F0011", "after power-up"),
        ("k120s", "program.lst", "^0001", "0002", "step number"),
        ("k120s", "program.lst", "LOAD ", "LAOD ", "not among"),
    ],
)
def test_a_changed_program_fails_at_its_line(
    cli, tmp_path, target, file, pattern, replacement, message
):
    build = BuildFixture(tmp_path, target)
    line_number = replace_in_code(build.directory / file, pattern, replacement)
    result = cli(*build.verify_arguments)
    assert result.status == 1
    assert message in result.stderr
    assert f"{file}:{line_number}\n" in result.stderr or message == "overflow"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("table", [False, True])
def test_predict_replays_the_failing_cycle(cli, tmp_path, target, table):
    build = BuildFixture(tmp_path, target, table)
    compiled_rules = tmp_path / "old.rules"
    compiled_rules.write_text(RULES)
    build.rules.write_text(RULES.replace("1.234", "1.235"))
    result = cli(*build.verify_arguments, "--json")
    assert result.status == 1
    assert "Pa2 <= 1.235" in result.stderr
    cycle_path = result.json["failure"]["cycle"]
    outputs = [
        cli("predict", rules, cycle_path, "--plant", build.plant).stdout
        for rules in (compiled_rules, build.rules)
    ]
    assert ["leak" in output.splitlines()[1].split(",") for output in outputs] == [False, True]


@pytest.mark.parametrize("target", TARGETS)
def test_data_with_blanks_out_of_range_readings_and_missing_samples_is_tested(
    cli, tmp_path, target
):
    data = tmp_path / "data.csv"
    rows = [
        "Pa2,Pa3,Pa5,Pa6,Pb1,Pb3,Pb4,Pb6",
        "1,1,1,1,1,1,2,3",
        "1,,1,1,1,1,2,3",
        "1e9" + ",1" * 7,
    ]
    data.write_text("\n".join(rows))
    build = BuildFixture(tmp_path, target)
    result = cli(*build.verify_arguments, "--data", data, "--json")
    assert (result.status, result.json["data_cycles"]) == (0, 3)
    data.write_text("\n".join(rows).replace("Pa5", "Pa4"))
    assert cli(*build.verify_arguments, "--data", data).status == 2


def test_every_target_in_the_directory_is_checked(cli, tmp_path):
    build = build_all_targets(tmp_path)
    result = cli(*build.verify_arguments)
    assert re.findall(r"^(\w+) \(inline.*passed", result.stdout, re.MULTILINE) == TARGETS
    assert "Not checked:\n" in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("D4981", "D4982", "sensor.1 at D4982"),
        ('"leak", "block"', '"block", "leak"', "classes are"),
        ("samples = 6", "samples = 7", "another length"),
        ("period = 1", "period = 2", "but the rules give"),
        ("range = [0, 4]", "range = [0, 5]", "but the rules give"),
    ],
)
def test_a_plant_that_changed_since_the_compile_fails(cli, tmp_path, old, new, message):
    build = BuildFixture(tmp_path, "k120s")
    build.plant.write_text(PLANT.replace(old, new))
    result = cli(*build.verify_arguments)
    assert result.status == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("file", "content", "status"),
    [
        ("program.lst", None, 2),
        ("k120s.json", None, 2),
        ("k120s.json", json.dumps({"format": 2}).encode(), 2),
        ("k120s.json", b"{", 1),
        ("k120s.json", json.dumps({"format": 1}).encode(), 1),
        ("program.lst", b"", 1),
        ("program.lst", bytes(range(256)), 1),
        ("program.lst", b"0000  END\n", 1),
    ],
)
def test_a_missing_file_is_invalid_input_and_a_corrupt_one_fails(
    cli, tmp_path, file, content, status
):
    build = BuildFixture(tmp_path, "k120s")
    path = build.directory / file
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    assert cli(*build.verify_arguments).status == status


def test_files_saved_on_windows_pass(cli, tmp_path):
    build = build_all_targets(tmp_path)
    for path in build.directory.iterdir():
        path.write_text(path.read_text("utf-8-sig"), "utf-8-sig", newline="\r\n")
    assert cli(*build.verify_arguments).status == 0


def test_a_directory_without_rules_or_a_recipe_is_invalid_input(cli, tmp_path):
    build = BuildFixture(tmp_path, "st")
    assert cli("verify", "--plant", build.plant, build.directory).status == 2


def test_only_a_finished_proof_is_called_proven(cli, tmp_path):
    build = build_all_targets(tmp_path)
    command = ["verify", build.rules, "--plant", build.plant, build.directory, "--json"]
    results = [cli(*command, *options) for options in ([], ["--no-proof"], ["--time", 0])]
    assert [(result.status, result.json["proven"]) for result in results] == [
        (0, True),
        (0, False),
        (1, False),
    ]
    assert results[0].json["assumptions"]
    assert "not proven" in results[2].stderr


def test_the_proof_finds_a_change_that_the_tests_miss(cli, tmp_path):
    build = BuildFixture(tmp_path, "st")
    line_number = replace_in_code(
        build.directory / "detector.st", "> 987", "> 987 AND aiHistory[5] <> 3141"
    )
    without_proof = cli(*build.verify_arguments)
    assert "tests passed" in without_proof.stdout
    assert "where a fresh compile shows" in without_proof.stderr
    result = cli("verify", build.rules, "--plant", build.plant, build.directory, "--json")
    assert (result.status, result.json["failure"]["line"]) == (1, line_number)
    assert "5:3141" in result.stderr
