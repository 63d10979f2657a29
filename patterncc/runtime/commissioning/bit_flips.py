"""Searches the reference PLC for work bits that can be inverted without changing any output."""

from collections.abc import Iterator
from itertools import count, takewhile

from patterncc.abi.register_map import Status
from patterncc.runtime.commissioning.memory_comparison import MemoryComparator, get_field_registers
from patterncc.runtime.softplc.address_map import REGISTER_BITS
from patterncc.runtime.softplc.controller import SoftPlc

type RegisterWrites = dict[int, list[int]]  # words by their first address

_SCAN_COUNT = 3
_INPUT_PORT_PREFIXES = ("sensor.", "plc.start", "plc.begin", "alarms.acknowledge", "alarms.reset")


def simulate_writes(reference_plc: SoftPlc, writes: RegisterWrites) -> list[int] | None:
    """Return the memory after `writes`, or None if an output or the status changes.

    The memory of `reference_plc` is restored afterwards.
    """
    plc = reference_plc.plc
    initial_memory = list(plc.memory)
    output_cells = [
        cells[0] for name, cells in plc.ports.items() if not name.startswith(_INPUT_PORT_PREFIXES)
    ]
    initial_status = plc.status | Status.HEARTBEAT
    try:
        for address, words in writes.items():
            reference_plc.write_words(address, words)
        for _ in range(_SCAN_COUNT):
            plc.scan(0)
            has_changed = any(plc.memory[cell] != initial_memory[cell] for cell in output_cells)
            if has_changed or plc.status | Status.HEARTBEAT != initial_status:
                return None
        return list(plc.memory)
    finally:
        plc.memory[:] = initial_memory


def find_work_bit_registers(comparator: MemoryComparator) -> list[int]:
    """Return the addresses of the work bits, except the last word: other code may share that."""
    reference_plc = comparator.reference_plc
    field_registers = get_field_registers(reference_plc, reference_plc.register_map.fields)
    port_cells = {cells[0] for cells in reference_plc.plc.ports.values()}

    def is_work_word(address: int) -> bool:
        if address not in comparator.comparison_masks:
            return False
        return port_cells.isdisjoint(reference_plc.address_map[address].cells)

    addresses = list(takewhile(is_work_word, count(reference_plc.field_addresses["status"])))
    return [address for address in addresses[:-1] if address not in field_registers]


def iterate_single_bit_flips(comparator: MemoryComparator) -> Iterator[RegisterWrites]:
    """Yield a write that inverts one work bit, for each bit that `comparator` compares."""
    for address in find_work_bit_registers(comparator):
        word = comparator.reference_plc.get_register(address)
        for bit in range(REGISTER_BITS):
            if comparator.comparison_masks[address] >> bit & 1:
                yield {address: [word ^ 1 << bit]}


def find_transient_bit_flips(comparator: MemoryComparator) -> RegisterWrites:
    """Greedily collect bit flips that a correct program overwrites with no other effect."""
    reference_plc = comparator.reference_plc
    expected_memory = simulate_writes(reference_plc, {})
    flips: RegisterWrites = {}
    for flip in iterate_single_bit_flips(comparator):
        ((address, (flipped_word,)),) = flip.items()
        original_word = reference_plc.get_register(address)
        (combined_word,) = flips.get(address, [original_word])
        candidate_flips = flips | {address: [combined_word ^ flipped_word ^ original_word]}
        if simulate_writes(reference_plc, candidate_flips) == expected_memory:
            flips = candidate_flips
    return flips
