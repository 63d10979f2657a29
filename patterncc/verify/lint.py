"""Finds rules that are unsatisfiable, redundant, conflicting, or sensitive to noise.

Satisfiability and redundancy are decided by an SMT solver over all valid cycles.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from typing import Literal

from patterncc.ir.features import Feature
from patterncc.ir.formatting import format_number
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import Plant, Sensor
from patterncc.ir.rules import Predicate, Relation, Rule, RuleSet
from patterncc.support.diagnostics import SourceLocation
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress
from patterncc.verify.lint_plants import create_16_bit_plant, create_unbounded_plant
from patterncc.verify.symbolic.rules import SymbolicCycle
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError, find_solution
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    is_equal,
    is_trivial_implication,
    make_and,
    make_not,
)
from patterncc.verify.testing.thresholds import generate_threshold_cycles
from patterncc.verify.testing.vectors import convert_counts_to_cycles

type FindingKind = Literal[
    "never matches", "never decides", "conflict", "out of range", "noise", "dead sensor"
]

_LOWER_BOUND_RELATIONS = (Relation.GT, Relation.GE, Relation.EQ)
_UPPER_BOUND_RELATIONS = (Relation.LT, Relation.LE, Relation.EQ)


@dataclass(frozen=True)
class LintFinding:
    kind: FindingKind
    rule_number: int
    message: str
    hint: str
    location: SourceLocation | None

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields of the finding."""
        location = self.location
        return {
            "kind": self.kind,
            "rule": self.rule_number,
            "cause": self.message,
            "remedy": self.hint,
            "file": location.file if location else None,
            "line": location.line if location else None,
            "column": location.column if location else None,
        }


@dataclass(frozen=True)
class CheckResult:
    """The result of `check_rules`. It is true if there is no finding and no undecided rule."""

    rules: int  # the rule count
    findings: list[LintFinding]
    undecided: list[int]  # the numbers of the rules on which the solver timed out
    not_checked: list[str]

    def __bool__(self) -> bool:
        return not self.findings and not self.undecided

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields of the result."""
        return {
            "rules": self.rules,
            "findings": [finding.to_dict() for finding in self.findings],
            "undecided": self.undecided,
            "not_checked": self.not_checked,
        }


def lint_rules(
    rules: RuleSet, plant: Plant | None, timeout: float, progress: Progress
) -> CheckResult:
    """Run every check on `rules`, giving the solver `timeout` seconds in total."""
    linter = RuleLinter(rules, plant, Deadline(timeout))
    findings = linter.collect_findings(progress)
    return CheckResult(
        rules=len(rules.rules) + len(rules.alarms),
        findings=findings,
        undecided=sorted(set(linter.undecided_rule_numbers)),
        not_checked=_describe_skipped_checks(rules, plant),
    )


class RuleLinter:
    """Checks one rule set. If `plant` is None, readings are continuous and unbounded."""

    def __init__(self, rules: RuleSet, plant: Plant | None, deadline: Deadline) -> None:
        self.rules = rules
        self.deadline = deadline
        self.plant = plant or create_unbounded_plant(rules)
        self.search_plant = plant or create_16_bit_plant(self.plant, rules)
        self.symbolic_cycle = SymbolicCycle(self.plant, self.plant.sample_count)
        self.undecided_rule_numbers: list[int] = []  # rules on which the solver timed out

    def collect_findings(self, progress: Progress) -> list[LintFinding]:
        findings: list[LintFinding] = []
        satisfiable_voting_rules = []
        for rule in (*self.rules.rules, *self.rules.alarms):
            findings += self._find_constant_predicates(rule)
            if self._can_match(rule):
                findings += self._find_noise_sensitivity(rule)
                findings += self._find_dead_sensor_match(rule)
                if rule.alarm is None:
                    satisfiable_voting_rules.append(rule)
            else:
                message = f"R{rule.number} can never match: no valid readings pass all its tests"
                hint = "Correct a test, or remove it."
                findings.append(_create_finding("never matches", rule, message, hint))
        findings += self._find_conflicts(satisfiable_voting_rules)
        findings += self._find_redundant_rules(satisfiable_voting_rules, progress)
        return sorted(findings, key=lambda finding: finding.rule_number)

    def _can_match(self, rule: Rule) -> bool:
        try:
            return find_solution(self.symbolic_cycle.evaluate_rule(rule), self.deadline) is not None
        except SolverUnknownError:
            self.undecided_rule_numbers.append(rule.number)
            return True

    def _find_constant_predicates(self, rule: Rule) -> Iterator[LintFinding]:
        for predicate in rule.predicates:
            truth_value = self.symbolic_cycle.evaluate_predicate(predicate)
            if not isinstance(truth_value, int):
                continue
            sensor = self.plant.sensors_by_name[predicate.feature.sensor]
            message = f"{'every' if truth_value else 'no'} valid reading passes {predicate}"
            hint = f"{_describe_valid_readings(sensor)}. Check the threshold and its unit."
            yield _create_finding("out of range", rule, message, hint, predicate)

    def _find_noise_sensitivity(self, rule: Rule) -> Iterator[LintFinding]:
        """Find an interval narrower than the noise, or a difference that noise alone can cause."""
        for feature in dict.fromkeys(predicate.feature for predicate in rule.predicates):
            predicates = [
                predicate for predicate in rule.predicates if predicate.feature == feature
            ]
            noise = self._estimate_noise(feature)
            lower_bounds, upper_bounds, predicates_within_noise = [], [], []
            for predicate in predicates:
                if not isinstance(predicate.threshold, Fraction):
                    continue
                if predicate.relation in _LOWER_BOUND_RELATIONS:
                    lower_bounds.append(predicate.threshold)
                if predicate.relation in _UPPER_BOUND_RELATIONS:
                    upper_bounds.append(predicate.threshold)
                if feature.steady_state_gain == 0 and abs(predicate.threshold) < noise:
                    predicates_within_noise.append(predicate)

            sensor = self.plant.sensors_by_name[feature.sensor]
            amount = _format_with_unit(sensor.noise or noise, sensor)
            noise_text = f"the noise of {sensor.name} ({amount})"
            is_bounded = lower_bounds and upper_bounds
            if noise and is_bounded and min(upper_bounds) - max(lower_bounds) < noise:
                message = f"R{rule.number} needs {feature} in a band narrower than {noise_text}"
                hint = "Widen the band, or test a mean."
                yield _create_finding("noise", rule, message, hint, predicates[0])
            elif predicates_within_noise:
                predicate = predicates_within_noise[0]
                message = (
                    f"{predicate} is within {noise_text}: on a steady signal, chance decides it"
                )
                hint = "Ask for a larger change, or compare samples that are further apart."
                yield _create_finding("noise", rule, message, hint, predicate)

    def _estimate_noise(self, feature: Feature) -> Fraction:
        """Return the noise of one sample, divided by the square root of the averaged count."""
        sensors = (self.plant.sensors_by_name[window.sensor] for window in feature.windows)
        sample_noise = max(sensor.noise or 0 for sensor in sensors)
        return Fraction(sample_noise) / Fraction(math.sqrt(feature.divisor))

    def _find_dead_sensor_match(self, rule: Rule) -> Iterator[LintFinding]:
        """Find whether a rule on one sensor matches a stuck reading that is no sensor fault."""
        if len(rule.sensors) != 1:
            return
        sensor = self.plant.sensors_by_name[rule.sensors[0]]
        if sensor.nominal_values:
            return
        low, high = sensor.valid_counts
        for count in dict.fromkeys((sensor.scale.to_count(Fraction(0)), *sensor.scale.counts)):
            stuck_plant = replace(
                self.plant, sensors=(replace(sensor, valid_counts=(count, count)),)
            )
            cycle = SymbolicCycle(stuck_plant, self.plant.sample_count)
            if low <= count <= high and cycle.evaluate_rule(rule) == 1:
                yield self._create_dead_sensor_finding(rule, sensor, count)
                return

    def _create_dead_sensor_finding(self, rule: Rule, sensor: Sensor, count: int) -> LintFinding:
        reading = _format_with_unit(sensor.scale.to_reading(count), sensor)
        if rule.votes and not self.plant.is_fault(_get_top_label(rule)):
            consequence = "which would pass for a sound cycle"
        else:
            consequence = "which is no sensor fault"
        message = (
            f"R{rule.number} matches if {sensor.name} is dead and reads {reading}, {consequence}"
        )
        hint = (
            f"Add a test that only a live {sensor.name} passes or, if it never truly reads "
            "that, leave the reading out of `valid` in the plant."
        )
        return _create_finding("dead sensor", rule, message, hint)

    def _find_conflicts(self, rules: list[Rule]) -> Iterator[LintFinding]:
        """Compare rules that test the same features or, in a decision list, all pairs of rules."""
        groups: dict[frozenset[Feature], list[Rule]] = {}
        for rule in rules:
            features = frozenset(predicate.feature for predicate in rule.predicates)
            groups.setdefault(frozenset() if self.rules.is_ordered else features, []).append(rule)
        reported_numbers = set()
        for group in groups.values():
            for first, second in combinations(group, 2):
                if second.number in reported_numbers or _get_top_label(first) == _get_top_label(
                    second
                ):
                    continue
                if message := self._describe_conflict(first, second):
                    reported_numbers.add(second.number)
                    hint = "Tell them apart with a test, or remove one."
                    yield _create_finding("conflict", second, message, hint)

    def _describe_conflict(self, first: Rule, second: Rule) -> str | None:
        first_matches = self.symbolic_cycle.evaluate_rule(first)
        second_matches = self.symbolic_cycle.evaluate_rule(second)
        rule_names = " and ".join(
            f'R{rule.number} ("{_get_top_label(rule)}")' for rule in (second, first)
        )
        if self.rules.is_ordered:
            if is_trivial_implication(second_matches, first_matches):
                return f"{rule_names} disagree, and R{first.number} always matches first"
            return None
        if first_matches == second_matches:
            return f"{rule_names} match the very same cycles"
        first_weight = max(vote.weight for vote in first.votes)
        second_weight = max(vote.weight for vote in second.votes)
        if first_weight == second_weight and make_and(first_matches, second_matches) != 0:
            return f"{rule_names} overlap on the same samples and weigh the same, so they tie"
        return None

    def _find_redundant_rules(self, rules: list[Rule], progress: Progress) -> Iterator[LintFinding]:
        """Find each of `rules` whose removal changes no verdict."""
        cycle = self.symbolic_cycle
        verdict = cycle.compute_verdict(self.rules, self.rules.classes)
        deciding_rule_ids = set[int]()  # by identity, since duplicate rules compare equal
        if self.search_plant and rules and not self.rules.is_ordered:
            deciding_rule_ids.update(map(id, _search_deciding_rules(self.rules, self.search_plant)))
        for index, rule in enumerate(rules):
            if id(rule) in deciding_rule_ids:
                continue
            progress("Finding a cycle that each rule decides", index, len(rules))
            try:
                self.deadline.check_timeout()
                reduced_verdict = _compute_verdict_without(rule, self.rules, cycle)
                changes_verdict = make_not(is_equal(verdict, reduced_verdict))
                timeout = self.deadline.remaining_seconds / math.sqrt(len(rules) - index)
                rule_deadline = Deadline(timeout)
                goal = make_and(cycle.evaluate_rule(rule), changes_verdict)
                solution = find_solution(goal, rule_deadline)
            except SolverUnknownError:
                self.undecided_rule_numbers.append(rule.number)
                continue
            if solution is not None:  # a close vote is decided by many rules at once
                deciding_rules = _list_deciding_rules(self.rules, cycle.apply_solution(solution))
                deciding_rule_ids.update(map(id, deciding_rules))
                continue
            message = f"R{rule.number} never changes a verdict: without it they are all the same"
            hint = "Remove it and check again, or give it more weight or an earlier position."
            yield _create_finding("never decides", rule, message, hint)


def _create_finding(
    kind: FindingKind, rule: Rule, message: str, hint: str, predicate: Predicate | None = None
) -> LintFinding:
    location = (predicate and predicate.location) or rule.location
    return LintFinding(kind, rule.number, message, hint, location)


def _search_deciding_rules(rules: RuleSet, plant: Plant) -> Iterator[Rule]:
    """Yield each rule that decides a threshold cycle, and so needs no solver call."""
    counts = generate_threshold_cycles(replace(rules, alarms=()), plant).vectors.counts
    evaluation = evaluate_rules(rules, convert_counts_to_cycles(counts, plant), plant)
    is_contested = (evaluation.verdicts >= 0) & (evaluation.matched.sum(axis=0) > 1)
    for rule, cycle_mask in zip(rules.rules, evaluation.matched & is_contested, strict=True):
        totals = evaluation.totals[:, cycle_mask]
        for label, weight in rule.votes:
            totals[rules.classes.index(label)] -= int(weight / evaluation.vote_unit)
        if (totals.argmax(axis=0) != evaluation.verdicts[cycle_mask]).any():
            yield rule


def _compute_verdict_without(rule: Rule, rules: RuleSet, cycle: SymbolicCycle) -> SymbolicInt:
    other_rules = tuple(other for other in rules.rules if other is not rule)
    return cycle.compute_verdict(replace(rules, rules=other_rules), rules.classes)


def _list_deciding_rules(rules: RuleSet, concrete_cycle: SymbolicCycle) -> list[Rule]:
    """Return the rules whose removal changes the verdict of `concrete_cycle`."""
    matching_rules = tuple(rule for rule in rules.rules if concrete_cycle.evaluate_rule(rule) == 1)
    matching_rule_set = replace(rules, rules=matching_rules)
    verdict = concrete_cycle.compute_verdict(matching_rule_set, rules.classes)
    return [
        rule
        for rule in matching_rules
        if _compute_verdict_without(rule, matching_rule_set, concrete_cycle) != verdict
    ]


def _get_top_label(rule: Rule) -> str:
    """Return the class to which `rule` gives the largest weight."""
    return max(rule.votes, key=lambda vote: vote.weight).label


def _format_with_unit(amount: Fraction, sensor: Sensor) -> str:
    return f"{format_number(amount)} {sensor.unit}".strip()


def _describe_valid_readings(sensor: Sensor) -> str:
    if sensor.nominal_values:
        return f"{sensor.name} can be {', '.join(sensor.nominal_values)}"
    low, high = (format_number(sensor.scale.to_reading(count)) for count in sensor.valid_counts)
    step = _format_with_unit(sensor.scale.count_size, sensor)
    return f"{sensor.name} reads from {low} to {high} in steps of {step}"


def _describe_skipped_checks(rules: RuleSet, plant: Plant | None) -> list[str]:
    if plant is None:
        return [f"ranges and noise: give {format_parameter('plant')}"]
    used_names = {name for rule in (*rules.rules, *rules.alarms) for name in rule.sensors}
    names = [
        sensor.name
        for sensor in plant.sensors
        if sensor.name in used_names and sensor.noise is None and not sensor.nominal_values
    ]
    return [f"noise: the plant gives no `noise` for {', '.join(names)}"] if names else []
