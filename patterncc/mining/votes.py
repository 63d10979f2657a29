"""The weighted rules that every miner returns, and their support and purity."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.ir.interpreter import EvaluationResult
from patterncc.ir.rules import Rule, RuleSet, Vote
from patterncc.mining.training_set import TrainingSet

CERTAINTY_LOGITS = 8  # a margin of this many logits counts as near certainty
_NEGATIVE_VOTE_NOTE = "counts against it"  # written to rule files


class WeightedRules(NamedTuple):
    rules: tuple[Rule, ...]
    logit_scale: float  # a margin of this much weight makes a class e times as likely
    # The totals on the training set, with a row for each class, if the miner computed them.
    vote_totals: FloatArray | None = None


def evaluate_votes(rules: Sequence[Rule], training_set: TrainingSet) -> EvaluationResult:
    """Evaluate `rules` on `training_set`, which must have every class that they vote for."""
    return training_set.evaluate_rules(RuleSet(tuple(rules), training_set.classes, sensors=()))


def get_max_weight(rules: Sequence[Rule]) -> Fraction:
    """Return the largest absolute weight in `rules`, or 0 if there is no vote."""
    return max((abs(vote.weight) for rule in rules for vote in rule.votes), default=Fraction(0))


def attach_rule_statistics(rules: Sequence[Rule], training_set: TrainingSet) -> tuple[Rule, ...]:
    """Return `rules`, each with its support and purity for the class of its first vote."""
    rules_without_votes = [replace(rule, votes=()) for rule in rules]
    match_matrix = evaluate_votes(rules_without_votes, training_set).matched
    label_names = training_set.label_names
    annotated_rules = []
    for rule, is_matched in zip(rules, match_matrix, strict=True):
        label, weight = rule.votes[0]
        is_member = label_names == label
        if rule.predicates and is_member.any() and is_matched.any():
            hit_count = int(np.count_nonzero(is_matched & is_member))
            rule = replace(
                rule,
                support=hit_count / int(is_member.sum()),
                purity=hit_count / int(is_matched.sum()),
                note=rule.note or (_NEGATIVE_VOTE_NOTE if weight < 0 else ""),
            )
        annotated_rules.append(rule)
    return tuple(annotated_rules)


def add_class_bias(rules: Sequence[Rule], labels: Sequence[str], weight: int) -> tuple[Rule, ...]:
    """Return `rules` with `weight` added for each of `labels`, in a final `IF TRUE` rule."""
    biased_rules = list(rules)
    biases: dict[str, Fraction] = {}
    if rules and not rules[-1].predicates:
        biases = dict(biased_rules.pop().votes)
    for label in labels:
        biases[label] = biases.get(label, Fraction(0)) + weight
    if votes := tuple(Vote(label, bias) for label, bias in biases.items() if bias):
        biased_rules.append(Rule((), votes))
    return tuple(biased_rules)
