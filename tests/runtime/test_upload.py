"""`upload`, `rollback` and `upload --export`, on a working link."""

import csv
import errno
import itertools
import json
import os
from unittest.mock import patch

import pytest

from patterncc.api.compiling import compile_program
from patterncc.api.inputs import load_cycles, load_plant
from patterncc.api.monitoring import read_state
from patterncc.api.softplc import start_softplc
from patterncc.api.uploading import rollback, upload
from patterncc.ir.interpreter import evaluate_rules
from patterncc.support.diagnostics import CheckError
from tests.runtime.sites import PLANT_TOML, make_constant_cycle, read_field, run_cycle
lazy from patterncc.api.mining import mine
lazy from patterncc.api.starting import init_plant

PRESERVED_FIELDS = ("age", "age_mark", "latched", "acknowledged", "first", "cycles")


def test_without_yes_the_change_is_printed_and_the_plc_is_unchanged(workspace, cli):
    with workspace.start_plc(recipe=workspace.slow_recipe_path, idle=True) as plc:
        options = workspace.get_cli_options(plc)
        initial_state = read_field(plc, "inbox"), sorted(workspace.directory.iterdir())
        result = cli(
            "upload", workspace.new_rules_path, "--recipe", workspace.fast_recipe_path, *options
        )
        assert (read_field(plc, "inbox"), sorted(workspace.directory.iterdir())) == initial_state
    assert result.status == 0
    assert "- IF Ps3 <= 0.1 THEN leak  (bar)" in result.stdout
    assert "+ IF Ps3 <= 0.15 THEN leak WEIGHT 2  (bar)" in result.stdout
    assert "growth, immersion every: 3 h -> 2 h" in result.stdout
    assert "Nothing was written" in result.stdout


def test_upload_and_rollback_change_the_verdict_and_are_logged(workspace, cli):
    with workspace.start_plc() as plc:
        options = workspace.get_cli_options(plc)
        assert run_cycle(plc, make_constant_cycle(0.12)) == 1
        sent = cli("upload", workspace.new_rules_path, *options, "--yes", "--json").json
        assert (sent["written"], sent["old_version"], sent["version"]) == (True, 1, 2)
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
        repeated = cli("upload", workspace.new_rules_path, *options, "--yes", "--json").json
        assert not repeated["written"]
        assert not cli("rollback", *options, "--json").json["written"]
        assert cli("rollback", *options, "--yes").status == 0
        assert run_cycle(plc, make_constant_cycle(0.12)) == 1
        assert cli("rollback", *options, "--yes", "--to", 2).status == 0
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
    with (workspace.directory / "plant.history/uploads.csv").open(encoding="utf-8-sig") as log:
        confirmed_rows = [row for row in csv.DictReader(log) if row["outcome"] == "read back live"]
    assert [(row["command"], row["new version"]) for row in confirmed_rows] == [
        ("upload", "2"),
        ("rollback", "3"),
        ("rollback", "4"),
    ]


def test_rules_and_timers_upload_separately_and_preserve_age_and_alarms(workspace):
    with workspace.start_plc(recipe=workspace.slow_recipe_path) as plc:
        assert run_cycle(plc, make_constant_cycle(0.05, 0)) == 2
        old_values = [read_field(plc, name) for name in PRESERVED_FIELDS]
        initial_bank = read_field(plc, "live")
        workspace.upload_settings(workspace.new_rules_path, plc.port)
        rules_bank = read_field(plc, "live")
        workspace.upload_settings(None, plc.port, workspace.fast_recipe_path)
        timers_bank = read_field(plc, "live")
        rollback(workspace.plant_path, plc.port, yes=True)
        assert read_field(plc, "live")[3:] == rules_bank[3:]
        new_values = [read_field(plc, name) for name in PRESERVED_FIELDS]
    assert rules_bank[-8:] == initial_bank[-8:] and rules_bank[3:-8] != initial_bank[3:-8]
    assert timers_bank[3:-8] == rules_bank[3:-8] and timers_bank[-6] == 7200
    assert new_values[1:] == old_values[1:] and any(old_values[2])
    assert 0 <= new_values[0][0] - old_values[0][0] <= 1


def test_an_inline_program_accepts_timers_but_no_other_rules(workspace, cli):
    with workspace.start_plc(table=False, recipe=workspace.slow_recipe_path, idle=True) as plc:
        options = workspace.get_cli_options(plc)
        refused = cli("upload", workspace.new_rules_path, *options, "--yes")
        sources = (workspace.old_rules_path, "--recipe", workspace.fast_recipe_path)
        assert cli("upload", *sources, *options, "--yes").status == 0
        assert read_field(plc, "live")[5] == 7200
        workspace.write_file(
            "slow.toml", workspace.slow_recipe_path.read_text().replace('"push"', '"fill"')
        )
        restructured = cli("upload", "--recipe", workspace.slow_recipe_path, *options, "--yes")
    for result in (refused, restructured):
        assert result.status == 1
        assert "the program must change" in result.stderr


def test_a_program_for_another_plant_is_never_written_to(workspace, cli):
    with workspace.start_plc() as plc:
        options = workspace.get_cli_options(plc)
        initial_state = read_field(plc, "inbox")
        workspace.write_file("plant.toml", PLANT_TOML.replace("[-0.1, 0.3]", "[-0.1, 0.4]"))
        result = cli("upload", workspace.new_rules_path, *options, "--yes")
        assert read_field(plc, "inbox") == initial_state
    assert result.status == 1
    assert "another program" in result.stderr


def test_bad_input_is_refused_before_any_port_is_opened(sync_workspace, cli):
    plant_options = ("--plant", sync_workspace.plant_path, "--yes")
    missing_port_options = (*plant_options, "--port", sync_workspace.directory / "no port")
    long_recipe = sync_workspace.write_file(
        "long.toml", sync_workspace.slow_recipe_path.read_text().replace('"10 s"', '"21 s"')
    )
    assert cli("upload", "--recipe", long_recipe, *missing_port_options).status == 2
    assert cli("upload", *missing_port_options).status == 2
    invalid_port_options = (*plant_options, "--port", "udp://127.0.0.1:1")
    assert cli("upload", sync_workspace.new_rules_path, *invalid_port_options).status == 2
    sync_workspace.write_file("plant.toml", "guessed = true\n" + PLANT_TOML)
    guessed = cli("upload", sync_workspace.new_rules_path, *missing_port_options)
    assert guessed.status == 2
    assert "guessed" in guessed.stderr


@pytest.mark.parametrize("target", ["k120s", "plcopen"])
def test_a_port_in_the_plant_file_changes_no_code(sync_workspace, target):
    def compile_files():
        sync_workspace.compile_old_rules(recipe=sync_workspace.slow_recipe_path, target=target)
        return {
            path.name: path.read_bytes()
            for path in sync_workspace.build_directory.iterdir()
            if path.stem != target
        }

    initial_files = compile_files()
    sync_workspace.extend_plant('[modbus]\nport = "COM7"\n')
    assert compile_files() == initial_files and initial_files


def test_the_port_option_overrides_the_port_in_the_plant(workspace, cli):
    command = ("upload", workspace.new_rules_path, "--plant", workspace.plant_path, "--yes")
    with workspace.start_plc(speed=10) as plc:
        no_port = cli(*command)
        workspace.extend_plant("[modbus]\nport = 502\n")
        invalid_port = cli(*command)
        assert cli(*command, "--port", plc.port).status == 0
        workspace.extend_plant(f'[modbus]\nport = "{plc.port}"\n')
        assert cli("rollback", "--plant", workspace.plant_path, "--yes").status == 0
        assert cli("monitor", "--plant", workspace.plant_path, "--json").json["version"] == 3
        assert cli("plc", "acknowledge", "--plant", workspace.plant_path).status == 0
    assert (no_port.status, invalid_port.status) == (2, 2)
    assert "no port is given" in no_port.stderr
    assert '"502" is not a port' in invalid_port.stderr and "plant.toml:" in invalid_port.stderr
    assert (workspace.directory / "plant.history/uploads.csv").read_text().count(plc.port) == 4


def test_monitor_upload_and_rollback_work_after_a_class_is_renamed(workspace, cli):
    def rename_spare_class(name):
        workspace.write_file(
            "plant.toml", PLANT_TOML.replace("[plc]", f'[plc]\nspare_classes = ["{name}"]')
        )
        return workspace.write_file(
            "spare.rules", f"DEFAULT normal\nIF Ps{len(name)} > 0.1 THEN {name}"
        )

    rename_spare_class("spare")
    with workspace.start_plc(speed=10) as plc:
        options = workspace.get_cli_options(plc)
        workspace.upload_settings(rename_spare_class("clog"), plc.port)
        run_cycle(plc, make_constant_cycle(0.2))
        renamed = rename_spare_class("kink1")
        snapshot = cli("monitor", *options, "--once")
        assert "- IF Ps4 > 0.1 THEN kink1" in cli("upload", renamed, *options, "--yes").stdout
        assert rollback(workspace.plant_path, plc.port, yes=True).written
    assert "kink1 (priority 2, first)\n  R1: Ps at 4 s" in snapshot.stdout


def test_rollback_and_plc_begin_recover_from_memory_loss(workspace, cli):
    with workspace.start_plc(recipe=workspace.slow_recipe_path) as plc:
        options = workspace.get_cli_options(plc)
        workspace.upload_settings(workspace.new_rules_path, plc.port)
        with plc.lock:
            plc.soft_plc.plc.reset_memory()
        snapshot = read_state_with_running_clock(workspace, plc)
        assert "no settings" in [alarm.name for alarm in snapshot.alarms]
        assert "no timers" in cli("upload", workspace.new_rules_path, *options, "--yes").stderr
        assert cli("rollback", *options, "--yes").status == 0
        assert cli("plc", "begin", "--age", "12 days", *options, "--yes").status == 0
        assert cli("plc", "reset", *options).status == 1  # not yet acknowledged
        assert cli("plc", "acknowledge", *options).status == 0
        assert cli("plc", "reset", *options).status == 0
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
        assert read_field(plc, "age")[0] // 86_400 == 12
        # The push step is still running, so the PLC ignores this command.
        ignored = cli("plc", "begin", *options, "--yes")
    assert ignored.status == 1
    assert "kept its crop age of 12 days" in ignored.stderr


def read_state_with_running_clock(workspace, plc):
    plc.speed = 20
    try:
        return read_state(workspace.plant_path, plc.port)
    finally:
        plc.speed = 0


def test_a_latched_alarm_keeps_its_name_after_other_alarm_rules_are_uploaded(workspace):
    other = workspace.write_file(
        "other.rules", 'DEFAULT normal\nALARM IF Ps1 > 0.25 THEN "too high"'
    )
    with workspace.start_plc(blank=True) as plc:
        workspace.upload_settings(workspace.old_rules_path, plc.port)
        run_cycle(plc, make_constant_cycle(0.2, 0))
        workspace.upload_settings(other, plc.port)
        workspace.upload_settings(
            workspace.write_file("third.rules", 'ALARM IF Ps1 > 0.28 THEN "far too high"'), plc.port
        )
        run_cycle(plc, make_constant_cycle(0.29))
        snapshot = read_state_with_running_clock(workspace, plc)
    alarms = {alarm.code: alarm for alarm in snapshot.alarms}
    assert (alarms[1].name, alarms[3].name) == ("no air", "far too high")
    assert 2 not in alarms


def test_an_upload_is_refused_when_no_alarm_code_is_free(workspace):
    def write_seven_alarms(word):
        lines = (f'ALARM IF Ps1 > 0.2{index} THEN "{word} {index}"\n' for index in range(7))
        return workspace.write_file(f"{word}.rules", "".join(lines))

    with workspace.start_plc(blank=True) as plc:
        workspace.upload_settings(write_seven_alarms("high"), plc.port)
        with pytest.raises(CheckError, match="no alarm code is free"):
            workspace.upload_settings(write_seven_alarms("raised"), plc.port)


@pytest.mark.parametrize(
    ("corrupt_text", "expected_message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "\0\0", "not a text file"),
        (lambda text: text.replace(",0,0,", ",0,1,", 1), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format": 2}), "newer"),
    ],
)
def test_a_corrupt_backup_is_never_flashed_and_blocks_no_upload(
    workspace, cli, corrupt_text, expected_message
):
    with workspace.start_plc() as plc:
        options = workspace.get_cli_options(plc)
        backup = workspace.upload_settings(workspace.new_rules_path, plc.port).backup
        backup.write_text(corrupt_text(backup.read_text()))
        refused = cli("rollback", *options, "--yes")
        for path in backup.parent.glob("*.json"):
            path.write_text(corrupt_text(path.read_text()) if path != backup else "")
        assert workspace.upload_settings(workspace.old_rules_path, plc.port).written
        assert rollback(workspace.plant_path, plc.port, yes=True).written
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
    assert refused.status == 2
    assert expected_message in refused.stderr


def test_corrupt_active_settings_are_reported_and_can_be_replaced(workspace):
    with workspace.start_plc() as plc:
        workspace.upload_settings(workspace.new_rules_path, plc.port)
        plc.soft_plc.plc.write_field("live", 7, index=200)
        with pytest.raises(CheckError, match="do not match their checksum"):
            workspace.upload_settings(workspace.new_rules_path, plc.port)
        assert rollback(workspace.plant_path, plc.port, yes=True).written
        assert read_field(plc, "live")[200] == 0


@pytest.mark.parametrize("capacity", range(5))
def test_a_full_disk_stops_an_upload_before_it_sends_or_is_reported_with_its_outcome(
    workspace, cli, capacity
):
    file_indexes = itertools.count()
    fsync = os.fsync

    def sync_until_full(descriptor):
        if next(file_indexes) >= capacity:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with workspace.start_plc() as plc, patch("os.fsync", sync_until_full):
        options = workspace.get_cli_options(plc)
        result = cli("upload", workspace.new_rules_path, *options, "--yes")
        sent = run_cycle(plc, make_constant_cycle(0.12)) == 2
    assert (result.status, sent) == ((0, True) if capacity >= 3 else (2, False))
    assert "No space left" in result.stderr
    assert ("Version 2 is live" in result.stdout) == sent


def test_a_scada_that_follows_the_exported_list_makes_the_same_upload(workspace, cli):
    list_path = workspace.directory / "upload.csv"
    result = cli(
        "upload", workspace.new_rules_path, "--plant", workspace.plant_path, "--export", list_path
    )
    assert result.status == 0
    step_results = []
    with workspace.start_plc() as plc, list_path.open() as steps:
        for step in csv.DictReader(steps):
            address = int(step["register"])
            value = int(step["value"])
            mask = int(step["mask"] or 0xFFFF)
            with plc.lock:
                if step["action"] == "write":
                    plc.soft_plc.write_words(address, [value])
                else:
                    step_results.append(plc.soft_plc.read_words(address, 1)[0] & mask == value)
        assert step_results and all(step_results)
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
        assert not upload(workspace.new_rules_path, workspace.plant_path, plc.port).changes


def test_two_mined_hydraulic_models_run_in_turn_on_one_program(shared, tmp_path):
    data = shared / "data/cycles"
    path = tmp_path / "plant.toml"
    text = init_plant(data / "hydraulic_pump.csv.gz").text
    lines = [line for line in text.splitlines() if not line.startswith(("guessed", "classes"))]
    classes = 'classes = ["0", "1", "2", "73", "80", "90", "100"]'
    path.write_text("\n".join(lines).replace("\n[plc]", f"\n[plc]\n{classes}"))
    plant = load_plant(path)
    compile_program(None, plant, "k120s", table=True).save(tmp_path / "build")
    with start_softplc(tmp_path / "build", speed=0) as plc:
        for name in ("hydraulic_pump", "hydraulic_valve"):
            rules = mine(data / f"{name}.csv.gz", None, plant=plant, trial=False, seed=0).rules
            assert upload(rules, plant, plc.port, yes=True).written
            cycles = load_cycles(data / f"{name}.csv.gz", plant)
            sampled_cycles = cycles.select_cycles(list(range(0, cycles.count, 50)))
            verdicts = [plant.classes[code - 1] for code in plc.play(sampled_cycles)]
            assert verdicts == evaluate_rules(rules, sampled_cycles, plant).verdict_names
            assert len(set(verdicts)) >= 3
