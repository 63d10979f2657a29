"""Tests that `build` runs exactly the steps of a project that are out of date."""

import shutil
from pathlib import Path

import pytest

from patterncc import InputError, build_project
from tests.random_rules import PLANT, SAMPLE_COUNT

CASES = Path(__file__).parent / "cases" / "results"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Create a day's log in which sensor A reads low from noon, and a diary that labels it."""
    (tmp_path / "plant.toml").write_text(PLANT + 'target = "st"\n[log]\nstart = "Valve"\n')
    rows = ["time,Valve,A,B"]
    for hour in range(24):
        for second in range(SAMPLE_COUNT + 4):
            reading = (0.035 if hour < 12 else -0.025) + 0.01 * (hour % 2)
            valve = int(0 < second < 8)
            rows.append(f"2026-04-03 {hour:02}:00:{second:02},{valve},{reading:.3f},0.01")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "day.csv").write_text("\n".join(rows) + "\n")
    (tmp_path / "diary.csv").write_text(
        "from,to,fault\n2026-04-03 00:00,2026-04-03 11:30,normal\n"
        "2026-04-03 11:30,2026-04-03 23:59,leak\n"
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def list_rebuilt_steps(cli):
    outcome = cli("build", "--json")
    assert outcome.status == 0, outcome.stderr
    return [step["name"] for step in outcome.json["steps"] if step["redone"]]


def test_only_stale_steps_are_rebuilt(project, cli):
    assert list_rebuilt_steps(cli) == ["cycles", "mine", "compile", "report"]
    verdicts = cli("predict", "build/mined.rules", "build/cycles.csv").stdout.splitlines()[1:]
    assert ["leak" in row.split(",") for row in verdicts] == [False] * 12 + [True] * 12
    assert list_rebuilt_steps(cli) == []
    (project / "build" / "st" / "detector.st").write_text("edited by hand")
    assert list_rebuilt_steps(cli) == ["compile"]
    (project / "manual.rules").write_text("DEFAULT normal\nIF A3 < 0 THEN leak")
    assert list_rebuilt_steps(cli) == ["compile", "report"]
    assert cli("compile", "manual.rules", "--check", "-o", "build/st").status == 0


@pytest.mark.parametrize("name", ["cycles.csv", "mined.rules"])
def test_edits_to_labels_or_mined_rules_are_never_overwritten(name, project):
    steps = build_project()
    assert [next(steps).name, next(steps).name] == ["cycles", "mine"]
    path = project / "build" / name
    path.write_bytes(edited := path.read_bytes().replace(b"leak", b"crack"))
    with pytest.raises(InputError, match="would be overwritten"):
        list(build_project())
    assert path.read_bytes() == edited


def test_a_failed_step_is_rerun(project, cli):
    (project / "manual.rules").write_text("IF A99 < 0 THEN leak")
    assert [cli("build").status for _ in range(2)] == [2, 2]


@pytest.mark.parametrize(
    ("extra_files", "message"),
    [(["a.rules", "b.rules"], "more than one rule file"), (["Cycles.CSV"], "both logs and")],
)
def test_an_ambiguous_directory_is_refused(extra_files, message, project, cli):
    for name in extra_files:
        (project / name).write_text("")
    outcome = cli("build")
    assert (outcome.status, message in outcome.stderr) == (2, True)
    assert not (project / "build").exists()


def test_a_rule_file_that_lacks_a_rule_of_keep_rules_is_refused(cli, tmp_path):
    shutil.copytree(CASES / "build-ignores-keep", tmp_path, dirs_exist_ok=True)
    outcome = cli("build", tmp_path)
    assert outcome.status == 2 and not (tmp_path / "build").exists()
    assert "keep.rules:1" in outcome.stderr and "a.rules" in outcome.stderr


def test_a_rule_file_that_includes_keep_rules_is_built(project, cli):
    Path("keep.rules").write_text("IF A3 < -0.02 THEN leak\nALARM IF B2 > 0.03 THEN high")
    steps = build_project()
    assert [next(steps).name, next(steps).name] == ["cycles", "mine"]
    shutil.copy("build/mined.rules", "signed.rules")
    assert list_rebuilt_steps(cli) == ["compile", "report"]
    assert "high" in Path("build/st/st-alarms.csv").read_text()


def test_no_input_is_ignored_silently(project, cli):
    shutil.rmtree("logs")
    Path("manual.rules").write_text("DEFAULT normal\nIF A3 < 0 THEN leak")
    outcome = cli("build")
    assert outcome.status == 2 and "diary.csv would be ignored" in outcome.stderr
    Path("diary.csv").rename("faults.csv")
    assert "faults.csv is not used" in cli("build").stdout
