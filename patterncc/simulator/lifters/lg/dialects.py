"""Describes each LG/LS PLC with data from its manuals: devices, flags, mnemonics and limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple


class AreaSpec(NamedTuple):
    """The devices of one letter. In a bit area, each word is also 16 contacts."""

    word_count: int
    is_bit_area: bool = False
    latched_ranges: tuple[range, ...] = ()  # the words that are retained by default
    system_ranges: tuple[range, ...] = ()  # the words that are writable only if the plant says so


class MnemonicSpec(NamedTuple):
    """The operation and the operands of a mnemonic. `operand_kinds` has a letter for each operand:

    b  contact             s  word or constant
    o  coil                a  word, not a constant
    r  coil or timer       n  constant or D word
    t  timer               d  destination word
    k  constant            S  as s, with 32 bits
    l  label               D  as d, with 32 bits
    """

    operation: str
    operand_kinds: str = ""
    step_count: int | None = None  # by default 1, plus 2 for each operand and 32-bit constant


@dataclass(frozen=True, eq=False)
class ListingDialect:
    name: str
    step_capacity: int
    areas: Mapping[str, AreaSpec]
    timer_tick_ms: Mapping[range, int]  # by timer number
    # Of the flags "run", "on", "off", "first" (scan), "later" (scans), "toggle" and the errors.
    flag_addresses: Mapping[str, str]
    clock_periods: Mapping[str, int]  # the period of each clock flag, in milliseconds
    mnemonics: Mapping[str, MnemonicSpec]
    word_digit_count: int = 3  # of a word in a bit area; a bit has one more
    label_count: int = 128
    label_prefix: str = ""  # the text before the number, in a dialect with named labels
    max_pending_blocks: int = 8  # pending LOADs
    max_branch_depth: int = 8  # MPUSH levels
    max_loop_depth: int = 5  # FOR levels


def _build_contact_mnemonics() -> dict[str, MnemonicSpec]:
    """Return the contacts. An operation is a connective, then `bit`, `not` or a relation."""
    mnemonics = {}
    for connective in ("LOAD", "AND", "OR"):
        prefix = connective.lower()
        mnemonics[connective] = MnemonicSpec(f"{prefix} bit", "b", 1)
        mnemonics[f"{connective} NOT"] = MnemonicSpec(f"{prefix} not", "b", 1)
        for relation in ("=", "<>", "<", "<=", ">", ">="):
            mnemonics[connective + relation] = MnemonicSpec(f"{prefix} {relation}", "ss")
            mnemonics[f"{connective}D{relation}"] = MnemonicSpec(f"{prefix} {relation}", "SS")
    return mnemonics


_MASTER_K_MNEMONICS = {
    **_build_contact_mnemonics(),
    "AND LOAD": MnemonicSpec("and block"),
    "OR LOAD": MnemonicSpec("or block"),
    "NOT": MnemonicSpec("invert"),
    "MPUSH": MnemonicSpec("push"),
    "MLOAD": MnemonicSpec("peek"),
    "MPOP": MnemonicSpec("pop"),
    "OUT": MnemonicSpec("out", "o", 1),
    "SET": MnemonicSpec("set", "o", 1),
    "RST": MnemonicSpec("reset", "r", 1),
    "D": MnemonicSpec("rise", "o", 2),
    "D NOT": MnemonicSpec("fall", "o", 2),
    "TON": MnemonicSpec("timer", "tn", 3),
    "MOV": MnemonicSpec("move", "sd"),
    "DMOV": MnemonicSpec("move", "SD"),
    "GMOV": MnemonicSpec("copy", "adn"),
    "FMOV": MnemonicSpec("fill", "adn"),
    "FILR": MnemonicSpec("table read", "adn"),
    "FILW": MnemonicSpec("table write", "aan"),
    "ADD": MnemonicSpec("+", "ssd"),
    "SUB": MnemonicSpec("-", "ssd"),
    "DADD": MnemonicSpec("+", "SSD"),
    "DSUB": MnemonicSpec("-", "SSD"),
    "MULS": MnemonicSpec("*", "ssD"),
    "MUL": MnemonicSpec("unsigned *", "ssD"),
    "DIVS": MnemonicSpec("/", "ssD"),
    "DIV": MnemonicSpec("unsigned /", "ssD"),
    "INC": MnemonicSpec("increment", "d"),
    "DEC": MnemonicSpec("decrement", "d"),
    "DINC": MnemonicSpec("increment", "D"),
    "DDEC": MnemonicSpec("decrement", "D"),
    "WAND": MnemonicSpec("&", "ssd"),
    "WOR": MnemonicSpec("|", "ssd"),
    "WXOR": MnemonicSpec("^", "ssd"),
    "JMP": MnemonicSpec("jump", "l"),
    "JME": MnemonicSpec("label", "l"),
    "FOR": MnemonicSpec("for", "k"),
    "NEXT": MnemonicSpec("next"),
    "BREAK": MnemonicSpec("break", "", 3),
    "END": MnemonicSpec("end"),
}

K120S = ListingDialect(
    name="MASTER-K120S",
    step_capacity=10_240,
    areas={
        "P": AreaSpec(64, is_bit_area=True),
        "M": AreaSpec(192, is_bit_area=True, system_ranges=(range(190, 192),)),
        "K": AreaSpec(32, is_bit_area=True, latched_ranges=(range(32),)),
        "L": AreaSpec(64, is_bit_area=True),
        "F": AreaSpec(64, is_bit_area=True),
        "T": AreaSpec(256, latched_ranges=(range(144, 192), range(240, 256))),
        "C": AreaSpec(256, latched_ranges=(range(192, 256),)),
        "D": AreaSpec(
            5000, latched_ranges=(range(3500, 4501),), system_ranges=(range(4500, 5000),)
        ),
    },
    timer_tick_ms={range(192): 100, range(192, 251): 10, range(251, 256): 1},
    flag_addresses={
        "run": "F0000",
        "on": "F0010",
        "off": "F0011",
        "first": "F0012",
        "later": "F0013",
        "toggle": "F0014",
        "error": "F0110",
        "any error": "F0115",
    },
    clock_periods={
        f"F009{bit}": period
        for bit, period in enumerate((20, 100, 200, 1000, 2000, 10_000, 20_000, 60_000))
    },
    mnemonics=_MASTER_K_MNEMONICS,
)
K120S_ECONOMY = replace(K120S, name="MASTER-K120S economy", step_capacity=2000)
