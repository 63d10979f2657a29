"""A TCP server on the loopback interface that passes each request through a test's function."""

import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from functools import partial

READ_REGISTERS = 3
WRITE_REGISTERS = 16


@contextmanager
def start_gateway(handle_request, plc_port=None):
    """Yield "127.0.0.1:port". `handle_request(request, forward)` returns the reply.

    `forward(frame)` sends a Modbus TCP frame to `plc_port` and returns its reply. After a reply
    of None the connection is closed.
    """
    forward = partial(forward_frame, plc_port)

    class GatewayHandler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                while request := self.request.recv(300):
                    if (reply := handle_request(request, forward)) is None:
                        return
                    self.request.sendall(reply)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), GatewayHandler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()


def forward_frame(plc_port, frame):
    with socket.create_connection(("127.0.0.1", int(plc_port.rpartition(":")[2]))) as plc:
        plc.sendall(frame)
        return plc.recv(300)


def get_function_code(request):
    return request[7]


def get_start_address(request):
    return struct.unpack(">H", request[8:10])[0]


def get_register_count(request):
    return struct.unpack(">H", request[10:12])[0]


def create_reply(request, pdu):
    """Return the Modbus TCP frame that answers `request` with `pdu`."""
    return request[:4] + struct.pack(">HB", len(pdu) + 1, request[6]) + pdu


def create_write_reply(request):
    """Return the reply that confirms the write `request`: its function, address and count."""
    return create_reply(request, request[7:12])


def create_exception_reply(request, exception_code):
    return create_reply(request, bytes([get_function_code(request) | 0x80, exception_code]))
