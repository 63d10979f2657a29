"""A snapshot of a running PLC, as text and as JSON."""

from dataclasses import dataclass

from patterncc.abi.register_map import STATUS_NAMES, Status
from patterncc.frontend.config.durations import format_duration

_INCOMPLETE_CYCLE_NAMES = frozenset(
    STATUS_NAMES[flag] for flag in (Status.RUNNING, Status.EVALUATING, Status.BENCH_CYCLE)
)


@dataclass(frozen=True)
class LatchedAlarm:
    code: int
    name: str
    priority: int
    description: str
    is_acknowledged: bool
    is_first: bool  # no other alarm was latched when it was raised
    reason_lines: tuple[str, ...]  # empty if the PLC has overwritten the samples that raised it

    def format_heading(self) -> str:
        attributes = [f"priority {self.priority}"]
        if self.is_first:
            attributes.append("first")
        if self.is_acknowledged:
            attributes.append("acknowledged")
        heading = f"ALARM {self.code}, {self.name} ({', '.join(attributes)})"
        return f"{heading}: {self.description}" if self.description else heading

    def to_dict(self) -> dict[str, object]:
        return {
            "code": self.code,
            "name": self.name,
            "priority": self.priority,
            "description": self.description,
            "acknowledged": self.is_acknowledged,
            "first": self.is_first,
            "reason": self.reason_lines,
        }


@dataclass(frozen=True)
class CandidateVerdict:
    """The verdict of the candidate rules on one completed cycle, and the PLC's verdict."""

    cycle_number: int
    plc_verdict: str
    candidate_verdict: str
    alarm_names: tuple[str, ...]  # of the candidate's ALARM rules that match

    def format_line(self) -> str:
        alarms = (f"ALARM {name}" for name in self.alarm_names)
        outcome = ", ".join([self.candidate_verdict, *alarms])
        return f"candidate on cycle {self.cycle_number}: {outcome} (PLC: {self.plc_verdict})"

    def to_dict(self) -> dict[str, object]:
        return {
            "cycle": self.cycle_number,
            "verdict": self.plc_verdict,
            "candidate": self.candidate_verdict,
            "alarms": self.alarm_names,
        }


@dataclass(frozen=True)
class PlcSnapshot:
    status_flags: tuple[str, ...]  # the names of the status bits that are set
    is_healthy: bool
    settings_version: int | None
    cycle_number: int
    sample_number: int
    readings: dict[str, str]  # by sensor name
    steps: dict[str, str]  # by loop name
    crop_age: int | None  # in seconds; None unless a crop has begun
    verdict: str  # "running" until the PLC has decided
    reason_lines: tuple[str, ...]
    alarms: tuple[LatchedAlarm, ...]  # the most urgent first
    shadow_counts: dict[str, int]
    candidate_result: CandidateVerdict | None = None

    @property
    def has_ended_cycle(self) -> bool:
        """Whether `cycle_number` is a real cycle that has ended."""
        return bool(self.sample_number) and _INCOMPLETE_CYCLE_NAMES.isdisjoint(self.status_flags)

    def text(self) -> str:
        """Return the lines that `patterncc monitor` prints."""
        status_items = list(self.status_flags)
        if self.settings_version:
            status_items.append(f"settings version {self.settings_version}")
        lines = [", ".join(status_items) or "idle"]
        if self.crop_age is not None:
            steps = (f"{loop}: {step}" for loop, step in self.steps.items())
            lines.append(", ".join([f"crop age {format_duration(self.crop_age)}", *steps]))
        if self.readings:
            lines.append(", ".join(f"{name} {value}" for name, value in self.readings.items()))
            is_bench_cycle = STATUS_NAMES[Status.BENCH_CYCLE] in self.status_flags
            cycle = "a test cycle of the bench" if is_bench_cycle else f"cycle {self.cycle_number}"
            lines.append(f"{cycle}, sample {self.sample_number}, verdict: {self.verdict}")
        alarm_reasons = {line for alarm in self.alarms for line in alarm.reason_lines}
        lines += [f"  {line}" for line in self.reason_lines if line not in alarm_reasons]
        for alarm in self.alarms:
            lines.append(alarm.format_heading())
            lines += [f"  {line}" for line in alarm.reason_lines]
        for name, count in self.shadow_counts.items():
            if count:
                lines.append(f"shadow count of {name}: {count}")
        if self.candidate_result:
            lines.append(self.candidate_result.format_line())
        return "\n".join(lines)

    def to_dict(self) -> dict[str, object]:
        return {
            "status": self.status_flags,
            "healthy": self.is_healthy,
            "version": self.settings_version,
            "cycle": self.cycle_number,
            "sample": self.sample_number,
            "readings": self.readings,
            "steps": self.steps,
            "age": self.crop_age,
            "verdict": self.verdict,
            "reason": self.reason_lines,
            "alarms": [alarm.to_dict() for alarm in self.alarms],
            "shadow_counts": self.shadow_counts,
            "trial": self.candidate_result and self.candidate_result.to_dict(),
        }
