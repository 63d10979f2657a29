"""Assembles all the test cycles of a rule set, each with its expected outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.verify.testing.expected import CycleTestCase, build_test_cases
from patterncc.verify.testing.thresholds import generate_threshold_cycles
from patterncc.verify.testing.vectors import (
    CycleVectors,
    build_data_vectors,
    build_extreme_vectors,
    build_fault_vectors,
    generate_random_counts,
)

_RANDOM_CYCLE_COUNT = 50
_MAX_REPRESENTATIVE_CASES = 4


@dataclass(frozen=True)
class CycleTestSuite:
    """The test cases of a rule set. They are the same for every target."""

    data_cases: list[CycleTestCase] = field(default_factory=list)
    threshold_cases: list[CycleTestCase] = field(default_factory=list)
    stress_cases: list[CycleTestCase] = field(default_factory=list)  # random, extreme and faulty
    steady_cases: list[CycleTestCase] = field(default_factory=list)  # constant valid readings
    predicate_count: int = 0  # the predicates that are tested at their thresholds
    deciding_predicate_count: int = 0  # those of them whose threshold changes the outcome

    @property
    def all_cases(self) -> list[CycleTestCase]:
        return [*self.data_cases, *self.threshold_cases, *self.stress_cases, *self.steady_cases]


def build_suite(rules: RuleSet, plant: Plant, data: Cycles | None) -> CycleTestSuite:
    """Generate the test cases of `rules`, and add a case for each cycle of `data`."""
    search_result = generate_threshold_cycles(rules, plant)
    threshold_cases = build_test_cases(search_result.vectors, rules, plant)
    random_counts = generate_random_counts(plant, _RANDOM_CYCLE_COUNT, np.random.default_rng(0))
    representative_counts = [case.counts for case in select_representative_cases(threshold_cases)]
    stress_vectors = (
        CycleVectors(random_counts, ["random readings"] * _RANDOM_CYCLE_COUNT)
        + build_extreme_vectors(plant)
        + build_fault_vectors(rules, plant, np.array([random_counts[0], *representative_counts]))
    )
    steady_counts = random_counts[:, :, :1].repeat(plant.sample_count, axis=2)
    steady_vectors = CycleVectors(steady_counts, ["steady readings"] * _RANDOM_CYCLE_COUNT)
    return CycleTestSuite(
        data_cases=build_test_cases(build_data_vectors(data, plant), rules, plant) if data else [],
        threshold_cases=threshold_cases,
        stress_cases=build_test_cases(stress_vectors, rules, plant),
        steady_cases=build_test_cases(steady_vectors, rules, plant),
        predicate_count=search_result.predicate_count,
        deciding_predicate_count=search_result.deciding_predicate_count,
    )


def select_representative_cases(cases: Sequence[CycleTestCase]) -> list[CycleTestCase]:
    """Return a few of `cases` with distinct outcomes, in descending order of alarm count."""
    first_case_by_outcome = {(case.verdict, *case.alarm_samples): case for case in reversed(cases)}
    sorted_cases = sorted(
        first_case_by_outcome.values(), key=lambda case: (-len(case.alarm_samples), -case.verdict)
    )
    return sorted_cases[:_MAX_REPRESENTATIVE_CASES]
