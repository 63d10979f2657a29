"""A Modbus master for signed holding registers, with retries and a diagnosis of each failure."""

import errno
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import serial
from pymodbus import FramerType, ModbusException
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.pdu import ModbusPdu
from serial.tools.list_ports import comports

from patterncc.abi.table_encoding import to_signed_word
from patterncc.ir.plant import ModbusConfig, Plant
from patterncc.runtime.modbus.ports import (
    TcpAddress,
    check_station_number,
    compute_transmission_seconds,
    get_max_frame_words,
    get_serial_settings,
    is_modbus_tcp,
    resolve_port,
)
from patterncc.runtime.modbus.timeouts import DEFAULT_TIMEOUTS, LinkTimeouts
from patterncc.support.diagnostics import CheckError, ErrorCode

_SHARED_BUS_LISTEN_FACTOR = 5
_MIN_FRAME_BYTES = 4
_MAX_FRAME_BYTES = 256
_MIN_FRAME_WORDS = 4
_MAX_FRAME_WORDS = 125
_MAX_ATTEMPTS = 3
_EXCEPTION_NAMES = frozendict(
    {1: "illegal function", 2: "illegal address", 3: "illegal value", 4: "device failure"}
)
_RETRYABLE_EXCEPTION_CODES = (5, 6, 10, 11)  # the device is busy, or a gateway got no reply from it
_FRAME_SIZE_EXCEPTION_CODES = (2, 3, 4)  # devices refuse a frame that is too long with any of these
_TCP_FUNCTION_OFFSET = 7

# Every failure is raised as a CheckError, so pymodbus need not print it too.
logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class ModbusConnectionError(CheckError):
    """No usable reply was received. A write may or may not have been executed."""


class ModbusExceptionResponseError(CheckError):
    """The device replied with a Modbus exception."""

    exception_code = 0


class RegisterAccess(Protocol):
    def read_words(self, address: int, count: int) -> list[int]: ...

    def write_words(self, address: int, words: Sequence[int], repeatable: bool = True) -> None: ...


class _BlockingTcpClient(ModbusTcpClient):
    """By default pymodbus uses asyncio, which prints a traceback for a corrupt reply."""

    _run_async = False  # pymodbus has no public option for this


class ModbusClient:
    def __init__(
        self, port: TcpAddress | str, config: ModbusConfig, timeouts: LinkTimeouts | None = None
    ) -> None:
        self.port = port
        self.modbus_config = config
        self.timeouts = timeouts or DEFAULT_TIMEOUTS.get()
        self._sent_frame = b""
        self._received_frame = b""
        self._has_local_echo = False
        self._is_device_busy = False
        self._max_words = config.max_words or _MAX_FRAME_WORDS  # lowered if a frame is refused
        self._max_answered_words = 0
        # The transmission time also applies over TCP, since a gateway has a serial line behind it.
        timeout = _get_response_timeout(config, self.timeouts)
        self._client: ModbusTcpClient | ModbusSerialClient
        if isinstance(port, TcpAddress):
            self._client = _BlockingTcpClient(
                port.host,
                framer=FramerType.RTU if port.is_rtu else FramerType.SOCKET,
                port=port.port_number,
                timeout=timeout,
                retries=0,
                trace_packet=self._trace_packet,
            )
        else:
            self._client = ModbusSerialClient(
                port,
                framer=FramerType(config.framing),
                timeout=timeout,
                retries=0,
                trace_packet=self._trace_packet,
                **get_serial_settings(config),
            )

    def open_connection(self) -> None:
        if isinstance(self._client, ModbusSerialClient):
            self._client.socket = _open_idle_port(str(self.port), self.modbus_config, self.timeouts)
        elif not self._client.connect():
            raise ModbusConnectionError(
                f"cannot connect to {self.port}",
                "Check the address, the cable, and that the PLC or `softplc` is running.",
                code=ErrorCode.CONNECTION_FAILED,
            )

    def close(self) -> None:
        self._client.close()

    def read_words(self, address: int, count: int) -> list[int]:
        words: list[int] = []
        frame_count = 0
        while len(words) < count:
            # A serial reply does not identify its request, so consecutive frames differ in length.
            max_words = min(get_max_frame_words(self.modbus_config) + 1, self._max_words)
            word_count = min(max_words - frame_count % 3, count - len(words))
            with self._adapt_frame_size(word_count):
                words += self._read_frame(address + len(words), word_count)
                frame_count += 1
        return words

    def write_words(self, address: int, words: Sequence[int], repeatable: bool = True) -> None:
        """Write `words` from `address`. Unless `repeatable`, a frame is never sent again."""
        attempt_count = _MAX_ATTEMPTS if repeatable else 1
        offset = 0
        while offset < len(words):
            max_words = min(get_max_frame_words(self.modbus_config), self._max_words)
            frame = words[offset : offset + max_words]
            with self._adapt_frame_size(len(frame)):
                self._write_frame(address + offset, frame, attempt_count)
                offset += len(frame)

    @contextmanager
    def _adapt_frame_size(self, word_count: int) -> Iterator[None]:
        """Suppress a refusal that shorter frames may avoid. Name `word_count` in other failures."""
        hint = (
            f"The frame had {word_count} registers. If the device accepts fewer, set `max_words` "
            "under [modbus] to its limit."
        )
        try:
            yield
        except ModbusExceptionResponseError as error:
            if (
                word_count <= _MIN_FRAME_WORDS
                or error.exception_code not in _FRAME_SIZE_EXCEPTION_CODES
            ):
                raise
            if self.modbus_config.max_words:
                raise ModbusExceptionResponseError(
                    error.cause, f"{hint}\n{error.remedy}", code=error.code
                ) from None
            # The next lower power of two, which is what most such devices allow.
            self._max_words = 2 ** ((word_count - 1).bit_length() - 1)
        except ModbusConnectionError as error:
            if word_count > max(_MIN_FRAME_WORDS, self._max_answered_words):
                raise ModbusConnectionError(
                    error.cause, f"{error.remedy}\n{hint}", code=error.code
                ) from None
            raise
        else:
            self._max_answered_words = max(self._max_answered_words, word_count)

    def _read_frame(self, address: int, count: int) -> list[int]:
        station = self.modbus_config.station
        reply = self._execute_request(
            lambda: self._client.read_holding_registers(address, count=count, device_id=station),
            matches_request=lambda reply: len(getattr(reply, "registers", ())) == count,
            description=f"read {count} registers at {address}",
            attempt_count=_MAX_ATTEMPTS,
        )
        return [to_signed_word(word) for word in getattr(reply, "registers", ())]

    def _write_frame(self, address: int, words: Sequence[int], attempt_count: int) -> None:
        """Use function 16: the reply to function 6 equals its request, as a local echo does."""
        values = [word & 0xFFFF for word in words]
        station = self.modbus_config.station
        self._execute_request(
            lambda: self._client.write_registers(address, values, device_id=station),
            matches_request=lambda reply: (
                getattr(reply, "address", 0) == address and getattr(reply, "count", 0) == len(words)
            ),
            description=f"write {len(words)} registers at {address}",
            attempt_count=attempt_count,
        )

    def _execute_request(
        self,
        send_request: Callable[[], ModbusPdu],
        matches_request: Callable[[ModbusPdu], bool],
        description: str,
        attempt_count: int,
    ) -> ModbusPdu:
        """Return the first reply that `matches_request` accepts, in `attempt_count` attempts."""
        for _ in range(attempt_count):
            self._received_frame = b""
            try:
                reply = send_request()
            except ModbusException, OSError:
                reply = None
            exception_code = getattr(reply, "exception_code", 0) if reply and reply.isError() else 0
            if exception_code and not self._is_exception_frame():
                reply = None
                exception_code = 0
            self._is_device_busy = exception_code in _RETRYABLE_EXCEPTION_CODES
            if self._received_frame and self._received_frame.startswith(self._sent_frame):
                self._enable_echo_handling()
            elif exception_code and not self._is_device_busy:
                raise self._create_exception_response_error(description, exception_code)
            elif reply and not exception_code and matches_request(reply):
                return reply
            self._discard_partial_reply()
        raise self._create_no_reply_error()

    def _enable_echo_handling(self) -> None:
        """Skip the echo of each request, which a two-wire adapter puts before the PLC's reply."""
        self._has_local_echo = True
        # pymodbus takes this option publicly only when a serial client is created, never for TCP.
        self._client.transaction.comm_params.handle_local_echo = True

    def _is_exception_frame(self) -> bool:
        """Return False for an undecodable reply, which pymodbus also reports as an exception.

        Only Modbus TCP needs the check, since it has no CRC to reject such a reply.
        """
        function_code = self._received_frame[_TCP_FUNCTION_OFFSET : _TCP_FUNCTION_OFFSET + 1]
        return not is_modbus_tcp(self.port) or function_code >= b"\x80"

    def _discard_partial_reply(self) -> None:
        """Prevent the rest of a bad reply from being read as the next reply."""
        if isinstance(self.port, TcpAddress):
            self._client.close()
        if self._is_device_busy or (self._received_frame and not is_modbus_tcp(self.port)):
            time.sleep(compute_transmission_seconds(self.modbus_config, _MAX_FRAME_BYTES))

    def _create_exception_response_error(
        self, description: str, exception_code: int
    ) -> ModbusExceptionResponseError:
        reason = _EXCEPTION_NAMES.get(exception_code, exception_code)
        error = ModbusExceptionResponseError(
            f"the device on {self.port} refused to {description}: {reason}",
            "Check that it is the right PLC, and the plant's target.",
            code=ErrorCode.CONNECTION_FAILED,
        )
        error.exception_code = exception_code
        return error

    def _create_no_reply_error(self) -> ModbusConnectionError:
        config = self.modbus_config
        station = f"station {config.station}"
        if self._is_device_busy:
            message = f"{station} on {self.port} is busy, or its gateway does not reach it"
        elif self._has_local_echo:
            message = f"{self.port} only echoes what is sent: {station} does not answer"
        elif self._received_frame:
            message = f"only damaged replies from {station} on {self.port}"
        else:
            message = f"no reply from {station} on {self.port}"
        settings = station
        if not isinstance(self.port, TcpAddress):
            settings += f", {config.framing.upper()}, {config.baud} baud, parity {config.parity}"
        hint = f"Check the cable and the power, and [modbus] in the plant file ({settings})."
        has_answered = self._is_device_busy or self._max_answered_words
        if isinstance(self.port, TcpAddress) and not has_answered:
            other_port = self.port._replace(is_rtu=not self.port.is_rtu)
            device = "a Modbus TCP device" if self.port.is_rtu else "a transparent serial converter"
            hint += f"\nFor {device}, use {other_port}."
        return ModbusConnectionError(message, hint, code=ErrorCode.CONNECTION_FAILED)

    def _trace_packet(self, is_sending: bool, packet: bytes) -> bytes:
        if is_sending:
            self._sent_frame = packet
        else:
            self._received_frame = max(self._received_frame, packet, key=len)
        return packet


@contextmanager
def open_modbus_client(port: str | None, plant: Plant) -> Iterator[ModbusClient]:
    """Connect to `port`, or to the port of `plant` if it is None."""
    resolved_port = resolve_port(port, plant)
    check_station_number(resolved_port, plant)
    client = ModbusClient(resolved_port, plant.modbus)
    try:
        client.open_connection()
        yield client
    finally:
        client.close()


def _get_response_timeout(config: ModbusConfig, timeouts: LinkTimeouts) -> float:
    return timeouts.response + compute_transmission_seconds(config, _MAX_FRAME_BYTES)


def _open_idle_port(device: str, config: ModbusConfig, timeouts: LinkTimeouts) -> serial.Serial:
    """Open `device`, and raise CheckError if another master is transmitting on it.

    pymodbus would neither report why the port cannot be opened, nor listen before it sends.
    """
    listen_seconds = timeouts.bus_listen * (_SHARED_BUS_LISTEN_FACTOR if config.is_shared else 1)
    try:
        serial_port = serial.Serial(
            device,
            exclusive=True,
            timeout=listen_seconds,
            write_timeout=_get_response_timeout(config, timeouts),
            **get_serial_settings(config),
        )
        # An adapter often produces one stray byte when it is opened. A frame is longer.
        rest_size = _MIN_FRAME_BYTES - 1
        has_traffic = serial_port.read(1) and len(serial_port.read(rest_size)) == rest_size
    except Exception as error:  # pyserial does not wrap the errors of each operating system
        raise _create_open_error(device, error) from error
    if has_traffic:
        serial_port.close()
        raise CheckError(
            f"another master is transmitting on {device}, so nothing was sent",
            "Stop its polling first, or have the SCADA write the list from "
            "`patterncc upload --export`.",
            code=ErrorCode.CONFLICT,
        )
    return serial_port


def _create_open_error(device: str, error: Exception) -> ModbusConnectionError:
    # On Windows pyserial sets no errno, and the system's message is in the user's language.
    is_in_use = getattr(error, "errno", 0) in (errno.EAGAIN, errno.EBUSY, errno.EACCES)
    if is_in_use or "PermissionError" in str(error):
        return ModbusConnectionError(
            f"{device} is busy, or you have no permission to use it",
            "Close the program that has it open, such as the PLC's editor or `monitor`.",
            code=ErrorCode.CONNECTION_FAILED,
        )
    device_names = ", ".join(sorted(port.device for port in comports())) or "none"
    return ModbusConnectionError(
        f"cannot open {device}: {error}",
        "Check its name, that the adapter is plugged in, and [modbus] in the plant file.\n"
        f"Serial ports on this computer: {device_names}. For a network, write tcp://host:port.",
        code=ErrorCode.CONNECTION_FAILED,
    )
