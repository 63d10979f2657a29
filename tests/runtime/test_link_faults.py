"""After any link fault or interruption, the PLC runs all the old settings or all the new."""

import select
import threading
from contextvars import copy_context
from dataclasses import replace
from itertools import count

import pytest
import serial
from pymodbus.client import ModbusSerialClient
from pymodbus.constants import ExcCodes

from patterncc import CancelledError, CheckError, acknowledge_alarms, begin_crop, load_plant, upload
from patterncc.abi.register_map import Status
from patterncc.api.inputs import load_rules
from patterncc.runtime.deployment.bank_transfer import flash_settings, read_active_settings
from patterncc.runtime.deployment.settings import replace_rules
from patterncc.runtime.modbus.plc_client import connect_plc
from tests.runtime.gateway import (
    READ_REGISTERS,
    WRITE_REGISTERS,
    create_exception_reply,
    create_write_reply,
    get_function_code,
    get_start_address,
    start_gateway,
)
from tests.runtime.serial_proxy import SerialProxy
from tests.runtime.sites import begin_cycle, make_constant_cycle, read_field, run_cycle

# The old rules give this cycle verdict 1, and the new rules verdict 2.
TEST_CYCLE = make_constant_cycle(0.12)
OLD_VERDICT = 1
NEW_VERDICT = 2
COMMAND_ADDRESS = 0x1065  # M101


def increase_baud_rate(workspace):
    """Shorten the client's pauses. Call it after compiling, since no K120S accepts this rate."""
    plant_text = workspace.plant_path.read_text()
    workspace.write_file("plant.toml", plant_text + "[modbus]\nbaud = 921600\n")


def restore_memory(plc, memory):
    with plc.lock:
        plc.soft_plc.plc.memory[:] = memory


def run_upload_command(cli, workspace, port):
    options = ("--plant", workspace.plant_path, "--port", port, "--yes")
    return cli("upload", workspace.new_rules_path, *options)


@pytest.fixture
def proxy(monkeypatch, set_timeouts):
    """The response timeout starts once the proxy has replied, so CPU load cannot exceed it."""
    send = ModbusSerialClient.send

    def send_and_wait(*arguments, **options):
        size = send(*arguments, **options)
        assert proxy.request_handled.acquire(timeout=60)
        return size

    set_timeouts(response=0.02)
    monkeypatch.setattr(ModbusSerialClient, "send", send_and_wait)
    with SerialProxy() as proxy:
        yield proxy


def drop_requests(fault_index, plc):
    return lambda index, request, forward: forward() if index < fault_index else b""


def drop_reply_and_later_requests(fault_index, plc):
    def handle_request(index, request, forward):
        reply = forward() if index <= fault_index else b""
        return reply if index < fault_index else b""

    return handle_request


def cut_power_before_request(fault_index, plc):
    def handle_request(index, request, forward):
        if index == fault_index:
            with plc.lock:
                plc.soft_plc.plc.simulate_power_cut()
        return forward()

    return handle_request


def cut_power_before_reply(fault_index, plc):
    def handle_request(index, request, forward):
        reply = forward()
        if index != fault_index:
            return reply
        with plc.lock:
            plc.soft_plc.plc.scan()
            plc.soft_plc.plc.simulate_power_cut()
        return b""

    return handle_request


def corrupt_reply(fault_index, plc):
    def handle_request(index, request, forward):
        reply = bytearray(forward())
        if index == fault_index:
            reply[fault_index * 7 % len(reply)] ^= 0x10
        return bytes(reply)

    return handle_request


def delay_replies(fault_index, plc):
    """From `fault_index` on, deliver every reply one request late."""
    replies = []

    def handle_request(index, request, forward):
        replies.append(forward())
        if index == fault_index:
            return b""
        return replies[-1] if index < fault_index else replies[-2]

    return handle_request


def repeat_reply(fault_index, plc):
    """Drop the request at `fault_index`, and deliver the previous reply again."""
    replies = [b""]

    def handle_request(index, request, forward):
        replies.append(replies[-1] if index == fault_index else forward())
        return replies[-1]

    return handle_request


RECOVERABLE_FAULTS = [corrupt_reply, delay_replies, repeat_reply]
FAULTS = [
    drop_requests,
    drop_reply_and_later_requests,
    cut_power_before_request,
    cut_power_before_reply,
    *RECOVERABLE_FAULTS,
]


@pytest.mark.parametrize("fault", FAULTS)
def test_an_upload_is_atomic_and_reported_correctly_with_a_fault_at_any_frame(
    workspace, proxy, fault
):
    workspace.extend_plant("[memory]\nbank = 260\n")
    # These rules make the new bank differ from the old one in every frame.
    extra_rules = "".join(f"IF Ps{1 + n % 6} > 0.2{n:02} THEN blockage\n" for n in range(50))
    rules_path = workspace.write_file(
        "new.rules", workspace.new_rules_path.read_text() + extra_rules
    )
    with workspace.start_plc(proxy.plc_port) as plc:
        increase_baud_rate(workspace)
        old_bank = read_field(plc, "live")
        memory = list(plc.soft_plc.plc.memory)
        workspace.upload_settings(rules_path, proxy.client_port)
        new_bank = read_field(plc, "live")
        frame_count = proxy.request_count
        outcomes = set()
        for index in range(frame_count):
            restore_memory(plc, memory)
            proxy.set_handler(fault(index, plc))
            is_written = False
            message = ""
            try:
                is_written = workspace.upload_settings(rules_path, proxy.client_port).written
            except CheckError as error:
                message = str(error)
            verdict = run_cycle(plc, TEST_CYCLE)
            bank = read_field(plc, "live")
            assert (bank, verdict) in [(old_bank, OLD_VERDICT), (new_bank, NEW_VERDICT)], index
            assert bank == new_bank or not is_written, index
            assert bank == old_bank or "still runs its old" not in message, index
            outcomes.add(bank == new_bank)
            with plc.lock:
                plc.soft_plc.plc.simulate_power_cut()
                plc.soft_plc.plc.scan()
            assert read_field(plc, "live") == bank, index
    assert frame_count > 15
    assert True in outcomes
    assert False in outcomes or fault in RECOVERABLE_FAULTS


def test_a_stale_reply_is_not_accepted_as_the_read_back(workspace, proxy):
    replies = []
    has_seen_commit = False

    def replay_from_commit_on(index, request, forward):
        nonlocal has_seen_commit
        if request[1] == WRITE_REGISTERS and int.from_bytes(request[2:4]) == COMMAND_ADDRESS:
            has_seen_commit = True
        if not has_seen_commit:
            replies.append(forward())
            return replies[-1]
        expected_size = 5 + 2 * request[5] if request[1] == READ_REGISTERS else 8
        return next((reply for reply in reversed(replies) if len(reply) == expected_size), b"")

    recipe = workspace.slow_recipe_path
    with workspace.start_plc(proxy.plc_port, table=False, recipe=recipe, idle=True) as plc:
        increase_baud_rate(workspace)
        old_bank = read_field(plc, "live")
        proxy.set_handler(replay_from_commit_on)
        with pytest.raises(CheckError):
            workspace.upload_settings(None, proxy.client_port, workspace.fast_recipe_path)
        assert has_seen_commit
        assert read_field(plc, "live") == old_bank


def test_an_adapter_that_only_echoes_is_reported(sync_workspace, proxy, cli):
    proxy.set_handler(lambda index, request, forward: request)
    result = run_upload_command(cli, sync_workspace, proxy.client_port)
    assert result.status == 1
    assert "only echoes" in result.stderr


def test_an_upload_succeeds_through_an_adapter_with_local_echo(workspace, proxy):
    proxy.set_handler(lambda index, request, forward: request + forward())
    with workspace.start_plc(proxy.plc_port) as plc:
        increase_baud_rate(workspace)
        assert workspace.upload_settings(workspace.new_rules_path, proxy.client_port).written
        assert run_cycle(plc, TEST_CYCLE) == NEW_VERDICT


def test_another_station_number_gets_no_reply(workspace, cli, set_timeouts):
    set_timeouts(response=0.02)
    with workspace.start_plc() as plc:
        workspace.extend_plant("[modbus]\nstation = 2\n")
        result = run_upload_command(cli, workspace, plc.port)
        assert run_cycle(plc, TEST_CYCLE) == OLD_VERDICT
    assert result.status == 1
    assert "no reply from station 2" in result.stderr


def test_a_busy_or_missing_port_is_reported(sync_workspace, proxy, cli):
    with serial.Serial(proxy.client_port, exclusive=True):
        busy = run_upload_command(cli, sync_workspace, proxy.client_port)
    missing = run_upload_command(cli, sync_workspace, sync_workspace.directory / "ttyUSB9")
    assert (busy.status, missing.status, proxy.request_count) == (1, 1, 0)
    assert "is busy" in busy.stderr
    assert "cannot open" in missing.stderr


def test_nothing_is_sent_while_another_master_polls(sync_workspace, proxy, cli, set_timeouts):
    set_timeouts(bus_listen=5)
    stop_event = threading.Event()

    def send_polls():
        while not stop_event.wait(0.01):
            proxy.send_to_client(bytes.fromhex("01038d480001"))

    other_master = threading.Thread(target=send_polls)
    other_master.start()
    result = run_upload_command(cli, sync_workspace, proxy.client_port)
    stop_event.set()
    other_master.join()
    assert (result.status, proxy.request_count) == (1, 0)
    assert "another master" in result.stderr


def test_a_stray_byte_as_the_port_opens_is_not_another_master(workspace, proxy, monkeypatch):
    class StrayByteSerial(serial.Serial):
        def open(self):
            super().open()
            proxy.send_to_client(b"\0")
            select.select([self], [], [])

    with workspace.start_plc(proxy.plc_port) as plc:
        monkeypatch.setattr(serial, "Serial", StrayByteSerial)
        assert workspace.upload_settings(workspace.new_rules_path, proxy.client_port).written
        assert run_cycle(plc, TEST_CYCLE) == NEW_VERDICT


def test_a_concurrent_upload_with_the_same_history_is_refused(workspace):
    refusals = []

    def start_second_upload(task, completed, total):
        with pytest.raises(CheckError, match="under way") as refusal:
            workspace.upload_settings(workspace.old_rules_path, plc.port)
        refusals.append(refusal)

    with workspace.start_plc() as plc:
        result = workspace.upload_settings(
            workspace.new_rules_path, plc.port, progress=start_second_upload
        )
    assert result.written
    assert refusals


def test_concurrent_uploads_from_two_computers_report_success_only_if_applied(workspace):
    """The second upload runs completely between two frames of the first, for each frame."""
    second_rules_path = workspace.write_file("other.rules", "IF TRUE THEN blockage")
    second_verdict = 3
    context = copy_context()  # gives the gateway's thread the timeouts of this test
    second_results = []
    second_errors = []

    def run_second_upload():
        history = workspace.directory / "other history"
        try:
            return workspace.upload_settings(second_rules_path, plc.port, history=history)
        except CheckError as error:
            second_errors.append(str(error))
            return None

    def interleave_uploads(request, forward):
        if next(frame_indexes) == second_upload_index:
            second_results.append(context.run(run_second_upload))
        return forward(request)

    with workspace.start_plc() as plc, start_gateway(interleave_uploads, plc.port) as address:
        memory = list(plc.soft_plc.plc.memory)
        first_failure_count = 0
        double_success_count = 0
        for second_upload_index in count():
            frame_indexes = count()
            restore_memory(plc, memory)
            try:
                first = workspace.upload_settings(workspace.new_rules_path, f"tcp://{address}")
            except CheckError:
                first = None
            if not second_results:
                break
            second = second_results.pop()
            verdict = run_cycle(plc, TEST_CYCLE)
            if first is None:
                first_failure_count += 1
                assert second and verdict == second_verdict, second_upload_index
            elif second:  # both may succeed only if one came completely after the other
                double_success_count += 1
                assert {first.version, second.version} == {2, 3}, second_upload_index
                expected_verdict = NEW_VERDICT if first.version == 3 else second_verdict
                assert verdict == expected_verdict, second_upload_index
    assert second_upload_index > 15
    assert first_failure_count > 0 and double_success_count > 0
    assert [error for error in second_errors if "another upload" not in error] == []


def test_a_commit_is_cancelled_at_its_timeout(workspace):
    with workspace.start_plc() as plc:
        begin_cycle(plc)
        with pytest.raises(CheckError, match="(?s)did not end.*still runs its old settings"):
            workspace.upload_settings(workspace.new_rules_path, plc.port, wait=0)
        assert run_cycle(plc, TEST_CYCLE) == OLD_VERDICT
        assert workspace.upload_settings(workspace.new_rules_path, plc.port).written


def test_ctrl_c_while_waiting_cancels_the_commit(workspace):
    def interrupt_wait(task, completed, total):
        if task.startswith("Waiting"):
            raise KeyboardInterrupt

    with workspace.start_plc() as plc:
        begin_cycle(plc)
        with pytest.raises(CheckError, match="still runs its old settings"):
            workspace.upload_settings(workspace.new_rules_path, plc.port, progress=interrupt_wait)
        assert run_cycle(plc, TEST_CYCLE) == OLD_VERDICT


def test_an_upload_is_atomic_when_cancelled_at_any_progress_call(workspace):
    """The cycle ends during the fourth call, so a cancellation there comes after the commit."""
    tasks = []

    def cancel_upload(task, completed, total):
        tasks.append(task)
        if len(tasks) == 4:
            with plc.lock:
                plc.soft_plc.plc.run(7000)
        if len(tasks) == cancelled_call:
            raise CancelledError

    outcomes = []
    with workspace.start_plc() as plc:
        begin_cycle(plc)
        old_bank = read_field(plc, "live")
        memory = list(plc.soft_plc.plc.memory)
        for cancelled_call in range(1, 6):
            tasks.clear()
            restore_memory(plc, memory)
            try:
                rules_path = workspace.new_rules_path
                outcome = workspace.upload_settings(rules_path, plc.port, progress=cancel_upload)
                report = outcome.written
            except CheckError as error:
                report = (error.cause, error.remedy)
            assert len(tasks) == min(cancelled_call, 4)
            verdict = run_cycle(plc, TEST_CYCLE)
            outcomes.append((report, verdict, read_field(plc, "live")))
            assert not plc.soft_plc.plc.status & (Status.PENDING | Status.BENCH)
    new_bank = outcomes[-1][2]  # from the upload that was not cancelled
    error = ("the upload was interrupted", "The PLC still runs its old settings, version 1.")
    assert outcomes == [(error, OLD_VERDICT, old_bank)] * 3 + [(True, NEW_VERDICT, new_bank)] * 2


def test_a_commit_during_a_cycle_takes_effect_at_its_end(workspace):
    statuses = []

    def finish_cycle(task, completed, total):
        if task.startswith("Waiting"):
            with plc.lock:
                statuses.append(plc.soft_plc.plc.status)
                plc.soft_plc.plc.run(7000)

    with workspace.start_plc() as plc:
        begin_cycle(plc)
        rules_path = workspace.new_rules_path
        result = upload(rules_path, workspace.plant_path, plc.port, yes=True, progress=finish_cycle)
        assert result.written
        assert read_field(plc, "verdict") == [2]  # the idle readings, 0.1 bar, by the old rules
    assert statuses and all(Status.PENDING in status for status in statuses)


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, CancelledError])
def test_a_second_interruption_leaves_a_pending_commit_that_the_next_upload_detects(
    workspace, interruption
):
    class InterruptibleAccess:
        """Once the upload has been interrupted, interrupts each read of the cleanup too."""

        def __init__(self, access):
            self.access = access
            self.write_words = access.write_words
            self.is_interrupted = False

        def read_words(self, address, count):
            if self.is_interrupted:
                raise interruption
            return self.access.read_words(address, count)

        def interrupt_wait(self, task, completed, total):
            if task.startswith("Waiting"):
                self.is_interrupted = True
                raise interruption

    plant = load_plant(workspace.plant_path)
    rules = load_rules(workspace.new_rules_path, plant)
    with workspace.start_plc() as plc:
        begin_cycle(plc)
        with connect_plc(plant, plc.port) as client:
            old_settings = read_active_settings(client)
            new_settings = replace_rules(
                replace(old_settings, version=2), rules, client.register_map
            )
            access = InterruptibleAccess(client.register_access)
            client = replace(client, register_access=access)
            with pytest.raises(CheckError, match="Not confirmed"):
                flash_settings(client, old_settings, new_settings, 30, access.interrupt_wait)
        # The PLC has the old rules, but only until the cycle ends.
        with pytest.raises(CheckError, match="another upload is waiting"):
            workspace.upload_settings(workspace.old_rules_path, plc.port)


def test_a_lost_command_is_not_reported_as_executed(workspace):
    def drop_commands(request, forward):
        is_write = get_function_code(request) == WRITE_REGISTERS
        if is_write and get_start_address(request) == COMMAND_ADDRESS:
            return create_write_reply(request)
        return forward(request)

    with (
        workspace.start_plc(recipe=workspace.slow_recipe_path) as plc,
        start_gateway(drop_commands, plc.port) as address,
    ):
        run_cycle(plc, make_constant_cycle(0.05))
        with plc.lock:
            plc.soft_plc.plc.run(600_000, 250)
        with pytest.raises(CheckError, match="did not take the acknowledgement"):
            acknowledge_alarms(workspace.plant_path, f"tcp://{address}")
        with pytest.raises(CheckError, match="kept its crop age"):
            begin_crop(workspace.plant_path, f"tcp://{address}", yes=True)


@pytest.mark.parametrize("code", [ExcCodes.DEVICE_BUSY, ExcCodes.GATEWAY_NO_RESPONSE])
def test_a_request_to_a_busy_plc_or_gateway_is_retried(workspace, cli, code):
    request_indexes = count()
    busy_period = 2

    def reply_busy(request, forward):
        if next(request_indexes) % busy_period == 0:
            return create_exception_reply(request, code)
        return forward(request)

    with workspace.start_plc() as plc, start_gateway(reply_busy, plc.port) as address:
        increase_baud_rate(workspace)
        port = f"tcp://{address}"
        assert workspace.upload_settings(workspace.new_rules_path, port).written
        busy_period = 1
        result = cli("monitor", "--plant", workspace.plant_path, "--port", port)
    assert "gateway does not reach it" in result.stderr


def test_a_port_in_use_is_reported_as_busy_on_a_localized_windows(sync_workspace, cli, monkeypatch):
    def deny_access(port, **settings):
        raise serial.SerialException(
            f"could not open port {port!r}: PermissionError(13, 'Acceso denegado.', None, 5)"
        )

    monkeypatch.setattr(serial, "Serial", deny_access)
    result = cli("monitor", "--plant", sync_workspace.plant_path, "--port", "com3")
    assert "COM3 is busy" in result.stderr
