"""Evaluates rules on a table of cycles."""

import pandas as pd

from patterncc.api.inputs import load_plant, load_rules, load_table
from patterncc.evaluation.predictions import predict_verdicts, read_available_cycles
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike


def predict(
    rules: PathLike | RuleSet,
    data: PathLike | pd.DataFrame,
    plant: PathLike | Plant | None = None,
    *,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Return a row for each cycle: `verdict`, `rules`, `alarms`, each class's votes and `reason`.

    Args:
        rules: The rules to evaluate.
        data: A table with one row for each cycle.
        plant: If set, readings are first rounded to its counts, so the verdicts are the PLC's.
        encoding: The text encoding of `data`. By default it is detected.
    """
    loaded_plant = None if plant is None else load_plant(plant)
    table = load_table(data, encoding)
    cycles = read_available_cycles(table, loaded_plant)
    loaded_rules = load_rules(rules, loaded_plant, cycles)
    return predict_verdicts(loaded_rules, table, cycles, loaded_plant)
