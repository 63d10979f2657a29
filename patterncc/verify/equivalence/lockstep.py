"""Runs an edited program and the reference build on the concrete simulator, and compares them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from patterncc.simulator.machine_ir import CodeLine, MachineProgram
from patterncc.verify.equivalence.events import (
    IDLE_SCAN_MS,
    IdleEvent,
    PowerCutEvent,
    PowerUpEvent,
    RunEvent,
    ScanEvent,
    SetInputEvent,
    WriteFieldEvent,
)
from patterncc.verify.equivalence.interface import EDITED, REFERENCE, SIDES, PairedInterface
from patterncc.verify.plc import Plc

_WATCHED_FIELDS = ("latched", "steps", "verdict")  # while time is skipped, with every port
_MAX_SHRINK_SCANS = 8_000
_MIN_COARSE_CHUNK = 32  # below this many events, shrinking removes no scans


@dataclass(frozen=True)
class Counterexample:
    """A run from power-up after whose last scan the two programs differ."""

    events: tuple[RunEvent, ...]
    message: str
    trap_line: CodeLine | None = None


class LockstepRunner:
    def __init__(
        self, interface: PairedInterface, programs: Sequence[MachineProgram] | None = None
    ) -> None:
        """`programs` replaces those of `interface` with instrumented ones of the same memory."""
        self.interface = interface
        self.plcs = [
            Plc(interface.artifacts, program) for program in programs or interface.programs
        ]
        self.reference_plc, self.edited_plc = self.plcs
        self.events: list[RunEvent] = []  # of the present run
        self._observed = interface.list_observed_signals()
        self._slices = _merge_slices(signal.cells for signal in self._observed)
        watched = [*interface.ports.values(), *(interface.fields[name] for name in _WATCHED_FIELDS)]
        self._watched = [
            [cell for signal in watched for cell in signal.cells[side]] for side in SIDES
        ]

    def run_events(self, events: Iterable[RunEvent]) -> Counterexample | None:
        """Apply `events` until the programs differ. A trap of the reference build ends the run."""
        self.events = []
        for plc in self.plcs:
            plc.traps.clear()
            for name in self.interface.input_ports:
                plc.set_input(name, 0)
        for event in events:
            self.events.append(event)
            if not self.apply_event(event):
                continue
            if self.reference_plc.traps:
                return None
            if counterexample := self._compare_programs():
                return counterexample
            if isinstance(event, IdleEvent) and self.events[-1] != event:
                # The difference was transient. Replay the run, which now ends at that scan.
                return self.run_events(self.events)
        return None

    def apply_event(self, event: RunEvent) -> bool:
        """Apply `event` to both programs, and return whether they have scanned."""
        match event:
            case ScanEvent(ms):
                self.reference_plc.scan(ms)
                self.edited_plc.scan(ms)
            case IdleEvent(ms):
                self._run_idle_scans(ms)
            case SetInputEvent(name, value):
                self._set_input(name, value)
            case WriteFieldEvent("inbox", words):  # one cell for each word; this is much faster
                for plc, cells in zip(self.plcs, self.interface.fields["inbox"].cells, strict=True):
                    plc.memory[cells.start : cells.start + len(words)] = words
            case WriteFieldEvent(field, values):
                for plc in self.plcs:
                    plc.write_array(field, values)
            case PowerCutEvent(phase, lost_variable):
                for plc in self.plcs:
                    plc.simulate_power_cut(phase)
                    if lost_variable:
                        plc.write_cells(plc.program.locate_cells(lost_variable), 0)
            case PowerUpEvent(phase):
                for plc in self.plcs:
                    plc.reset_memory(phase)
        return isinstance(event, ScanEvent | IdleEvent)

    def shrink_counterexample(self, counterexample: Counterexample) -> Counterexample:
        """Remove events while the run still differs (delta debugging), within a budget of scans."""
        last_scan = self.reference_plc.scan_count + _MAX_SHRINK_SCANS
        for removed_types in ((RunEvent,), (SetInputEvent, WriteFieldEvent, PowerCutEvent)):
            chunk_size = len(counterexample.events) // 2
            while chunk_size and self.reference_plc.scan_count < last_scan:
                stop = len(counterexample.events) - 1
                while stop > 1 and self.reference_plc.scan_count < last_scan:
                    events = counterexample.events
                    start = max(1, stop - chunk_size)
                    retained = [
                        event
                        for event in events[start:stop]
                        if not isinstance(event, removed_types)
                    ]
                    if len(retained) < stop - start:
                        shorter = self.run_events([*events[:start], *retained, *events[stop:]])
                        counterexample = shorter or counterexample
                    stop = min(start, len(counterexample.events) - 1)
                is_coarse_pass = removed_types == (RunEvent,)
                chunk_size = (
                    0 if is_coarse_pass and chunk_size < _MIN_COARSE_CHUNK else chunk_size // 2
                )
        return counterexample

    def _set_input(self, name: str, value: int) -> None:
        for side, plc in enumerate(self.plcs):
            if name in self.interface.ports:
                plc.set_input(name, value)
            elif cells := self.interface.foreign_signals[name].cells[side]:
                plc.write_cells(cells, value)

    def _run_idle_scans(self, ms: int) -> None:
        """If the watched cells change differently, cut the recorded event short at that scan."""
        start_time = self.reference_plc.time_ms
        self.edited_plc.time_ms = start_time
        changes = [
            plc.run(ms, IDLE_SCAN_MS, watch)
            for plc, watch in zip(self.plcs, self._watched, strict=True)
        ]
        for pair in zip_longest(*changes):
            if pair[REFERENCE] != pair[EDITED]:
                first_time = min(change.time_ms for change in pair if change)
                self.events[-1] = IdleEvent(min(ms, first_time - start_time + IDLE_SCAN_MS))
                return

    def _compare_programs(self) -> Counterexample | None:
        for line, message in self.edited_plc.traps.items():
            return Counterexample(
                tuple(self.events), f"{message}; a fresh compile has no such fault", line
            )
        reference_memory = self.reference_plc.memory
        edited_memory = self.edited_plc.memory
        for reference_slice, edited_slice in self._slices:
            if reference_memory[reference_slice] != edited_memory[edited_slice]:
                return Counterexample(tuple(self.events), self._describe_difference())
        return None

    def _describe_difference(self) -> str:
        for name, cells in self._observed:
            field = name.removeprefix('the field "').removesuffix('"')
            expected, actual = (
                plc.read_array(field) if field in plc.fields else [plc.read_cells(cells[side])]
                for side, plc in enumerate(self.plcs)
            )
            for index, (expected_value, value) in enumerate(zip(expected, actual, strict=True)):
                if value != expected_value:
                    description = f"element {index} of {name}" if len(actual) > 1 else name
                    return (
                        f"{description} shows {value}, where a fresh compile shows {expected_value}"
                    )
        raise AssertionError("the observed slices differ, but no observed signal does")


def _merge_slices(pairs: Iterable[tuple[range, range]]) -> list[tuple[slice, slice]]:
    """Join the ranges that adjoin on both sides, so that a scan needs few comparisons."""
    merged: list[tuple[slice, slice]] = []
    for reference, edited in sorted(pairs, key=lambda pair: pair[REFERENCE].start):
        starts = (reference.start, edited.start)
        stops = (reference.stop, edited.stop)
        if merged and tuple(side.stop for side in merged[-1]) == starts:
            previous = merged.pop()
            starts = (previous[REFERENCE].start, previous[EDITED].start)
        merged.append(
            (slice(starts[REFERENCE], stops[REFERENCE]), slice(starts[EDITED], stops[EDITED]))
        )
    return merged
