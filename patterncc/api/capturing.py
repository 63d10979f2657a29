"""Appends a PLC's cycles to a table, which `mine` can read once it is labelled."""

from collections.abc import Callable, Generator

from patterncc.api.inputs import load_installed_plant, load_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.runtime.monitoring.capture import CapturedCycle, capture_cycles
from patterncc.support.files import PathLike


def capture(
    plant: PathLike | Plant,
    port: str | None,
    output: PathLike,
    *,
    rules: PathLike | RuleSet | None = None,
    target: str | None = None,
    warn: Callable[[str], None] = lambda message: None,
) -> Generator[CapturedCycle]:
    """Append each completed cycle to `output` and then yield it, until closed. It only reads.

    Args:
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address, or None for `modbus.port` in the plant.
        output: The CSV file to create or to append to.
        rules: The rules that an inline program was compiled from.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
        warn: Receives a message for each problem that the capture continues after.
    """
    plant = load_installed_plant(plant)
    inline_rules = None if rules is None else load_rules(rules, plant)
    yield from capture_cycles(
        plant, port, output, inline_rules=inline_rules, target_name=target, warn=warn
    )
