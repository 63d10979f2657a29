"""Runs the output of `testbench` on the ST simulator, with the compiled Detector."""

import re
from pathlib import Path

import pytest

from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.simulator.lifters.st.declarations import read_units
from patterncc.simulator.lifters.st.statements import lift_st
from patterncc.simulator.machine import Machine

CASE_DIRECTORY = Path(__file__).parents[2] / "golden" / "targets"
RULES = (CASE_DIRECTORY / "leaks.rules").read_text(encoding="utf-8")
PLANT = (CASE_DIRECTORY / "plant.toml").read_text(encoding="utf-8")


@pytest.fixture
def write_testbench(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_commands(*options, rules=RULES, plant=PLANT, data_options=()):
        Path("a.rules").write_text(rules, encoding="utf-8")
        Path("plant.toml").write_text(plant, encoding="utf-8")
        assert cli("compile", "a.rules", "--target", "st", "-o", ".", *options).status == 0
        return cli("testbench", "a.rules", "-o", "bench.st", "--json", *options, *data_options).json

    return run_commands


def run_testbench(old="", new=""):
    """Return the test bench's final outputs, with `old` replaced by `new` in the detector."""
    detector = Path("detector.st").read_text()
    assert old in detector
    texts = [detector.replace(old, new), Path("bench.st").read_text()]
    program = lift_st(read_units(SourceFile("file", text) for text in texts), "Testbench")
    machine = Machine(program)
    names = ("Done", "Passed", "Played", "Failures", "FirstFailure")
    for _ in range(20_000):
        machine.scan()
        outputs = {name: machine.memory[program.locate_cells(name)[0]] for name in names}
        if outputs["Done"]:
            machine.raise_first_trap()
            return outputs
        assert not outputs["Passed"]
    raise AssertionError("the test bench did not finish in 20,000 scans")


@pytest.mark.parametrize("options", [(), ("--table",)])
@pytest.mark.parametrize(
    "rules", [RULES, "DECIDE AT 3\nIF Ps3 > 0 THEN leak\nALARM IF Ps1 > 9 THEN never\n"]
)
def test_the_compiled_detector_passes(options, rules, write_testbench):
    cycle_count = write_testbench(*options, rules=rules)["cycles"]
    outputs = run_testbench()
    assert (outputs["Passed"], outputs["Played"], outputs["Failures"]) == (1, cycle_count, 0)


@pytest.mark.parametrize(
    ("old", "new"),
    [("<= 2000", "<= 2001"), ("<= 1100", "< 1100"), ("In_Ps > 3999", "In_Ps > 4000")],
)
def test_a_detector_that_is_off_by_one_count_fails(old, new, write_testbench):
    write_testbench()
    outputs = run_testbench(old, new)
    assert not outputs["Passed"] and outputs["Failures"] > 0


def test_the_first_failure_is_described_at_the_end_of_the_bench(write_testbench):
    write_testbench()
    number = run_testbench("<= 2000", "<= 2001")["FirstFailure"]
    assert re.search(rf"\(\* {number}: .*R1.* 2001 counts", Path("bench.st").read_text())


def test_the_users_cycles_are_among_the_vectors(write_testbench):
    columns = [f"{name}{sample}" for name in ("Ps", "Pfv") for sample in range(1, 5)]
    Path("a.csv").write_text(f"{','.join(columns)}\n{'0.05,' * 7}0.1\n,{'0.2,' * 6}0.1\n")
    assert (
        write_testbench(data_options=("--data", "a.csv"))["cycles"]
        == write_testbench()["cycles"] + 2
    )
    write_testbench(data_options=("--data", "a.csv"))
    assert "cycle 2 of the data" in Path("bench.st").read_text() and run_testbench()["Passed"]


def test_cycles_that_do_not_fit_are_counted(write_testbench):
    result = write_testbench(plant=PLANT.replace("samples = 4", "samples = 600"))
    assert result["left_out"] > 0
    text = Path("bench.st").read_text()
    sizes = re.findall(r"ai(?!Counts)\w+ : ARRAY\[0\.\.(\d+)\]", text)
    assert 20_000 < sum(int(size) + 1 for size in sizes) <= 30_000


@pytest.mark.parametrize("options", [(), ("--table",)])
def test_no_array_depends_on_an_initializer_or_a_repeat_count(options, write_testbench):
    """STruC++ 0.6.1 drops initializers and rejects repeat counts."""
    write_testbench(*options)
    code = re.sub(r"\(\*.*?\*\)", "", Path("bench.st").read_text())
    assert not re.search(r":=\s*\[|\b\d+\(", code)


def test_the_output_never_overwrites_the_rules(write_testbench, cli):
    write_testbench()
    assert cli("testbench", "a.rules", "-o", "a.rules").status == 2
    assert Path("a.rules").read_text() == RULES
