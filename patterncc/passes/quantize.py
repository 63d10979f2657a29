"""Converts thresholds to counts exactly, so that a PLC's integers give the same verdicts."""

import math
from fractions import Fraction

from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Relation, RuleSet


def quantize_rules(source_rules: RuleSet, plant: Plant) -> RuleSet:
    """Return equivalent rules whose thresholds are counts, and which use only <=, >, = and <>.

    Each threshold times its feature's divisor is an integer within the feature's bounds, so it
    fits the same word as the feature's total. `Predicate.threshold_total` gives that integer.
    """
    return source_rules.map_predicates(lambda predicate: _quantize_predicate(predicate, plant))


def _quantize_predicate(predicate: Predicate, plant: Plant) -> Predicate:
    feature = predicate.feature
    min_total, max_total = feature.get_total_bounds(plant)
    exact_total = _get_exact_total(predicate, plant)
    relation: Relation
    if predicate.relation in (Relation.EQ, Relation.NE):
        if exact_total.denominator == 1 and min_total <= exact_total <= max_total:
            relation, total = predicate.relation, int(exact_total)
        else:  # no valid total equals the threshold, so the predicate is constant
            relation = Relation.GT if predicate.relation is Relation.EQ else Relation.LE
            total = max_total
    else:
        relation = Relation.LE if predicate.relation in (Relation.LE, Relation.LT) else Relation.GT
        keeps_relation = predicate.relation is relation
        total = math.floor(exact_total) if keeps_relation else math.ceil(exact_total) - 1
        if total < min_total:  # constant; express it with a threshold that is within the bounds
            relation, total = relation.opposite, max_total
    threshold = Fraction(min(total, max_total), feature.divisor)
    return Predicate(feature, relation, threshold, predicate.location, source=predicate)


def _get_exact_total(predicate: Predicate, plant: Plant) -> Fraction:
    """Return the unrounded threshold total. An unknown nominal value gives the invalid count 0."""
    if not isinstance(predicate.threshold, str):
        return predicate.feature.to_exact_total(predicate.threshold, plant)
    values = plant.sensors_by_name[predicate.feature.sensor].nominal_values
    return Fraction(values.index(predicate.threshold) + 1 if predicate.threshold in values else 0)
