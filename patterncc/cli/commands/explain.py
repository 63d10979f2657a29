"""The `patterncc explain` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from patterncc.cli import options
from patterncc.cli.console import print_result
lazy from patterncc.api.explaining import explain
lazy from patterncc.report.explanation import CycleExplanation, RuleExplanation


def command(
    rules: options.RulesArgument,
    data: options.DataArgument,
    cycle: Annotated[
        str | None, Option(help="The cycle's number or start time; the last cycle by default.")
    ] = None,
    plant: options.OptionalPlantOption = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="An HTML page that draws the cycle.")
    ] = None,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show why one cycle got its verdict."""
    explanation = explain(rules, data, cycle, plant, output, encoding=encoding)
    print_result("\n".join(_format_explanation(explanation)), explanation.to_dict(), as_json)


def _format_explanation(explanation: CycleExplanation) -> Iterator[str]:
    yield f"Cycle {explanation.cycle}: {explanation.verdict}. {explanation.why}"
    if explanation.votes:
        votes = (f"{label} {float(total):.10g}" for label, total in explanation.votes.items())
        yield f"Votes: {', '.join(votes)}"
    matched_heading = "Matched"
    if explanation.match_count > len(explanation.matched_rules):
        matched_heading += f", the strongest of {explanation.match_count}"
    sections = {
        "Alarms": explanation.alarms,
        matched_heading: explanation.matched_rules,
        "Failed one test": explanation.near_misses,
    }
    for heading, rule_explanations in sections.items():
        if rule_explanations:
            yield f"\n{heading}:"
        for rule_explanation in rule_explanations:
            yield from _format_rule(rule_explanation)


def _format_rule(explanation: RuleExplanation) -> Iterator[str]:
    suffix = "" if explanation.predicates else " (always)"
    yield f"  R{explanation.rule.number}: {explanation.effect}{suffix}"
    for predicate in explanation.predicates:
        status = "yes" if predicate.is_satisfied else "NO "
        yield f"    {status}  {predicate.description}: {predicate.value_text}"
