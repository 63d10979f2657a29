"""The plant: its sensors, outputs and alarms, and the PLC memory that is reserved for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Literal

from patterncc.support.diagnostics import SourceLocation

INT_MIN, INT_MAX = -(2**15), 2**15 - 1
LONG_MIN, LONG_MAX = -(2**31), 2**31 - 1
NOT_JUDGED_CODE = -1  # other verdict codes: 0 is running or no match, and classes count from 1
DEFAULT_NORMAL_CLASSES = ("normal", "ok", "good", "healthy")


@dataclass(frozen=True)
class Scale:
    """The linear map between readings in `range` and `counts`. Both pairs are increasing."""

    range: tuple[Fraction, Fraction]
    counts: tuple[int, int]

    @cached_property
    def count_size(self) -> Fraction:
        return (self.range[1] - self.range[0]) / (self.counts[1] - self.counts[0])

    @cached_property
    def zero_reading(self) -> Fraction:
        """The reading at 0 counts."""
        return self.to_reading(0)

    def to_reading(self, count: Fraction | int) -> Fraction:
        return self.range[0] + (count - self.counts[0]) * self.count_size

    def to_exact_count(self, reading: Fraction) -> Fraction:
        """Convert `reading` to counts, without rounding."""
        return self.counts[0] + (reading - self.range[0]) / self.count_size

    def to_count(self, reading: Fraction) -> int:
        """Convert `reading` to the nearest count. Halves round up."""
        return math.floor(self.to_exact_count(reading) + Fraction(1, 2))


@dataclass(frozen=True)
class Sensor:
    name: str
    unit: str
    scale: Scale
    valid_counts: tuple[int, int]  # inclusive; any other count is a sensor fault
    address: str
    is_scalar: bool = False  # read at sample 1 only
    nominal_values: tuple[str, ...] = ()  # count 1 is the first of them
    description: str = ""
    tag: str = ""  # its name in SCADA logs, where that differs
    noise: Fraction | None = None  # in `unit`

    @property
    def midpoint_count(self) -> int:
        return sum(self.valid_counts) // 2

    @property
    def detects_wire_break(self) -> bool:
        """Whether an input that is clamped at either end of its scale is a sensor fault."""
        min_count, max_count = self.scale.counts
        return min_count < self.valid_counts[0] and self.valid_counts[1] < max_count


@dataclass(frozen=True)
class Output:
    """A valve, lamp or fan. An output with a `scale` is an analog setpoint."""

    name: str
    address: str
    safe_state: Fraction = Fraction(0)  # its state when nothing may run: 0 or 1, or a reading
    opposes: tuple[str, ...] = ()  # outputs that are never on together with it; symmetric
    scale: Scale | None = None
    unit: str = ""


@dataclass(frozen=True)
class Boost:
    """Turns `output` on for `seconds` after a fault, at most `max_retries` times in a row."""

    output: str
    seconds: int
    max_retries: int


@dataclass(frozen=True)
class Fault:
    """The alarm settings of one class or one ALARM rule."""

    name: str
    description: str = ""
    priority: int = 2  # 1 is the most urgent, 3 the least
    confirm: tuple[int, int] = (1, 1)  # a class alarms on N of the last M judged cycles; M <= 14
    is_shadow: bool = False  # counted, but never latched, and takes no action
    stops_recipe: bool = False  # drain and hold the safe state until the alarm is reset
    boost: Boost | None = None


@dataclass(frozen=True)
class AlarmConfig:
    # The classes that are no fault. None means DEFAULT_NORMAL_CLASSES.
    normal_classes: tuple[str, ...] | None = None
    rule_names: tuple[str, ...] = ()  # pins the order of ALARM rules' names
    is_shadow: bool = False  # every class and ALARM rule is in shadow mode
    not_judged_limit: int = 3  # consecutive cycles without a verdict that raise an alarm
    # Seconds without a cycle that raise an alarm. 0 disables it; None selects the default.
    overdue_timeout: int | None = None
    # Input addresses.
    acknowledge: str | None = None
    reset: str | None = None
    # Output addresses.
    horn: str | None = None
    healthy: str | None = None
    lamps: tuple[str, ...] = ()  # one for each priority, the most urgent first

    @property
    def button_addresses(self) -> dict[str, str | None]:
        """The input of each button, by its key under [alarms]."""
        return {"acknowledge": self.acknowledge, "reset": self.reset}


@dataclass(frozen=True)
class MemoryConfig:
    """The memory that the engineer reserves. Ranges are inclusive; None is the target's default."""

    words: tuple[str, str] | None = None
    retained: tuple[str, str] | None = None
    bits: tuple[str, str] | None = None
    timers: tuple[str, str] | None = None
    labels: tuple[int, int] | None = None
    max_steps: int | None = None  # free program steps
    first_step: int | None = None  # emit a fragment to insert at this step, with no END
    bank_words: int | None = None  # the size of each settings bank of a table program

    @property
    def address_ranges(self) -> dict[str, tuple[str, str] | None]:
        """The first and last address of each device pool, by its key under [memory]."""
        return {
            "words": self.words,
            "retained": self.retained,
            "bits": self.bits,
            "timers": self.timers,
        }


@dataclass(frozen=True)
class ModbusConfig:
    station: int = 1
    framing: Literal["rtu", "ascii"] = "rtu"
    baud: int = 19200
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: int = 1
    base: int | None = None  # where the PLC's project maps its first word, on targets that ask
    max_words: int | None = None  # registers in one frame; None is the framing's limit
    is_shared: bool = False  # a SCADA is master on the same line
    port: str | None = None  # the default for commands that are given no port


@dataclass(frozen=True)
class LogConfig:
    """The settings for segmenting SCADA logs into cycles."""

    start_tag: str | None = None  # the tag whose rising edge begins a cycle
    threshold: Fraction | None = None  # for an analog start tag: the level that it rises through
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_zone: str | None = None
    batch_tag: str | None = None
    max_hold_seconds: int | None = None  # how long a logged value stays valid
    machine: str | None = None  # the machine to select, where the logs or the diary cover several
    default_label: str | None = None  # the label of cycles that the diary omits


@dataclass(frozen=True)
class Plant:
    sample_count: int = 1
    period: Fraction = Fraction(1)  # seconds; a multiple of 0.1
    sensors: tuple[Sensor, ...] = ()
    start: str | None = None  # the input whose rising edge begins a cycle, unless a step does
    verdict: str | None = None  # the address of the verdict word
    classes: tuple[str, ...] = ()  # pins the verdict codes 1, 2, ...
    spare_class_count: int = 0  # the last classes, which can be renamed without recompiling
    target: str | None = None  # the default for commands that need a target
    cpu: str | None = None  # the CPU type, on targets whose device map depends on it
    watchdog_ms: int | None = None  # as set in the PLC's parameters; None is the target's default
    table_mode: bool = False  # always compile a table program
    start_steps: tuple[str, ...] = ("push",)  # recipe steps that begin a cycle
    begin: str | None = None  # the input whose rising edge begins a new crop
    outputs: tuple[Output, ...] = ()
    # The minimum and maximum seconds, by the name of a recipe's step or loop.
    limits: Mapping[str, tuple[int, int]] = frozendict()
    alarms: AlarmConfig = AlarmConfig()
    faults: tuple[Fault, ...] = ()
    memory: MemoryConfig = MemoryConfig()
    modbus: ModbusConfig = ModbusConfig()
    log: LogConfig = LogConfig()
    is_draft: bool = False  # written by `init`, and not yet checked by an engineer
    source_text: str = field(default="", compare=False, repr=False)  # of the plant file
    # The source location of each key, by paths such as "plc.verdict" and "sensor.0.address".
    locations: Mapping[str, SourceLocation] = field(default=frozendict(), compare=False, repr=False)

    @cached_property
    def sensors_by_name(self) -> dict[str, Sensor]:
        return {sensor.name: sensor for sensor in self.sensors}

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """Each sensor's scale, by the sensor's name."""
        return {sensor.name: sensor.scale for sensor in self.sensors}

    @property
    def new_class_hint(self) -> str:
        """The hint for an error about a class that `classes` does not list."""
        if self.spare_class_count:
            return "If it is new, give its name to one of plc.spare_classes that is not yet used."
        return "If it is new, add it at the end of plc.classes."

    def get_location(self, key: str) -> SourceLocation | None:
        """Return the location of `key`, or else of its table, or else of the file (key "")."""
        while key and key not in self.locations:
            key = key.rpartition(".")[0]
        return self.locations.get(key)

    def is_fault(self, label: str) -> bool:
        if self.alarms.normal_classes is None:
            return label.casefold() not in DEFAULT_NORMAL_CLASSES
        return label not in self.alarms.normal_classes
