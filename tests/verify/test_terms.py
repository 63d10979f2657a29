"""Compares symbolic terms and the solver with Python's integers, for every input."""

import operator
import random
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from patterncc.simulator.machine_ir import INT, WORD, IntegerRange
from patterncc.verify.symbolic import terms, word_arithmetic
from patterncc.verify.symbolic.solver import Deadline, find_solution

INPUTS = {"x": range(-3, 4), "y": range(32765, 32768), "p": range(2), "q": range(2)}
POINTS = [dict(zip(INPUTS, values, strict=True)) for values in product(*INPUTS.values())]
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
RELATIONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}


def evaluate_term(root, point):
    """Evaluate `root` at `point`, and assert that each subterm is within its bounds."""

    @cache
    def evaluate_subterm(term):
        if isinstance(term, int):
            return term
        parts = term.parts
        match term.kind:
            case "input" | "flag":
                result = point[parts]
            case "sum":
                result = parts[1] + sum(
                    factor * evaluate_subterm(summand) for summand, factor in parts[0].items()
                )
            case "//":
                result = evaluate_subterm(parts[0]) // parts[1]
            case "choice" | "pick":
                result = evaluate_subterm(parts[1] if evaluate_subterm(parts[0]) else parts[2])
            case "bound" | "order":
                result = evaluate_subterm(parts[0]) <= evaluate_subterm(parts[1])
            case "and":
                result = all(map(evaluate_subterm, parts))
            case "not":
                result = not evaluate_subterm(parts)
            case symbol:
                result = BITWISE[symbol](*map(evaluate_subterm, parts))
        assert term.low <= result <= term.high
        return result

    return evaluate_subterm(root)


class Expression(NamedTuple):
    term: terms.SymbolicInt
    values: list[int]  # at each of POINTS, computed with Python's integers


def apply_operation(build_term, compute_value, *operands):
    operand_values = zip(*(operand.values for operand in operands), strict=True)
    return Expression(
        build_term(*(operand.term for operand in operands)),
        [int(compute_value(*arguments)) for arguments in operand_values],
    )


def add_random_expression(rng, booleans, integers):
    """Apply a random operation to random operands, and append the result to its list."""
    left, right = rng.choices(integers, k=2)
    condition, first_boolean, second_boolean = rng.choices(booleans, k=3)
    constant = rng.choice([1, 2, 3, -1, -7, 256, 65536])
    symbol = rng.choice(list(BITWISE))
    relation = rng.choice(list(RELATIONS))
    value_range = rng.choice([INT, WORD, IntegerRange(0, 3)])
    position = rng.choice([0, 1, 2, 15])
    factor = constant % 300 - 20
    # Each operation is a function of terms, the same function of integers, and their operands.
    integer_operations = [
        (partial(terms.add_terms, multiplier=factor), lambda x, y: x + factor * y, left, right),
        (
            partial(terms.add_terms, multiplier=constant),
            lambda x, y: x + constant * y,
            left,
            condition,
        ),
        (
            partial(word_arithmetic.divide_floor, divisor=abs(constant)),
            lambda x: x // abs(constant),
            left,
        ),
        (
            partial(word_arithmetic.divide_toward_zero, divisor=constant),
            lambda x: int(x / constant),
            left,
        ),
        (
            partial(word_arithmetic.wrap_to_range, value_range=value_range),
            value_range.wrap_value,
            left,
        ),
        (partial(word_arithmetic.apply_bit_operator, symbol), BITWISE[symbol], left, right),
        (terms.make_choice, choose_value, condition, left, right),
        (
            lambda p, x: terms.make_choice(p, terms.simplify_value(p, x), 0),
            operator.mul,
            condition,
            left,
        ),
    ]
    boolean_operations = [
        (partial(terms.make_comparison, relation), RELATIONS[relation], left, right),
        (
            partial(word_arithmetic.extract_bit, position=position),
            lambda x: x >> position & 1,
            left,
        ),
        (
            lambda p, q: terms.make_and(p, terms.simplify_condition(p, q)),
            operator.and_,
            condition,
            first_boolean,
        ),
        (lambda p, q: terms.make_or(terms.make_not(p), q), operator.le, condition, first_boolean),
        (terms.make_choice, choose_value, condition, first_boolean, second_boolean),
    ]
    results, operations = rng.choice(
        [(integers, integer_operations), (booleans, boolean_operations)]
    )
    expression = apply_operation(*rng.choice(operations))
    if max(map(abs, terms.get_bounds(expression.term))) < 2**31:
        results.append(expression)


def choose_value(condition, if_true, if_false):
    return if_true if condition else if_false


def generate_expressions(rng, operation_count):
    """Return the booleans and the integers that `operation_count` random operations give."""
    unknowns = [
        Expression(
            terms.make_unknown(name, domain[0], domain[-1]), [point[name] for point in POINTS]
        )
        for name, domain in INPUTS.items()
    ]
    constants = [Expression(value, [value] * len(POINTS)) for value in (0, 1, 2, -5)]
    booleans = [unknown for unknown in unknowns if unknown.term.is_boolean]
    integers = [*unknowns, *constants]
    for _ in range(operation_count):
        add_random_expression(rng, booleans, integers)
    return booleans, integers


def test_a_term_has_the_value_of_its_expression_and_stays_within_its_bounds():
    for seed in range(40):
        booleans, integers = generate_expressions(random.Random(seed), 40)
        for term, values in (*booleans, *integers):
            assert [evaluate_term(term, point) for point in POINTS] == values, seed


def test_the_solver_finds_a_solution_exactly_when_one_exists():
    is_unsatisfiable_results = set()
    for seed in range(25):
        booleans, _ = generate_expressions(random.Random(seed), 30)
        conjuncts = [boolean for boolean in booleans if not isinstance(boolean.term, int)][-3:]
        goal = terms.make_and(*(conjunct.term for conjunct in conjuncts))
        expected_points = [
            point
            for index, point in enumerate(POINTS)
            if all(conjunct.values[index] for conjunct in conjuncts)
        ]
        solution = find_solution(goal, Deadline(600))
        assert (solution is None) == (not expected_points), seed
        assert solution is None or any(
            solution.items() <= point.items() for point in expected_points
        ), seed
        is_unsatisfiable_results.add(solution is None)
    assert is_unsatisfiable_results == {True, False}
