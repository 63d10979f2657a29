"""A full disk, Ctrl-C and oversized input leave no partial output, and use bounded resources."""

import subprocess
import sys
from pathlib import Path

import pytest

resource = pytest.importorskip("resource", reason="resource limits need POSIX")

CASE_DIRECTORY = Path(__file__).parent.parent / "golden" / "table5"
PLANT = (CASE_DIRECTORY / "plant.toml").read_text()
COMPILE_ARGUMENTS = ["compile", "a.rules", "--target", "k120s", "-o", "out"]


def run_with_limits(directory, arguments, limits):
    def set_limits():
        for kind, limit in limits.items():
            resource.setrlimit(kind, (limit, limit))

    command = [sys.executable, "-B", "-m", "patterncc", *arguments]
    return subprocess.run(
        command, cwd=directory, preexec_fn=set_limits, capture_output=True, text=True
    )


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def original_files(cli, tmp_path, monkeypatch):
    """Compile, change the rules, and return the files of the build."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plant.toml").write_text(PLANT)
    (tmp_path / "a.rules").write_text("IF Ps1 > 0 THEN old")
    assert cli(*COMPILE_ARGUMENTS).status == 0
    (tmp_path / "a.rules").write_text("IF Ps2 > 0 THEN new")
    return read_files(tmp_path / "out")


def test_a_full_disk_leaves_the_earlier_build_unchanged(original_files, tmp_path):
    max_file_bytes = (
        len(original_files["program.lst"]) + 100
    )  # the first file fits, and a later one does not
    process = run_with_limits(tmp_path, COMPILE_ARGUMENTS, {resource.RLIMIT_FSIZE: max_file_bytes})
    assert (process.returncode, read_files(tmp_path / "out")) == (2, original_files)
    assert "cannot write" in process.stderr and "Traceback" not in process.stderr


def test_one_unwritable_file_leaves_the_others_unchanged(original_files, cli, tmp_path):
    blocked_path = tmp_path / "out" / "k120s-tags.csv"
    blocked_path.unlink()
    blocked_path.mkdir()
    assert cli(*COMPILE_ARGUMENTS).status == 2
    assert (tmp_path / "out" / "program.lst").read_bytes() == original_files["program.lst"]


def test_ctrl_c_while_writing_leaves_the_earlier_build_unchanged(
    original_files, cli, tmp_path, monkeypatch
):
    synced_descriptors = []

    def interrupt_third_sync(descriptor):
        synced_descriptors.append(descriptor)
        if len(synced_descriptors) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt_third_sync)
    assert (cli(*COMPILE_ARGUMENTS).status, read_files(tmp_path / "out")) == (130, original_files)


@pytest.mark.parametrize(
    ("name", "make_text", "message"),
    [
        ("a.rules", lambda: "#" * 40_000_000, "larger than"),
        ("a.rules", lambda: "IF Ps1 > 0 THEN a\n" * 150_000, "100,000"),
        ("a.rules", lambda: f"IF {'(' * 40_000}Ps1 > 0 THEN a", "a.rules:1"),
        ("a.rules", lambda: f"IF Ps1 > {'9' * 50_000} THEN a", "a.rules:1"),
        ("a.rules", lambda: "IF Ps1 > 1e999999999 THEN a", "a.rules:1"),
        ("plant.toml", lambda: PLANT.replace("samples = 70", "samples = 1000000000"), "samples"),
        ("plant.toml", lambda: PLANT.replace("0.3]", "1e999999999]"), "plant.toml:"),
        ("plant.toml", lambda: f"x = {'[' * 100_000}", "plant.toml"),
    ],
    ids=["file", "rules", "nesting", "digits", "exponent", "samples", "range", "tables"],
)
def test_oversized_input_is_rejected_in_bounded_memory_and_time(
    name, make_text, message, original_files, tmp_path
):
    (tmp_path / name).write_text(make_text())
    process = run_with_limits(
        tmp_path, COMPILE_ARGUMENTS, {resource.RLIMIT_DATA: 2**30, resource.RLIMIT_CPU: 20}
    )
    assert (process.returncode, read_files(tmp_path / "out")) == (2, original_files)
    assert message in process.stderr and len(process.stderr) < 1000
