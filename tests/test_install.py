"""The wheel holds every packaged file, and its demo runs outside the checkout."""

import os
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGED = ("patterncc", "templates", "grammars", "examples")


def test_an_installed_wheel_is_complete_and_proves_the_papers_rules(tmp_path):
    source, site, working_directory = (
        tmp_path / "source",
        tmp_path / "site",
        tmp_path / "mi máquina",
    )
    for name in PACKAGED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected_paths = [
        path.relative_to(source if name != "patterncc" else source / name)
        for name in PACKAGED
        for path in (source / name).rglob("*")
    ]
    offline_flags = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline_flags, "-t", site, source], check=True
    )
    assert [path for path in expected_paths if not (site / "patterncc" / path).exists()] == []

    working_directory.mkdir()
    windows_environment = {"PYTHONPATH": str(site), "PYTHONIOENCODING": "cp1252"}
    script = "import patterncc.cli.main as cli; print(cli.__file__); cli.main()"
    command = [sys.executable, "-u", "-c", script, "demo", "-o", working_directory / "demo ≤"]
    with subprocess.Popen(
        command,
        cwd=working_directory,
        env=os.environ | windows_environment,
        stdout=subprocess.PIPE,
        encoding="cp1252",
    ) as demo:
        # The later parts would spend a minute compiling Numba's kernels for this copy.
        output = "".join(takewhile(lambda line: not line.startswith("2. "), demo.stdout))
        demo.terminate()
    assert output.startswith(str(site))
    assert "proven for every cycle" in output
    assert output.count('"central line leak" rises at 10.0') == 2
    assert (working_directory / "demo ≤" / "bioreactor" / "table5" / "ladder.svg").exists()
