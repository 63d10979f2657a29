"""`patterncc subgroup`"""

from typing import Annotated

from typer import Option

from patterncc.cli import options
from patterncc.cli.console import open_progress_bar, print_message, print_result
lazy from patterncc.api.subgroups import best_subgroups
lazy from patterncc.recipes.subgroups.discovery import Subgroup


def command(
    data: options.DataArgument,
    target: Annotated[
        str, Option(metavar="COLUMN", help="The column of results, such as the yield.")
    ],
    size_exponent: Annotated[
        float, Option("-a", help="From 0 to 1. A higher value gives a larger subgroup.")
    ] = 0.5,
    minimize: Annotated[
        bool, Option("--minimize", "--minimise", help="Find low results instead of high ones.")
    ] = False,
    min_size: Annotated[int, Option(help="The minimum number of rows in a subgroup.")] = 1,
    count: Annotated[int, Option(help="Find up to this many subgroups that share no row.")] = 1,
    timeout: Annotated[float, Option("--time", help="The search's timeout in seconds.")] = 60,
    use: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use only this column; repeat for more.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this column out; repeat for more.")
    ] = None,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find the ranges of settings in which a result is best, and prove it."""
    with open_progress_bar() as progress:
        subgroups = best_subgroups(
            data,
            target,
            size_exponent,
            count=count,
            minimize=minimize,
            min_size=min_size,
            seconds=timeout,
            use=use or (),
            ignore=ignore or (),
            encoding=encoding,
            progress=progress,
        )
    best, *others = subgroups
    for note in best.notes:
        print_message(note)
    if len(subgroups) < count:
        print_message(f"Found {len(subgroups)} of the {count} subgroups asked for.")
    text = "\n\n".join(
        _format_subgroup(subgroup, number) for number, subgroup in enumerate(subgroups, 1)
    )
    fields = {
        **best.to_dict(),
        "a": size_exponent,
        "minimize": minimize,
        "others": [subgroup.to_dict() for subgroup in others],
    }
    print_result(text, fields, as_json)


def _format_subgroup(subgroup: Subgroup, number: int) -> str:
    scope = " of those that share no row with the above" if number > 1 else ""
    if subgroup.optimal:
        optimality = f"proven the best{scope}"
    else:
        optimality = f"the best found in the time allowed; none{scope} exceeds {subgroup.bound:.6g}"
    spans = {name: f"{low:.15g} to {high:.15g}" for name, (low, high) in subgroup.intervals.items()}
    spans |= subgroup.values
    name_width = max(map(len, spans), default=0)
    lines = [
        f"Subgroup {number}: {subgroup.description}",
        f"  {subgroup.size} of {subgroup.overall_size} rows, with a mean {subgroup.target} of "
        f"{subgroup.mean:.6g} against {subgroup.overall_mean:.6g} overall",
        f"  Quality {subgroup.quality:.6g}: {optimality}",
        "  These rows span:",
        *(f"    {name:{name_width}}  {span}" for name, span in spans.items()),
    ]
    return "\n".join(lines)
