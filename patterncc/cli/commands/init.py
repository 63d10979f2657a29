"""The `init` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from patterncc.cli import options
from patterncc.cli.console import print_message, print_result
lazy from patterncc.api.starting import init_plant


def command(
    source: Annotated[Path, Option("--from", help="A table of cycles, or a rule file.")],
    output: options.OutputOption = Path("plant.toml"),
    label: options.LabelOption = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="No column holds classes.")] = False,
    encoding: options.EncodingOption = None,
    force: Annotated[bool, Option("--force", help="Replace an existing plant file.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Write a first plant file, guessed from data or from rules."""
    result = init_plant(
        source, output, label=label, unlabelled=unlabelled, encoding=encoding, force=force
    )
    plant = result.plant
    if result.label_column:
        print_message(
            f'The classes come from the column "{result.label_column}". '
            "See --label and --unlabelled."
        )
    if result.rounded_sensors:
        print_message(f"Rounded to fit 16 bits: {', '.join(result.rounded_sensors)}.")
    text = (
        f"Wrote {output} (sensors: {len(plant.sensors)}, samples: {plant.sample_count}, "
        f"classes: {len(plant.classes)}).\n"
        'Check it against the panel, then delete its line "guessed = true".'
    )
    print_result(text, {"output": output, **result.to_dict()}, as_json)
