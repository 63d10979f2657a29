"""Renders the memory map of an LG/LS program, with a checklist of addresses to cross-reference."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from patterncc.abi.register_map import RegisterMap
from patterncc.backends.lg.allocation import (
    POOL_DEVICES,
    POOL_TITLES,
    AddressAllocator,
    get_word_count,
)
from patterncc.backends.lg.devices import BITS_PER_WORD, LgAddress, PlcModel
from patterncc.backends.text_layout import sanitize_comment
from patterncc.ir.scan_program import Timer, Variable
from patterncc.support.templates import render_template


def render_memory_map(
    register_map: RegisterMap,
    allocator: AddressAllocator,
    header_lines: Sequence[str],
    budget_lines: Sequence[str],
) -> str:
    model = allocator.model
    signals = []
    entries = []
    for variable, address in sorted(allocator.addresses.items(), key=lambda item: item[1]):
        if isinstance(variable, Variable) and variable.area == "port":
            signals.append((model.format_address(address), sanitize_comment(variable.description)))
        else:
            entries.append(_describe_entry(variable, address, allocator))
    checklist = [
        (POOL_TITLES[pool], format_address_ranges(model, pool, numbers))
        for pool, numbers in allocator.used_numbers.items()
        if numbers
    ]
    variables = {
        "header_lines": header_lines,
        "budget_lines": budget_lines,
        "checklist": checklist,
        "signals": signals,
        "samples": list(_list_sample_ranges(register_map, allocator)),
        "classes": [sanitize_comment(label) for label in register_map.classes],
        "entries": entries,
    }
    return render_template("lg/memory.txt.j2", variables)


def format_address_ranges(model: PlcModel, pool: str, numbers: Iterable[int]) -> str:
    """Format `numbers` from `pool` as ranges of consecutive addresses, or as a list of labels."""
    if pool == "labels":
        return ", ".join(f"{model.label_prefix}{number}" for number in sorted(numbers))
    ranges = []
    # Consecutive numbers have the same difference from their index.
    for _, group in groupby(enumerate(sorted(numbers)), key=lambda item: item[1] - item[0]):
        run = [number for _, number in group]
        ranges.append(_format_range(model, LgAddress(POOL_DEVICES[pool], run[0]), len(run)))
    return ", ".join(ranges)


def _format_range(model: PlcModel, first: LgAddress, count: int) -> str:
    if count == 1:
        return model.format_address(first)
    last = LgAddress(first.device, first.number + count - 1)
    return f"{model.format_address(first)}..{model.format_address(last)}"


def _describe_entry(
    variable: Variable | Timer, address: LgAddress, allocator: AddressAllocator
) -> tuple[str, str, str]:
    """Return the address range, the name and the description of `variable`."""
    # Stored memory maps hold "ms ticks" and "(retained)", and `verify` reads them back.
    if isinstance(variable, Timer):
        count = 1
        description = f"{allocator.timer_tick_ms[variable]} ms ticks"
    else:
        count = get_word_count(variable) * (BITS_PER_WORD if variable.area == "flags" else 1)
        description = variable.description + (" (retained)" if variable.area == "retained" else "")
    address_range = _format_range(allocator.model, address, count)
    return address_range, sanitize_comment(variable.name), sanitize_comment(description)


def _list_sample_ranges(
    register_map: RegisterMap, allocator: AddressAllocator
) -> Iterator[tuple[str, str]]:
    """Yield the name of each sensor, and the addresses of its samples."""
    plant = register_map.plant
    for name, offset in register_map.history_offsets.items():
        first = LgAddress("D", allocator.field_addresses["history"].number + offset + 1)
        count = 1 if plant.sensors_by_name[name].is_scalar else plant.sample_count
        yield sanitize_comment(name), _format_range(allocator.model, first, count)
