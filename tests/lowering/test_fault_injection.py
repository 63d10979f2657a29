"""Under random power cuts, readings and commands, a filled vessel is always drained in time."""

import random

import pytest

from patterncc.abi.register_map import Command
from tests.lowering.driver import PlcTestDriver
from tests.lowering.test_alarms import PLANT, RECIPE, RULES

FAULT_ACTIONS = """[[fault]]
name = "blockage"
boost = { output = "booster", time = 30, retries = 100 }
[[fault]]
name = "burst"
stop = true
"""
AIR, BACK, BOOSTER = (f"output.{index}" for index in range(3))
SCAN_MS = 100
FULL_DRAIN_MS = 3_800
MAX_WET_MS = 17_000  # push, immerse, and a withdraw that is one second longer


def inject_event(rng, plc):
    """Inject a random event. Return whether it cut the power, which restarts the drain."""
    event = rng.choice(["power cut"] * 3 + ["memory loss"] + ["readings", "command"] * 12)
    if event == "readings":
        plc.set_readings([rng.choice([50, 50, 90, 90, 90, 15, 5, 0])])
    elif event == "command":
        plc.write_array("inbox", plc.manifest.settings)
        plc.write_field("new_age", rng.choice([0, 3, 5000, 86_390, 90_000]))
        plc.write_field("command", sum(flag for flag in Command if rng.random() < 0.3))
    elif event == "power cut":
        plc.simulate_power_cut()
    else:
        plc.reset_memory()
    return event in ("power cut", "memory loss")


@pytest.mark.parametrize(
    ("seed", "target", "table"),
    [(0, "st", False), (1, "k120s", False), (2, "st", True), (3, "k120s", True)],
)
def test_a_filled_vessel_is_always_drained_in_time(tmp_path, seed, target, table):
    recipe = RECIPE.replace('"40 s"', '"18 s"')
    plc = PlcTestDriver(tmp_path, target, RULES, PLANT + FAULT_ACTIONS, recipe, table).plc
    rng = random.Random(seed)
    is_wet = False
    wet_ms = drain_ms = fill_count = 0
    for _ in range(8000):
        if rng.random() < 0.04 and inject_event(rng, plc):
            wet_ms = drain_ms = 0
        plc.scan(SCAN_MS)
        is_filling = plc.read_port(AIR) or plc.read_port(BOOSTER)
        is_draining = plc.read_port(BACK)
        assert not (is_filling and is_draining)
        if is_filling and not is_wet:
            is_wet = True
            fill_count += 1
        drain_ms = drain_ms + SCAN_MS if is_draining else 0
        if drain_ms >= FULL_DRAIN_MS:
            is_wet = False
        wet_ms = wet_ms + SCAN_MS if is_wet else 0
        assert wet_ms < MAX_WET_MS
    plc.raise_first_trap()
    assert fill_count >= 10
