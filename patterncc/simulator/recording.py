"""Records the memory changes of one scan in order, so that any mid-scan state can be rebuilt."""

from typing import Any, NamedTuple

from patterncc.simulator.machine import Machine


class CellChange(NamedTuple):
    cell: int
    value: int


class _RecordingMemory(list[int]):
    def __init__(self, memory: list[int]) -> None:
        super().__init__(memory)
        self.changes: list[CellChange] = []

    def __setitem__(self, cell: Any, value: Any) -> None:
        if self[cell] != value:
            self.changes.append(CellChange(cell, value))
            super().__setitem__(cell, value)


def record_scan(machine: Machine, duration_ms: int) -> list[CellChange]:
    """Run one scan of `duration_ms` on `machine`, and return its changes in order."""
    memory = machine.memory
    machine.memory = recording = _RecordingMemory(memory)
    try:
        machine.scan(duration_ms)
    finally:
        machine.memory = memory
    for cell, value in recording.changes:
        memory[cell] = value
    return recording.changes
