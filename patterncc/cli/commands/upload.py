"""`patterncc upload`"""

from pathlib import Path
from typing import Annotated

import typer

from patterncc.cli import link_options, options
from patterncc.cli.console import open_progress_bar
lazy from patterncc.api.uploading import export_upload, upload


def command(
    plant: options.PlantOption,
    rules: options.OptionalRulesArgument = None,
    recipe: options.RecipeOption = None,
    port: link_options.PortOption = None,
    yes: link_options.ConfirmOption = False,
    change_crop: link_options.ChangeCropOption = False,
    target: options.TargetOption = None,
    wait: link_options.TimeoutOption = None,
    history: link_options.HistoryDirectoryOption = None,
    export: Annotated[
        Path | None,
        typer.Option("--export", help="Use no port: write a register list for a SCADA to send."),
    ] = None,
    inline: Annotated[
        bool, typer.Option("--inline", help="With --export: the PLC has RULES compiled in.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Flash rules, timers or both into a running PLC."""

    if export:
        result = export_upload(
            rules,
            plant,
            export,
            recipe,
            inline=inline,
            change_crop=change_crop,
            target=target,
            history=history,
        )
        outcome = f"Version {result.version} is listed in {export}. Nothing was sent to a PLC."
        link_options.print_changes(result, outcome, as_json)
        return
    with open_progress_bar() as progress:
        result = upload(
            rules,
            plant,
            port,
            recipe,
            yes=yes,
            change_crop=change_crop,
            target=target,
            wait=wait,
            history=history,
            progress=progress,
        )
    link_options.print_upload_result(result, as_json)
