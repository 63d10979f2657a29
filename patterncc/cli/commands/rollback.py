"""`patterncc rollback`"""

from typing import Annotated

import typer

from patterncc.cli import link_options, options
from patterncc.cli.console import open_progress_bar
lazy from patterncc.api.uploading import rollback


def command(
    plant: options.PlantOption,
    port: link_options.PortOption = None,
    to: Annotated[
        str | None, typer.Option("--to", help="One of this PLC's versions, or any backup file.")
    ] = None,
    yes: link_options.ConfirmOption = False,
    change_crop: link_options.ChangeCropOption = False,
    rules: link_options.InlineRulesOption = None,
    target: options.TargetOption = None,
    wait: link_options.TimeoutOption = None,
    history: link_options.HistoryDirectoryOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Restore the PLC's previous settings, or any backup."""

    with open_progress_bar() as progress:
        result = rollback(
            plant,
            port,
            to=int(to) if to and to.isdecimal() else to,
            yes=yes,
            change_crop=change_crop,
            rules=rules,
            target=target,
            wait=wait,
            history=history,
            progress=progress,
        )
    link_options.print_upload_result(result, as_json)
