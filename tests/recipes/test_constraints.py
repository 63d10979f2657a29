"""Fuzzes the parser of constraints."""

from contextlib import suppress

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from patterncc import InputError
from patterncc.recipes.constraints import parse_constraint

TOKENS = [*"ab019.,+-*/^()<>= e", "<=", "1e99", "\0", "'"]


def test_any_constraint_is_rejected_or_gives_a_violation_for_each_recipe():
    violations_by_text = {}

    @settings(max_examples=150)
    @given(st.lists(st.sampled_from(TOKENS)).map("".join))
    @example("a / b <= 1")
    def evaluate_constraint(text):
        with suppress(InputError):
            constraint = parse_constraint(text, {"a": [0], "b": [1]})
            violations_by_text[text] = constraint.compute_violation(np.eye(2))

    evaluate_constraint()
    assert violations_by_text
    for text, violations in violations_by_text.items():
        assert violations.shape == (2,) and not np.isnan(violations).any(), text
