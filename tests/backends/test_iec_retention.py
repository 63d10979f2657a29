"""State survives a restart on matiec, Beremiz and OpenPLC, or else its loss raises an alarm."""

import re
from pathlib import Path

import pytest

from patterncc import compile_program
from patterncc.abi.register_map import Command, Status
from tests.lowering.driver import PlcTestDriver

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "runtime" / "matiec-arrays-not-retained"
RULES = "DEFAULT normal\nIF P3 <= 20 THEN leak\n"
PLANT = """[cycle]
samples = 3
[[sensor]]
name = "P"
range = [0, 100]
counts = [0, 100]
address = "%IW0"
[plc]
start = "%IX8.0"
verdict = "%MW0"
classes = ["normal", "leak"]
[[output]]
name = "air"
address = "%QX0.0"
opposes = ["back"]
[[output]]
name = "back"
address = "%QX0.1"
[limits]
withdraw = ["2 s", "4 s"]
[alarms]
healthy = "%QX0.2"
[memory]
bank = 40
"""
RECIPE = """[[loop]]
name = "immersion"
every = "60 s"
drain = "withdraw"
[[loop.step]]
name = "push"
time = "5 s"
on = ["air"]
[[loop.step]]
name = "immerse"
time = "9 s"
[[loop.step]]
name = "withdraw"
time = "3 s"
on = ["back"]
[[stage]]
name = "growth"
days = 2
"""
BEREMIZ_PLANT = PLANT.replace("%IW0", "%IW0.0.0.5")
RUNTIMES = {
    "matiec": ("st", PLANT),
    "openplc": ("plcopen", PLANT),
    "beremiz": ("plcopen", BEREMIZ_PLANT),
}
LEAK_READINGS = [(51,), (52,), (15,)]
DRAIN_VALVE = "output.1"


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


def create_driver(directory, runtime, recipe=None, table=False):
    target, plant = RUNTIMES[runtime]
    driver = PlcTestDriver(directory, target, RULES, plant, recipe, table)
    driver.plc.set_readings([50])
    driver.plc.finish_draining()
    if recipe:
        driver.plc.write_field("new_age", 70_020)
        driver.plc.send_command(Command.RESUME)
    driver.plc.send_command(Command.ACKNOWLEDGE | Command.RESET)
    driver.advance_time(0.1)
    assert driver.plc.read_port("alarms.healthy")
    return driver


def read_saved_memory(plc):
    """Return the retained cells in declaration order, which on OpenPLC is the file's order."""
    return {cell: plc.memory[cell] for cell in sorted(plc.program.retained_cells)}


def restart_from(driver, saved_memory):
    driver.plc.reset_memory()
    for cell, value in saved_memory.items():
        driver.plc.memory[cell] = value
    driver.plc.scan()


@pytest.mark.parametrize("table", [False, True])
def test_st_retains_only_scalars_because_matiec_flags_no_array(table):
    build = compile_program(
        CASE_DIRECTORY / "leak.rules", CASE_DIRECTORY / "plant.toml", "st", table=table
    )
    retained = re.search(r"(?s)VAR RETAIN\n(.*?)END_VAR", build.files["program.st"])[1]
    assert set(re.findall(r" : (\w+)", retained)) == {"INT", "DINT"}


@pytest.mark.parametrize("table", [False, True])
def test_alarms_samples_and_settings_survive_repeated_restarts(tmp_path, runtime, table):
    driver = create_driver(tmp_path, runtime, table=table)
    assert driver.run_cycle(LEAK_READINGS) == "leak"
    driver.plc.send_command(Command.ACKNOWLEDGE)
    for _ in range(3):
        driver.cut_power()
        assert (
            driver.read_alarm_names()
            == driver.read_alarm_names("first")
            == driver.read_alarm_names("acknowledged")
            == {"leak"}
        )
        assert driver.plc.read_array("first_history") == [0, 51, 52, 15]
        assert not driver.plc.read_port("alarms.healthy")
    assert driver.run_cycle([(50,)] * 3) == "normal"
    driver.plc.send_command(Command.RESET)
    driver.cut_power()
    assert driver.plc.read_port("alarms.healthy")


def test_each_upload_replaces_the_saved_settings(tmp_path, runtime):
    driver = create_driver(tmp_path / "plc", runtime, table=True)
    target, plant = RUNTIMES[runtime]
    for threshold, verdict in [(10, "normal"), (30, "leak"), (12, "normal")]:
        rules = RULES.replace("20", str(threshold))
        source_driver = PlcTestDriver(
            tmp_path / str(threshold), target, rules, plant, table=True, load_settings=False
        )
        driver.plc.load_settings(source_driver.plc.manifest.settings)
        driver.plc.write_array("inbox", [7] * 40)
        driver.cut_power()
        assert driver.run_cycle(LEAK_READINGS) == verdict


@pytest.mark.parametrize("table", [False, True])
def test_a_restart_in_an_immersion_keeps_the_age_and_drains(tmp_path, runtime, table):
    driver = create_driver(tmp_path, runtime, RECIPE, table)
    driver.advance_time(8)
    age = driver.plc.read("age")
    assert age > 70_020 and driver.plc.read("steps") == 2
    driver.cut_power()
    driver.advance_time(2.8)
    assert driver.plc.read_port(DRAIN_VALVE) and driver.plc.read("age") == age
    driver.advance_time(1.5)
    assert not driver.plc.read_port(DRAIN_VALVE) and Status.GROWING in driver.plc.status
    assert driver.read_alarm_names() == set()


@pytest.mark.parametrize("table", [False, True])
def test_the_loss_of_any_saved_variable_never_hides_an_alarm(tmp_path, runtime, table):
    driver = create_driver(tmp_path, runtime, table=table)
    driver.run_cycle(LEAK_READINGS)
    saved_memory = read_saved_memory(driver.plc)
    outcomes = set()
    for cell in saved_memory:
        restart_from(driver, saved_memory | {cell: 0})
        assert not driver.plc.read_port("alarms.healthy")
        outcomes |= driver.read_alarm_names()
    assert outcomes == {"leak", "no settings" if table else "memory lost"}


def test_the_loss_of_any_saved_variable_never_skips_the_drain(tmp_path, runtime):
    driver = create_driver(tmp_path, runtime, RECIPE)
    driver.advance_time(8)
    saved_memory = read_saved_memory(driver.plc)
    age = driver.plc.read("age")
    assert saved_memory
    for cell in saved_memory:
        restart_from(driver, saved_memory | {cell: 0})
        assert driver.plc.read_port(DRAIN_VALVE)
        assert driver.plc.read("age") == age or "crop age lost" in driver.read_alarm_names()


def test_a_torn_write_restores_one_consistent_state_or_raises_an_alarm(tmp_path):
    driver = create_driver(tmp_path, "openplc", table=True)
    before = read_saved_memory(driver.plc)
    driver.run_cycle(LEAK_READINGS)
    after = read_saved_memory(driver.plc)
    outcomes = set()
    for index in range(len(before)):
        for head, tail in [(before, after), (after, before), (after, {})]:
            restart_from(driver, tail | dict(list(head.items())[:index]))
            outcomes.add((*sorted(driver.read_alarm_names()), driver.plc.read("cycles")))
    assert outcomes == {(0,), ("leak", 1), ("no settings", 0)}


@pytest.mark.parametrize("runtime", ["openplc", "beremiz"])
def test_a_file_saved_before_the_verdict_does_not_restart_healthy(tmp_path, runtime):
    driver = create_driver(tmp_path, runtime)
    driver.plc.set_readings([15])
    driver.pulse_input("plc.start")
    stale_memory = read_saved_memory(driver.plc)
    driver.advance_time(4)
    assert driver.read_alarm_names() == {"leak"}
    restart_from(driver, stale_memory)
    assert driver.read_alarm_names() == driver.read_alarm_names("first") == {"not judged"}
    assert not driver.plc.read_port("alarms.healthy")


def test_each_state_change_alters_the_xor_that_makes_openplc_save(tmp_path):
    driver = create_driver(tmp_path, "openplc")

    def compute_high_xor():
        """Return the high 16 bits of the XOR, which no change in a %MW word can cancel."""
        checksum = 0
        for address in re.findall(r"%MD\d+", (tmp_path / "plcopen.xml").read_text()):
            checksum ^= driver.plc.peek(address)
        return checksum >> 16

    checksums = [compute_high_xor()]
    driver.run_cycle(LEAK_READINGS)
    for command in (0, Command.ACKNOWLEDGE, Command.RESET):
        driver.plc.send_command(command)
        checksums.append(compute_high_xor())
    assert len(set(checksums)) == 4


def test_the_state_of_another_plant_is_not_restored(tmp_path):
    driver = create_driver(tmp_path / "plc", "openplc")
    other_driver = PlcTestDriver(
        tmp_path / "other", "plcopen", RULES, PLANT.replace("%IW0", "%IW1")
    )
    assert other_driver.read_alarm_names() == set()
    restart_from(driver, read_saved_memory(other_driver.plc))
    assert driver.read_alarm_names() == {"memory lost"}


@pytest.fixture
def compile_plant(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def compile_text(plant, *options):
        Path("a.rules").write_text(RULES)
        Path("plant.toml").write_text(plant)
        return cli("compile", "a.rules", "--target", "plcopen", "-o", "out", *options)

    return compile_text


def test_retained_moves_the_saved_state_and_compile_prints_its_range(compile_plant):
    result = compile_plant(PLANT + 'retained = "%MD100..%MD199"\n')
    numbers = list(map(int, re.findall(r'"%MD(\d+)"', Path("out/plcopen.xml").read_text())))
    assert numbers == list(range(200 - len(numbers), 200))
    assert f"%MD{numbers[0]}..%MD199" in result.stdout


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (PLANT + 'retained = "%MD0..%MD9"\n', "OpenPLC has 10 for it"),
        (PLANT + 'retained = "%MD900..%MD1024"\n', "%MD0..%MD1023"),
        (BEREMIZ_PLANT.replace("bank = 40", "bank = 5000"), "Beremiz has 4,096 for it"),
    ],
    ids=["too few", "past the end", "retain list"],
)
def test_state_that_the_runtime_cannot_hold_is_refused(compile_plant, plant, message):
    result = compile_plant(plant, "--table")
    assert result.status == 2 and message in result.stderr


@pytest.mark.parametrize(
    ("plant", "old", "new"),
    [
        (PLANT, 'address="%MD', 'address="%QD'),
        (PLANT, "aiLatched[0] := DINT_TO_INT(diSavedLatched0);", ""),
        (BEREMIZ_PLANT, ' retain="true"', ""),
    ],
    ids=["unsaved memory", "no restore", "no retain"],
)
def test_verify_fails_a_program_that_loses_its_alarms(compile_plant, cli, plant, old, new):
    compile_plant(plant)
    path = Path("out/plcopen.xml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    result = cli("verify", "a.rules", "out", "--no-proof")
    assert result.status == 1 and "clears a latched alarm" in result.stderr
