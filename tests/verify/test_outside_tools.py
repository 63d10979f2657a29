"""Emitted ST agrees with the interpreter when a third-party parser and simulator run it."""

import json
import math

import pytest

from patterncc.abi.register_map import Command, Status
from patterncc.api.inputs import load_plant, load_rules
from patterncc.verify.testing.suite import build_suite, select_representative_cases
from tests.verify.builds import PLANT, RECIPE, RULES, VALVES, BuildFixture
from tests.verify.outside_st import create_third_party_plc


def compile_st_with_suite(tmp_path, **inputs):
    build = BuildFixture(tmp_path, "st", **inputs)
    manifest = json.loads((build.directory / "st.json").read_text())
    source = "\n".join((build.directory / name).read_text() for name in manifest["code"])
    plant = load_plant(build.plant)
    return source, manifest, build_suite(load_rules(build.rules, plant), plant, None)


def get_field_variable(manifest, name):
    return manifest["fields"][name]["at"]


@pytest.mark.parametrize("directives", ["", "ORDERED\nDEFAULT block\n"])
def test_the_detector_block_agrees_on_every_generated_cycle(tmp_path, directives):
    rules = directives + RULES + "IF mean(Pa(1..3)) - mean(Pb(4..6)) > 0.1 THEN block"
    source, _, suite = compile_st_with_suite(tmp_path, rules=rules)
    plc = create_third_party_plc(source, "Detector")
    for case in suite.all_cases:
        plc.Start, plc.Tick = True, False
        plc.scan()
        plc.Start, plc.Tick = False, True
        for sample, (plc.In_Pa, plc.In_Pb) in enumerate(case.counts.T.tolist(), 1):
            plc.scan()
            is_alarm_expected = case.alarm_samples.get(("rule", "burst"), math.inf) <= sample
            assert plc.Alarm_burst == is_alarm_expected, case.description
        assert plc.Verdict == case.verdict, case.description
    assert {case.verdict for case in suite.all_cases} >= {-1, 1, 2, 3}


def commit_settings(plc, manifest):
    settings = manifest["settings"]
    getattr(plc, get_field_variable(manifest, "inbox"))[: len(settings)] = settings
    setattr(plc, get_field_variable(manifest, "command"), int(Command.COMMIT))
    plc.scan(5)
    assert getattr(plc, get_field_variable(manifest, "status")) & Status.LOADED


@pytest.mark.parametrize("table", [False, True])
def test_the_whole_program_samples_by_its_timer_and_agrees(tmp_path, table):
    source, manifest, suite = compile_st_with_suite(tmp_path, table=table)
    plc = create_third_party_plc(source, "Main", scan_ms=200)
    ports = manifest["ports"]
    plc.scan()
    if table:
        commit_settings(plc, manifest)
    assert suite.threshold_cases
    for case in [*suite.threshold_cases, *select_representative_cases(suite.stress_cases)]:
        for level in (False, True):
            setattr(plc, ports["plc.start"], level)
            plc.scan()
        plc.scan(3)
        for readings in case.counts.T.tolist():  # each holds from 0.2 s before its instant
            for sensor_index, count in enumerate(readings):
                setattr(plc, ports[f"sensor.{sensor_index}"], count)
            plc.scan(5)
        assert getattr(plc, ports["plc.verdict"]) == case.verdict, case.description


def test_the_sequencer_times_one_immersion(tmp_path):
    source, manifest, _ = compile_st_with_suite(tmp_path, plant=PLANT + VALVES, recipe=RECIPE)
    plc = create_third_party_plc(source, "Main", scan_ms=250)
    ports = manifest["ports"]
    plc.tick(seconds=20)
    setattr(plc, get_field_variable(manifest, "command"), int(Command.BEGIN))
    states = ""
    for _ in range(4 * 75):
        plc.scan()
        is_pushing = getattr(plc, ports["output.0"])
        is_withdrawing = getattr(plc, ports["output.1"])
        states += ".pw!"[is_pushing + 2 * is_withdrawing]
    assert states.strip(".") == "p" * 4 * 20 + "." * 4 * 31 + "w" * 4 * 17
