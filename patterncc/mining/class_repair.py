"""Repairs mined votes that miss a class which the data separates.

The ridge penalty that keeps weights small also lets larger classes outvote a rare one. This greedy
pass raises a weight or adds a rule for such a class, within the limits. It changes other votes only
to meet the limits.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.ir.interpreter import evaluate_predicates
from patterncc.ir.rules import Predicate, Rule, Vote
from patterncc.mining.compact import MAX_WEIGHT
from patterncc.mining.features import CandidateColumn
from patterncc.mining.separators import grow_separator
from patterncc.mining.size_limits import SizeLimits
from patterncc.mining.training_set import TrainingSet
from patterncc.mining.votes import add_class_bias, attach_rule_statistics
from patterncc.mining.weight_fitting import SMALL_CLASS_SIZE

_MAX_RULE_PREDICATES = 3
_WEAK_RECALL = 0.5  # a class with at most this recall may be repaired by an imperfect rule
_MIN_RECALL_GAIN = 0.3  # for an imperfect rule, net of the recall that other classes lose
_MARGIN_LOGITS = 2  # the vote margin that a repaired class gets
_MIN_MARGIN = 4  # in units of weight
_TIE_BREAK_PENALTY = 0.01  # relative, for matching a cycle whose verdict is not at risk
_PARTIAL_QUANTILES = (0, 1 / 3, 2 / 3)
_MAX_DEFAULT_CLASSES = 4  # the number of default classes to try when rules are rebuilt

type _Pattern = tuple[Predicate, ...]


class RepairResult(NamedTuple):
    rules: tuple[Rule, ...]
    unpredicted_classes: tuple[str, ...]  # the classes whose recall is still zero
    is_limit_binding: bool  # whether some repair exceeded the limits


@dataclass(frozen=True, eq=False)
class _RepairState:
    """Rules, and their vote totals on the training set."""

    rules: tuple[Rule, ...]
    vote_totals: FloatArray  # a row for each class
    training_set: TrainingSet

    @cached_property
    def is_correct(self) -> BoolArray:
        return np.asarray(self.vote_totals.argmax(axis=0) == self.training_set.labels)

    @cached_property
    def recalls(self) -> FloatArray:
        class_sizes = self.training_set.class_sizes
        correct_counts = np.bincount(self.training_set.labels, self.is_correct, len(class_sizes))
        return np.asarray(correct_counts / class_sizes.clip(1))

    @cached_property
    def unpredicted_labels(self) -> IntArray:
        return np.flatnonzero((self.recalls == 0) & (self.training_set.class_sizes > 0))

    @property
    def score(self) -> tuple[int, float]:
        """A sort key: first the fewest unpredicted classes, then the highest balanced accuracy."""
        return -len(self.unpredicted_labels), round(float(self.recalls.sum()), 9)

    @property
    def predicate_count(self) -> int:
        return sum(len(rule.predicates) for rule in self.rules)

    def get_deficits(self, label: int) -> FloatArray:
        """Return for each cycle the highest vote total minus that of `label`."""
        return np.asarray(self.vote_totals.max(axis=0) - self.vote_totals[label])


class ClassRepairer:
    """Repairs rules on `training_set`, where rules that may not change contribute `fixed_totals`.

    With `exact_only`, a repair must match no cycle of another class, so it adds no false alarm.
    """

    def __init__(
        self,
        training_set: TrainingSet,
        columns: Sequence[CandidateColumn],
        limits: SizeLimits,
        fixed_totals: FloatArray,
        logit_scale: float,
        exact_only: bool = False,
    ) -> None:
        self._training_set = training_set
        self._columns = columns
        self._limits = limits
        self._fixed_totals = fixed_totals
        self._margin = max(round(_MARGIN_LOGITS * logit_scale), _MIN_MARGIN)
        self._exact_only = exact_only
        self._match_cache: dict[Predicate, BoolArray] = {}
        self._is_limit_binding = False

    def repair_rules(self, rules: Sequence[Rule]) -> RepairResult:
        state = self._repair_classes(self._create_state(rules), _MAX_RULE_PREDICATES)
        if len(state.unpredicted_labels) and self._is_limit_binding and not self._exact_only:
            state = self._rebuild_rules(state)
        repaired_rules = tuple(rules)
        if state.rules != repaired_rules:
            repaired_rules = attach_rule_statistics(state.rules, self._training_set)
        classes = self._training_set.classes
        unpredicted_classes = tuple(classes[label] for label in state.unpredicted_labels)
        return RepairResult(repaired_rules, unpredicted_classes, self._is_limit_binding)

    def _repair_classes(self, state: _RepairState, max_predicates: int) -> _RepairState:
        """Repair each class until none improves. This ends, since every repair raises the score."""
        while True:
            previous_state = state
            for label in np.argsort(state.recalls, kind="stable").tolist():
                if self._needs_repair(state, label):
                    state = self._repair_class(state, label, max_predicates)
            if state is previous_state:
                return state

    def _rebuild_rules(self, best_state: _RepairState) -> _RepairState:
        """Restart from a default class, since a tight budget may allow one predicate per class."""
        labels_by_size = np.argsort(-self._training_set.class_sizes, kind="stable")
        for label in labels_by_size[:_MAX_DEFAULT_CLASSES].tolist():
            bias_rule = Rule((), (Vote(self._training_set.classes[label]),))
            state = self._repair_classes(self._create_state([bias_rule]), max_predicates=1)
            state = self._repair_classes(state, _MAX_RULE_PREDICATES)
            is_better = len(state.unpredicted_labels) < len(best_state.unpredicted_labels)
            if is_better and self._is_within_limits(state):
                best_state = state
            if not len(best_state.unpredicted_labels):
                break
        return best_state

    def _needs_repair(self, state: _RepairState, label: int) -> bool:
        class_size = self._training_set.class_sizes[label]
        recall = state.recalls[label]
        if not class_size or recall == 1:
            return False
        is_small = class_size < SMALL_CLASS_SIZE
        return bool(is_small or recall == 0 or self._allows_imperfect_rule(state, label))

    def _allows_imperfect_rule(self, state: _RepairState, label: int) -> bool:
        return bool(state.recalls[label] <= _WEAK_RECALL) and not self._exact_only

    def _repair_class(self, state: _RepairState, label: int, max_predicates: int) -> _RepairState:
        """Return `state` with the best acceptable repair of `label` that fits, if there is one."""
        candidates = []
        for pattern in self._propose_patterns(state, label, max_predicates):
            candidate = self._add_best_vote(state, label, pattern)
            if candidate and self._is_acceptable(state, candidate, label, pattern):
                candidates.append((candidate, pattern))
        candidates.sort(key=lambda pair: (pair[0].score, -pair[0].predicate_count), reverse=True)
        best_state = state
        for candidate, pattern in candidates:
            if candidate.score <= best_state.score:
                break
            trimmed_state = self._trim_to_limits(candidate, pattern)
            if trimmed_state and trimmed_state.score > best_state.score:
                best_state = trimmed_state
        return best_state

    def _propose_patterns(
        self, state: _RepairState, label: int, max_predicates: int
    ) -> Iterator[_Pattern]:
        """Yield the class bias, the existing patterns of `label`, and then new separators."""
        training_set = self._training_set
        yield ()
        for rule in state.rules:
            if rule.predicates and rule.votes[0].label == training_set.classes[label]:
                yield rule.predicates

        is_member = training_set.labels == label
        cycle_weights = 1 / training_set.class_sizes[training_set.labels]
        gains = np.where(is_member, cycle_weights, -cycle_weights)
        yield from grow_separator(training_set, self._columns, gains, max_predicates)
        if not self._allows_imperfect_rule(state, label):
            return

        # Separate the missed cycles only from those whose verdict the new vote could change.
        is_missed = is_member & ~state.is_correct
        deficits = state.get_deficits(label)
        is_at_risk = ~is_member & state.is_correct & (deficits <= deficits[is_missed].max() + 1)
        gains = gains * np.select([is_missed | is_at_risk, is_member], [1, 0], _TIE_BREAK_PENALTY)
        yield from grow_separator(
            training_set, self._columns, gains, max_predicates, _PARTIAL_QUANTILES
        )

    def _add_best_vote(
        self, state: _RepairState, label: int, pattern: _Pattern
    ) -> _RepairState | None:
        """Return `state` with a vote for `label` on `pattern`, at the weight that scores best."""
        is_missed = (self._training_set.labels == label) & ~state.is_correct
        deficits = state.get_deficits(label)[self._match_pattern(pattern) & is_missed]
        if not len(deficits):
            return None
        weights = dict.fromkeys(
            math.floor(deficit) + margin
            for deficit in (deficits.max(), np.median(deficits))
            for margin in (self._margin, self._margin // 2, self._margin // 4, 1)
        )
        return max(
            (self._add_vote(state, label, pattern, weight) for weight in weights),
            key=lambda candidate: (candidate.score, _has_small_weights(candidate.rules)),
        )

    def _add_vote(
        self, state: _RepairState, label: int, pattern: _Pattern, weight: int
    ) -> _RepairState:
        class_name = self._training_set.classes[label]
        rules = list(state.rules)
        totals = state.vote_totals.copy()
        totals[label] += weight * self._match_pattern(pattern)
        if not pattern:
            biased_rules = add_class_bias(rules, [class_name], weight)
            return _RepairState(biased_rules, totals, self._training_set)
        for index, rule in enumerate(rules):
            if set(rule.predicates) == set(pattern) and rule.votes[0].label == class_name:
                weight += int(rules.pop(index).votes[0].weight)
                break
        if weight:
            has_bias_rule = bool(rules) and not rules[-1].predicates  # it must stay last
            index = len(rules) - 1 if has_bias_rule else len(rules)
            rules.insert(index, Rule(pattern, (Vote(class_name, Fraction(weight)),)))
        return _RepairState(tuple(rules), totals, self._training_set)

    def _is_acceptable(
        self, before: _RepairState, after: _RepairState, label: int, pattern: _Pattern
    ) -> bool:
        """Return whether the repair reflects a separation in the data, not a trade of errors."""
        is_member = self._training_set.labels == label
        is_matched = self._match_pattern(pattern)
        is_pure = not (is_matched & ~is_member).any()
        if is_pure and 2 * is_matched.sum() >= is_member.sum():
            return True
        fixed_count = (after.is_correct & ~before.is_correct).sum()
        broken_count = (before.is_correct & ~after.is_correct).sum()
        recall_gain = after.recalls.sum() - before.recalls.sum()
        is_clear_gain = bool(recall_gain >= _MIN_RECALL_GAIN and broken_count <= fixed_count)
        return self._allows_imperfect_rule(before, label) and is_clear_gain

    def _trim_to_limits(
        self, state: _RepairState, protected_pattern: _Pattern
    ) -> _RepairState | None:
        """Remove the least useful rules or predicates until the rest fit, or return None."""
        while not self._is_within_limits(state):
            self._is_limit_binding = True
            if self._exact_only:  # a removal would move the operating point
                return None
            removals = self._iter_removals(state, protected_pattern)
            smaller_state = max(removals, key=lambda removal: removal.score, default=None)
            if smaller_state is None:
                return None
            state = smaller_state
        return state

    def _iter_removals(
        self, state: _RepairState, protected_pattern: _Pattern
    ) -> Iterator[_RepairState]:
        """Yield `state` without each rule, and without each predicate of a longer rule."""
        for index, rule in enumerate(state.rules):
            if not rule.predicates or rule.predicates == protected_pattern:
                continue
            preceding, following = state.rules[:index], state.rules[index + 1 :]
            totals = state.vote_totals - self._sum_votes([rule])
            yield _RepairState((*preceding, *following), totals, self._training_set)
            if len(rule.predicates) == 1:
                continue
            for removed in rule.predicates:
                remaining = tuple(other for other in rule.predicates if other is not removed)
                shorter_rule = replace(rule, predicates=remaining)
                yield _RepairState(
                    (*preceding, shorter_rule, *following),
                    totals + self._sum_votes([shorter_rule]),
                    self._training_set,
                )

    def _is_within_limits(self, state: _RepairState) -> bool:
        return (
            state.predicate_count <= self._limits.max_predicates
            and self._limits.count_remaining_steps(state.rules) >= 0
        )

    def _create_state(self, rules: Sequence[Rule]) -> _RepairState:
        totals = self._fixed_totals + self._sum_votes(rules)
        return _RepairState(tuple(rules), totals, self._training_set)

    def _sum_votes(self, rules: Sequence[Rule]) -> FloatArray:
        totals = np.zeros(self._fixed_totals.shape)
        for rule in rules:
            is_matched = self._match_pattern(rule.predicates)
            for class_name, weight in rule.votes:
                totals[self._training_set.classes.index(class_name)] += float(weight) * is_matched
        return totals

    def _match_pattern(self, pattern: _Pattern) -> BoolArray:
        training_set = self._training_set
        is_matched = np.ones(len(training_set.labels), dtype=np.bool_)
        for predicate in pattern:
            if predicate not in self._match_cache:
                self._match_cache[predicate] = evaluate_predicates(
                    (predicate,), training_set.cycles, training_set.plant
                )[0]
            is_matched &= self._match_cache[predicate]
        return is_matched


def _has_small_weights(rules: Sequence[Rule]) -> bool:
    return all(abs(vote.weight) <= MAX_WEIGHT for rule in rules for vote in rule.votes)
