"""The `patterncc cycles` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from patterncc.cli import options
from patterncc.cli.console import open_progress_bar, print_message, print_result
lazy from patterncc.api.cycling import LogOptions, cut_cycles

_DEFAULT_PLANT_PATH = Path("plant.toml")


def command(
    logs: Annotated[
        list[Path], Argument(metavar="LOG...", help="Log files, or directories that contain them.")
    ],
    output: options.OutputOption,
    plant: Annotated[
        Path | None,
        Option(help="The plant file; plant.toml by default, unless --samples is given."),
    ] = None,
    diary: Annotated[
        Path | None, Option(help="A table with the columns from, to and fault.")
    ] = None,
    otherwise: Annotated[str, Option(help="The label of cycles that the diary omits.")] = "",
    start: Annotated[str | None, Option(help="The tag that rises when a cycle starts.")] = None,
    threshold: Annotated[
        float | None, Option(help="The level that starts a cycle, if the start tag is analog.")
    ] = None,
    samples: Annotated[int | None, Option(help="The number of samples in a cycle.")] = None,
    period: Annotated[float | None, Option(help="Seconds between samples; 1 by default.")] = None,
    sensor: Annotated[
        list[str] | None,
        Option(metavar="NAME[=TAG]", help="A sensor and its tag. Repeat it for each sensor."),
    ] = None,
    batch: Annotated[str | None, Option(help="The tag that names the batch.")] = None,
    machine: Annotated[
        str | None, Option(help="The machine to select, if the files cover several.")
    ] = None,
    hold: Annotated[
        float | None, Option(help="The maximum age of a logged value, in seconds.")
    ] = None,
    date_order: Annotated[
        str | None, Option(help="The order of day, month and year: dmy, mdy or ymd.")
    ] = None,
    time_zone: Annotated[
        str | None, Option(help="The plant's time zone, such as Europe/Madrid.")
    ] = None,
    good: Annotated[
        list[str] | None, Option(metavar="CODE", help="A quality code that means good.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="The role of a column, such as time=Stamp or quality=#4."),
    ] = None,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Cut SCADA logs into a table with a row for each cycle."""
    if plant is None and samples is None and _DEFAULT_PLANT_PATH.is_file():
        plant = _DEFAULT_PLANT_PATH
    log_options = LogOptions(
        start=start,
        threshold=threshold,
        samples=samples,
        period=period,
        sensors=_parse_assignments(sensor),
        batch=batch,
        machine=machine,
        hold=hold,
        date_order=date_order and date_order.lower(),
        time_zone=time_zone,
        good=tuple(good or ()),
        columns=_parse_assignments(column),
    )
    with open_progress_bar() as progress:
        result = cut_cycles(
            logs,
            plant,
            log_options,
            diary=diary,
            otherwise=otherwise,
            output=output,
            encoding=encoding,
            progress=progress,
        )
    print_message("\n".join(result.notes))
    dropped = result.dropped
    lines = [f"Dropped cycle {number} at {time}: {reason}." for number, time, reason in dropped]
    lines.append(f"Wrote {len(result.frame)} cycles to {output}, and dropped {len(dropped)}.")
    print_result("\n".join(lines), result.to_dict(), as_json)


def _parse_assignments(texts: list[str] | None) -> dict[str, str]:
    """Parse `texts` of the form NAME=VALUE. NAME alone is short for NAME=NAME."""
    parts = (text.partition("=") for text in texts or ())
    return {name.strip(): (value or name).strip() for name, _, value in parts}
