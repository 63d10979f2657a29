"""`patterncc diff`: proves two rule sets equal, or shows a cycle on which they differ."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from patterncc.cli import console, options
lazy from patterncc.api.comparing import compare_rules
lazy from patterncc.conformance.rule_comparison import OutcomeDifference, RuleComparisonResult

OldRulesArgument = Annotated[Path, typer.Argument(metavar="OLD", help="The rules in use.")]
NewRulesArgument = Annotated[Path, typer.Argument(metavar="NEW", help="The rules to replace them.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="Save a cycle on which they differ, as CSV.")
]
TimeoutOption = Annotated[
    float, typer.Option("--time", min=0, help="The time limit of the proof, in seconds.")
]
_MAX_LISTED_ITEMS = 20


def command(
    old: OldRulesArgument,
    new: NewRulesArgument,
    plant: options.PlantOption,
    data: options.DataOption = None,
    recipe: options.RecipeOption = None,
    output: OutputOption = None,
    seconds: TimeoutOption = 600,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove that no cycle can tell two rule files apart, or show one that does."""
    with console.open_progress_bar() as progress:
        result = compare_rules(
            old,
            new,
            plant,
            data,
            recipe=recipe,
            output=output,
            seconds=seconds,
            encoding=encoding,
            progress=progress,
        )
    lines = [
        *_format_changes(result),
        *_format_proof_result(result, output),
        *_format_past_cycles(result),
        _describe_upload(result),
    ]
    # `to_dict` imports pandas, so it is called only when it is needed.
    console.print_result("\n".join(lines), result.to_dict() if as_json else {}, as_json)
    raise typer.Exit(0 if result.equal else 1)


def _format_changes(result: RuleComparisonResult) -> Iterator[str]:
    yield "Changes:" if result.changes else "No rule has changed."
    yield from (f"  {line}" for line in result.changes)


def _format_proof_result(result: RuleComparisonResult, output: Path | None) -> Iterator[str]:
    if result.equal:
        yield "Proven equal: every possible cycle gets the same verdict and alarms."
    elif result.undecided:
        yield f"Not proven: {result.undecided}. Allow more with --time."
    elif result.example is None:
        yield "They differ."
    else:
        yield f"They differ. On one cycle: {_describe_difference(result.example)}."
        readings = [f"{name} = {text}" for name, text in result.readings.items()]
        if readings:
            yield f"  It has {_join_first_items(readings)}"
        if output:
            yield f"  It is saved as {output}, which `predict` replays."
        else:
            yield "  Save the whole cycle with -o CYCLE.csv."
    if result.alarms:
        yield f"Alarms that can differ: {', '.join(result.alarms)}"


def _format_past_cycles(result: RuleComparisonResult) -> Iterator[str]:
    if not result.data_cycles:
        return
    yield f"Past cycles: {len(result.past):,} of {result.data_cycles:,} change."
    rows_by_description: dict[str, list[str]] = {}
    for difference in result.past:
        description = _describe_difference(difference)
        rows_by_description.setdefault(description, []).append(str(difference.row))
    for description, rows in sorted(rows_by_description.items(), key=lambda item: -len(item[1])):
        yield f"  {len(rows):,} x {description} (row {_join_first_items(rows)})"


def _describe_upload(result: RuleComparisonResult) -> str:
    if result.equal:
        return "The PLC needs no change."
    if result.obstacle:
        return f"The program must change, as no table takes these rules: {result.obstacle}."
    return "An upload will do for a program compiled with --table. An inline one must change."


def _describe_difference(difference: OutcomeDifference) -> str:
    old_verdict, old_alarms = difference.old
    new_verdict, new_alarms = difference.new
    changes = []
    if old_verdict != new_verdict:
        changes.append(f'verdict "{old_verdict}" -> "{new_verdict}"')
    for name in dict.fromkeys((*old_alarms, *new_alarms)):
        if old_alarms.get(name) != new_alarms.get(name):
            old_state = _describe_alarm(old_alarms, name)
            new_state = _describe_alarm(new_alarms, name)
            changes.append(f'alarm "{name}" {old_state} -> {new_state}')
    return "; ".join(changes)


def _describe_alarm(samples_by_alarm: Mapping[str, int], name: str) -> str:
    return f"at sample {samples_by_alarm[name]}" if name in samples_by_alarm else "off"


def _join_first_items(items: Sequence[str]) -> str:
    ellipsis = ", ..." if len(items) > _MAX_LISTED_ITEMS else ""
    return ", ".join(items[:_MAX_LISTED_ITEMS]) + ellipsis
