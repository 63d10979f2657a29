"""Tests the `compile` command: its output files, its errors, and the size of its programs."""

import re
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import pytest

from patterncc.ir.formatting import quote_text
from tests.backends.inputs import EDGE_CASE_NAMES, GOLDEN_DIRECTORY, TABLE5_PLANT, TABLE5_RULES
from tests.lowering.driver import PlcTestDriver

OVERSIZED_PLANT = TABLE5_PLANT.replace("samples = 70", "samples = 1000") + "".join(
    f'[[sensor]]\nname = "s{index}x"\naddress = "D{index}"\nrange = [0, 1]\ncounts = [0, 9]\n'
    for index in range(30)
)


@pytest.fixture
def compile_rules(cli, tmp_path):
    def run_compile(rules=TABLE5_RULES, plant=TABLE5_PLANT, target="k120s", *options):
        (tmp_path / "a.rules").write_text(rules, encoding="utf-8")
        (tmp_path / "plant.toml").write_text(plant, encoding="utf-8")
        paths = [tmp_path / "a.rules", "--plant", tmp_path / "plant.toml", "-o", tmp_path / "out"]
        return cli("compile", *paths, "--target", target, *options)

    return run_compile


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("target", ["st", "k120s"])
def test_the_table5_alarm_is_raised_at_second_ten_and_not_before(target, tmp_path):
    driver = PlcTestDriver(tmp_path, target, TABLE5_RULES, TABLE5_PLANT)
    driver.plc.set_readings([2300, 2000, 2000])
    driver.pulse_input("plc.start")
    driver.advance_time(9.85)
    assert driver.read_alarm_names() == set()
    driver.advance_time(0.2)
    assert driver.read_alarm_names() == {"central line leak"}


@pytest.mark.parametrize("target", ["st", "k120s"])
def test_edge_case_names_are_escaped_and_stay_distinct(target, compile_rules, cli, tmp_path):
    rules = "".join(
        f"IF Ps1 = {number / 100} THEN {quote_text(name)}  # *) {{ ; (* é\n"
        f"ALARM IF Ps2 = {number / 100} THEN {quote_text(name)}\n"
        for number, name in enumerate(EDGE_CASE_NAMES)
    )
    plant = TABLE5_PLANT.replace('unit = "bar"', 'unit = "*) °C {\\n"')
    assert compile_rules(rules, plant, target).status == 0
    verification = cli(
        "verify", tmp_path / "a.rules", "--plant", tmp_path / "plant.toml", tmp_path / "out"
    )
    assert verification.status == 0, verification.stderr
    files = read_files(tmp_path / "out")
    csv_files = [content for name, content in files.items() if name.endswith(".csv")]
    svg_files = [content for name, content in files.items() if name.endswith(".svg")]
    assert (len(csv_files), len(svg_files)) == (3, 1 if target == "k120s" else 0)
    assert all(content.isascii() or name.endswith(".csv") for name, content in files.items())
    assert not any(ElementTree.fromstring(content).findall(".//{*}b") for content in svg_files)
    assert not any(re.search(rb'(^|,)"?=', content, re.MULTILINE) for content in csv_files)


@pytest.mark.parametrize(
    ("rules", "plant", "message"),
    [
        ("IF Pvf8 <= 0 THEN leak", TABLE5_PLANT, 'Did you mean "Pfv"'),
        ("IF Ps71 <= 0 THEN leak", TABLE5_PLANT, "past the end"),
        ("IF [Ps7 ≤ 0 THEN leak", TABLE5_PLANT, "bracket"),
        ("", TABLE5_PLANT, "empty"),
        ("\0\1\2", TABLE5_PLANT, "not a text file"),
        (TABLE5_RULES, TABLE5_PLANT.replace("D4981", "D04980"), "overlaps"),
        (TABLE5_RULES, TABLE5_PLANT.replace("D3400", "D4600"), "belongs to the system"),
        (TABLE5_RULES, TABLE5_PLANT.replace("D4981", "D5000"), "out of range"),
        (TABLE5_RULES, TABLE5_PLANT.replace("P0000", "X0"), "is not a P"),
        (TABLE5_RULES, TABLE5_PLANT + '[alarms]\nhorn = "P0001"', "is an input"),
        (TABLE5_RULES, TABLE5_PLANT + '[memory]\nwords = "D3000..D3600"', "retained"),
        (
            TABLE5_RULES,
            TABLE5_PLANT + '[memory]\nwords = "D0000..D0099"',
            "more than the 100 that are free",
        ),
        (
            TABLE5_RULES,
            TABLE5_PLANT + '[memory]\nbits = "M0000..M001F"',
            "more than the 32 that are free",
        ),
        (
            TABLE5_RULES,
            TABLE5_PLANT + '[memory]\nbits = "M100..M189"',
            'words write "M1000..M189F"',
        ),
        (TABLE5_RULES, TABLE5_PLANT + "[memory]\nbank = 7001", "from 1 to 7000"),
        (TABLE5_RULES, TABLE5_PLANT + "[memory]\nfirst_step = 20000", "than the 0 that are free"),
        (TABLE5_RULES, OVERSIZED_PLANT, "too many for a 16-bit index"),
        (TABLE5_RULES, TABLE5_PLANT + '[memory]\ntimers = "T251..T255"', "no reserved timer"),
        (
            TABLE5_RULES,
            TABLE5_PLANT + "[memory]\nfirst_step = 10000",
            "more than the 239 that are free",
        ),
        ("IF Ps1 > 0 THEN a WEIGHT 1e-9\nIF Ps2 > 0 THEN a WEIGHT 7", TABLE5_PLANT, "fewer digits"),
    ],
    ids=lambda text: text[-20:].encode("unicode_escape").decode(),
)
def test_invalid_input_is_reported_and_leaves_earlier_output_unchanged(
    rules, plant, message, compile_rules, tmp_path
):
    compile_rules()
    original_files = read_files(tmp_path / "out")
    result = compile_rules(rules, plant)
    assert (result.status, read_files(tmp_path / "out")) == (2, original_files)
    assert message in result.stderr


def test_the_hint_for_an_oversized_table_program_does_not_suggest_fewer_rules(compile_rules):
    plant = (GOLDEN_DIRECTORY / "engine" / "plant.toml").read_text() + "[memory]\nsteps = 500"
    result = compile_rules("IF Ps1 > 0 THEN normal", plant, "k120s", "--table")
    assert result.status == 2 and "Fewer rules will not help" in result.stderr


def test_a_note_lists_retained_words_that_are_not_latched_by_default(compile_rules):
    assert "latch" not in compile_rules().stderr
    assert (
        "latch D2000..D2"
        in compile_rules(TABLE5_RULES, TABLE5_PLANT + '[memory]\nretained = "D2000..D2999"').stderr
    )


def test_a_note_lists_thresholds_outside_the_sensor_range(compile_rules):
    rules = """IF Ps3 <= 130 AND Pfv2 > 0.1 THEN normal
        IF Ps4 <= 0.13 AND Ps4 <= 0.2 THEN normal
        IF Pfv9 < -100 THEN normal
        ALARM IF Ps10 > 130 THEN burst"""
    notes = re.findall(r"note: (R.*)\. Check", compile_rules(rules).stderr)
    assert notes == [
        "R4: no valid reading passes Ps10 > 130",
        "R1: every valid reading passes Ps3 <= 130",
        "R3: no valid reading passes Pfv9 < -100",
    ]
    assert "2 more like these" in compile_rules("ALARM IF Ps10 > 130 THEN burst\n" * 5).stderr


def test_a_loop_that_fills_a_vessel_and_does_not_state_its_drain_is_refused(
    compile_rules, tmp_path
):
    case = GOLDEN_DIRECTORY / "bioreactor"
    recipe = tmp_path / "recipe.toml"
    plant, text = ((case / name).read_text("utf-8") for name in ("plant.toml", "immersion.toml"))
    plant, text = (re.sub(r"\bwithdraw\b", "empty", source) for source in (plant, text))
    for drain, status in (('drain = "empty"', 0), ("drain = false", 0), ("", 2)):
        recipe.write_text(text.replace('drain = "empty"', drain))
        result = compile_rules(TABLE5_RULES, plant, "st", "--recipe", recipe)
        assert (result.status, "`drain`" in result.stderr) == (status, status == 2)


@pytest.mark.parametrize(("target", "name"), [("st", "program.st"), ("k120s", "program.lst")])
def test_only_generated_code_is_replaced(target, name, compile_rules, tmp_path):
    compile_rules(target=target)
    (tmp_path / "out" / f"{target}.json").unlink()
    assert compile_rules(target=target).status == 0
    (tmp_path / "out" / f"{target}.json").unlink()
    (tmp_path / "out" / name).write_text("the engineer's own program")
    original_files = read_files(tmp_path / "out")
    result = compile_rules(target=target)
    assert (result.status, read_files(tmp_path / "out")) == (2, original_files)
    assert "patterncc did not write" in result.stderr


def test_check_prints_a_diff_and_writes_nothing(compile_rules, tmp_path):
    compile_rules()
    listing = tmp_path / "out" / "program.lst"
    listing.write_bytes(listing.read_bytes().replace(b"\n", b"\r\n"))
    original_files = read_files(tmp_path / "out")
    assert (
        compile_rules(TABLE5_RULES, TABLE5_PLANT + "# a new comment\n", "k120s", "--check").status
        == 0
    )
    result = compile_rules(
        TABLE5_RULES.replace("Ps58 ≤ 0.10", "Ps58 ≤ 0.11"), TABLE5_PLANT, "k120s", "--check"
    )
    assert (result.status, read_files(tmp_path / "out")) == (1, original_files)
    listing_diff = result.stdout.split("+++ b/program.lst")[1].split("--- a/")[0]
    assert re.search(r"^\+\d{4}  AND<= +D\d{4} 02100$", listing_diff, re.MULTILINE)
    assert len(re.findall(r"^\+", listing_diff, re.MULTILINE)) <= 4


def test_a_fragment_uses_only_addresses_that_the_plant_reserves_or_names():
    listing = (GOLDEN_DIRECTORY / "decision-list" / "expected" / "out" / "program.lst").read_text()
    code = [line for line in listing.splitlines() if line[:1].isdigit()]
    allowed_devices = (
        r"D2[0-3]\d\d|D4[0-2]\d\d|M05\d[0-9A-F]?|T10[0-3]|F00\d\d|D498[0-2]|D3400|P0000"
    )
    devices = {word for line in code for word in re.findall(r"\b[DMTFPKLC]\d+[A-F]?\b", line)}
    assert devices and all(re.fullmatch(allowed_devices, device) for device in devices)
    coils = [line.split()[2] for line in code if line.split()[1] in ("OUT", "D")]
    assert len(coils) == len(set(coils))
    assert code[0].startswith("3120") and "END" not in code[-1]


@pytest.mark.parametrize("target", ["st", "k120s"])
def test_the_widest_counts_and_weights_do_not_overflow(target, tmp_path):
    plant = TABLE5_PLANT.replace("[0, 4000]", "[-32768, 32767]").replace(
        "samples = 70", "samples = 4"
    )
    rules = (
        "IF deltaPs2 > 0.39 THEN rise WEIGHT 30000\nIF Ps2 > 0.29 THEN rise WEIGHT 30001\n"
        "IF mean(Pfv1..2) - mean(Pfv3..4) < -0.39 THEN swing WEIGHT 60000\n"
    )
    driver = PlcTestDriver(tmp_path, target, rules, plant)
    low, high = -32767, 32766
    assert driver.run_cycle([(low, low, 0), (high, low, 0), (0, high, 0), (0, high, 0)]) == "rise"
    assert driver.run_cycle([(high, low, 0), (high, low, 0), (0, high, 0), (0, high, 0)]) == "swing"
    assert driver.run_cycle([(high, high, 0), (low, high, 0), (0, low, 0), (0, low, 0)]) == "none"


def test_a_rule_of_two_hundred_predicates_is_wrapped(compile_rules, tmp_path):
    predicates = [
        f"{name}{sample} > 0.0{sample}" for name in ("Ps", "Pfv", "Pfll") for sample in range(1, 68)
    ]
    for target in ("st", "k120s"):
        assert (
            compile_rules(
                f"IF {' AND '.join(predicates[:200])} THEN high", TABLE5_PLANT, target
            ).status
            == 0
        )
    for name in ("detector.st", "program.lst", "ladder.txt"):
        assert max(map(len, (tmp_path / "out" / name).read_text().splitlines())) < 200


def test_the_table_engine_takes_at_most_700_steps(compile_rules):
    plant = (GOLDEN_DIRECTORY / "engine" / "plant.toml").read_text()
    assert (
        compile_rules("IF Ps1 > 0 THEN normal", plant, "k120s", "--table", "--json").json["steps"]
        <= 700
    )


def test_the_pbc4cip_model_takes_two_fifths_of_its_unoptimized_steps(cli, shared, tmp_path):
    rules, plant = tmp_path / "model.rules", tmp_path / "plant.toml"
    cli("import", shared / "patterns/pbc4cip-python/accumulator.txt", "-o", rules)
    cli("init", "--from", rules, "-o", plant)
    result = cli("compile", rules, "--plant", plant, "--target", "k120s", "-o", tmp_path, "--json")
    assert result.json["rules"] == 349 and result.json["steps"] <= 0.4 * 16_844


def test_compile_loads_no_heavy_library(tmp_path):
    case = GOLDEN_DIRECTORY / "table5"
    arguments = [case / "table5.rules", "--plant", case / "plant.toml", "--target", "k120s"]
    command = [sys.executable, "-X", "importtime", "-m", "patterncc", "compile", *arguments]
    process = subprocess.run([*command, "-o", tmp_path], capture_output=True, text=True, check=True)
    imported_modules = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "lark" in imported_modules
    assert not imported_modules & {"pandas", "sklearn", "numba", "matplotlib", "pcse", "z3"}
