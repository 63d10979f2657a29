"""Parses port names, and computes the frame limits and timing of a Modbus line."""

import re
from typing import NamedTuple, TypedDict
from urllib.parse import urlsplit

from patterncc.ir.plant import ModbusConfig, Plant
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter

LOOPBACK_HOST = "127.0.0.1"
_MODBUS_TCP_PORT = 502
DIRECT_UNIT_IDS = (0, 255)  # on Modbus TCP, the device itself and not one behind it
_SERIAL_STATIONS = range(1, 248)


class TcpAddress(NamedTuple):
    host: str
    port_number: int
    is_rtu: bool = False  # a transparent converter passes RTU frames on to a serial line

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'rtu+tcp' if self.is_rtu else 'tcp'}://{host}:{self.port_number}"


class SerialSettings(TypedDict):
    baudrate: int
    bytesize: int
    parity: str
    stopbits: int


def resolve_port(port: str | None, plant: Plant) -> TcpAddress | str:
    """Parse `port`, or the port of `plant` if it is None."""
    if port is not None:
        return parse_port(port)
    if plant.modbus.port is None:
        raise InputError(
            "no port is given",
            f"Give {format_parameter('port', 'COM3')} or "
            f"{format_parameter('port', 'tcp://host:port')}, "
            'or put port = "COM3" under [modbus].',
            code=ErrorCode.MISSING_VALUE,
            parameter="port",
        )
    return parse_port(plant.modbus.port, plant.get_location("modbus.port"))


def parse_port(port: str, location: SourceLocation | None = None) -> TcpAddress | str:
    """Return `port` as a TCP address, or else as the name of a serial device."""
    port = port.strip()
    invalid_port_error = InputError(
        f'"{port}" is not a port',
        "Give a serial device, such as COM3 or /dev/ttyUSB0, tcp://host:port,\n"
        "or rtu+tcp://host:port for a transparent serial converter.",
        location,
        code=ErrorCode.INVALID_VALUE,
        parameter=None if location else "port",
    )
    if com_match := re.fullmatch(r"COM ?([0-9]+):?", port, re.IGNORECASE):
        return f"COM{com_match[1]}"  # the only form that pyserial opens from COM10 on
    if not port.lower().startswith(("tcp://", "rtu+tcp://")):
        if "://" in port or not port or port.rpartition(":")[2].isdigit() or "\0" in port:
            raise invalid_port_error
        return port
    try:
        url = urlsplit(port)
        host = url.hostname or LOOPBACK_HOST
        port_number = _MODBUS_TCP_PORT if url.port is None else url.port
        host.encode("idna")
    except ValueError:
        raise invalid_port_error from None
    if url.path.strip("/"):
        raise invalid_port_error
    return TcpAddress(host, port_number, is_rtu=url.scheme == "rtu+tcp")


def is_modbus_tcp(port: TcpAddress | str) -> bool:
    return isinstance(port, TcpAddress) and not port.is_rtu


def check_station_number(port: TcpAddress | str, plant: Plant) -> None:
    """Raise InputError if the station of `plant` cannot be addressed on `port`."""
    station = plant.modbus.station
    if not is_modbus_tcp(port) and station not in _SERIAL_STATIONS:
        meaning = "the broadcast address" if station == 0 else "reserved"
        raise InputError(
            f"station {station} is {meaning} on a serial line, such as the one on {port}",
            "Set `station` under [modbus] to the PLC's, from 1 to 247, or use a tcp:// port.",
            plant.get_location("modbus.station"),
            code=ErrorCode.INVALID_VALUE,
        )


def get_serial_settings(config: ModbusConfig) -> SerialSettings:
    return {
        "baudrate": config.baud,
        "bytesize": 7 if config.framing == "ascii" else 8,
        "parity": config.parity[0].upper(),
        "stopbits": config.stop_bits,
    }


def get_max_frame_words(config: ModbusConfig) -> int:
    """Return the most words to write in one frame.

    A K120S accepts 256 bytes in RTU and 128 characters in ASCII, and an XGB 120 words.
    """
    return 24 if config.framing == "ascii" else 120


def compute_transmission_seconds(config: ModbusConfig, character_count: float) -> float:
    data_bits = get_serial_settings(config)["bytesize"]
    parity_bits = 0 if config.parity == "none" else 1
    character_bits = 1 + data_bits + parity_bits + config.stop_bits  # 1 is the start bit
    return character_count * character_bits / config.baud
