"""Runs the script of docs/guide/ci.md in a repository like a user's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docs import read_code_blocks

CASE_DIRECTORY = Path(__file__).parents[2] / "golden" / "targets"


@pytest.mark.skipif(not (shutil.which("git") and shutil.which("sh")), reason="needs git and sh")
def test_the_script_fails_on_stale_code_and_reports_a_compiled_change(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    rules, plant = (
        (CASE_DIRECTORY / name).read_text("utf-8") for name in ("leaks.rules", "plant.toml")
    )
    Path("check.sh").write_text(
        next(text for _, name, text in read_code_blocks("guide/ci.md") if name)
    )
    Path("plant.toml").write_text(plant.replace("[plc]", '[plc]\ntarget = "k120s"'))
    Path("leaks.rules").write_text(rules)
    columns = [f"{name}{sample}" for name in ("Ps", "Pfv") for sample in range(1, 5)]
    Path("cycles.csv").write_text(f"{','.join(columns)}\n{','.join(['0.12'] * 8)}\n")
    cli("compile", "leaks.rules", "-o", "plc")
    for arguments in (
        "init",
        "add .",
        "-c user.name=A -c user.email=a@example.com commit -m First",
    ):
        subprocess.run(["git", *arguments.split()], check=True, capture_output=True)

    Path("leaks.rules").write_text(rules.replace("0.10", "0.15"))
    stale_run = subprocess.run(["sh", "check.sh", "HEAD"], capture_output=True, text=True)
    assert stale_run.returncode == 1 and "+++ b/program.lst" in stale_run.stdout

    cli("compile", "leaks.rules", "-o", "plc")
    recompiled_run = subprocess.run(["sh", "check.sh", "HEAD"], capture_output=True, text=True)
    assert recompiled_run.returncode == 0, recompiled_run.stderr
    assert (
        "Proven for every" in recompiled_run.stdout
        and "Past cycles: 1 of 1" in recompiled_run.stdout
    )
