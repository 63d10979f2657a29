"""Mines rules from labelled cycles, and shrinks large models."""

from typing import Unpack

import pandas as pd

from patterncc.api.inputs import load_plant, load_rules, load_table
from patterncc.data.tables.sensor_columns import to_cycles
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.mining.keywords import MiningKeywords, check_mining_keywords
from patterncc.mining.shrinking import ShrinkResult, shrink_model
from patterncc.mining.table_mining import MiningResult, mine_table
from patterncc.support.files import PathLike, refuse_overwrite, refuse_table_loss
from patterncc.support.progress import Progress, ignore_progress
lazy from patterncc.mining.estimator import PatternClassifier

__all__ = ["MiningKeywords", "MiningResult", "PatternClassifier", "ShrinkResult", "mine", "shrink"]


def mine(
    data: PathLike | pd.DataFrame,
    output: PathLike | None = None,
    *,
    label: str | None = None,
    plant: PathLike | Plant | None = None,
    encoding: str | None = None,
    trial: bool = True,
    progress: Progress = ignore_progress,
    **options: Unpack[MiningKeywords],
) -> MiningResult:
    """Mine rules from `data`.

    Args:
        data: A table with one labelled cycle in each row.
        output: The rule file to write. By default nothing is written.
        label: The class column. The default is to infer it.
        plant: The plant. Rules are then mined on the PLC's counts, and sized for its target.
        encoding: The text encoding of the `data` file. The default is to detect it.
        trial: Mine a second time without the latest cycles, and score on them.
        progress: The function that receives progress reports.
        **options: The mining options, which `MiningKeywords` describes.
    """
    check_mining_keywords("mine", options)
    refuse_overwrite(output, (data, plant, options.get("keep"), options.get("recipe")))
    refuse_table_loss(output)
    loaded_plant = None if plant is None else load_plant(plant)
    table = load_table(data, encoding)
    result = mine_table(
        table, loaded_plant, options, label=label, run_holdout=trial, progress=progress
    )
    if output is not None:
        result.rules.save(output)
    return result


def shrink(
    rules: PathLike | RuleSet,
    data: PathLike | pd.DataFrame,
    output: PathLike | None = None,
    *,
    budget: int | None = None,
    label: str | None = None,
    plant: PathLike | Plant | None = None,
    steps: int | None = None,
    recipe: PathLike | Recipe | None = None,
    seed: int = 0,
    encoding: str | None = None,
    progress: Progress = ignore_progress,
) -> ShrinkResult:
    """Rebuild `rules` from a few of their tests.

    Args:
        rules: The model to shrink.
        data: The cycles to fit. If they have no labels, the model's verdicts are used.
        output: The rule file to write. By default nothing is written.
        budget: The maximum number of tests. The default is 100.
        label: The class column. The default is to infer it.
        plant: The plant. Rules are then evaluated on the PLC's counts, and sized for its target.
        steps: The maximum number of program steps on an LG/LS target. The default is 1,500.
        recipe: The recipe that shares the PLC's steps or bank with the rules.
        seed: The random seed.
        encoding: The text encoding of the `data` file. The default is to detect it.
        progress: The function that receives progress reports.
    """
    refuse_overwrite(output, (data, plant, recipe))
    refuse_table_loss(output)
    loaded_plant = None if plant is None else load_plant(plant)
    table = load_table(data, encoding)
    cycles = to_cycles(table, loaded_plant, [table.find_column(label)] if label else [])
    model = load_rules(rules, loaded_plant, cycles)
    keywords = MiningKeywords(budget=budget, steps=steps, recipe=recipe, seed=seed)
    result = shrink_model(model, table, loaded_plant, keywords, label=label, progress=progress)
    if output is not None:
        result.mined.rules.save(output)
    return result
