"""Identifies a running program by its fingerprints, and accesses its registers by field name."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from patterncc.abi.register_map import VALID_MARKER, Command, RegisterMap, Status, plan_register_map
from patterncc.abi.targets import DEFAULT_TARGET
from patterncc.backends.registry import find_target
from patterncc.backends.target import Target
from patterncc.ir.alarms import FLAGS_PER_WORD
from patterncc.ir.plant import INT_MIN, Plant
from patterncc.ir.rules import RuleSet
from patterncc.runtime.modbus.client import RegisterAccess, open_modbus_client
from patterncc.runtime.modbus.timeouts import DEFAULT_TIMEOUTS, LinkTimeouts
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError

FINGERPRINT_FIELDS = ("layout_id", "program_id", "recipe_id", "preset_words")  # consecutive words
MAX_READ_GAP_WORDS = 12  # reading a gap of this size costs less than sending another request
_POLL_INTERVAL = 0.005
_UNDELAYED_POLLS = 4  # a PLC usually responds within these, so they are sent without a pause
_MARKER_REWRITE_POLLS = 16
_TEAR_THRESHOLD = 2**15  # a value whose two words come from different scans is off by about 2**16
_MAX_LONG_READS = 8

type FieldValues = dict[str, list[int]]  # by field name; a 32-bit element is one value


class FingerprintMismatchError(CheckError):
    """The device does not run a program that was compiled for this plant."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message, hint, code=ErrorCode.PROGRAM_MISMATCH)


class HeartbeatTimeoutError(CheckError):
    """The PLC answers, but its program does not run."""

    def __init__(self) -> None:
        super().__init__(
            "the PLC answers, but its heartbeat has stopped: it detects no faults",
            "Switch the PLC to RUN.",
            code=ErrorCode.TIMEOUT,
        )


class CommandTimeoutError(CheckError):
    """A write did not take effect, or the command word was not cleared, within the timeout."""

    def __init__(self) -> None:
        super().__init__(
            "the PLC answers, but its program does not execute commands",
            "Switch it to RUN.",
            code=ErrorCode.TIMEOUT,
        )


@dataclass(frozen=True)
class PlcClient:
    register_access: RegisterAccess
    register_map: RegisterMap
    field_addresses: Mapping[str, int]
    program_id: int
    recipe_id: int
    timeouts: LinkTimeouts = field(default_factory=DEFAULT_TIMEOUTS.get)
    _groups_by_names: dict[tuple[str, ...], list[list[str]]] = field(
        default_factory=dict, init=False
    )
    _last_markers: dict[int, int] = field(default_factory=dict, init=False)  # by address

    def read_values(self, *names: str) -> FieldValues:
        """Read the fields `names`, neighbours in one request. A field with no address is empty."""
        values = self._read_fields(names)
        long_values = {
            name: values[name]
            for name in names
            if name in self.field_addresses and self.register_map.fields[name].is_long
        }
        return values | self._confirm_longs(long_values)

    def read_checked_values(self, *names: str) -> FieldValues:
        """Read the fields `names`, and check that the program has not been replaced."""
        values = self.read_values("layout_id", "program_id", *names)
        if values["layout_id"] == [0]:  # powered up in STOP
            raise HeartbeatTimeoutError()
        expected_fingerprints = [self.register_map.layout_id, self.program_id]
        if values["layout_id"] + values["program_id"] != expected_fingerprints:
            raise FingerprintMismatchError(
                "the PLC's program has changed", "Use the files of the new program."
            )
        return values

    def read_registers(self, name: str, offset: int = 0, count: int | None = None) -> list[int]:
        """Read `count` words of the field `name` from `offset`; by default up to its end."""
        register_field = self.register_map.fields[name]
        if name not in self.field_addresses:
            raise InputError(
                f"this PLC has no Modbus registers left for {register_field.description}",
                "Use fewer samples, or a smaller `bank` under [memory].",
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        if count is None:
            count = register_field.word_count - offset
        return self.register_access.read_words(self.field_addresses[name] + offset, count)

    def write_registers(self, name: str, words: Sequence[int]) -> None:
        self.register_access.write_words(self.field_addresses[name], words)

    def read_status(self) -> Status:
        return decode_status(self.read_values("status"))

    def decode_crop_age(self, values: FieldValues) -> int | None:
        """Return the age in seconds from the fields `age_mark` and `age`, or None with no crop.

        A program without a recipe uses `age_mark` only to detect memory loss.
        """
        return values["age"][0] if self.recipe_id and values["age_mark"] == [VALID_MARKER] else None

    def send_command(self, command: Command) -> Status:
        """Send `command`, wait until a scan has executed it, and return the status after that."""
        is_repeatable = command in Command.COMMIT | Command.BENCH | Command.LEAVE
        if Command.RESUME in command:
            # RESUME reads `new_age`, so its marker goes into the staged checksum instead.
            marker_address = self.field_addresses["inbox"]
        else:
            marker_address = get_marker_register(self.field_addresses)
        command_address = self.field_addresses["command"]
        self.register_access.write_words(command_address, [int(command)], is_repeatable)
        try:
            # Until the write has taken effect, `command` still reads as the 0 of the last scan.
            self._wait_for_marker(marker_address)
            for _ in _poll_until_timeout(self.timeouts.command):
                if self.read_registers("command") == [0]:
                    break
        except CommandTimeoutError:
            self.write_registers("command", [0])
            raise
        return self.read_status()

    def flush_writes(self) -> None:
        """Wait until every earlier write has taken effect. It overwrites `new_age`."""
        self._wait_for_marker(get_marker_register(self.field_addresses))

    def write_new_age(self, age: int) -> None:
        """Write the `age` in seconds for a RESUME command, and wait until it reads back."""
        self.write_registers("new_age", split_longs([age]))
        for _ in _poll_until_timeout(self.timeouts.command):
            if join_longs(self.read_registers("new_age")) == [age]:
                return

    def _wait_for_marker(self, address: int) -> None:
        """Write a new value to `address` and wait for it. A PLC applies writes in order."""
        marker = previous_marker = self._last_markers.get(address, 0)
        while marker == previous_marker:
            marker = random.randrange(INT_MIN, -2)  # random, as another master writes markers too
        self._last_markers[address] = marker
        for poll_index in _poll_until_timeout(self.timeouts.command):
            if poll_index % _MARKER_REWRITE_POLLS == 0:  # a restart or another master may erase it
                self.register_access.write_words(address, [marker])
            if self.register_access.read_words(address, 1) == [marker]:
                return

    def _confirm_longs(self, values: FieldValues) -> FieldValues:
        """Read the 32-bit fields in `values` until two reads agree, so that none is torn."""
        if not values:
            return values
        for _ in range(_MAX_LONG_READS):
            previous_values = values
            values = self._read_fields(tuple(values))
            if all(
                abs(previous - current) < _TEAR_THRESHOLD
                for name in values
                for previous, current in zip(previous_values[name], values[name], strict=True)
            ):
                break
        return values

    def _read_fields(self, names: tuple[str, ...]) -> FieldValues:
        values: FieldValues = {name: [] for name in names}
        if names not in self._groups_by_names:
            self._groups_by_names[names] = list(self._group_fields(names))
        for group in self._groups_by_names[names]:
            start = self.field_addresses[group[0]]
            words = self.register_access.read_words(start, self._get_end_address(group[-1]) - start)
            for name in group:
                offset = self.field_addresses[name] - start
                register_field = self.register_map.fields[name]
                field_words = words[offset : offset + register_field.word_count]
                values[name] = join_longs(field_words) if register_field.is_long else field_words
        return values

    def _get_end_address(self, name: str) -> int:
        return self.field_addresses[name] + self.register_map.fields[name].word_count

    def _group_fields(self, names: Sequence[str]) -> Iterator[list[str]]:
        """Yield `names` in groups for one read each. No group spans a register of other code."""
        group: list[str] = []
        previous_end = -1
        for name in sorted(self.field_addresses, key=self.field_addresses.__getitem__):
            address = self.field_addresses[name]
            if group and (
                address != previous_end
                or address - self._get_end_address(group[-1]) > MAX_READ_GAP_WORDS
            ):
                yield group
                group = []
            if name in names:
                group.append(name)
            previous_end = self._get_end_address(name)
        if group:
            yield group


def get_marker_register(field_addresses: Mapping[str, int]) -> int:
    """Return the high word of `new_age`. A negative value there is an age that RESUME refuses."""
    return field_addresses["new_age"] + 1


def _poll_until_timeout(timeout: float) -> Iterator[int]:
    """Yield the index of each poll, and raise CommandTimeoutError after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    poll_index = 0
    # The minimum poll count keeps a slow serial line or a stalled computer from causing a timeout.
    while poll_index <= _MARKER_REWRITE_POLLS + _UNDELAYED_POLLS or time.monotonic() < deadline:
        yield poll_index
        poll_index += 1
        if poll_index >= _UNDELAYED_POLLS:
            time.sleep(_POLL_INTERVAL)
    raise CommandTimeoutError()


def join_longs(words: Sequence[int]) -> list[int]:
    """Convert pairs of signed `words`, the low word first, to 32-bit values."""
    return [low % 2**16 + (high << 16) for low, high in zip(words[::2], words[1::2], strict=True)]


def split_longs(values: Sequence[int]) -> list[int]:
    """Convert 32-bit `values` to pairs of words, the low word first."""
    return [word for value in values for word in (value & 0xFFFF, value >> 16)]


def decode_alarm_codes(words: Sequence[int]) -> list[int]:
    """Return the code of each bit that is set in `words`, the value of a field like `latched`."""
    bits = range(len(words) * FLAGS_PER_WORD)
    return [bit + 1 for bit in bits if words[bit // FLAGS_PER_WORD] >> bit % FLAGS_PER_WORD & 1]


def decode_status(values: FieldValues) -> Status:
    return Status(values["status"][0] & 0xFFFF)


def get_modbus_target(plant: Plant, name: str | None) -> Target:
    """Return the target `name`, or else the target of `plant`, or else `DEFAULT_TARGET`."""
    return find_target(name or plant.target or DEFAULT_TARGET.name)


@contextmanager
def connect_plc(
    plant: Plant, port: str | None, target_name: str | None = None, rules: RuleSet | None = None
) -> Iterator[PlcClient]:
    """Connect to `port` and identify the program.

    `rules` are needed only for an inline program whose `plant` does not pin their names.
    """
    target = get_modbus_target(plant, target_name)
    with open_modbus_client(port, plant) as modbus_client:
        yield identify_program(modbus_client, plant, target, rules)


def identify_program(
    register_access: RegisterAccess, plant: Plant, target: Target, rules: RuleSet | None
) -> PlcClient:
    """Return a client for the inline or table program that the fingerprints show. Write nothing."""
    fingerprints_by_address: dict[int, list[int]] = {}
    for candidate_map, address in _list_candidate_maps(plant, target, rules):
        if address not in fingerprints_by_address:
            words = register_access.read_words(address, len(FINGERPRINT_FIELDS))
            fingerprints_by_address[address] = words
        layout_id, program_id, recipe_id, preset_words = fingerprints_by_address[address]
        # The drain alarm changes the fingerprint only where it needs one more word of alarm bits.
        # Elsewhere it is assumed: a program that lacks it never sets its bit.
        for has_drain_alarm in (True, False) if recipe_id else (False,):
            register_map = replace(
                candidate_map, preset_words=max(0, preset_words), has_drain_alarm=has_drain_alarm
            )
            has_same_engine = (
                not register_map.table_mode or program_id == register_map.compute_program_id(None)
            )
            if register_map.layout_id == layout_id and has_same_engine:
                addresses = target.get_register_addresses(register_map)
                return PlcClient(register_access, register_map, addresses, program_id, recipe_id)
    if not any(words[0] for words in fingerprints_by_address.values()):
        raise FingerprintMismatchError(
            "the PLC shows no fingerprint, so it runs no program compiled for this plant",
            "Enter the compiled program, switch to RUN, and check the station and [memory].",
        )
    raise FingerprintMismatchError(
        "the PLC runs another program: its fingerprint does not match this plant",
        "Check the station and the target, and use the plant file that was compiled.\n"
        "If the plant has changed, the program must change too: compile it and enter it again.\n"
        "For an inline program, give the rule file that it was compiled from as well.",
    )


def _list_candidate_maps(
    plant: Plant, target: Target, rules: RuleSet | None
) -> Iterator[tuple[RegisterMap, int]]:
    """Yield each register map that fits in memory, and the address of its fingerprints."""
    inline_map = plan_register_map(plant, rules, None, False, target.count_retained_words(plant))
    yield inline_map, target.get_register_addresses(inline_map)["layout_id"]
    with suppress(InputError):
        table_map = replace(inline_map, table_mode=True)
        yield table_map, target.get_register_addresses(table_map)["layout_id"]
