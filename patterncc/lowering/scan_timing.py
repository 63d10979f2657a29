"""The limits on a program's scan time, and the engine size that meets them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from patterncc.abi.register_map import RegisterMap
from patterncc.abi.table_encoding import get_row_capacity
from patterncc.ir.features import MAX_WINDOW_LENGTH
from patterncc.ir.plant import Plant
from patterncc.ir.scan_program import FIRST_SCAN, negate
from patterncc.lowering.costs import Cost, CostModel, ScanKind, bound_scan_cost
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.lowering.table_engine import EnginePlan, TableEngine

TASK_INTERVAL_MS = 50  # the longest cyclic task interval that the manual allows
CLOCK_HALF_PERIOD_MS = 500  # a scan this long can miss a pulse of the 1 s clock
_DEFAULT_MIN_ROWS = 8
_MIN_ROWS = 2  # the lowest count of a CountedLoop


class ScanLimits(NamedTuple):
    watchdog_ms: int | None
    period_ms: int | None  # None if the plant takes no samples

    @property
    def max_scan_ms(self) -> int:
        """A sample is up to two scans late, and must be taken before the next one is due."""
        limits = [CLOCK_HALF_PERIOD_MS - 1]
        if self.watchdog_ms is not None:
            limits.append(self.watchdog_ms - 1)
        if self.period_ms is not None:
            limits.append(self.period_ms // 2)
        return min(limits)


class ScanBounds(NamedTuple):
    longest: Cost
    engine: Cost  # the longest scan in which a table engine evaluates rows


@dataclass(frozen=True)
class TimedProgram:
    """A scan program with upper bounds on its timing, for every table that fits its bank."""

    program: LoweredProgram
    limits: ScanLimits
    engine_plan: EnginePlan | None  # None without a table engine
    scans: ScanBounds

    @property
    def meets_limits(self) -> bool:
        return self.scans.longest.milliseconds <= self.limits.max_scan_ms

    @property
    def latency_scans(self) -> int:
        """The most scans from a sample to its alarms and verdict, with the one that takes it."""
        if self.engine_plan is None:
            return 1
        # The verdict ends a scan early, and an engine that can lag pauses at the first fault.
        return self._full_scan_count + 1 + int(self.engine_plan.can_lag)

    @property
    def latency_ms(self) -> int:
        """The duration of `latency_scans`, if the PLC starts a scan at least every 50 ms."""
        full_scan_ms = max(TASK_INTERVAL_MS, self.scans.engine.milliseconds)
        if self.engine_plan and self.engine_plan.can_lag:
            return self.latency_scans * full_scan_ms
        # The scan that the verdict adds has no rows of its own.
        return (self.latency_scans - 1) * full_scan_ms + TASK_INTERVAL_MS

    @property
    def _full_scan_count(self) -> int:
        assert self.engine_plan is not None
        return math.ceil(
            get_row_capacity(self.program.register_map) / self.engine_plan.rows_per_scan
        )


def get_scan_limits(plant: Plant, cost_model: CostModel) -> ScanLimits:
    return ScanLimits(
        watchdog_ms=plant.watchdog_ms or cost_model.watchdog_ms,
        period_ms=int(plant.period * 1000) if plant.sensors else None,
    )


def fit_program(
    register_map: RegisterMap,
    cost_model: CostModel,
    lower: Callable[[EnginePlan | None], LoweredProgram],
) -> TimedProgram:
    """Call `lower` with the engine plan that meets the scan limits, or else with the smallest."""
    limits = get_scan_limits(register_map.plant, cost_model)

    def lower_and_measure(engine_plan: EnginePlan | None) -> TimedProgram:
        program = lower(engine_plan)
        return TimedProgram(program, limits, engine_plan, bound_scans(program, cost_model))

    if not (register_map.table_mode and limits.period_ms):
        return lower_and_measure(None)
    scans_per_period = max(1, limits.period_ms // TASK_INTERVAL_MS - 2)
    default_rows = max(
        _DEFAULT_MIN_ROWS, math.ceil(get_row_capacity(register_map) / scans_per_period)
    )
    timed_program = lower_and_measure(EnginePlan(default_rows))
    if timed_program.meets_limits and timed_program.latency_ms <= limits.period_ms:
        return timed_program

    # A resized engine leaves half of the watchdog and clock limits to the engineer's own program.
    shared_ms = min(limits.watchdog_ms or CLOCK_HALF_PERIOD_MS, CLOCK_HALF_PERIOD_MS)
    goal_ms = min(limits.max_scan_ms, shared_ms // 2)
    smallest = lower_and_measure(EnginePlan(_MIN_ROWS, can_lag=True))
    larger = lower_and_measure(EnginePlan(_MIN_ROWS + 1, can_lag=True))
    row_ns = larger.scans.engine.nanoseconds - smallest.scans.engine.nanoseconds
    spare_ns = goal_ms * 10**6 - smallest.scans.engine.nanoseconds
    row_count = min(default_rows, _MIN_ROWS + max(0, spare_ns // row_ns))
    timed_program = lower_and_measure(EnginePlan(row_count))
    if timed_program.latency_ms <= limits.period_ms:
        return timed_program
    return lower_and_measure(EnginePlan(row_count, can_lag=True))


def bound_scans(program: LoweredProgram, cost_model: CostModel) -> ScanBounds:
    """Bound the two kinds of scan: those that check a bank of settings, and all others."""
    engine, checking_bank = TableEngine(program.scope), program.scope.checking_bank
    # A bank is checked only between cycles, and at power-up. If a cycle starts in that scan, the
    # engine stops at the table's first row, which waits for a sample.
    commit_kind = ScanKind(frozenset(), {engine.is_idle: 1, engine.is_window_summed: 0})
    commit_scan = bound_scan_cost(program, cost_model, commit_kind)
    if not program.register_map.table_mode:
        return ScanBounds(commit_scan, Cost())
    longest_window = min(MAX_WINDOW_LENGTH, program.register_map.plant.sample_count)
    iteration_limits = {negate(checking_bank): 0, engine.is_window_summed: longest_window}
    engine_kind = ScanKind(frozenset({FIRST_SCAN, checking_bank}), iteration_limits)
    engine_scan = bound_scan_cost(program, cost_model, engine_kind)
    return ScanBounds(Cost(*map(max, commit_scan, engine_scan, strict=True)), engine_scan)
