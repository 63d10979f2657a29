"""The default method: rounds of pattern search within the limits, then small integer weights."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from patterncc.ir.rules import Rule, Vote
from patterncc.mining.candidate_pool import CandidatePool
from patterncc.mining.features import CandidateColumn
from patterncc.mining.kernels import MISSING_VALUE_BIN
from patterncc.mining.search import CandidatePattern, PatternSearch
from patterncc.mining.size_limits import SizeLimits
from patterncc.mining.training_set import TrainingSet
from patterncc.mining.votes import (
    CERTAINTY_LOGITS,
    WeightedRules,
    attach_rule_statistics,
    evaluate_votes,
    get_max_weight,
)
from patterncc.mining.weight_fitting import Objective, compute_rare_class_bias
from patterncc.support.progress import Progress

MAX_WEIGHT = 100
_DEFAULT_LOGIT_SCALE = 10
_MIN_KEPT_LOGIT_SCALE = 4
_ROUND_COUNT = 2
_OVERSHOOT = 0.3  # the fraction by which a round exceeds the limits before it prunes


def mine_compact_rules(
    training_set: TrainingSet,
    columns: Sequence[CandidateColumn],
    limits: SizeLimits,
    kept_rules: Sequence[Rule],
    seed: int,
    progress: Progress,
) -> WeightedRules:
    """Mine rules that vote together with `kept_rules`, whose size `limits` already excludes."""
    progress("Mining", 0, _ROUND_COUNT + 1)
    logit_scale = None
    if kept_rules:  # the largest kept weight represents near certainty, which fixes the scale
        max_kept_weight = float(get_max_weight(kept_rules))
        logit_scale = max(max_kept_weight / CERTAINTY_LOGITS, _MIN_KEPT_LOGIT_SCALE)
    kept_votes = evaluate_votes(kept_rules, training_set)
    base_scores = kept_votes.totals * float(kept_votes.vote_unit) / (logit_scale or 1)
    search = PatternSearch(
        CandidatePool(training_set, columns, seed),
        Objective.create_balanced(training_set.labels, base_scores),
        max_predicates=limits.max_predicates,
        max_steps=limits.count_remaining_steps(()),
    )
    for round_index in range(_ROUND_COUNT):
        search.grow_patterns(_OVERSHOOT)
        search.tune_patterns()
        search.prune_patterns()
        search.minimize_solution()
        if limits.step_counter:  # calibrate the search's estimate with the exact count
            remaining_steps = limits.count_remaining_steps(_build_rules(search, logit_scale).rules)
            search.max_steps = search.estimate_steps(search.patterns) + remaining_steps
        progress("Mining", round_index + 1, _ROUND_COUNT + 1)
    search.tune_patterns()
    search.prune_patterns()
    search.grow_patterns()

    while True:
        mined = _build_rules(search, logit_scale)
        remaining_steps = limits.count_remaining_steps(mined.rules)
        estimated_steps = search.estimate_steps(search.patterns)
        if remaining_steps >= 0 or not estimated_steps:
            return mined._replace(rules=attach_rule_statistics(mined.rules, training_set))
        search.max_steps = estimated_steps + remaining_steps
        search.prune_patterns()


def _build_rules(search: PatternSearch, fixed_logit_scale: float | None) -> WeightedRules:
    """Convert the patterns to rules, sorted by class and descending weight. Biases come last."""
    training_set = search.pool.training_set
    classes = training_set.classes
    rare_class_bias = 0 if search.is_solved() else compute_rare_class_bias(training_set.class_sizes)
    biases = search.vote_model.weights[: len(classes)] + rare_class_bias
    weighted_patterns = []
    for pattern, weight in zip(search.patterns, search.vote_model.weights, strict=True):
        if not pattern.predicates:
            continue
        if weight < 0 and (inverse := _invert_pattern(pattern, search.pool)):
            if inverse.label == pattern.label:  # w * p equals w - w * (not p)
                biases[pattern.label] += weight
            weighted_patterns.append((inverse, -weight))
        else:
            weighted_patterns.append((pattern, weight))
    biases -= np.sort(biases)[(len(biases) - 1) // 2]  # the median class then needs no vote
    max_logit = max([*np.abs(biases), *(abs(weight) for _, weight in weighted_patterns), 1])
    logit_scale = fixed_logit_scale or min(_DEFAULT_LOGIT_SCALE, MAX_WEIGHT / float(max_logit))

    def build_votes(label: int, logit: float) -> tuple[Vote, ...]:
        integer_weight = max(-MAX_WEIGHT, min(round(logit * logit_scale), MAX_WEIGHT))
        return (Vote(classes[label], Fraction(integer_weight)),) if integer_weight else ()

    rules = []
    for pattern, weight in sorted(weighted_patterns, key=lambda pair: (pair[0].label, -pair[1])):
        predicates = tuple(map(search.pool.to_predicate, sorted(set(pattern.predicates))))
        rules.append(Rule(predicates, build_votes(pattern.label, weight)))
    bias_votes: list[Vote] = []
    for label, bias in enumerate(biases):
        bias_votes += build_votes(label, bias)
    rules.append(Rule((), tuple(bias_votes)))
    return WeightedRules(tuple(rule for rule in rules if rule.votes), logit_scale)


def _invert_pattern(pattern: CandidatePattern, pool: CandidatePool) -> CandidatePattern | None:
    """Return the equivalent of `pattern` for the opposite sign of weight, if there is one.

    A vote for a class is easier to read than a vote against one.
    """
    if len(pool.training_set.classes) == 2:
        return pattern._replace(label=1 - pattern.label)
    predicate, *other_predicates = pattern.predicates
    if other_predicates or (pool.bins[predicate.column_index] == MISSING_VALUE_BIN).any():
        return None
    return pattern._replace(predicates=(predicate._replace(is_above=not predicate.is_above),))
