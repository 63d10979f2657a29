"""Explains the verdict of one cycle."""

import pandas as pd

from patterncc.api.inputs import load_plant, load_rules, load_table
from patterncc.evaluation.predictions import read_available_cycles
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.report.explanation import CycleExplanation
from patterncc.report.explanation_page import explain_table_cycle
from patterncc.report.rendering import check_html_path
from patterncc.support.files import PathLike


def explain(
    rules: PathLike | RuleSet,
    data: PathLike | pd.DataFrame,
    cycle: int | str | None = None,
    plant: PathLike | Plant | None = None,
    output: PathLike | None = None,
    *,
    encoding: str | None = None,
) -> CycleExplanation:
    """Return the verdict of one cycle, with the rules that matched and those that nearly did.

    Args:
        rules: The rules to evaluate.
        data: A table with one row for each cycle.
        cycle: The cycle's number, as `predict` gives it, or its start time. The default is the
            last cycle.
        plant: If set, readings are first rounded to its counts, so the verdict is the PLC's.
        output: The HTML file to write, if any. It draws the cycle with the matched rules.
        encoding: The text encoding of `data`. By default it is detected.
    """
    check_html_path(output)
    plant = None if plant is None else load_plant(plant)
    table = load_table(data, encoding)
    cycles = read_available_cycles(table, plant)
    loaded_rules = load_rules(rules, plant, cycles)
    return explain_table_cycle(loaded_rules, table, cycles, plant, selector=cycle, output=output)
