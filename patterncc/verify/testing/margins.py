"""Computes, for many candidate cycles at once, how close one rule is to deciding the outcome."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.ir.rules import RuleSet
from patterncc.verify.testing.intervals import ALWAYS_TRUE_INTERVAL, FeatureInterval, IntervalBatch
from patterncc.verify.testing.vectors import Counts

_CHUNK_SIZE = 1024  # cycles


class MarginEvaluator:
    """Rule indices and `intervals_by_rule` list the voting rules first, then the alarm rules."""

    def __init__(
        self, rules: RuleSet, intervals_by_rule: Sequence[Sequence[FeatureInterval]]
    ) -> None:
        self.rules = rules
        # `reduceat` needs a term for every rule, including a rule without predicates.
        conjunctions = [(ALWAYS_TRUE_INTERVAL, *intervals) for intervals in intervals_by_rule]
        terms = list(chain.from_iterable(conjunctions))
        groups: dict[type, list[FeatureInterval]] = {}
        for interval in dict.fromkeys(terms):
            groups.setdefault(type(interval), []).append(interval)
        self._batches = [IntervalBatch(group) for group in groups.values()]
        distinct_intervals = chain.from_iterable(groups.values())
        rows_by_interval = {interval: row for row, interval in enumerate(distinct_intervals)}
        self._term_rows = np.array([rows_by_interval[interval] for interval in terms])
        self._first_term_indices = np.cumsum([0, *map(len, conjunctions[:-1])])

        self._weights = np.zeros((len(rules.classes), len(rules.rules)))
        for column, rule in enumerate(rules.rules):
            for label, weight in rule.votes:
                vote = 1 if rules.is_ordered else float(weight)
                self._weights[rules.classes.index(label), column] += vote
        alarm_names = [rule.alarm for rule in rules.alarms]
        self._same_alarm_mask = np.array(
            [[name == other_name for name in alarm_names] for other_name in alarm_names],
            dtype=np.bool_,
        )

    def evaluate_margins(
        self, cycles: Counts, rule_indices: IntArray
    ) -> tuple[IntArray, FloatArray]:
        """Return the outcome and the margin of each flattened cycle for its rule in `rule_indices`.

        The outcome is the verdict for a voting rule, and the alarm's state for an alarm rule. The
        smaller the margin, the closer the rule is to deciding that outcome.
        """
        outcome_chunks, margin_chunks = [], []
        for start in range(0, len(rule_indices), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            matched = self._match_rules(cycles[chunk])
            outcomes, margins = self._evaluate_outcomes(matched, rule_indices[chunk])
            outcome_chunks.append(outcomes)
            margin_chunks.append(margins)
        return np.concatenate(outcome_chunks), np.concatenate(margin_chunks)

    def _match_rules(self, cycles: Counts) -> BoolArray:
        """Return whether each rule (row) matches each of `cycles` (column)."""
        interval_bits = np.concatenate(
            [np.packbits(batch.evaluate_cycles(cycles), axis=1) for batch in self._batches]
        )
        rule_bits = np.bitwise_and.reduceat(
            interval_bits[self._term_rows], self._first_term_indices
        )
        return np.unpackbits(rule_bits, axis=1, count=len(cycles)).view(np.bool_)

    def _evaluate_outcomes(
        self, matched: BoolArray, rule_indices: IntArray
    ) -> tuple[IntArray, FloatArray]:
        voting_rule_count = len(self.rules.rules)
        outcomes = np.zeros(len(rule_indices), dtype=np.int64)
        margins = np.zeros(len(rule_indices))
        is_voting = rule_indices < voting_rule_count
        if is_voting.any():
            outcomes[is_voting], margins[is_voting] = self._evaluate_verdicts(
                matched[:voting_rule_count, is_voting], rule_indices[is_voting]
            )
        if not is_voting.all():
            is_alarm = ~is_voting
            same_alarm_mask = self._same_alarm_mask[:, rule_indices[is_alarm] - voting_rule_count]
            raising_mask = matched[voting_rule_count:, is_alarm] & same_alarm_mask
            outcomes[is_alarm] = raising_mask.any(axis=0)
            margins[is_alarm] = raising_mask.sum(axis=0)
        return outcomes, margins

    def _evaluate_verdicts(
        self, matched: BoolArray, rule_indices: IntArray
    ) -> tuple[IntArray, FloatArray]:
        rules = self.rules
        top_classes = self._weights.argmax(axis=0)  # by rule
        if rules.is_ordered:  # the margin is the count of earlier rules that match
            winners = top_classes[matched.argmax(axis=0)]
            is_earlier = np.arange(len(matched))[:, None] < rule_indices
            margins = (matched & is_earlier).sum(axis=0)
        else:  # the margin is the distance from the rule's class to the best other class
            totals = self._weights @ matched
            winners = totals.argmax(axis=0)
            rule_class_entries = top_classes[rule_indices], np.arange(len(rule_indices))
            rule_class_totals = totals[rule_class_entries]
            totals[rule_class_entries] = totals.min(axis=0)
            margins = np.abs(rule_class_totals - totals.max(axis=0))
        default_verdict = -1 if rules.default is None else rules.classes.index(rules.default)
        verdicts = np.where(matched.any(axis=0), winners, default_verdict)
        return verdicts, np.asarray(margins, dtype=np.float64)
