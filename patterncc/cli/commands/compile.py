"""`patterncc compile`"""

from typing import Annotated

import typer

from patterncc.cli import options
from patterncc.cli.console import print_message, print_result
lazy from patterncc.api.compiling import compile_program


def command(
    plant: options.PlantOption,
    output: options.OutputOption,
    rules: options.OptionalRulesArgument = None,
    target: options.TargetOption = None,
    recipe: options.RecipeOption = None,
    table: Annotated[
        bool,
        typer.Option("--table", help="Compile a table program, whose rules are uploaded as data."),
    ] = False,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Write nothing. Exit with 1 if the output directory is out of date."
        ),
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Compile rules, a recipe or both to PLC code."""
    build = compile_program(rules, plant, target, recipe, table)
    for note in build.notes:
        print_message(f"note: {note}")
    fields = build.to_dict()
    if check:
        diff = build.diff_directory(output)
        fields |= {"same": not diff, "diff": diff}
        print_result(diff or f"{output} is up to date", fields, as_json)
        raise typer.Exit(1 if diff else 0)
    build.save(output)
    summary = f"{build.target}: {build.rules} rules, {build.tests} tests, written to {output}"
    print_result("\n  ".join([summary, *build.budget]), fields, as_json)
