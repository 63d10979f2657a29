"""Executes a lifted program scan by scan, and skips idle time (see `scan_trace`)."""

import math
from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter, sub
from typing import NamedTuple
from weakref import WeakKeyDictionary

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine, IntegerRange, MachineProgram
from patterncc.simulator.scan_trace import ScanTrace, count_skippable_periods
from patterncc.simulator.translation import PythonTranslation, ScanCallbacks, ScanFunction
from patterncc.support.diagnostics import CheckError, ErrorCode

_MIN_PERIODS_TO_SKIP = 5  # a shorter remainder of a run is scanned in full
_MAX_BACKOFF_PERIODS = 8

# The translations of each program, keyed by `is_traced`. Machines with one program share them.
_translation_cache: WeakKeyDictionary[MachineProgram, dict[bool, PythonTranslation]] = (
    WeakKeyDictionary()
)


class WatchedChange(NamedTuple):
    """The new values of the watched cells, and the start time of the scan that set them."""

    time_ms: int
    values: tuple[int, ...]


class Machine:
    """A program and its memory. Times are in milliseconds."""

    def __init__(self, program: MachineProgram) -> None:
        self.program = program
        self.memory = [0] * program.cell_count
        self.time_ms = 0  # total running time; a power cut does not reset it
        self.scan_count = 0  # executed scans, without the skipped ones
        self.traps: dict[CodeLine, str] = {}  # the message of the first trap on each line
        self._indexed_write_cells: set[int] = set()  # cells written through an index so far
        self._trace = ScanTrace()
        self._is_tracing = False
        self._scan_function = self._create_scan_function(is_traced=False)
        self.reset_memory()

    def scan(self, ms: int = 10) -> None:
        """Execute the program once, then advance the time by `ms`."""
        self.memory[machine_ir.ELAPSED.number] = ms
        (self._traced_scan_function if self._is_tracing else self._scan_function)(self.memory)
        self.time_ms += ms
        self.scan_count += 1

    def simulate_power_cut(self, phase: int = 0) -> None:
        """Restart with only the retained cells. Clock flags resume `phase` ms into a period."""
        retained_values = {cell: self.memory[cell] for cell in self.program.retained_cells}
        self._initialize_memory(retained_values, phase)

    def reset_memory(self, phase: int = 0) -> None:
        """Restart as a new PLC, with no retained values. `phase` is as for a power cut."""
        self._initialize_memory({}, phase)

    def raise_first_trap(self) -> None:
        """Raise CheckError for the first overflow, invalid index or unreserved write, if any."""
        for line, message in self.traps.items():
            raise CheckError(
                message,
                "Compare the line with a fresh compile.",
                line.location,
                code=ErrorCode.CHECK_FAILED,
            )

    def run(
        self, ms: int, scan: int = 10, watched_cells: Sequence[int] = (), skip_idle: bool = True
    ) -> list[WatchedChange]:
        """Run for `ms` with constant inputs, and return each change of `watched_cells`.

        Each scan takes `scan` milliseconds. `skip_idle` affects neither the final memory nor the
        returned changes.
        """
        end_ms = self.time_ms + ms
        changes = [WatchedChange(self.time_ms, tuple(self.memory[cell] for cell in watched_cells))]
        base_period = math.lcm(scan, 1000, *self.program.clock_periods.values())
        failure_count = 0
        while skip_idle:
            # A bit may toggle in every base period, so every fourth attempt spans two of them.
            period = base_period * (2 if failure_count % 4 == 3 else 1)
            if end_ms - self.time_ms < _MIN_PERIODS_TO_SKIP * period:
                break
            has_skipped = self._try_skip_periods(
                period, end_ms, scan, watched_cells, changes, is_retry=failure_count > 0
            )
            failure_count = 0 if has_skipped else failure_count + 1
            # A skip ends just before an event, and repeated failures mean that the program is busy.
            backoff_ms = base_period * max(1, min(failure_count, _MAX_BACKOFF_PERIODS))
            self._scan_until(min(end_ms, self.time_ms + backoff_ms), scan, watched_cells, changes)
        self._scan_until(end_ms, scan, watched_cells, changes)
        return changes[1:]

    def _scan_until(
        self, end_ms: int, scan_ms: int, watched_cells: Sequence[int], changes: list[WatchedChange]
    ) -> None:
        read_cell = self.memory.__getitem__
        while self.time_ms < end_ms:
            self.scan(scan_ms)
            if (values := tuple(map(read_cell, watched_cells))) != changes[-1].values:
                changes.append(WatchedChange(self.time_ms - scan_ms, values))

    def _try_skip_periods(
        self,
        period: int,
        end_ms: int,
        scan_ms: int,
        watched_cells: Sequence[int],
        changes: list[WatchedChange],
        is_retry: bool,
    ) -> bool:
        """Run two traced periods. If both add the same deltas to memory, extrapolate them.

        Return whether any period was skipped. Tracing is slow, so with `is_retry` an untraced
        period runs first.
        """
        cells = [*self._direct_write_cells | self._indexed_write_cells]
        read_state = itemgetter(*cells, machine_ir.NOW.number)
        initial_sizes = len(changes), len(self._indexed_write_cells)
        deltas_by_period: list[list[int]] = []
        traces = []
        for is_traced in (False, True, True) if is_retry else (True, True):
            old_state = read_state(self.memory)
            self._is_tracing = is_traced
            self._scan_until(self.time_ms + period, scan_ms, watched_cells, changes)
            self._is_tracing = False
            traces.append(self._trace.pop_entries())
            deltas = list(map(sub, read_state(self.memory), old_state, strict=False))
            deltas_by_period.append(deltas)
            sizes = len(changes), len(self._indexed_write_cells)
            if sizes != initial_sizes or deltas != deltas_by_period[0]:
                return False
        remaining_periods = (end_ms - self.time_ms) // period
        period_count = count_skippable_periods(traces[-2], traces[-1], remaining_periods)
        for cell, delta in zip(cells, deltas_by_period[0], strict=False):
            self.memory[cell] += delta * period_count
        self.time_ms += period * period_count
        return period_count > 0

    @cached_property
    def _direct_write_cells(self) -> set[int]:
        return {cell for cell, _ in machine_ir.iter_written_cells(self.program.body)}

    @cached_property
    def _traced_scan_function(self) -> ScanFunction:
        return self._create_scan_function(is_traced=True)

    def _initialize_memory(self, retained_values: dict[int, int], phase: int) -> None:
        self.memory[:] = [0] * len(self.memory)
        clock_phases = {cell: phase % period for cell, period in self.program.clock_periods.items()}
        values = {**self.program.initial_values, **clock_phases, **retained_values}
        for cell, value in values.items():
            self.memory[cell] = value

    def _create_scan_function(self, is_traced: bool) -> ScanFunction:
        translations = _translation_cache.setdefault(self.program, {})
        if is_traced not in translations:
            translations[is_traced] = PythonTranslation(self.program.body, is_traced)
        trap_sites = translations[is_traced].trap_sites
        writable_cells = self.program.writable_cells
        trace = self._trace

        def record_trap(site: int, message: str = "") -> int:
            line, default_message = trap_sites[site]
            self.traps.setdefault(line, message or default_message)
            return 0

        def wrap_overflow(value: int, low: int, high: int, site: int) -> int:
            record_trap(site, f"overflow: {value} does not fit in {low} to {high}")
            return IntegerRange(low, high).wrap_value(value)

        def reject_index(index: int, size: int, site: int) -> int:
            return record_trap(site, f"the index {index} is outside 0 to {size - 1}")

        def store_element(first_cell: int, size: int, index: int, value: int, site: int) -> None:
            if not 0 <= index < size:
                reject_index(index, size, site)
                return
            cell = first_cell + index
            if writable_cells is not None and cell not in writable_cells:
                address = f"{self.program.get_variable(first_cell).name}{index:04}"
                record_trap(site, f"this writes {address}, which the plant does not reserve")
            self._indexed_write_cells.add(cell)
            self.memory[cell] = value

        def compute_quotient(dividend: int, divisor: int, site: int) -> int:
            if not divisor:
                return record_trap(site, "division by zero")
            if is_traced:
                trace.sign_values.append(dividend)
                trace.quotient_operands.append((abs(dividend), abs(divisor)))
            return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)

        def compute_remainder(dividend: int, divisor: int, site: int) -> int:
            quotient = compute_quotient(dividend, divisor, site)
            return dividend - divisor * quotient if divisor else 0

        callbacks = ScanCallbacks(
            record_trap=record_trap,
            wrap_overflow=wrap_overflow,
            reject_index=reject_index,
            store_element=store_element,
            compute_quotient=compute_quotient,
            compute_remainder=compute_remainder,
            trace_sign=trace.sign_values.append,
            trace_exact=trace.exact_values.append,
            trace_quotient=trace.quotient_operands.append,
        )
        return translations[is_traced].bind_callbacks(callbacks)
