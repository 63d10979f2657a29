"""Allocates the fields that Modbus serves in the located memory of a runtime, by first fit."""

import re
from itertools import count
from typing import NamedTuple

from patterncc.abi.register_map import RegisterMap
from patterncc.backends.st.addresses import (
    BITS_PER_WORD,
    PLUGIN_ADDRESS_LENGTH,
    parse_address,
    parse_signal_addresses,
)
from patterncc.backends.st.runtimes import REGISTER_COUNT, IecRuntime
from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError

_UNSERVED_FIELDS = ("bank_0", "bank_1", "active_bank")
_OPTIONAL_FIELDS = ("history", "first_history")  # the program works even if Modbus lacks these
# These are allocated last, so that their sizes never move the short fields.
BULK_FIELDS = ("inbox", "live", *_OPTIONAL_FIELDS)


class LocatedAddress(NamedTuple):
    area: str  # %MW, %QW or %MD; in Beremiz, %QW and the channels of a memory area: %QW0.1.0.
    number: int

    def format_address(self, offset: int = 0) -> str:
        return f"{self.area}{self.number + offset}"

    def format_range(self, length: int) -> str:
        return f"{self.format_address()}..{self.format_address(length - 1)}"


class _FreeRange(NamedTuple):
    area: str
    numbers: range


def parse_reserved_range(
    plant: Plant, key: str, area: str, available: range, runtime_title: str
) -> range | None:
    """Return the numbers of `area` that `[memory] key` reserves, which must be in `available`.

    Return None if the key is absent or has another vendor's addresses.
    """
    bounds = plant.memory.words if key == "words" else plant.memory.retained
    if bounds is None or not bounds[0].startswith("%"):
        return None
    matches = (re.fullmatch(area + r"(\d{1,6})", bound, re.ASCII) for bound in bounds)
    numbers = [int(match[1]) for match in matches if match]
    if len(numbers) < 2 or not numbers[0] <= numbers[1] < available.stop:
        raise InputError(
            f"{'..'.join(bounds)} is not a range of {runtime_title}'s {area} words",
            f'Write a range within "{area}0..{area}{available[-1]}", the lower address first.',
            plant.get_location(f"memory.{key}"),
            code=ErrorCode.INVALID_VALUE,
        )
    return range(numbers[0], numbers[1] + 1)


def get_base_register(plant: Plant, runtime: IecRuntime) -> int:
    """Return the holding register of %MW0."""
    return runtime.default_base_register if plant.modbus.base is None else plant.modbus.base


def allocate_fields(register_map: RegisterMap, runtime: IecRuntime) -> dict[str, LocatedAddress]:
    """Return the first word of each field that Modbus serves. The short fields are contiguous."""
    fields = register_map.fields
    free_ranges = _find_free_ranges(register_map.plant, runtime)
    short_fields = [name for name in fields if name not in (*_UNSERVED_FIELDS, *BULK_FIELDS)]
    groups = [short_fields, *([name] for name in BULK_FIELDS if name in fields)]
    addresses = {}
    for group in groups:
        word_count = sum(fields[name].word_count for name in group)
        index = _find_first_fit(free_ranges, word_count)
        if index is None and group[0] in _OPTIONAL_FIELDS:
            continue
        if index is None:
            content = "its state" if group is short_fields else "a bank of settings"
            raise InputError(
                f"{runtime.title} has no {word_count:,} consecutive Modbus registers left "
                f"for {content}",
                "Reserve more with `words` under [memory], or make `bank` smaller.",
                register_map.plant.get_location("memory"),
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        for name in group:
            area, numbers = free_ranges[index]
            addresses[name] = LocatedAddress(area, numbers.start)
            free_ranges[index] = _FreeRange(area, numbers[fields[name].word_count :])
    return addresses


def get_register_addresses(register_map: RegisterMap, runtime: IecRuntime) -> dict[str, int]:
    """Return the zero-based holding register of each field that Modbus serves."""
    base_register = get_base_register(register_map.plant, runtime)
    return {
        name: number + (base_register if area == "%MW" else 0)
        for name, (area, number) in allocate_fields(register_map, runtime).items()
    }


def _find_first_fit(free_ranges: list[_FreeRange], word_count: int) -> int | None:
    for index, free_range in enumerate(free_ranges):
        if len(free_range.numbers) >= word_count:
            return index
    return None


def _find_free_ranges(plant: Plant, runtime: IecRuntime) -> list[_FreeRange]:
    if runtime.has_plugin_addresses:
        return _find_free_plugin_ranges(plant, runtime)
    base_register = get_base_register(plant, runtime)
    signal_words = _find_signal_words(plant)
    reserved = parse_reserved_range(plant, "words", "%MW", runtime.memory_word_range, runtime.title)
    memory_words = reserved or runtime.memory_word_range
    output_words = runtime.spare_output_range
    numbers_by_area = {
        "%MW": range(memory_words.start, min(memory_words.stop, REGISTER_COUNT - base_register)),
        "%QW": range(output_words.start, min(output_words.stop, base_register)),
    }
    free_ranges = []
    for area, numbers in numbers_by_area.items():
        excluded = {word.number for word in signal_words if word.area == area}
        free_ranges += _split_range(area, numbers, excluded)
    return free_ranges


def _find_signal_words(plant: Plant) -> set[LocatedAddress]:
    """Return every word that a signal of `plant` may occupy.

    Depending on the vendor, the first number of a bit address counts bits, bytes or words.
    """
    words = set()
    for address in parse_signal_addresses(plant).values():
        if len(address.numbers) >= PLUGIN_ADDRESS_LENGTH:
            continue
        number = address.numbers[0]
        if address.is_word:
            word_numbers = [number]
        elif len(address.numbers) > 1:
            word_numbers = [number, number // 2]
        else:
            word_numbers = [number // BITS_PER_WORD]
        area = f"{address.prefix[:2]}W"
        words |= {LocatedAddress(area, word_number) for word_number in word_numbers}
    return words


def _split_range(area: str, numbers: range, excluded: set[int]) -> list[_FreeRange]:
    """Return the ranges of `numbers` that lie between the `excluded` ones."""
    gaps = sorted(number for number in excluded if number in numbers)
    starts = [numbers.start, *(gap + 1 for gap in gaps)]
    stops = [*gaps, numbers.stop]
    return [_FreeRange(area, range(start, stop)) for start, stop in zip(starts, stops, strict=True)]


def _find_free_plugin_ranges(plant: Plant, runtime: IecRuntime) -> list[_FreeRange]:
    """Return the free holding registers of one memory area of a Modbus server in Beremiz."""
    addresses = [
        address
        for address in parse_signal_addresses(plant).values()
        if len(address.numbers) >= PLUGIN_ADDRESS_LENGTH
    ]
    if plant.memory.words and plant.memory.words[0].startswith("%"):
        channels, numbers = _parse_plugin_range(plant, plant.memory.words)
    else:
        # A node that has signals may be a Modbus client, so the server gets a node of its own.
        plugin = min((address.numbers[0] for address in addresses), default=0)
        used_nodes = {address.numbers[:2] for address in addresses}
        node = next(node for node in count() if (plugin, node) not in used_nodes)
        channels = (plugin, node, 0)
        numbers = range(get_base_register(plant, runtime), REGISTER_COUNT)
    # The memory areas of a server share one table of holding registers.
    used_registers = {
        address.numbers[-1]
        for address in addresses
        if address.is_word and address.numbers[:2] == channels[:2]
        if address.prefix == "%QW" or address.numbers[:3] == channels
    }
    area = "%QW" + "".join(f"{channel}." for channel in channels)
    return _split_range(area, numbers, used_registers)


def _parse_plugin_range(plant: Plant, bounds: tuple[str, str]) -> tuple[tuple[int, ...], range]:
    """Return the channels of the memory area of `bounds`, and the registers between them."""
    first, last = map(parse_address, bounds)
    if (
        first is None
        or last is None
        or (first.prefix, last.prefix) != ("%QW", "%QW")
        or len(first.numbers) != PLUGIN_ADDRESS_LENGTH
        or first.numbers[:-1] != last.numbers[:-1]
        or not first.numbers[-1] <= last.numbers[-1] < REGISTER_COUNT
    ):
        raise InputError(
            f"{'..'.join(bounds)} is not a range of holding registers in Beremiz",
            'Write it like "%QW0.1.0.0..%QW0.1.0.1999": the channels of the Modbus plugin, of its\n'
            "server and of the memory area, and then the register.",
            plant.get_location("memory.words"),
            code=ErrorCode.INVALID_VALUE,
        )
    return first.numbers[:-1], range(first.numbers[-1], last.numbers[-1] + 1)
