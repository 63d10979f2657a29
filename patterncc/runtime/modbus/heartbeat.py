"""Detects a PLC in STOP, which still answers requests with values that look healthy."""

import math
import time

from patterncc.abi.register_map import Status
from patterncc.runtime.modbus.plc_client import HeartbeatTimeoutError, PlcClient

_MIN_POLL_COUNT = 25  # so that a stalled computer does not report a stopped PLC


class HeartbeatMonitor:
    """Polls the heartbeat bit, with the `timeouts` of `plc_client`."""

    def __init__(self, plc_client: PlcClient) -> None:
        self.plc_client = plc_client
        self._level: bool | None = None
        self._toggle_time = -math.inf

    def check_heartbeat(self) -> None:
        """Wait until the heartbeat toggles, unless it has toggled within the timeout."""
        timeouts = self.plc_client.timeouts
        deadline = time.monotonic() + timeouts.heartbeat
        poll_count = 0
        while not self._poll_heartbeat():
            poll_count += 1
            if poll_count > _MIN_POLL_COUNT and time.monotonic() > deadline:
                raise HeartbeatTimeoutError()
            time.sleep(timeouts.heartbeat_poll_interval)

    def _poll_heartbeat(self) -> bool:
        """Read the heartbeat bit, and return whether it has toggled within the timeout."""
        previous_level = self._level
        self._level = Status.HEARTBEAT in self.plc_client.read_status()
        if previous_level not in (None, self._level):
            self._toggle_time = time.monotonic()
        return time.monotonic() < self._toggle_time + self.plc_client.timeouts.heartbeat
