"""The timeouts of a connection to a PLC, and the defaults that API functions use."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class LinkTimeouts:
    """Durations in seconds."""

    response: float = 1.0  # for one reply, in addition to its transmission time
    bus_listen: float = 1.1  # to detect another master; most SCADAs poll at least once a second
    command: float = 2.0  # for the program to apply a write or to execute a command
    heartbeat: float = 2.0  # for the heartbeat bit to toggle
    heartbeat_poll_interval: float = 0.02
    outage: float = 600.0  # for a capture to get replies again after a link failure


_STANDARD_TIMEOUTS = LinkTimeouts()

# The timeouts of a client that is created without any, as the clients of API functions are.
DEFAULT_TIMEOUTS: ContextVar[LinkTimeouts] = ContextVar(
    "DEFAULT_TIMEOUTS", default=_STANDARD_TIMEOUTS
)
