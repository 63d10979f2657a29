"""Builds a test bench for the engineer's IDE, whose expected results come from the interpreter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, zip_longest

import numpy as np

from patterncc.backends.st.portable import ST_TARGET
from patterncc.backends.st.testbench import TestbenchVector, render_testbench
from patterncc.compiler import lower_for_target
from patterncc.ir.cycles import Cycles
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import INT_MAX, Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.passes.pipeline import run_passes
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.verify.testing.expected import CycleTestCase
from patterncc.verify.testing.suite import build_suite
from patterncc.verify.testing.vectors import Counts, get_valid_bounds

MAX_VECTOR_WORDS = 30_000  # the vectors then take 60 kB, and every index fits an INT
_CASES_PER_BATCH = 9


@dataclass(frozen=True)
class TestbenchResult:
    text: str
    cycle_count: int
    omitted_cycle_count: int  # the cycles that did not fit in MAX_VECTOR_WORDS

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the test bench."""
        return {"cycles": self.cycle_count, "left_out": self.omitted_cycle_count}


def build_testbench(
    source_rules: RuleSet,
    plant: Plant,
    recipe: Recipe | None,
    cycles: Cycles | None,
    *,
    table_mode: bool,
) -> TestbenchResult:
    """Return the test bench of generated cycles and `cycles`, as many as fit in its arrays."""
    optimized_rules = run_passes(source_rules, plant)
    program = lower_for_target(
        source_rules, optimized_rules, recipe, plant, ST_TARGET, table_mode or plant.table_mode
    ).program
    cases = _collect_cases(source_rules, plant, cycles)
    vectors = list(_encode_vectors(cases, source_rules, plant))
    if not vectors or len(plant.sensors) * plant.sample_count >= INT_MAX:
        raise InputError(
            "one cycle of this plant is too long for a test bench",
            "Use `patterncc verify` instead.",
            plant.get_location("cycle"),
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    decision_sample = source_rules.get_decision_sample(plant.sample_count)
    text = render_testbench(program, source_rules.alarm_names, decision_sample, vectors)
    return TestbenchResult(text, len(vectors), len(cases) - len(vectors))


def _collect_cases(rules: RuleSet, plant: Plant, cycles: Cycles | None) -> list[CycleTestCase]:
    """Return the test cases in round-robin batches, so that truncation keeps some of every kind."""
    if cycles is not None:  # the interpreter rejects data that lacks a column that the rules use
        evaluate_rules(rules, cycles.select_cycles(np.arange(min(1, cycles.count))), plant)
    suite = build_suite(rules, plant, cycles)
    cases_by_kind = (suite.threshold_cases, suite.data_cases, suite.stress_cases[::-1])
    batches_by_kind = [batched(cases, _CASES_PER_BATCH, strict=False) for cases in cases_by_kind]
    interleaved_cases: list[CycleTestCase] = []
    for batches in zip_longest(*batches_by_kind, fillvalue=()):
        for batch in batches:
            interleaved_cases += batch
    return interleaved_cases


def _encode_vectors(
    cases: Sequence[CycleTestCase], rules: RuleSet, plant: Plant
) -> Iterator[TestbenchVector]:
    """Delta-encode `cases` until `MAX_VECTOR_WORDS` is reached.

    A valid reading that no rule uses keeps its previous valid value, so the vectors stay small.
    """
    low, high = get_valid_bounds(plant)
    is_used = _get_used_sample_mask(rules, plant)
    previous_counts = np.zeros_like(low)
    free_words = MAX_VECTOR_WORDS
    for case_index, case in enumerate(cases):
        is_faulty = (case.counts < low) | (case.counts > high)
        was_faulty = (previous_counts < low) | (previous_counts > high)
        counts: Counts = np.where(is_used | is_faulty | was_faulty, case.counts, previous_counts)
        changed_indexes = np.flatnonzero((counts != previous_counts) | (case_index == 0)).tolist()
        # A position and a count for each change, the end index, the verdict, and each alarm.
        free_words -= 2 * len(changed_indexes) + 2 + len(rules.alarm_names)
        if free_words < 0:
            return
        yield TestbenchVector(
            changed_readings={index + 1: int(counts.flat[index]) for index in changed_indexes},
            verdict=case.verdict,
            alarm_samples={
                name: sample
                for (kind, name), sample in case.alarm_samples.items()
                if kind == "rule"
            },
            description=case.description,
        )
        previous_counts = counts


def _get_used_sample_mask(rules: RuleSet, plant: Plant) -> np.typing.NDArray[np.bool_]:
    """Return whether `rules` read each sample, as an array of sensors by samples."""
    mask = np.zeros((len(plant.sensors), plant.sample_count), bool)
    sensor_names = list(plant.sensors_by_name)
    features = {predicate.feature for predicate in rules.iterate_predicates()}
    for feature in features:
        for window in feature.windows:
            mask[sensor_names.index(window.sensor), window.first - 1 : window.last] = True
    return mask
