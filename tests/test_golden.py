"""Runs each case in golden/ and compares the bytes. `make golden` rewrites the expected ones.

A case is a directory of inputs with a case.toml. Its `commands` run in a copy of the directory.
Their console output goes into transcript.txt, and the files that they write are compared if they
match `keep` (all by default). Every program that a case compiles must also be proven; the long
proofs run only with PATTERNCC_ALL_PROOFS=1.
"""

import os
import shlex
import shutil
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest

GOLDEN_DIRECTORY = Path(__file__).parent.parent / "golden"
CASE_NAMES = sorted(path.parent.name for path in GOLDEN_DIRECTORY.glob("*/case.toml"))


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def read_case(name):
    return tomllib.loads((GOLDEN_DIRECTORY / name / "case.toml").read_text(encoding="utf-8"))


def run_case(name, cli, directory):
    """Return the result of each command, and the output files with the transcript."""
    case = read_case(name)
    shutil.copytree(
        GOLDEN_DIRECTORY / name,
        directory,
        ignore=shutil.ignore_patterns("expected"),
        dirs_exist_ok=True,
    )
    input_files = read_files(directory)
    results = [(line, cli(*shlex.split(line))) for line in case["commands"]]
    transcript = "".join(
        f"$ patterncc {line}\n{result.stderr}{result.stdout}[exit {result.status}]\n\n"
        for line, result in results
    )
    output_files = {
        path: content
        for path, content in read_files(directory).items()
        if input_files.get(path) != content and any(map(Path(path).match, case.get("keep", ["*"])))
    }
    return results, output_files | {"transcript.txt": transcript.encode()}


@pytest.mark.parametrize("name", CASE_NAMES)
def test_a_case_gives_the_expected_bytes(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, output_files = run_case(name, cli, tmp_path)
    expected_directory = GOLDEN_DIRECTORY / name / "expected"
    if os.environ.get("PATTERNCC_UPDATE_GOLDEN"):
        shutil.rmtree(expected_directory, ignore_errors=True)
        for path, content in output_files.items():
            (expected_directory / path).parent.mkdir(parents=True, exist_ok=True)
            (expected_directory / path).write_bytes(content)
    expected_files = read_files(expected_directory)
    assert sorted(output_files) == sorted(expected_files)
    for path, content in expected_files.items():
        assert output_files[path].decode() == content.decode(), path


def list_verify_arguments(name):
    """Return the rules and the other arguments of `verify`, by build directory of case `name`."""
    arguments_by_directory = {}
    for line in read_case(name)["commands"]:
        if not line.startswith("compile"):
            continue
        tokens = shlex.split(line)
        values = dict(pairwise(tokens))  # by flag
        rules = [] if tokens[1].startswith("-") else [tokens[1]]
        recipe = ["--recipe", values["--recipe"]] if "--recipe" in values else []
        options = ["--plant", values["--plant"], *recipe, values["-o"]]
        arguments_by_directory[values["-o"]] = (rules, options)
    return arguments_by_directory


def list_proof_parameters():
    for name in (name for name in CASE_NAMES if not name.startswith("error")):
        for index, (directory, arguments) in enumerate(list_verify_arguments(name).items()):
            is_slow = name == "bioreactor" or (name in ("table6", "table7") and index > 0)
            skip_marker = pytest.mark.skipif(
                is_slow and not os.environ.get("PATTERNCC_ALL_PROOFS"),
                reason="the long proofs need PATTERNCC_ALL_PROOFS=1",
            )
            yield pytest.param(name, *arguments, id=f"{name}-{directory}", marks=skip_marker)


@pytest.mark.parametrize(("name", "rules", "options"), list(list_proof_parameters()))
def test_a_case_is_proven(name, rules, options, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results, _ = run_case(name, cli, tmp_path)
    assert [result.status for _, result in results] == [0] * len(results)
    result = cli("verify", *rules, *options, "--json")
    assert result.status == 0, result.stdout + result.stderr
    assert result.json["proven"] or not rules
    assert "fresh compile" not in result.stdout
