"""Differential testing: sends the same input to a PLC and a reference PLC, and compares memory."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from patterncc.abi.register_map import Command, Status
from patterncc.runtime.commissioning.memory_comparison import (
    LARGE_FIELDS,
    MemoryComparator,
    ProgramMismatchError,
    get_field_differences,
)
from patterncc.runtime.deployment.bank_transfer import encode_for_plc, read_active_settings
from patterncc.runtime.modbus.heartbeat import HeartbeatMonitor
from patterncc.runtime.modbus.plc_client import HeartbeatTimeoutError, PlcClient
from patterncc.runtime.softplc.controller import CycleSamples, SoftPlc
from patterncc.support.diagnostics import CheckError
from patterncc.support.parameters import format_parameter

_BUSY_FLAGS = Status.RUNNING | Status.EVALUATING | Status.DRAINING
_BUSY_POLL_INTERVAL = 0.2
_MAX_EVALUATION_POLLS = 200  # each poll takes at least one scan, and no evaluation takes this many


class BenchTester:
    def __init__(self, plc_client: PlcClient, reference_plc: SoftPlc, max_read_words: int) -> None:
        self.plc_client = plc_client
        self.reference_plc = reference_plc
        self.reference_client = replace(plc_client, register_access=reference_plc)
        self.memory_comparator = MemoryComparator(
            plc_client.register_access, reference_plc, self._renew_bench_mode, max_read_words
        )
        self.passed_cycle_count = 0

    @contextmanager
    def enter_bench_mode(self, timeout: float, valid_cycle: CycleSamples) -> Iterator[None]:
        """Hold both PLCs in bench mode, and start by copying the PLC's memory to the reference."""
        self._wait_for_bench_mode(timeout)
        try:
            self._check_heartbeat()
            self._synchronize_reference(valid_cycle)
            yield
        except BaseException:
            with suppress(CheckError):  # if this fails, bench mode ends at the PLC's own timeout
                self._leave_bench_mode()
            raise
        if Status.BENCH in self._leave_bench_mode():
            raise self._create_mismatch("the PLC does not leave bench mode when it is told to")

    def write_words(self, address: int, words: Sequence[int]) -> None:
        for client in (self.plc_client, self.reference_client):
            client.register_access.write_words(address, words)

    def send_command(self, command: Command, checkpoint: str) -> None:
        """Send `command` to both PLCs, which also renews bench mode."""
        self._send_reference_command(command | Command.BENCH)
        status = self.plc_client.send_command(command | Command.BENCH)
        if Status.BENCH not in _wait_for_evaluation(self.plc_client, status):
            raise self._create_mismatch(
                f"the PLC left bench mode ({checkpoint}); if a real cycle began, try again"
            )

    def run_cycle(self, samples: CycleSamples, description: str) -> None:
        """Play `samples`. Compare after the last, and whenever the verdict or an alarm changes."""
        name = f"test cycle {self.passed_cycle_count + 1} ({description})"
        is_first_cycle = not self.passed_cycle_count
        self.send_command(Command.START, name)
        if is_first_cycle:
            self.scan_and_compare(f"at the start of {name}")
        results = self._get_reference_results()
        for sample, readings in enumerate(samples, 1):
            self.write_words(self.reference_plc.field_addresses["readings"], readings)
            self.send_command(Command.TICK, name)
            previous_results = results
            results = self._get_reference_results()
            is_last_sample = sample == len(samples)
            if is_last_sample or results != previous_results or (is_first_cycle and sample == 1):
                excluded_fields = () if is_first_cycle and is_last_sample else LARGE_FIELDS
                self.scan_and_compare(f"after sample {sample} of {name}", excluded_fields)
        self.passed_cycle_count += 1

    def scan_and_compare(
        self, checkpoint: str, excluded_fields: Iterable[str] = LARGE_FIELDS
    ) -> None:
        """Run one more scan, in which the pulses of the last command end, and compare memory."""
        self.send_command(Command(0), checkpoint)
        self._compare_memories(checkpoint, excluded_fields)

    def compare_after_bench_mode(self) -> None:
        """Compare all but the real readings. Ignore a mismatch if a real cycle has begun."""
        self._send_reference_command(Command.LEAVE)
        self.plc_client.send_command(Command.LEAVE)  # only to wait for a scan
        try:
            self._compare_memories("after leaving the bench", (*LARGE_FIELDS, "readings"))
        except ProgramMismatchError:
            if Status.BENCH_CYCLE in self.plc_client.read_status():
                raise

    def _compare_memories(self, checkpoint: str, excluded_fields: Iterable[str]) -> None:
        if differences := self.memory_comparator.find_differences(excluded_fields):
            raise ProgramMismatchError(
                f"{checkpoint}, the PLC's memory differs from the listing's", differences
            )

    def _send_reference_command(self, command: Command) -> None:
        self.reference_plc.plc.send_command(command)
        _wait_for_evaluation(self.reference_client, self.reference_plc.plc.status)

    def _wait_for_bench_mode(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while Status.BENCH not in (status := self.plc_client.send_command(Command.BENCH)):
            busy_flags = status & _BUSY_FLAGS
            is_busy = busy_flags or any(self.plc_client.read_values("steps")["steps"])
            if not is_busy and Status.BENCH not in self.plc_client.send_command(Command.BENCH):
                raise self._create_mismatch("the PLC is idle, but does not enter bench mode")
            if is_busy and time.monotonic() > deadline:
                raise ProgramMismatchError(
                    "the PLC refuses bench mode: a cycle, an immersion or a drain is under way",
                    get_field_differences(self.reference_plc, busy_flags or "steps"),
                    f"Try again when it is over, or with a longer {format_parameter('wait')}.",
                )
            time.sleep(_BUSY_POLL_INTERVAL if is_busy else 0)

    def _renew_bench_mode(self) -> None:
        """Restart the PLC's bench timeout during a long read. Never enter bench mode."""
        if Status.BENCH in self.plc_client.read_status():
            self.plc_client.send_command(Command.BENCH)

    def _leave_bench_mode(self) -> Status:
        """Send LEAVE once the engine is idle, since the program ignores it until then."""
        _wait_for_evaluation(self.plc_client, self.plc_client.read_status())
        return self.plc_client.send_command(Command.LEAVE)

    def _check_heartbeat(self) -> None:
        try:
            for _ in ("on", "off"):
                HeartbeatMonitor(self.plc_client).check_heartbeat()
        except HeartbeatTimeoutError:
            raise self._create_mismatch("the heartbeat does not change", Status.HEARTBEAT) from None

    def _synchronize_reference(self, samples: CycleSamples) -> None:
        """Copy the PLC's memory to the reference.

        The reference first runs `samples` alone, to find the words that depend on the clock.
        """
        comparator = self.memory_comparator
        active_settings = read_active_settings(self.plc_client)
        bank = encode_for_plc(self.plc_client, active_settings) if active_settings else []
        self.reference_plc.initialize_state(begin_crop=False, settings=bank)
        self._send_reference_command(Command.BENCH)
        plc_words = comparator.read_plc_words(comparator.comparison_masks)
        comparator.copy_to_reference(plc_words)
        comparator.mask_time_dependent_bits()
        for sample, readings in enumerate([samples[0], *samples]):
            self.reference_client.write_registers("readings", readings)
            command = Command.TICK if sample else Command.START
            self._send_reference_command(command | Command.BENCH)
            if sample in (1, len(samples)):
                comparator.mask_time_dependent_bits()
        comparator.copy_to_reference(plc_words)

    def _create_mismatch(self, message: str, flag: Status = Status.BENCH) -> ProgramMismatchError:
        return ProgramMismatchError(message, get_field_differences(self.reference_plc, flag))

    def _get_reference_results(self) -> list[list[int]]:
        return [self.reference_plc.plc.read_array(name) for name in ("verdict", "seen")]


def _wait_for_evaluation(client: PlcClient, status: Status) -> Status:
    """Poll from `status` until the table engine is idle, and return the last status."""
    for _ in range(_MAX_EVALUATION_POLLS + client.register_map.bank_words):
        if Status.EVALUATING not in status:
            break
        status = client.read_status()
    return status
