"""Removes the predicates and rules on which no verdict depends, with a reason for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial

from patterncc.ir.features import Feature
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Rule, RuleSet, Vote
from patterncc.passes.value_sets import ABOVE, BELOW, ValueSet

type _DomainLookup = Callable[[Feature], ValueSet]


@dataclass(frozen=True)
class Removal:
    rule: Rule
    predicate: Predicate | None  # None if the whole rule was removed
    reason: str

    def __str__(self) -> str:
        subject = "the rule"
        if self.predicate:
            subject = f"the test {_get_source_predicate(self.predicate)}"
        return f"R{self.rule.number}: removed {subject}: {self.reason}"


def simplify_rule_set(rules: RuleSet, plant: Plant | None = None) -> tuple[RuleSet, list[Removal]]:
    """Return equivalent rules and what was removed. With a `plant`, `rules` must be quantized."""
    removals: list[Removal] = []
    get_domain = cache(partial(_get_domain, plant=plant))
    simplified_rules = (_simplify_rule(rule, get_domain, removals) for rule in rules.rules)
    voting_rules = [rule for rule in simplified_rules if rule]
    if rules.is_ordered:
        voting_rules = _drop_unreachable_rules(voting_rules, get_domain, removals)
        while voting_rules and voting_rules[-1].votes[0].label == rules.default:
            removals.append(Removal(voting_rules.pop(), None, "the DEFAULT gives the same verdict"))
    else:
        voting_rules = _merge_duplicate_rules(voting_rules, removals)
    alarm_rules = tuple(_simplify_alarm_rule(rule, removals) for rule in rules.alarms)
    removals.sort(key=lambda removal: removal.rule.number)
    return replace(rules, rules=tuple(voting_rules), alarms=alarm_rules), removals


def restore_source_thresholds(quantized_rules: RuleSet) -> RuleSet:
    """Return `quantized_rules` with their original thresholds, in the sensors' units."""
    return quantized_rules.map_predicates(_get_source_predicate)


def _get_source_predicate(predicate: Predicate) -> Predicate:
    return predicate.source or predicate


def _get_domain(feature: Feature, plant: Plant | None) -> ValueSet:
    """Return the values that `feature` can take in a cycle without sensor faults."""
    if plant is None:
        return ValueSet()
    low, high = (Fraction(total, feature.divisor) for total in feature.get_total_bounds(plant))
    return ValueSet((low, BELOW), (high, ABOVE), step=Fraction(1, feature.divisor))


def _group_by_feature(rule: Rule) -> dict[Feature, dict[int, Predicate]]:
    """Return the predicates of `rule` on each feature, by their index in the rule."""
    groups: dict[Feature, dict[int, Predicate]] = defaultdict(dict)
    for index, predicate in enumerate(rule.predicates):
        groups[predicate.feature][index] = predicate
    return groups


def _simplify_rule(rule: Rule, get_domain: _DomainLookup, removals: list[Removal]) -> Rule | None:
    """Return `rule` without its redundant predicates, or None if it can never match."""
    redundant: dict[int, Removal] = {}
    for feature, group in _group_by_feature(rule).items():
        domain = get_domain(feature)
        if domain.apply_predicates(group.values()).is_empty:
            condition = " AND ".join(map(str, map(_get_source_predicate, group.values())))
            removals.append(Removal(rule, None, f"no valid reading has {condition}"))
            return None
        for index, predicate in reversed(group.items()):
            others = (group[other] for other in group if other != index and other not in redundant)
            if domain.implies_predicate(predicate):
                redundant[index] = Removal(rule, predicate, "every valid reading passes it")
            elif len(group) > 1 and domain.apply_predicates(others).implies_predicate(predicate):
                redundant[index] = Removal(rule, predicate, f"another test on {feature} implies it")
    if not redundant:
        return rule
    removals.extend(redundant[index] for index in sorted(redundant))
    predicates = (
        predicate for index, predicate in enumerate(rule.predicates) if index not in redundant
    )
    return replace(rule, predicates=tuple(predicates))


def _simplify_alarm_rule(rule: Rule, removals: list[Removal]) -> Rule:
    """Keep a predicate on every feature, since the features set an alarm's time and sensors."""
    rule_removals: list[Removal] = []
    simplified_rule = _simplify_rule(rule, partial(_get_domain, plant=None), rule_removals)
    if simplified_rule is None:
        return rule
    removals.extend(rule_removals)
    return simplified_rule


def _merge_duplicate_rules(rules: list[Rule], removals: list[Removal]) -> list[Rule]:
    """Merge voting rules that have equal sets of predicates, and add their weights."""
    merged_rules: dict[frozenset[Predicate], Rule] = {}
    for rule in rules:
        key = frozenset(rule.predicates)
        if first_rule := merged_rules.get(key):
            reason = f"R{first_rule.number} has the same tests, and now has its weights too"
            removals.append(Removal(rule, None, reason))
            rule = replace(first_rule, votes=first_rule.votes + rule.votes)
        if len(rule.votes) > 1:
            rule = replace(rule, votes=_sum_votes_by_class(rule.votes))
        merged_rules[key] = rule
    return list(merged_rules.values())


def _sum_votes_by_class(votes: tuple[Vote, ...]) -> tuple[Vote, ...]:
    """Drop classes whose weights cancel, but keep one vote, since the rule is still a match."""
    totals: dict[str, Fraction] = defaultdict(Fraction)
    for label, weight in votes:
        totals[label] += weight
    summed_votes = tuple(Vote(label, weight) for label, weight in totals.items())
    return tuple(vote for vote in summed_votes if vote.weight) or summed_votes[:1]


def _drop_unreachable_rules(
    rules: list[Rule], get_domain: _DomainLookup, removals: list[Removal]
) -> list[Rule]:
    """Drop each rule of a decision list that implies an earlier rule."""
    earlier_rules = _FeatureTrie()
    reachable_rules = []
    for rule in rules:
        values = {
            feature: get_domain(feature).apply_predicates(group.values())
            for feature, group in _group_by_feature(rule).items()
        }
        for earlier_rule in earlier_rules.find_rules_within(set(values)):
            if all(
                values[predicate.feature].implies_predicate(predicate)
                for predicate in earlier_rule.predicates
            ):
                removals.append(Removal(rule, None, f"R{earlier_rule.number} always matches first"))
                break
        else:
            reachable_rules.append(rule)
            earlier_rules.add_rule(rule)
    return reachable_rules


class _FeatureTrie:
    """Indexes rules by their sets of features, to avoid comparing every pair of rules."""

    def __init__(self) -> None:
        self._rules: list[Rule] = []
        self._children: dict[Feature, _FeatureTrie] = defaultdict(_FeatureTrie)

    def add_rule(self, rule: Rule) -> None:
        node = self
        for feature in sorted({predicate.feature for predicate in rule.predicates}, key=str):
            node = node._children[feature]
        node._rules.append(rule)

    def find_rules_within(self, features: set[Feature]) -> Iterator[Rule]:
        """Yield the rules whose features are a subset of `features`."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield from node._rules
            child_features = sorted(node._children.keys() & features, key=str)
            stack += [node._children[feature] for feature in child_features]
