"""The commands in the docs run, their links resolve, and the reference pages are complete."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import patterncc
from tests.api_reference import generate_api_reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
DOCUMENTED_PORT = "tcp://127.0.0.1:5020"


def read_code_blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def start_softplc_process(arguments, stack):
    """Start the soft PLC in a second process, on a free port, and return that port."""
    arguments = [argument.replace(":5020", ":0") for argument in arguments]
    command = [sys.executable, "-m", "patterncc", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
    stack.callback(process.terminate)
    matches = (re.search(r"tcp://127\.0\.0\.1:\d+", line) for line in process.stdout)
    return next(filter(None, matches))[0]


@pytest.mark.parametrize(
    ("page", "expected_output"),
    [
        ("tutorial/faults.md", {"verify": "proven", "monitor": "fault 6", "diff": "upload"}),
        (
            "tutorial/recipes.md",
            {"verify": "336 x push", "upload": "immerse", "monitor": "crop age"},
        ),
    ],
)
def test_a_tutorial_works_as_written(page, expected_output, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_by_command, port = {}, None
    with ExitStack() as stack:
        for language, name, text in read_code_blocks(page):
            if name:
                Path(name).write_text(text, encoding="utf-8")
            for line in text.splitlines() if language == "console" else ():
                arguments = shlex.split(line)[1:]
                if arguments[0] == "softplc":
                    port = start_softplc_process(arguments, stack)
                    continue
                result = cli(
                    *(port if argument == DOCUMENTED_PORT else argument for argument in arguments)
                )
                allowed_statuses = {"diff": [1], "check": [0, 1]}.get(arguments[0], [0])
                assert result.status in allowed_statuses, (line, result)
                output_by_command[arguments[0]] = result.stdout.lower()
    for command, expected_text in expected_output.items():
        assert expected_text in output_by_command[command]


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        next(
            text
            for language, _, text in read_code_blocks("reference/commands.md")
            if language == "python"
        ),
        names,
    )
    assert names["result"].best["x"] == pytest.approx(0.3, abs=0.05)
    assert patterncc.load_rules("mined.rules").test_count <= 20


def test_every_command_and_public_name_is_listed(cli):
    page = (ROOT / "docs" / "reference" / "commands.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (`.*`) \|", page, re.MULTILINE)
    commands = re.findall(r"^  ([a-z]+)  ", cli("--help").stdout, re.MULTILINE)
    assert sorted(command for command, _ in rows) == sorted(commands)
    for name in re.findall(r"\w+", " ".join(functions for _, functions in rows)):
        assert callable(getattr(patterncc, name))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve_to_files_and_headings(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text(encoding="utf-8")):
        file_name, _, anchor = link.partition("#")
        path = page.parent / file_name if file_name else page
        if not path.exists() or (anchor and anchor not in list_anchors(path)):
            broken_links.append(link)
    assert broken_links == []


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_api_reference_is_current():
    path = ROOT / "docs" / "reference" / "api.md"
    if os.environ.get("PATTERNCC_UPDATE_GOLDEN"):
        path.write_text(generate_api_reference(), encoding="utf-8", newline="\n")
    assert path.read_text(encoding="utf-8") == generate_api_reference()


def test_every_error_code_is_documented():
    page = (ROOT / "docs" / "reference" / "errors.md").read_text(encoding="utf-8")
    assert [code for code in patterncc.ErrorCode if f"`{code}`" not in page] == []
