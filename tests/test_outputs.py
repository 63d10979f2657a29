"""A typo in an output path never overwrites one of the user's files."""

import gzip
import shutil
from pathlib import Path

import pytest

from tests.backends.inputs import TABLE5_PLANT, TABLE5_RULES

EXAMPLE_DIRECTORY = Path(__file__).parents[1] / "examples" / "bioreactor"
CASES_DIRECTORY = Path(__file__).parent / "cases" / "results"


@pytest.fixture
def example_directory(cli, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert cli("simulate", "--cycles", 40, "-o", "cycles.csv").status == 0
    Path("diary.xlsx").write_bytes(b"a workbook")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "upload --recipe immersion.toml --export table5.rules",
        "predict table5.rules cycles.csv -o plant.toml",
        "predict table5.rules cycles.csv -o diary.xlsx",
        "simplify table5.rules -o immersion.toml",
        "simulate -o table5.rules",
    ],
)
def test_a_file_of_another_kind_is_not_replaced(cli, example_directory, line):
    original_content = (example_directory / line.split()[-1]).read_bytes()
    result = cli(*line.split())
    assert (result.status, (example_directory / line.split()[-1]).read_bytes()) == (
        2,
        original_content,
    )
    assert "would replace" in result.stderr


@pytest.mark.parametrize(
    "arguments", [["import", "a.rules"], ["simplify", "a.rules", "--plant", "plant.toml"]]
)
def test_generated_rules_do_not_overwrite_an_input(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    Path("a.rules").write_text(TABLE5_RULES, encoding="utf-8")
    Path("plant.toml").write_text(TABLE5_PLANT, encoding="utf-8")
    input_path = tmp_path / arguments[-1]
    original_content = input_path.read_bytes()
    assert cli(*arguments, "-o", input_path).status == 2
    assert input_path.read_bytes() == original_content


def test_simplifying_in_place_loses_no_comment_line(cli, tmp_path):
    path = tmp_path / "a.rules"
    rule = "IF Ps1 > 1 AND Ps1 > 2 THEN leak  # fitting\n"
    text = f"#Vessel 2\n{rule}# signed off on 3 May\n"
    path.write_text(text)
    result = cli("simplify", path, "-o", path)
    assert (result.status, path.read_text()) == (2, text)
    assert "signed off" in result.stderr
    path.write_text(f"#Vessel 2\n{rule}")
    assert cli("simplify", path, "-o", path).status == 0
    assert "IF Ps1 > 2 THEN leak  # fitting" in path.read_text()


def test_a_builds_lists_keep_their_accents_in_excel(cli, example_directory):
    Path("a.rules").write_text('ALARM IF Ps2 < 0.1 THEN "línea"', encoding="utf-8")
    for options in ([], ["--check"]):
        assert cli("compile", "a.rules", "--target", "st", "-o", "out", *options).status == 0
    assert Path("out/st-alarms.csv").read_bytes().startswith("\ufeff".encode())


def test_an_upload_reports_a_threshold_that_no_reading_can_cross(cli, example_directory):
    Path("a.rules").write_text("ALARM IF Ps2 > 130 THEN high")
    assert "no valid reading passes" in cli("upload", "a.rules", "--export", "list.csv").stderr


CYCLES_COMMAND = "cycles iso.csv --start PushValve --samples 5 -o"


@pytest.fixture
def labelled_case(tmp_path, monkeypatch):
    shutil.copytree(CASES_DIRECTORY / "overwrites-labels", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("a.rules").write_text("DEFAULT normal\nIF Ps3 <= 0.1 THEN leak")
    Path("other.csv").write_text("Ps1,Ps2,Ps3,label\n" + "1,1,1,normal\n0,0,0,leak\n" * 10)


@pytest.mark.parametrize(
    "command",
    [
        CYCLES_COMMAND,
        "simulate --cycles 80 -o",
        "predict a.rules other.csv -o",
        "evaluate other.csv --rules a.rules --verdicts",
        "mine other.csv -o",
        "simplify a.rules -o",
    ],
)
def test_a_labelled_table_is_never_replaced(cli, labelled_case, command):
    text = Path("cycles.csv").read_text()
    tables = {
        "cycles.csv": text.encode(),
        "export.txt": text.replace(",", ";").replace("label", "fault").encode("utf-16"),
        "cycles.csv.gz": gzip.compress(text.encode()),
        "captured.csv": text.replace("leak", "").encode(),
    }
    for name, content in tables.items():
        Path(name).write_bytes(content)
        result = cli(*command.split(), name)
        assert (result.status, Path(name).read_bytes()) == (2, content)
        assert name in result.stderr and "cannot make again" in result.stderr


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (f"{CYCLES_COMMAND} new.csv", "--otherwise=normal"),
        ("simulate --cycles 20 -o new.csv", "--seed=1"),
    ],
)
def test_a_generated_table_is_replaced_only_while_unedited(cli, labelled_case, command, option):
    table = Path("new.csv")
    assert cli(*command.split()).status == 0
    first_text = table.read_text()
    assert cli(*command.split(), option).status == 0
    assert table.read_text() != first_text
    edited_text = table.read_text().replace("normal", "leak", 1)
    table.write_text(edited_text)
    assert (cli(*command.split(), option).status, table.read_text()) == (2, edited_text)


def test_a_table_whose_log_is_missing_is_not_replaced(cli, labelled_case):
    assert cli(*CYCLES_COMMAND.split(), "new.csv").status == 0
    assert cli("simulate", "--cycles", 20, "-o", "new.csv").status == 2
    Path("iso.csv").rename("next.csv")
    command = CYCLES_COMMAND.replace("iso.csv", "next.csv").replace("5", "4")
    assert cli(*command.split(), "new.csv").status == 2


def test_verdicts_are_replaced_until_labels_are_added_to_them(cli, labelled_case):
    command = ("predict", "a.rules", "other.csv", "-o", "out.csv")
    verdicts = Path("out.csv")
    assert cli(*command).status == 0
    Path("a.rules").write_text("IF Ps3 <= 0.1 THEN crack")
    assert cli(*command).status == 0 and "crack" in verdicts.read_text()
    verdicts.write_text(verdicts.read_text().replace("reason", "reason,label"))
    assert cli(*command).status == 2
