"""The sequencer's state between two scans, and where a lifted program keeps it.

Addresses come from the compiler's symbol table. They need no trust: the claims are about the
plant's outputs, so with a wrong address the induction fails.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from patterncc.abi.register_map import VALID_MARKER, Command, count_stage_words
from patterncc.ir.alarms import Alarm
from patterncc.ir.recipe import MAX_DAYS, MAX_SECONDS, SECONDS_PER_DAY, Loop
from patterncc.ir.time_limits import get_time_ranges
from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import IntegerRange
from patterncc.verify.context import VerificationContext
from patterncc.verify.plc import Plc
from patterncc.verify.sequencer.machine import AbstractMachine
from patterncc.verify.symbolic import word_arithmetic
from patterncc.verify.symbolic.terms import SymbolicInt, is_equal, make_or, to_boolean

_HEALTHY_BITS = ("healthy", "alarms.healthy")
STAGE_END = ""  # the key of a stage's end among its presets; no step, loop or output has this name


class PresetCells(NamedTuple):
    cells: range  # two words, or one for a setpoint
    limits: IntegerRange


@dataclass(frozen=True)
class LoopState:
    step_number: SymbolicInt  # from 1; 0 at rest
    step_end: SymbolicInt  # the crop age at which the step ends
    next_round: SymbolicInt  # the crop age at which the loop repeats
    times: Mapping[str, SymbolicInt]  # the presets of the current round, by step or loop name
    is_recovering: SymbolicInt  # the drain step runs because of a power cut, a stop or memory loss
    recovery_seconds: SymbolicInt


@dataclass(frozen=True)
class SequencerState:
    """The state between two scans. A boolean is 0, 1 or a term."""

    age: SymbolicInt
    is_age_known: SymbolicInt
    heartbeat: SymbolicInt  # the PLC's square wave, with a period of 1 s
    has_ticked: SymbolicInt  # the heartbeat rose in the last scan
    is_healthy_signal_on: SymbolicInt  # by the status bit or the contact
    is_loaded: SymbolicInt
    is_active: SymbolicInt
    is_draining: SymbolicInt  # the status bit
    is_stopped: SymbolicInt
    is_on_bench: SymbolicInt
    has_restarted: SymbolicInt  # the last scan began or resumed a crop
    is_restart_requested: SymbolicInt  # the begin or resume command, or the begin input, is on
    new_age: SymbolicInt  # for a resume command
    loops: Mapping[Loop, LoopState]
    stage_times: list[dict[str, SymbolicInt]]  # the live presets, with STAGE_END
    stage_setpoints: list[dict[str, SymbolicInt]]
    outputs: Mapping[str, SymbolicInt]  # by name: those that the program writes or reads
    latched_alarms: Mapping[Alarm, SymbolicInt]
    boosts: Mapping[Alarm, SymbolicInt]

    @property
    def is_any_recovering(self) -> SymbolicInt:
        return make_or(*(loop.is_recovering for loop in self.loops.values()))


class StateMap:
    """The cells of the sequencer's state in the lifted program of `plc`."""

    def __init__(self, context: VerificationContext, plc: Plc, symbols: Mapping[str, str]) -> None:
        assert context.recipe is not None
        self.plant = context.plant
        self.recipe = context.recipe
        self.alarms = context.alarms
        self.plc = plc
        self._symbols = symbols
        self._time_ranges = get_time_ranges(self.plant, self.recipe)
        ports = (
            (output.name, plc.ports.get(f"output.{index}"))
            for index, output in enumerate(self.plant.outputs)
        )
        self.output_cells = {name: cells[0] for name, cells in ports if cells}
        self.stage_times: list[dict[str, PresetCells]] = []
        self.stage_setpoints: list[dict[str, PresetCells]] = []
        self._locate_presets()

    def get_time_limits(self, loop: Loop, name: str) -> IntegerRange:
        """Return the range of the preset `name`. A period and a drain last at least 1 s."""
        low, high = self._time_ranges.get(name, (0, MAX_SECONDS))
        return IntegerRange(max(low, int(name in (loop.name, loop.drain))), min(high, MAX_SECONDS))

    def get_word_cells(self, variable: str, index: int = 0) -> range:
        first_cell = self.plc.program.locate_cells(self._symbols[variable]).start + index
        return range(first_cell, first_cell + 1)

    def get_long_cells(self, variable: str, index: int = 0) -> range:
        """Return one 32-bit cell, or two words with the low one first."""
        first_cell = self.get_word_cells(variable).start
        width = 1 if self.plc.program.get_variable(first_cell).value_range == machine_ir.DINT else 2
        return range(first_cell + width * index, first_cell + width * (index + 1))

    def get_round_cells(self, loop: Loop) -> dict[str, range]:
        """Return the cells of the presets that `loop` keeps for its current round."""
        names = [loop.name, *(step.name for step in loop.steps)]
        variable = f"times of {loop.name}"
        return {name: self.get_long_cells(variable, index) for index, name in enumerate(names)}

    def list_persistent_cells(self) -> list[int]:
        """Return the cells of the state that must survive a power cut."""
        ranges = [self.get_long_cells("age"), self.get_word_cells("age_mark")]
        for index in range(len(self.recipe.loops)):
            ranges.append(self.get_word_cells("steps", index))
            ranges += [self.get_long_cells(name, index) for name in ("step_ends", "next_rounds")]
        return [cell for cells in ranges for cell in cells] + self.plc.get_internal_cells("latched")

    def list_presets(self) -> Iterator[PresetCells]:
        for presets in (*self.stage_times, *self.stage_setpoints):
            yield from presets.values()

    def read_state(self, machine: AbstractMachine) -> SequencerState:
        def read_presets(stages: list[dict[str, PresetCells]]) -> list[dict[str, SymbolicInt]]:
            return [
                {name: read_cells(machine, preset.cells) for name, preset in presets.items()}
                for presets in stages
            ]

        memory = machine.memory
        return SequencerState(
            age=read_cells(machine, self.get_long_cells("age")),
            is_age_known=is_equal(
                read_cells(machine, self.get_word_cells("age_mark")), VALID_MARKER
            ),
            heartbeat=self._read_bit(machine, "heartbeat"),
            is_healthy_signal_on=make_or(
                *(self._read_bit(machine, name) for name in _HEALTHY_BITS)
            ),
            new_age=read_cells(machine, self.get_long_cells("new_age")),
            has_ticked=self._read_bit(machine, "second"),
            is_loaded=self._read_bit(machine, "loaded"),
            is_active=self._read_bit(machine, "recipe active"),
            is_draining=self._read_bit(machine, "draining"),
            is_stopped=self._read_bit(machine, "stopped"),
            is_on_bench=self._read_bit(machine, "bench"),
            has_restarted=make_or(*(self._read_bit(machine, name) for name in ("begin", "resume"))),
            is_restart_requested=self._read_restart_request(machine),
            loops={loop: self._read_loop(machine, loop) for loop in self.recipe.loops},
            stage_times=read_presets(self.stage_times),
            stage_setpoints=read_presets(self.stage_setpoints),
            outputs={name: memory[cell] for name, cell in self.output_cells.items()},
            latched_alarms={alarm: self._read_latched_bit(machine, alarm) for alarm in self.alarms},
            boosts={
                alarm: self._read_bit(machine, f"boost for {alarm.name}")
                for alarm in self.alarms
                if alarm.fault.boost
            },
        )

    def _read_bit(self, machine: AbstractMachine, variable: str) -> SymbolicInt:
        """Read the bit `variable`. A bit that nothing sets is not in the program, and reads 0."""
        if variable not in self._symbols:
            return 0
        return to_boolean(read_cells(machine, self.get_word_cells(variable)))

    def _read_latched_bit(self, machine: AbstractMachine, alarm: Alarm) -> SymbolicInt:
        word = read_cells(machine, self.get_word_cells("latched", alarm.word_index))
        return word_arithmetic.extract_bit(word, alarm.mask.bit_length() - 1)

    def _read_restart_request(self, machine: AbstractMachine) -> SymbolicInt:
        memory = machine.memory
        command_cells = self.plc.get_field_elements("command")[0]
        requests = []
        for command in (Command.BEGIN, Command.RESUME):
            position = command.bit_length() - 1
            if len(command_cells) == 1:
                requests.append(word_arithmetic.extract_bit(memory[command_cells[0]], position))
            else:
                requests.append(memory[command_cells[position]])
        requests += [memory[cell] for cell in self.plc.ports.get("plc.begin", ())]
        return make_or(*requests)

    def _read_loop(self, machine: AbstractMachine, loop: Loop) -> LoopState:
        index = self.recipe.loops.index(loop)
        round_cells = self.get_round_cells(loop)
        recovery_seconds: SymbolicInt = 0
        if loop.drain:
            recovery_seconds = read_cells(machine, self.get_long_cells(f"drained {loop.name}"))
        return LoopState(
            step_number=read_cells(machine, self.get_word_cells("steps", index)),
            step_end=read_cells(machine, self.get_long_cells("step_ends", index)),
            next_round=read_cells(machine, self.get_long_cells("next_rounds", index)),
            times={name: read_cells(machine, cells) for name, cells in round_cells.items()},
            is_recovering=self._read_bit(machine, f"draining {loop.name}"),
            recovery_seconds=recovery_seconds,
        )

    def _locate_presets(self) -> None:
        """Locate the presets at the end of the bank: each stage's end, times and setpoints."""
        recipe = self.recipe
        bank_words = len(self.plc.get_field_elements("live"))
        preset_words = len(recipe.stages) * count_stage_words(recipe)
        cell = self.get_word_cells("live", bank_words - preset_words).start
        time_limits = {STAGE_END: IntegerRange(1, MAX_DAYS * SECONDS_PER_DAY)} | {
            name: self.get_time_limits(loop, name)
            for loop in recipe.loops
            for name in (loop.name, *(step.name for step in loop.steps))
        }
        scales = {output.name: output.scale for output in self.plant.outputs if output.scale}
        for _ in recipe.stages:
            times = {}
            setpoints = {}
            for name, limits in time_limits.items():
                times[name] = PresetCells(range(cell, cell + 2), limits)
                cell += 2
            for name in recipe.setpoints:
                setpoints[name] = PresetCells(
                    range(cell, cell + 1), IntegerRange(*scales[name].counts)
                )
                cell += 1
            self.stage_times.append(times)
            self.stage_setpoints.append(setpoints)


def read_cells(machine: AbstractMachine, cells: range) -> SymbolicInt:
    """Return the value of one cell, or of two words with the low one first."""
    values = machine.memory[cells.start : cells.stop]
    return values[0] if len(values) == 1 else machine.join_long(*values)


def split_value(
    machine: AbstractMachine, cells: range, value: SymbolicInt
) -> dict[int, SymbolicInt]:
    """Return what each of `cells` holds when they hold `value` together."""
    parts = [value] if len(cells) == 1 else machine.split_long(value)
    return dict(zip(cells, parts, strict=True))
