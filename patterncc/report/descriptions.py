"""Describes predicates and rules in plain words, and formats scores."""

from patterncc.evaluation.metrics import Estimate
from patterncc.ir.formatting import format_number, quote_text
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Relation, Rule

_RELATION_PHRASES = frozendict(
    {
        Relation.LE: "is at most",
        Relation.LT: "is below",
        Relation.GT: "is above",
        Relation.GE: "is at least",
        Relation.EQ: "is",
        Relation.NE: "is not",
    }
)
_EPSILON = 1e-12  # a fraction this close to 0 or 1 differs only by a rounding error


def describe_predicate(predicate: Predicate, plant: Plant | None) -> str:
    feature = predicate.feature
    if isinstance(predicate.threshold, str):
        threshold = quote_text(predicate.threshold)
    else:
        threshold = f"{format_number(predicate.threshold)} {feature.get_unit(plant)}".rstrip()
    return f"{feature.describe_value(plant)} {_RELATION_PHRASES[predicate.relation]} {threshold}"


def describe_rule_effect(rule: Rule, is_ordered: bool) -> str:
    """Describe what `rule` does when it matches. The JSON output of `explain` holds this text."""
    if rule.alarm is not None:
        return f"raises the alarm {quote_text(rule.alarm)}"
    if is_ordered:
        return f"gives {rule.votes[0].label}, unless an earlier rule matches"
    return ", ".join(
        f"{format_number(abs(weight))} {'against' if weight < 0 else 'for'} {label}"
        for label, weight in rule.votes
    )


def format_percent(fraction: float | Estimate | None, digits: int = 1) -> str:
    """Format `fraction` as a percentage. It is never rounded to 0% or 100%, which hides errors."""
    if fraction is None:
        return "-"
    value = fraction.value if isinstance(fraction, Estimate) else fraction
    if _EPSILON < value < 1 - _EPSILON:
        resolution = 10.0 ** (-digits - 2)
        value = min(max(value, resolution), 1 - resolution)
    return f"{value:.{digits}%}"


def format_percent_range(estimate: Estimate | None) -> str:
    return f"{format_percent(estimate.low)} to {format_percent(estimate.high)}" if estimate else ""


def format_decimal(estimate: Estimate | None, digits: int = 3) -> str:
    return f"{estimate.value:.{digits}f}" if estimate else "-"


def format_decimal_range(estimate: Estimate | None, digits: int = 3) -> str:
    if estimate is None or estimate.low == estimate.high:
        return ""
    return f"{estimate.low:.{digits}f} to {estimate.high:.{digits}f}"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the singular or plural, as in "1,200 cycles"."""
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"
