"""`compile` checks a plant's addresses and Modbus settings against its PLC model."""

import json
import re
from pathlib import Path

import pytest

from patterncc.api.softplc import start_softplc
from patterncc.api.uploading import upload

ROOT = Path(__file__).parents[2]
CASE_DIRECTORY = ROOT / "tests/cases/runtime/k120s-link-and-memory"
RULES = (ROOT / "golden/targets/leaks.rules").read_text()
PLANT = (ROOT / "golden/targets/plant.toml").read_text()
PLANT_WITHOUT_CPU = PLANT.replace('cpu = "XBC-H"\n', "")


def make_plant(cpu):
    return PLANT.replace("XBC-H", cpu)


@pytest.fixture
def compile_for(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_compile(target, plant, *options):
        Path("a.rules").write_text(RULES)
        Path("plant.toml").write_text(plant)
        return cli("compile", "a.rules", "--target", target, "-o", "out", *options)

    return run_compile


def test_a_k120s_rejects_unsupported_modbus_settings_and_lists_its_default_memory(cli, tmp_path):
    plant = (CASE_DIRECTORY / "p_st.toml").read_text()
    plant_path = tmp_path / "plant.toml"
    arguments = [
        "compile",
        CASE_DIRECTORY / "a.rules",
        "--plant",
        plant_path,
        "--table",
        "-o",
        tmp_path / "b",
    ]
    for message, old, new in (
        ("cannot be station 200", "station = 200", "station = 31"),
        ("does not support 115200 baud", "baud = 115200", "baud = 57600"),
        ("stop", "stop = true", ""),
    ):
        plant_path.write_text(plant)
        result = cli(*arguments)
        assert result.status == 2 and message in result.stderr
        plant = plant.replace(old, new)
    plant_path.write_text(plant)
    note = re.search(r"takes this memory by default: (.*)\. If", cli(*arguments).stderr)[1]
    checklist = (tmp_path / "b/memory.txt").read_text()
    ranges = re.findall(r"\[ \] ((?:work|retained) \w+|timers) +(\w\d.*)", checklist)
    assert note.split("; ") == [" ".join(entry) for entry in ranges]
    assert note.startswith("work words D1000..")


def test_reserved_memory_is_not_listed_as_a_default(compile_for):
    memory = '[memory]\nwords = "D0000..D0999"\nretained = "D3500..D3999"\nlabels = "0..9"\n'
    assert "default: work bits M1000.." in compile_for("k120s", PLANT + memory).stderr
    memory += 'bits = "M0100..M019F"\ntimers = "T000..T009"'
    assert "by default" not in compile_for("k120s", PLANT + memory).stderr


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        ("k120s", "station = 32", "from 1 to 31"),
        ("k120s-economy", "station = 32", "from 1 to 31"),
        ("k120s", 'station = 200\nport = "tcp://plc"', "from 1 to 31"),
        ("k120s", 'station = 0\nport = "COM3"', "only on a TCP port"),
        ("k120s", 'station = 255\nport = "tcp://gateway"', ""),
        ("k120s", "station = 0", ""),
        ("k120s", "baud = 14400", "57600"),
        ("k120s", "max_words = 124", "at most 123"),
        ("k120s", 'max_words = 28\nframing = "ascii"', "at most 27"),
        ("xgb", "station = 200\nbaud = 115200", ""),
        ("xgb", "baud = 230400", "115200"),
        ("xgb", "max_words = 121", "at most 120"),
        ("xgb", 'station = 255\nport = "/dev/ttyUSB0"', "from 1 to 247"),
        ("codesys", 'station = 250\nport = "COM1"', "from 1 to 247"),
        ("codesys", 'station = 250\nport = "tcp://plc"', ""),
    ],
)
def test_modbus_settings_are_checked_against_the_target(target, settings, message, compile_for):
    result = compile_for(target, f"{PLANT}[modbus]\n{settings}")
    assert result.status == (2 if message else 0)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("cpu", "fast_timer"),
    [("XBC-E", 192), ("XBC-S", 530), ("XBC-H", 530), ("XBM-S", 192), ("XBM-H2", 1030)],
)
def test_each_xgb_cpu_times_its_samples_with_a_10_ms_timer(cpu, fast_timer, compile_for, cli):
    compile_for("xgb", make_plant(cpu))
    # Four samples of 1 s are 400 ticks.
    assert f"TON     T{fast_timer:04} 00400" in Path("out/xgb-program.lst").read_text()
    result = cli("verify", "a.rules", "out", "--no-proof")
    assert result.status == 0, result.stderr


@pytest.mark.parametrize("cpu", ["XBM-H2", "XBC-E"])
def test_verify_fails_a_listing_on_a_cpu_with_other_timers(cpu, compile_for, cli):
    compile_for("xgb", PLANT)
    Path("plant.toml").write_text(make_plant(cpu))
    assert cli("verify", "a.rules", "out", "--no-proof").status == 1


@pytest.mark.parametrize(
    ("name", "cpu"),
    [
        ("xbc-h", "XBC-H"),
        ("XBC-DR32H", "XBC-H"),
        ("XBC-DN64H/DC", "XBC-H"),
        ("xbc-dr20su", "XBC-S"),
        ("XBC DR10E", "XBC-E"),
        ("XGB-XBMS", "XBM-S"),
        ("XBM-DN32H2", "XBM-H2"),
    ],
)
def test_a_model_number_selects_its_cpu(name, cpu, compile_for):
    compile_for("xgb", make_plant(name))
    assert f"XGB ({cpu}) program" in Path("out/xgb-program.lst").read_text()


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (PLANT_WITHOUT_CPU, "needs plc.cpu"),
        (make_plant("XBM-DN32H"), "XBC-E, XBC-S, XBC-H, XBM-S, XBM-H2"),
        (make_plant("XBC-DN32U"), "no device map"),
        (make_plant("XEC-DR32H"), 'target = "xec"'),
        (make_plant("XBC-E").replace("D4981", "D5120"), "The last one to use is D05119"),
        (make_plant("XBM-H2").replace("D4981", "D32767"), ""),
        (make_plant("XBM-S").replace("P0000", "M02560"), "The last one to use is M0255F"),
        (make_plant("XBC-E").replace("P0040", "P00020"), "Outputs begin at P00040"),
        (make_plant("XBC-S").replace("P0040", "P0003F"), "Outputs begin at P00040"),
        (make_plant("XBC-H").replace("P0040", "P00020"), ""),
        (make_plant("XBC-E").replace("P0000", "L1279F"), ""),
        (make_plant("XBC-E").replace("P0000", "L12800"), "The last one to use is L1279F"),
        (make_plant("XBC-E") + '[memory]\ntimers = "T0250..T0260"', "T0255"),
        (make_plant("XBC-E") + '[memory]\ntimers = "T0201..T0255"', ""),
        (make_plant("XBM-H2") + '[memory]\ntimers = "T1000..T1023"', ""),
        (PLANT + '[memory]\nlabels = "120..128"', "no label 128"),
    ],
    ids=lambda text: text[-20:].replace("\n", " "),
)
def test_an_xgb_plant_is_checked_against_its_cpu(plant, message, compile_for):
    result = compile_for("xgb", plant)
    assert result.status == (2 if message else 0), result.stderr
    assert message in result.stderr and ("plant.toml:" in result.stderr or not message)


def test_a_note_reports_a_cpu_that_the_target_ignores(compile_for):
    assert 'cpu = "XBC-H" is ignored' in compile_for("k120s", PLANT).stderr
    assert "is ignored" not in compile_for("xgb", PLANT).stderr


def test_an_xgb_build_whose_plant_has_no_cpu_still_runs_and_takes_uploads(compile_for):
    compile_for("xgb", PLANT, "--table")
    manifest = json.loads(Path("out/xgb.json").read_text())
    Path("out/xgb.json").write_text(json.dumps(manifest | {"plant": PLANT_WITHOUT_CPU}))
    Path("old.toml").write_text(PLANT_WITHOUT_CPU)
    Path("b.rules").write_text(RULES.replace("0.10", "0.15"))
    with start_softplc("out", idle=True) as plc:
        assert upload("b.rules", "old.toml", plc.port, target="xgb", yes=True).written
        assert upload("a.rules", "plant.toml", plc.port, target="xgb", yes=True).written
