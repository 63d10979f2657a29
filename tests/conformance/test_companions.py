"""`verify` fails a build whose ladder, memory map, lists or manifest disagree with its program."""

import re
import shutil
from pathlib import Path

import pytest

from patterncc import verify_program
from tests.verify.builds import PLANT, RULES, BuildFixture, replace_in_code
from tests.verify.mutations import locate_signals

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "runtime" / "verify-stale-ladder"


def verify_without_proof(build):
    return verify_program(build.rules, build.plant, build.directory, build.recipe, proof=False)


def replace_first(path, pattern, replacement):
    """Replace the first match of `pattern` in the file, and return its line number."""
    text = path.read_text("utf-8")
    match = re.search(pattern, text)
    path.write_text(re.sub(pattern, replacement, text, count=1), "utf-8")
    return 1 + text.count("\n", 0, match.start())


def test_several_stale_files_are_reported_one_at_a_time(cli, tmp_path):
    options = ["--plant", CASE_DIRECTORY / "plant.toml", "--recipe", CASE_DIRECTORY / "recipe.toml"]
    for rules, name in (("a", "build"), ("a", "reference"), ("b", "other")):
        assert (
            cli(
                "compile", CASE_DIRECTORY / f"{rules}.rules", *options, "-o", tmp_path / name
            ).status
            == 0
        )
    build = tmp_path / "build"
    for name in ("ladder.txt", "ladder.svg"):
        shutil.copy(tmp_path / "other" / name, build)
    replace_first(build / "memory.txt", "P0040", "P0047")
    replace_first(build / "k120s-tags.csv", "D1004", "D1047")
    for name in ("ladder.txt", "ladder.svg", "memory.txt", "k120s-tags.csv"):
        result = cli("verify", CASE_DIRECTORY / "a.rules", build, *options, "--no-proof")
        assert result.status == 1
        assert f"{name} is stale or was edited" in result.stderr
        shutil.copy(tmp_path / "reference" / name, build)
    assert cli("verify", CASE_DIRECTORY / "a.rules", build, *options, "--no-proof").status == 0


@pytest.mark.parametrize(
    ("target", "name", "pattern", "replacement"),
    [
        ("k120s", "ladder.txt", r"\|/M", "| M"),
        ("k120s", "ladder.txt", r"01234", "01235"),
        ("k120s", "ladder.txt", r"-\+-\(", "---("),
        ("k120s", "ladder.svg", r"v-7v14l12 -14v14v-7", "v-7v14m12 0v-14v7"),
        ("k120s", "ladder.svg", r">P0000<", ">P0001<"),
        ("k120s", "memory.txt", r"work words      D1000", "work words      D1001"),
        ("k120s", "memory.txt", r"   2  leak", "   2  block"),
        ("k120s", "memory.txt", r" \(retained\)", ""),
        ("k120s", "k120s-tags.csv", r"33772", "33773"),
        ("k120s", "k120s-alarms.csv", r"1,burst", "2,burst"),
        ("k120s", "k120s-trace.csv", r"1\.234", "1.3"),
        ("k120s", "k120s-trace.csv", r"step 0*", "step 9"),
        ("k120s", "k120s.json", r'"area": "retained"', '"area": "words"'),
        ("k120s", "k120s.json", r"samples = 6", "samples = 7"),
        ("st", "program.st", r"VAR_OUTPUT\s+iIoVerdict", "VAR iIoVerdict"),
        ("plcopen", "plcopen.xml", r'priority="0"', 'priority="9"'),
        ("codesys", "codesys.xml", r"<configurations>", "<configurations><configuration/>"),
    ],
)
def test_an_edited_fact_fails_by_name_and_line(tmp_path, target, name, pattern, replacement):
    is_located = target in ("plcopen", "codesys")
    build = BuildFixture(tmp_path, target, plant=locate_signals(PLANT) if is_located else PLANT)
    line_number = replace_first(build.directory / name, pattern, replacement)
    error = verify_without_proof(build).failure.error
    assert error.cause == f"{name} is stale or was edited"
    assert error.place.line == line_number or target == "st"


def test_settings_that_were_encoded_for_other_rules_are_stale(tmp_path):
    build = BuildFixture(tmp_path, "k120s", table=True, rules=RULES + "IF Pa1 = 3.141 THEN leak\n")
    stale_manifest = (build.directory / "k120s.json").read_text()
    build = BuildFixture(tmp_path, "k120s", table=True)
    (build.directory / "k120s.json").write_text(stale_manifest)
    error = verify_without_proof(build).failure.error
    assert error.cause == "k120s.json is stale or was edited"
    assert error.place.line_text.startswith('"settings"')


@pytest.mark.parametrize("name", ["ladder.txt", "memory.txt", "k120s-trace.csv"])
def test_a_missing_file_fails(tmp_path, name):
    build = BuildFixture(tmp_path, "k120s")
    (build.directory / name).unlink()
    assert verify_without_proof(build).failure.error.cause == f"{name} is missing from the build"


def test_comments_headings_and_estimates_are_not_compared(tmp_path):
    build = BuildFixture(tmp_path, "k120s")
    build.rules.write_text(f"# a new first line\n{RULES}")
    replace_first(build.directory / "memory.txt", r"BUDGET\n.*", "BUDGET\n  scan: 3 ms")
    replace_first(build.directory / "memory.txt", "state bits", "status flags")
    replace_first(build.directory / "ladder.txt", "Do not edit.", "\nA second heading.")
    replace_first(build.directory / "ladder.txt", r"\| Heartbeat", "| A\n     |   longer note")
    replace_first(build.directory / "ladder.svg", ">Heartbeat<", ">Another note<")
    replace_first(build.directory / "k120s-tags.csv", "state bits", '"flags, as bits"')
    assert verify_without_proof(build).passed


def test_a_ladder_may_show_an_equivalent_listing_on_disk(tmp_path):
    build = BuildFixture(tmp_path, "k120s")
    # This rule outvotes all the others with either weight.
    for name in ("ladder.txt", "ladder.svg"):
        replace_first(build.directory / name, "00030", "00031")
    assert verify_without_proof(build).failure.error.cause == "ladder.txt is stale or was edited"
    replace_in_code(build.directory / "program.lst", "00030", "00031")
    assert verify_without_proof(build).passed


def test_a_fault_of_the_code_is_reported_before_a_stale_file(tmp_path):
    build = BuildFixture(tmp_path, "k120s")
    (build.directory / "ladder.txt").unlink()
    line_number = replace_in_code(build.directory / "program.lst", "01234", "01235")
    error = verify_without_proof(build).failure.error
    assert (Path(error.place.file).name, error.place.line) == ("program.lst", line_number)
