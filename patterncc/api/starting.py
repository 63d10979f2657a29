"""Drafts a first plant file from a table of cycles or from rules."""

import os
from pathlib import Path

lazy import pandas as pd

from patterncc.frontend.config.plant_init import (
    InitResult,
    check_init_arguments,
    create_plant_draft,
    load_draft_source,
)
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike, write_file


def init_plant(
    source: PathLike | pd.DataFrame | RuleSet,
    output: PathLike | None = None,
    *,
    label: str | None = None,
    unlabelled: bool = False,
    encoding: str | None = None,
    force: bool = False,
) -> InitResult:
    """Draft a commented plant file that compiles as it is, and is marked `guessed = true`.

    Args:
        source: A table with one cycle in each row, or rules.
        output: The plant file to write. The default is to write no file.
        label: The column that holds the classes. The default is to infer it.
        unlabelled: State that no column holds classes.
        encoding: The text encoding of `source`. The default is to detect it.
        force: Replace `output` if it exists.
    """
    source_path = Path(source) if isinstance(source, str | os.PathLike) else None
    check_init_arguments(source_path, output, label=label, unlabelled=unlabelled, force=force)
    result = create_plant_draft(
        load_draft_source(source, encoding),
        source_path=source_path,
        file_name=str(output or "plant.toml"),
        label=label,
        unlabelled=unlabelled,
    )
    if output is not None:
        write_file(output, result.text, ".toml")
    return result
