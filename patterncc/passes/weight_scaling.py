"""Scales vote weights to integers exactly, and bounds each class's score."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

from patterncc.ir.plant import INT_MAX, LONG_MAX
from patterncc.ir.rules import Rule, RuleSet, Vote
from patterncc.support.diagnostics import ErrorCode, InputError


def scale_weights_to_integers(rules: RuleSet) -> RuleSet:
    """Return equivalent rules with integer weights. Raise InputError if a score exceeds 32 bits."""
    if rules.is_ordered:
        return rules
    weights = [vote.weight for rule in rules.rules for vote in rule.votes]
    multiplier = math.lcm(*(weight.denominator for weight in weights))
    scaled_rules = _multiply_weights(rules, Fraction(multiplier))
    if get_max_score_magnitude(scaled_rules) > INT_MAX:
        common_factor = math.gcd(*(int(weight * multiplier) for weight in weights))
        scaled_rules = _multiply_weights(rules, Fraction(multiplier, common_factor))
    max_score = get_max_score_magnitude(scaled_rules)
    if max_score > LONG_MAX:
        raise InputError(
            f"as whole numbers the weights add up to {max_score:,}, and a PLC holds {LONG_MAX:,}",
            "Give the weights fewer digits. Rounding them for you could change a verdict.",
            max(rules.rules, key=_get_weight_precision).location,
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    return scaled_rules


def get_max_score_magnitude(rules: RuleSet) -> int:
    """Return the largest absolute value that a partial sum of one class's votes can have."""
    totals: Counter[tuple[str, bool]] = Counter()
    for rule in rules.rules:
        for label, weight in rule.votes:
            totals[label, weight > 0] += abs(int(weight))
    return max(totals.values(), default=0)


def _get_weight_precision(rule: Rule) -> tuple[int, Fraction]:
    return max((vote.weight.denominator, abs(vote.weight)) for vote in rule.votes)


def _multiply_weights(rules: RuleSet, factor: Fraction) -> RuleSet:
    if factor == 1:
        return rules
    scaled_rules = (
        replace(rule, votes=tuple(Vote(label, weight * factor) for label, weight in rule.votes))
        for rule in rules.rules
    )
    return replace(rules, rules=tuple(scaled_rules))
