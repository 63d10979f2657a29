"""Uses an SMT solver to find a cycle on which two rule sets differ, or to prove them equal."""

from collections.abc import Iterator

import numpy as np

from patterncc.ir.cycles import Cycles
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.verify.symbolic.rules import SymbolicCycle
from patterncc.verify.symbolic.solver import Deadline, find_solution
from patterncc.verify.symbolic.terms import SymbolicInt, is_equal, make_and, make_not, make_or
from patterncc.verify.testing.vectors import Counts

# The verdict, and the sample at which each alarm is raised.
type CycleOutcome = tuple[str, dict[str, int]]


def find_verdict_difference(
    old: RuleSet, new: RuleSet, plant: Plant, deadline: Deadline
) -> Counts | None:
    """Return a cycle on which `old` and `new` give different verdicts, or None if there is none.

    A cycle that only one of them judges is such a difference.
    """
    decision_samples = [rules.get_decision_sample(plant.sample_count) for rules in (old, new)]
    classes = list(dict.fromkeys((*old.classes, *new.classes)))
    cycle = SymbolicCycle(plant, min(decision_samples))
    is_same = is_equal(cycle.compute_verdict(old, classes), cycle.compute_verdict(new, classes))
    goal = make_or(make_not(is_same), make_not(cycle.are_sensors_valid(max(decision_samples))))
    return _solve_for_counts(cycle, goal, deadline)


def find_alarm_differences(
    old: RuleSet, new: RuleSet, plant: Plant, deadline: Deadline
) -> Iterator[tuple[str, Counts]]:
    """Yield each alarm that `old` and `new` do not raise at the same sample, with such a cycle."""
    for name in dict.fromkeys((*old.alarm_names, *new.alarm_names)):
        samples = {rule.last_sample for rule in (*old.alarms, *new.alarms) if rule.alarm == name}
        # A cycle with no sensor fault is the simpler example, so it is tried first.
        for valid_sample_count in (plant.sample_count, 0):
            cycle = SymbolicCycle(plant, valid_sample_count)
            equalities = (
                is_equal(
                    cycle.is_alarm_raised(old, name, sample),
                    cycle.is_alarm_raised(new, name, sample),
                )
                for sample in sorted(samples)
            )
            counts = _solve_for_counts(cycle, make_not(make_and(*equalities)), deadline)
            if counts is not None:
                yield name, counts
                break


def _solve_for_counts(cycle: SymbolicCycle, goal: SymbolicInt, deadline: Deadline) -> Counts | None:
    solution = find_solution(goal, deadline)
    return None if solution is None else cycle.extract_counts(solution)


def evaluate_outcomes(rules: RuleSet, cycles: Cycles, plant: Plant) -> list[CycleOutcome]:
    """Return the interpreter's outcome for each of `cycles`."""
    evaluation = evaluate_rules(rules, cycles, plant)
    alarm_samples: list[dict[str, int]] = [{} for _ in range(cycles.count)]
    for rule, raised_mask in zip(rules.alarms, evaluation.raised, strict=True):
        name = str(rule.alarm)
        sample = rule.last_sample
        for row in np.flatnonzero(raised_mask).tolist():
            alarm_samples[row][name] = min(sample, alarm_samples[row].get(name, sample))
    return list(zip(evaluation.verdict_names, alarm_samples, strict=True))
