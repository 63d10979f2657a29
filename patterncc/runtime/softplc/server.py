"""Runs a soft PLC behind a pymodbus server, and advances its clock at a given speed."""

import asyncio
import threading
import time
from concurrent.futures import Future

from pymodbus import FramerType
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from patterncc.abi.register_map import Status
from patterncc.runtime.modbus.ports import (
    DIRECT_UNIT_IDS,
    TcpAddress,
    get_serial_settings,
    is_modbus_tcp,
)
from patterncc.runtime.softplc.controller import CycleSamples, SoftPlc
from patterncc.runtime.softplc.datastore import SoftPlcDatastore
from patterncc.runtime.softplc.request_timing import AsynchronousAccess, SynchronousAccess
from patterncc.support.diagnostics import CheckError, ErrorCode

# These durations are in seconds of real time.
_TIME_SLICE = 0.002  # of scanning, after which requests are answered
_BUSY_SLEEP = 0.0005
_IDLE_SLEEP = 0.02
_POST_CYCLE_PAUSE = 0.3  # in which a client can read the cycle at any speed


class SoftPlcServer:
    """Runs in a separate thread. Hold `lock` to access `soft_plc` from any other thread."""

    def __init__(
        self, soft_plc: SoftPlc, port: TcpAddress | str, speed: float, async_io: bool = False
    ) -> None:
        self.soft_plc = soft_plc
        self.speed = speed
        self.memory_access = (
            AsynchronousAccess(soft_plc) if async_io else SynchronousAccess(soft_plc)
        )
        self.lock = threading.RLock()
        self._stop_event = threading.Event()
        self._listening_port: Future[str] = Future()
        self._thread = threading.Thread(target=self._run_event_loop, args=(port,), daemon=True)
        self._thread.start()
        self.port = self._listening_port.result()

    def close(self) -> None:
        self._stop_event.set()
        self._thread.join()

    def wait_until_stopped(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.2)  # on Windows, Ctrl-C cannot interrupt a join with no timeout

    def run_cycle(self, samples: CycleSamples) -> int:
        """Run one cycle with `samples` as fast as possible, and return its verdict code."""
        with self.lock:
            self.memory_access.apply_writes()
            self.soft_plc.run_cycle(samples)
            return self.soft_plc.plc.read("verdict")

    def _run_event_loop(self, port: TcpAddress | str) -> None:
        asyncio.run(self._serve_requests(port))

    async def _serve_requests(self, port: TcpAddress | str) -> None:
        try:
            server = self._create_server(port)
            await server.serve_forever(background=True)
        except Exception:  # pyserial does not wrap the errors of each operating system
            error = CheckError(
                f"cannot listen on {port}",
                "Check the name, and that no other program uses it.",
                code=ErrorCode.CONNECTION_FAILED,
                parameter="port",
            )
            self._listening_port.set_exception(error)
            return
        if isinstance(port, TcpAddress) and isinstance(server.transport, asyncio.Server):
            port = port._replace(port_number=server.transport.sockets[0].getsockname()[1])
        self._listening_port.set_result(str(port))
        try:
            await self._run_clock()
        finally:
            await server.shutdown()

    def _create_server(self, port: TcpAddress | str) -> ModbusTcpServer | ModbusSerialServer:
        config = self.soft_plc.plant.modbus
        unit_ids = (config.station, *(DIRECT_UNIT_IDS if is_modbus_tcp(port) else ()))
        datastore = SoftPlcDatastore(self.memory_access, self.lock, unit_ids)
        # pymodbus requires a device. Device 0 accepts every unit id, and its data is never used.
        placeholder = SimDevice(0, simdata=[SimData(0, datatype=DataType.REGISTERS)])
        if isinstance(port, TcpAddress):
            return ModbusTcpServer(
                placeholder,
                framer=FramerType.RTU if port.is_rtu else FramerType.SOCKET,
                address=(port.host, port.port_number),
                ignore_missing_devices=True,
                trace_pdu=datastore.route_pdu,
            )
        return ModbusSerialServer(
            placeholder,
            framer=FramerType(config.framing),
            port=port,
            ignore_missing_devices=True,
            trace_pdu=datastore.route_pdu,
            **get_serial_settings(config),
        )

    async def _run_clock(self) -> None:
        """Advance the PLC's clock by `speed` times the real time, until the server is closed."""
        previous_time = time.monotonic()
        pause_end = 0.0
        backlog_ms = 0.0  # simulated time that is due; at most that of one real second
        while not self._stop_event.is_set():
            now = time.monotonic()
            with self.lock:
                # The timeout of bench mode is meant for a client, which works in real time.
                is_real_time = now < pause_end or Status.BENCH in self.soft_plc.plc.status
                speed = min(self.speed, 1) if is_real_time else self.speed
                backlog_ms = min(backlog_ms + 1000 * speed * (now - previous_time), 1000 * speed)
                previous_time = now
                while backlog_ms >= 1 and time.monotonic() < now + _TIME_SLICE:
                    start_ms = self.soft_plc.plc.time_ms
                    self.memory_access.apply_writes()
                    if self.soft_plc.advance_time(int(backlog_ms)):
                        pause_end = now + _POST_CYCLE_PAUSE
                        backlog_ms = 0
                    backlog_ms = max(0, backlog_ms - (self.soft_plc.plc.time_ms - start_ms))
            await asyncio.sleep(_BUSY_SLEEP if backlog_ms >= 1 else _IDLE_SLEEP)
