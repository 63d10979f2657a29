"""A long run of bench cycles, which exposes a counter or a sum that overflows."""

from collections.abc import Iterator

from patterncc.abi.register_map import Command
from patterncc.ir.plant import INT_MAX
from patterncc.verify.equivalence.environment import RunEnvironment
from patterncc.verify.equivalence.events import (
    IdleEvent,
    PowerUpEvent,
    RunEvent,
    ScanEvent,
    WriteFieldEvent,
)
from patterncc.verify.symbolic.solver import Deadline

_SOAK_SCANS = 100_000


def generate_soak_run(environment: RunEnvironment, deadline: Deadline) -> Iterator[RunEvent]:
    """Yield enough bench cycles to overflow a 16-bit count or a 32-bit sum of readings."""
    plant = environment.plant
    banks = environment.banks
    if not plant.sensors:
        return
    yield from (PowerUpEvent(0), ScanEvent(10))
    if banks:
        yield banks.reencode_bank([0, 0, 1, *banks.presets])
        yield from (WriteFieldEvent("command", (int(Command.COMMIT),)), IdleEvent(3_600_000))
    start, tick = (
        WriteFieldEvent("command", (int(Command.BENCH | command),))
        for command in (Command.START, Command.TICK)
    )
    readings = WriteFieldEvent("readings", (INT_MAX,) * len(plant.sensors))
    scan = ScanEvent(10)
    for index in range(INT_MAX + 2 + _SOAK_SCANS):
        deadline.check_timeout()
        is_tick = index > INT_MAX and index % (plant.sample_count + 1)
        yield from (readings, tick, scan) if is_tick else (start, scan)
