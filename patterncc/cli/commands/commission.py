"""`patterncc commission`"""

from pathlib import Path
from typing import Annotated

import typer

from patterncc.cli import link_options, options
from patterncc.cli.console import open_progress_bar, print_result
from patterncc.support.diagnostics import ErrorCode, InputError
lazy from patterncc.api.commissioning import commission, write_checklist


def command(
    build_directory: link_options.BuildDirectoryArgument,
    port: link_options.PortOption = None,
    rules: link_options.InlineRulesOption = None,
    sheet: Annotated[
        Path | None, typer.Option("--sheet", help="Write the checks that need a witness here.")
    ] = None,
    sheet_only: Annotated[
        Path | None, typer.Option("--sheet-only", help="Write those checks here, and use no PLC.")
    ] = None,
    plant: Annotated[
        Path | None, typer.Option("--plant", help="A plant file with newer [modbus] settings.")
    ] = None,
    target: options.TargetOption = None,
    wait: link_options.TimeoutOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Check a typed-in program against its listing, and list the rungs to recheck."""

    if sheet_only:
        if port or sheet:
            raise InputError(
                "--sheet-only uses no PLC",
                "Leave out --port and --sheet with it.",
                code=ErrorCode.CONFLICT,
            )
        write_checklist(build_directory, sheet_only, target)
        print_result(
            f"The sheet is in {sheet_only}. No PLC was tried.", {"sheet": sheet_only}, as_json
        )
        return
    with open_progress_bar() as progress:
        result = commission(
            build_directory,
            port,
            rules,
            plant=plant,
            sheet=sheet,
            target=target,
            wait=wait,
            progress=progress,
        )
    lines = [result.outcome, *(f"  {line}" for line in result.differences)]
    lines += result.hint.splitlines()
    if result.suspect_blocks:
        heading = "If that does not help, recheck" if result.hint else "Recheck"
        lines.append(f"{heading}, in this order:")
    lines += [f"  {block}" for block in result.suspect_blocks]
    if result.has_passed:
        sheet_name = sheet or "the sheet that --sheet writes"
        lines.append(f"Wiring, valves and power cuts are not tried here: see {sheet_name}.")
    print_result("\n".join(lines), result.to_dict(), as_json)
    raise typer.Exit(0 if result.has_passed else 1)
