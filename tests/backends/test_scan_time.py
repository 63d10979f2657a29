"""The longest scan that `compile` prints is an upper bound, and stays within the PLC's limits."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from patterncc import compile_program, load_plant
from patterncc.abi.register_map import Command, Status
from patterncc.backends.registry import TARGETS
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.rules.parser import parse_rules
from tests.backends.scan_meter import MeteredPlc
from tests.lowering.driver import PlcTestDriver
from tests.verify.random_rules import generate_rules_and_plant

ROOT = Path(__file__).parents[2]
CASE_DIRECTORY = ROOT / "tests/cases/runtime/scan-past-watchdog"
EXAMPLE_DIRECTORY = ROOT / "examples/bioreactor"
PLANT = (CASE_DIRECTORY / "plant.toml").read_text() + "\n"
RULES = (CASE_DIRECTORY / "r.rules").read_text() + "\n"
SECOND_SENSOR = """
[[sensor]]
name = "Q"
range = [0, 10]
counts = [0, 4000]
address = "D4981"
"""
# Readings of P and Q.
MIDDLE_COUNT = 2000
HIGH_COUNT = 3600
FAULTY_COUNT = 0


def create_slow_rules(rule_count, last_sample=20, sensor="P"):
    """Return rules whose rows each add two windows that are as long as the cycle allows."""
    feature = f"mean({sensor}2..{last_sample}) - mean({sensor}1..{last_sample - 1})"
    votes = (f"IF {feature} <= {(index + 1) / 100} THEN slow\n" for index in range(rule_count))
    return "DEFAULT normal\n" + "".join(votes)


def parse_longest_scan(text):
    """Return the instruction count and the milliseconds in the output of `compile`."""
    numbers = re.search(r"longest scan: at most ([\d,]+) \w+; about ([\d,]+) ms", text).groups()
    return [int(number.replace(",", "")) for number in numbers]


def run_cycle(plc, plant, rng):
    """Commit a bank in the scan of a start, and take valid readings until the engine is idle."""
    plc.write_array("inbox", plc.manifest.settings)
    if "plc.start" in plc.ports:
        plc.set_input("plc.start", 1)
    plc.send_command(Command.COMMIT | Command.BEGIN)
    for _ in range(plant.sample_count + 30):
        plc.set_readings(rng.randint(*sensor.valid_counts) for sensor in plant.sensors)
        plc.scan(int(plant.period * 1000) // 2)
        plc.scan(int(plant.period * 1000) // 2)
    plc.simulate_power_cut()
    plc.scan()
    plc.raise_first_trap()


def measure_scans(build, plant, build_directory):
    """Return the measured instruction count and scan time, as ratios of the printed bounds."""
    build.save(build_directory)
    plc = MeteredPlc(build_directory, plant, build.target)
    plc.initialize_plc(sensor.midpoint_count for sensor in plant.sensors)
    run_cycle(plc, plant, random.Random(0))
    assert plc.read("cycles") > 0
    bound_count, bound_ms = parse_longest_scan("\n".join(build.budget))
    return plc.max_instruction_count / bound_count, plc.max_scan_ns / 10**6 / bound_ms


@pytest.fixture
def compile_case(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_compile(plant=PLANT, rules=RULES, *options):
        Path("plant.toml").write_text(plant)
        Path("r.rules").write_text(rules)
        return cli("compile", "r.rules", "-o", "plc", *options)

    return run_compile


def test_one_rule_at_a_tenth_of_a_second_stays_inside_the_watchdog_and_the_period(
    compile_case, cli
):
    result = compile_case(PLANT, RULES, "--table")
    assert parse_longest_scan(result.stdout)[1] <= 50
    assert "the watchdog is 200 ms" in result.stdout
    assert re.search(r"latency of alarms and the verdict: at most \d+ scans", result.stdout)
    assert "Proven" in cli("verify", "r.rules", "plc").stdout


@pytest.mark.parametrize("target", ["k120s", "xec"])
def test_the_slowest_table_passes_verify_at_its_stated_latency(target, compile_case, cli):
    plant = PLANT.replace("samples = 20", "samples = 10")
    compile_case(plant, create_slow_rules(112, 10), "--table", "--target", target)
    assert '"latency"' in Path(f"plc/{target}.json").read_text()
    result = cli("verify", "r.rules", "plc", "--no-proof")
    assert result.status == 0, result.stderr


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("period", [0.1, 1])
def test_the_bound_holds_and_is_tight_for_the_slowest_table(target, period, tmp_path):
    plant = parse_plant(PLANT.replace("period = 0.1", f"period = {period}") + 'cpu = "XBC-H"')
    rules = parse_rules(create_slow_rules(114), "slow.rules", plant)
    build = compile_program(rules, plant, target, table=True)
    ratios = measure_scans(build, plant, tmp_path)
    assert max(ratios) <= 1
    assert min(ratios) > (0.8 if build.steps else 0.3)


@pytest.mark.parametrize("seed", range(14))
def test_the_bound_holds_for_seeded_programs(seed, tmp_path):
    rules, plant = generate_rules_and_plant(seed, max_rule_count=20 if seed % 2 else 8)
    plant = replace(plant, cpu="XBC-H")
    target = list(TARGETS)[seed // 2 % len(TARGETS)]
    build = compile_program(rules, plant, target, table=seed % 2 == 0)
    assert max(measure_scans(build, plant, tmp_path)) <= 1


@pytest.mark.parametrize(("target", "table"), [("k120s", True), ("xgb", False), ("plcopen", True)])
def test_the_bound_holds_with_a_recipe(target, table, tmp_path):
    plant = replace(load_plant(EXAMPLE_DIRECTORY / "plant.toml"), cpu="XBC-H")
    rules, recipe = EXAMPLE_DIRECTORY / "table5.rules", EXAMPLE_DIRECTORY / "immersion.toml"
    build = compile_program(rules, plant, target, recipe, table)
    assert max(measure_scans(build, plant, tmp_path)) <= 1


@pytest.mark.parametrize("target", TARGETS)
def test_the_example_engine_finishes_any_table_within_its_period(target):
    plant = replace(load_plant(EXAMPLE_DIRECTORY / "plant.toml"), cpu="XBC-H")
    build = compile_program(None, plant, target, EXAMPLE_DIRECTORY / "immersion.toml", table=True)
    assert "latency" not in json.loads(build.files[f"{target}.json"])


def test_the_cost_of_a_block_move_grows_with_its_length(compile_case):
    short_scan, long_scan = (
        parse_longest_scan(compile_case(PLANT.replace("samples = 20", f"samples = {count}")).stdout)
        for count in (20, 1000)
    )
    assert short_scan[0] == long_scan[0]
    assert long_scan[1] - short_scan[1] == 2  # 980 more words of saved samples at 2 us each


LARGE_BANK = '[memory]\nbank = 4000\nwords = "D10000..D19999"\nretained = "D20000..D29999"\n'
XGB_PLANT = PLANT.replace('"k120s"', '"xgb"\ncpu = "XBM-H2"')
SLOW_PLANT = PLANT.replace("period = 0.1", "period = 1")


@pytest.mark.parametrize(
    ("plant", "limit_text", "alternative_count"),
    [
        (SLOW_PLANT + 'watchdog = "20 ms"\n[memory]\n', "watchdog of 20 ms", 2),
        (XGB_PLANT + LARGE_BANK, "period of 100 ms", 2),
        (XGB_PLANT + 'watchdog = "100 ms"\n' + LARGE_BANK, "watchdog of 100 ms", 2),
    ],
    ids=["watchdog", "period", "both"],
)
def test_the_error_gives_the_scan_time_and_the_limit_and_each_hint_works(
    plant, limit_text, alternative_count, compile_case
):
    result = compile_case(plant, RULES, "--table")
    assert (result.status, Path("plc").exists()) == (2, False)
    assert re.search(rf"the longest scan takes about \d+ ms, but .*{limit_text}", result.stderr)
    alternatives = re.findall(r"(?m)^ *(?:Set|Or set) .*", result.stderr)
    assert len(alternatives) == alternative_count
    for alternative in alternatives:
        edited_plant = plant
        for setting, key in re.findall(r'((\w+) = (?:"[^"]*"|[\d.]+))', alternative):
            edited_plant, count = re.subn(rf"(?m)^{key} = .*", setting, edited_plant)
            if not count:
                edited_plant += setting
        assert compile_case(edited_plant, RULES, "--table").status == 0, alternative


def test_an_inline_program_is_refused_too(compile_case):
    rules = "".join(
        f"IF P{1 + index % 20} - P{1 + index // 20} < 3.5 THEN slow\n" for index in range(380)
    )
    result = compile_case(PLANT + 'watchdog = "10 ms"', rules)
    assert result.status == 2 and "watchdog of 10 ms" in result.stderr and "shrink" in result.stderr
    assert compile_case(PLANT, rules).status == 0


def test_no_setting_permits_a_scan_that_can_miss_a_second(compile_case):
    sensors = "".join(
        SECOND_SENSOR.replace("Q", f"Q{index}x").replace("D4981", f"D{index}")
        for index in range(31)
    )
    plant = SLOW_PLANT.replace("samples = 20", "samples = 1000").replace("period = 1", "period = 3")
    sensors += "".join(
        SECOND_SENSOR.replace("Q", f"T{index}x").replace("D4981", f"D{index}") + "once = true\n"
        for index in range(31, 249)
    )
    plant += f'watchdog = "6 s"\n{sensors}[memory]\nbank = 7000\n'
    result = compile_case(plant, RULES, "--table", "--target", "st")
    assert result.status == 2 and "pulse of the 1 s clock" in result.stderr
    assert "watchdog" not in result.stderr and "Set bank = " in result.stderr


@pytest.mark.parametrize("value", ["200", '"5 ms"', '"205 ms"', '"0 s"', '"soon"'])
def test_a_watchdog_that_cannot_be_set_is_refused(value, compile_case):
    result = compile_case(f"{PLANT}watchdog = {value}")
    assert result.status == 2 and "plant.toml:" in result.stderr


def test_the_watchdog_sizes_the_engine_but_changes_no_fingerprint_or_register(tmp_path):
    manifests = []
    for watchdog_line in ("", 'watchdog = "40 ms"'):
        plant = SLOW_PLANT.replace("samples = 20", "samples = 70") + watchdog_line
        plc = PlcTestDriver(tmp_path, "k120s", RULES, plant, table=True).plc
        manifests.append((plc.read("layout_id"), plc.manifest.fields, plc.manifest.settings))
    assert manifests[0] == manifests[1]
    assert parse_longest_scan((tmp_path / "memory.txt").read_text())[1] < 40


class LaggingPlc:
    """The case's plant with a second sensor and a nearly full table, at 50 ms scans."""

    def __init__(self, build_directory, target, vote_count):
        rules = "DECIDE AT 19\n" + create_slow_rules(vote_count, 10)
        feature = "mean(Q2..10) - mean(Q1..9)"
        predicates = " AND ".join(
            f"{feature} <> {(index + 1) / 100}" for index in range(105 - vote_count)
        )
        rules += f"ALARM IF {predicates} THEN early\nALARM IF Q10 > 8 THEN late\n"
        rules += "ALARM IF Q20 > 8 THEN last\n"
        self.driver = PlcTestDriver(
            build_directory, target, rules, PLANT + SECOND_SENSOR, table=True
        )
        self.plc = self.driver.plc

    def take_samples(self, get_readings):
        """Return after the scan that takes the last sample. Each scan takes 50 ms."""
        plc = self.plc
        plc.send_command(Command.ACKNOWLEDGE | Command.RESET)
        plc.write_field("unjudged", 0)
        self.driver.pulse_input("plc.start")
        while plc.read("sample") < 20:
            plc.set_readings(get_readings(plc.read("sample") + 1))
            plc.scan(50)

    def wait_for_result(self):
        """Run for the stated latency, and return the verdict and the alarm names."""
        for _ in range(self.plc.manifest.latency.scans - 1):
            self.plc.scan(50)
        assert Status.EVALUATING not in self.plc.status
        return self.driver.verdict, self.driver.read_alarm_names()


@pytest.mark.parametrize("target", ["k120s", "st"])
@pytest.mark.parametrize("vote_count", [35, 55, 75])
def test_a_fault_counts_from_its_own_sample_while_the_engine_lags(target, vote_count, tmp_path):
    """The vote counts put the verdict before, in and after the scan that takes the last sample."""
    lagging_plc = LaggingPlc(tmp_path, target, vote_count)
    expected_by_fault_sample = {
        10: ("not judged", {"sensor fault"}),
        11: ("not judged", {"sensor fault", "early", "late"}),
        19: ("not judged", {"sensor fault", "early", "late"}),
        20: ("slow", {"sensor fault", "early", "late", "slow"}),
    }
    for fault_sample, expected in expected_by_fault_sample.items():
        lagging_plc.take_samples(
            lambda sample, faulty=fault_sample: (
                MIDDLE_COUNT,
                FAULTY_COUNT if sample == faulty else HIGH_COUNT,
            )
        )
        assert lagging_plc.wait_for_result() == expected


@pytest.fixture(params=["k120s", "st"])
def lagging_driver(request, tmp_path):
    """Return a driver just after the last sample, whose verdict is still several scans away."""
    driver = PlcTestDriver(tmp_path, request.param, create_slow_rules(114), PLANT, table=True)
    driver.plc.set_readings([MIDDLE_COUNT])
    driver.plc.send_command(Command.ACKNOWLEDGE | Command.RESET)
    driver.pulse_input("plc.start")
    while driver.plc.read("sample") < 20:
        driver.advance_time(0.05)
    driver.advance_time(0.1)
    assert (driver.verdict, driver.read_alarm_names()) == ("none", set())
    return driver


def test_a_start_that_interrupts_the_engine_raises_an_alarm_at_once(lagging_driver):
    lagging_driver.pulse_input("plc.start")
    assert lagging_driver.read_alarm_names() == {"not judged"}


def test_a_start_after_the_stated_latency_loses_nothing(lagging_driver):
    lagging_driver.advance_time(0.05 * (lagging_driver.plc.manifest.latency.scans - 3))
    lagging_driver.pulse_input("plc.start")
    assert lagging_driver.read_alarm_names() == {"slow"}


def test_a_commit_waits_for_the_verdict_of_a_lagging_engine(lagging_driver):
    plc = lagging_driver.plc
    bank = compile_program(
        CASE_DIRECTORY / "r.rules", CASE_DIRECTORY / "plant.toml", plc.manifest.target, table=True
    )
    settings = json.loads(bank.files[f"{bank.target}.json"])["settings"]
    plc.load_settings(settings)
    assert (lagging_driver.verdict, plc.read_array("live")) == ("slow", settings)
