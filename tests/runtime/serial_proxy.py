"""A serial line between a client and a soft PLC, on which a test can change or drop any frame."""

import os
import select
import threading
from functools import partial

import pytest

from tests.runtime.gateway import WRITE_REGISTERS

tty = pytest.importorskip("tty", reason="pseudo-terminals need POSIX")

RTU_READ_REQUEST_BYTES = 8
RTU_WRITE_OVERHEAD_BYTES = 9


def forward_unchanged(index, request, forward):
    return forward()


def is_complete_request(frame):
    """Return whether `frame` is a complete ASCII request, or a complete RTU read or write."""
    if frame.startswith(b":"):
        return frame.endswith(b"\n")
    if len(frame) < RTU_READ_REQUEST_BYTES:
        return False
    return frame[1] != WRITE_REGISTERS or len(frame) >= RTU_WRITE_OVERHEAD_BYTES + frame[6]


class SerialProxy:
    """Passes each request to `handler(index, request, forward)`, which returns the reply.

    `forward()` sends the request to the PLC and returns the PLC's reply.
    """

    def __init__(self):
        self._plc_master, plc_slave = os.openpty()
        self._client_master, client_slave = os.openpty()
        self._descriptors = (self._plc_master, plc_slave, self._client_master, client_slave)
        tty.setraw(plc_slave)
        tty.setraw(client_slave)
        self.plc_port = os.ttyname(plc_slave)
        self.client_port = os.ttyname(client_slave)
        self.request_handled = threading.Semaphore(0)
        self.set_handler(forward_unchanged)
        self._is_open = True
        self._thread = threading.Thread(target=self._handle_requests)
        self._thread.start()

    def set_handler(self, handler):
        self.handler = handler
        self.request_count = 0

    def send_to_client(self, data):
        os.write(self._client_master, data)

    def _handle_requests(self):
        request = b""
        while self._is_open:
            if select.select([self._client_master], [], [], 0.02)[0]:
                # A pseudo-terminal may deliver one write in several parts.
                request += os.read(self._client_master, 1024)
            if is_complete_request(request):
                index = self.request_count
                self.request_count += 1
                reply = self.handler(index, request, partial(self._forward_request, request))
                self.send_to_client(reply or b"")
                self.request_handled.release()
                request = b""

    def _forward_request(self, request):
        os.write(self._plc_master, request)
        is_readable = select.select([self._plc_master], [], [], 30)[0]
        return os.read(self._plc_master, 1024) if is_readable else b""

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        self._is_open = False
        self._thread.join()
        for descriptor in self._descriptors:
            os.close(descriptor)
