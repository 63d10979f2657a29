"""Real transports, and Debian's mbpoll as a client that shares no code with patterncc."""

import re
import shutil
import socket
import struct
import subprocess
import sys

import pytest
from pymodbus.client import ModbusTcpClient

from patterncc.api.uploading import upload
from patterncc.runtime.modbus import client as modbus_client
from patterncc.runtime.modbus.ports import get_serial_settings
from patterncc.runtime.softplc import server
from tests.runtime.sites import make_constant_cycle, read_field, run_cycle
lazy from tests.runtime.serial_proxy import SerialProxy  # skips only its test on Windows

# The base addresses of the K120S's devices, from its manual.
D_BASE = 0x8000
M_BASE = 0x1000


def run_mbpoll(port, address, count=1, data_type="4"):
    if not shutil.which("mbpoll"):
        pytest.skip("mbpoll is not installed")
    if port.startswith("tcp://"):
        connection_options = ["-m", "tcp", "-p", port.rpartition(":")[2], "127.0.0.1"]
    else:
        connection_options = ["-m", "rtu", "-b", "19200", "-P", "none", port]
    options = ["-1", "-0", "-o", "5", "-t", data_type, "-r", str(address), "-c", str(count)]
    output = subprocess.run(
        ["mbpoll", *options, *connection_options], capture_output=True, text=True
    ).stdout
    return [int(value) for value in re.findall(r"(?m)^\[\d+\]:\s+(\d+)", output)]


def find_field_address(workspace, name):
    """Return the address of the field `name` in the generated memory map."""
    match = re.search(
        rf"D(\d+)\S*\s+{name} ", (workspace.build_directory / "memory.txt").read_text()
    )
    return D_BASE + int(match[1])


@pytest.mark.parametrize("transport", ["tcp", "rtu"])
def test_mbpoll_reads_back_the_uploaded_words_at_the_manuals_addresses(
    workspace, transport, request
):
    ports = request.getfixturevalue("serial_ports") if transport == "rtu" else ["tcp://127.0.0.1:0"]
    with workspace.start_plc(ports[0]) as plc:
        port = ports[1] if transport == "rtu" else plc.port
        assert workspace.upload_settings(workspace.new_rules_path, port).written
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
        bank = [word & 0xFFFF for word in read_field(plc, "live")]
        assert run_mbpoll(port, find_field_address(workspace, "live"), 120) == bank[:120]
        assert (
            run_mbpoll(port, find_field_address(workspace, "bank_0"), 120, data_type="3")
            == bank[:120]
        )
        assert bank[2] == 2
        assert run_mbpoll(port, D_BASE + 3400) == [2]
        assert run_mbpoll(port, D_BASE + 4980, 2) == [2200, 2000]
        assert run_mbpoll(port, M_BASE + 16 * 100 + 3, data_type="0") == [
            1
        ]  # M1003: settings are loaded


def test_ascii_frames_stay_within_128_characters(workspace, monkeypatch):
    def get_8_bit_settings(config):  # a pseudo-terminal has no 7-bit mode
        return get_serial_settings(config) | {"bytesize": 8}

    frames = []

    def record_frames(index, request, forward):
        frames.extend([request, forward()])
        return frames[-1]

    for module in (modbus_client, server):
        monkeypatch.setattr(module, "get_serial_settings", get_8_bit_settings)
    workspace.extend_plant('[modbus]\nframing = "ascii"\nbaud = 57600\n')
    with SerialProxy() as proxy, workspace.start_plc(proxy.plc_port) as plc:
        proxy.set_handler(record_frames)
        assert workspace.upload_settings(workspace.new_rules_path, proxy.client_port).written
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2
    assert frames[0].startswith(b":0103")
    assert 100 < max(map(len, frames)) <= 128


def test_the_soft_plc_refuses_what_a_k120s_would(workspace):
    with workspace.start_plc() as plc:
        port_number = int(plc.port.rpartition(":")[2])
        with ModbusTcpClient("127.0.0.1", port=port_number) as client:
            assert client.read_holding_registers(D_BASE + 4999, count=2).exception_code == 2
            assert client.write_register(0x4001, 0).exception_code == 2  # F is read-only
            assert client.mask_write_register(address=D_BASE).exception_code == 1
            assert not client.write_register(D_BASE + 10, 65535).isError()
            assert client.read_input_registers(D_BASE + 9, count=3).registers == [0, 65535, 0]


@pytest.mark.parametrize("unit_id", [0, 1, 255])
def test_the_soft_plc_answers_its_station_and_the_direct_unit_ids(sync_workspace, unit_id):
    def encode_frame(unit_id, function_code, *words):
        header = struct.pack(">3H2B", 1, 0, 2 + 2 * len(words), unit_id, function_code)
        return header + struct.pack(f">{len(words)}H", *words)

    with sync_workspace.start_plc() as plc:
        endpoint = ("127.0.0.1", int(plc.port.rpartition(":")[2]))
        with socket.create_connection(endpoint, timeout=10) as connection:
            write_request = encode_frame(unit_id, 6, D_BASE + 10, 1234)
            connection.sendall(write_request)
            assert connection.recv(256) == write_request
            connection.sendall(encode_frame(2, 6, D_BASE + 10, 99))  # station 2 gets no reply
            connection.sendall(encode_frame(unit_id, 3, D_BASE + 10, 1))
            assert connection.recv(256)[6:] == struct.pack(">3BH", unit_id, 3, 2, 1234)
            connection.sendall(encode_frame(unit_id, 22, D_BASE, 0, 0))
            assert connection.recv(256)[6:] == bytes([unit_id, 0x80 | 22, 1])


def test_softplc_needs_only_a_build_directory_and_a_port(sync_workspace, cli):
    sync_workspace.compile_old_rules()
    arguments = ["softplc", sync_workspace.build_directory, "--port", "tcp://:0"]
    command = [sys.executable, "-m", "patterncc", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = process.stdout.readline().split()[-1]
            assert port.startswith("tcp://127.0.0.1:")
            result = upload(
                sync_workspace.new_rules_path, sync_workspace.plant_path, port, yes=True
            )
            assert result.old_version == 1
            second_server = cli("softplc", sync_workspace.build_directory, "--port", port)
        finally:
            process.terminate()
    assert second_server.status == 1
    assert "cannot listen" in second_server.stderr
