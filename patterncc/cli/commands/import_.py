"""The `import` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from patterncc.cli import options
from patterncc.cli.console import print_message, print_result
from patterncc.support.files import refuse_overwrite
lazy from patterncc.api.importing import import_model


def command(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A file with the other tool's printed model.")
    ],
    output: options.OutputOption,
    data: Annotated[
        Path | None, Option("--data", help="The training table, to recover rounded thresholds.")
    ] = None,
    label: options.LabelOption = None,
    db: Annotated[
        str | None, Option("--db", help="The rule set to import from a table with a DB column.")
    ] = None,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Turn a model from PBC4cip, Weka or scikit-learn into rules."""
    refuse_overwrite(output, (file, data))
    result = import_model(file, data, label=label, db=db, encoding=encoding)
    result.rules.save(output)
    for note in result.notes:
        print_message(f"note: {note}")
    text = (
        f"Wrote {output} from {result.source_format}: "
        f"{result.rule_count} rules, {result.rules.test_count} tests."
    )
    if result.recovered_count:
        text += f" The data gave back the thresholds of {result.recovered_count} tests."
    print_result(text, {**result.to_dict(), "output": output}, as_json)
