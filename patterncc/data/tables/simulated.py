"""Builds the table of a simulation, with run names that identify it as simulated."""

from collections.abc import Iterable, Sequence

import pandas as pd

from patterncc.data.tables.generated import save_generated_table
from patterncc.data.tables.groups import SIMULATED_RUN_PREFIX
from patterncc.data.tables.sensor_columns import to_frame
from patterncc.ir.cycles import Cycles
from patterncc.support.files import PathLike

_COMMAND_NAME = "simulate"  # stored provenance records hold this text


def build_simulated_table(
    cycles: Cycles, labels: Sequence[str], run_numbers: Iterable[int], output: PathLike | None
) -> pd.DataFrame:
    """Return the columns `run`, the samples and `label`. Save them as CSV if `output` is set."""
    run_names = [f"{SIMULATED_RUN_PREFIX} {number}" for number in run_numbers]
    parts = [pd.DataFrame({"run": run_names}), to_frame(cycles), pd.DataFrame({"label": labels})]
    frame = pd.concat(parts, axis="columns")
    if output is not None:
        save_generated_table(output, frame.to_csv(index=False, lineterminator="\n"), _COMMAND_NAME)
    return frame


def summarize_simulated_table(frame: pd.DataFrame) -> dict[str, object]:
    """Return the JSON summary of a `frame` from `build_simulated_table`."""
    return {
        "simulated": True,
        "cycles": len(frame),
        "runs": frame["run"].nunique(),
        "classes": frame["label"].value_counts().to_dict(),
    }
