"""The checks that the PLC program itself makes on a staged bank of settings."""

import random

import pytest

from patterncc.abi.bank_encoding import encode_bank
from patterncc.abi.register_map import Command, compute_recipe_id, plan_register_map
from patterncc.api.compiling import compile_program
from patterncc.backends.registry import find_target
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_file import parse_recipe
from patterncc.frontend.rules.parser import parse_rules
from tests.lowering.driver import PlcTestDriver
from tests.lowering.test_alarms import LEAK, PLANT, RECIPE, RULES

TWO_STAGES = RECIPE + '[[stage]]\nname = "rooting"\ndays = 2\n'
pytestmark = pytest.mark.parametrize("target", ["st", "k120s"])


def compile_bank(rules, directory, target, plant=PLANT):
    return PlcTestDriver(directory, target, rules, plant, table=True).plc.manifest.settings


def commit_bank(driver, words):
    driver.plc.write_array("inbox", words)
    driver.plc.send_command(Command.COMMIT)
    driver.advance_time(0.1)
    return driver.plc.read_array("live") == list(words)


def test_the_engine_is_the_same_text_for_any_rules(target):
    plant = parse_plant(PLANT)
    rule_sets = (
        None,
        parse_rules(RULES, "a", plant),
        parse_rules("ORDERED\nIF P1 > 4 THEN leak", "b", plant),
    )
    builds = [compile_program(rules, plant, target, table=True).files for rules in rule_sets]
    code_files = [name for name in builds[0] if name.endswith((".st", ".lst"))]
    assert code_files and all(
        build[name] == builds[0][name] for build in builds for name in code_files
    )


def test_an_engine_with_no_rules_judges_nothing_and_says_so(target, tmp_path):
    driver = PlcTestDriver(tmp_path, target, None, PLANT, table=True)
    assert (driver.run_cycle(LEAK), driver.read_alarm_names()) == ("not judged", {"no settings"})


def test_a_commit_waits_for_the_cycle_and_survives_a_power_cut(target, tmp_path):
    new_bank = compile_bank("IF P3 <= 20 THEN blockage", tmp_path / "new", target)
    driver = PlcTestDriver(tmp_path / "old", target, RULES, PLANT, table=True)
    driver.plc.set_readings([15])
    driver.pulse_input("plc.start")
    assert not commit_bank(driver, new_bank)
    driver.advance_time(4)
    assert (driver.verdict, driver.plc.read_array("live")) == ("leak", list(new_bank))
    for _ in range(3):
        driver.cut_power()
        assert driver.run_cycle(LEAK) == "blockage"


def test_a_damaged_or_foreign_bank_is_refused(target, tmp_path):
    driver = PlcTestDriver(tmp_path / "original", target, RULES, PLANT, table=True)
    valid_bank, rng = list(driver.plc.manifest.settings), random.Random(0)
    other_plant = PLANT.replace("range = [0, 100]", "range = [0, 200]")
    banks = [compile_bank(RULES, tmp_path / "foreign", target, other_plant), [0] * len(valid_bank)]
    banks += [[rng.randint(-32768, 32767) for _ in valid_bank], [-32768] * len(valid_bank)]
    for corrupt_offset in (0, 1, 2, 3, 8, len(valid_bank) - 1):
        banks.append([word ^ (offset == corrupt_offset) for offset, word in enumerate(valid_bank)])
    assert not any(commit_bank(driver, bank) for bank in banks)
    driver.cut_power()
    assert driver.plc.read_array("live") == valid_bank


@pytest.mark.parametrize("recipe", [RECIPE, TWO_STAGES], ids=["one stage", "two"])
def test_a_time_outside_the_limits_is_refused_despite_a_good_checksum(target, recipe, tmp_path):
    driver = PlcTestDriver(tmp_path, target, None, PLANT, recipe)
    parsed_recipe = parse_recipe(recipe, "recipe")
    register_map = plan_register_map(
        driver.plant,
        None,
        parsed_recipe,
        False,
        find_target(target).count_retained_words(driver.plant),
    )
    presets = list(driver.plc.manifest.settings[3:])
    for withdraw, is_accepted in ((9, True), (10, False), (2, True), (1, False), (0, False)):
        bank = encode_bank(
            register_map, compute_recipe_id(parsed_recipe), 2, [], [*presets[:-2], withdraw, 0]
        )
        assert commit_bank(driver, bank) == is_accepted
