"""The pydantic schema of a plant file, which validates each key independently of the others."""

import re
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from patterncc.abi.register_map import MAX_BANK_WORDS
from patterncc.abi.targets import TARGET_SPECS
from patterncc.frontend.config.toml_file import TomlTable
from patterncc.frontend.config.toml_types import (
    FormatVersion,
    TomlName,
    TomlNameList,
    TomlNumber,
    TomlPair,
    TomlSeconds,
    create_choice_validator,
    create_integer_validator,
    parse_toml_duration,
    parse_toml_number,
)
from patterncc.ir.formatting import format_number
from patterncc.ir.plant import INT_MAX, INT_MIN, AlarmConfig, Fault, ModbusConfig, Plant
from patterncc.support.diagnostics import ErrorCode, InputError

MAX_SAMPLES = 1000
MAX_SENSORS = 250
MAX_OUTPUTS = 250
MAX_NAMES = 1000  # classes, ALARM rule names, and values of a nominal sensor
MAX_CYCLE_SECONDS = 3000  # in tenths of a second, this fits one 16-bit timer
MAX_CONFIRM_CYCLES = 14
MAX_PROGRAM_STEPS = 10_000_000
WATCHDOG_RANGE_MS = range(10, 6001, 10)  # the range of a K120S


def _parse_address(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(
            "expected an address",
            'Write it in quotes, as in "D4980" or "P0040".',
            code=ErrorCode.INVALID_VALUE,
        )
    return value.strip().upper()


def _parse_address_range(value: object) -> tuple[str, str]:
    bounds = value.split("..") if isinstance(value, str) else []
    if len(bounds) != 2 or not all(bound.strip() for bound in bounds):
        hint = 'Write the first and the last with two dots between them: "D1000..D2999".'
        raise InputError("expected a range of addresses", hint, code=ErrorCode.INVALID_VALUE)
    return _parse_address(bounds[0]), _parse_address(bounds[1])


def _parse_label_range(value: object) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,5})\s*\.\.\s*(\d{1,5})\s*", str(value))
    if not match or int(match[1]) > int(match[2]):
        raise InputError(
            "expected a range of numbers",
            'Write it lowest first, as in "0..9".',
            code=ErrorCode.INVALID_VALUE,
        )
    return int(match[1]), int(match[2])


def _parse_period(value: object) -> Fraction:
    seconds = parse_toml_duration(value)
    if seconds <= 0 or (seconds * 10).denominator != 1:
        hint = "The PLC's timer counts tenths of a second. Use 0.1, 0.2, ..., 1, 1.1 and so on."
        raise InputError(
            f"a sample cannot be taken every {format_number(seconds)} s",
            hint,
            code=ErrorCode.INVALID_VALUE,
        )
    return seconds


def _parse_watchdog(value: object) -> int:
    """Return the duration `value` in milliseconds."""
    seconds = parse_toml_duration(value)
    if seconds * 1000 not in WATCHDOG_RANGE_MS:
        hint = 'Use a multiple of 10 ms from "10 ms" to "6 s", with its unit, as in "200 ms".'
        raise InputError(
            f"a watchdog cannot be set to {format_number(seconds)} s",
            hint,
            code=ErrorCode.INVALID_VALUE,
        )
    return int(seconds * 1000)


def _parse_safe_state(value: object) -> bool | Fraction:
    if not isinstance(value, str):
        return value if isinstance(value, bool) else parse_toml_number(value)
    if value.lower() not in ("on", "off"):
        hint = 'Write "on" or "off", or a number for an analog output.'
        raise InputError(f'"{value}" is not a state', hint, code=ErrorCode.INVALID_VALUE)
    return value.lower() == "on"


def _convert_never_to_zero(value: object) -> object:
    return 0 if str(value).casefold() == "never" else value


type TomlAddress = Annotated[str, PlainValidator(_parse_address)]
type TomlAddressRange = Annotated[tuple[str, str], PlainValidator(_parse_address_range)]
type TomlInt16 = Annotated[int, create_integer_validator(INT_MIN, INT_MAX)]
type BoundedNameList = Annotated[TomlNameList, Field(max_length=MAX_NAMES)]
type _ConfirmCount = Annotated[int, create_integer_validator(1, MAX_CONFIRM_CYCLES)]
type _Framing = Annotated[Literal["rtu", "ascii"], create_choice_validator("rtu", "ascii")]
type _Parity = Annotated[
    Literal["none", "even", "odd"], create_choice_validator("none", "even", "odd")
]
type _DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"], create_choice_validator("dmy", "mdy", "ymd")
]


class CycleSchema(TomlTable):
    samples: Annotated[int, create_integer_validator(1, MAX_SAMPLES)] | None = None
    period: Annotated[Fraction, PlainValidator(_parse_period)] = Plant.period


class ChannelSchema(TomlTable):
    """The keys that a sensor and an output have in common."""

    name: TomlName
    address: TomlAddress
    unit: str = ""
    range: TomlPair[TomlNumber] | None = None
    counts: TomlPair[TomlInt16] | None = None


class SensorSchema(ChannelSchema):
    valid: TomlPair[TomlNumber] | None = None
    once: bool = False
    values: BoundedNameList = []
    description: str = ""
    tag: str = ""
    noise: TomlNumber | None = None


class OutputSchema(ChannelSchema):
    safe: Annotated[bool | Fraction, PlainValidator(_parse_safe_state)] | None = None
    opposes: TomlNameList = []


class PlcSchema(TomlTable):
    start: TomlAddress | None = None
    verdict: TomlAddress | None = None
    classes: BoundedNameList = []
    spare_classes: BoundedNameList = []
    target: Annotated[str, create_choice_validator(*TARGET_SPECS)] | None = None
    cpu: TomlName | None = None
    watchdog: Annotated[int, PlainValidator(_parse_watchdog)] | None = None
    table: bool = False
    start_steps: TomlNameList = list(Plant.start_steps)
    begin: TomlAddress | None = None


class AlarmSchema(TomlTable):
    normal: BoundedNameList | None = None
    rules: BoundedNameList = []
    shadow: bool = False
    not_judged: Annotated[int, create_integer_validator(1, 1000)] = AlarmConfig.not_judged_limit
    overdue: Annotated[TomlSeconds, BeforeValidator(_convert_never_to_zero)] | None = None
    acknowledge: TomlAddress | None = None
    reset: TomlAddress | None = None
    horn: TomlAddress | None = None
    healthy: TomlAddress | None = None
    lamps: Annotated[list[TomlAddress], Field(max_length=3)] = []


class BoostSchema(TomlTable):
    output: TomlName
    time: TomlSeconds
    retries: Annotated[int, create_integer_validator(1, 100)]


class FaultSchema(TomlTable):
    name: TomlName
    description: str = ""
    priority: Annotated[int, create_integer_validator(1, 3)] = Fault.priority
    confirm: TomlPair[_ConfirmCount] = Fault.confirm
    shadow: bool = False
    stop: bool = False
    boost: BoostSchema | None = None


class MemorySchema(TomlTable):
    words: TomlAddressRange | None = None
    retained: TomlAddressRange | None = None
    bits: TomlAddressRange | None = None
    timers: TomlAddressRange | None = None
    labels: Annotated[tuple[int, int], PlainValidator(_parse_label_range)] | None = None
    steps: Annotated[int, create_integer_validator(1, MAX_PROGRAM_STEPS)] | None = None
    first_step: Annotated[int, create_integer_validator(0, MAX_PROGRAM_STEPS)] | None = None
    bank: Annotated[int, create_integer_validator(1, MAX_BANK_WORDS)] | None = None


class ModbusSchema(TomlTable):
    port: TomlName | None = None
    station: Annotated[int, create_integer_validator(0, 255)] = ModbusConfig.station
    framing: _Framing = ModbusConfig.framing
    baud: Annotated[int, create_integer_validator(300, 921_600)] = ModbusConfig.baud
    parity: _Parity = ModbusConfig.parity
    stop_bits: Annotated[int, create_integer_validator(1, 2)] = ModbusConfig.stop_bits
    base: Annotated[int, create_integer_validator(0, 65535)] | None = None
    max_words: Annotated[int, create_integer_validator(4, 125)] | None = None
    shared: bool = False


class LogSchema(TomlTable):
    start: TomlName | None = None
    threshold: TomlNumber | None = None
    date_order: _DateOrder | None = None
    time_zone: TomlName | None = None
    batch: TomlName | None = None
    hold: TomlSeconds | None = None
    machine: TomlName | None = None
    otherwise: TomlName | None = None


class PlantSchema(TomlTable):
    format: FormatVersion = 1
    guessed: bool = False
    cycle: CycleSchema = Field(default_factory=CycleSchema.model_construct)
    sensor: Annotated[list[SensorSchema], Field(max_length=MAX_SENSORS)] = []
    plc: PlcSchema = Field(default_factory=PlcSchema.model_construct)
    output: Annotated[list[OutputSchema], Field(max_length=MAX_OUTPUTS)] = []
    limits: dict[str, TomlPair[TomlSeconds]] = {}
    alarms: AlarmSchema = Field(default_factory=AlarmSchema.model_construct)
    fault: Annotated[list[FaultSchema], Field(max_length=2 * MAX_NAMES)] = []
    memory: MemorySchema = Field(default_factory=MemorySchema.model_construct)
    modbus: ModbusSchema = Field(default_factory=ModbusSchema.model_construct)
    log: LogSchema = Field(default_factory=LogSchema.model_construct)
