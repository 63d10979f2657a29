"""The sequence of passes that every rule set goes through before lowering."""

from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.passes.quantize import quantize_rules
from patterncc.passes.simplify import simplify_rule_set
from patterncc.passes.weight_scaling import scale_weights_to_integers


def run_passes(source_rules: RuleSet, plant: Plant) -> RuleSet:
    """Return equivalent rules that are quantized and simplified, with integer weights."""
    quantized_rules = quantize_rules(source_rules, plant)
    simplified_rules, _ = simplify_rule_set(quantized_rules, plant)
    return scale_weights_to_integers(simplified_rules)
