"""Models when a Modbus request takes effect in the soft PLC: between scans, or asynchronously."""

from collections import deque
from collections.abc import Sequence
from random import Random

from patterncc.runtime.softplc.address_map import MappedWord
from patterncc.runtime.softplc.controller import SoftPlc
from patterncc.simulator.recording import CellChange, record_scan

_ASYNC_SCAN_MS = 4
_NEXT_SCAN_PROBABILITY = 0.6  # for each request that finds the last scan finished


class SynchronousAccess:
    """Serves each request between two scans, as a K120S does."""

    def __init__(self, soft_plc: SoftPlc) -> None:
        self.soft_plc = soft_plc

    def begin_request(self) -> None:
        self.soft_plc.plc.scan(1)

    def read_words(self, words: Sequence[MappedWord]) -> list[int]:
        return [self.soft_plc.get_word(word) for word in words]

    def write_words(self, words: Sequence[MappedWord], values: Sequence[int]) -> None:
        for word, value in zip(words, values, strict=True):
            self.soft_plc.set_word(word, value)

    def apply_writes(self) -> None:
        """Apply the queued writes, before scans are run directly. This class queues none."""


class AsynchronousAccess(SynchronousAccess):
    """Queues writes until the next scan starts, and serves reads in mid-scan, as OpenPLC v4 does.

    The machine itself is always between two scans. Reads see `_visible_memory`, in which the
    changes of the last scan are replayed a few at a time, also between two words of one frame.
    """

    def __init__(self, soft_plc: SoftPlc, seed: int = 0) -> None:
        super().__init__(soft_plc)
        self._random = Random(seed)
        self._queued_writes: list[tuple[MappedWord, int]] = []
        self._remaining_changes: deque[CellChange] = deque()
        self._visible_memory: list[int] = []
        self._memory_after_scan: list[int] = []

    def begin_request(self) -> None:
        # The replay is stale if scans have been run directly on the machine.
        is_stale = self.soft_plc.plc.memory != self._memory_after_scan
        is_finished = not self._remaining_changes
        if is_stale or (is_finished and self._random.random() < _NEXT_SCAN_PROBABILITY):
            self._start_scan()
        self._replay_changes()

    def read_words(self, words: Sequence[MappedWord]) -> list[int]:
        tear_index = self._random.randrange(len(words) + 1)
        values = self._read_visible_words(words[:tear_index])
        self._replay_changes()
        return values + self._read_visible_words(words[tear_index:])

    def write_words(self, words: Sequence[MappedWord], values: Sequence[int]) -> None:
        self._queued_writes += zip(words, values, strict=True)

    def apply_writes(self) -> None:
        for word, value in self._queued_writes:
            self.soft_plc.set_word(word, value)
        self._queued_writes.clear()

    def _start_scan(self) -> None:
        self.apply_writes()
        plc = self.soft_plc.plc
        self._visible_memory = list(plc.memory)
        self._remaining_changes = deque(record_scan(plc, _ASYNC_SCAN_MS))
        self._memory_after_scan = list(plc.memory)

    def _replay_changes(self) -> None:
        """Replay at least one change, and on average more than half of those that remain."""
        remaining_count = len(self._remaining_changes)
        change_count = self._random.randint(1, 1 + remaining_count * 3 // 2)
        for _ in range(min(change_count, remaining_count)):
            cell, value = self._remaining_changes.popleft()
            self._visible_memory[cell] = value

    def _read_visible_words(self, words: Sequence[MappedWord]) -> list[int]:
        plc = self.soft_plc.plc
        memory, plc.memory = plc.memory, self._visible_memory
        try:
            return super().read_words(words)
        finally:
            plc.memory = memory
