"""Describes the XGB, with the XGK instruction set, by its differences from a MASTER-K."""

from collections.abc import Mapping
from typing import NamedTuple

from patterncc.ir.cpus import get_xgb_cpu
from patterncc.ir.plant import Plant
from patterncc.simulator.lifters.lg.dialects import K120S, AreaSpec, ListingDialect

# The MASTER-K equivalent of each XGK mnemonic. MUL and DIV are signed in XGK.
_MASTER_K_EQUIVALENTS = {
    "OUTP": "D",
    "OUTN": "D NOT",
    "LABEL": "JME",
    "MUL": "MULS",
    "DIV": "DIVS",
    "MULU": "MUL",
    "DIVU": "DIV",
}
_MASTER_K_ONLY = {"FILR", "FILW", *_MASTER_K_EQUIVALENTS.values()}

_FLAG_ADDRESSES = {
    "run": "F00000",
    "on": "F00099",
    "off": "F0009A",
    "first": "F0009B",
    "later": "F0009C",
    "error": "F00110",
    "any error": "F00115",
}
_MNEMONICS = {
    **{name: spec for name, spec in K120S.mnemonics.items() if name not in _MASTER_K_ONLY},
    **{name: K120S.mnemonics[other] for name, other in _MASTER_K_EQUIVALENTS.items()},
}


class _XgbDeviceMap(NamedTuple):
    d_word_count: int
    m_word_count: int
    l_word_count: int
    timer_tick_ms: Mapping[range, int]  # by timer number


_SMALL_DEVICE_MAP = _XgbDeviceMap(
    d_word_count=5120,
    m_word_count=256,
    l_word_count=1280,
    timer_tick_ms={range(192): 100, range(192, 201): 10, range(201, 256): 1},
)
_MEDIUM_DEVICE_MAP = _XgbDeviceMap(
    d_word_count=10_240,
    m_word_count=1024,
    l_word_count=2048,
    timer_tick_ms={range(500): 100, range(500, 1000): 10, range(1000, 1024): 1},
)
_LARGE_DEVICE_MAP = _XgbDeviceMap(
    d_word_count=32_768,
    m_word_count=2048,
    l_word_count=4096,
    timer_tick_ms={range(1000): 100, range(1000, 2000): 10, range(2000, 2048): 1},
)


def _create_dialect(cpu: str, step_capacity: int, device_map: _XgbDeviceMap) -> ListingDialect:
    """Return the dialect of `cpu`. It uses MASTER-K's step counts: the XGB's are not published."""
    return ListingDialect(
        name=f"XGB ({cpu})",
        step_capacity=step_capacity,
        areas={
            "P": AreaSpec(128, is_bit_area=True),
            "M": AreaSpec(device_map.m_word_count, is_bit_area=True),
            "K": AreaSpec(32, is_bit_area=True, latched_ranges=(range(32),)),
            "L": AreaSpec(device_map.l_word_count, is_bit_area=True),
            "F": AreaSpec(64, is_bit_area=True),
            "T": AreaSpec(sum(map(len, device_map.timer_tick_ms))),
            # The build's notes tell the engineer to latch this range.
            "D": AreaSpec(device_map.d_word_count, latched_ranges=(range(3500, 4500),)),
        },
        timer_tick_ms=device_map.timer_tick_ms,
        flag_addresses=_FLAG_ADDRESSES,
        clock_periods={"F00093": 1000},
        mnemonics=_MNEMONICS,
        word_digit_count=0,  # Modbus reaches only D, so a P or M address by itself is always a bit
        label_prefix="SKIP_",
    )


_DIALECTS = {
    cpu: _create_dialect(cpu, step_capacity, device_map)
    for cpu, step_capacity, device_map in (
        ("XBC-E", 4000, _SMALL_DEVICE_MAP),
        ("XBC-S", 15_000, _MEDIUM_DEVICE_MAP),
        ("XBC-H", 15_000, _MEDIUM_DEVICE_MAP),
        ("XBM-S", 10_000, _SMALL_DEVICE_MAP),
        ("XBM-H2", 15_000, _LARGE_DEVICE_MAP),
    )
}


def get_xgb_dialect(plant: Plant) -> ListingDialect:
    return _DIALECTS[get_xgb_cpu(plant)]
