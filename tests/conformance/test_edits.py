"""An edit of the code is proven to change nothing, refuted by a run, or fails `verify`."""

from pathlib import Path

import pytest

from patterncc import verify_program
from tests.verify.builds import PLANT, RECIPE, VALVES, BuildFixture, replace_in_code
from tests.verify.mutations import (
    PROGRAM_KINDS,
    TARGETS,
    EditedBuild,
    has_difference_after,
    locate_signals,
)

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "runtime" / "verify-interlock"


def verify_edited(build, **options):
    return verify_program(build.rules, build.plant, build.edited_directory, build.recipe, **options)


def is_decided(build, result):
    """Return whether `result` proves the edit, or refutes it. A refuting run must reproduce."""
    if result.passed:
        return bool(result.proven_edits)
    if "not proven" in result.failure.error.cause:
        return False
    events = result.failure.run
    return not events or has_difference_after(build.load_plcs(), events)


def test_an_edited_interlock_is_refuted_with_the_undriven_output_on(cli, tmp_path):
    inputs = [
        CASE_DIRECTORY / "a.rules",
        "--plant",
        CASE_DIRECTORY / "p_vent.toml",
        "--recipe",
        CASE_DIRECTORY / "recipe.toml",
    ]
    assert cli("compile", *inputs, "-o", tmp_path).status == 0
    line_number = replace_in_code(tmp_path / "program.lst", "AND NOT P0044", "AND NOT P0040")
    result = cli("verify", *inputs, tmp_path)
    assert result.status == 1
    assert "withdraw_valve (P0041) shows 1, where a fresh compile shows 0" in result.stderr
    assert "vent (P0044) becomes 1" in result.stderr
    assert f"program.lst:{line_number}\n" in result.stderr


@pytest.mark.parametrize(
    ("target", "file"),
    [
        ("k120s", "program.lst"),
        ("st", "program.st"),
        ("plcopen", "*.xml"),
        ("xec", "*variables.csv"),
    ],
)
def test_a_changed_comment_is_not_reported_as_an_edit(tmp_path, target, file):
    build = EditedBuild(tmp_path, "inline", target)
    (path,) = build.edited_directory.glob(file)
    content = path.read_bytes()
    assert b"ingerprint" in content
    path.write_bytes(content.replace(b"ingerprint", b"irst word"))
    result = verify_edited(build, proof=False)
    assert result.passed, result.failure
    assert not result.proven_edits


@pytest.mark.parametrize(
    ("kind", "target", "file", "pattern", "replacement"),
    [
        ("inline", "k120s", "program.lst", r"(TON +T230) 00500", r"\1 00501"),
        ("inline", "st", "detector.st", "Sample < 5", "Sample <> 5"),
        ("table", "k120s", "program.lst", r"FOR     00064", "FOR     00005"),
        ("table", "st", "detector.st", r"aiWindow\[0\] <= 0", "aiWindow[0] = 0"),
        ("recipe", "st", "program.st", r"xWet := aiSteps\[0\] <> 0", "xWet := aiSteps[0] > 0"),
    ],
)
def test_an_edit_that_needs_an_invariant_is_proven(
    tmp_path, kind, target, file, pattern, replacement
):
    build = EditedBuild(tmp_path, kind, target)
    line_number = replace_in_code(build.edited_directory / file, pattern, replacement)
    result = verify_edited(build, proof=False)
    assert result.passed, result.failure
    assert result.to_dict()["proven_edits"] == [f"{file}:{line_number}"]


@pytest.mark.parametrize(
    ("kind", "target", "file", "pattern", "replacement"),
    [
        # This fails only after an upload of rules with a longer mean.
        ("table", "k120s", "program.lst", r"FOR     00064", "FOR     00004"),
        ("table", "st", "program.st", r" AND \(diSavedNotCycles = \S+\)", ""),  # a partial loss
        ("recipe", "k120s", "program.lst", r"(TON +T\d+) 00040", r"\1 00039"),  # a shorter boost
        ("recipe", "st", "program.st", r"\) > 900\)", ") > 901)"),  # a preset past its limit
        ("recipe", "st", "program.st", r"diChecksum \+ 1;", "diAllOnes + 1;"),  # a forged bank
        ("recipe", "k120s", "program.lst", r"(GMOV +#.*) 00010", r"\1 00009"),  # a high word
        ("recipe", "st", "program.st", "diNewAge < 2000000000", "diNewAge < 2000000001"),
    ],
)
def test_an_edit_that_the_tests_miss_is_refuted(tmp_path, kind, target, file, pattern, replacement):
    build = EditedBuild(tmp_path, kind, target)
    replace_in_code(build.edited_directory / file, pattern, replacement)
    result = verify_edited(build, proof=False)
    assert result.targets, "the simulated tests must pass, so that the edit check runs"
    assert has_difference_after(build.load_plcs(), result.failure.run)


@pytest.mark.parametrize(
    ("target", "file"),
    [("plcopen", "plcopen.xml"), ("codesys", "codesys.xml"), ("xec", "xec-body.st")],
)
def test_edits_of_a_program_with_a_modbus_window_are_decided(cli, tmp_path, target, file):
    build = BuildFixture(tmp_path, target, plant=locate_signals(PLANT))
    line_number = replace_in_code(
        build.directory / file, r"aiLatched\[0\] = 0\)", "0 = aiLatched[0])"
    )
    assert f"Edited from {file}:{line_number}: proven" in cli(*build.verify_arguments).stdout
    replace_in_code(build.directory / file, "T#30s", "T#31s")
    assert "where a fresh compile shows" in cli(*build.verify_arguments).stderr


def test_a_write_outside_the_memory_map_is_refuted(tmp_path):
    build = BuildFixture(tmp_path, "k120s")

    def insert_rung(end_match):
        step = int(end_match[1])
        return f"{step:04}  LOAD F0010\n{step + 1:04}  OUT M0005\n{step + 2:04}  END"

    replace_in_code(build.directory / "program.lst", r"^(\d+)  END", insert_rung)
    error = verify_program(build.rules, build.plant, build.directory, proof=False).failure.error
    assert error.cause == "M0005 shows 1, where a fresh compile shows 0"


def test_a_variable_at_a_new_output_address_fails(tmp_path):
    build = BuildFixture(tmp_path, "st")
    replace_in_code(build.directory / "program.st", "xBlink : BOOL", "xBlink AT %QX0.7 : BOOL")
    error = verify_program(build.rules, build.plant, build.directory, proof=False).failure.error
    assert "a variable at %QX0.7" in error.cause


def test_an_edit_that_times_out_fails_even_with_no_proof(cli, tmp_path):
    build = BuildFixture(tmp_path, "st")
    replace_in_code(build.directory / "detector.st", "<= 1234", "< 1235")
    result = cli(*build.verify_arguments, "--time", 0)
    assert result.status == 1
    assert "not proven" in result.stderr


@pytest.mark.parametrize(("missing", "hint"), [("rules", "RULES"), ("recipe", "--recipe")])
def test_inline_code_is_not_passed_without_all_of_its_inputs(cli, tmp_path, missing, hint):
    build = BuildFixture(tmp_path, "k120s", plant=PLANT + VALVES, recipe=RECIPE)
    setattr(build, missing, None)
    result = cli(*build.verify_arguments)
    assert result.status == 1
    assert "not proven" in result.stderr
    assert hint in result.stderr


def test_a_table_program_is_compared_without_its_rules(cli, tmp_path):
    build = BuildFixture(tmp_path, "k120s", table=True, plant=PLANT + VALVES, recipe=RECIPE)
    build.rules = None
    assert cli(*build.verify_arguments).status == 0
    replace_in_code(build.directory / "program.lst", r"(TON +T\d+) 00300", r"\1 00290")
    assert "where a fresh compile shows" in cli(*build.verify_arguments).stderr


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", PROGRAM_KINDS)
def test_seeded_edits_are_refuted_or_proven(tmp_path, kind, target):
    build = EditedBuild(tmp_path, kind, target)
    for index in range(2):
        description = build.apply_edit(f"{kind}/{target}/{index}")
        result = verify_edited(build, proof=False)
        assert is_decided(build, result), (description, result.failure)
