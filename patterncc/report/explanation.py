"""Explains a cycle's verdict: the rules that matched or nearly matched, with their readings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

import numpy as np

from patterncc.evaluation.predictions import describe_sensor_faults
from patterncc.ir.counts import from_counts, to_counts
from patterncc.ir.cycles import Cycles, Series
from patterncc.ir.features import Feature
from patterncc.ir.formatting import format_number, quote_text
from patterncc.ir.interpreter import (
    NO_MATCH,
    NOT_JUDGED,
    EvaluationResult,
    evaluate_predicates,
    evaluate_rules,
)
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Rule, RuleSet
from patterncc.report.descriptions import describe_predicate, describe_rule_effect
from patterncc.report.rule_charts import compute_feature_values

MAX_MATCHES = 40
MAX_NEAR_MISSES = 5


class PredicateExplanation(NamedTuple):
    predicate: Predicate
    description: str
    value_text: str  # the value of the feature, with its unit
    is_satisfied: bool

    def to_dict(self) -> dict[str, object]:
        return {"test": str(self.predicate), "value": self.value_text, "holds": self.is_satisfied}


class RuleExplanation(NamedTuple):
    rule: Rule
    effect: str
    predicates: list[PredicateExplanation]

    def to_dict(self) -> dict[str, object]:
        predicates = [predicate.to_dict() for predicate in self.predicates]
        return {"rule": self.rule.number, "effect": self.effect, "tests": predicates}


@dataclass(frozen=True)
class CycleExplanation:
    cycle: str  # the cycle's number
    verdict: str
    why: str  # a sentence
    votes: dict[str, Fraction]  # in descending order; empty if no votes were counted
    match_count: int
    matched_rules: list[RuleExplanation]  # those with the largest weights, up to MAX_MATCHES
    near_misses: list[RuleExplanation]  # rules for the runner-up in which one predicate failed
    alarms: list[RuleExplanation]

    def to_dict(self) -> dict[str, object]:
        return {
            "cycle": self.cycle,
            "verdict": self.verdict,
            "why": self.why,
            "votes": {label: float(total) for label, total in self.votes.items()},
            "matches": self.match_count,
            "matched": [rule.to_dict() for rule in self.matched_rules],
            "missed": [rule.to_dict() for rule in self.near_misses],
            "alarms": [rule.to_dict() for rule in self.alarms],
        }


def explain_cycle(
    rules: RuleSet, cycle: Cycles, plant: Plant | None, cycle_number: str
) -> CycleExplanation:
    """Explain the verdict of `rules` on `cycle`, which holds exactly one cycle."""
    result = evaluate_rules(rules, cycle, plant)

    def explain_rules(selected_rules: Iterable[Rule]) -> list[RuleExplanation]:
        return [
            RuleExplanation(
                rule=rule,
                effect=describe_rule_effect(rule, rules.is_ordered),
                predicates=_explain_predicates(rule, cycle, plant),
            )
            for rule in selected_rules
        ]

    votes: dict[str, Fraction] = {}
    if result.verdicts[0] == NOT_JUDGED:
        matched_rules = []
        near_misses = []
        why = f"{describe_sensor_faults(result, cycle, plant)[0]}. No rule counts in such a cycle."
    else:
        matched_rules = list(compress(rules.rules, result.matched[:, 0]))
        matched_rules.sort(key=lambda rule: -max(abs(vote.weight) for vote in rule.votes))
        if matched_rules and not rules.is_ordered:
            votes = _rank_classes(result)
        runner_up = list(votes)[1:2]
        near_misses = _find_near_misses(rules, cycle, plant, runner_up or list(rules.classes))
        why = _describe_decision(result, matched_rules, votes)
    return CycleExplanation(
        cycle=cycle_number,
        verdict=result.verdict_names[0],
        why=why,
        votes=votes,
        match_count=len(matched_rules),
        matched_rules=explain_rules(matched_rules[:MAX_MATCHES]),
        near_misses=explain_rules(near_misses[:MAX_NEAR_MISSES]),
        alarms=explain_rules(compress(rules.alarms, result.raised[:, 0])),
    )


def _rank_classes(result: EvaluationResult) -> dict[str, Fraction]:
    """Return the vote total of each class in the only cycle of `result`, in descending order."""
    totals = (int(total) * result.vote_unit for total in result.totals[:, 0])
    return dict(sorted(zip(result.rules.classes, totals, strict=True), key=lambda item: -item[1]))


def _describe_decision(
    result: EvaluationResult, matched_rules: list[Rule], votes: dict[str, Fraction]
) -> str:
    if not matched_rules:
        if result.verdicts[0] == NO_MATCH:
            return "No rule matched, and there is no DEFAULT."
        return "No rule matched, so this is the DEFAULT."
    if result.rules.is_ordered:
        return f"R{matched_rules[0].number} is the first rule that matched."
    (_, winning_total), *other_votes = votes.items()
    if not other_votes:
        return "A rule matched, and there is no other class."
    runner_up, runner_up_total = other_votes[0]
    if winning_total == runner_up_total:
        return f"It ties with {runner_up}, and the class that is listed earlier wins."
    return (
        f"Its votes add up to {format_number(winning_total)}, "
        f"against {format_number(runner_up_total)} for {runner_up}."
    )


def _find_near_misses(
    rules: RuleSet, cycle: Cycles, plant: Plant | None, labels: list[str]
) -> list[Rule]:
    """Return the rules for any of `labels` with exactly one false predicate, heaviest first."""

    def get_weight(rule: Rule) -> Fraction:
        weights = (vote.weight for vote in rule.votes if vote.label in labels)
        return max(weights, default=Fraction(0))

    candidates = [rule for rule in rules.rules if get_weight(rule) > 0]
    predicates = tuple(
        dict.fromkeys(predicate for rule in candidates for predicate in rule.predicates)
    )
    outcomes = evaluate_predicates(predicates, cycle, plant)
    failed = {predicate for predicate, row in zip(predicates, outcomes, strict=True) if not row[0]}
    near_misses = [rule for rule in candidates if len(failed.intersection(rule.predicates)) == 1]
    return sorted(near_misses, key=get_weight, reverse=True)


def _explain_predicates(
    rule: Rule, cycle: Cycles, plant: Plant | None
) -> list[PredicateExplanation]:
    outcomes = evaluate_predicates(rule.predicates, cycle, plant)
    return [
        PredicateExplanation(
            predicate=predicate,
            description=describe_predicate(predicate, plant),
            value_text=_format_feature_value(predicate.feature, cycle, plant),
            is_satisfied=bool(row[0]),
        )
        for predicate, row in zip(rule.predicates, outcomes, strict=True)
    ]


def _format_feature_value(feature: Feature, cycle: Cycles, plant: Plant | None) -> str:
    """Format the value of `feature` in `cycle`. With a `plant`, readings are rounded to counts."""
    nominal_values = cycle.sensors_by_name[feature.sensor].nominal_values
    if plant and not nominal_values:
        inputs = (cycle.sensors_by_name[window.sensor] for window in feature.windows)
        cycle = Cycles(tuple(_round_to_counts(series, plant) for series in inputs), 1)
    value = float(compute_feature_values(feature, cycle)[0])
    if np.isnan(value):
        return "blank"
    if nominal_values:
        return quote_text(nominal_values[int(value) - 1])
    # Rounding removes floating-point error, and the addition converts -0.0 to 0.0.
    return f"{round(value, 12) + 0.0:.9g} {feature.get_unit(plant)}".rstrip()


def _round_to_counts(series: Series, plant: Plant) -> Series:
    sensor = plant.sensors_by_name[series.name]
    rounded = from_counts(to_counts(series.readings, series, sensor), sensor)
    return replace(series, readings=rounded.readings)
