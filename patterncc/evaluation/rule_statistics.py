"""The support and purity of each rule on labelled cycles, and their drift since it was mined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patterncc.evaluation.metrics import GroundTruth, Proportion, compute_proportion
from patterncc.evaluation.provenance import parse_cycle_count
from patterncc.ir.cycles import BoolArray
from patterncc.ir.interpreter import NOT_JUDGED, EvaluationResult
from patterncc.ir.rules import Rule, RuleSet

TREND_SEGMENT_COUNT = 4
_MIN_DRIFT = 0.15  # a smaller change is not reported, even if it is statistically significant
_MIN_TRAINING_FRACTION = 0.9  # of a table's cycles, for the table to count as the training data
_STATISTIC_RESOLUTION = 1000  # rule files state support and purity in thousandths


@dataclass(frozen=True)
class RuleScore:
    rule: Rule  # its `support` and `purity` are the reference values
    label: str  # the rule's target class; an ALARM rule is scored against every fault
    support: Proportion  # of the target class's cycles, those that the rule matches
    purity: Proportion  # of the matched cycles, those in the target class
    support_trend: tuple[Proportion, ...]  # in consecutive segments of the target class's cycles

    def with_reference_statistics(self, reference: RuleScore) -> RuleScore:
        """Return a copy whose reference values come from `reference`, not from the rule file."""
        rule = replace(self.rule, support=reference.support.value, purity=reference.purity.value)
        return replace(self, rule=rule)

    @property
    def drift(self) -> str:
        """The statistically significant changes, or an empty string."""
        changes = []
        for name, reference, current in (
            ("support", self.rule.support, self.support.estimate),
            ("purity", self.rule.purity, self.purity.estimate),
        ):
            if reference is None or current is None:
                continue
            is_significant = not current.low <= reference <= current.high
            if is_significant and abs(current.value - reference) >= _MIN_DRIFT:
                changes.append(f"{name} {'fell' if current.value < reference else 'rose'}")
        first = self.support_trend[0].estimate
        last = self.support_trend[-1].estimate
        if first and last and first.low > last.high and first.value - last.value >= _MIN_DRIFT:
            changes.append("support is falling")
        return ", ".join(changes)

    def to_dict(self) -> dict[str, object]:
        return {
            "rule": self.rule.number,
            "class": self.label,
            "support": self.support.value,
            "support_before": self.rule.support,
            "purity": self.purity.value,
            "purity_before": self.rule.purity,
            "trend": [segment.value for segment in self.support_trend],
            "drift": self.drift,
        }


def is_scored_on_training_data(
    rules: RuleSet, scores: Sequence[RuleScore], cycle_count: int
) -> bool:
    """Return whether `scores`, on `cycle_count` judged cycles, reproduce most stated statistics."""
    mined_count = parse_cycle_count(rules.heading)
    if mined_count and not _MIN_TRAINING_FRACTION * cycle_count <= mined_count <= cycle_count:
        return False
    is_reproduced = [
        _matches_stated_value(score.support, score.rule.support)
        and _matches_stated_value(score.purity, score.rule.purity)
        for score in scores
        if score.rule.support is not None and score.rule.purity is not None
    ]
    return 2 * sum(is_reproduced) > len(is_reproduced)


def _matches_stated_value(measured: Proportion, stated_value: float) -> bool:
    difference = abs(measured.hit_count - stated_value * measured.total_count)
    return difference <= measured.total_count / _STATISTIC_RESOLUTION


def get_target_class(rule: Rule) -> str:
    """Return the class or the alarm that the statistics of `rule` refer to.

    A miner states statistics for the first vote. Without statistics, the largest vote decides.
    """
    if rule.alarm is not None:
        return rule.alarm
    if rule.purity is not None:
        return rule.votes[0].label
    return max(rule.votes, key=lambda vote: vote.weight).label


def score_rules(result: EvaluationResult, ground_truth: GroundTruth) -> tuple[RuleScore, ...]:
    """Score the voting rules, then the ALARM rules. The cycles must be in chronological order."""
    is_judged = result.verdicts != NOT_JUDGED
    labels = ground_truth.labels[is_judged]
    scores = []
    for rule, is_matched in zip(result.rules.rules, result.matched, strict=True):
        is_target = labels == ground_truth.classes.index(get_target_class(rule))
        scores.append(_score_rule(rule, is_matched[is_judged], is_target))
    is_fault = ~ground_truth.normal_class_mask[labels]
    for rule, is_matched in zip(result.rules.alarms, result.raised, strict=True):
        scores.append(_score_rule(rule, is_matched[is_judged], is_fault))
    return tuple(scores)


def _score_rule(rule: Rule, is_matched: BoolArray, is_target: BoolArray) -> RuleScore:
    segments = np.array_split(is_matched[is_target], TREND_SEGMENT_COUNT)
    return RuleScore(
        rule=rule,
        label=get_target_class(rule),
        support=compute_proportion(is_matched[is_target]),
        purity=compute_proportion(is_target[is_matched]),
        support_trend=tuple(compute_proportion(segment) for segment in segments),
    )
