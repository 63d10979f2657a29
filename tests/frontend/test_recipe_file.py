"""Tests the parsing, formatting and validation of recipe files."""

from dataclasses import replace
from fractions import Fraction
from importlib.resources import files

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from patterncc.frontend.config.durations import parse_duration
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_check import check_recipe
from patterncc.frontend.config.recipe_file import format_recipe, parse_recipe
from patterncc.ir.recipe import Loop, Recipe, Stage, Step, iterate_schedule
from patterncc.support.diagnostics import InputError

EXAMPLE = files("patterncc.examples") / "bioreactor"
IMMERSION = (EXAMPLE / "immersion.toml").read_text("utf-8")
RECIPE = (
    IMMERSION
    + """\
setpoints = { heat = 25 }

[[stage]]
name = "rooting"
days = 7
times = { immersion = "6 h", push = 45 }
setpoints = { heat = 21.5 }
"""
)
PLANT = parse_plant(
    (EXAMPLE / "plant.toml").read_text("utf-8")
    + '[[output]]\nname = "heat"\naddress = "D4984"\nrange = [10, 40]\ncounts = [0, 4000]'
)
SECOND_LOOP = (
    '[[loop]]\nname = "air"\nevery = 60\nstep = [{name = "blow", time = 5, on = "push_valve"}]\n'
)


def test_the_example_gives_eight_immersions_a_day_for_six_weeks():
    recipe = parse_recipe(IMMERSION)
    check_recipe(recipe, PLANT)
    runs = [
        (run.step.name, run.start, run.end) for run in iterate_schedule(recipe, recipe.loops[0])
    ]
    assert runs[:3] == [("push", 0, 60), ("immerse", 60, 180), ("withdraw", 180, 240)]
    assert len(runs) == 3 * 8 * 42


def test_a_stage_overrides_only_the_times_that_it_names():
    recipe = parse_recipe(RECIPE)
    check_recipe(recipe, PLANT)
    times = {"immersion": 21600, "push": 45, "immerse": 120, "withdraw": 60}
    assert recipe.stages[1] == Stage("rooting", 7, times, {"heat": Fraction(43, 2)})


@pytest.mark.parametrize(
    ("line", "drain"), [("", "withdraw"), ("drain = false", None), ('drain = "push"', "push")]
)
def test_withdraw_is_the_default_drain_step(line, drain):
    assert parse_recipe(IMMERSION.replace('drain = "withdraw"', line)).loops[0].drain == drain


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90 s", 90),
        ("90", 90),
        ("1 h 30 min", 5400),
        ("1.5 H", 5400),
        ("1,5 h", 5400),
        ("T#1m30s", 90),
        (" 42\u00a0days ", 3_628_800),
        ("500 ms", Fraction(1, 2)),
    ],
)
def test_common_duration_formats_are_parsed(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "1,000 s", "1 000 s", "1:30", "-5 s", "1 h 30", "3 months"])
def test_an_ambiguous_duration_is_refused(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("old", "new", "marked_text", "message"),
    [
        ("format = 1", "format = 2", "2", "Install a newer"),
        ("every =", "evry =", "evry", 'Did you mean "every"?'),
        ('"immerse"', '"Push"', '"Push"', "given twice"),
        ('"2 min"', '"2.5 s"', '"2.5 s"', "whole number of seconds"),
        ('time = "2 min"', "", "[[loop.step]]", "has no time"),
        ('"3 h"', '"3 min"', '"3 min"', "They take 4 min"),
        ('"3 h"', "0", "0", "1 s or more"),
        ('"3 h"', '"366 days"', '"366 days"', "365 days"),
        ("days = 7", "days = 3650", "3650", "3,692 days"),
        ("days = 7", "days = 0", "0", "from 1 to 3650"),
        ('drain = "withdraw"', 'drain = "withdrw"', '"withdrw"', 'Did you mean "withdraw"?'),
        ("push = 45", "withdraw = 0", "0", "drains the vessel"),
        ("push = 45", "psh = 45", "45", 'Did you mean "push"?'),
        ("setpoints = { heat = 21.5 }", "", "[[stage]]", 'no setpoint for "heat"'),
        ("[[loop]]", SECOND_LOOP + "[[loop]]", '"push_valve"', "both drive"),
        ('["push_valve"]', '["push_valv"]', '"push_valv"', 'Did you mean "push_valve"?'),
        ('["push_valve"]', '["heat"]', '"heat"', "analog"),
        ('["push_valve"]', '["push_valve", "withdraw_valve"]', '"push_valve"', "oppose"),
        ("{ heat =", "{ push_valve = 1, heat =", "1", "on/off"),
        ("21.5", "40.1", "40.1", "Use 10 to 40"),
        ("push = 45", "push = 0", "0", "below its lower limit of 30 s"),
        ('"6 h"', '"13 h"', '"13 h"', "above its upper limit of 12 h"),
        ('"immerse"', '"immersed"', '["30 s", "15 min"]', 'Did you mean "immersed"?'),
    ],
)
def test_a_mistake_gives_a_location_and_a_message(old, new, marked_text, message):
    with pytest.raises(InputError) as caught:
        check_recipe(parse_recipe(RECIPE.replace(old, new)), PLANT)
    location = caught.value.place
    assert location.line_text[location.column - 1 :][: location.length] == marked_text
    assert message in str(caught.value)


def test_a_loop_that_could_block_another_loops_drain_is_refused():
    recipe = parse_recipe(IMMERSION.replace('on = ["push_valve"]', "") + SECOND_LOOP)
    with pytest.raises(InputError, match='"push_valve" could hold up "withdraw"'):
        check_recipe(recipe, PLANT)


def test_a_loop_that_starts_the_detector_must_outlast_its_cycle():
    recipe = parse_recipe(IMMERSION.replace('"3 h"', '"7 min"'))
    plant = replace(PLANT, limits={}, sample_count=420)
    with pytest.raises(InputError, match="cycle of 420 s"):
        check_recipe(recipe, plant)
    check_recipe(recipe, replace(plant, sample_count=419))
    check_recipe(recipe, replace(plant, sensors=()))


def test_a_start_step_in_another_letter_case_is_refused():
    plant = replace(PLANT, limits={})
    with pytest.raises(InputError, match='Did you mean "Push"'):
        check_recipe(parse_recipe(IMMERSION.replace('"push"', '"Push"')), plant)
    check_recipe(parse_recipe(IMMERSION.replace('"push"', '"fill"')), plant)


@st.composite
def generate_recipe(draw):
    name = st.text(min_size=1, max_size=6).filter(str.strip) | st.just("withdraw")
    loop, *steps = draw(st.lists(name, min_size=2, max_size=5, unique_by=str.casefold))
    outputs = st.lists(name, max_size=2, unique=True).map(tuple)
    analog_outputs = draw(outputs)
    stages = []
    for stage in draw(st.lists(name, min_size=1, max_size=3, unique_by=str.casefold)):
        times = {step: draw(st.integers(1, 200_000)) for step in steps}
        times[loop] = sum(times.values()) + draw(st.integers(0, 100))
        setpoints = {
            output: Fraction(draw(st.integers(-9999, 9999)), 1000) for output in analog_outputs
        }
        stages.append(Stage(stage, draw(st.integers(1, 99)), times, setpoints))
    drain = draw(st.sampled_from([None, *steps]))
    loop_steps = tuple(Step(step, draw(outputs)) for step in steps)
    return Recipe((Loop(loop, loop_steps, drain),), tuple(stages))


@given(generate_recipe())
def test_a_formatted_recipe_round_trips_with_any_names(recipe):
    assert parse_recipe(format_recipe(recipe)) == recipe


@settings(max_examples=200)
@given(st.integers(0, len(RECIPE)), st.integers(0, 40), st.text('[]{}=",.#\n 019smh', max_size=4))
@example(0, 0, "=")  # guarantees that the assertions run
def test_any_edit_gives_a_recipe_or_an_error_with_a_location_and_a_hint(
    start, deleted_length, inserted_text
):
    try:
        check_recipe(
            parse_recipe(RECIPE[:start] + inserted_text + RECIPE[start + deleted_length :]), PLANT
        )
    except InputError as error:
        assert error.place
        assert error.remedy
