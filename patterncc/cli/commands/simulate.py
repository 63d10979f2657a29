"""The `patterncc simulate` command."""

from typing import Annotated

from typer import Option

from patterncc.cli import options
from patterncc.cli.console import print_result
lazy from patterncc.api.simulating import simulate
lazy from patterncc.data.tables.simulated import summarize_simulated_table


def command(
    output: options.OutputOption,
    cycles: Annotated[int, Option(min=1, max=100_000, help="The number of cycles.")] = 1200,
    runs: Annotated[
        int, Option(min=1, help="The number of runs. The simulated rig drifts between runs.")
    ] = 10,
    seed: options.SeedOption = 0,
    as_json: options.JsonOption = False,
) -> None:
    """Write simulated bioreactor cycles as CSV, to try the tool without a rig."""
    frame = simulate(output, cycles=cycles, runs=runs, seed=seed)
    class_count = frame["label"].nunique()
    text = f"Wrote {cycles} simulated cycles of {class_count} classes, in {runs} runs, to {output}."
    print_result(text, summarize_simulated_table(frame), as_json)
