"""`patterncc verify`: tests and proves the generated files against the rules and the recipe."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from patterncc.cli import console, options
lazy from patterncc.api.verifying import verify_program
lazy from patterncc.conformance.result import VerificationResult
lazy from patterncc.conformance.verification import FAILING_CYCLE_FILE_NAME
lazy from patterncc.verify.symbolic.solver import PROOF_TIMEOUT
lazy from patterncc.verify.testing.runner import TargetStatistics

PathsArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="[RULES] DIR", help="A rule file, and the directory that compile wrote."
    ),
]
FailingOption = Annotated[
    Path | None,
    typer.Option("--failing", help="The CSV file for a cycle that fails. The default is in DIR."),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option("--time", min=0, metavar="SECONDS", help="The time limit of each proof."),
]
NoProofOption = Annotated[
    bool, typer.Option("--no-proof", help="Skip the proofs of the rules and the recipe.")
]


def command(
    paths: PathsArgument,
    plant: options.PlantOption,
    recipe: options.RecipeOption = None,
    data: options.DataOption = None,
    encoding: options.EncodingOption = None,
    failing: FailingOption = None,
    seconds: TimeoutOption = None,
    no_proof: NoProofOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Check that the compiled files do what the rules and the recipe say."""
    if len(paths) > 2:
        raise typer.BadParameter("give one rule file and one directory")
    rules = paths[0] if len(paths) == 2 else None
    build_directory = paths[-1]
    with console.open_progress_bar() as progress:
        result = verify_program(
            rules,
            plant,
            build_directory,
            recipe,
            data,
            encoding=encoding,
            failing=failing or build_directory / FAILING_CYCLE_FILE_NAME,
            proof=not no_proof,
            seconds=PROOF_TIMEOUT if seconds is None else seconds,
            progress=progress,
        )
    console.print_result("\n".join(_format_result(result)), result.to_dict(), as_json)
    if result.failure:
        raise result.failure.error


def _format_result(result: VerificationResult) -> Iterator[str]:
    for statistics in result.targets:
        yield from _format_target(statistics)
    if result.failure:
        yield f"{result.failure.target}: FAILED"
        return
    if result.generated_cycles:
        yield f"Cycles: {result.data_cycles:,} from data, {result.generated_cycles:,} generated."
        yield (
            f"Thresholds: {result.tests:,} tests tried at theirs and one count either side; "
            f"{result.deciding:,} of them decided a verdict or an alarm."
        )
    for location in result.proven_edits:
        yield f"Edited from {location}: proven to behave as a fresh compile does."
    if result.sequencer_proven:
        yield "Sequencer proven for all presets within the limits, power cuts, stops and boosts:"
        yield "  - opposing outputs are never on together, and each step lasts its preset"
        yield "  - in a loop with a drain step, every fill is followed by a whole drain or an alarm"
    if result.proven and result.generated_cycles:
        yield "Proven for every possible cycle, assuming that:"
    elif result.assumptions:
        yield "This assumes that:"
    yield from (f"  - {assumption}" for assumption in result.assumptions)
    yield "Not checked:"
    yield from (f"  - {note}" for note in result.not_checked)


def _format_target(statistics: TargetStatistics) -> Iterator[str]:
    mode = "table" if statistics.table else "inline"
    size = f", {statistics.steps:,} steps" if statistics.steps else ""
    cycles = f"{statistics.cycles:,} cycles in " if statistics.cycles else ""
    yield f"{statistics.target} ({mode}{size}): tests passed, {cycles}{statistics.scans:,} scans"
    if statistics.situations:
        yield f"  also: {'; '.join(statistics.situations)}"
    if crop := statistics.crop:
        runs = "".join(f", {count:,} x {name}" for name, count in crop.runs.items())
        yield f"  crop: {crop.days:g} simulated days{runs}"
        yield f"  {crop.edges:,} output edges, each within {crop.worst_ms} ms of its second"
        yield f"  recovered from {crop.power_cuts} power cuts"
