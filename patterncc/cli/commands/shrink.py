"""The `shrink` command."""

from patterncc.cli import options
from patterncc.cli.commands.mine import (
    BudgetOption,
    SharedRecipeOption,
    StepsOption,
    describe_mining_result,
    print_mining_notes,
)
from patterncc.cli.console import open_progress_bar, print_result
lazy from patterncc.api.mining import shrink


def command(
    rules: options.RulesArgument,
    data: options.DataArgument,
    output: options.OptionalOutputOption = None,
    budget: BudgetOption = None,
    label: options.LabelOption = None,
    plant: options.OptionalPlantOption = None,
    steps: StepsOption = None,
    recipe: SharedRecipeOption = None,
    seed: options.SeedOption = 0,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Reduce a large model to fewer tests, and show how its accuracy changes."""
    with open_progress_bar() as progress:
        result = shrink(
            rules,
            data,
            output,
            budget=budget,
            label=label,
            plant=plant,
            steps=steps,
            recipe=recipe,
            seed=seed,
            encoding=encoding,
            progress=progress,
        )
    source_summary = f"The model had {result.tests_before} tests"
    if result.accuracy_before is None:
        source_summary += ". The data has no labels, so its verdicts were used as labels."
    else:
        source_summary += f", and scored {result.accuracy_before:.1%} on the mined cycles."
    lines = [
        *describe_mining_result(result.mined, output),
        source_summary,
        f"The verdict is unchanged on {result.agreement:.1%} of the cycles.",
    ]
    print_mining_notes(result.mined)
    print_result("\n".join(lines), result.to_dict(), as_json)
