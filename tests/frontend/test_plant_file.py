"""Tests the parsing and validation of plant files."""

from fractions import Fraction
from importlib.resources import files

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from patterncc.frontend.config.plant_file import parse_plant, read_plant
from patterncc.ir.plant import (
    AlarmConfig,
    Boost,
    Fault,
    LogConfig,
    MemoryConfig,
    ModbusConfig,
    Scale,
)
from patterncc.process_models import bioreactor
from patterncc.support.diagnostics import ErrorCode, InputError

MINIMAL_PLANT = """\
[cycle]
samples = 70           # sample k is the reading k periods after the start
period = 1

[[sensor]]
name = "Ps"
unit = "bar"
range = [-0.1, 0.3]
counts = [0, 4000]
address = "D4980"

[plc]
start = "P0000"
verdict = "D3400"
classes = ["fault 6", "fault 1", "normal"]
"""
FULL_PLANT = (
    "format = 1\nguessed = true\n"
    + MINIMAL_PLANT
    + """\
target = "K120S"
begin = " p0003 "

[[sensor]]
name = "grade"
values = ["L", "M", "H"]
once = true
address = "D4981"

[[output]]
name = "push"
address = "P0040"
opposes = ["withdraw"]

[[output]]
name = "withdraw"
address = "P0041"
safe = "on"

[[output]]
name = "heat"
address = "D4982"
range = [10, 40]
counts = [0, 4000]

[limits]
push = ["30 s", "5 min"]

[alarms]
rules = ["line leak"]
overdue = "1 h 30 min"
horn = "P0042"
lamps = ["P0043", "P0044"]

[[fault]]
name = "fault 1"
confirm = [2, 3]
boost = { output = "push", time = "20 s", retries = 2 }

[[fault]]
name = "line leak"
stop = true

[memory]
words = "D1000..d2999"
labels = "0..9"
first_step = 0

[modbus]
parity = "Even"
station = 7

[log]
threshold = 0.05
date_order = "dmy"
hold = "10 min"
"""
)


def get_parse_error(text):
    with pytest.raises(InputError) as caught:
        parse_plant(text, "plant.toml")
    return caught.value


def get_marked_text(location):
    return location.line_text[location.column - 1 :][: location.length]


def test_the_minimal_file_gives_an_exact_scale_whose_ends_are_faults():
    plant = parse_plant(MINIMAL_PLANT)
    (sensor,) = plant.sensors
    assert sensor.scale.count_size == Fraction(1, 10000)
    assert sensor.valid_counts == (1, 3999)
    assert (plant.sample_count, plant.start, plant.verdict) == (70, "P0000", "D3400")
    assert not plant.is_draft


def test_every_table_is_parsed_into_the_plant():
    plant = parse_plant(FULL_PLANT)
    push, withdraw, heat = plant.outputs
    assert (plant.is_draft, plant.target, plant.begin) == (True, "k120s", "P0003")
    assert (plant.sensors[1].scale, plant.sensors[1].valid_counts) == (
        Scale((0, 4), (0, 4)),
        (1, 3),
    )
    assert (push.opposes, withdraw.opposes) == (("withdraw",), ("push",))
    assert (push.safe_state, withdraw.safe_state, heat.safe_state) == (0, 1, 10)
    assert plant.limits == {"push": (30, 300)}
    assert plant.alarms == AlarmConfig(
        rule_names=("line leak",), overdue_timeout=5400, horn="P0042", lamps=("P0043", "P0044")
    )
    assert plant.faults == (
        Fault("fault 1", confirm=(2, 3), boost=Boost("push", 20, 2)),
        Fault("line leak", stops_recipe=True),
    )
    assert plant.memory == MemoryConfig(words=("D1000", "D2999"), labels=(0, 9), first_step=0)
    assert plant.modbus == ModbusConfig(station=7, parity="even")
    assert plant.log == LogConfig(threshold=Fraction(1, 20), date_order="dmy", max_hold_seconds=600)


def test_a_plant_for_a_recipe_alone_needs_only_an_output():
    assert parse_plant('[[output]]\nname = "lamp"\naddress = "P0040"').sensors == ()


def test_the_example_lists_every_class_of_the_simulated_bioreactor():
    plant = read_plant(files("patterncc.examples") / "bioreactor" / "plant.toml")
    assert set(plant.classes) == set(bioreactor.CLASS_LABELS)
    assert tuple(plant.sensors_by_name) == bioreactor.SENSOR_NAMES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_by_notepad_reads_the_same(tmp_path, encoding):
    text = MINIMAL_PLANT.replace('"bar"', '"°C"')
    (tmp_path / "plant.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_plant(tmp_path / "plant.toml") == parse_plant(text)


@pytest.mark.parametrize(
    ("valid", "counts"),
    [
        ("[0, 0.25]", (1000, 3500)),
        ("[0.00005, 0.24995]", (1001, 3499)),
        ("[-0.1, 0.3]", (0, 4000)),
        ("[-1, 1]", (-9000, 11000)),
        ("[-100.5, 100.5]", (-32768, 32767)),
        ("[0, 4000]", (0, 4000)),
        ("[-48, 4047]", (-48, 4047)),
        ("[1000, 1200]", (1000, 1200)),
    ],
)
def test_valid_is_in_the_unit_unless_it_is_plausible_only_as_counts(valid, counts):
    plant = parse_plant(MINIMAL_PLANT.replace("address", f"valid = {valid}\naddress"))
    assert plant.sensors[0].valid_counts == counts


def test_locations_are_correct_for_every_toml_syntax():
    plant = parse_plant(
        'cycle.samples = 5 # [plc]\n"plc" = { start = "P0", \'verdict\' = "D1" }\n'
        'sensor = [\n { name = "a]#", address = "D2", values = ["x"] },\n'
        ' { description = """one\naddress = "D9"\n""", name = "b", values = ["x",\n "y"],'
        ' address = "D3" }]\n[ alarms ]\nhorn="P1"'
    )
    spans = {
        key: (location.line, get_marked_text(location)) for key, location in plant.locations.items()
    }
    assert spans["plc.verdict"] == (2, '"D1"')
    assert spans["sensor.0.address"] == (4, '"D2"')
    assert spans["sensor.1.address"] == (8, '"D3"')
    assert spans["sensor.1.values.1"] == (8, '"y"')
    assert spans["alarms.horn"] == (10, '"P1"')
    assert str(plant.get_location("memory.words")) == "plant.toml"


@pytest.mark.parametrize(
    ("old", "new", "marked_text", "message"),
    [
        ("samples =", "sample =", "sample", 'Did you mean "samples"?'),
        ("[plc]", "[PLC]", "[PLC]", 'Did you mean "plc"?'),
        ("retries", "retrys", "retrys", 'Did you mean "retries"?'),
        ("station = 7", "guessed = true", "guessed", "above the first heading"),
        ("format = 1", "format = 2\nnovelty = 1", "2", "Install a newer"),
        ("samples = 70", "samples = 1001", "1001", "from 1 to 1000"),
        ("samples = 70", "samples = true", "true", "expected a number"),
        ("samples = 70", "", "[cycle]", "cycle.samples is missing"),
        ("period = 1", "period = 0.25", "0.25", "tenths"),
        ("period = 1", "period = 60", "60", "lasts 4200 s"),
        ("period = 1", "period = 0,5", ",", "decimals with a point"),
        ('"bar"', "“bar”", "“", "straight quotes"),
        ('"D4980"', "D4980", "D", "in quotes"),
        ("guessed = true", "guessed = True", "T", "small letters"),
        ("[-0.1, 0.3]", "[-0,1, 0,3]", "[-0,1, 0,3]", "decimals with a point"),
        ("[-0.1, 0.3]", "[0.3, -0.1]", "[0.3, -0.1]", "does not rise"),
        ("[-0.1, 0.3]", "[nan, 0.3]", "nan", "finite"),
        ("[-0.1, 0.3]", "[0, 1e999999999]", "1e999999999", "finite"),
        ("range = [-0.1, 0.3]", "", "[[sensor]]", "has no range"),
        ("[0, 4000]", "[0, 65535]", "65535", "-32768 to 32767"),
        ("[0, 4000]", "[0, 1]", "[0, 1]", "widen counts"),
        ('unit = "bar"', "valid = [0.5, 0.6]", "[0.5, 0.6]", "every reading"),
        ('address = "D4980"', "", "[[sensor]]", "sensor.address is missing"),
        ('"grade"', '"PS"', '"PS"', "plant.toml:8:8"),
        ('"M", "H"', '"M", "M"', '"M"', "given twice"),
        ("once = true", "counts = [0, 9]", "[0, 9]", "takes no counts"),
        ('"fault 1", "normal"', '"fault 1", "fault 1"', '"fault 1"', "given twice"),
        ('"D3400"', '"d4980"', '"d4980"', 'plant.toml:12:11: address = "D4980"'),
        ('"P0044"', '"P0040"', '"P0040"', "given twice"),
        ('"K120S"', '"k120"', '"k120"', 'Did you mean "k120s"?'),
        ('["withdraw"]', '["withdrw"]', '"withdrw"', 'Did you mean "withdraw"?'),
        ('["withdraw"]', '["push"]', '"push"', "opposes itself"),
        ('["withdraw"]', '["heat"]', '"heat"', "analog"),
        ('["withdraw"]', '["withdraw"]\nsafe = true', '"withdraw"', "both are on"),
        ("[10, 40]", "[10, 40]\nsafe = 0", "0", "from 10 to 40"),
        ('"30 s", "5 min"', '"5 min", "30 s"', '["5 min", "30 s"]', "shorter time first"),
        ('"1 h 30 min"', '"1 min"', '"1 min"', "overdue"),
        ('"1 h 30 min"', '"soon"', '"soon"', "not a duration"),
        ('horn = "P0042"', 'normal = ["Normal"]', '"Normal"', 'Did you mean "normal"?'),
        ('name = "line leak"', 'name = "line leek"', '"line leek"', 'Did you mean "line leak"?'),
        ('name = "line leak"', 'name = "normal"', "true", "not a fault"),
        ("[2, 3]", "[3, 2]", "[3, 2]", "3 of the last 2"),
        ('output = "push"', 'output = "heat"', '"heat"', "analog"),
        ("classes =", "# classes =", '{ output = "push", time = "20 s", retries = 2 }', "classes"),
        ('"D1000..d2999"', '"D1000"', '"D1000"', "two dots"),
        ("[memory]", "[[memory]]", "[[memory]]", "single brackets"),
    ],
)
def test_a_mistake_gives_a_location_a_message_and_a_hint(old, new, marked_text, message):
    error = get_parse_error(FULL_PLANT.replace(old, new, 1))
    assert get_marked_text(error.place) == marked_text
    assert message in str(error)
    assert error.remedy


@pytest.mark.parametrize(
    ("text", "position"),
    [("a = 1\nb = ?\nc = 2\n", (2, 5)), ("a = 1\nb = [1,\n\n\n", (2, 8))],
    ids=["within the file", "at the end of the file"],
)
def test_a_syntax_error_is_located_on_a_line_with_content(text, position):
    error = get_parse_error(text)
    assert (error.place.line, error.place.column) == position
    assert error.cause == "this line is not valid TOML: invalid value"
    assert error.code is ErrorCode.SYNTAX


def test_a_sensor_in_single_brackets_is_explained():
    assert "[[sensor]]" in get_parse_error(MINIMAL_PLANT.replace("[[sensor]]", "[sensor]")).remedy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "no sensors and no outputs"),
        ("a = " + "[" * 5000 + "]" * 5000, "too deeply"),
        ("a" + ".a" * 100_000 + " = 1", "too deeply"),
        ("a = " + "9" * 5000, "too many digits"),
        ("#" * 1_000_001, "1,000,000 characters"),
        ('[[sensor]]\nname = "a"\naddress = "D1"\n' * 251, "at most 250"),
    ],
    ids=["empty", "lists", "keys", "digits", "size", "sensors"],
)
def test_a_file_past_a_limit_is_refused(text, message):
    assert message in str(get_parse_error(text))


@st.composite
def generate_mutated_plant(draw):
    lines = FULL_PLANT.splitlines()
    index = draw(st.integers(0, len(lines) - 1))
    values = ["0", "-1", "1.5", "true", '""', '"x"', "[]", "[1, 2]", "[[1]]", "{}", "{a = 1}"]
    value = draw(st.sampled_from([*values, "1979-05-27 07:32:00"]) | st.text(max_size=8))
    lines[index] = draw(st.sampled_from([lines[index].partition("=")[0] + "= ", ""])) + value
    return "\n".join(lines)


@settings(max_examples=300)
@given(generate_mutated_plant())
@example(FULL_PLANT)  # the two examples guarantee that both branches run
@example(FULL_PLANT + "=")
def test_any_edit_gives_a_plant_or_an_error_with_a_location_and_a_hint(text):
    try:
        plant = parse_plant(text)
    except InputError as error:
        assert error.place.file == "plant.toml"
        assert error.remedy
    else:
        assert plant.sensors
