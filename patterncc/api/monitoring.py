"""Reads the state of a running PLC, and the reasons for its alarms."""

from collections.abc import Generator
from contextlib import closing

from patterncc.api.inputs import load_installed_plant, load_recipe, load_rules
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.runtime.monitoring.state import PlcSnapshot
from patterncc.runtime.monitoring.state_reader import poll_snapshots
from patterncc.support.files import PathLike


def read_state(
    plant: PathLike | Plant,
    port: str | None = None,
    *,
    rules: PathLike | RuleSet | None = None,
    recipe: PathLike | Recipe | None = None,
    candidate: PathLike | RuleSet | None = None,
    target: str | None = None,
    history: PathLike | None = None,
) -> PlcSnapshot:
    """Return one snapshot of the PLC. Nothing is written to it.

    Args:
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        rules: The rules that the PLC runs, if no upload has recorded them in `history`.
        recipe: The recipe that the PLC runs, if no upload has recorded it in `history`.
        candidate: Other rules to evaluate on this computer, on the last completed cycle.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
        history: The directory of backups. The default is beside the plant file.
    """
    snapshots = monitor(
        plant, port, rules=rules, recipe=recipe, candidate=candidate, target=target, history=history
    )
    with closing(snapshots):
        return next(snapshots)


def monitor(
    plant: PathLike | Plant,
    port: str | None = None,
    *,
    rules: PathLike | RuleSet | None = None,
    recipe: PathLike | Recipe | None = None,
    candidate: PathLike | RuleSet | None = None,
    target: str | None = None,
    history: PathLike | None = None,
    every: float = 0.2,
) -> Generator[PlcSnapshot]:
    """Yield snapshots of the PLC until closed. It only reads, and fails if the program stops.

    Args:
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        rules: The rules that the PLC runs, if no upload has recorded them in `history`.
        recipe: The recipe that the PLC runs, if no upload has recorded it in `history`.
        candidate: Other rules to evaluate on this computer, on each completed cycle. The PLC's
            rules stay active.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
        history: The directory of backups. The default is beside the plant file.
        every: The seconds to wait between two snapshots.
    """
    plant = load_installed_plant(plant)
    yield from poll_snapshots(
        plant,
        port,
        rules=None if rules is None else load_rules(rules, plant),
        candidate_rules=None if candidate is None else load_rules(candidate, plant),
        recipe=None if recipe is None else load_recipe(recipe),
        target_name=target,
        history_directory=history,
        poll_interval=every,
    )
