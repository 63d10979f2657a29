"""Reads the samples of one cycle from a running PLC, never mixed with those of another."""

import time
from dataclasses import dataclass

import numpy as np

from patterncc.abi.register_map import MAX_CYCLE_NUMBER, RegisterMap, Status
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import NOT_JUDGED_CODE
from patterncc.runtime.modbus.plc_client import PlcClient, decode_status
from patterncc.verify.testing.vectors import Counts, convert_counts_to_cycles

# While any of these flags is set, the PLC holds no completed real cycle.
_INCOMPLETE_CYCLE_FLAGS = Status.RUNNING | Status.EVALUATING | Status.BENCH_CYCLE
_MAX_STARTS_PER_SECOND = 10


@dataclass(frozen=True, eq=False)
class CompletedCycle:
    number: int  # the PLC's cycle counter, from 1 to 16384
    verdict_code: int
    counts: Counts


class CycleCounter:
    """Tracks the PLC's `cycles` register, and distinguishes a restart from a wrap-around."""

    def __init__(self) -> None:
        self._number = 0
        self._read_time = time.monotonic()

    def detect_restart(self, number: int) -> bool:
        """Return whether `number` cannot follow from the last one in the time since then."""
        previous, self._number = self._number, number
        previous_time, self._read_time = self._read_time, time.monotonic()
        if number >= previous:
            return False
        max_start_count = _MAX_STARTS_PER_SECOND * (1 + self._read_time - previous_time)
        is_cleared = number == 0 and previous < MAX_CYCLE_NUMBER  # the wrap passes 0 in mid-scan
        return is_cleared or (number - previous) % MAX_CYCLE_NUMBER > max_start_count


def read_cycle_number(plc_client: PlcClient) -> int:
    return plc_client.read_values("cycles")["cycles"][0]


def read_completed_cycle(plc_client: PlcClient, skip_number: int | None) -> CompletedCycle | None:
    """Return the last real cycle if the PLC holds all of it, unless it is `skip_number`."""
    # The counter is read first and last, so that a start between two frames is always detected.
    number = read_cycle_number(plc_client)
    if number == skip_number or (verdict_code := _read_final_verdict(plc_client)) is None:
        return None
    history = plc_client.read_registers("history")
    # The scan of a start clears the verdict first, and increments the counter last.
    if _read_final_verdict(plc_client) != verdict_code or read_cycle_number(plc_client) != number:
        return None
    counts = decode_history_counts(history, plc_client.register_map)
    return CompletedCycle(number, verdict_code, counts)


def _read_final_verdict(plc_client: PlcClient) -> int | None:
    """Return the verdict code, or None unless the PLC holds every sample of a real cycle."""
    values = plc_client.read_checked_values("verdict", "sample", "status")
    has_all_samples = values["sample"] == [plc_client.register_map.plant.sample_count]
    if decode_status(values) & _INCOMPLETE_CYCLE_FLAGS or not has_all_samples:
        return None
    return values["verdict"][0]


def decode_history_counts(history: list[int], register_map: RegisterMap) -> Counts:
    """Return the counts in `history` by sensor and sample. A scalar sensor fills its row."""
    plant = register_map.plant
    counts = np.zeros((len(plant.sensors), plant.sample_count), dtype=np.int16)
    for row, sensor in zip(counts, plant.sensors, strict=True):
        start = register_map.history_offsets[sensor.name] + 1
        row[:] = history[start : start + (1 if sensor.is_scalar else plant.sample_count)]
    return counts


def to_single_cycle(counts: Counts, register_map: RegisterMap) -> Cycles:
    return convert_counts_to_cycles(counts[np.newaxis], register_map.plant)


def get_verdict_name(code: int, register_map: RegisterMap) -> str:
    names = {0: "none", NOT_JUDGED_CODE: "not judged", **dict(enumerate(register_map.classes, 1))}
    return names.get(code, f"code {code}")
