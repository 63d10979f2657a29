"""Polls a PLC for completed cycles and appends them to a table, across link failures."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from patterncc.abi.register_map import MAX_CYCLE_NUMBER
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.runtime.modbus.client import ModbusConnectionError
from patterncc.runtime.modbus.heartbeat import HeartbeatMonitor
from patterncc.runtime.modbus.plc_client import HeartbeatTimeoutError, PlcClient, connect_plc
from patterncc.runtime.monitoring.capture_table import CaptureTable
from patterncc.runtime.monitoring.cycle_reader import (
    CompletedCycle,
    CycleCounter,
    get_verdict_name,
    read_completed_cycle,
    read_cycle_number,
)
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.files import PathLike

_POLL_INTERVAL = 0.05


@dataclass(frozen=True)
class CapturedCycle:
    cycle: int  # the PLC's cycle counter
    verdict: str  # never written to the table, where it could be mined as a true label
    missed: int  # cycles since the last one that were cut short, or overwritten before the read
    unsaved: int  # rows that are pending because the table cannot be written
    restarted: bool = False  # the counter restarted since the last cycle, as after memory loss

    def to_dict(self) -> dict[str, object]:
        return {
            "cycle": self.cycle,
            "verdict": self.verdict,
            "missed": self.missed,
            "unsaved": self.unsaved,
            "restarted": self.restarted,
        }


def capture_cycles(
    plant: Plant,
    port: str | None,
    output_path: PathLike,
    *,
    inline_rules: RuleSet | None,
    target_name: str | None,
    warn: Callable[[str], None],
) -> Generator[CapturedCycle]:
    """Append each new cycle to `output_path` and then yield it, until the generator is closed."""
    if not plant.sensors:
        raise InputError(
            "the plant has no sensors, so it has no cycles",
            "",
            plant.get_location(""),
            code=ErrorCode.UNSUPPORTED,
        )
    table = CaptureTable(Path(output_path), plant)
    with connect_plc(plant, port, target_name, inline_rules) as plc_client:
        table.flush_rows()  # detects an unwritable directory before the first cycle
        last_number = None
        has_restarted = False
        try:
            for cycle, start_time, follows_restart in _poll_cycles(plc_client, warn):
                if follows_restart:
                    last_number = 0
                    has_restarted = True
                missed_count = 0
                if last_number is not None:
                    missed_count = (cycle.number - last_number - 1) % MAX_CYCLE_NUMBER
                last_number = cycle.number
                if not table.add_cycle(cycle, start_time):
                    continue
                if pending_count := len(table.pending_rows):
                    problem = f"{output_path}: {table.write_error_message}"
                    warn(f"{problem}. Rows held back: {pending_count}")
                yield CapturedCycle(
                    cycle=cycle.number,
                    verdict=get_verdict_name(cycle.verdict_code, plc_client.register_map),
                    missed=missed_count,
                    unsaved=pending_count,
                    restarted=has_restarted,
                )
                has_restarted = False
        finally:
            if table.pending_rows:
                table.flush_rows()


def _poll_cycles(
    plc_client: PlcClient, warn: Callable[[str], None]
) -> Iterator[tuple[CompletedCycle, datetime | None, bool]]:
    """Yield each cycle, its start time, and whether the cycle counter has restarted before it.

    The start time is None unless the previous poll succeeded, since the cycle may be much older.
    """
    plant = plc_client.register_map.plant
    cycle_duration = timedelta(seconds=float(plant.sample_count * plant.period))
    outage_timeout = plc_client.timeouts.outage
    heartbeat = HeartbeatMonitor(plc_client)
    counter = CycleCounter()
    skip_number = None  # a cycle that need not be read again
    last_number = None  # of the last cycle that was yielded
    last_counts = None
    has_restarted = False
    outage_start = None
    was_connected = False
    while True:
        try:
            cycle = read_completed_cycle(plc_client, skip_number)
            number = cycle.number if cycle else read_cycle_number(plc_client)
            is_reread = cycle is not None and cycle.number == last_number
            if cycle and is_reread and cycle.counts.tolist() == last_counts:
                skip_number = cycle.number
                cycle = None
            if counter.detect_restart(number) or (cycle and is_reread):
                warn("the cycle counter restarted: the PLC lost its memory, or was replaced.")
                skip_number = last_number = None
                has_restarted = True
            if cycle:
                start_time = datetime.now() - cycle_duration if was_connected else None
                yield cycle, start_time, has_restarted
                skip_number = last_number = cycle.number
                last_counts = cycle.counts.tolist()
                has_restarted = False
            heartbeat.check_heartbeat()
        except (ModbusConnectionError, HeartbeatTimeoutError) as error:
            if outage_start is None:
                warn(f"{error.cause}. Trying again for {outage_timeout / 60:g} minutes.")
                outage_start = time.monotonic()
            was_connected = False
            skip_number = None  # a restarted counter may be at this number when the PLC answers
            if time.monotonic() > outage_start + outage_timeout:
                raise
        else:
            if outage_start is not None:
                warn("the PLC answers again; any cycle that ended meanwhile may be missed.")
            outage_start = None
            was_connected = True
        time.sleep(_POLL_INTERVAL)
