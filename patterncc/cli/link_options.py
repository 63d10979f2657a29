"""The options and the output that the commands for a connected PLC share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from patterncc.cli.console import print_message, print_result
lazy from patterncc.runtime.deployment.upload import UploadResult

BuildDirectoryArgument = Annotated[
    Path, Argument(metavar="DIR", help="The directory that `compile -o` wrote.")
]
PortOption = Annotated[
    str | None,
    Option("--port", help="COM3, tcp://host:port or rtu+tcp://host:port; by default the plant's."),
]
ConfirmOption = Annotated[
    bool, Option("--yes", help="Write to the PLC. Without it, only show the change.")
]
ChangeCropOption = Annotated[
    bool,
    Option("--change-crop", help="Allow the crop to end, restart or change its stage."),
]
TimeoutOption = Annotated[
    float | None,
    Option("--wait", min=0, help="Seconds to wait for the cycle to end; one cycle by default."),
]
HistoryDirectoryOption = Annotated[
    Path | None, Option("--history", help="The directory of backups, if not beside the plant file.")
]
InlineRulesOption = Annotated[
    Path | None, Option("--rules", help="The rules that an inline program was compiled from.")
]
MaxCyclesOption = Annotated[
    int | None, Option("--cycles", min=1, help="Stop after this many cycles.")
]


def print_upload_result(result: UploadResult, as_json: bool) -> None:
    if not result.changes:
        outcome = "The PLC already has these settings. Nothing was written."
    elif not result.written:
        flags = "--yes and --change-crop" if result.crop_change else "--yes"
        outcome = f"Nothing was written. Add {flags} to make this change."
    else:
        outcome = f"Version {result.version} is live, and was read back."
        if result.backup:
            outcome += f" Version {result.old_version} is in {result.backup}"
    print_changes(result, outcome, as_json)


def print_changes(result: UploadResult, outcome: str, as_json: bool) -> None:
    """Print the notes and the changes of `result`, followed by the line `outcome`."""
    for note in result.notes:
        print_message(f"note: {note}")
    crop_lines = [f"CROP: {result.crop_change}"] if result.crop_change else []
    print_result("\n".join([*result.changes, *crop_lines, outcome]), result.to_dict(), as_json)
