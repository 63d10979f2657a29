"""Checks the plant's Modbus settings against what a target supports."""

from collections.abc import Mapping
from dataclasses import dataclass

from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError

_TCP_STATIONS = (0, 255)  # these address the TCP server itself, which may be a gateway


@dataclass(frozen=True)
class LinkLimits:
    """The Modbus settings that a target supports. The defaults are the specification's."""

    title: str = "a Modbus server"
    max_station: int = 247  # on a serial line
    is_serial_only: bool = False  # if so, a TCP port leads to a gateway
    baud_rates: tuple[int, ...] = ()  # empty if any rate is allowed
    max_words_by_framing: Mapping[str, int] = frozendict()  # in one write request


def check_link_settings(plant: Plant, limits: LinkLimits) -> None:
    """Raise InputError for the first `[modbus]` setting of `plant` that is outside `limits`."""
    _check_station(plant, limits)
    config = plant.modbus
    if limits.baud_rates and config.baud not in limits.baud_rates:
        raise InputError(
            f"{limits.title} does not support {config.baud} baud",
            f"Use one of {', '.join(map(str, limits.baud_rates))}.",
            plant.get_location("modbus.baud"),
            code=ErrorCode.UNSUPPORTED,
        )
    max_words = limits.max_words_by_framing.get(config.framing)
    if max_words and config.max_words and config.max_words > max_words:
        raise InputError(
            f"{limits.title} cannot take {config.max_words} words in one frame",
            f"Use at most {max_words}, or remove max_words.",
            plant.get_location("modbus.max_words"),
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _check_station(plant: Plant, limits: LinkLimits) -> None:
    station = plant.modbus.station
    if 1 <= station <= limits.max_station:
        return
    # If the plant names no port, a command may still be given a TCP port.
    may_use_tcp = plant.modbus.port is None or "://" in plant.modbus.port
    if may_use_tcp and (station in _TCP_STATIONS or not limits.is_serial_only):
        return
    raise InputError(
        f"{limits.title} cannot be station {station} on a serial line",
        f"Use a station from 1 to {limits.max_station}. 0 and 255 are valid only on a TCP port.",
        plant.get_location("modbus.station"),
        code=ErrorCode.INVALID_VALUE,
    )
