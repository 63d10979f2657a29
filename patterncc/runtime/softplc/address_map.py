"""Maps Modbus addresses to the memory cells of a simulated PLC."""

from collections.abc import Mapping
from typing import NamedTuple

from patterncc.abi.targets import TARGET_SPECS, ModbusAddressSpace
from patterncc.simulator.lifters.lg.dialects import K120S
from patterncc.verify.plc import Plc

REGISTER_BITS = 16

# From the K120S's manual. A word is at base + number, and a bit at base + 16 x word + bit.
_K120S_BASE_ADDRESSES = frozendict(
    P=0x0000, M=0x1000, L=0x2000, K=0x3000, F=0x4000, T=0x5000, C=0x6000, D=0x8000
)
_K120S_READ_ONLY_AREA = "F"


class MappedWord(NamedTuple):
    cells: range  # one cell, or one for each bit
    name: str
    shift: int = 0  # 16 for the high half of a 32-bit cell
    is_writable: bool = True

    @property
    def is_bit_word(self) -> bool:
        """Whether the word consists of separate bits."""
        return len(self.cells) == REGISTER_BITS


def build_address_map(plc: Plc, field_addresses: Mapping[str, int]) -> dict[int, MappedWord]:
    """Map the target's Modbus address space: every device, or only the `field_addresses`."""
    spec = TARGET_SPECS.get(plc.manifest.target)
    if spec and spec.modbus_address_space is ModbusAddressSpace.MASTER_K_DEVICES:
        return _map_k120s_devices(plc)
    address_map = {}
    for name, start in field_addresses.items():
        words_per_element = 2 if plc.manifest.fields[name].long else 1
        for index, cells in enumerate(plc.get_field_elements(name)):
            for half in range(words_per_element):
                address = start + words_per_element * index + half
                address_map[address] = MappedWord(cells, f"{name}[{index}]", REGISTER_BITS * half)
    return address_map


def _map_k120s_devices(plc: Plc) -> dict[int, MappedWord]:
    address_map = {}
    for area, base_address in _K120S_BASE_ADDRESSES.items():
        first_word_cells = plc.program.locate_cells(f"{area}000")
        cells_per_word = len(first_word_cells)
        digit_count = 4 if area == "D" else 3
        for number in range(K120S.areas[area].word_count):
            start = first_word_cells.start + number * cells_per_word
            address_map[base_address + number] = MappedWord(
                cells=range(start, start + cells_per_word),
                name=f"{area}{number:0{digit_count}}",
                is_writable=area != _K120S_READ_ONLY_AREA,
            )
    return address_map


def find_bit(address_map: Mapping[int, MappedWord], bit_address: int) -> MappedWord | None:
    """Return the single bit at `bit_address`, or None if no word of bits is mapped there."""
    base_address = bit_address & 0xF000
    word_number, bit = divmod(bit_address & 0x0FFF, REGISTER_BITS)
    word = address_map.get(base_address + word_number)
    if word is None or not word.is_bit_word:
        return None
    return word._replace(cells=word.cells[bit : bit + 1])
