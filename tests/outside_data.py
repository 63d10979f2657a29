"""Finds the public data sets and tool output that are kept out of the project."""

import os
from pathlib import Path

OUTSIDE_DATA_DIRECTORY = Path(
    os.environ.get("PATTERNCC_OUTSIDE_DATA", Path(__file__).parents[2] / "shared")
)


def get_outside_data_path(name: str) -> Path:
    if not (OUTSIDE_DATA_DIRECTORY / name).exists():
        raise SystemExit(f"skipped: {name} is absent; set PATTERNCC_OUTSIDE_DATA to its directory")
    return OUTSIDE_DATA_DIRECTORY / name
