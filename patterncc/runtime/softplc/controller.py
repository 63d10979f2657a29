"""Runs a compiled program on the simulator, and drives its inputs with a sequence of cycles."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from patterncc.abi.register_map import Command, RegisterMap, Status
from patterncc.abi.table_encoding import to_signed_word
from patterncc.backends.registry import find_target
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.ir.alarms import DRAIN_BLOCKED
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import SECONDS_PER_DAY
from patterncc.runtime.softplc.address_map import MappedWord, build_address_map
from patterncc.simulator.build_directory import BuildArtifacts, find_targets, read_artifacts
from patterncc.support.diagnostics import CheckError, ErrorCode
from patterncc.support.files import PathLike
from patterncc.verify.plc import Plc

type CycleSamples = Sequence[Sequence[int]]  # the counts of one cycle, by sample, then by sensor

CYCLE_GAP_MS = 30_000  # between cycles that no recipe starts
_IDLE_SCAN_MS = 250
_MAX_CYCLE_SCAN_MS = 50
_BUSY_FLAGS = Status.RUNNING | Status.EVALUATING


def _read_build(
    build_directory: PathLike, target_name: str | None = None
) -> tuple[BuildArtifacts, Plant]:
    """Read the files of `target_name`, or else of the plant's target, or else the listing."""
    built_targets = find_targets(build_directory)[::-1]
    name = find_target(target_name).name if target_name else built_targets[0]
    artifacts = read_artifacts(build_directory, name)
    source_name = f"the plant in {artifacts.manifest_path}"
    plant = parse_plant(artifacts.manifest.plant, source_name, is_stored=True)
    if target_name is None and plant.target in built_targets[1:]:
        return _read_build(build_directory, plant.target)
    return artifacts, plant


class SoftPlc:
    """Implements `RegisterAccess`. Its clock advances only when a method is called."""

    def __init__(self, plc: Plc, plant: Plant) -> None:
        self.plc = plc
        self.plant = plant
        self.cycle_source: Iterator[CycleSamples] = iter(())
        self._cycle: CycleSamples | None = None  # the current cycle, or else the next
        self._is_cycle_started = False
        self._cycle_end_ms = 0  # of the last cycle
        self._cycle_scan_ms = min(_MAX_CYCLE_SCAN_MS, int(plant.period * 1000) // 4)
        plc.set_readings(sensor.midpoint_count for sensor in plant.sensors)
        plc.scan()
        manifest = plc.manifest
        target = find_target(manifest.target)
        self.register_map = RegisterMap(
            plant=plant,
            classes=tuple(manifest.classes),
            rule_slots=tuple(alarm.name for alarm in manifest.alarms if alarm.kind == "rule"),
            table_mode=manifest.table,
            preset_words=plc.read("preset_words"),
            retained_words=target.count_retained_words(plant),
            has_drain_alarm=any(
                alarm.kind == "system" and alarm.name == DRAIN_BLOCKED.name
                for alarm in manifest.alarms
            ),
        )
        self.field_addresses = target.get_register_addresses(self.register_map)
        self.address_map = build_address_map(plc, self.field_addresses)

    @classmethod
    def from_build_directory(
        cls, build_directory: PathLike, target_name: str | None = None
    ) -> SoftPlc:
        artifacts, plant = _read_build(build_directory, target_name)
        return cls(Plc(artifacts, artifacts.lift_program(plant).program), plant)

    def initialize_state(self, begin_crop: bool, settings: Sequence[int] | None = None) -> None:
        """Load `settings`, begin a crop if `begin_crop`, and reset the alarms of a first start."""
        self.plc.load_settings(settings)
        self.plc.finish_draining()
        if begin_crop:
            self.plc.send_command(Command.BEGIN)
        self.plc.send_command(Command.ACKNOWLEDGE)
        self.plc.send_command(Command.RESET)
        self._cycle_end_ms = self.plc.time_ms

    def read_words(self, address: int, count: int) -> list[int]:
        self.plc.scan()
        return [
            to_signed_word(self.get_word(self.address_map[register]))
            for register in range(address, address + count)
        ]

    def write_words(self, address: int, words: Sequence[int], repeatable: bool = True) -> None:
        for register, value in enumerate(words, address):
            self.set_word(self.address_map[register], value)

    def get_register(self, address: int) -> int:
        """Return the unsigned word at `address`, without running a scan."""
        return self.get_word(self.address_map[address])

    def get_word(self, word: MappedWord) -> int:
        return self.plc.read_cells(word.cells) >> word.shift & 0xFFFF

    def set_word(self, word: MappedWord, value: int) -> None:
        """Write `value` to `word`. After a write to an input, no more cycles are played."""
        other_bits = self.plc.read_cells(word.cells) & ~(0xFFFF << word.shift)
        self.plc.write_cells(word.cells, other_bits | (value & 0xFFFF) << word.shift)
        if not self._input_cells.isdisjoint(word.cells):
            self.cycle_source = iter(())
            self._cycle = None

    @cached_property
    def _input_cells(self) -> set[int]:
        ports = self.plc.ports
        return {ports[name][0] for name in ports if name.startswith(("sensor.", "plc.start"))}

    def advance_time(self, max_ms: int) -> bool:
        """Advance by up to `max_ms`, and return whether a played cycle has just ended."""
        plc = self.plc
        status = plc.status
        is_busy = bool(status & _BUSY_FLAGS)
        has_ended = self._is_cycle_started and not is_busy
        if has_ended:
            self._cycle = None
            self._cycle_end_ms = plc.time_ms
            self._set_start_input(0)
        self._cycle = self._cycle or next(self.cycle_source, None)
        self._is_cycle_started = (
            is_busy and self._cycle is not None and Status.BENCH_CYCLE not in status
        )
        if self._cycle and Status.BENCH not in status:
            sample_index = plc.read("sample") if is_busy else 0
            plc.set_readings(self._cycle[min(sample_index, len(self._cycle) - 1)])
            if not is_busy:
                is_due = plc.time_ms - self._cycle_end_ms >= CYCLE_GAP_MS
                self._set_start_input(is_due and not self._is_start_active())
        if not is_busy and (idle_ms := min(max_ms, self._get_idle_ms())) > CYCLE_GAP_MS:
            plc.run(idle_ms, _IDLE_SCAN_MS)
        else:
            # Scans are short whenever a cycle may begin, so that its samples are timed accurately.
            scan_ms = self._cycle_scan_ms if is_busy or self._is_start_active() else _IDLE_SCAN_MS
            plc.scan(min(max_ms, scan_ms))
        return has_ended

    def run_cycle(self, samples: CycleSamples) -> None:
        """Finish the current cycle, and run until the next one has been played with `samples`."""
        plc = self.plc
        while plc.status & _BUSY_FLAGS:
            self.advance_time(self._cycle_scan_ms)
        self.advance_time(self._cycle_scan_ms)
        self._cycle = samples
        has_start_input = "plc.start" in plc.ports
        deadline_ms = plc.time_ms + 2 * CYCLE_GAP_MS
        while not self.advance_time(1000 * SECONDS_PER_DAY):
            status = plc.status
            is_growing = status & (Status.GROWING | Status.STOPPED) == Status.GROWING
            may_start = plc.time_ms < deadline_ms if has_start_input else is_growing
            if not (status & _BUSY_FLAGS or self._is_cycle_started or may_start):
                raise CheckError(
                    "the soft PLC starts no cycle",
                    "Begin a crop if it has a recipe, and reset its alarms.",
                    code=ErrorCode.PLC_STATE,
                )

    def _get_idle_ms(self) -> int:
        """Return a time for which the recipe certainly starts no round, so it can be skipped."""
        plc = self.plc
        if "plc.start" in plc.ports or any(plc.read_array("steps")):
            return 0
        next_round_age = min((age for age in plc.read_array("next_rounds") if age), default=0)
        return 1000 * (next_round_age - plc.read("age") - 2)

    def _is_start_active(self) -> bool:
        if "plc.start" in self.plc.ports:
            return bool(self.plc.read_port("plc.start"))
        return any(self.plc.read_array("steps"))

    def _set_start_input(self, level: int) -> None:
        if "plc.start" in self.plc.ports:
            self.plc.set_input("plc.start", level)
