"""Tests the address checks and the Modbus window of each IEC runtime."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from patterncc import start_softplc, upload

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "runtime" / "openplc-addresses"
RULES = "DEFAULT normal\nIF P2 <= 20 THEN leak\n"
PLANT = """[cycle]
samples = 2
[[sensor]]
name = "P"
range = [0, 100]
counts = [0, 100]
address = "{sensor}"
[plc]
start = "{start}"
verdict = "{verdict}"
classes = ["normal", "leak"]
[alarms]
horn = "{horn}"
healthy = "{healthy}"
[memory]
bank = 30
"""
ADDRESSES = {
    "sensor": "%IW4",
    "start": "%IX0.0",
    "verdict": "%MW0",
    "horn": "%QX0.0",
    "healthy": "%QX1.1",
}


@pytest.fixture
def compile_plant(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_compile(target, *options, words=None, **addresses):
        reservation = f'words = "{words}"\n' if words else ""
        Path("a.rules").write_text(RULES)
        Path("plant.toml").write_text(PLANT.format_map(ADDRESSES | addresses) + reservation)
        return cli("compile", "a.rules", "--target", target, "-o", "out", *options)

    return run_compile


def read_variables(path):
    """Return the variable elements of the project at `path`, by name."""
    elements = ElementTree.parse(path).iterfind(".//{*}variable")
    return {element.get("name"): element for element in elements}


def read_tags(target):
    rows = csv.DictReader(Path(f"out/{target}-tags.csv").read_text("utf-8-sig").splitlines())
    return {row["tag"]: row for row in rows if row["words"]}


def test_one_error_names_every_address_that_openplc_cannot_serve(cli, tmp_path):
    result = cli(
        "compile",
        CASE_DIRECTORY / "r.rules",
        "--plant",
        CASE_DIRECTORY / "plant.toml",
        "-o",
        tmp_path,
    )
    assert result.status == 2 and not list(tmp_path.iterdir())
    rejected_addresses = re.findall(r"(%\S+) is not a \w+ address of OpenPLC", result.stderr)
    assert rejected_addresses == ["%IW2000", "%MX0.0", "%QX0.9", "%IX5"]
    assert all(f"plant.toml:{line}:" in result.stderr for line in (7, 10, 13, 15))


def test_a_plant_with_a_four_part_address_compiles_for_beremiz_and_verifies(cli, tmp_path):
    plant = ("--plant", CASE_DIRECTORY / "beremiz.toml")
    result = cli("compile", CASE_DIRECTORY / "r.rules", *plant, "-o", tmp_path)
    assert result.status == 0
    assert "does not define %MW0, %MX0.0, %IX5, %QX0.9, %QX1.1" in result.stderr
    variables = read_variables(tmp_path / "plcopen.xml")
    assert variables["iIoPs"].get("address") == "%IW0.0.0.5"
    window = [variables[name].get("address") for name in variables if name.startswith("mb")]
    assert window == [f"%QW0.1.0.{register}" for register in range(len(window))]
    assert f"0.1.0.x has {len(window)} holding registers from address 0" in result.stderr
    assert cli("verify", CASE_DIRECTORY / "r.rules", tmp_path, *plant).status == 0


@pytest.mark.parametrize(
    ("target", "key", "address"),
    [
        ("plcopen", "sensor", "%IW1024"),
        ("plcopen", "sensor", "%IW0.1"),
        ("plcopen", "sensor", "%ID0"),
        ("plcopen", "verdict", "%MW1024"),
        ("plcopen", "verdict", "%QW1024"),
        ("plcopen", "start", "%IX1024.0"),
        ("plcopen", "start", "%IX0.0.1"),
        ("plcopen", "horn", "%QX0.8"),
        ("plcopen", "horn", "%MX3.0"),
        ("plcopen", "sensor", "%IW0.0.0.65536"),
        ("plcopen", "sensor", "%UW0.0.0.5"),
        ("codesys", "horn", "%QX0.16"),
        ("codesys", "horn", "%QX5"),
        ("codesys", "sensor", "%UW0.1.2"),
        ("codesys", "verdict", "%QW0"),  # it holds the horn's bit
        ("xec", "horn", "%QX0.0.64"),
        ("xec", "sensor", "%IW0.0.4"),
        ("xec", "sensor", "%UW0.1.32"),
        ("xec", "sensor", "%UW5"),
        ("xec", "sensor", "%IW0.0.0.5"),
    ],
)
def test_an_address_that_the_runtime_cannot_serve_is_refused(compile_plant, target, key, address):
    result = compile_plant(target, **{key: address})
    assert result.status == 2 and not Path("out").exists()
    assert address in result.stderr.splitlines()[0] and "plant.toml:" in result.stderr


@pytest.mark.parametrize(
    ("target", "addresses"),
    [
        ("plcopen", {"sensor": "%IW1023", "start": "%IX1023.7", "verdict": "%MW1023"}),
        ("plcopen", {"sensor": "%MW7", "start": "%QX100.0", "verdict": "%QW1023"}),
        ("plcopen", {"sensor": "%IW1.0.24640.0", "start": "%IX0.0.1.2000", "horn": "%QX2.1"}),
        ("codesys", {"sensor": "%IW2.5.7.1", "start": "%MX4000.15", "verdict": "%MW20000"}),
        ("xec", {"sensor": "%UW0.1.31", "start": "%MX100", "horn": "%QX0.0.63"}),
    ],
)
def test_an_address_that_the_runtime_serves_is_declared(compile_plant, target, addresses):
    assert compile_plant(target, **addresses).status == 0
    text = Path("out", "xec-variables.csv" if target == "xec" else f"{target}.xml").read_text()
    assert all(re.search(f'[",]{re.escape(address)}[",]', text) for address in addresses.values())


def test_codesys_addresses_that_overlap_only_when_they_count_bytes_get_a_warning(compile_plant):
    result = compile_plant("codesys", horn="%QX0.9")
    assert result.status == 0 and "%QX0.9 and %QX1.1 overlap on some devices" in result.stderr
    assert "overlap" not in compile_plant("codesys").stderr


@pytest.mark.parametrize("options", [(), ("--table",)])
def test_openplc_editor_finds_every_variable_in_one_list_of_each_kind(compile_plant, options):
    compile_plant("plcopen", *options, horn="P0040")
    interfaces = ElementTree.parse("out/plcopen.xml").findall(".//{*}interface")
    assert len(interfaces) == 2
    for interface in interfaces:
        list_names = [element.tag for element in interface]
        assert len(list_names) == len(set(list_names))
        assert not any(element.attrib for element in interface)


def test_a_long_program_stays_within_the_entity_limit_of_openplc_editor(compile_plant, cli):
    compile_plant("plcopen")
    names = [f"{'<&' * 20}]]> {index}" for index in range(30)]
    rules = "".join(
        f'ALARM IF P1 = {index + 5} THEN "{name}"\n' for index, name in enumerate(names)
    )
    Path("a.rules").write_text(RULES + rules)
    assert cli("compile", "a.rules", "--target", "plcopen", "-o", "out").status == 0
    text = Path("out/plcopen.xml").read_text()
    assert "CDATA" in text and not re.search(r"&#?\w+;", text)
    assert names[0] in "".join(ElementTree.fromstring(text).itertext())
    trace = next(csv.DictReader(Path("out/plcopen-trace.csv").read_text("utf-8-sig").splitlines()))
    assert "<= 20" in text.splitlines()[int(trace["in the program"].split(":")[1]) - 1]
    assert cli("verify", "a.rules", "out", "--no-proof").status == 0


def test_words_selects_beremiz_and_gives_the_window_its_memory_area(compile_plant):
    result = compile_plant("plcopen", words="%QW2.0.3.100..%QW2.0.3.999", verdict="%QW2.0.1.101")
    assert result.status == 0
    tags = read_tags("plcopen")
    assert tags["layout_id"]["register"] == "102"
    assert all(row["address"] == f"%QW2.0.3.{row['register']}" for row in tags.values())


@pytest.mark.parametrize(
    "words", ["%MW0..%MW999", "%QW0.1.0.0..%QW0.1.1.999", "%IW0.1.0.0..%IW0.1.0.999"]
)
def test_a_window_that_beremiz_cannot_serve_is_refused(compile_plant, words):
    result = compile_plant("plcopen", words=words, sensor="%IW0.0.0.5")
    assert result.status == 2 and f"{words} is not a range of holding registers" in result.stderr


def test_the_codesys_window_is_one_array_to_map_to_the_holding_registers(compile_plant):
    result = compile_plant("codesys", "--table")
    variables, tags = read_variables("out/codesys.xml"), read_tags("codesys")
    assert [name for name in variables if name.startswith("mb")] == ["mbRegisters"]
    assert variables["mbRegisters"].get("address") is None
    assert all(row["address"] == f"mbRegisters[{row['register']}]" for row in tags.values())
    length = max(int(row["register"]) + int(row["words"]) for row in tags.values())
    assert variables["mbRegisters"].find(".//{*}dimension").get("upper") == str(length - 1)
    assert f"set {length} holding registers from address 0, tick Writable" in result.stderr


def test_words_locates_the_codesys_window_as_one_contiguous_array(compile_plant):
    compile_plant("codesys", "--table", words="%MW100..%MW999")
    variables = read_variables("out/codesys.xml")
    window = {name: variables[name].get("address") for name in variables if name.startswith("mb")}
    assert window == {"mbRegisters": "%MW100"}
    assert read_tags("codesys")["layout_id"]["register"] == "100"


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("plcopen", {"sensor": "%IW0.0.0.5"}),
        ("codesys", {"words": "%MW100..%MW999", "verdict": "%MW150"}),
    ],
)
def test_an_upload_passes_through_the_window(compile_plant, target, settings):
    compile_plant(target, "--table", **settings)
    Path("b.rules").write_text(RULES.replace("20", "40"))
    cycle = pd.DataFrame([{"P1": 30, "P2": 30}])
    with start_softplc("out", idle=True) as plc:
        assert plc.play(cycle) == [1]
        assert upload("b.rules", "plant.toml", plc.port, target=target, yes=True).written
        assert plc.play(cycle) == [2]
