"""The paper benchmark's statistics, against two published worked examples.

The examples are García et al. (Information Sciences 180, 2010) and García and Herrera (JMLR 9,
2008). The inputs and the expected values were read from the unit tests of the STAC library
(citiususc/stac, stac/tests_unitarios.py), not from the articles themselves.
"""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from tests.evaluation.rank_statistics import (
    compute_finner_p_values,
    compute_raw_p_values,
    compute_shaffer_p_values,
    run_friedman_test,
)

# 2010: the order of PDFC, NNEP, IS-CHC+1NN and FH-GBML on 24 data sets; a higher digit is better.
ORDERS = (
    "1234 3421 4312 4231 1342 3421 4231 4231 4132 4132 1324 4123 "
    "4231 4312 3321 4321 4123 4231 2341 4321 2431 4321 4321 1233"
)
# 2008: the mean ranks of C4.5, 1NN, naive Bayes, a kernel classifier and CN2 on 30 data sets.
RANKS = np.array([2.100, 3.250, 2.200, 4.333, 3.117])


def test_friedman_and_finner_give_the_published_values():
    ranks, statistic, p_value = run_friedman_test(
        [[int(digit) for digit in row] for row in ORDERS.split()]
    )
    assert ranks.round(3).tolist() == [1.771, 2.479, 2.479, 3.271]
    assert (round(statistic, 3), round(p_value, 3)) == (16.225, 0.001)
    adjusted_p_values = {
        other: round(p_value, 3)
        for (_, other), p_value in compute_finner_p_values(ranks, 24, control=0).items()
    }
    assert adjusted_p_values == {3: 0.0, 1: 0.085, 2: 0.085}


def test_raw_p_values_are_the_published_ones():
    raw_p_values = compute_raw_p_values(RANKS, 30, combinations(range(5), 2))
    expected = [0.0, 0.0, 0.003, 0.005, 0.008, 0.010, 0.013, 0.025, 0.745, 0.806]
    assert [round(p_value, 3) for p_value in sorted(raw_p_values.values())] == expected


def test_shaffer_gives_the_published_values():
    adjusted_p_values = [
        round(p_value, 3) for p_value in compute_shaffer_p_values(RANKS, 30).values()
    ]
    assert adjusted_p_values == [0.0, 0.0, 0.017, 0.029, 0.048, 0.048, 0.051, 0.074, 1.0, 1.0]


def test_without_ties_friedman_equals_scipys():
    scores = np.random.default_rng(0).random((15, 6))
    assert run_friedman_test(scores)[1:] == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))
