"""Cuts SCADA logs into a table of cycles, labelled from a maintenance diary."""

import os
from collections.abc import Iterable

from patterncc.api.inputs import load_plant
from patterncc.data.logs.cycle_table import CutCyclesResult, DroppedCycle, build_cycle_table
from patterncc.data.logs.options import LogOptions
from patterncc.ir.plant import Plant
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress

__all__ = ["CutCyclesResult", "DroppedCycle", "LogOptions", "cut_cycles"]


def cut_cycles(
    logs: PathLike | Iterable[PathLike],
    plant: PathLike | Plant | None = None,
    options: LogOptions | None = None,
    *,
    diary: PathLike | None = None,
    otherwise: str = "",
    output: PathLike | None = None,
    encoding: str | None = None,
    progress: Progress = ignore_progress,
) -> CutCyclesResult:
    """Cut `logs` into a table with one row for each cycle.

    Args:
        logs: Log files, or directories that contain them.
        plant: The plant that gives the sensors, the sample timing and the `[log]` settings.
        options: Settings that override those of `plant`.
        diary: A table with the columns from, to and fault, which labels the cycles.
        otherwise: The label of the cycles that no entry of `diary` covers.
        output: The CSV file to write, if any.
        encoding: The text encoding of the logs and the diary. By default it is detected.
        progress: Called before each log file is read.
    """
    loaded_plant = None if plant is None else load_plant(plant)
    return build_cycle_table(
        [logs] if isinstance(logs, str | os.PathLike) else list(logs),
        loaded_plant,
        options or LogOptions(),
        diary_path=diary,
        default_label=otherwise,
        output=output,
        plant_path=None if isinstance(plant, Plant) else plant,
        encoding=encoding,
        progress=progress,
    )
