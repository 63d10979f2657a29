"""Tests emitted sequencers, as ST and as a listing, over whole crops and through power cuts."""

import pytest

from patterncc.abi.register_map import Command
from patterncc.api.inputs import load_plant
from patterncc.verify.plc import Plc
from tests.verify.builds import BIOREACTOR, PLANT, RECIPE, VALVES, BuildFixture, replace_in_code

for_each_target = pytest.mark.parametrize("target", ["st", "k120s"])
HOUR_MS = 3_600_000
OFF, PUSH, WITHDRAW = (0, 0), (1, 0), (0, 1)


def start_bioreactor(tmp_path, target):
    """Return the example's PLC at the start of its first push, and the cells of its valves."""
    plant, recipe = ((BIOREACTOR / name).read_text() for name in ("plant.toml", "immersion.toml"))
    build = BuildFixture(
        tmp_path, target, rules="IF Ps10 > 0 THEN normal", plant=plant, recipe=recipe
    )
    plc = Plc.load(build.directory, load_plant(build.plant))
    plc.set_readings([2000] * 3)
    plc.run(600_000, scan=100)
    plc.send_command(Command.BEGIN)
    while not plc.read_port("output.0"):
        assert plc.time_ms < 602_000
        plc.scan(10)
    return plc, [plc.get_port_cells(f"output.{index}")[0] for index in (0, 1)]


@for_each_target
def test_42_days_give_336_immersions_with_no_drift(tmp_path, target):
    plc, valves = start_bioreactor(tmp_path, target)
    start_ms = plc.time_ms
    changes = plc.run(45 * 24 * HOUR_MS, scan=400, watched_cells=valves)
    edges = [(0, PUSH), (60_000, OFF), (180_000, WITHDRAW), (240_000, OFF)]
    expected_changes = [
        (3 * HOUR_MS * index + offset_ms, state)
        for index in range(336)
        for offset_ms, state in edges
    ][1:]
    assert [change.values for change in changes] == [state for _, state in expected_changes]
    errors_ms = [
        abs(change.time_ms - start_ms - expected_ms)
        for change, (expected_ms, _) in zip(changes, expected_changes, strict=True)
    ]
    assert max(errors_ms) <= 400
    assert (plc.read("cycles"), plc.traps) == (336, {})


@for_each_target
def test_skipping_idle_time_equals_full_scanning_over_an_immersion(tmp_path, target):
    plc, valves = start_bioreactor(tmp_path, target)
    reference_plc, _ = start_bioreactor(tmp_path, target)
    assert plc.run(400_000, 20, valves) == reference_plc.run(400_000, 20, valves, skip_idle=False)
    assert plc.memory == reference_plc.memory
    assert plc.scan_count < reference_plc.scan_count / 2


@for_each_target
@pytest.mark.parametrize("second", [0, 30, 59, 61, 179, 181, 239])
def test_a_power_cut_in_any_step_is_followed_by_a_complete_withdraw(tmp_path, target, second):
    plc, valves = start_bioreactor(tmp_path, target)
    plc.run(1000 * second + 200, scan=50)
    plc.simulate_power_cut()
    cut_ms = plc.time_ms
    drain_start, drain_end, push_start = plc.run(3 * HOUR_MS - 1000 * second + 70_000, 50, valves)
    assert (drain_start.values, drain_end.values, push_start.values) == (WITHDRAW, OFF, PUSH)
    assert drain_start.time_ms - cut_ms <= 100
    assert 60_000 <= drain_end.time_ms - drain_start.time_ms <= 61_000
    assert abs(push_start.time_ms - drain_end.time_ms - (3 * HOUR_MS - 1000 * second)) <= 1000


@for_each_target
@pytest.mark.parametrize(
    ("old", "new"), [("31 s", "32 s"), ("12 h", "43199 s"), ("= 1\n", "= 2\n")]
)
def test_a_recipe_with_different_times_fails_verification(cli, tmp_path, target, old, new):
    build = BuildFixture(tmp_path, target, rules=None, plant=PLANT + VALVES, recipe=RECIPE)
    build.recipe.write_text(RECIPE.replace(old, new))
    result = cli(*build.verify_arguments)
    assert result.status == 1
    assert "but the recipe gives" in result.stderr


@pytest.mark.parametrize(
    ("target", "file", "pattern", "replacement"),
    [
        ("st", "program.st", r"(:= .*ET.*) - T#500ms", r":= T#0ms"),  # the clock drops remainders
        ("st", "program.st", "VAR RETAIN", "VAR"),
        ("k120s", "program.lst", "F0093", "F0094"),
        ("k120s", "program.lst", r"(OUT +)P0041", r"\1M1800"),
    ],
)
def test_an_edited_sequencer_fails_verification(cli, tmp_path, target, file, pattern, replacement):
    build = BuildFixture(tmp_path, target, rules=None, plant=PLANT + VALVES, recipe=RECIPE)
    line = replace_in_code(build.directory / file, pattern, replacement)
    result = cli(*build.verify_arguments, "--json")
    assert (result.status, result.json["failure"]["line"]) == (1, line)


@for_each_target
def test_stages_setpoints_and_concurrent_loops_follow_the_schedule(cli, tmp_path, target):
    outputs = """
    [[output]]\nname = "lamp"\naddress = "P0045"\nsafe = "on"
    [[output]]\nname = "heat"\naddress = "D4984"\nrange = [0, 40]\ncounts = [0, 4000]\nsafe = 5
    """
    recipe_extension = """setpoints = { heat = 20 }
    [[stage]]\nname = "late"\ndays = 2\nsetpoints = { heat = 24.5 }
    times = { push = "0 s", immerse = "1 s", immersion = "7 h" }
    [[loop]]\nname = "day"\nevery = "17 h"
    step = [{ name = "dark", time = "5 s" }, { name = "light", time = "9 h", on = ["lamp"] }]
    """
    build = BuildFixture(
        tmp_path, target, plant=PLANT + outputs + VALVES, recipe=RECIPE + recipe_extension
    )
    result = cli(*build.verify_arguments, "--json")
    assert result.status == 0, result.stderr
    crop = result.json["targets"][0]["crop"]
    assert crop["runs"] == {"push": 2, "immerse": 9, "withdraw": 9, "dark": 5, "light": 5}
    assert (crop["days"], crop["cycles"], crop["power_cuts"]) == (3, 2, 7)


@for_each_target
def test_without_the_recipe_the_program_is_not_proven(cli, tmp_path, target):
    build = BuildFixture(tmp_path, target, plant=PLANT + VALVES, recipe=RECIPE)
    result = cli(*build.verify_arguments[:-2])
    assert result.status == 1
    assert "Give it with --recipe" in result.stderr


def test_opposing_outputs_of_two_loops_are_interlocked(cli, tmp_path):
    plant = '[[output]]\nname = "fan"\naddress = "P0040"\nopposes = ["heater"]\n'
    plant += '[[output]]\nname = "heater"\naddress = "P0041"\n'
    recipe = '[[stage]]\nname = "growth"\ndays = 1\n'
    for output, hours in (("fan", 1), ("heater", 2)):
        recipe += f'[[loop]]\nname = "{output} loop"\nevery = "{5 * hours} h"\ndrain = false\n'
        recipe += f'[[loop.step]]\nname = "{output}"\ntime = "{hours} h"\non = ["{output}"]\n'
    build = BuildFixture(tmp_path, "st", rules=None, plant=plant, recipe=recipe)
    result = cli(
        *(argument for argument in build.verify_arguments if argument != "--no-proof"), "--json"
    )
    assert (result.status, result.json["proven"]) == (0, True)


@for_each_target
def test_a_valve_that_is_safe_when_open_stays_closed_during_a_drain(cli, tmp_path, target):
    vent = '[[output]]\nname = "vent"\naddress = "P0045"\nsafe = "on"\n'
    recipe = RECIPE.replace('"31 s"', '"31 s", on = ["vent"]')
    build = BuildFixture(tmp_path, target, rules=None, plant=PLANT + vent + VALVES, recipe=recipe)
    result = cli(*build.verify_arguments, "--json")
    assert (result.status, result.json["targets"][0]["crop"]["power_cuts"]) == (0, 4)
