"""Writes that take effect a scan later, and reads that are served in mid-scan."""

import pytest
from pymodbus.client import ModbusTcpClient

from patterncc import acknowledge_alarms, begin_crop, commission, reset_alarms, start_softplc
from patterncc.abi.register_map import Command
from tests.runtime.gateway import (
    WRITE_REGISTERS,
    create_write_reply,
    get_function_code,
    get_register_count,
    get_start_address,
    start_gateway,
)
from tests.runtime.sites import PlantWorkspace, make_constant_cycle, read_field, run_cycle


def test_the_soft_plc_defers_writes_and_tears_32_bit_values(tmp_path):
    workspace = PlantWorkspace(tmp_path, async_io=True)
    workspace.compile_old_rules(table=False, recipe=workspace.slow_recipe_path, target="plcopen")
    with start_softplc(workspace.build_directory, speed=0, idle=True, async_io=True) as plc:
        registers = plc.soft_plc.field_addresses
        stale_count = 0
        ages = set()
        with ModbusTcpClient(
            "127.0.0.1", port=int(plc.port.rpartition(":")[2]), timeout=30
        ) as client:

            def read_long(name):
                return tuple(client.read_holding_registers(registers[name], count=2).registers)

            for age in [(1, 100), (2, 200)] * 40:
                client.write_registers(registers["new_age"], list(age))
                stale_count += read_long("new_age") != age
                client.write_register(registers["command"], Command.RESUME)
                while (value := read_long("age")) != age:
                    ages.add(value)
    assert stale_count > 0
    assert ages & {(1, 200), (2, 100)}


def test_commands_wait_for_writes_that_lag_by_many_requests(sync_workspace):
    """The gateway shares no code with the soft PLC's own asynchronous mode."""
    workspace = sync_workspace
    queue = []
    request_count = 0

    def delay_writes(request, forward):
        nonlocal request_count
        request_count += 1
        if request_count % 7 == 0:
            while queue:
                forward(queue.pop(0))
        if get_function_code(request) != WRITE_REGISTERS:
            return forward(request)
        queue.append(request)
        return create_write_reply(request)

    with (
        workspace.start_plc(recipe=workspace.slow_recipe_path, blank=True) as plc,
        start_gateway(delay_writes, plc.port) as address,
    ):
        port = f"tcp://{address}"
        assert workspace.upload_settings(
            workspace.new_rules_path, port, workspace.fast_recipe_path
        ).written
        begin_crop(workspace.plant_path, port, 100_000, yes=True)
        assert read_field(plc, "age")[0] - 100_000 in range(3)
        assert acknowledge_alarms(workspace.plant_path, port) == [10, 12]
        assert reset_alarms(workspace.plant_path, port) == []
        assert run_cycle(plc, make_constant_cycle(0.12)) == 2


def test_a_torn_crop_age_is_read_again(sync_workspace):
    workspace = sync_workspace
    pending_tears = [True]

    def tear_age(request, forward):
        reply = bytearray(forward(request))
        offset = plc.soft_plc.field_addresses["age"] + 1 - get_start_address(request)
        if offset in range(get_register_count(request)) and pending_tears and pending_tears.pop():
            reply[9 + 2 * offset : 11 + 2 * offset] = bytes(2)  # the high word before the carry
        return reply

    with workspace.start_plc(recipe=workspace.slow_recipe_path, idle=True) as plc:
        begin_crop(workspace.plant_path, plc.port, 65_536, yes=True)
        with start_gateway(tear_age, plc.port) as address:
            assert begin_crop(workspace.plant_path, f"tcp://{address}") - 65_536 in range(3)
    assert not pending_tears


@pytest.mark.parametrize(("target", "table"), [("k120s", False), ("plcopen", True)])
def test_commission_passes_a_plc_with_no_alarm_latched(tmp_path, target, table):
    """In bench mode, `first` then holds each raised alarm for one scan."""
    workspace = PlantWorkspace(tmp_path)
    workspace.compile_old_rules(table, target=target)
    with start_softplc(workspace.build_directory, speed=5, idle=True, async_io=True) as plc:
        assert read_field(plc, "latched") == [0]
        result = commission(workspace.build_directory, plc.port, workspace.old_rules_path)
    assert result.has_passed, result


@pytest.mark.parametrize("seed", range(2))
def test_the_probes_pass_a_random_program(tmp_path, seed):
    workspace = PlantWorkspace(tmp_path, async_io=True)
    workspace.write_random_program(seed, "k120s")
    with workspace.start_plc(
        table=seed % 2 == 0, recipe=workspace.slow_recipe_path, speed=5, idle=True
    ) as plc:
        result = commission(workspace.build_directory, plc.port, workspace.old_rules_path)
    assert (result.has_passed, result.was_probed) == (True, True), result


def test_a_new_inline_program_that_shows_lost_memory_is_probed(workspace):
    with workspace.start_plc(table=False, speed=5, blank=True, idle=True) as plc:
        latched = read_field(plc, "latched")
        result = commission(workspace.build_directory, plc.port, workspace.old_rules_path)
        assert read_field(plc, "latched") == latched != [0]
    assert (result.has_passed, result.was_probed) == (True, True), result
