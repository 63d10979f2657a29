"""A blocked drain still runs for its full time, and a PLC that lost its state is not healthy."""

from pathlib import Path

import pytest

from patterncc import read_state, start_softplc
from patterncc.abi.register_map import Command, Status
from tests.lowering.driver import PlcTestDriver

CASE = Path(__file__).parents[1] / "cases" / "runtime" / "drain-held-off"
RULES, PLANT, RECIPE = (
    (CASE / name).read_text() for name in ("a.rules", "p_vent.toml", "recipe.toml")
)
PUSH, WITHDRAW, VENT = (f"output.{index}" for index in range(3))
HEALTHY_COUNTS, LEAK_COUNTS = 3000, 1500
PROGRAMS = pytest.mark.parametrize(("target", "table"), [("k120s", True), ("st", False)])


def begin_crop(directory, target, table, plant=PLANT, recipe=RECIPE):
    driver = PlcTestDriver(directory, target, RULES, plant, recipe, table)
    driver.plc.initialize_plc([HEALTHY_COUNTS])
    for command in (Command.BEGIN, Command.ACKNOWLEDGE, Command.RESET):
        driver.plc.send_command(command)
    return driver


def measure_on_times(driver, port, seconds):
    """Run for `seconds`, and return the length in seconds of each time that `port` is on."""
    plc = driver.plc
    times = [plc.time_ms] if plc.read_port(port) else []
    times += [change.time_ms for change in plc.run(1000 * seconds, 100, plc.get_port_cells(port))]
    times.append(plc.time_ms)
    plc.raise_first_trap()
    return [(end - start) / 1000 for start, end in zip(times[::2], times[1::2], strict=False)]


def assert_full_drain_follows(driver):
    driver.plc.set_input(VENT, 0)
    (drain_seconds,) = measure_on_times(driver, WITHDRAW, 120)
    assert 60 <= drain_seconds <= 61.1


@PROGRAMS
@pytest.mark.parametrize("vent_second", [0, 200])
def test_a_blocked_drain_alarms_and_then_runs_whole(tmp_path, target, table, vent_second):
    driver = begin_crop(tmp_path, target, table)
    measure_on_times(driver, WITHDRAW, vent_second)
    assert Status.HEALTHY in driver.plc.status
    driver.plc.set_input(VENT, 1)
    driver.plc.scan()
    assert measure_on_times(driver, WITHDRAW, 4 * 3600) == []
    driver.plc.send_command(Command.ACKNOWLEDGE | Command.RESET)
    assert driver.read_alarm_names() == {"drain blocked"}
    assert Status.HEALTHY not in driver.plc.status
    assert (driver.plc.read("cycles"), driver.plc.read_port(PUSH)) == (1, 0)
    assert_full_drain_follows(driver)


@PROGRAMS
@pytest.mark.parametrize("interruption", ["stop", "simulate_power_cut", "reset_memory"])
def test_the_drain_after_an_interruption_waits_too(tmp_path, target, table, interruption):
    driver = begin_crop(tmp_path, target, table, PLANT.replace('"5 min"]\n[[', '"1 min"]\n[['))
    driver.plc.set_input(VENT, 1)
    driver.advance_time(2)
    if interruption == "stop":
        driver.plc.set_readings([LEAK_COUNTS])
    else:
        getattr(driver.plc, interruption)()
    assert measure_on_times(driver, WITHDRAW, 600) == []
    assert "drain blocked" in driver.read_alarm_names()
    assert_full_drain_follows(driver)


def test_an_opposing_output_outside_the_drain_raises_no_alarm(tmp_path):
    driver = begin_crop(tmp_path, "k120s", False)
    driver.plc.set_input(VENT, 1)
    driver.advance_time(170)
    driver.plc.set_input(VENT, 0)
    assert measure_on_times(driver, WITHDRAW, 120) == [60]
    assert driver.read_alarm_names() == set()


@pytest.mark.parametrize("fault_count", [2, 3])
def test_monitor_names_the_drain_alarm_also_in_a_word_of_its_own(tmp_path, fault_count):
    classes = ", ".join(f'"fault {number}"' for number in range(1, fault_count))
    plant = PLANT.replace('"leak"]', f'"leak", {classes}]')
    (tmp_path / "plant.toml").write_text(plant)
    driver = PlcTestDriver(tmp_path / "b", "k120s", RULES, plant, RECIPE, table=True)
    assert driver.plc.manifest.alarms[-1].code == 13 + fault_count
    assert driver.plc.manifest.alarms[-1].name == "drain blocked"
    with start_softplc(tmp_path / "b", idle=True) as soft_plc:
        assert read_state(tmp_path / "plant.toml", soft_plc.port).settings_version == 1


def test_a_boost_of_a_reversible_pump_does_not_fill_a_drained_vessel(tmp_path):
    boost = 'boost = { output = "push_valve", time = 600, retries = 1 }'
    plant = PLANT.replace('opposes = ["withdraw_valve"]', "").replace("stop = true", boost)
    recipe = RECIPE.replace('["withdraw_valve"]', '["push_valve", "withdraw_valve"]')
    driver = begin_crop(tmp_path, "k120s", False, plant, recipe)
    driver.plc.set_readings([LEAK_COUNTS])
    assert measure_on_times(driver, PUSH, 900) == [pytest.approx(240, abs=0.2)]


def test_a_blocked_drain_does_not_run_its_pump_without_its_valve(tmp_path):
    plant = PLANT.replace('opposes = ["withdraw_valve"]', "")
    recipe = RECIPE.replace('["withdraw_valve"]', '["push_valve", "withdraw_valve"]')
    driver = begin_crop(tmp_path, "k120s", False, plant, recipe)
    driver.plc.set_input(VENT, 1)
    assert measure_on_times(driver, PUSH, 900) == [pytest.approx(60, abs=0.2)]
    driver.cut_power()
    assert measure_on_times(driver, PUSH, 900) == []
    assert_full_drain_follows(driver)


def test_a_step_may_have_the_name_of_an_internal_bit(tmp_path):
    plant = PLANT.replace("push =", '"bank 1" =')
    driver = begin_crop(tmp_path, "k120s", False, plant, RECIPE.replace('"push"', '"bank 1"'))
    assert measure_on_times(driver, PUSH, 100) == [pytest.approx(60, abs=0.2)]


@pytest.mark.parametrize("target", ["k120s", "st", "plcopen", "codesys", "xec"])
def test_an_inline_program_is_not_healthy_after_it_lost_a_latched_alarm(tmp_path, target):
    driver = PlcTestDriver(tmp_path, target, RULES, PLANT.replace("stop = true", ""))
    assert driver.run_cycle([[HEALTHY_COUNTS]] * 5) == "normal"
    driver.cut_power()
    assert Status.HEALTHY in driver.plc.status
    assert driver.run_cycle([[LEAK_COUNTS]] * 5) == "leak"
    driver.plc.reset_memory()
    driver.cut_power()
    assert driver.read_alarm_names() == {"memory lost"}
    assert Status.HEALTHY not in driver.plc.status
