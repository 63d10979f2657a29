"""Tests the plcopen, codesys, xec, xgb and k120s-economy targets, from compile to upload."""

import csv
import json
import os
import re
from pathlib import Path

import pandas as pd
import pytest
from lxml import etree

from patterncc.abi.register_map import Command, Status
from patterncc.abi.targets import TARGET_SPECS
from patterncc.api.compiling import compile_program
from patterncc.api.monitoring import read_state
from patterncc.api.softplc import start_softplc
from patterncc.api.uploading import upload
from patterncc.backends.registry import TARGETS
from patterncc.ir.formatting import quote_text
from patterncc.simulator.build_directory import LIFTERS
from tests.backends.inputs import EDGE_CASE_NAMES, TABLE5_PLANT, TABLE5_RULES
from tests.lowering.driver import PlcTestDriver

ROOT = Path(__file__).parents[2]
CASE_DIRECTORY = ROOT / "golden" / "targets"
EXAMPLE_DIRECTORY = ROOT / "examples" / "bioreactor"
RULES = (CASE_DIRECTORY / "leaks.rules").read_text(encoding="utf-8")
PLANT = (CASE_DIRECTORY / "plant.toml").read_text(encoding="utf-8")
IEC_PLANT = (CASE_DIRECTORY / "iec.toml").read_text(encoding="utf-8")
PLC_SECTION_WITH_CPU = '[plc]\ncpu = "XBC-H"'
MINIMAL_PLANT = TABLE5_PLANT.replace("[plc]", PLC_SECTION_WITH_CPU)
WINDOW_TARGETS = [spec.name for spec in TARGET_SPECS.values() if spec.has_located_io]
NAMESPACE = "http://www.plcopen.org/xml/tc6_0201"


@pytest.fixture
def compile_for(cli, tmp_path, monkeypatch):
    """Return a function that compiles for a target into `out`, in a temporary directory."""
    monkeypatch.chdir(tmp_path)

    def run_compile(target, *options, rules=RULES, plant=PLANT):
        Path("a.rules").write_text(rules, encoding="utf-8")
        Path("plant.toml").write_text(plant, encoding="utf-8")
        return cli("compile", "a.rules", "--target", target, "-o", "out", *options)

    return run_compile


@pytest.fixture(scope="module")
def schema():
    if not (path := os.environ.get("PATTERNCC_PLCOPEN_XSD")):
        pytest.skip(
            "no PLCopen schema: set PATTERNCC_PLCOPEN_XSD to what .ci/fetch_schema.py prints"
        )
    return etree.XMLSchema(etree.parse(path))


def read_csv_rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_every_target_has_a_back_end_and_a_lifter():
    assert [target.spec for target in TARGETS.values()] == list(TARGET_SPECS.values())
    assert set(LIFTERS) == set(TARGET_SPECS)


@pytest.mark.parametrize("target", TARGET_SPECS)
def test_every_target_has_a_golden_case_and_a_row_in_the_docs(target):
    cases = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("golden/*/case.toml"))
    assert f"--target {target} " in cases
    assert f"| `{target}` |" in (ROOT / "docs/reference/targets.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("target", TARGET_SPECS)
def test_a_plant_file_can_name_every_target(target, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant = MINIMAL_PLANT.replace("[plc]", f'[plc]\ntarget = "{target}"')
    Path("plant.toml").write_text(plant, encoding="utf-8")
    Path("a.rules").write_text(TABLE5_RULES, encoding="utf-8")
    assert cli("compile", "a.rules", "-o", "out").status == 0
    assert Path("out", f"{target}.json").is_file()


def test_the_minimal_plant_compiles_for_every_target_into_one_directory(compile_for):
    file_names = []
    for target in TARGETS:
        result = compile_for(target, "--json", rules=TABLE5_RULES, plant=MINIMAL_PLANT).json
        assert ("steps" in result) == (TARGETS[target].step_model is not None)
        file_names += result["files"]
    assert len(file_names) == len(set(file_names))
    assert all(
        compile_for(target, "--check", rules=TABLE5_RULES, plant=MINIMAL_PLANT).status == 0
        for target in TARGETS
    )


@pytest.mark.parametrize("target", ["plcopen", "codesys"])
def test_the_xml_is_valid_by_the_plcopen_schema(target, schema):
    """The schema is 2.01, and CODESYS needs the namespace of 2.0, so the test replaces it."""
    rules, plant, recipe = (
        EXAMPLE_DIRECTORY / name for name in ("table5.rules", "plant.toml", "immersion.toml")
    )
    sequencer = ROOT / "golden" / "sequencer"
    builds = [
        compile_program(rules, plant, target),
        compile_program(rules, plant, target, recipe, table=True),
        compile_program(CASE_DIRECTORY / "leaks.rules", CASE_DIRECTORY / "iec.toml", target),
        compile_program(None, sequencer / "plant.toml", target, sequencer / "immersion.toml"),
    ]
    for build in builds:
        text = build.files[f"{target}.xml"].replace("tc6_0200", "tc6_0201")
        project = etree.fromstring(text.encode())
        schema.assertValid(project)
        defined_types = project.xpath(
            "//p:pou/@name | //p:dataType/@name", namespaces={"p": NAMESPACE}
        )
        used_types = project.xpath("//p:derived/@name | //@typeName", namespaces={"p": NAMESPACE})
        assert used_types and set(used_types) <= {*defined_types, "TON"}
    assert not schema.validate(etree.fromstring(text.replace(' pouType="program"', "").encode()))


@pytest.mark.parametrize("target", [*WINDOW_TARGETS, "xgb"])
def test_edge_case_names_are_escaped(target, compile_for, cli):
    names = [*EDGE_CASE_NAMES, "]]></xhtml:p>", "VAR END_PROGRAM"]
    rules = "".join(
        f"ALARM IF Ps2 = {number / 100} THEN {quote_text(name)}\n"
        for number, name in enumerate(names)
    )
    plant = PLANT.replace('unit = "bar"', 'unit = "*) °C <&\\n"')
    assert compile_for(target, rules=rules + "IF Ps1 > 0 THEN leak", plant=plant).status == 0
    verification = cli("verify", "a.rules", "out", "--no-proof")
    assert verification.status == 0, verification.stderr


@pytest.mark.parametrize(
    ("target", "file", "old", "new", "message"),
    [
        ("plcopen", "plcopen.xml", "&lt;= 2000", "&lt;= 2001", "verdict"),
        ("plcopen", "plcopen.xml", 'derived name="Detector"', 'derived name="Gone"', "GONE is not"),
        ("plcopen", "plcopen.xml", 'typeName="Main"', 'typeName="Other"', "does not run"),
        ("plcopen", "plcopen.xml", '"T#20ms"', '"T#2000ms"', "every 50 ms"),
        ("plcopen", "plcopen.xml", 'address="%MW3"', 'address="%MW2"', "two variables"),
        ("plcopen", "plcopen.xml", 'address="%IW1"', 'address="%IW2"', "sensor.1"),
        ("plcopen", "plcopen.xml", "mbLatched_0 := aiLatched[0];", "", "alarm"),
        ("plcopen", "plcopen.xml", "tc6_0201", "tc6_0200", "not a project"),
        ("plcopen", "plcopen.xml", "</pous>", "", "not XML"),
        ("codesys", "codesys.xml", "<project", "<!DOCTYPE a><project", "DOCTYPE"),
        ("codesys", "codesys.xml", 'name="xBlink"', 'name="xBlink, xOther"', "not a valid name"),
        ("codesys", "codesys.xml", 'name="xBlink"', 'name="xWink"', '"xBlink" is not declared'),
        ("xec", "xec-body.st", "<= 2000", "< 2000", "verdict"),
        ("xec", "xec-body.st", "xBlink :=", "VAR a : INT; END_VAR xBlink :=", "takes no VAR"),
        ("xec", "xec-body.st", "xBlink :=", "tonCycleTime(IN := FALSE); xBlink :=", "twice"),
        ("xec", "xec-variables.csv", "xBlink,BOOL", "xBlink,REAL", "xec-variables.csv:"),
        ("xec", "xec-variables.csv", "xBlink,BOOL", "D100,BOOL", "for a device"),
        ("xgb", "xgb-program.lst", "DIV     T0530", "DIVS    T0530", "DIVS is not"),
        ("xgb", "xgb-program.lst", "T0530", "T0230", ""),
        ("xgb", "xgb-program.lst", "F00099", "F00010", "not modelled"),
        ("xgb", "xgb-program.lst", "SKIP_100", "100", "not a jump"),
    ],
)
def test_verify_refuses_an_altered_file(target, file, old, new, message, compile_for, cli):
    compile_for(target, plant=PLANT if target == "xgb" else IEC_PLANT)
    text = Path("out", file).read_text()
    assert old in text
    Path("out", file).write_text(text.replace(old, new))
    result = cli("verify", "a.rules", "out")
    assert result.status == 1 and message in result.stderr, result.stderr


@pytest.mark.parametrize("target", ["st", *WINDOW_TARGETS, "xgb", "k120s-economy"])
def test_an_upload_changes_the_verdict_and_survives_a_power_cut(target, compile_for):
    compile_for(target, "--table", plant=PLANT + "[modbus]\nbase = 2000\n")
    cycle = pd.DataFrame(
        [{f"{name}{sample}": 0.12 for name in ("Ps", "Pfv") for sample in range(1, 5)}]
    )
    Path("b.rules").write_text(RULES.replace("0.10", "0.15"))
    with start_softplc("out", idle=True) as plc:
        assert plc.play(cycle) == [1]
        assert upload("b.rules", "plant.toml", plc.port, target=target, yes=True).written
        assert plc.play(cycle) == [2]
        assert read_state("plant.toml", plc.port, target=target).verdict == "leak"
        with plc.lock:
            plc.soft_plc.plc.simulate_power_cut()
            plc.soft_plc.plc.run(200)
        assert plc.play(cycle) == [2]


@pytest.mark.parametrize("target", WINDOW_TARGETS)
def test_a_pending_commit_can_be_cancelled_through_the_window(target, tmp_path):
    driver = PlcTestDriver(tmp_path, target, RULES, PLANT, table=True, load_settings=False)
    plc = driver.plc
    settings = plc.manifest.settings
    driver.pulse_input("plc.start")
    plc.write_array("inbox", settings)
    plc.send_command(Command.COMMIT)
    assert Status.PENDING in plc.status
    plc.write_field("inbox", settings[0] ^ 1)
    driver.advance_time(5)
    assert not plc.status & (Status.PENDING | Status.LOADED)


@pytest.mark.parametrize("target", [*WINDOW_TARGETS, "xgb"])
def test_the_crop_age_is_written_and_read_with_its_low_word_first(target, tmp_path):
    plant, recipe = (
        (EXAMPLE_DIRECTORY / name).read_text("utf-8") for name in ("plant.toml", "immersion.toml")
    )
    driver = PlcTestDriver(
        tmp_path, target, TABLE5_RULES, plant.replace("[plc]", PLC_SECTION_WITH_CPU), recipe
    )
    plc = driver.plc
    plc.finish_draining()
    plc.write_field("new_age", 0x1_9000)
    plc.send_command(Command.RESUME)
    plc.scan()
    assert [plc.memory[cell] % 2**16 for cell in plc.get_field_elements("age")[0]] == [0x9000, 1]


def test_openplc_registers_match_their_addresses_and_avoid_its_outputs(compile_for):
    plant = (
        MINIMAL_PLANT.replace("D3400", "%MW10")
        + f"classes = {[*(f'fault {n}' for n in range(1, 7)), 'normal']}"
    )
    result = compile_for("plcopen", "--table", rules=TABLE5_RULES, plant=plant)
    tags = [row for row in read_csv_rows("out/plcopen-tags.csv") if row["words"]]
    used_registers = []
    for row in tags:
        area, number = row["address"][:3], int(row["address"][3:])
        assert int(row["register"]) == number + {"%MW": 1024, "%QW": 0}[area]
        used_registers += range(int(row["register"]), int(row["register"]) + int(row["words"]))
    assert len(used_registers) == len(set(used_registers)) > 1024
    printed_ranges = re.findall(r"%(.)W(\d+)\.\.%.W(\d+)", result.stdout)
    printed_registers = {
        number + 1024 * (area == "M")
        for area, first, last in printed_ranges
        for number in range(int(first), int(last) + 1)
    }
    assert set(used_registers) <= printed_registers and 1034 not in printed_registers
    assert min(used_registers) >= 500 and max(used_registers) < 2048 and 1034 not in used_registers


def test_samples_without_openplc_registers_are_omitted_with_a_note(compile_for, cli):
    result = compile_for("plcopen", plant=PLANT.replace("samples = 4", "samples = 600"))
    assert result.status == 0 and "no Modbus registers are left" in result.stderr
    assert (
        json.loads(Path("out/plcopen.json").read_text())["fields"]["history"]["at"] == "aiHistory"
    )


@pytest.mark.parametrize(
    ("target", "plant", "message"),
    [
        ("plcopen", IEC_PLANT.replace("%IW1", "%IX1.0"), "is not a word address"),
        ("plcopen", IEC_PLANT.replace("%IW1", "%UW0.1.2"), "is not a word address"),
        ("codesys", IEC_PLANT.replace("%IW1", "%IW00"), "overlaps"),
        ("xec", IEC_PLANT.replace("%QX0.0", "%IX0.0.1"), "is an input"),
        ("codesys", IEC_PLANT.replace("%QX0.0", "QX0.0"), 'Write "%QX0.0"'),
        ("plcopen", IEC_PLANT + '[memory]\nwords = "%MW0..%MW2000"', "%MW0..%MW1023"),
        ("plcopen", IEC_PLANT + "[memory]\nbank = 2000", "a bank of settings"),
        ("xgb", IEC_PLANT.replace("[plc]", PLC_SECTION_WITH_CPU), "is not a D address of the XGB"),
        ("xgb", PLANT + "[modbus]\nbase = 65000", "65,535"),
        ("k120s-economy", PLANT + "[memory]\nfirst_step = 1500", "499 that are free"),
    ],
    ids=lambda text: text[-20:].replace("\n", " "),
)
def test_a_plant_that_the_target_cannot_run_is_rejected(target, plant, message, compile_for):
    result = compile_for(target, "--table", plant=plant)
    assert (result.status, Path("out").exists()) == (2, False)
    assert message in result.stderr


@pytest.mark.parametrize("target", ["st", *WINDOW_TARGETS, "xgb"])
def test_the_trace_leads_to_the_line_that_holds_the_threshold(target, compile_for):
    compile_for(target)
    location = read_csv_rows(f"out/{target}-trace.csv")[0]["in the program"]
    if target == "xgb":
        listing = Path("out/xgb-program.lst").read_text()
        line = re.search(rf"(?m)^0*{location.removeprefix('step ')} .*", listing)[0]
    else:
        file, number = location.split(":")
        line = Path("out", file).read_text().splitlines()[int(number) - 1]
    assert re.search(r"(<|&lt;)= .*2000", line)


def test_the_xec_variable_list_is_ascii_with_crlf_and_marks_what_is_retained(compile_for):
    compile_for("xec", plant=IEC_PLANT.replace("%IW1", "%UW0.1.2"))
    content = Path("out/xec-variables.csv").read_bytes()
    assert content.isascii() and content.count(b"\n") == content.count(b"\r\n")
    rows_by_variable = {row["Variable"]: row for row in read_csv_rows("out/xec-variables.csv")}
    assert (rows_by_variable["aiLatched"]["Retain"], rows_by_variable["aiHistory"]["Retain"]) == (
        "1",
        "0",
    )
    assert rows_by_variable["iIoPfv"]["Address"] == "%UW0.1.2"
