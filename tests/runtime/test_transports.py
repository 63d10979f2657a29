"""Serial converters, gateways with short frames, direct unit identifiers and corrupt replies."""

import struct
import subprocess
import sys
from pathlib import Path

import pytest

from patterncc import CheckError, read_state, upload
from tests.runtime.cases import CASES_DIRECTORY, prepare_case, start_plc
from tests.runtime.gateway import (
    create_exception_reply,
    create_reply,
    get_register_count,
    start_gateway,
)
from tests.runtime.sites import make_constant_cycle, run_cycle


def append_crc(data):
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return data + struct.pack("<H", crc)


def convert_rtu(request, forward):
    """Act as a transparent converter, which replies only if `request` is an RTU frame."""
    if append_crc(request[:-2]) != request:
        return None
    return append_crc(forward(struct.pack(">3H", 1, 0, len(request) - 2) + request[:-2])[6:])


@pytest.mark.parametrize("echoes", [False, True])
def test_a_transparent_converter_is_reached_by_rtu_over_tcp(
    tmp_path, monkeypatch, cli, set_timeouts, echoes
):
    def handle_request(request, forward):
        reply = convert_rtu(request, forward)
        return request + reply if reply and echoes else reply

    if echoes:  # the first echo is recognised only at the timeout
        set_timeouts(response=2)
    prepare_case("modbus-rtu-over-tcp", tmp_path, monkeypatch, "leak.rules")
    command = ("monitor", "--plant", "plant.toml", "--json", "--port")
    with start_plc(speed=20) as plc, start_gateway(handle_request, plc.port) as address:
        assert cli(*command, f"rtu+tcp://{address}").json["version"] == 1
        failure = cli(*command, f"tcp://{address}")
    assert failure.status == 1
    assert f"use rtu+tcp://{address}" in failure.stderr


def test_the_soft_plc_serves_rtu_over_tcp(workspace):
    with workspace.start_plc("rtu+tcp://127.0.0.1:0") as plc:
        assert plc.port.startswith("rtu+tcp://127.0.0.1:")
        assert workspace.upload_settings(workspace.new_rules_path, plc.port).written
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2


@pytest.mark.parametrize(("limit", "code"), [(64, 3), (100, 2), (10, 4), (4, 3)])
def test_refused_frames_are_shortened(tmp_path, monkeypatch, cli, limit, code):
    def limit_frames(request, forward):
        if get_register_count(request) > limit:
            return create_exception_reply(request, code)
        return forward(request)

    prepare_case("modbus-smaller-frame-limit", tmp_path, monkeypatch, "leak.rules")
    with start_plc() as plc, start_gateway(limit_frames, plc.port) as address:
        port = f"tcp://{address}"
        result = cli("upload", "new.rules", "--plant", "plant.toml", "--port", port, "--yes")
        assert not upload("new.rules", "plant.toml", plc.port).changes
    assert "Version 2 is live" in result.stdout


def test_a_gateway_that_drops_long_frames_works_with_max_words(sync_workspace):
    counts = []

    def drop_long_frames(request, forward):
        counts.append(get_register_count(request))
        return None if counts[-1] > 30 else forward(request)

    with sync_workspace.start_plc() as plc, start_gateway(drop_long_frames, plc.port) as address:
        with pytest.raises(CheckError, match="121 registers.*`max_words`"):
            sync_workspace.upload_settings(sync_workspace.new_rules_path, f"tcp://{address}")
        counts.clear()
        sync_workspace.extend_plant("[modbus]\nmax_words = 30\n")
        assert sync_workspace.upload_settings(
            sync_workspace.new_rules_path, f"tcp://{address}"
        ).written
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
    assert max(counts) == 30


def test_every_command_works_with_the_shortest_frames(workspace, cli):
    workspace.extend_plant("[memory]\nbank = 80\n[modbus]\nmax_words = 4\n")
    with workspace.start_plc(speed=5) as plc:
        assert workspace.upload_settings(workspace.new_rules_path, plc.port).written
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
        assert read_state(workspace.plant_path, plc.port).verdict == "leak"
        output = workspace.directory / "cycles.csv"
        assert (
            cli("capture", *workspace.get_cli_options(plc), "-o", output, "--cycles", 1).status == 0
        )
        assert cli("commission", workspace.build_directory, "--port", plc.port).status == 0
        workspace.extend_plant("[memory]\nbank = 80\n[modbus]\nmax_words = 8\n")
        refused = cli("rollback", *workspace.get_cli_options(plc))
    assert "8 registers" in refused.stderr and "max_words" in refused.stderr


@pytest.mark.parametrize("station", [0, 255])
def test_units_0_and_255_are_for_modbus_tcp_only(tmp_path, monkeypatch, cli, station):
    unit_ids = set()

    def record_unit_id(request, forward):
        unit_ids.add(request[6])
        return forward(request)

    monkeypatch.chdir(tmp_path)
    plant_text = (CASES_DIRECTORY / "modbus-unit-id-0-or-255" / "plant.toml").read_text()
    Path("plant.toml").write_text(plant_text.replace("station = 255", f"station = {station}"))
    rules = CASES_DIRECTORY / "modbus-rtu-over-tcp" / "leak.rules"
    cli("compile", rules, "--plant", "plant.toml", "--target", "plcopen", "--table", "-o", "build")
    command = ("monitor", "--plant", "plant.toml", "--target", "plcopen", "--json", "--port")
    with start_plc(speed=20) as plc, start_gateway(record_unit_id, plc.port) as address:
        assert cli(*command, f"tcp://{address}").json["version"] == 1
        for port in (f"rtu+tcp://{address}", tmp_path / "serial device"):
            refused = cli(*command, port)
            assert refused.status == 2
            assert f"station {station} is" in refused.stderr and "plant.toml:" in refused.stderr
    assert unit_ids == {station}


CORRUPT_REPLIES = {
    "echo": lambda request: request,
    "truncated": lambda request: create_reply(request, bytes([3, 8, 0, 1]))[:-1],
    "short data": lambda request: create_reply(request, bytes([3, 8, 0, 1])),
    "odd byte count": lambda request: create_reply(request, bytes([3, 3, 0, 1, 2])),
    "no data": lambda request: create_reply(request, bytes([3, 0])),
    "unknown function": lambda request: create_reply(request, bytes([99, 1, 2])),
    "not Modbus": lambda request: b"HTTP/1.1 400 Bad Request\r\n\r\n",
}


@pytest.mark.parametrize("scheme", ["tcp", "rtu+tcp"])
@pytest.mark.parametrize("kind", CORRUPT_REPLIES)
def test_a_corrupt_reply_is_a_link_failure(sync_workspace, cli, set_timeouts, caplog, kind, scheme):
    set_timeouts(response=0.02)
    sync_workspace.extend_plant("[modbus]\nbaud = 921600\n")
    with start_gateway(lambda request, _: CORRUPT_REPLIES[kind](request)) as address:
        result = cli(
            "monitor", "--plant", sync_workspace.plant_path, "--port", f"{scheme}://{address}"
        )
    assert result.status == 1
    assert "station 1" in result.stderr and "refused" not in result.stderr
    assert not [record for record in caplog.records if record.name == "asyncio"]


def test_a_reply_that_cannot_be_decoded_prints_only_the_error(sync_workspace):
    with start_gateway(lambda request, _: CORRUPT_REPLIES["short data"](request)) as address:
        arguments = ["monitor", "--plant", sync_workspace.plant_path, "--port", f"tcp://{address}"]
        command = [sys.executable, "-m", "patterncc", *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("error: ") and "Traceback" not in result.stderr
