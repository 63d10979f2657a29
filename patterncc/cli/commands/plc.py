"""`patterncc plc`"""

from typing import Annotated

import typer

from patterncc.cli import link_options, options
from patterncc.cli.console import print_result
lazy from patterncc.api.operating import acknowledge_alarms, begin_crop, reset_alarms
lazy from patterncc.frontend.config.durations import format_duration, parse_duration

command = typer.Typer(
    help="Acknowledge or reset a PLC's alarms, or begin its crop.", no_args_is_help=True
)


@command.command("acknowledge")
def run_acknowledge(
    plant: options.PlantOption,
    port: link_options.PortOption = None,
    rules: link_options.InlineRulesOption = None,
    target: options.TargetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Silence the horn. The alarms stay latched."""

    codes = acknowledge_alarms(plant, port, rules=rules, target=target)
    print_result(_format_alarm_codes("Acknowledged", codes), {"latched": codes}, as_json)


@command.command("reset")
def run_reset(
    plant: options.PlantOption,
    port: link_options.PortOption = None,
    rules: link_options.InlineRulesOption = None,
    target: options.TargetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Clear the acknowledged alarms. Exits with 1 if any alarm stays."""

    codes = reset_alarms(plant, port, rules=rules, target=target)
    text = _format_alarm_codes("Not acknowledged, or the cause is still there", codes)
    print_result(text, {"latched": codes}, as_json)
    raise typer.Exit(1 if codes else 0)


@command.command("begin")
def run_begin(
    plant: options.PlantOption,
    port: link_options.PortOption = None,
    age: Annotated[
        str, typer.Option("--age", help='Resume a crop of this age, such as "12 days".')
    ] = "0",
    yes: link_options.ConfirmOption = False,
    rules: link_options.InlineRulesOption = None,
    target: options.TargetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Begin a crop, or restore its age. A round starts at once, so valves will move."""

    age_seconds = int(parse_duration(age))
    old_age = begin_crop(plant, port, age_seconds, yes=yes, rules=rules, target=target)
    change = f"crop age: {'none' if old_age is None else format_duration(old_age)}"
    outcome = "Done." if yes else "Nothing was written. Add --yes, and a round starts at once."
    fields = {"old_age": old_age, "age": age_seconds, "written": yes}
    print_result(f"{change} -> {format_duration(age_seconds)}\n{outcome}", fields, as_json)


def _format_alarm_codes(title: str, codes: list[int]) -> str:
    return f"{title}: alarm {', '.join(map(str, codes))}" if codes else "No alarm is latched."
