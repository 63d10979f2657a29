"""Arguments and options that several commands share, so that they read the same everywhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from patterncc.abi.targets import TARGET_SPECS

*_LEADING_TARGET_NAMES, _LAST_TARGET_NAME = TARGET_SPECS

RulesArgument = Annotated[Path, Argument(metavar="RULES", help="A rule file.")]
OptionalRulesArgument = Annotated[Path | None, Argument(metavar="[RULES]", help="A rule file.")]
DataArgument = Annotated[Path, Argument(metavar="DATA", help="A CSV, Excel or ARFF table.")]
DataOption = Annotated[Path | None, Option("--data", help="A CSV, Excel or ARFF table of cycles.")]
PlantOption = Annotated[
    Path,
    Option(
        "--plant",
        help="The plant file. The default is plant.toml in the current directory.",
        default_factory=lambda: Path("plant.toml"),
        show_default=False,
    ),
]
OptionalPlantOption = Annotated[
    Path | None,
    Option("--plant", help="The plant file. With it, values are rounded to PLC counts."),
]
RecipeOption = Annotated[Path | None, Option("--recipe", help="A recipe file.")]
TargetOption = Annotated[
    str | None,
    Option("--target", help=f"The PLC: {', '.join(_LEADING_TARGET_NAMES)} or {_LAST_TARGET_NAME}."),
]
OutputOption = Annotated[Path, Option("--output", "-o", help="The output path.")]
OptionalOutputOption = Annotated[Path | None, Option("--output", "-o", help="The output path.")]
LabelOption = Annotated[
    str | None, Option("--label", help="The class column. The default is the last column.")
]
EncodingOption = Annotated[
    str | None,
    Option("--encoding", help="The text encoding, if it is not UTF-8, UTF-16 or cp1252."),
]
SeedOption = Annotated[
    int, Option("--seed", min=0, help="The random seed. The same seed gives the same result.")
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
