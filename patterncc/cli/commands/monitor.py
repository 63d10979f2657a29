"""`patterncc monitor`"""

import itertools
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from patterncc.cli import link_options, options
from patterncc.cli.console import print_result
lazy from patterncc.api.monitoring import monitor
lazy from patterncc.runtime.monitoring.state import CandidateVerdict, PlcSnapshot

_STATUS_LINE_WIDTH = 79


def command(
    plant: options.PlantOption,
    port: link_options.PortOption = None,
    once: Annotated[bool, typer.Option("--once", help="Print one snapshot, and stop.")] = False,
    cycles: link_options.MaxCyclesOption = None,
    candidate: Annotated[
        Path | None,
        typer.Option(
            "--candidate", help="Rules to evaluate on the PLC's cycles, on this computer."
        ),
    ] = None,
    rules: link_options.InlineRulesOption = None,
    recipe: options.RecipeOption = None,
    target: options.TargetOption = None,
    history: link_options.HistoryDirectoryOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Watch a PLC's readings, step, verdict and alarms. It only reads."""

    snapshots = monitor(
        plant, port, rules=rules, recipe=recipe, candidate=candidate, target=target, history=history
    )
    with closing(snapshots):
        first_snapshot = next(snapshots)
        if once or (as_json and not cycles):
            print_result(first_snapshot.text(), first_snapshot.to_dict(), as_json)
            return
        last_snapshot, results = _follow_snapshots(first_snapshot, snapshots, cycles, as_json)
    summary = ""
    if candidate:
        mismatch_count = sum(result.candidate_verdict != result.plc_verdict for result in results)
        summary = f"The candidate differs on {mismatch_count} of {len(results)} cycles."
    if as_json or summary:
        fields = last_snapshot.to_dict() | {"trials": [result.to_dict() for result in results]}
        print_result(summary, fields, as_json)


def _follow_snapshots(
    first_snapshot: PlcSnapshot,
    later_snapshots: Iterable[PlcSnapshot],
    max_cycles: int | None,
    is_quiet: bool,
) -> tuple[PlcSnapshot, list[CandidateVerdict]]:
    """Print each change until `max_cycles` have ended, or until Ctrl-C.

    Return the last snapshot, and the candidate's result for each cycle.
    """
    snapshot = first_snapshot
    previous_state = None
    candidate_results: dict[CandidateVerdict, None] = {}  # an ordered set
    ended_cycles: set[int] = set()
    with suppress(KeyboardInterrupt):
        for snapshot in itertools.chain([first_snapshot], later_snapshots):
            discrete_state = replace(snapshot, readings={}, sample_number=0, crop_age=None)
            if not is_quiet:
                _print_snapshot(snapshot, has_changed=discrete_state != previous_state)
            previous_state = discrete_state
            if snapshot.candidate_result:
                candidate_results[snapshot.candidate_result] = None
            if snapshot.has_ended_cycle:
                ended_cycles.add(snapshot.cycle_number)
            if max_cycles and len(candidate_results or ended_cycles) >= max_cycles:
                break
    return snapshot, list(candidate_results)


def _print_snapshot(snapshot: PlcSnapshot, has_changed: bool) -> None:
    """Print `snapshot` if it `has_changed`. On a terminal, also update a status line."""
    is_terminal = sys.stdout.isatty()
    if has_changed:
        clear_line = f"\r{'':{_STATUS_LINE_WIDTH}}\r" if is_terminal else ""
        typer.echo(f"{clear_line}{time.strftime('%H:%M:%S')} {snapshot.text()}\n")
    if is_terminal:
        readings = "  ".join(f"{name} {value}" for name, value in snapshot.readings.items())
        line = f"sample {snapshot.sample_number}  {readings}"
        typer.echo(f"\r{line:{_STATUS_LINE_WIDTH}.{_STATUS_LINE_WIDTH}}", nl=False)
