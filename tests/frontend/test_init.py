"""Tests the plant files that `init` drafts from tables and from rules."""

import random
import re
from fractions import Fraction

import pandas as pd
import pytest

from patterncc.api.starting import init_plant
from patterncc.frontend.config.plant_file import parse_plant, read_plant
from patterncc.frontend.rules.parser import parse_rules, read_rules

CYCLES = """\
cycle,Ps1,Ps2,Ps3,Pfv1,Pfv2,Pfv3,grade,speed,state
1,0.01,0.13,0.2,0.001,0.02,0.105,M,1500,normal
2,0.02,,0.11,-0.004,0.03,0.1,L,1420,leak
3,0.02,0.12,0.11,0,0.03,0.1,L,1420,
"""


@pytest.fixture
def run_init(cli, tmp_path):
    """Return a function that runs `init` on a file with `text`, and reads the resulting plant."""

    def write_and_init(text, *options, name="data.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        outcome = cli("init", "--from", tmp_path / name, "-o", tmp_path / "plant.toml", *options)
        assert outcome.status == 0, outcome.stderr
        return read_plant(tmp_path / "plant.toml")

    return write_and_init


def draft_sensor(readings):
    frame = pd.DataFrame({"x": [float(reading) for reading in readings]})
    result = init_plant(frame, unlabelled=True)
    return result.plant.sensors[0], result


def is_exact_valid_count(sensor, reading):
    count = sensor.scale.to_exact_count(Fraction(reading))
    low, high = sensor.valid_counts
    return count.denominator == 1 and low <= count <= high


def test_a_table_gives_series_scalar_and_nominal_sensors_and_classes(run_init):
    plant = run_init(CYCLES)
    assert [
        (sensor.name, sensor.is_scalar, sensor.nominal_values, sensor.address)
        for sensor in plant.sensors
    ] == [
        ("Ps", False, (), "D4980"),
        ("Pfv", False, (), "D4981"),
        ("grade", True, ("L", "M"), "D4982"),
        ("speed", True, (), "D4983"),
    ]
    assert plant.is_draft
    assert (plant.sample_count, plant.start, plant.verdict) == (3, "P0000", "D3400")
    assert (plant.classes, plant.alarms.normal_classes) == (("leak", "normal"), ("normal",))
    assert parse_rules("IF deltaPfv1 > 0 THEN leak", plant=plant).test_count == 1


def test_a_first_plant_needs_no_options_and_its_absence_is_explained(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.rules").write_text("IF Ps3 > 0.1 THEN leak")
    assert "patterncc init" in cli("compile", "a.rules", "-o", "out").stderr
    assert "patterncc cycles" in cli("init", "--from", tmp_path).stderr
    assert cli("init", "--from", "a.rules").status == 0
    assert cli("compile", "a.rules", "-o", "out", "--json").json["target"] == "k120s"


def test_the_commented_examples_are_valid_once_uncommented():
    text = init_plant(parse_rules("IF Ps3 > 0.1 THEN normal")).text
    plant = parse_plant(re.sub(r"(?m)^# (\[\w+\]$|\w+ = )", r"\1", text))
    assert (plant.memory.labels, plant.alarms.horn) == ((0, 9), "P0042")


@pytest.mark.parametrize(
    ("text", "options", "sensors", "classes"),
    [
        ("a1,a2,a3\n1,2,3\n1,2,4\n", [], ["a"], ()),
        ("a,b\n1,0.5\n2,0.7\n", [], ["a", "b"], ()),
        ("a,Day\n1,1\n2,2\n", [], ["a"], ()),
        ("a,label\n1,\n2,\n", [], ["a"], ()),
        ("a,b\n1,0\n2,1\n", [], ["a"], ("0", "1")),
        ("a,b\n1,0\n2,1\n", ["--unlabelled"], ["a", "b"], ()),
        ("a,b\nup,0\ndown,1\n", ["--label", "A"], ["b"], ("down", "up")),
    ],
)
def test_the_last_column_is_the_label_unless_it_holds_readings_or_metadata(
    run_init, text, options, sensors, classes
):
    plant = run_init(text, *options)
    assert (list(plant.sensors_by_name), plant.classes) == (sensors, classes)


@pytest.mark.parametrize("seed", range(60))
def test_readings_that_fit_sixteen_bits_are_exact_valid_counts(seed):
    rng = random.Random(seed)
    step = Fraction(rng.choice([1, 1, 2, 25]), 10 ** rng.randint(0, 6)) * rng.choice([1, 1000])
    span = rng.choice([0, 1, 50, 4000, 27000, 40000, 65000])
    first = rng.choice([0, -span // 2, rng.randint(-(10**6), 10**6)])
    readings = [(first + index) * step for index in (0, span, *rng.choices(range(span + 1), k=20))]
    sensor, result = draft_sensor(readings)
    assert all(is_exact_valid_count(sensor, reading) for reading in readings)
    assert not result.rounded_sensors
    assert span > 27000 or sensor.scale.counts[0] == 0


@pytest.mark.parametrize("size", [1e-30, 1e-3, 1, 1e9, 1e30])
def test_finer_data_gets_a_round_count_size_and_a_comment(size):
    readings = [random.Random(index).uniform(-size, 3 * size) for index in range(50)]
    sensor, result = draft_sensor(readings)
    low, high = sensor.scale.range
    assert low < min(readings) - size / 10
    assert high > max(readings) + size / 10
    assert sensor.scale.count_size < 4 * size / 20000
    assert f"{float(sensor.scale.count_size):e}"[:8] in ("1.000000", "2.000000", "5.000000")
    assert "finer than 16 bits" in result.text


def test_rules_give_counts_that_hold_their_thresholds_and_differences(run_init, tmp_path):
    text = (
        "SENSORS Ps, Pfv, spare, grade, rpm\n"
        'IF Ps48 <= 142.775 AND deltaPfv1 > -20 AND grade = "L" THEN leak\n'
        "ALARM IF Pfv70 <= 0.5 AND rpm > 1400 THEN low\n"
    )
    plant = run_init(text, name="mine.txt")
    ps, pfv, _, grade, rpm = plant.sensors
    assert (plant.sample_count, plant.classes, grade.nominal_values) == (
        70,
        ("leak",),
        ("L", "other"),
    )
    assert ps.scale.count_size == pfv.scale.count_size
    assert (
        is_exact_valid_count(ps, "142.775")
        and is_exact_valid_count(pfv, "0.5")
        and is_exact_valid_count(rpm, 1400)
    )
    assert rpm.is_scalar and is_exact_valid_count(rpm, 0) and is_exact_valid_count(rpm, 5000)
    assert read_rules(tmp_path / "mine.txt", plant).test_count == 5


def test_a_pattern_table_is_read_as_rules(run_init):
    plant = run_init(
        "Class\tPattern\tSupp\nleak\t[Pfv5 ≤ 0.02] ∧ [Ps9 > 0.00]\t85%\n", name="t.tsv"
    )
    assert (list(plant.sensors_by_name), plant.sample_count) == (["Pfv", "Ps"], 9)


def test_special_characters_in_names_are_escaped():
    special_names = ['a"\n[plc]', "b\\", "{{ c }}", "é#\x7f'"]
    plant = init_plant(
        pd.DataFrame({'x" #': range(4), "kind": special_names, "label": special_names})
    ).plant
    assert (
        plant.classes
        == plant.sensors_by_name["kind"].nominal_values
        == tuple(sorted(special_names))
    )
    assert plant.sensors[0].name == 'x" #'


def test_many_sensors_get_a_block_below_the_verdict():
    frame = pd.DataFrame({name: [0.5, 1.5] for name in "abcdefghijklm"})
    addresses = [sensor.address for sensor in init_plant(frame).plant.sensors]
    assert addresses == [f"D{address}" for address in range(3387, 3400)]


def test_an_existing_file_is_replaced_only_with_force(cli, tmp_path):
    data, plant = tmp_path / "data.csv", tmp_path / "plant.toml"
    data.write_text(CYCLES)
    plant.write_text("# mine")
    assert cli("init", "--from", data, "-o", plant).status == 2
    assert plant.read_text() == "# mine"
    assert cli("init", "--from", data, "-o", data, "--force").status == 2
    assert data.read_text() == CYCLES
    assert cli("init", "--from", data, "-o", plant, "--force", "--json").json["label"] == "state"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"label\nx\ny\n", "no sensor"),
        ("a.csv", b"a,label\n1e300,x\n1,y\n", "out of bounds"),
        ("a.rules", b"IF TRUE THEN x", "no sensor"),
        ("a.rules", b"IF Ps5000 > 1 THEN x", "at most 1,000"),
    ],
)
def test_input_that_gives_no_plant_writes_nothing(cli, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    outcome = cli("init", "--from", tmp_path / name, "-o", tmp_path / "plant.toml")
    assert outcome.status == 2
    assert message in outcome.stderr
    assert not (tmp_path / "plant.toml").exists()


def test_every_real_hydraulic_reading_is_an_exact_valid_count(shared):
    path = shared / "data/cycles/hydraulic_accumulator.csv.gz"
    frame = pd.read_csv(path, dtype=str)
    sensors = init_plant(path).plant.sensors
    assert sensors
    for sensor in sensors:
        readings = set(frame.filter(like=f"{sensor.name}_").to_numpy().ravel())
        assert readings and all(is_exact_valid_count(sensor, reading) for reading in readings)


@pytest.mark.parametrize(
    "log",
    [
        "time,PT1,PT2,push\n2024-03-01 10:00:00,0.1,0.2,0\n2024-03-01 10:00:01,0.3,0.2,1\n",
        "VarName,TimeString,VarValue\nPs,2/10/2023 5:45:20 PM,16\nPfv,2/10/2023 5:45:20 PM,12\n",
    ],
    ids=["wide", "long"],
)
def test_a_raw_log_is_refused_with_a_hint_to_run_cycles(log, cli, run_init, tmp_path):
    (tmp_path / "log.csv").write_text(log)
    for source in (tmp_path, tmp_path / "log.csv"):
        outcome = cli("init", "--from", source, "-o", tmp_path / "plant.toml")
        assert outcome.status == 2 and "patterncc cycles LOGS" in outcome.stderr
    assert not (tmp_path / "plant.toml").exists()
    assert run_init(log, "--unlabelled").sensors


def test_a_table_of_cycles_with_timestamps_is_not_a_raw_log(run_init):
    timestamp = "2024-03-01 10:00:00"
    series = ",".join(f"Ps{index}" for index in range(1, 11))
    assert run_init(f"when,{series}\n{timestamp}{',0.5' * 10}\n").sample_count == 10
    assert run_init(f"when,speed,label\n{timestamp},3,ok\n", "--force").classes == ("ok",)
