"""Generates cycles of the simulated bioreactor."""

import pandas as pd

from patterncc.data.tables.simulated import build_simulated_table
from patterncc.process_models import bioreactor
from patterncc.support.files import PathLike


def simulate(
    output: PathLike | None = None, *, cycles: int = 1200, runs: int = 10, seed: int = 0
) -> pd.DataFrame:
    """Return a row for each simulated cycle: `run`, the samples in bar, and `label`.

    Args:
        output: The CSV file to write, if any.
        cycles: The number of cycles, of which half are normal.
        runs: The number of runs. The parameters of the bioreactor drift between runs.
        seed: The random seed. The same seed gives the same cycles.
    """
    dataset = bioreactor.simulate_cycles(cycles, runs, seed)
    return build_simulated_table(dataset.cycles, dataset.labels, dataset.run_numbers, output)
