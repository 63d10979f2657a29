"""Alarms and actions, on simulated ST and LG PLCs."""

import pytest

from patterncc.abi.register_map import Command, Status
from patterncc.support.diagnostics import InputError
from tests.lowering.driver import PlcTestDriver

RULES = """DEFAULT normal
IF P3 <= 20 THEN leak
IF P3 > 80 THEN blockage
ALARM IF P2 <= 10 THEN burst
"""
PLANT = """[cycle]
samples = 3
period = 1
[[sensor]]
name = "P"
range = [0, 100]
counts = [0, 100]
address = "D4980"
[plc]
start = "P0000"
begin = "P0003"
verdict = "D3400"
classes = ["normal", "leak", "blockage"]
[[output]]
name = "air"
address = "P0040"
opposes = ["back"]
[[output]]
name = "back"
address = "P0041"
[[output]]
name = "booster"
address = "P0044"
opposes = ["back"]
[[output]]
name = "vent"
address = "P0047"
safe = "on"
[limits]
withdraw = ["2 s", "9 s"]
[alarms]
rules = ["burst"]
acknowledge = "P0001"
reset = "P0002"
horn = "P0042"
healthy = "P0043"
lamps = ["P0045", "P0046"]
"""
RECIPE = """[[loop]]
name = "immersion"
every = "40 s"
[[loop.step]]
name = "push"
time = "6 s"
on = ["air"]
[[loop.step]]
name = "immerse"
time = "5 s"
on = ["vent"]
[[loop.step]]
name = "withdraw"
time = "4 s"
on = ["back"]
[[stage]]
name = "growth"
days = 1
"""
NORMAL, LEAK, BLOCKED = ([(50,), (50,), (last,)] for last in (50, 15, 90))
BURST, CUT_WIRE = [(50,), (5,), (50,)], [(0,)] * 3


@pytest.fixture(params=["st", "k120s", "st table", "k120s table"])
def start_plc(request, tmp_path):
    def start_driver(
        extra_plant_toml="", recipe=None, load=True, rules=RULES, alarm_names=("burst",)
    ):
        plant = PLANT.replace('["burst"]', str(list(alarm_names)))
        target, *table = request.param.split()
        driver = PlcTestDriver(
            tmp_path, target, rules, plant + extra_plant_toml, recipe, bool(table), load
        )
        driver.plc.set_readings([50])
        if recipe and load:
            driver.advance_time(11)
            driver.pulse_input("plc.begin")
        if load:
            clear_alarms(driver)
        return driver

    return start_driver


def clear_alarms(driver):
    driver.pulse_input("alarms.acknowledge")
    driver.pulse_input("alarms.reset")


def read_annunciators(driver):
    names = ("horn", "healthy", "lamps.0", "lamps.1")
    return {name for name in names if driver.plc.read_port(f"alarms.{name}")}


def measure_on_seconds(driver, seconds):
    """Run for `seconds`, and return each output's on time. Assert the interlocks in each scan."""
    scans = {"air": 0, "back": 0, "booster": 0, "vent": 0}
    for _ in range(round(seconds * 20)):
        driver.advance_time(0.05)
        active_outputs = [
            name
            for index, name in enumerate(scans)
            if f"output.{index}" in driver.plc.ports and driver.plc.read_port(f"output.{index}")
        ]
        assert "back" not in active_outputs or not {"air", "booster"} & set(active_outputs)
        scans.update({name: scans[name] + 1 for name in active_outputs})
    return {name: count / 20 for name, count in scans.items() if count}


def wait_for_push(driver):
    for state in (1, 0):
        for _ in range(1000):
            if driver.plc.read_port("output.0") != state:
                break
            driver.advance_time(0.05)
    assert driver.plc.read_port("output.0")


def test_an_alarm_latches_until_it_is_acknowledged_and_then_reset(start_plc):
    driver = start_plc()
    assert read_annunciators(driver) == {"healthy"}
    driver.run_cycle(LEAK)
    driver.run_cycle(NORMAL)
    driver.cut_power()
    driver.pulse_input("alarms.reset")
    assert (driver.read_alarm_names(), read_annunciators(driver)) == ({"leak"}, {"horn", "lamps.1"})
    driver.pulse_input("alarms.acknowledge")
    assert (driver.read_alarm_names(), read_annunciators(driver)) == ({"leak"}, {"lamps.1"})
    driver.run_cycle(BLOCKED)
    driver.pulse_input("alarms.reset")
    assert (driver.read_alarm_names(), read_annunciators(driver)) == (
        {"blockage"},
        {"horn", "lamps.1"},
    )
    clear_alarms(driver)
    assert (driver.read_alarm_names(), read_annunciators(driver)) == (set(), {"healthy"})


def test_a_stuck_button_hides_nothing(start_plc):
    driver = start_plc()
    driver.plc.set_input("alarms.acknowledge", 1)
    driver.plc.set_input("alarms.reset", 1)
    driver.run_cycle(LEAK)
    driver.cut_power()
    assert "horn" in read_annunciators(driver)


def test_a_cut_wire_is_a_sensor_fault_and_never_a_leak(start_plc):
    driver = start_plc()
    assert driver.run_cycle(CUT_WIRE) == "not judged"
    assert (driver.read_alarm_names(), read_annunciators(driver)) == (
        {"sensor fault"},
        {"horn", "lamps.0"},
    )


def test_the_first_alarm_keeps_its_samples_until_reset(start_plc):
    driver = start_plc()
    driver.run_cycle(BURST)
    driver.run_cycle(LEAK)
    assert (driver.read_alarm_names("first"), driver.plc.read("first_sample")) == ({"burst"}, 2)
    assert driver.plc.read_array("first_history")[1:3] == [50, 5]
    clear_alarms(driver)
    driver.run_cycle(BLOCKED)
    assert driver.read_alarm_names("first") == {"blockage"}
    assert driver.plc.read_array("first_history")[1:] == [50, 50, 90]


def test_only_three_unjudged_cycles_in_a_row_alarm(start_plc):
    driver = start_plc()
    for cycle in (CUT_WIRE, CUT_WIRE, NORMAL, CUT_WIRE, CUT_WIRE):
        driver.run_cycle(cycle)
    assert "not judged" not in driver.read_alarm_names()
    driver.run_cycle(CUT_WIRE)
    assert "not judged" in driver.read_alarm_names()


def test_a_chattering_start_alarms(start_plc):
    driver = start_plc()
    for _ in range(4):
        driver.run_cycle(NORMAL[:1])
    assert driver.read_alarm_names() == {"not judged"}


def test_an_overdue_cycle_raises_an_alarm(start_plc):
    driver = start_plc('overdue = "20 s"\n')
    driver.run_cycle(NORMAL)
    driver.advance_time(14)
    assert driver.read_alarm_names() == set()
    driver.advance_time(4)
    clear_alarms(driver)
    assert driver.read_alarm_names() == {"overdue"}


@pytest.mark.parametrize(
    ("key", "hours"), [("", 8), ('overdue = "12 h"\n', 12), ('overdue = "never"\n', None)]
)
def test_a_broken_start_wire_alarms_unless_the_plant_says_never(start_plc, key, hours):
    driver = start_plc(key)
    driver.run_cycle(NORMAL)
    driver.plc.run((hours or 24) * 3_600_000 - 10_000, scan=250)
    assert driver.read_alarm_names() == set()
    driver.advance_time(10)
    assert driver.read_alarm_names() == ({"overdue"} if hours else set())


def test_two_of_three_counts_judged_cycles_only(start_plc):
    driver = start_plc('[[fault]]\nname = "leak"\nconfirm = [2, 3]\n')
    for cycle in (LEAK, NORMAL, NORMAL, LEAK, NORMAL, CUT_WIRE):
        driver.run_cycle(cycle)
    assert "leak" not in driver.read_alarm_names()
    driver.run_cycle(LEAK)
    assert "leak" in driver.read_alarm_names()


def test_shadow_mode_counts_alarms_and_latches_only_a_sensor_fault(start_plc):
    driver = start_plc("shadow = true\n")
    for cycle in (LEAK, BURST, LEAK):
        driver.run_cycle(cycle)
    shadow_names = [alarm.name for alarm in driver.plc.manifest.alarms if alarm.shadow]
    counts = dict(zip(shadow_names, driver.plc.read_array("counts"), strict=True))
    assert {name: count for name, count in counts.items() if count} == {"leak": 2, "burst": 1}
    assert read_annunciators(driver) == {"healthy"}
    driver.run_cycle(CUT_WIRE)
    assert driver.read_alarm_names() == {"sensor fault"}


def test_a_boost_is_limited_in_time_and_retries(start_plc):
    driver = start_plc(
        '[[fault]]\nname = "blockage"\nboost = { output = "booster", time = 3, retries = 2 }\n'
    )
    boost_seconds = []
    for cycle in (BLOCKED, BLOCKED, BLOCKED, NORMAL, BLOCKED):
        driver.run_cycle(cycle)
        boost_seconds.append(round(measure_on_seconds(driver, 5).get("booster", 0)))
    assert boost_seconds == [2, 2, 0, 0, 2]  # the first second passes within run_cycle


def test_a_class_and_an_alarm_rule_with_one_name_share_a_boost(start_plc):
    boost = 'boost = { output = "booster", time = 4, retries = 2 }'
    rules = RULES + "ALARM IF P1 > 80 THEN blockage\n"
    driver = start_plc(
        f'[[fault]]\nname = "blockage"\n{boost}\n', rules=rules, alarm_names=["burst", "blockage"]
    )
    alarm_only = [(90,), (50,), (15,)]
    was_boosted = []
    for cycle in (alarm_only, BLOCKED, alarm_only, BLOCKED):
        driver.run_cycle(cycle)
        was_boosted.append("booster" in measure_on_seconds(driver, 5))
    assert was_boosted == [True, True, False, False]


def test_a_stop_drains_and_holds_the_safe_state_until_reset(start_plc):
    driver = start_plc('[[fault]]\nname = "burst"\nstop = true\n', RECIPE)
    wait_for_push(driver)
    driver.plc.set_readings([5])
    times = measure_on_seconds(driver, 90)
    assert times["air"] < 2.3 and 4 <= times["back"] <= 5.1 and 82 < times["vent"] < 84
    assert (driver.verdict, driver.read_alarm_names()) == ("not judged", {"burst"})
    driver.plc.set_readings([50])
    clear_alarms(driver)
    wait_for_push(driver)
    assert measure_on_seconds(driver, 30) == pytest.approx(
        {"air": 6, "vent": 5, "back": 4}, abs=0.11
    )


def test_lost_memory_drains_and_alarms_until_settings_and_age_are_restored(start_plc):
    driver = start_plc(recipe=RECIPE)
    wait_for_push(driver)
    driver.plc.reset_memory()
    times = measure_on_seconds(driver, 60)
    assert set(times) == {"back", "vent"} and times["back"] >= 4
    clear_alarms(driver)
    assert driver.read_alarm_names() == {"no settings", "crop age lost"}
    driver.plc.load_settings()
    clear_alarms(driver)
    assert (driver.read_alarm_names(), set(measure_on_seconds(driver, 45))) == (
        {"crop age lost"},
        {"vent"},
    )
    driver.plc.write_field("new_age", 5000)
    driver.plc.send_command(Command.RESUME)
    clear_alarms(driver)
    assert measure_on_seconds(driver, 30) == pytest.approx(
        {"air": 6, "vent": 5, "back": 4}, abs=0.9
    )
    assert (driver.read_alarm_names(), driver.plc.read("age")) == (
        set(),
        pytest.approx(5030, abs=1),
    )


def test_the_begin_button_cannot_restart_a_crop(start_plc):
    driver = start_plc(recipe=RECIPE)
    driver.advance_time(25)
    driver.pulse_input("plc.begin")
    assert driver.plc.read("age") >= 25


def test_the_bench_is_refused_in_an_immersion_holds_the_valves_and_times_out(start_plc):
    driver = start_plc(recipe=RECIPE)
    wait_for_push(driver)
    driver.advance_time(8)
    driver.plc.send_command(Command.BENCH)
    assert not driver.plc.status & Status.BENCH
    driver.advance_time(20)
    driver.plc.send_command(Command.BENCH)
    driver.plc.send_command(Command.START)
    for readings in LEAK:
        driver.plc.write_array("readings", readings)
        driver.plc.send_command(Command.TICK)
        driver.advance_time(0.5)
    assert (driver.read_alarm_names("seen"), driver.read_alarm_names(), driver.verdict) == (
        {"leak"},
        set(),
        "normal",
    )
    assert (set(measure_on_seconds(driver, 27)), read_annunciators(driver)) == ({"vent"}, set())
    driver.advance_time(3)
    assert read_annunciators(driver) == {"healthy"}


@pytest.mark.parametrize("output", ["air", "booster"])
def test_a_boost_never_shortens_a_drain(start_plc, output):
    boost = f'boost = {{ output = "{output}", time = 30, retries = 2 }}'
    driver = start_plc(f'[[fault]]\nname = "blockage"\n{boost}\n', RECIPE)
    wait_for_push(driver)
    driver.plc.set_readings([90])
    times = measure_on_seconds(driver, 15)
    assert times[output] >= 7.8 and times["back"] == pytest.approx(4, abs=0.16)
    assert measure_on_seconds(driver, 20) == {}


def test_a_boost_does_not_fill_a_vessel_that_has_been_drained(start_plc):
    short_recipe = (
        RECIPE.replace('"6 s"', '"1 s"').replace('"5 s"', '"0 s"').replace('"4 s"', '"2 s"')
    )
    boost = 'boost = { output = "air", time = 9, retries = 2 }'
    driver = start_plc(f'[[fault]]\nname = "blockage"\n{boost}\n', short_recipe)
    wait_for_push(driver)
    driver.plc.set_readings([90])
    assert measure_on_seconds(driver, 30) == pytest.approx({"air": 1, "back": 2}, abs=0.11)
    assert driver.read_alarm_names() == {"blockage"}


@pytest.mark.parametrize("command", [Command.BEGIN, Command.RESUME])
@pytest.mark.parametrize("interruption", ["simulate_power_cut", "reset_memory"])
def test_a_second_cut_drains_again_though_a_crop_began_meanwhile(start_plc, interruption, command):
    driver = start_plc(recipe=RECIPE)
    wait_for_push(driver)
    getattr(driver.plc, interruption)()
    driver.advance_time(1)
    driver.plc.load_settings()
    driver.plc.send_command(command)
    driver.cut_power()
    times = measure_on_seconds(driver, 3.8)
    assert times == {"back": pytest.approx(3.8)}


def test_leaving_the_bench_in_any_scan_latches_nothing(start_plc):
    extra_rules = "".join(f"IF P3 <= {20 + n} AND P1 > {n} THEN leak\n" for n in range(1, 14))
    driver = start_plc(rules=RULES + extra_rules)  # a table engine needs several scans for these
    for scans in range(4):
        driver.plc.send_command(Command.BENCH)
        driver.plc.send_command(Command.START)
        for readings in LEAK:
            driver.advance_time(0.5)
            driver.plc.write_array("readings", readings)
            driver.plc.send_command(Command.TICK)
        driver.advance_time(0.05 * scans)
        driver.plc.send_command(Command.LEAVE)
        driver.advance_time(31)
        assert (driver.read_alarm_names(), read_annunciators(driver)) == (set(), {"healthy"})


def test_a_boost_is_interlocked_with_an_externally_driven_valve(start_plc):
    driver = start_plc(
        '[[fault]]\nname = "blockage"\nboost = { output = "booster", time = 9, retries = 2 }\n'
    )
    driver.plc.set_input("output.1", 1)
    driver.run_cycle(BLOCKED)
    assert measure_on_seconds(driver, 2) == {"back": 2}
    driver.plc.set_input("output.1", 0)
    assert measure_on_seconds(driver, 2) == {"booster": 2}


def test_a_boost_of_an_output_that_is_always_on_is_refused(start_plc):
    with pytest.raises(InputError, match="always on"):
        start_plc('[[fault]]\nname = "leak"\nboost = { output = "vent", time = 9, retries = 2 }\n')
