"""Loads the arguments of API functions, each from a path or as the object itself."""

lazy import pandas as pd

from patterncc.frontend.loading import coerce_plant, coerce_recipe, coerce_rules, coerce_table
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike
lazy from patterncc.data.tables.reader import DataTable
lazy from patterncc.data.tables.sensor_columns import to_cycles
lazy from patterncc.ir.cycles import Cycles


def load_rules(
    rules: PathLike | RuleSet, plant: Plant | None = None, cycles: Cycles | None = None
) -> RuleSet:
    """Return `rules`, with each sensor name checked against `plant`, or else `cycles`.

    Args:
        rules: A rule file, or rules that are already loaded.
        plant: The plant whose sensors, samples and classes the rules must use.
        cycles: The cycles that must have a column for each sample that the rules test.
    """
    return coerce_rules(rules, plant, cycles)


def load_plant(plant: PathLike | Plant) -> Plant:
    """Return the validated `plant`.

    Args:
        plant: A plant file, or a plant that is already loaded.
    """
    return coerce_plant(plant)


def load_installed_plant(plant: PathLike | Plant) -> Plant:
    """Return the `plant` of a program that is already in a PLC, even with implausible limits.

    Args:
        plant: A plant file, or a plant that is already loaded.
    """
    return coerce_plant(plant, is_stored=True)


def load_recipe(recipe: PathLike | Recipe) -> Recipe:
    """Return `recipe`, which is not yet checked against a plant.

    Args:
        recipe: A recipe file, or a recipe that is already loaded.
    """
    return coerce_recipe(recipe)


def load_table(data: PathLike | pd.DataFrame, encoding: str | None = None) -> DataTable:
    """Return `data` as a table.

    Args:
        data: A table file, or a data frame.
        encoding: The text encoding of the file. The default is to detect it.
    """
    return coerce_table(data, encoding)


def load_cycles(
    data: PathLike | pd.DataFrame | Cycles,
    plant: Plant | None = None,
    encoding: str | None = None,
) -> Cycles:
    """Return the sensor readings in `data`.

    Args:
        data: A table with one cycle in each row, or cycles that are already loaded.
        plant: The plant whose sensors to read. The default is to infer them from the columns.
        encoding: The text encoding of the file. The default is to detect it.
    """
    return data if isinstance(data, Cycles) else to_cycles(load_table(data, encoding), plant)
