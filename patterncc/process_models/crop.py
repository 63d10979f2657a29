"""Simulates barley yields under light, wind and rain, with PCSE in worker processes.

A `weather` array has a row for each stage, and the columns light, wind and rain.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError

STAGE_COUNT = 3
STAGE_DAYS = 40
# The units are kJ/m2 per day, m/s and mm per day.
WEATHER_UPPER_BOUNDS = frozendict(light=25_000, wind=30, rain=40)
OUTCOME_NAMES = ("yield", "net", "energy", "water")
# Invented prices: the cost in kg/ha of one unit of light, wind and rain for one day.
RESOURCE_PRICES = np.array([5 / 1000, 0.5, 2])
MAX_WORKERS = 8


def compute_outcomes(weather: FloatArray, mass: float) -> dict[str, float]:
    """Return the yield `mass` and the net yield in kg/ha, light in MJ/m2 and rain in mm."""
    totals = STAGE_DAYS * weather.sum(axis=0)
    light_total, _, rain_total = totals
    values = (mass, mass - totals @ RESOURCE_PRICES, light_total / 1000, rain_total)
    return {name: float(value) for name, value in zip(OUTCOME_NAMES, values, strict=True)}


class CropSimulator:
    """A context manager that owns a pool of worker processes.

    It uses `subprocess`, because `multiprocessing` would import the caller's script on Windows.
    """

    def __init__(self, workers: int | None = None) -> None:
        if find_spec("pcse") is None:
            raise InputError(
                "the PCSE crop model is not installed",
                'Install it with: pip install "patterncc[crop]"',
                code=ErrorCode.MISSING_DEPENDENCY,
            )
        self._worker_count = workers or min(MAX_WORKERS, os.cpu_count() or 1)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._workers = [_CropWorkerProcess(stack) for _ in range(self._worker_count)]
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._exit_stack.close()

    def simulate_yields(self, recipes: Sequence[FloatArray]) -> Iterator[float]:
        """Yield the harvest, in kg/ha, for each weather array in `recipes`, in order."""
        for start in range(0, len(recipes), self._worker_count):
            assignments = list(zip(self._workers, recipes[start:], strict=False))
            for worker, weather in assignments:
                worker.send_weather(weather)
            yield from [worker.receive_yield() for worker, _ in assignments]


class _CropWorkerProcess:
    """A `crop_worker` process with a temporary home directory. Both end when `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        home_directory = stack.enter_context(TemporaryDirectory(prefix="patterncc-"))
        self._log_path = Path(home_directory, "messages.txt")
        script_path = Path(__file__).with_name("crop_worker.py")
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(script_path), home_directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(self._log_path.open("wb")),
            bufsize=0,
        )
        stack.enter_context(self._process)  # On exit, this closes its input and waits for it.

    def send_weather(self, weather: FloatArray) -> None:
        assert self._process.stdin
        daily_weather = np.repeat(weather, STAGE_DAYS, axis=0).tolist()
        with suppress(OSError):  # `receive_yield` reports why the worker stopped.
            self._process.stdin.write(json.dumps(daily_weather).encode() + b"\n")

    def receive_yield(self) -> float:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return float(line)
        last_log_line = self._log_path.read_text(errors="replace").strip().rpartition("\n")[2]
        raise CheckError(
            f"the crop model stopped: {last_log_line}",
            "Run the command again.",
            code=ErrorCode.CHECK_FAILED,
        )
