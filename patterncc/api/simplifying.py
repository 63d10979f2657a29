"""Removes the rules and predicates that no verdict depends on."""

from patterncc.api.inputs import load_plant, load_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.passes.source_simplification import SimplifyResult, simplify_source_rules
from patterncc.support.files import PathLike


def simplify_rules(
    rules: PathLike | RuleSet, plant: PathLike | Plant | None = None
) -> SimplifyResult:
    """Return smaller rules that give the same verdicts as `rules`, and a reason for each removal.

    Args:
        rules: The rules to simplify.
        plant: The plant whose scales and limits allow more removals. The verdicts are then equal
            only on that plant's counts.
    """
    plant = None if plant is None else load_plant(plant)
    return simplify_source_rules(load_rules(rules, plant), plant)
