"""Reports a program's scan time and latency, and rejects a program that exceeds a scan limit."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

from patterncc.abi.manifest import LatencyEntry
from patterncc.abi.register_map import BANK_HEADER_WORDS
from patterncc.backends.target import TargetCode
from patterncc.ir.plant import Plant
from patterncc.lowering.costs import Cost, CostModel
from patterncc.lowering.scan_timing import CLOCK_HALF_PERIOD_MS, TimedProgram, get_scan_limits
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter

# Lowers the same rules and recipe for another plant.
type PlantLowering = Callable[[Plant], TimedProgram]


def describe_longest_scan(cost: Cost, plant: Plant, cost_model: CostModel) -> str:
    """Return the budget line that compares `cost` with the watchdog."""
    watchdog_ms = get_scan_limits(plant, cost_model).watchdog_ms
    watchdog_text = f"the watchdog is {watchdog_ms} ms" if watchdog_ms else "no watchdog is stated"
    return f"longest scan: {cost_model.describe_cost(cost)} (an estimate; {watchdog_text})"


def describe_timing(timed_program: TimedProgram, cost_model: CostModel) -> Iterator[str]:
    """Yield the budget lines that give the longest scan and the table engine's latency."""
    plant = timed_program.program.register_map.plant
    yield describe_longest_scan(timed_program.scans.longest, plant, cost_model)
    if timed_program.engine_plan:
        yield (
            f"latency of alarms and the verdict: at most {timed_program.latency_scans} scans; "
            f"about {timed_program.latency_ms:,} ms with the slowest table that fits"
        )


def add_timing_notes(code: TargetCode, timed_program: TimedProgram) -> TargetCode:
    """Return `code` with timing notes for the engineer, and the latency entry for `verify`."""
    scope = timed_program.program.scope
    scan_ms = timed_program.scans.longest.milliseconds
    watchdog_ms = timed_program.limits.watchdog_ms
    notes = list(code.notes)
    latency = None

    if scope.plant.watchdog_ms:
        notes.append(f"in the project's parameters, set the watchdog to {watchdog_ms} ms.")
    if watchdog_ms and 2 * scan_ms > watchdog_ms:
        notes.append(
            f"the longest scan leaves your own program only {watchdog_ms - scan_ms} ms of the "
            "watchdog. Measure the scan time on the PLC."
        )
    if timed_program.engine_plan and timed_program.engine_plan.can_lag:
        latency = LatencyEntry(
            scans=timed_program.latency_scans, walking=code.symbols[scope.evaluating.name]
        )
        notes.append(
            f"alarms and the verdict can come up to {timed_program.latency_ms:,} ms after their "
            "sample. Leave that long between the last sample and the next start: a start that "
            'interrupts the engine raises the alarm "not judged".'
        )
    return replace(code, notes=tuple(notes), latency=latency)


def check_scan_time(timed_program: TimedProgram, lower_for_plant: PlantLowering) -> None:
    """Raise InputError if the longest scan of `timed_program` exceeds a limit.

    `lower_for_plant` is used to search for a bank size that the hint can suggest.
    """
    if timed_program.meets_limits:
        return
    watchdog_ms, period_ms = timed_program.limits
    scan_ms = timed_program.scans.longest.milliseconds
    suggested_ms = _round_up_to_100_ms(2 * scan_ms)
    violations = []
    settings = []
    plant_key = "plc"

    if watchdog_ms and scan_ms >= watchdog_ms:
        violations.append(f"the watchdog of {watchdog_ms} ms would stop the PLC")
        settings.append(f'watchdog = "{suggested_ms} ms" under [plc] and in the PLC\'s parameters')
        plant_key = "plc.watchdog"
    if period_ms and 2 * scan_ms > period_ms:
        violations.append(
            f"a scan longer than {period_ms // 2} ms, half the period of {period_ms} ms, "
            "can miss a sample"
        )
        settings.append(
            f"period = {suggested_ms / 1000:g} under [cycle], with rules for that period"
        )
        plant_key = "cycle.period"
    if scan_ms >= CLOCK_HALF_PERIOD_MS:
        violations.append(
            f"a scan of {CLOCK_HALF_PERIOD_MS} ms or longer can miss a pulse of the 1 s clock"
        )
        settings.clear()  # no setting raises this limit

    alternatives = [f"set {', and '.join(settings)}."] if settings else []
    alternatives.append(_suggest_smaller_program(timed_program, lower_for_plant))
    hint = "\nOr ".join(alternatives)
    raise InputError(
        f"the longest scan takes about {scan_ms:,} ms, but {', and '.join(violations)}",
        hint[0].upper() + hint[1:],
        timed_program.program.register_map.plant.get_location(plant_key),
        code=ErrorCode.LIMIT_EXCEEDED,
    )


def _round_up_to_100_ms(milliseconds: int) -> int:
    """Round up to a multiple of 100 ms, which is valid both as a period and as a watchdog."""
    return -(-milliseconds // 100) * 100


def _suggest_smaller_program(timed_program: TimedProgram, lower_for_plant: PlantLowering) -> str:
    if bank_words := _find_largest_bank(timed_program, lower_for_plant):
        return f"set bank = {bank_words} under [memory]. It still holds these rules."
    if timed_program.engine_plan:
        table_parameter = format_parameter("table", True)
        return f"compile without {table_parameter}, or use fewer sensors, samples or stages."
    return "use fewer rules (`patterncc shrink`), sensors, samples or stages."


def _find_largest_bank(timed_program: TimedProgram, lower_for_plant: PlantLowering) -> int | None:
    """Bisect for the largest `memory.bank` that holds the rules and meets the scan limits."""
    register_map = timed_program.program.register_map
    if not register_map.table_mode:
        return None

    def lower_with_bank(bank_words: int) -> TimedProgram | None:
        memory = replace(register_map.plant.memory, bank_words=bank_words)
        try:
            return lower_for_plant(replace(register_map.plant, memory=memory))
        except InputError:  # the rules need a larger bank
            return None

    def is_too_slow(bank_words: int) -> bool:
        candidate = lower_with_bank(bank_words)
        return candidate is not None and not candidate.meets_limits

    sizes = range(BANK_HEADER_WORDS + register_map.preset_words + 1, register_map.bank_words)
    index = bisect_left(sizes, True, key=is_too_slow)
    return sizes[index - 1] if index and lower_with_bank(sizes[index - 1]) else None
