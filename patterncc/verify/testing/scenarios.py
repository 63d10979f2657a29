"""Tests scenarios beyond one undisturbed cycle: sample timing, restarts, power-up and idle time."""

from collections.abc import Callable, Mapping
from itertools import islice

from patterncc.abi.register_map import Status
from patterncc.ir.plant import NOT_JUDGED_CODE
from patterncc.verify.testing.drivers import (
    DetectorDriver,
    ProgramDriver,
    TestDriver,
    WiredInputDriver,
)
from patterncc.verify.testing.expected import CycleTestCase, ObservedOutputs
from patterncc.verify.testing.vectors import get_faulty_count

FINE_SCAN_MS = 7  # around a sample's instant; it does not divide the period, so drift is detected
_COARSE_SCAN_MS = 20  # between samples
_TIMER_TICK_MS = 100
_HOLD_DURATION_MS = 3 * 3_600_000  # longer than a PLC's timer can count
_HOLD_SCAN_MS = 250


def check_restart(
    driver: TestDriver, aborted_case: CycleTestCase, next_case: CycleTestCase, sample_count: int
) -> None:
    """Check that `sample_count` samples of `aborted_case` do not affect `next_case`."""
    _feed_partial_cycle(driver, aborted_case, sample_count)
    driver.run_case(_annotate_case(next_case, f"begun {sample_count} samples into another cycle"))


def check_idle_calls(
    driver: DetectorDriver, case: CycleTestCase, faulty_readings: list[int]
) -> None:
    """Check that calls without a Tick, and Ticks outside a cycle, take no sample."""
    samples = case.counts.T.tolist()
    driver.machine.simulate_power_cut()
    unstarted_case = _annotate_case(case, "before any Start")
    for readings in samples:
        driver.call_block(tick=True, readings=readings)
        driver.check_outputs(unstarted_case, 0, "after a Tick")
    case = _annotate_case(case, "with faulty readings between the Ticks")
    driver.call_block(start=True, readings=faulty_readings)
    for sample, readings in enumerate(samples, 1):
        driver.call_block(readings=faulty_readings)
        driver.check_outputs(case, sample - 1)
        driver.call_block(tick=True, readings=readings)
        driver.check_outputs(case, sample)
    for tick in (False, True, True):
        driver.call_block(tick=tick, readings=faulty_readings)
        driver.check_outputs(case, len(samples), "after the cycle")
    driver.check_traps(case)
    driver.cycle_count += 1


def check_sample_timing(
    driver: ProgramDriver,
    case: CycleTestCase,
    start_cycle: Callable[[], object],
    history_offsets: Mapping[str, int],
) -> None:
    """Run `case` with realistic scans, and every sensor faulty except around each sample's instant.

    `start_cycle` must return after the scan that begins a cycle, which takes `FINE_SCAN_MS`.
    """
    plc = driver.plc
    period_ms = driver.period_ms
    case = _annotate_case(case, "with faulty readings between the sample instants")
    start_cycle()
    _set_faulty_readings(driver)
    start_ms = plc.time_ms - FINE_SCAN_MS
    early_tolerance_ms = min(_TIMER_TICK_MS, period_ms // 2)
    for sample, readings in enumerate(case.counts.T.tolist(), 1):
        due_ms = start_ms + sample * period_ms
        plc.run(due_ms - early_tolerance_ms - plc.time_ms, _COARSE_SCAN_MS)
        if not (plc.manifest.latency and plc.status & Status.EVALUATING):
            driver.check_outputs(case, sample - 1, f"just before sample {sample} is due")
        plc.set_readings(readings)
        while plc.time_ms <= due_ms + 2 * FINE_SCAN_MS:
            plc.scan(FINE_SCAN_MS)
        _set_faulty_readings(driver)
        if not plc.manifest.table:
            driver.check_outputs(case, sample)
    plc.run(period_ms - 2 * FINE_SCAN_MS, _COARSE_SCAN_MS)
    delay = "one period"
    if plc.manifest.latency:
        driver.finish_evaluation(_COARSE_SCAN_MS)
        delay = f"{driver.max_latency_scans} scans"
    driver.check_outputs(case, driver.plant.sample_count, f"{delay} after the last sample")
    if plc.status & (Status.RUNNING | Status.EVALUATING):
        message = f"the cycle is not over {delay} after its last sample"
        raise driver.create_counterexample_error(message, case)
    _check_history(driver, case, history_offsets)
    _check_alarm_latches(driver, case)
    driver.check_traps(case)
    driver.cycle_count += 1


def check_verdict_hold(driver: WiredInputDriver, case: CycleTestCase) -> None:
    """Check that the verdict stays for hours, with the start input on and then off."""
    driver.run_case(case)
    _set_faulty_readings(driver)
    for level in (1, 0):
        driver.plc.set_input("plc.start", level)
        if driver.plc.run(_HOLD_DURATION_MS, _HOLD_SCAN_MS, driver.verdict_cells):
            message = "the verdict changes although no cycle has started"
            raise driver.create_counterexample_error(message, case)
        driver.check_outputs(case, driver.plant.sample_count, "hours after the cycle")
    driver.check_traps(case)


def check_power_up(driver: WiredInputDriver, case: CycleTestCase, sample_count: int) -> None:
    """Check that after a power cut at `sample_count`, only a new start edge begins a cycle."""
    plc = driver.plc
    _feed_partial_cycle(driver, case, sample_count)
    case = _annotate_case(
        case, f"with the power cut after sample {sample_count} and the start input on"
    )
    latched_alarms = driver.read_alarms("latched")
    # No crop runs here, so a loop is in a step only while it drains. A cut then is not judged.
    is_in_step = any(plc.read_array("steps"))
    expected = ObservedOutputs(NOT_JUDGED_CODE) if is_in_step else ObservedOutputs()
    plc.simulate_power_cut()
    plc.scan(FINE_SCAN_MS)
    for _ in range(driver.plant.sample_count + 2):
        if driver.read_outputs() != expected or plc.status & Status.RUNNING:
            message = "a cycle or its verdict appears after power-up"
            raise driver.create_counterexample_error(message, case)
        plc.scan(driver.period_ms)
    if not latched_alarms <= driver.read_alarms("latched"):
        raise driver.create_counterexample_error("a power cut clears a latched alarm", case)
    driver.run_case(case)


def _annotate_case(case: CycleTestCase, scenario: str) -> CycleTestCase:
    return case._replace(description=f"{case.description}, {scenario}")


def _set_faulty_readings(driver: ProgramDriver) -> None:
    driver.plc.set_readings(map(get_faulty_count, driver.plant.sensors))


def _feed_partial_cycle(driver: TestDriver, case: CycleTestCase, sample_count: int) -> None:
    for _ in islice(driver.feed_samples(case.counts.T.tolist()), sample_count + 1):
        pass


def _check_history(
    driver: ProgramDriver, case: CycleTestCase, history_offsets: Mapping[str, int]
) -> None:
    history = driver.plc.read_array("history")
    for sensor, counts in zip(driver.plant.sensors, case.counts.tolist(), strict=True):
        expected_counts = counts[:1] if sensor.is_scalar else counts
        start = history_offsets[sensor.name] + 1
        if history[start : start + len(expected_counts)] != expected_counts:
            message = f"the history does not hold the samples of {sensor.name}"
            raise driver.create_counterexample_error(message, case)


def _check_alarm_latches(driver: ProgramDriver, case: CycleTestCase) -> None:
    plc = driver.plc
    shadow_alarms = {(alarm.kind, alarm.name) for alarm in plc.manifest.alarms if alarm.shadow}
    latching_alarms = driver.read_outputs().alarms - shadow_alarms
    if unlatched_alarms := latching_alarms - driver.read_alarms("latched"):
        _, name = min(unlatched_alarms)
        message = f'the alarm "{name}" is raised but does not latch'
        raise driver.create_counterexample_error(message, case)
    if latching_alarms and driver.plant.alarms.healthy and plc.read_port("alarms.healthy"):
        message = "the healthy contact stays on with an alarm latched"
        raise driver.create_counterexample_error(message, case)
