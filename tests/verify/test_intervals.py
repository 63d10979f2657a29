"""Tests the interval interface of test generation against the interpreter on a tiny plant."""

from itertools import product

import numpy as np
import pytest

from patterncc.ir.interpreter import evaluate_predicates
from patterncc.verify.testing.intervals import IntervalBatch, to_feature_interval
from patterncc.verify.testing.vectors import convert_counts_to_cycles
from tests.verify import tiny

VALID_CYCLES = np.array(list(product(range(1, 4), repeat=4)), dtype=np.int16)  # flattened


@pytest.mark.parametrize("feature", ["Pb1", "deltaPa2", "Pa1 - Pb2", "mean(Pb1..2)"])
def test_an_interval_accepts_exactly_the_cycles_on_which_its_predicate_holds(feature):
    conditions = product(["<=", "<", ">", ">=", "=", "<>"], [-0.3, 0, 0.5])
    lines = [f"IF {feature} {relation} {threshold} THEN a" for relation, threshold in conditions]
    predicates = list(tiny.parse_rule_lines(lines, False).iterate_predicates())
    cycles = convert_counts_to_cycles(VALID_CYCLES.reshape(-1, 2, 2), tiny.PLANT)
    expected = evaluate_predicates(predicates, cycles, tiny.PLANT).tolist()
    intervals = [to_feature_interval(predicate, tiny.PLANT) for predicate in predicates]

    assert IntervalBatch(intervals).evaluate_cycles(VALID_CYCLES).tolist() == expected
    for interval, expected_row in zip(intervals, expected, strict=True):
        totals = [
            interval.compute_total({index: cycle[index] for index in interval.sample_indices})
            for cycle in VALID_CYCLES.tolist()
        ]
        assert list(map(interval.accepts_total, totals)) == expected_row
