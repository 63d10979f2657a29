"""Checks the IEC addresses of a plant's signals against a runtime."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from patterncc.backends.ports import PlantSignal, list_signals
from patterncc.backends.st.runtimes import IecRuntime
from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError

BITS_PER_WORD = 16
PLUGIN_ADDRESS_LENGTH = 4  # in Beremiz: plugin, node, memory area or request, and register
_ADDRESS = re.compile(r"(%[IQMU][XW])(\d{1,6}(?:\.\d{1,6})*)", re.ASCII)
# The bits for each unit of an address's first number, in each addressing mode. The modes are: all
# numbers count words; only bit addresses count bytes; all numbers count bytes.
_WORD_ADDRESS_STRIDES = (16, 16, 8)
_BIT_ADDRESS_STRIDES = (16, 8, 8)


class IecAddress(NamedTuple):
    prefix: str  # such as %IW
    numbers: tuple[int, ...]

    @property
    def is_word(self) -> bool:
        return self.prefix.endswith("W")


def parse_address(text: str) -> IecAddress | None:
    """Return the bit or word address in `text`, or None if it is not one."""
    match = _ADDRESS.fullmatch(text)
    return IecAddress(match[1], tuple(map(int, match[2].split(".")))) if match else None


def parse_signal_addresses(plant: Plant) -> dict[PlantSignal, IecAddress]:
    """Return the address of each signal of `plant` that has an IEC address."""
    parsed = ((signal, parse_address(signal.address)) for signal in list_signals(plant))
    return {signal: address for signal, address in parsed if address}


def uses_plugin_addresses(plant: Plant) -> bool:
    """Return whether a signal or `memory.words` has an address in the form that Beremiz needs."""
    texts = (*(signal.address for signal in list_signals(plant)), *(plant.memory.words or ()))
    addresses = filter(None, map(parse_address, texts))
    return any(len(address.numbers) >= PLUGIN_ADDRESS_LENGTH for address in addresses)


def locate_signals(plant: Plant, runtime: IecRuntime) -> dict[str, str]:
    """Return the IEC address of each signal by its key. Other vendors' addresses are omitted.

    Raise InputError, naming every address that `runtime` cannot serve.
    """
    errors = [
        error
        for signal in list_signals(plant)
        if (error := _find_address_error(signal, plant, runtime))
    ]
    if errors:
        raise _merge_errors(errors)
    addresses = parse_signal_addresses(plant)
    for first, second in combinations(addresses, 2):
        overlaps = _find_overlaps(first, second, addresses, runtime)
        if addresses[first] == addresses[second] or all(overlaps):
            first_location = plant.get_location(f"{first.key}.address") or first.key
            raise InputError(
                f"{second.address} overlaps {first.address} at {first_location}",
                "Give each signal an address of its own.",
                plant.get_location(f"{second.key}.address"),
                code=ErrorCode.CONFLICT,
            )
    return {signal.key: signal.address for signal in addresses}


def collect_address_warnings(plant: Plant, runtime: IecRuntime) -> Iterator[str]:
    """Yield a warning for addresses whose validity depends on the device or on its plugins."""
    addresses = parse_signal_addresses(plant)
    for first, second in combinations(addresses, 2):
        if any(_find_overlaps(first, second, addresses, runtime)):
            yield (
                f"{first.address} and {second.address} overlap on some devices: check whether "
                "your device's addresses count bytes or words."
            )
    if runtime.has_plugin_addresses:
        short_addresses = [
            signal.address
            for signal, address in addresses.items()
            if len(address.numbers) < PLUGIN_ADDRESS_LENGTH
        ]
        if short_addresses:
            yield (
                f"the Modbus plugin of Beremiz does not define {', '.join(short_addresses)}: "
                "the project links only if another plugin does."
            )


def _find_address_error(
    signal: PlantSignal, plant: Plant, runtime: IecRuntime
) -> InputError | None:
    text = signal.address
    location = plant.get_location(f"{signal.key}.address")
    if parse_address(f"%{text}"):
        return InputError(
            f"{text} lacks its %", f'Write "%{text}".', location, code=ErrorCode.SYNTAX
        )
    if not text.startswith("%"):
        return None
    address = parse_address(text)
    if address is None or address.is_word != signal.is_word or not _is_served(address, runtime):
        kind = "word" if signal.is_word else "bit"
        message = f"{text} is not a {kind} address of {runtime.title}"
        return InputError(message, runtime.address_hint, location, code=ErrorCode.INVALID_VALUE)
    if signal.is_output and address.prefix.startswith("%I"):
        hint = f"The program writes {signal.key}, so give it an address that starts with %Q."
        return InputError(f"{text} is an input", hint, location, code=ErrorCode.INVALID_VALUE)
    return None


def _is_served(address: IecAddress, runtime: IecRuntime) -> bool:
    return any(
        address.prefix in form.prefixes
        and len(address.numbers) == len(form.limits)
        and all(number <= limit for number, limit in zip(address.numbers, form.limits, strict=True))
        for form in runtime.address_forms
    )


def _merge_errors(errors: list[InputError]) -> InputError:
    """Return the earliest of `errors` in the file, with the others listed in its hint."""
    first, *others = sorted(errors, key=lambda error: error.place.line if error.place else 0)
    other_lines = (f"Also {error.place or 'in the plant'}: {error.cause}." for error in others)
    hints = dict.fromkeys(error.remedy for error in (first, *others))
    hint = "\n".join([*other_lines, *hints])
    return InputError(first.cause, hint, first.place, code=first.code)


def _find_overlaps(
    first: PlantSignal,
    second: PlantSignal,
    addresses: dict[PlantSignal, IecAddress],
    runtime: IecRuntime,
) -> list[bool]:
    """Return, for each addressing mode, whether writing one signal changes the other."""
    first_address, second_address = addresses[first], addresses[second]
    is_same_area = first_address.prefix[1] == second_address.prefix[1]
    if not (runtime.has_flat_memory and is_same_area and (first.is_output or second.is_output)):
        return [False]
    modes = zip(_get_bit_offsets(first_address), _get_bit_offsets(second_address), strict=False)
    return [bool(set(bits) & set(other_bits)) for bits, other_bits in modes] or [False]


def _get_bit_offsets(address: IecAddress) -> list[range]:
    """Return the bits that `address` covers in each addressing mode; none if the device decides."""
    match address.numbers:
        case (number,) if address.is_word:
            offsets = (stride * number for stride in _WORD_ADDRESS_STRIDES)
            return [range(offset, offset + BITS_PER_WORD) for offset in offsets]
        case (number, bit) if not address.is_word:
            offsets = (stride * number + bit for stride in _BIT_ADDRESS_STRIDES)
            return [range(offset, offset + 1) for offset in offsets]
    return []
