"""The mining options that users pass as keyword arguments, and their conversion."""

from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

from patterncc.compiler import infer_target
from patterncc.frontend.loading import coerce_recipe, coerce_rules
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.mining.options import MiningOptions
from patterncc.mining.target_size import (
    count_free_rows,
    count_free_steps,
    count_steps,
    get_step_model,
    is_within_scan_limits,
)
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.files import PathLike
from patterncc.support.parameters import format_parameter

DEFAULT_NORMAL_LABEL = "normal"


class MiningKeywords(TypedDict, total=False):
    """The options of `mine`, `evaluate` and `PatternClassifier`.

    Attributes:
        budget: The maximum number of tests. The default is 100, but "pbc4cip" and "hedex" then
            keep every pattern.
        method: "compact" (the default), "pbc4cip", "hedex" or "one-class".
        steps: The maximum number of program steps on an LG/LS target. The default is 1,500. With
            `plc.table`, the rules are limited by the bank instead.
        recipe: The recipe that shares the PLC's steps or the bank with the rules.
        decide_by: The time, in seconds from the start of a cycle, by which the verdict is ready.
        false_alarms: The fraction of normal cycles that may be classified as a fault.
        normal: The class that is not a fault, if its name does not show that.
        keep: Rules to keep. Mined rules are added to them.
        unknown: Also give the verdict "unknown fault" to cycles outside the normal range.
        trees: The number of trees for "pbc4cip" and "hedex". The default is 100.
        filter: The pattern filter for those methods: "none" (the default), "general" or "cover".
        seed: The random seed. The default is 0. `PatternClassifier` calls it `random_state`.
    """

    budget: int | None
    method: str
    steps: int | None
    recipe: PathLike | Recipe | None
    decide_by: float | None
    false_alarms: float | None
    normal: str | None
    keep: PathLike | RuleSet | None
    unknown: bool
    trees: int
    filter: str
    seed: int


def check_mining_keywords(function_name: str, keywords: MiningKeywords) -> None:
    """Raise TypeError, as for any unexpected keyword argument, if `keywords` has an unknown key."""
    valid_names = MiningKeywords.__annotations__
    for name in keywords:
        if name not in valid_names:
            raise TypeError(
                f"{function_name}() got an unexpected keyword argument '{name}'. "
                f"{suggest_name(name, valid_names)}"
            )


def get_default_label(keywords: MiningKeywords) -> str | None:
    """Return the class of every cycle in a table with no class column, if `keywords` imply one."""
    if normal := keywords.get("normal"):
        return normal
    return DEFAULT_NORMAL_LABEL if keywords.get("method") == "one-class" else None


def build_mining_options(
    cycles: Cycles, plant: Plant | None, keywords: MiningKeywords
) -> MiningOptions:
    """Load and validate `keywords`, and attach the size measures of the target of `plant`."""
    fields: dict[str, Any] = dict(keywords)
    keep = fields.pop("keep", None)
    recipe = fields.pop("recipe", None)
    kept_rules = None if keep is None else coerce_rules(keep, plant, cycles)
    loaded_recipe = None if recipe is None else coerce_recipe(recipe)
    options = MiningOptions(
        plant=plant,
        keep=kept_rules,
        free_row_counter=partial(count_free_rows, recipe=loaded_recipe),
        **fields,
    )
    if plant is None or plant.table_mode:
        return options
    scan_limit_checker = partial(is_within_scan_limits, recipe=loaded_recipe)
    options = replace(options, scan_limit_checker=scan_limit_checker)
    if get_step_model(plant):
        free_step_count = count_free_steps(plant, loaded_recipe)
        return replace(options, step_counter=count_steps, free_step_count=free_step_count)
    if options.steps is not None:
        raise InputError(
            f"a program for the target {infer_target(plant).name} has no steps to count",
            f"Leave out {format_parameter('steps')}, and use {format_parameter('budget')}.",
            plant.get_location("plc.target"),
            code=ErrorCode.UNSUPPORTED,
            parameter="steps",
        )
    return options
