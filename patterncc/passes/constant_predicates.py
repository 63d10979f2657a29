"""Finds predicates that are constant for valid readings, as when a threshold has the wrong unit."""

from dataclasses import replace

from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Relation, RuleSet
from patterncc.passes.quantize import quantize_rules

_MAX_NOTES = 3  # `check` lists them all


def describe_constant_predicates(
    source_rules: RuleSet, optimized_rules: RuleSet, plant: Plant
) -> list[str]:
    """Return notes on the constant predicates of `source_rules`.

    `optimized_rules` is the result of `run_passes`. A voting rule that it kept whole has no
    constant predicate, and is skipped.
    """
    optimized_lengths = {rule.number: len(rule.predicates) for rule in optimized_rules.rules}
    changed_rules = tuple(
        rule
        for rule in source_rules.rules
        if optimized_lengths.get(rule.number) != len(rule.predicates)
    )
    quantized_rules = quantize_rules(replace(source_rules, rules=changed_rules), plant)
    notes = [
        f"R{rule.number}: {'every' if predicate.relation is Relation.LE else 'no'} valid reading "
        f"passes {predicate.source}. Check the threshold and its unit."
        for rule in (*quantized_rules.alarms, *quantized_rules.rules)
        for predicate in rule.predicates
        if _is_constant(predicate, plant)
    ]
    if len(notes) <= _MAX_NOTES:
        return notes
    summary = f"{len(notes) - _MAX_NOTES:,} more like these: `patterncc check --plant` lists them."
    return [*notes[:_MAX_NOTES], summary]


def _is_constant(quantized_predicate: Predicate, plant: Plant) -> bool:
    """Quantization rewrites every constant predicate as `<=` or `>` the maximum total."""
    _, max_total = quantized_predicate.feature.get_total_bounds(plant)
    is_inequality = quantized_predicate.relation in (Relation.LE, Relation.GT)
    return is_inequality and quantized_predicate.threshold_total == max_total
