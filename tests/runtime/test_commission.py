"""`commission` passes a correct program, locates typos, and leaves the PLC's state unchanged."""

import re
import shutil
from itertools import count
from random import Random

import pytest

from patterncc import CancelledError, CheckError, ErrorCode, load_rules, start_softplc
from patterncc.abi.register_map import Command, Status
from patterncc.runtime.commissioning.bench_test import run_bench_test
from patterncc.runtime.commissioning.fault_localization import (
    ALARM_COMMENT_TEMPLATE,
    DETECTOR_SECTION_TITLE,
    parse_listing_blocks,
)
from patterncc.runtime.modbus.client import ModbusConnectionError
from patterncc.runtime.softplc.controller import SoftPlc
from tests.runtime.sites import begin_cycle, make_constant_cycle, read_field, run_cycle

ALARM_SETTINGS_TOML = """
[alarms]
overdue = "4 h"
horn = "P0042"
healthy = "P0043"
lamps = ["P0044", "P0045"]

[[fault]]
name = "leak"
confirm = [2, 3]
stop = true

[[fault]]
name = "blockage"
shadow = true
"""


def inject_typo(workspace, pattern, replacement):
    """Copy the build, and edit the first match of `pattern`. Return the copy and the step."""
    directory = workspace.directory / "typed"
    shutil.copytree(workspace.build_directory, directory)
    listing_path = directory / "program.lst"
    listing = listing_path.read_text()
    line = re.search(rf"(?m)^(\d+) .*{pattern}.*", listing)
    listing_path.write_text(listing.replace(line[0], re.sub(pattern, replacement, line[0])))
    return directory, int(line[1])


def load_soft_plc(workspace):
    return SoftPlc.from_build_directory(workspace.build_directory)


def create_new_plc(build_directory, has_settings=True):
    """Return a PLC after its first drain, and after an upload if it `has_settings`."""
    soft_plc = SoftPlc.from_build_directory(build_directory)
    if has_settings:
        soft_plc.plc.load_settings()
    soft_plc.plc.finish_draining()
    return soft_plc


def ignore_frame(number):
    pass


class ScanningAccess:
    """Calls `before_frame(number)` before each frame, then runs scans and records the outputs."""

    def __init__(self, soft_plc, before_frame=ignore_frame, max_write_words=120):
        self.soft_plc = soft_plc
        self.before_frame = before_frame
        self.max_write_words = max_write_words
        self.random = Random(0)
        self.frame_count = 0
        self.output_states = set()

    def read_words(self, address, count):
        self.advance_frame()
        return self.soft_plc.read_words(address, count)

    def write_words(self, address, words, repeatable=True):
        for offset in range(0, len(words), self.max_write_words):
            self.advance_frame()
            frame = words[offset : offset + self.max_write_words]
            self.soft_plc.write_words(address + offset, frame)

    def advance_frame(self):
        self.frame_count += 1
        self.before_frame(self.frame_count)
        for _ in range(self.random.randint(1, 2)):
            self.soft_plc.plc.scan(self.random.randint(5, 90))
            self.output_states.add(read_outputs(self.soft_plc))


def read_outputs(soft_plc):
    names = (name for name in soft_plc.plc.ports if name.startswith(("output.", "alarms.horn")))
    return tuple(map(soft_plc.plc.read_port, names))


def read_retained_state(soft_plc):
    """Return the retained fields, with the active settings in place of the two banks."""
    # While no alarm is latched, the `first_` fields change with every sample.
    excluded_pattern = "bank" if soft_plc.plc.alarm_codes() else "bank|first_"
    return {
        name: soft_plc.plc.read_array(name)
        for name, field in soft_plc.register_map.fields.items()
        if (field.area == "retained" or name == "live") and not re.search(excluded_pattern, name)
    }


def is_step_suspected(result, step):
    return any(block.first_step <= step <= block.last_step for block in result.suspect_blocks)


def test_a_correct_program_passes_and_its_state_is_unchanged(workspace, cli):
    sheet = workspace.directory / "sheet.txt"
    with workspace.start_plc(speed=1) as plc:
        run_cycle(plc, make_constant_cycle(0.2, 0))
        initial_state = read_field(plc, "latched"), read_field(plc, "live")
        result = cli("commission", workspace.build_directory, "--port", plc.port, "--sheet", sheet)
        assert (read_field(plc, "latched"), read_field(plc, "live")) == initial_state
        assert Status.BENCH not in plc.soft_plc.plc.status
        assert plc.soft_plc.plc.peek("D3400") == 1
    assert result.status == 0
    assert "in service, so it was not probed" in result.stdout
    assert "D4981, Pfv: shows as faulty with its wire off" in sheet.read_text()


@pytest.mark.parametrize("table", [True, False])
def test_timers_and_a_running_crop_cause_no_mismatch(sync_workspace, table):
    workspace = sync_workspace
    workspace.extend_plant(ALARM_SETTINGS_TOML)
    workspace.old_rules_path = workspace.new_rules_path
    workspace.compile_old_rules(table, workspace.slow_recipe_path)
    soft_plc = load_soft_plc(workspace)
    soft_plc.initialize_state(begin_crop=True)
    soft_plc.run_cycle(make_constant_cycle(0.12))
    soft_plc.plc.run(77_770)
    valve_states = set()

    class SlowReadAccess:
        write_words = soft_plc.write_words

        def read_words(self, address, count):
            soft_plc.plc.scan(170)
            valve_states.update(soft_plc.plc.peek(valve) for valve in ("P0040", "P0041"))
            return soft_plc.read_words(address, count)

    rules = load_rules(workspace.new_rules_path, soft_plc.plant)
    assert run_bench_test(SlowReadAccess(), load_soft_plc(workspace), rules).has_passed
    assert valve_states == {0}


@pytest.mark.parametrize(
    ("table", "pattern", "replacement"),
    [
        (False, "02000", "02001"),  # the threshold, by one count
        (False, "01100", "01010"),  # the threshold of the ALARM rule
        (False, "03999", "03998"),
        (True, "00256", "00356"),
        (True, "DSUB", "DADD"),
    ],
)
def test_a_typo_is_detected_and_located(sync_workspace, table, pattern, replacement):
    workspace = sync_workspace
    if table:  # the new rules have a delta, so the engine subtracts
        workspace.old_rules_path = workspace.new_rules_path
    workspace.compile_old_rules(table)
    directory, step = inject_typo(workspace, pattern, replacement)
    soft_plc = create_new_plc(directory)
    rules = load_rules(workspace.old_rules_path, soft_plc.plant)
    result = run_bench_test(soft_plc, load_soft_plc(workspace), rules)
    assert Status.BENCH not in soft_plc.plc.status
    assert not result.has_passed
    assert is_step_suspected(result, step)


@pytest.mark.parametrize(
    ("pattern", "replacement", "has_settings"),
    [
        (r"(?<=ORD>)( +\w+) 00020", r"\1 00200", True),  # a limit of the withdraw time
        (r"(?<=AND=)( +D3508) 00002", r"\1 00001", True),  # the sequencer's last step
        ("WXOR", "WAND", True),  # the reset of alarms
        ("00256", "00356", True),  # a weight in the engine, which the installed rules do not use
        ("hFF80", "hFF08", False),  # the checksum, so that no upload is accepted
    ],
)
def test_probes_locate_typos_outside_the_detector(
    sync_workspace, pattern, replacement, has_settings
):
    sync_workspace.compile_old_rules(recipe=sync_workspace.slow_recipe_path)
    directory, step = inject_typo(sync_workspace, pattern, replacement)
    access = ScanningAccess(create_new_plc(directory, has_settings))
    result = run_bench_test(access, load_soft_plc(sync_workspace), None)
    assert not result.has_passed
    assert is_step_suspected(result, step)


def test_generated_listings_have_the_comments_that_commissioning_parses(sync_workspace):
    sync_workspace.compile_old_rules(table=False)
    plc = load_soft_plc(sync_workspace).plc
    blocks = list(parse_listing_blocks(plc.artifacts.sources[0].text))
    codes = {alarm.name: alarm.code for alarm in plc.manifest.alarms}

    def find_sections(alarm_name):
        text = ALARM_COMMENT_TEMPLATE.format(code=codes[alarm_name])
        return {block.section for block in blocks if text in block.comment.upper()}

    assert DETECTOR_SECTION_TITLE in find_sections("no air")
    assert find_sections("leak") and find_sections("sensor fault")


def test_the_command_prints_the_differing_word_and_the_rung(workspace, cli):
    workspace.compile_old_rules(table=False)
    directory, _ = inject_typo(workspace, "02000", "02001")
    with start_softplc(directory, speed=10, idle=True) as plc:
        options = ("--port", plc.port, "--rules", workspace.old_rules_path)
        result = cli("commission", workspace.build_directory, *options)
    assert result.status == 1
    assert re.search(r"(?s)D1004 is 2, not 1.*Recheck.*steps \d+ to \d+: R1 leak", result.stdout)


@pytest.mark.parametrize("seed", range(8))
def test_probes_pass_a_random_program_and_change_no_output_or_state(sync_workspace, seed):
    workspace = sync_workspace
    target = ["k120s", "xgb"][seed % 2]
    table = seed % 4 < 2
    workspace.write_random_program(seed, target)
    workspace.compile_old_rules(table, workspace.slow_recipe_path if seed < 6 else None, target)
    soft_plc = create_new_plc(workspace.build_directory, has_settings=table)
    soft_plc.plc.send_command(Command.ACKNOWLEDGE)
    soft_plc.plc.scan()
    initial_state = read_retained_state(soft_plc)
    initial_outputs = read_outputs(soft_plc)
    access = ScanningAccess(soft_plc, max_write_words=24)
    rules = load_rules(workspace.old_rules_path, soft_plc.plant)
    # Short reads renew bench mode as often as they would in a plant with much memory.
    result = run_bench_test(access, load_soft_plc(workspace), rules, max_read_words=30)
    assert (result.has_passed, result.was_probed) == (True, True), result
    assert access.output_states == {initial_outputs}
    assert read_retained_state(soft_plc) == initial_state
    assert Status.BENCH not in soft_plc.plc.status


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, ModbusConnectionError])
def test_interrupted_probes_leave_consistent_settings_and_move_no_valve(sync_workspace, error_type):
    sync_workspace.compile_old_rules(recipe=sync_workspace.slow_recipe_path)
    soft_plc = create_new_plc(sync_workspace.build_directory)
    initial_state = read_retained_state(soft_plc)
    memory = list(soft_plc.plc.memory)
    access = ScanningAccess(soft_plc)
    assert run_bench_test(access, load_soft_plc(sync_workspace), None).was_probed
    stride = access.frame_count // 9
    warning_count = 0
    for fault_frame in range(stride, access.frame_count - 20, stride):

        def raise_fault(number, fault_frame=fault_frame):
            if error_type is ModbusConnectionError and number >= fault_frame:
                raise ModbusConnectionError("no reply", code=ErrorCode.CONNECTION_FAILED)
            if number == fault_frame:
                raise KeyboardInterrupt

        soft_plc.plc.memory[:] = memory
        faulty_access = ScanningAccess(soft_plc, raise_fault)
        with pytest.raises((CheckError, KeyboardInterrupt)) as error:
            run_bench_test(faulty_access, load_soft_plc(sync_workspace), None)
        faulty_access.before_frame = ignore_frame
        for _ in range(500):  # until bench mode has timed out
            faulty_access.advance_frame()
        assert faulty_access.output_states == {(0, 0)}, fault_frame
        assert not soft_plc.plc.status & (Status.BENCH | Status.GROWING), fault_frame
        if "may still hold test values" in str(error.value):
            warning_count += 1
            soft_plc.plc.simulate_power_cut()
            soft_plc.plc.scan()
            assert soft_plc.plc.read_array("live") == initial_state["live"], fault_frame
        else:
            assert read_retained_state(soft_plc) == initial_state, fault_frame
    assert (warning_count > 0) == (error_type is ModbusConnectionError)


def test_cancelling_at_any_progress_call_restores_the_state_and_ends_bench_mode(sync_workspace):
    sync_workspace.compile_old_rules(recipe=sync_workspace.slow_recipe_path)
    soft_plc = create_new_plc(sync_workspace.build_directory)
    initial_state = read_retained_state(soft_plc)
    tasks = []

    def cancel_test(task, completed, total):
        tasks.append(task)
        if len(tasks) == cancelled_call:
            raise CancelledError

    for cancelled_call in count(1):
        tasks.clear()
        access = ScanningAccess(soft_plc)
        with pytest.raises(CancelledError):
            run_bench_test(access, load_soft_plc(sync_workspace), None, progress=cancel_test)
        assert Status.BENCH not in soft_plc.plc.status, cancelled_call
        assert read_retained_state(soft_plc) == initial_state, cancelled_call
        assert access.output_states == {(0, 0)}, cancelled_call
        if tasks[-1].startswith("Probing"):  # the last call
            break
    assert cancelled_call > 10


def test_sheet_only_opens_no_port_even_if_the_plant_names_one(sync_workspace, cli):
    sync_workspace.extend_plant('[modbus]\nport = "no such port"\n')
    sync_workspace.compile_old_rules()
    sheet = sync_workspace.directory / "sheet.txt"
    assert cli("commission", sync_workspace.build_directory, "--sheet-only", sheet).status == 0
    assert "Bench: not run" in sheet.read_text()
    assert "cannot open no such port" in cli("commission", sync_workspace.build_directory).stderr


def test_commission_fails_during_a_cycle_and_on_another_program(workspace, cli):
    with workspace.start_plc() as plc:
        command = ("commission", workspace.build_directory, "--port", plc.port)
        begin_cycle(plc)
        busy = cli(*command, "--wait", 0)
        workspace.compile_old_rules(table=False)
        no_rules = cli(*command)
        other_program = cli(*command, "--rules", workspace.old_rules_path)
    assert (busy.status, no_rules.status, other_program.status) == (1, 2, 1)
    assert "refuses bench mode" in busy.stdout
    assert "nothing was written" in other_program.stdout


@pytest.mark.parametrize("target", ["plcopen", "xgb"])
def test_other_targets_accept_an_upload_and_pass_the_bench_test(workspace, target):
    workspace.compile_old_rules(recipe=workspace.slow_recipe_path, target=target)
    with start_softplc(workspace.build_directory, speed=0) as plc:
        assert workspace.upload_settings(workspace.new_rules_path, plc.port, target=target).written
    plc.soft_plc.run_cycle(make_constant_cycle(0.12))
    assert plc.soft_plc.plc.read("verdict") == 2
    plc.soft_plc.plc.run(60_000, scan=250)
    assert run_bench_test(plc.soft_plc, load_soft_plc(workspace), None).has_passed
