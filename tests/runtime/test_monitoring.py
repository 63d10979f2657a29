"""`monitor` and `capture`."""

import csv
import itertools
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

import pytest

from patterncc.api.capturing import capture
from patterncc.api.compiling import compile_program
from patterncc.api.inputs import load_cycles, load_plant
from patterncc.api.monitoring import read_state
from patterncc.api.softplc import start_softplc
from patterncc.runtime.modbus.plc_client import PlcClient
from patterncc.runtime.monitoring.capture_table import CaptureTable
from patterncc.runtime.monitoring.cycle_reader import read_completed_cycle
from patterncc.support.diagnostics import CheckError
from tests.runtime.cases import erase_memory, prepare_case, start_plc
from tests.runtime.gateway import start_gateway
from tests.runtime.sites import make_constant_cycle, read_field, run_cycle

EXAMPLE_DIRECTORY = files("patterncc.examples") / "bioreactor"


def capture_one_cycle(workspace, plc, output):
    with closing(capture(workspace.plant_path, plc.port, output)) as stream:
        next(stream)


def create_plc_client(plc, register_access):
    return PlcClient(
        register_access,
        plc.soft_plc.register_map,
        plc.soft_plc.field_addresses,
        program_id=read_field(plc, "program_id")[0],
        recipe_id=read_field(plc, "recipe_id")[0],
    )


def write_six_cycles(workspace):
    """Write cycles in which every sample of Ps is unique, so that any mixing is detected."""
    rows = [[f"{sensor}{sample}" for sensor in ("Ps", "Pfv") for sample in range(1, 7)]]
    for hundredths in (2, 5, 8, 12, 14, 19):
        rows.append([f"0.{hundredths:02}{sample}" for sample in range(1, 7)] + ["0.1"] * 6)
    return workspace.write_file("data.csv", "\n".join(map(",".join, rows)))


@pytest.mark.parametrize("table", [True, False])
def test_an_alarm_is_explained_by_the_cycle_that_raised_it(workspace, cli, table):
    with workspace.start_plc(table=table, speed=10) as plc:
        options = workspace.get_cli_options(plc)
        run_cycle(plc, make_constant_cycle(0.07))
        run_cycle(plc, make_constant_cycle(0.2, 0.005))
        result = cli("monitor", *options, "--rules", workspace.old_rules_path, "--once")
    assert "Ps 0.2 bar, Pfv 0.005 bar" in result.stdout
    assert "verdict: normal" in result.stdout
    assert (
        "leak (priority 2, first)\n  R1: Ps at 3 s is at most 0.1 bar (read 0.07 bar)"
        in result.stdout
    )
    assert (
        "no air (priority 2)\n  R2: Pfv at 2 s is at most 0.01 bar (read 0.005 bar)"
        in result.stdout
    )


def test_alarms_of_a_table_are_explained_without_a_rule_file(workspace, cli):
    with workspace.start_plc(speed=10) as plc:
        options = workspace.get_cli_options(plc)
        run_cycle(plc, make_constant_cycle(0.07))
        state = cli("monitor", *options, "--json").json
    assert (state["verdict"], state["healthy"], state["version"]) == ("leak", False, 1)
    assert state["alarms"][0]["reason"] == ["Ps at 3 s is at most 0.1 bar (read 0.07 bar)"]


def test_an_inline_alarm_shows_even_when_its_name_is_unknown(workspace, cli):
    with workspace.start_plc(table=False, speed=10) as plc:
        options = workspace.get_cli_options(plc)
        run_cycle(plc, make_constant_cycle(0.2, 0))
        assert "ALARM 1, ALARM rule 1" in cli("monitor", *options, "--once").stdout
        assert cli("plc", "acknowledge", *options, "--json").json == {"latched": [1]}


def test_a_program_without_a_recipe_shows_no_crop_age(workspace):
    with workspace.start_plc(table=False, speed=10) as plc:
        assert read_state(workspace.plant_path, plc.port).crop_age is None


def test_a_cut_wire_is_a_sensor_fault_and_never_a_leak(workspace):
    with workspace.start_plc(speed=10) as plc:
        run_cycle(plc, make_constant_cycle(-0.1))
        state = read_state(workspace.plant_path, plc.port)
    assert (state.verdict, state.readings["Ps"]) == ("not judged", "faulty (0 counts)")
    assert [(alarm.name, alarm.reason_lines) for alarm in state.alarms] == [
        ("sensor fault", ("Ps at 1 s is 0 counts, outside 1 to 3999",))
    ]


def test_a_plc_in_stop_is_reported(workspace, cli, monkeypatch, set_timeouts):
    set_timeouts(heartbeat=0.05)
    with workspace.start_plc() as plc:
        options = workspace.get_cli_options(plc)
        monkeypatch.setattr(plc.soft_plc.plc, "scan", lambda ms: None)
        result = cli("monitor", *options, "--once")
    assert result.status == 1
    assert "heartbeat has stopped" in result.stderr


def test_a_candidate_is_evaluated_while_the_old_rules_stay_active(workspace, cli):
    with workspace.start_plc(speed=10) as plc:
        options = workspace.get_cli_options(plc)
        run_cycle(plc, make_constant_cycle(0.12))
        result = cli("monitor", *options, "--candidate", workspace.new_rules_path, "--cycles", 1)
        assert run_cycle(plc, make_constant_cycle(0.12)) == 1
    assert "candidate on cycle 1: leak (PLC: normal)" in result.stdout
    assert "differs on 1 of 1" in result.stdout


def test_a_leak_in_the_simulated_rig_is_reported_with_its_step(tmp_path):
    plant = EXAMPLE_DIRECTORY / "plant.toml"
    rules = EXAMPLE_DIRECTORY / "table5.rules"
    recipe = EXAMPLE_DIRECTORY / "immersion.toml"
    compile_program(rules, plant, "k120s", recipe, table=True).save(tmp_path)
    with start_softplc(tmp_path, speed=5) as plc:
        plc.inject("fault 6")
        state = read_state(plant, plc.port, rules=rules, recipe=recipe)
    assert state.steps == {"immersion": "immerse"}
    assert state.alarms[0].name == "central line leak"
    assert "Ps at 10 s is at most 0.13 bar" in state.alarms[0].reason_lines[0]


def test_captured_cycles_are_those_played_with_no_verdict_for_a_label(workspace, cli):
    data = write_six_cycles(workspace)
    output = workspace.directory / "captured.csv"
    plant = load_plant(workspace.plant_path)
    with workspace.start_plc(data=data, speed=1000) as plc:
        options = workspace.get_cli_options(plc)
        for _ in range(2):
            assert cli("capture", *options, "-o", output, "--cycles", 2).status == 0
    with output.open() as file:
        rows = list(csv.DictReader(file))
    numbers = [int(row["cycle"]) for row in rows]
    assert len(numbers) == 4 and numbers == sorted(set(numbers))
    assert {row["label"] for row in rows} == {""}
    assert "leak" not in output.read_text() and "normal" not in output.read_text()
    played, captured = (load_cycles(path, plant).series[0].readings.T for path in (data, output))
    assert captured.tolist() == [played[(number - 1) % 6].tolist() for number in numbers]
    assert (
        cli("mine", output, "-o", workspace.directory / "mined.rules").status == 2
    )  # not yet labelled


def test_a_faulty_sample_is_blank_and_existing_labels_are_preserved(workspace, cli):
    output = workspace.directory / "captured.csv"
    with workspace.start_plc() as plc:
        options = workspace.get_cli_options(plc)
        run_cycle(plc, make_constant_cycle(0.12))
        cli("capture", *options, "-o", output, "--cycles", 1)
        output.write_bytes(output.read_bytes().replace(b",\n", ",fugó\n".encode("cp1252")))
        run_cycle(plc, make_constant_cycle(-0.1))
        cli("capture", *options, "-o", output, "--cycles", 1)
        other = cli("capture", *options, "-o", workspace.old_rules_path)
    first, second = output.read_text("cp1252").splitlines()[1:]
    assert first.endswith("0.1,fugó")
    assert second == "2,,,,,,,,," + "0.1," * 6
    assert other.status == 2


@pytest.mark.parametrize("encoding", ["cp1252", "cp949", "utf-8-sig", "utf-16"])
def test_a_table_as_excel_saved_it_keeps_its_bytes_and_gets_no_row_twice(workspace, encoding):
    output = workspace.directory / "captured.csv"
    label = "누출" if encoding == "cp949" else "fugó"
    with workspace.start_plc() as plc:
        for reading in (0.12, 0.0001):
            run_cycle(plc, make_constant_cycle(reading))
            capture_one_cycle(workspace, plc, output)
        header, first, second = output.read_text().splitlines()
        rows = [f"{header},notes", second.replace("0.0001", "1.00E-04") + ",", f"{first}{label},"]
        output.write_bytes(saved := "\r\n".join(rows).encode(encoding))
        plc_client = create_plc_client(plc, plc.soft_plc)
        with plc.lock:
            last_cycle = read_completed_cycle(plc_client, None)
        assert not CaptureTable(output, plc.soft_plc.plant).add_cycle(last_cycle, None)
        run_cycle(plc, make_constant_cycle(0.2))
        capture_one_cycle(workspace, plc, output)
    assert output.read_bytes().startswith(saved)
    third = "3,,," + "0.2," * 6 + "0.1," * 6 + ","
    assert output.read_bytes().decode(encoding).split("\r\n") == [*rows, third, ""]


def test_rows_for_a_locked_table_are_saved_for_the_next_capture(workspace, cli):
    output = workspace.directory / "captured.csv"
    open_path = Path.open

    def open_unless_locked(path, mode="r", *arguments, **options):
        if path == output and mode != "rb":
            raise PermissionError(13, "Permission denied")
        return open_path(path, mode, *arguments, **options)

    with workspace.start_plc() as plc:
        options = workspace.get_cli_options(plc)
        run_cycle(plc, make_constant_cycle(0.12))
        capture_one_cycle(workspace, plc, output)
        run_cycle(plc, make_constant_cycle(0.13))
        with patch.object(Path, "open", open_unless_locked):
            locked_result = cli("capture", *options, "-o", output, "--cycles", 1)
        run_cycle(plc, make_constant_cycle(0.14))
        assert cli("capture", *options, "-o", output, "--cycles", 1).status == 0
    assert locked_result.status == 2
    assert "safe in" in locked_result.stderr and "captured.waiting.csv" in locked_result.stderr
    row_starts = [line[:9] for line in output.read_text().split()[1:]]
    assert row_starts == ["1,,,0.12,", "2,,,0.13,", "3,,,0.14,"]
    assert not list(workspace.directory.glob("*.waiting.csv"))


@pytest.mark.parametrize("message", ["heartbeat has stopped", "program has changed"])
def test_capture_fails_on_a_stopped_or_replaced_program(
    workspace, monkeypatch, set_timeouts, message
):
    is_stopped = "stopped" in message
    set_timeouts(heartbeat=0.01 if is_stopped else 30, outage=0)
    with workspace.start_plc() as plc:
        run_cycle(plc, make_constant_cycle(0.12))
        stream = capture(workspace.plant_path, plc.port, workspace.directory / "captured.csv")
        next(stream)
        run_cycle(plc, make_constant_cycle(0.13))
        if is_stopped:
            monkeypatch.setattr(plc.soft_plc.plc, "scan", lambda ms: None)
        else:
            plc.soft_plc.plc.write_field("layout_id", 1)
            plc.speed = 20
        with pytest.raises(CheckError, match=message):
            list(stream)


@pytest.mark.parametrize(
    ("first_number", "loses_memory", "expected"),
    [
        (19, True, "cycle 1, verdict: normal (the cycle counter restarted)\n"),
        (1, True, "cycle 1, verdict: normal (the cycle counter restarted)\n"),
        (16384, False, "cycle 1, verdict: normal\n"),
    ],
)
def test_capture_distinguishes_a_counter_restart_from_a_wrap_around(
    tmp_path, monkeypatch, cli, first_number, loses_memory, expected
):
    prepare_case("capture-restart", tmp_path, monkeypatch, "a.rules")
    output = Path("captured.csv")
    dropped_requests = []

    def restart_after_first_row(request, forward):
        """The link is down while the PLC restarts and runs its next cycle."""
        if len(dropped_requests) == 3 or not output.exists() or output.read_text().count("\n") < 2:
            return forward(request)
        if not dropped_requests:
            with plc.lock:
                if loses_memory:
                    erase_memory(plc)
                    plc.soft_plc.initialize_state(begin_crop=False)
                plc.soft_plc.run_cycle([[3100]] * 5)
        dropped_requests.append(request)
        return None

    with start_plc() as plc, start_gateway(restart_after_first_row, plc.port) as address:
        with plc.lock:
            plc.soft_plc.plc.write_field("cycles", first_number - 1)
            plc.soft_plc.run_cycle([[3000]] * 5)
        plc.speed = 2
        options = ("--plant", "plant.toml", "--port", f"tcp://{address}", "--cycles", 2)
        result = cli("capture", *options, "-o", output)
    assert expected in result.stderr and "cut short" not in result.stderr
    last_samples = [line[:-1].rpartition(",")[2] for line in output.read_text().splitlines()[1:]]
    assert last_samples == ["0.2", "0.21"]


@pytest.mark.parametrize("interruption", ["start", "power cut"])
def test_a_cycle_read_is_never_torn_by_the_next_cycle_or_a_power_cut(sync_workspace, interruption):
    with sync_workspace.start_plc() as plc, plc.lock:
        soft_plc = plc.soft_plc
        soft_plc.run_cycle(make_constant_cycle(0.05))
        memory = list(soft_plc.plc.memory)
        outcomes = set()

        class InterruptedAccess:
            def __init__(self, start_frame, end_frame):
                self.frames = itertools.count()
                self.start_frame = start_frame
                self.end_frame = end_frame

            def read_words(self, address, count):
                frame = next(self.frames)
                if frame == self.start_frame and interruption == "power cut":
                    soft_plc.plc.simulate_power_cut()
                elif frame == self.start_frame:
                    soft_plc.plc.set_readings([3000, 2000])
                    soft_plc.plc.set_input("plc.start", 1)
                    soft_plc.plc.run(3000, scan=250)
                if frame == self.end_frame:
                    soft_plc.plc.run(5000, scan=250)
                return soft_plc.read_words(address, count)

        for start_frame, end_frame in itertools.combinations_with_replacement(range(9), 2):
            soft_plc.plc.memory[:] = memory
            plc_client = create_plc_client(plc, InterruptedAccess(start_frame, end_frame))
            cycle = read_completed_cycle(plc_client, None)
            outcomes.add(cycle and (cycle.number, *set(cycle.counts[0].tolist())))
            soft_plc.plc.set_input("plc.start", 0)
    assert {None, (1, 1500)} <= outcomes <= {None, (1, 1500), (2, 3000)}
