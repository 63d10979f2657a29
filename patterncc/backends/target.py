"""The interface between the compiler driver and a back end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from patterncc.abi.manifest import DetectorEntry, LatencyEntry
from patterncc.abi.register_map import RegisterMap
from patterncc.abi.targets import TargetSpec
from patterncc.backends.link_limits import LinkLimits
from patterncc.ir.plant import Plant
from patterncc.lowering.costs import CostModel
from patterncc.lowering.lowered_program import LoweredProgram


@dataclass(frozen=True)
class TargetCode:
    """The output of a back end: its files, and the location of each part of the program."""

    files: Mapping[str, str]  # text by file name
    program_file_names: tuple[str, ...]  # the files that hold the program itself
    field_addresses: Mapping[str, str]  # by the name of a field of the register map
    port_addresses: Mapping[str, str]  # by the key of a signal in the plant file
    rule_locations: Mapping[int, list[str]]  # step or line numbers, by rule number
    # The address or identifier of every variable of the main program, by its name in lowering.
    symbols: Mapping[str, str]
    step_count: int | None = None  # None if the target has no instruction listing
    budget_lines: tuple[str, ...] = ()  # a line for each resource that the program takes
    notes: tuple[str, ...] = ()  # what the engineer must know before using the program
    # The optional entries of the manifest.
    detector: DetectorEntry | None = None
    originals: Mapping[str, str] = frozendict()
    latency: LatencyEntry | None = None


@dataclass(frozen=True)
class StepModel:
    """Measures an instruction listing without emitting it, so that mining can limit its length."""

    get_max_steps: Callable[[Plant], int]
    count_steps: Callable[[LoweredProgram], int]  # whether or not the program fits the PLC


@dataclass(frozen=True)
class Target:
    """A back end for one family of PLCs."""

    spec: TargetSpec
    count_retained_words: Callable[[Plant], int]
    emit_program: Callable[[LoweredProgram], TargetCode]
    # Returns the zero-based holding register of each field that Modbus serves.
    get_register_addresses: Callable[[RegisterMap], Mapping[str, int]]
    cost_model: CostModel
    link_limits: LinkLimits = LinkLimits()
    step_model: StepModel | None = None  # None if the target has no instruction listing

    @property
    def name(self) -> str:
        return self.spec.name
