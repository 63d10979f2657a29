"""Converts an argument that is either a path or an already loaded object to the object.

The readers are imported lazily, so that a command loads only the libraries that it uses.
"""

import os
from dataclasses import replace

lazy import pandas as pd

from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike
lazy from patterncc.data.tables.reader import DataTable, read_table, to_data_table
lazy from patterncc.frontend.config.plant_file import read_plant
lazy from patterncc.frontend.config.recipe_file import read_recipe
lazy from patterncc.frontend.rules.parser import parse_rules, read_rules
lazy from patterncc.ir.cycles import Cycles


def coerce_rules(
    rules: PathLike | RuleSet, plant: Plant | None = None, cycles: Cycles | None = None
) -> RuleSet:
    """Return `rules` with their sensor names resolved against `plant`, or else `cycles`."""
    if not isinstance(rules, RuleSet):
        return read_rules(rules, plant, cycles)
    if plant is None and cycles is None:
        return rules
    resolved = parse_rules(rules.format_source(), "<rules>", plant, cycles)
    # Each rule retains its number, location and statistics, which its text would lose or round.
    rule_pairs = zip(
        (*rules.rules, *rules.alarms), (*resolved.rules, *resolved.alarms), strict=True
    )
    merged_rules = tuple(
        replace(original, predicates=parsed.predicates, number=original.number or parsed.number)
        for original, parsed in rule_pairs
    )
    voting_count = len(rules.rules)
    return replace(resolved, rules=merged_rules[:voting_count], alarms=merged_rules[voting_count:])


def coerce_plant(plant: PathLike | Plant, *, is_stored: bool = False) -> Plant:
    """Return `plant`, read from its file if it is a path. See `parse_plant` for `is_stored`."""
    return plant if isinstance(plant, Plant) else read_plant(plant, is_stored=is_stored)


def coerce_recipe(recipe: PathLike | Recipe) -> Recipe:
    return recipe if isinstance(recipe, Recipe) else read_recipe(recipe)


def coerce_table(data: PathLike | pd.DataFrame, encoding: str | None = None) -> DataTable:
    if isinstance(data, str | os.PathLike):
        return read_table(data, encoding)
    return to_data_table(data)
