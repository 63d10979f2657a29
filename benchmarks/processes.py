"""Measures the CPU time and peak memory of a new Python process. This needs Linux."""

import subprocess
import sys

# The child measures itself, since the parent's memory would otherwise count toward its peak.
_CHILD_SCRIPT = """
import os, sys, time
try:
    {code}
except SystemExit as stop:
    if stop.code not in (None, 0, 1):
        raise
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
seconds = time.process_time() + sum(os.times()[2:4])
start = time.process_time()
{then}
print(seconds, int(peak) / 1024, time.process_time() - start, file=sys.stderr)
"""


def measure_process(code, then="", repeat_count=1, working_directory=None):
    """Return the CPU seconds and peak megabytes of `code`, and the CPU seconds of `then`.

    `code` is one line, and `then` runs after it in the same process. The fastest of `repeat_count`
    runs is returned.
    """
    command = [sys.executable, "-c", _CHILD_SCRIPT.format(code=code, then=then)]
    measurements = []
    for _ in range(repeat_count):
        process = subprocess.run(command, capture_output=True, text=True, cwd=working_directory)
        if process.returncode or "error: " in process.stderr:
            raise SystemExit(f"failed: {code}\n{process.stderr}")
        measurements.append(tuple(map(float, process.stderr.split()[-3:])))
    return min(measurements)


def format_cli_call(*arguments):
    """Return a line of Python that runs the patterncc command with `arguments`."""
    return f"from patterncc.cli.main import main; main({list(map(str, arguments))})"
