import os
import shutil
import subprocess
import time
from dataclasses import replace

import pytest

from patterncc.runtime.modbus.timeouts import DEFAULT_TIMEOUTS, LinkTimeouts
from tests.runtime.sites import PlantWorkspace

TEST_TIMEOUTS = LinkTimeouts(
    response=30, bus_listen=0.002, command=30, heartbeat=30, heartbeat_poll_interval=0.001
)


@pytest.fixture(autouse=True)
def set_timeouts():
    """Use timeouts that do not expire on a busy computer. Yield a function that changes them."""

    def update_timeouts(**seconds):
        DEFAULT_TIMEOUTS.set(replace(DEFAULT_TIMEOUTS.get(), **seconds))

    with DEFAULT_TIMEOUTS.set(TEST_TIMEOUTS):
        yield update_timeouts


@pytest.fixture(params=["sync", "async"])
def workspace(tmp_path, request):
    """Run the test with both kinds of Modbus access in the soft PLC."""
    return PlantWorkspace(tmp_path, async_io=request.param == "async")


@pytest.fixture
def sync_workspace(tmp_path):
    """For a test that starts no server, or whose result does not depend on the kind of access."""
    return PlantWorkspace(tmp_path)


@pytest.fixture
def serial_ports(tmp_path):
    """Yield the paths of two connected pseudo-terminals: the PLC's and the client's."""
    if os.name != "posix" or not shutil.which("socat"):
        pytest.skip("socat is not installed")
    paths = [tmp_path / "plc-port", tmp_path / "client-port"]
    with subprocess.Popen(["socat", *(f"pty,raw,echo=0,link={path}" for path in paths)]) as process:
        while not all(path.exists() for path in paths):
            assert process.poll() is None
            time.sleep(0.01)
        yield [str(path) for path in paths]
        process.terminate()
