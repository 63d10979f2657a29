"""Executes the Modbus requests that a pymodbus server receives on the memory of a soft PLC."""

from collections.abc import Sequence
from threading import RLock

from pymodbus.constants import ExcCodes
from pymodbus.exceptions import NoSuchIdException
from pymodbus.pdu import ModbusPdu, PDUexception, StoreGet, StoreSet

from patterncc.runtime.softplc.address_map import MappedWord, find_bit
from patterncc.runtime.softplc.request_timing import SynchronousAccess

_BIT_FUNCTIONS = (1, 2, 5, 15)
_WORD_FUNCTIONS = (3, 4, 6, 16)
_SINGLE_WRITE_FUNCTIONS = (5, 6)
# By function, the most bits or words in 128 characters. pymodbus enforces the limits of RTU.
_MAX_ASCII_COUNTS = frozendict({1: 464, 2: 464, 3: 29, 4: 29, 15: 432, 16: 27})


class SoftPlcDatastore:
    """Answers the requests for `unit_ids` through `memory_access`, while it holds `lock`."""

    def __init__(
        self, memory_access: SynchronousAccess, lock: RLock, unit_ids: Sequence[int]
    ) -> None:
        self._memory_access = memory_access
        self._lock = lock
        self._unit_ids = unit_ids
        self._last_write_values: list[int] = []

    def route_pdu(self, is_sending: bool, pdu: ModbusPdu) -> ModbusPdu:
        """Advance the program before a request, and route the request to this datastore.

        This is the server's `trace_pdu` hook.
        """
        if is_sending:
            return pdu
        with self._lock:
            self._memory_access.begin_request()
        return _RoutedRequest(pdu, self)

    async def execute_request(self, request: ModbusPdu) -> ModbusPdu:
        """Return the response to `request`. Refuse all but the eight functions of a K120S."""
        if request.dev_id not in self._unit_ids:  # the K120S accepts no broadcast
            raise NoSuchIdException(str(request.dev_id))  # pymodbus then sends no reply
        if request.function_code in (*_BIT_FUNCTIONS, *_WORD_FUNCTIONS) or request.isError():
            return await request.build_response(self._read_values, self._write_values)
        return PDUexception(request.dev_id, request.function_code, ExcCodes.ILLEGAL_FUNCTION)

    async def _read_values(
        self, unit_id: int, function_code: int, address: int, count: int
    ) -> list[int] | list[bool] | ExcCodes:
        words = self._resolve_addresses(function_code, address, count)
        if isinstance(words, ExcCodes):
            return words
        with self._lock:
            # pymodbus reads a single write back to build its reply, which must echo the request.
            is_echo = function_code in _SINGLE_WRITE_FUNCTIONS
            values = self._last_write_values if is_echo else self._memory_access.read_words(words)
        return [bool(value) for value in values] if function_code in _BIT_FUNCTIONS else values

    async def _write_values(
        self, unit_id: int, function_code: int, address: int, values: Sequence[int] | Sequence[bool]
    ) -> ExcCodes | None:
        words = self._resolve_addresses(function_code, address, len(values))
        if isinstance(words, ExcCodes):
            return words
        if not all(word.is_writable for word in words):
            return ExcCodes.ILLEGAL_ADDRESS
        with self._lock:
            self._last_write_values = [int(value) for value in values]
            self._memory_access.write_words(words, self._last_write_values)
        return None

    def _resolve_addresses(
        self, function_code: int, start: int, count: int
    ) -> list[MappedWord] | ExcCodes:
        """Return `count` words or bits from the address `start`, or the exception to reply with."""
        soft_plc = self._memory_access.soft_plc
        config = soft_plc.plant.modbus
        if config.framing == "ascii" and count > _MAX_ASCII_COUNTS.get(function_code, count):
            return ExcCodes.ILLEGAL_VALUE
        if function_code in _WORD_FUNCTIONS and count > (config.max_words or count):
            return ExcCodes.ILLEGAL_VALUE
        words = []
        for address in range(start, start + count):
            if function_code in _BIT_FUNCTIONS:
                word = find_bit(soft_plc.address_map, address)
            else:
                word = soft_plc.address_map.get(address)
            if word is None:
                return ExcCodes.ILLEGAL_ADDRESS
            words.append(word)
        return words


class _RoutedRequest(ModbusPdu):
    """A request that `datastore` answers, in place of the server's own copy of the memory."""

    def __init__(self, request: ModbusPdu, datastore: SoftPlcDatastore) -> None:
        super().__init__(True, request.dev_id, transaction_id=request.transaction_id)
        self.function_code = request.function_code
        self._request = request
        self._datastore = datastore

    async def build_response(self, v_get: StoreGet, v_set: StoreSet) -> ModbusPdu:
        return await self._datastore.execute_request(self._request)
