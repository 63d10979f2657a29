"""Decoding of banks, and parsing of port names."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from patterncc.abi.preset_encoding import encode_presets
from patterncc.abi.register_map import plan_register_map
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_file import parse_recipe
from patterncc.frontend.rules.parser import parse_rules
from patterncc.ir.interpreter import evaluate_rules
from patterncc.runtime.deployment.bank_decoding import decode_recipe, decode_rules
from patterncc.runtime.deployment.settings import SettingsBank, replace_rules
from patterncc.runtime.modbus.ports import TcpAddress, parse_port
from patterncc.support.diagnostics import InputError
from patterncc.verify.testing.thresholds import generate_threshold_cycles
from patterncc.verify.testing.vectors import convert_counts_to_cycles
from tests.runtime.sites import PLANT_TOML, RECIPE_TEMPLATE

EXTRA_PLANT_TOML = """
[[sensor]]
name = "vessel"
once = true
values = ["glass", "steel"]
address = "D4982"

[[output]]
name = "light"
address = "D4986"
unit = "%"
range = [0, 100]
counts = [0, 4000]
"""
FEATURES = ["Ps1", "Pfv6", "deltaPs4", "deltaPfv1", "mean(Ps2..5)", "mean(Ps1..3) - mean(Pfv4..6)"]
CLASSES = ["normal", "leak", "blockage"]


def generate_condition(random):
    predicates = [
        f"{random.choice(FEATURES)} {random.choice(['<=', '<', '>', '>=', '=', '<>'])} "
        f"{random.randint(-900, 2900) / 10_000}"
        for _ in range(random.choice([0, 1, 1, 2, 3]))
    ]
    if random.random() < 0.2:
        predicates.append('vessel = "steel"')
    return " AND ".join(predicates) or "TRUE"


def generate_votes(random, is_ordered):
    if is_ordered:
        return random.sample(CLASSES, 1)[0]
    labels = random.sample(CLASSES, random.randint(1, 2))
    return ", ".join(f"{label} WEIGHT {random.choice([-300, -2, 1, 5, 900])}" for label in labels)


def generate_rules_text(random):
    is_ordered = random.random() < 0.3
    lines = [f"CLASSES {', '.join(random.sample(CLASSES, 3))}"]
    if is_ordered:
        lines.append("ORDERED")
    default = random.choice(CLASSES)
    if random.randint(0, 1):
        lines.append(f"DEFAULT {default}")
    for _ in range(random.randint(1, 5)):
        lines.append(f"IF {generate_condition(random)} THEN {generate_votes(random, is_ordered)}")
    for index in range(random.randint(0, 2)):
        lines.append(f"ALARM IF Ps2 > 0.1{index} THEN {random.choice('ab')}")
    return "\n".join(lines)


def get_alarm_mask(evaluation, alarm_name):
    """Return, for each cycle, whether any rule raises `alarm_name`."""
    rows = [rule.alarm == alarm_name for rule in evaluation.rules.alarms]
    return evaluation.raised[rows].any(axis=0)


@pytest.mark.parametrize("seed", range(40))
def test_decoded_rules_are_equivalent_to_the_encoded_rules(seed):
    plant = parse_plant(PLANT_TOML + EXTRA_PLANT_TOML, "plant")
    rules = parse_rules(generate_rules_text(Random(seed)), "rules", plant)
    register_map = plan_register_map(plant, None, None, True, 1000)
    settings = replace_rules(SettingsBank(), rules, register_map)
    decoded = decode_rules(settings.table_words, register_map, settings.slot_names)
    cycles = convert_counts_to_cycles(generate_threshold_cycles(rules, plant).vectors.counts, plant)
    expected = evaluate_rules(rules, cycles, plant)
    actual = evaluate_rules(decoded, cycles, plant)
    assert actual.verdict_names == expected.verdict_names
    for name in "ab":
        assert np.array_equal(get_alarm_mask(actual, name), get_alarm_mask(expected, name))


def test_an_early_verdict_and_negative_thresholds_round_trip():
    plant = parse_plant(PLANT_TOML, "plant")
    rules = parse_rules("DECIDE AT 4\nIF deltaPs4 <= -0.0123 THEN leak", "rules", plant)
    register_map = plan_register_map(plant, None, None, True, 1000)
    assert (
        decode_rules(replace_rules(SettingsBank(), rules, register_map).table_words, register_map)
        == rules
    )


def test_times_and_setpoints_round_trip():
    plant = parse_plant(PLANT_TOML + EXTRA_PLANT_TOML, "plant")
    recipe = parse_recipe(RECIPE_TEMPLATE.format(every="11 h"), "recipe")
    first = replace(recipe.stages[0], setpoints={"light": 35})
    second = replace(first, name="rooting", days=400, times={**first.times, "immersion": 90_000})
    recipe = replace(recipe, stages=(first, second))
    blank = replace(first, days=1, times={}, setpoints={"light": 0})
    structure = replace(recipe, stages=(blank, replace(blank, name="rooting")))
    assert decode_recipe(encode_presets(recipe, plant), structure, plant) == recipe


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("COM3", "COM3"),
        ("com 12:", "COM12"),
        (r"\\.\COM12", r"\\.\COM12"),
        (" TCP://127.0.0.1:5020/ ", TcpAddress("127.0.0.1", 5020)),
        ("tcp://:5020", TcpAddress("127.0.0.1", 5020)),
        ("tcp://[::1]", TcpAddress("::1", 502)),
    ],
)
def test_common_forms_of_a_port_name_are_parsed(text, expected):
    assert parse_port(text) == expected


@given(st.sampled_from(["", "tcp://", "tcp://a:"]), st.text(max_size=12))
def test_any_text_gives_a_port_or_an_error_with_a_hint(prefix, suffix):
    try:
        port = parse_port(prefix + suffix)
        is_valid_outcome = isinstance(port, str) or 0 <= port.port_number <= 65535
    except InputError as error:
        is_valid_outcome = "tcp://host:port" in error.remedy
    assert is_valid_outcome
