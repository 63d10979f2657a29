"""Describes what each IEC 61131-3 runtime can address, serve over Modbus and retain."""

from dataclasses import dataclass
from enum import Enum, auto

REGISTER_COUNT = 2**16


class RetentionMode(Enum):
    """The memory that survives a restart."""

    ALL = auto()  # every RETAIN variable
    SCALARS = auto()  # RETAIN variables other than arrays, which matiec does not flag
    LOCATED = auto()  # %MW, %MD and %ML, which OpenPLC v3 writes to a file at intervals


class WindowStyle(Enum):
    """How the Modbus window is declared."""

    WORD_PER_REGISTER = auto()  # the runtime binds one word to each located variable
    ARRAY_PER_FIELD = auto()
    ARRAY_PER_RANGE = auto()  # contiguous whether addresses count bytes or words


@dataclass(frozen=True)
class AddressForm:
    """Addresses that start with one of `prefixes` and have one number for each of `limits`."""

    prefixes: tuple[str, ...]
    limits: tuple[int, ...]  # the largest value of each number


@dataclass(frozen=True)
class IecRuntime:
    title: str
    memory_word_range: range = range(REGISTER_COUNT)  # the %MW words that Modbus can serve
    default_base_register: int = 0  # the holding register of %MW0, unless the plant gives one
    # %QW words that drive no output. The register of each is its number.
    spare_output_range: range = range(0)
    address_forms: tuple[AddressForm, ...] = ()
    address_hint: str = ""  # describes `address_forms` in an error
    has_flat_memory: bool = False  # a bit address and a word address can name the same memory
    has_plugin_addresses: bool = False  # an address starts with the channel of its plugin
    window_style: WindowStyle = WindowStyle.ARRAY_PER_FIELD
    retention: RetentionMode = RetentionMode.ALL
    has_periodic_save: bool = False  # so a restart can restore an older state
    max_saved_variables: int | None = None


_MAX_NUMBER = 999_999
_BIT_PREFIXES = ("%IX", "%QX", "%MX")
_WORD_PREFIXES = ("%IW", "%QW", "%MW")

PORTABLE = IecRuntime("PLC", retention=RetentionMode.SCALARS)

OPENPLC = IecRuntime(
    "OpenPLC",
    memory_word_range=range(1024),
    default_base_register=1024,
    spare_output_range=range(500, 1024),  # its remote outputs end below %QW500
    address_forms=(AddressForm(("%IX", "%QX"), (1023, 7)), AddressForm(_WORD_PREFIXES, (1023,))),
    address_hint=(
        "OpenPLC has the bits %IX and %QX from 0.0 to 1023.7, eight to a byte, and the words %IW,\n"
        "%QW and %MW from 0 to 1023. For Beremiz, give an address with four numbers, such as\n"
        '"%IW0.0.0.5", or set words = "%QW0.1.0.0..%QW0.1.0.1999" under [memory].'
    ),
    window_style=WindowStyle.WORD_PER_REGISTER,
    retention=RetentionMode.LOCATED,
    has_periodic_save=True,
    max_saved_variables=1024,
)

BEREMIZ = IecRuntime(
    "Beremiz",
    address_forms=tuple(
        AddressForm(_BIT_PREFIXES + _WORD_PREFIXES, (65535,) * count) for count in range(1, 7)
    ),
    address_hint='Copy the location that the plugin shows in Beremiz, such as "%IW0.0.0.5".',
    has_plugin_addresses=True,
    window_style=WindowStyle.WORD_PER_REGISTER,
    retention=RetentionMode.SCALARS,
    has_periodic_save=True,
    max_saved_variables=4096,  # the length of its retain list
)

CODESYS = IecRuntime(
    "CODESYS",
    address_forms=(
        AddressForm(_BIT_PREFIXES, (_MAX_NUMBER, 15)),
        AddressForm(_WORD_PREFIXES, (_MAX_NUMBER,)),
        # The device configuration defines what a longer address means.
        *(AddressForm(_BIT_PREFIXES, (_MAX_NUMBER,) * count) for count in (3, 4)),
        *(AddressForm(_WORD_PREFIXES, (_MAX_NUMBER,) * count) for count in (2, 3, 4)),
    ),
    address_hint=(
        'Copy it from the device\'s I/O mapping: a word such as "%IW0", or a bit such as\n'
        '"%QX0.0", whose last number is at most 15.'
    ),
    has_flat_memory=True,
    window_style=WindowStyle.ARRAY_PER_RANGE,
)

XEC = IecRuntime(
    "an XEC",
    memory_word_range=range(8192),
    address_forms=(
        AddressForm(("%IX", "%QX"), (127, 15, 63)),
        AddressForm(("%IW", "%QW"), (127, 15, 3)),
        AddressForm(("%UX",), (7, 15, 511)),
        AddressForm(("%UW",), (7, 15, 31)),
        AddressForm(_BIT_PREFIXES + _WORD_PREFIXES, (_MAX_NUMBER,)),
        AddressForm(_BIT_PREFIXES, (_MAX_NUMBER, 63)),
    ),
    address_hint=(
        'An XEC numbers its I/O by base, slot and position: "%IX0.0.11" (bit 0 to 63), "%QW0.1.0"\n'
        '(word 0 to 3) or "%UW0.1.2" (word 0 to 31). Its memory words are like "%MW100".'
    ),
)
