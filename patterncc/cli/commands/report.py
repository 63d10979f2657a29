"""The `report` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from patterncc.cli import options
from patterncc.cli.commands.evaluate import CyclesPerDayOption, DateOrderOption
from patterncc.cli.commands.mine import NormalClassOption
from patterncc.cli.console import open_progress_bar, print_message, print_result
from patterncc.support.diagnostics import CheckError, ErrorCode
lazy from patterncc.api.reporting import is_campaign_file, report_campaign, report_rules


def command(
    source: Annotated[Path, Argument(metavar="RULES_OR_CAMPAIGN", help="A rule or campaign file.")],
    output: options.OutputOption,
    data: options.DataOption = None,
    test: Annotated[
        Path | None, Option(help="Later labelled cycles, for scores and drift.")
    ] = None,
    plant: options.OptionalPlantOption = None,
    target: options.TargetOption = None,
    recipe: options.RecipeOption = None,
    table: Annotated[bool, Option("--table", help="Show the table program.")] = False,
    verify: Annotated[bool, Option(help="Check the program, as `verify` does.")] = True,
    curves: Annotated[bool, Option(help="Mine again, to plot accuracy by size and time.")] = True,
    label: options.LabelOption = None,
    normal: NormalClassOption = None,
    cycles_per_day: CyclesPerDayOption = None,
    seed: options.SeedOption = 0,
    encoding: options.EncodingOption = None,
    date_order: DateOrderOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Write one offline, printable HTML report of rules or of a campaign."""
    if is_campaign_file(source):
        if data or test or plant or target or recipe or table:
            raise BadParameter("a campaign's report needs only -o")
        report_campaign(source, output)
        print_result(f"Wrote {output}.", {"report": output}, as_json)
        return
    with open_progress_bar() as progress:
        result = report_rules(
            source,
            output,
            data=data,
            test=test,
            plant=plant,
            target=target,
            recipe=recipe,
            table=table,
            verify=verify,
            curves=curves,
            label=label,
            normal=normal,
            cycles_per_day=cycles_per_day,
            seed=seed,
            encoding=encoding,
            date_order=date_order,
            progress=progress,
        )
    evaluation_notes = result.evaluation.notes if result.evaluation else ()
    for note in (*result.notes, *evaluation_notes):
        print_message(note)
    print_result(f"Wrote {output}.", {"report": output, **result.to_dict()}, as_json)
    if result.program == "failed":
        raise CheckError(
            "the program failed its checks",
            "Compile it, and run `verify` to see why.",
            code=ErrorCode.CHECK_FAILED,
        )
