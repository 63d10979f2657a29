"""Hash-consed integer and boolean terms over unknown inputs, in a normal form.

Building the same term twice gives the same object. Sums are flat, and a conjunction keeps only the
tightest bounds on each sum that it compares. A rule and the rungs compiled from it therefore
usually become one object, which leaves little for the solver. Every term has an interval that
contains its value for all inputs.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import count
from typing import Any, Literal
from weakref import WeakValueDictionary

# The `parts` of a term, by kind. Integer terms:
#   input    the name of the unknown
#   sum      ({term: factor}, constant)
#   //       (dividend, divisor)
#   & | ^    (left, right)
#   choice   (condition, if_true, if_false)
# Boolean terms:
#   flag     the name of the unknown
#   bound    (sum, limit), which means sum <= limit
#   order    (left, right), which means left <= right
#   and      a frozenset of boolean terms
#   not      a boolean term
#   pick     (condition, if_true, if_false), all boolean
type TermKind = Literal[
    "input", "flag", "sum", "//", "&", "|", "^", "choice", "bound", "order", "and", "not", "pick"
]
UNKNOWN_KINDS = frozenset(("input", "flag"))
_BOOLEAN_KINDS = frozenset(("flag", "bound", "order", "and", "not", "pick"))
_serials = count()


class Term:
    """A node of the term graph. Its value is between `low` and `high` for all inputs."""

    __slots__ = ("__weakref__", "high", "is_boolean", "kind", "low", "parts", "serial")

    def __init__(self, kind: TermKind, parts: Any, low: int, high: int) -> None:
        self.kind = kind
        self.parts = parts
        self.low = low
        self.high = high
        self.is_boolean = kind in _BOOLEAN_KINDS
        self.serial = next(_serials)  # greater than the serials of its parts


type SymbolicInt = int | Term  # a boolean is 0, 1, or a term whose `is_boolean` is set
_interned_terms: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()


def make_unknown(name: Hashable, low: int, high: int) -> SymbolicInt:
    """Return a new unknown from `low` to `high`. `name` is the key of its value in a solution."""
    if low == high:
        return low
    return Term("flag" if (low, high) == (0, 1) else "input", name, low, high)


def intern_term(kind: TermKind, parts: Hashable, low: int = 0, high: int = 1) -> Term:
    """Return the only term with `kind` and `parts`. `low` and `high` are used if it is new."""
    if (term := _interned_terms.get((kind, parts))) is None:
        term = _interned_terms[kind, parts] = Term(kind, parts, low, high)
    return term


def walk_term(root: Term) -> Iterator[Term]:
    """Yield `root` and each of its subterms once."""
    visited = {root}
    pending = [root]
    while pending:
        term = pending.pop()
        yield term
        if term.kind in UNKNOWN_KINDS:
            continue
        if term.kind == "not":
            operands = (term.parts,)
        elif term.kind == "sum":
            operands = term.parts[0]
        else:
            operands = term.parts
        unvisited = {operand for operand in operands if isinstance(operand, Term)} - visited
        visited |= unvisited
        pending += unvisited


def get_bounds(value: SymbolicInt) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value.low, value.high)


def narrow_bounds(value: SymbolicInt, low: int, high: int) -> SymbolicInt:
    """Record that `value` is between `low` and `high` for all inputs, and return it."""
    if isinstance(value, int):
        return value
    value.low = max(value.low, low)
    value.high = min(value.high, high)
    return value.low if value.low == value.high else value


def get_linear_form(value: SymbolicInt) -> tuple[Mapping[Term, int], int]:
    """Return `value` as a sum: the factor of each term, and the constant."""
    if isinstance(value, int):
        return {}, value
    return value.parts if value.kind == "sum" else ({value: 1}, 0)


def make_sum(factors: Mapping[Term, int], constant: int = 0) -> SymbolicInt:
    """Return `constant` plus each term of `factors` times its factor. No term may be a sum."""
    factors = {term: factor for term, factor in factors.items() if factor}
    if not factors:
        return constant
    if not constant and list(factors.values()) == [1]:
        return next(iter(factors))
    key = ("sum", frozenset(factors.items()), constant)
    if (sum_term := _interned_terms.get(key)) is None:
        low = high = constant
        for term, factor in factors.items():
            low += factor * (term.low if factor > 0 else term.high)
            high += factor * (term.high if factor > 0 else term.low)
        sum_term = _interned_terms[key] = Term("sum", (factors, constant), low, high)
    return sum_term


def _add_linear_forms(
    left: SymbolicInt, right: SymbolicInt, multiplier: int
) -> tuple[dict[Term, int], int]:
    """Return the linear form of `left + multiplier * right`."""
    left_factors, left_constant = get_linear_form(left)
    right_factors, right_constant = get_linear_form(right)
    factors = dict(left_factors)
    for term, factor in right_factors.items():
        if total_factor := factors.pop(term, 0) + multiplier * factor:
            factors[term] = total_factor
    return factors, left_constant + multiplier * right_constant


def add_terms(left: SymbolicInt, right: SymbolicInt, multiplier: int = 1) -> SymbolicInt:
    """Return `left + multiplier * right`."""
    if isinstance(right, int):
        if isinstance(left, int):
            return left + multiplier * right
        if right == 0:
            return left
    left_low, left_high = get_bounds(left)
    right_low, right_high = sorted(multiplier * bound for bound in get_bounds(right))
    total = make_sum(*_add_linear_forms(left, right, multiplier))
    return narrow_bounds(total, left_low + right_low, left_high + right_high)


def normalize_factors(factors: Mapping[Term, int]) -> tuple[int, SymbolicInt]:
    """Split `factors` into a scale and a sum that is the same for every multiple of `factors`."""
    leading_factor = factors[min(factors, key=lambda term: term.serial)]
    scale = math.gcd(*factors.values()) * (1 if leading_factor > 0 else -1)
    return scale, make_sum({term: factor // scale for term, factor in factors.items()})


def has_boolean_summand(value: SymbolicInt) -> bool:
    """Return whether `value` adds up booleans, as the score of a class does."""
    return any(term.is_boolean for term in get_linear_form(value)[0])


def is_at_most(left: SymbolicInt, right: SymbolicInt) -> SymbolicInt:
    left_low, left_high = get_bounds(left)
    right_low, right_high = get_bounds(right)
    if left_high <= right_low:
        return 1
    if left_low > right_high:
        return 0
    # Scores are not subtracted, so that the solver can still abstract each one as one number.
    summands = {*get_linear_form(left)[0], *get_linear_form(right)[0]}
    if len(summands) > 1 and (has_boolean_summand(left) or has_boolean_summand(right)):
        return intern_term("order", (left, right))
    factors, constant = _add_linear_forms(left, right, -1)
    if not factors:
        return int(constant <= 0)
    scale, normal_sum = normalize_factors(factors)
    if scale > 0:
        return _make_bound(normal_sum, -constant // scale)
    return make_not(_make_bound(normal_sum, (constant - 1) // -scale))


def _make_bound(normal_sum: SymbolicInt, limit: int) -> SymbolicInt:
    """Return the boolean `normal_sum <= limit`."""
    low, high = get_bounds(normal_sum)
    if not low <= limit < high:
        return int(limit >= high)
    if isinstance(normal_sum, Term) and normal_sum.is_boolean:
        return make_not(normal_sum)
    return intern_term("bound", (normal_sum, limit))


def is_equal(left: SymbolicInt, right: SymbolicInt) -> SymbolicInt:
    if left is right:
        return 1
    return make_and(is_at_most(left, right), is_at_most(right, left))


def make_comparison(relation: str, left: SymbolicInt, right: SymbolicInt) -> SymbolicInt:
    if relation in ("=", "<>"):
        comparison = is_equal(left, right)
    elif relation in ("<=", ">"):
        comparison = is_at_most(left, right)
    else:
        comparison = is_at_most(right, left)
    return make_not(comparison) if relation in ("<>", "<", ">") else comparison


def to_boolean(value: SymbolicInt) -> SymbolicInt:
    """Convert `value`, an integer that is 0 or 1, to a boolean."""
    return value if isinstance(value, int) or value.is_boolean else is_at_most(1, value)


def make_not(value: SymbolicInt) -> SymbolicInt:
    if isinstance(value, int):
        return 1 - value
    negation: Term = value.parts if value.kind == "not" else intern_term("not", value)
    return negation


def make_and(*conditions: SymbolicInt) -> SymbolicInt:
    if 0 in conditions:
        return 0
    terms = frozenset(term for term in conditions if isinstance(term, Term))
    return _make_conjunction(terms) if len(terms) > 1 else next(iter(terms), 1)


def make_or(*conditions: SymbolicInt) -> SymbolicInt:
    return make_not(make_and(*map(make_not, conditions)))


def is_trivial_implication(premise: SymbolicInt, conclusion: SymbolicInt) -> bool:
    """Return whether the normal form shows that `premise` implies `conclusion`.

    False proves nothing.
    """
    if isinstance(conclusion, int) or isinstance(premise, int):
        return conclusion == 1 or premise == 0
    return make_and(premise, conclusion) is premise or make_and(premise, make_not(conclusion)) == 0


@lru_cache(maxsize=4096)
def _make_conjunction(terms: frozenset[Term]) -> SymbolicInt:
    """Flatten `terms`, detect contradictions, and keep the tightest constraints on each sum."""
    conjuncts = frozenset().union(
        *(term.parts if term.kind == "and" else (term,) for term in terms)
    )
    retained: set[Term] = set()
    constraints_by_sum: dict[Term, list[Term]] = {}
    for term in conjuncts:
        positive = term.parts if term.kind == "not" else term
        if positive is not term and (
            positive in conjuncts or (positive.kind == "and" and positive.parts <= conjuncts)
        ):
            return 0
        if positive.kind == "bound":
            constraints_by_sum.setdefault(positive.parts[0], []).append(term)
        elif positive.kind == "and" and (equality := _match_equality(positive)):
            constraints_by_sum.setdefault(equality[0], []).append(term)
        else:
            retained.add(term)
    for normal_sum, constraints in constraints_by_sum.items():
        if len(constraints) == 1:
            retained.update(constraints)
        elif (tightest := _tighten_constraints(normal_sum, frozenset(constraints))) is not None:
            retained.update(tightest)
        else:
            return 0
    if len(retained) > 1:
        return intern_term("and", frozenset(retained))
    return next(iter(retained), 1)


def _match_equality(conjunction: Term) -> tuple[Term, int] | None:
    """Return the sum and the constant, if `conjunction` states that they are equal."""
    if len(conjunction.parts) == 2:
        upper, lower = sorted(conjunction.parts, key=lambda term: term.kind)
        if (upper.kind, lower.kind) == ("bound", "not") and lower.parts.kind == "bound":
            normal_sum, limit = upper.parts
            return (normal_sum, limit) if lower.parts.parts == (normal_sum, limit - 1) else None
    return None


@lru_cache(maxsize=16384)
def _tighten_constraints(normal_sum: Term, constraints: frozenset[Term]) -> Iterable[Term] | None:
    """Return a minimal equivalent of `constraints` on `normal_sum`, or None if they conflict."""
    low, high = normal_sum.low, normal_sum.high
    exclusions: dict[int, Term] = {}  # each "not equal" constraint, by the value that it excludes
    for term in constraints:
        if term.kind == "bound":
            high = min(high, term.parts[1])
        elif term.parts.kind == "bound":
            low = max(low, term.parts.parts[1] + 1)
        elif equality := _match_equality(term.parts):
            exclusions[equality[1]] = term
    while low in exclusions:
        low += 1
    while high in exclusions:
        high -= 1
    if low > high:
        return None
    bounds = (_make_bound(normal_sum, high), make_not(_make_bound(normal_sum, low - 1)))
    inner_exclusions = (term for value, term in exclusions.items() if low < value < high)
    return [term for term in (*bounds, *inner_exclusions) if isinstance(term, Term)]


def make_choice(condition: SymbolicInt, if_true: SymbolicInt, if_false: SymbolicInt) -> SymbolicInt:
    if isinstance(condition, int):
        return if_true if condition else if_false
    if isinstance(if_false, Term) and if_false.kind == "choice" and if_false.parts[0] is condition:
        if_false = if_false.parts[2]
    if if_true == if_false:
        return if_true
    if _is_boolean(if_true) and _is_boolean(if_false):
        if isinstance(if_true, Term) and isinstance(if_false, Term):
            return intern_term("pick", (condition, if_true, if_false))
        return make_or(make_and(condition, if_true), make_and(make_not(condition), if_false))
    true_factors, true_constant = get_linear_form(if_true)
    false_factors, false_constant = get_linear_form(if_false)
    if true_factors == false_factors:  # they differ by a constant, as when a vote is added
        return add_terms(if_false, condition, true_constant - false_constant)
    true_low, true_high = get_bounds(if_true)
    false_low, false_high = get_bounds(if_false)
    parts = (condition, if_true, if_false)
    return intern_term("choice", parts, min(true_low, false_low), max(true_high, false_high))


def _is_boolean(value: SymbolicInt) -> bool:
    return value in (0, 1) if isinstance(value, int) else value.is_boolean


def simplify_condition(premise: SymbolicInt, condition: SymbolicInt) -> SymbolicInt:
    """Resolve the choices in the comparison `condition` that `premise` decides.

    The result equals `condition` wherever `premise` holds.
    """
    if isinstance(condition, int) or isinstance(premise, int):
        return condition
    if condition.kind == "not":
        return make_not(simplify_condition(premise, condition.parts))
    if condition.kind == "and" and _match_equality(condition):
        return make_and(*(simplify_condition(premise, part) for part in condition.parts))
    if condition.kind == "bound":
        normal_sum, limit = condition.parts
        if (simplified := simplify_value(premise, normal_sum)) is not normal_sum:
            return is_at_most(simplified, limit)
    return condition


def simplify_value(premise: SymbolicInt, value: SymbolicInt) -> SymbolicInt:
    """Resolve the choices and booleans in the sum `value` that `premise` decides.

    The result equals `value` wherever `premise` holds.
    """
    for term, factor in get_linear_form(value)[0].items():
        if term.is_boolean or term.kind == "choice":
            condition, if_true, if_false = (term, 1, 0) if term.is_boolean else term.parts
            for case, result in ((condition, if_true), (make_not(condition), if_false)):
                if is_trivial_implication(premise, case):
                    substituted = add_terms(add_terms(value, term, -factor), result, factor)
                    return simplify_value(premise, substituted)
    return value
