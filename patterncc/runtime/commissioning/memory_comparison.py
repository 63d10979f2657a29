"""Compares the memory of a PLC with that of the reference PLC, under a mask for each register."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from patterncc.abi.register_map import Command, Status
from patterncc.abi.table_encoding import to_signed_word
from patterncc.runtime.modbus.client import RegisterAccess
from patterncc.runtime.modbus.plc_client import MAX_READ_GAP_WORDS, get_marker_register, join_longs
from patterncc.runtime.softplc.address_map import REGISTER_BITS
from patterncc.runtime.softplc.controller import SoftPlc
from patterncc.simulator import machine_ir
from patterncc.simulator.recording import record_scan
from patterncc.support.diagnostics import CheckError, ErrorCode

# Most comparisons exclude these fields.
LARGE_FIELDS = ("live", "inbox", "bank_0", "bank_1", "first_history")
# Twice this many words take 21 s in ASCII at 1200 baud, and bench mode times out after 30 s.
MAX_READ_WORDS = 240
_SCAN_MS = 10
_IDLE_SCAN_MS = 250
_IDLE_SCAN_COUNT = 12


class MemoryDifference(NamedTuple):
    address: str  # empty if there is no value to show
    cells: range
    actual: int
    expected: int


class ProgramMismatchError(CheckError):
    """The PLC does not behave as its listing does. With a `hint`, the cause may not be a typo."""

    def __init__(
        self, message: str, differences: Iterable[MemoryDifference], hint: str = ""
    ) -> None:
        super().__init__(message, hint, code=ErrorCode.PROGRAM_MISMATCH)
        self.differences = tuple(differences)


class MemoryComparator:
    """Calls `renew_bench_mode` each time that it has read `max_read_words` from the PLC."""

    def __init__(
        self,
        register_access: RegisterAccess,
        reference_plc: SoftPlc,
        renew_bench_mode: Callable[[], object],
        max_read_words: int,
    ) -> None:
        self.register_access = register_access
        self.reference_plc = reference_plc
        self.comparison_masks = _build_comparison_masks(reference_plc)  # by address
        self._renew_bench_mode = renew_bench_mode
        self._max_read_words = max_read_words

    def read_plc_words(self, addresses: Iterable[int]) -> dict[int, int]:
        """Return the PLC's unsigned words at `addresses`, and in short gaps between them."""
        words: dict[int, int] = {}
        words_since_renewal = 0
        for span in self._group_addresses(addresses):
            if words_since_renewal >= self._max_read_words:
                self._renew_bench_mode()
                words_since_renewal = 0
            span_words = self.register_access.read_words(span.start, len(span))
            for address, word in enumerate(span_words, span.start):
                words[address] = word & 0xFFFF
            words_since_renewal += len(span)
        return words

    def copy_to_reference(self, words: dict[int, int]) -> None:
        """Copy the compared bits of `words`, which are by address, to the reference PLC."""
        reference = self.reference_plc
        for address, mask in self.comparison_masks.items():
            value = reference.get_register(address) & ~mask | words[address] & mask
            reference.set_word(reference.address_map[address], value)
        # On some targets the registers are only copies, which the program writes and never reads.
        for name, original_variable in reference.plc.manifest.originals.items():
            field = reference.register_map.fields[name]
            if field.area == "flags":
                continue
            start = reference.field_addresses[name]
            values = [to_signed_word(words[start + offset]) for offset in range(field.word_count)]
            if field.is_long:
                values = join_longs(values)
            cells = reference.plc.program.locate_cells(original_variable)
            reference.plc.memory[cells.start : cells.stop] = values

    def mask_time_dependent_bits(self) -> None:
        """Stop comparing whatever changes in the reference PLC only because time passes."""
        reference = self.reference_plc
        period_ms = int(reference.plant.period * 1000)
        addresses = self._get_compared_addresses(LARGE_FIELDS)
        reference.plc.send_command(Command.BENCH)
        initial_words = [reference.get_register(address) for address in addresses]
        durations = [_IDLE_SCAN_MS] * _IDLE_SCAN_COUNT + [period_ms] * 2 + [_IDLE_SCAN_MS] * 2
        for scan_index, duration_ms in enumerate(durations):
            renews_bench_mode = scan_index % 4 == 0 or scan_index >= _IDLE_SCAN_COUNT
            command = Command.BENCH if renews_bench_mode else Command(0)
            reference.plc.send_command(command, duration_ms)
            for address, initial_word in zip(addresses, initial_words, strict=True):
                if changed_bits := reference.get_register(address) ^ initial_word:
                    is_bit_word = reference.address_map[address].is_bit_word
                    self.comparison_masks[address] &= ~changed_bits if is_bit_word else 0

    def find_differences(self, excluded_fields: Iterable[str]) -> list[MemoryDifference]:
        addresses = self._get_compared_addresses(excluded_fields)
        actual_words = self.read_plc_words(addresses)
        self.reference_plc.plc.scan(_SCAN_MS)
        differing_words = {
            address: actual_words[address]
            for address in addresses
            if any(self._diff_word(address, actual_words[address]))
        }
        if not differing_words:
            return []
        # A read may be served in mid-scan, where a scratch word holds an intermediate value.
        unexplained_bits = self._find_unexplained_bits(differing_words)
        return [
            difference
            for address, word in differing_words.items()
            for difference in self._diff_word(address, word, unexplained_bits[address])
        ]

    def _find_unexplained_bits(self, actual_words: dict[int, int]) -> dict[int, int]:
        """Return the bits of `actual_words` that match at no point of the reference PLC's scan."""
        reference = self.reference_plc
        unexplained_bits = dict.fromkeys(actual_words, 0xFFFF)
        addresses_by_cell = defaultdict(list)
        for address in actual_words:
            for cell in reference.address_map[address].cells:
                addresses_by_cell[cell].append(address)
        initial_memory = list(reference.plc.memory)
        changes = record_scan(reference.plc, 0)
        reference.plc.memory[:] = initial_memory
        for cell, value in changes:
            reference.plc.memory[cell] = value
            for address in addresses_by_cell.get(cell, ()):
                differing_bits = reference.get_register(address) ^ actual_words[address]
                if reference.address_map[address].is_bit_word or not differing_bits:
                    unexplained_bits[address] &= differing_bits
        return unexplained_bits

    def _get_compared_addresses(self, excluded_fields: Iterable[str]) -> list[int]:
        excluded_addresses = get_field_registers(self.reference_plc, excluded_fields)
        return [
            address
            for address, mask in self.comparison_masks.items()
            if mask and address not in excluded_addresses
        ]

    def _group_addresses(self, addresses: Iterable[int]) -> list[range]:
        """Return spans that cover `addresses`, for one read each."""
        spans: list[range] = []
        for address in sorted(addresses):
            if spans and self._can_extend_span(spans[-1], address):
                spans[-1] = range(spans[-1].start, address + 1)
            else:
                spans.append(range(address, address + 1))
        return spans

    def _can_extend_span(self, span: range, address: int) -> bool:
        gap = range(span.stop, address)
        return (
            address - span.start < self._max_read_words
            and len(gap) <= MAX_READ_GAP_WORDS
            and all(gap_address in self.reference_plc.address_map for gap_address in gap)
        )

    def _diff_word(
        self, address: int, actual: int, mask: int = 0xFFFF
    ) -> Iterator[MemoryDifference]:
        """Yield how `actual` differs under `mask`: as one word, or bit by bit in a word of bits."""
        word = self.reference_plc.address_map[address]
        expected = self.reference_plc.get_word(word)
        differing_bits = (actual ^ expected) & self.comparison_masks[address] & mask
        if not differing_bits:
            return
        if not word.is_bit_word:
            yield MemoryDifference(
                word.name, word.cells, to_signed_word(actual), to_signed_word(expected)
            )
            return
        for bit in range(REGISTER_BITS):
            if differing_bits >> bit & 1:
                yield MemoryDifference(
                    address=f"{word.name}{bit:X}",
                    cells=word.cells[bit : bit + 1],
                    actual=actual >> bit & 1,
                    expected=expected >> bit & 1,
                )


def get_field_differences(
    reference_plc: SoftPlc, flags_or_field: Status | str
) -> list[MemoryDifference]:
    """Return differences without values for `flags_or_field`, which behaved incorrectly."""
    addresses = reference_plc.field_addresses
    if isinstance(flags_or_field, str):
        cells = reference_plc.address_map[addresses[flags_or_field]].cells
        return [MemoryDifference("", cells, 0, 0)]
    cells = reference_plc.address_map[addresses["status"]].cells
    bits = (flag.bit_length() - 1 for flag in flags_or_field)
    return [MemoryDifference("", cells[bit : bit + 1], 0, 0) for bit in bits]


def get_field_registers(reference_plc: SoftPlc, names: Iterable[str]) -> set[int]:
    """Return the address of every word of the fields `names` that Modbus can reach."""
    addresses = reference_plc.field_addresses
    return {
        addresses[name] + offset
        for name in names
        if name in addresses
        for offset in range(reference_plc.register_map.fields[name].word_count)
    }


def _build_comparison_masks(reference_plc: SoftPlc) -> dict[int, int]:
    """Select every bit that the program writes and Modbus can read, and none of other code."""
    program_body = reference_plc.plc.program.body
    assigned_cells = {cell for cell, _ in machine_ir.iter_written_cells(program_body)}
    masks = {}
    for address, word in reference_plc.address_map.items():
        if word.is_writable and not assigned_cells.isdisjoint(word.cells):
            bits = (1 << bit for bit, cell in enumerate(word.cells) if cell in assigned_cells)
            masks[address] = sum(bits) if word.is_bit_word else 0xFFFF
    field_registers = get_field_registers(reference_plc, reference_plc.register_map.fields)
    masks |= dict.fromkeys(field_registers, 0xFFFF)
    return masks | {get_marker_register(reference_plc.field_addresses): 0}
