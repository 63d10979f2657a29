"""Arranges rules in a prefix tree, so that predicates common to several rules run once."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from patterncc.ir.rules import Predicate, Rule

MAX_DEPTH = 40  # deeper sharing saves almost nothing


@dataclass(frozen=True)
class PrefixNode:
    """If `predicates` and those of all ancestors hold, `rules` match and `children` are tested."""

    predicates: tuple[Predicate, ...]
    rules: tuple[Rule, ...]
    children: tuple[PrefixNode, ...]

    def iterate_nodes(self) -> Iterator[PrefixNode]:
        """Yield this node and its descendants in preorder."""
        yield self
        for child in self.children:
            yield from child.iterate_nodes()

    def collect_rules(self) -> list[Rule]:
        """Return the rules of this subtree, by number."""
        rules = (rule for node in self.iterate_nodes() for rule in node.rules)
        return sorted(rules, key=lambda rule: rule.number)


class _PendingRule(NamedTuple):
    rule: Rule
    predicate_ids: list[int]  # of the predicates that no ancestor evaluates


def share_prefixes(rules: Sequence[Rule]) -> PrefixNode:
    """Return a tree whose root has no predicates. The order of `rules` must not matter."""
    ids: dict[Predicate, int] = {}
    pending_rules = [
        _PendingRule(rule, [ids.setdefault(predicate, len(ids)) for predicate in rule.predicates])
        for rule in rules
    ]
    return _build_node([], pending_rules, list(ids), depth=0)


def _build_node(
    node_ids: list[int], pending_rules: list[_PendingRule], predicates: list[Predicate], depth: int
) -> PrefixNode:
    """Return the subtree that evaluates the predicates `node_ids` and then `pending_rules`."""
    complete_rules = tuple(pending.rule for pending in pending_rules if not pending.predicate_ids)
    incomplete_rules = [pending for pending in pending_rules if pending.predicate_ids]
    children = []
    for group in _group_rules(incomplete_rules, may_share=depth < MAX_DEPTH):
        first_ids = group[0].predicate_ids
        common_ids = set(first_ids).intersection(*(pending.predicate_ids for pending in group))
        child_rules = [
            _PendingRule(rule, [index for index in predicate_ids if index not in common_ids])
            for rule, predicate_ids in group
        ]
        child_ids = [index for index in first_ids if index in common_ids]
        children.append(_build_node(child_ids, child_rules, predicates, depth + 1))
    node_predicates = tuple(predicates[index] for index in node_ids)
    return PrefixNode(node_predicates, complete_rules, tuple(children))


def _group_rules(pending_rules: list[_PendingRule], may_share: bool) -> list[list[_PendingRule]]:
    """Partition greedily: the rules with the most frequent predicate form the next group."""
    rule_indices_by_id = defaultdict(set)
    for rule_index, pending in enumerate(pending_rules):
        for predicate_id in pending.predicate_ids:
            rule_indices_by_id[predicate_id].add(rule_index)
    # A lazy max-heap of rule counts. A count may be stale, and is checked when it is popped.
    heap = [
        (-len(rule_indices), predicate_id)
        for predicate_id, rule_indices in rule_indices_by_id.items()
        if may_share and len(rule_indices) > 1
    ]
    heapq.heapify(heap)
    groups = []
    ungrouped_indices = set(range(len(pending_rules)))
    while heap:
        negated_count, predicate_id = heapq.heappop(heap)
        rule_indices = rule_indices_by_id[predicate_id]
        rule_indices &= ungrouped_indices
        if len(rule_indices) == -negated_count:
            groups.append(sorted(rule_indices))
            ungrouped_indices -= rule_indices
        elif len(rule_indices) > 1:
            heapq.heappush(heap, (-len(rule_indices), predicate_id))
    groups += [[rule_index] for rule_index in ungrouped_indices]
    return [[pending_rules[rule_index] for rule_index in group] for group in sorted(groups)]
