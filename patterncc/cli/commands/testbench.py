"""`patterncc testbench`"""

from typing import Annotated

import typer

from patterncc.cli import options
from patterncc.cli.console import print_result
lazy from patterncc.api.testbench import write_testbench


def command(
    rules: options.RulesArgument,
    plant: options.PlantOption,
    output: options.OutputOption,
    data: options.DataOption = None,
    recipe: options.RecipeOption = None,
    table: Annotated[
        bool, typer.Option("--table", help="Test the Detector of a table program.")
    ] = False,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Write a self-checking ST program that tests the Detector block in your own IDE."""
    result = write_testbench(
        rules, plant, output, data, recipe=recipe, table=table, encoding=encoding
    )
    lines = [f"{result.cycle_count:,} cycles written to {output}"]
    if result.omitted_cycle_count:
        lines.append(
            f"{result.omitted_cycle_count:,} more did not fit; `patterncc verify` tests them all."
        )
    lines.append("Run PROGRAM Testbench beside the Detector until Done. Passed must be TRUE.")
    print_result("\n".join(lines), result.to_dict(), as_json)
