"""The devices of LG/LS PLCs: the address syntax, and the device map of each model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from patterncc.abi import targets
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

BITS_PER_WORD = 16
_ADDRESS = re.compile(r"[DT](?P<number>\d{1,5})|[PMKL](?P<word>\d{0,4})(?P<bit>[0-9A-F])", re.ASCII)
_EXAMPLE_NUMBER = 64


class LgAddress(NamedTuple):
    device: str
    number: int  # of a bit, 16 times the number of its word plus its index in the word


@dataclass(frozen=True)
class PlcModel:
    """The device map and instruction set of one LG/LS CPU."""

    spec: targets.TargetSpec
    title: str
    max_steps: int
    device_sizes: Mapping[str, int]  # the number of words, timers or bits of each device
    first_output_bit: int  # P bits below this are inputs
    system_words: range  # D words in which the system keeps the analog values
    latched_words: range  # retained unless the project's parameters say otherwise
    timer_ticks: tuple[tuple[range, int], ...]  # timer numbers, and their tick in milliseconds
    # The memory that a program may use if the plant reserves none, in order of preference.
    default_word_ranges: tuple[range, ...]
    default_bit_ranges: tuple[range, ...]
    default_timer_ranges: tuple[range, ...]
    default_label_range: range
    modbus_base_registers: Mapping[str, int]  # the register of each device's word 0
    watchdog_ms: int = 200  # the default of the project parameter
    is_latched_by_default: bool = True
    has_fixed_modbus_map: bool = True  # otherwise the project maps one device at `modbus.base`
    file_prefix: str = ""  # lets the builds for several models share a directory
    digit_count: int = 3  # of a timer number, and of a word of bits; a D word has one more
    mnemonic_overrides: Mapping[str, str] = frozendict()  # by MASTER-K mnemonic
    has_indexed_moves: bool = True  # the instructions FILR and FILW
    label_prefix: str = ""
    has_exact_step_counts: bool = True  # otherwise steps are counted as on a MASTER-K
    notes: tuple[str, ...] = ()
    always_on_flag: str = "F0010"
    first_scan_flag: str = "F0012"
    clock_flag: str = "F0093"

    def format_address(self, address: LgAddress) -> str:
        device, number = address
        if device == "D":
            return f"D{number:0{self.digit_count + 1}}"
        if device == "T":
            return f"T{number:0{self.digit_count}}"
        word, bit = divmod(number, BITS_PER_WORD)
        return f"{device}{word:0{self.digit_count}}{bit:X}"

    def format_word_address(self, address: LgAddress) -> str:
        """Format `address` as a word. An M word is the address of its bit 0 without the bit."""
        text = self.format_address(address)
        return text[:-1] if address.device == "M" else text

    def parse_address(self, text: str, devices: str, location: SourceLocation | None) -> LgAddress:
        """Parse `text`. Raise InputError unless it is an address on one of `devices`."""
        match = _ADDRESS.fullmatch(text)
        if not match or text[0] not in devices:
            example = self.format_address(LgAddress(devices[0], _EXAMPLE_NUMBER))
            raise InputError(
                f"{text} is not a {' or '.join(devices)} address of the {self.title}",
                f'Write it like "{example}".',
                location,
                code=ErrorCode.INVALID_VALUE,
            )
        device = text[0]
        if match["number"]:
            number = int(match["number"])
        else:
            number = BITS_PER_WORD * int(match["word"] or 0) + int(match["bit"], 16)
        if number >= self.device_sizes[device]:
            last_address = self.format_address(LgAddress(device, self.device_sizes[device] - 1))
            raise InputError(
                f"{text} is out of range",
                f"The last one to use is {last_address}.",
                location,
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        return LgAddress(device, number)


K120S_MODEL = PlcModel(
    spec=targets.K120S,
    title="MASTER-K120S",
    max_steps=10_240,
    device_sizes={"D": 5000, "T": 256, "P": 64 * 16, "M": 190 * 16, "K": 32 * 16, "L": 64 * 16},
    first_output_bit=4 * 16,
    system_words=range(4500, 5000),
    latched_words=range(3500, 4500),
    timer_ticks=((range(192), 100), (range(192, 251), 10), (range(251, 256), 1)),
    default_word_ranges=(range(1000, 3500), range(1000)),
    default_bit_ranges=(range(100 * 16, 190 * 16), range(100 * 16)),
    default_timer_ranges=(range(130, 144), range(230, 240)),
    default_label_range=range(100, 128),
    modbus_base_registers={"M": 0x1000, "D": 0x8000},
)
K120S_ECONOMY_MODEL = replace(
    K120S_MODEL,
    spec=targets.K120S_ECONOMY,
    title="MASTER-K120S economy",
    max_steps=2000,
    file_prefix="k120s-economy-",
)


def _create_xgb_model(
    cpu: str,
    *,
    max_steps: int,
    word_counts: tuple[int, int, int],
    timer_limits: tuple[int, int, int],
    default_fast_timers: range,
    first_output_word: int,
) -> PlcModel:
    """Return the model of one XGB CPU. Its latch area is a project parameter.

    `word_counts` are the sizes of D, M and L. `timer_limits` are the exclusive ends of the 100 ms,
    10 ms and 1 ms timers.
    """
    d_words, m_words, l_words = word_counts
    slow_end, fast_end, timer_count = timer_limits
    return PlcModel(
        spec=targets.XGB,
        title=f"XGB ({cpu})",
        max_steps=max_steps,
        device_sizes={
            "D": d_words,
            "T": timer_count,
            "P": 128 * 16,
            "M": m_words * 16,
            "K": 32 * 16,
            "L": l_words * 16,
        },
        first_output_bit=first_output_word * 16,
        system_words=range(0),
        latched_words=range(3500, 4500),
        timer_ticks=(
            (range(slow_end), 100),
            (range(slow_end, fast_end), 10),
            (range(fast_end, timer_count), 1),
        ),
        default_word_ranges=(range(1000, 3500), range(5000, min(d_words, 10_240)), range(1000)),
        default_bit_ranges=(range(100 * 16, min(m_words, 1024) * 16),),
        default_timer_ranges=(range(130, 144), default_fast_timers),
        default_label_range=range(100, 128),
        modbus_base_registers={"D": 0},
        watchdog_ms=500,
        is_latched_by_default=False,
        has_fixed_modbus_map=False,
        file_prefix="xgb-",
        digit_count=4,
        mnemonic_overrides={"D": "OUTP", "JME": "LABEL", "MULS": "MUL", "DIVS": "DIV"},
        has_indexed_moves=False,
        label_prefix="SKIP_",
        has_exact_step_counts=False,
        notes=(
            "an XGB's analog values are in U devices: MOV each to its sensor's D word in every "
            "scan.",
        ),
        always_on_flag="F00099",
        first_scan_flag="F0009B",
        clock_flag="F00093",
    )


# The sizes and timer ranges are from XG5000 projects for each CPU. No document was found for the
# step capacities, or for the first output of an XBM-S.
XGB_MODELS = {
    "XBC-E": _create_xgb_model(
        "XBC-E",
        max_steps=4000,
        word_counts=(5120, 256, 1280),
        timer_limits=(192, 201, 256),
        default_fast_timers=range(192, 201),
        first_output_word=4,
    ),
    "XBC-S": _create_xgb_model(
        "XBC-S",
        max_steps=15_000,
        word_counts=(10_240, 1024, 2048),
        timer_limits=(500, 1000, 1024),
        default_fast_timers=range(530, 540),
        first_output_word=4,
    ),
    "XBC-H": _create_xgb_model(
        "XBC-H",
        max_steps=15_000,
        word_counts=(10_240, 1024, 2048),
        timer_limits=(500, 1000, 1024),
        default_fast_timers=range(530, 540),
        first_output_word=2,
    ),
    "XBM-S": _create_xgb_model(
        "XBM-S",
        max_steps=10_000,
        word_counts=(5120, 256, 1280),
        timer_limits=(192, 201, 256),
        default_fast_timers=range(192, 201),
        first_output_word=2,
    ),
    "XBM-H2": _create_xgb_model(
        "XBM-H2",
        max_steps=15_000,
        word_counts=(32_768, 2048, 4096),
        timer_limits=(1000, 2000, 2048),
        default_fast_timers=range(1030, 1040),
        first_output_word=2,
    ),
}
