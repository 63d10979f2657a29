"""`patterncc check`"""

from collections.abc import Iterator
from typing import Annotated

import typer

from patterncc.cli import console, options
from patterncc.support.diagnostics import CheckError, ErrorCode
lazy from patterncc.api.checking import check_rules
lazy from patterncc.verify.lint import CheckResult


def command(
    rules: options.RulesArgument,
    plant: options.OptionalPlantOption = None,
    seconds: Annotated[
        float, typer.Option("--time", min=0, help="The solver's timeout in seconds.")
    ] = 120,
    as_json: options.JsonOption = False,
) -> None:
    """Find rules that never matter, conflict, or respond to noise or a dead sensor."""
    with console.open_progress_bar() as progress:
        result = check_rules(rules, plant, seconds=seconds, progress=progress)
    console.print_result("\n".join(_format_lines(result)), result.to_dict(), as_json)
    raise typer.Exit(0 if result else 1)


def _format_lines(result: CheckResult) -> Iterator[str]:
    for finding in result.findings:
        # A finding is printed in the layout of an error, with its source excerpt.
        error = CheckError(
            finding.message, finding.hint, finding.location, code=ErrorCode.CHECK_FAILED
        )
        yield f"{finding.kind}: {error}"
    yield f"Rules: {result.rules:,}. Findings: {len(result.findings):,}."
    if result.undecided:
        names = ", ".join(f"R{number}" for number in result.undecided)
        yield f"Time ran out before it was known whether these matter: {names}. Raise --time."
    for note in result.not_checked:
        yield f"Not checked: {note}"
