"""The events of a run, and their description for the user."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from patterncc.abi.register_map import Command

MAX_SCAN_MS = 499  # the program counts seconds only if every scan is shorter than half of one
IDLE_SCAN_MS = 250
_MAX_DESCRIBED_EVENTS = 24


@dataclass(frozen=True, slots=True)
class SetInputEvent:
    """Set a port of the manifest, or foreign memory by its address or variable name."""

    name: str
    value: int


@dataclass(frozen=True, slots=True)
class WriteFieldEvent:
    field: str
    values: tuple[int, ...]
    description: str = ""


@dataclass(frozen=True, slots=True)
class ScanEvent:
    ms: int


@dataclass(frozen=True, slots=True)
class IdleEvent:
    """Scan every `IDLE_SCAN_MS` with steady inputs for `ms`."""

    ms: int


@dataclass(frozen=True, slots=True)
class PowerCutEvent:
    phase: int  # of the clock flags, in milliseconds
    lost_variable: str = ""  # a retained variable that the runtime fails to keep


@dataclass(frozen=True, slots=True)
class PowerUpEvent:
    """Start as a new PLC does, or one that has lost its memory. Every run begins with it."""

    phase: int


# This is not a `type` alias, because it is passed to isinstance.
RunEvent = SetInputEvent | WriteFieldEvent | ScanEvent | IdleEvent | PowerCutEvent | PowerUpEvent


def describe_run(events: Sequence[RunEvent], port_labels: Mapping[str, str]) -> list[str]:
    """Return a line for each event other than a scan, with the running time at which it comes."""
    lines = list(_describe_events(events, port_labels))
    if len(lines) > _MAX_DESCRIBED_EVENTS:
        half = _MAX_DESCRIBED_EVENTS // 2
        lines[half:-half] = [f"... {len(lines) - 2 * half} more events ..."]
    return lines


def _describe_events(events: Sequence[RunEvent], port_labels: Mapping[str, str]) -> Iterator[str]:
    time_ms = last_scan_ms = 0
    for event in events:
        if isinstance(event, ScanEvent | IdleEvent):
            time_ms += event.ms
            last_scan_ms = event.ms if isinstance(event, ScanEvent) else IDLE_SCAN_MS
        else:
            yield f"at {time_ms / 1000:.3f} s: {_describe_event(event, port_labels)}"
    yield f"at {(time_ms - last_scan_ms) / 1000:.3f} s: the scan that differs"


def _describe_event(
    event: SetInputEvent | WriteFieldEvent | PowerCutEvent | PowerUpEvent,
    port_labels: Mapping[str, str],
) -> str:
    match event:
        case SetInputEvent(name, value):
            return f"{port_labels.get(name, name)} becomes {value}"
        case WriteFieldEvent("command", (bits,)):
            return f"Modbus command {str(Command(bits).name).replace('|', ' and ')}"
        case WriteFieldEvent(field, values, description):
            return description or f"Modbus writes {', '.join(map(str, values))} to {field}"
        case PowerCutEvent(_, lost_variable):
            return f"a power cut that clears {lost_variable}" if lost_variable else "a power cut"
        case PowerUpEvent():
            return "power-up with clear memory"
