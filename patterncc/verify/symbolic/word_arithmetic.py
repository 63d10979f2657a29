"""A PLC's word arithmetic on terms: division, wrapping, and the bits of two's complement."""

import operator
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal

from patterncc.simulator.machine_ir import BOOL, INT, WORD, IntegerRange
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    Term,
    add_terms,
    get_bounds,
    get_linear_form,
    intern_term,
    is_at_most,
    make_and,
    make_choice,
    make_not,
    make_or,
    make_sum,
    narrow_bounds,
    to_boolean,
)

type BitOperator = Literal["&", "|", "^"]

_INTEGER_OPERATIONS = frozendict({"&": operator.and_, "|": operator.or_, "^": operator.xor})
_BOOLEAN_OPERATIONS = frozendict(
    {
        "&": make_and,
        "|": make_or,
        "^": lambda left, right: make_choice(left, make_not(right), right),
    }
)


def divide_floor(value: SymbolicInt, divisor: int) -> SymbolicInt:
    """Return `value // divisor` for a positive `divisor`.

    Multiples of `divisor` are moved out of the division, so that the two words of a 32-bit value
    simplify to that value when they are joined.
    """
    low, high = (bound // divisor for bound in get_bounds(value))
    if low == high:
        return low
    factors, constant = get_linear_form(value)
    quotients = {
        term: factor // divisor for term, factor in factors.items() if factor % divisor == 0
    }
    residual = _divide_residual(value, quotients, divisor)
    # In a word of bits, the factor of a boolean may have a quotient as well as a remainder. It is
    # split only if that narrows the residual, since a score must stay one sum.
    if _get_range_size(residual):
        split_quotients = quotients | {
            term: factor // divisor for term, factor in factors.items() if term.is_boolean
        }
        split_residual = _divide_residual(value, split_quotients, divisor)
        if _get_range_size(split_residual) < _get_range_size(residual):
            quotients = split_quotients
            residual = split_residual
    return narrow_bounds(add_terms(make_sum(quotients, constant // divisor), residual), low, high)


def _divide_residual(
    value: SymbolicInt, quotients: Mapping[Term, int], divisor: int
) -> SymbolicInt:
    """Subtract `divisor` times the sum `quotients` from `value`, and divide what remains."""
    factors, constant = get_linear_form(value)
    remainders = {
        term: factor - divisor * quotients.get(term, 0) for term, factor in factors.items()
    }
    dividend = make_sum(remainders, constant % divisor)
    low, high = (bound // divisor for bound in get_bounds(dividend))
    return low if low == high else intern_term("//", (dividend, divisor), low, high)


def _get_range_size(value: SymbolicInt) -> int:
    low, high = get_bounds(value)
    return high - low


def divide_toward_zero(value: SymbolicInt, divisor: int) -> SymbolicInt:
    rounded_down = divide_floor(value, abs(divisor))
    rounded_up = add_terms(0, divide_floor(add_terms(0, value, -1), abs(divisor)), -1)
    quotient = make_choice(is_at_most(0, value), rounded_down, rounded_up)
    return add_terms(0, quotient, 1 if divisor > 0 else -1)


def wrap_to_range(value: SymbolicInt, value_range: IntegerRange) -> SymbolicInt:
    """Return the value in `value_range` that is congruent to `value` modulo the range's size."""
    low, high = get_bounds(value)
    if value_range.low <= low and high <= value_range.high:
        return value
    is_16_bit = value_range in (INT, WORD) and INT.low <= low and high <= WORD.high
    if is_16_bit and (bits := _split_bits(value, 16)) is not None:
        return narrow_bounds(_join_bits(bits, is_signed=value_range == INT), *value_range)
    modulus = value_range.high - value_range.low + 1
    wrap_count = divide_floor(add_terms(value, -value_range.low), modulus)
    return narrow_bounds(add_terms(value, wrap_count, -modulus), *value_range)


def extract_bit(word: SymbolicInt, position: int) -> SymbolicInt:
    if isinstance(word, int):
        return word >> position & 1
    return _extract_term_bit(word, position)


@lru_cache(maxsize=4096)
def _extract_term_bit(word: Term, position: int) -> SymbolicInt:
    if (bits := _split_bits(word, max(_get_width(word), position + 1))) is not None:
        return bits[position]
    return to_boolean(wrap_to_range(divide_floor(word, 2**position), BOOL))


def apply_bit_operator(symbol: BitOperator, left: SymbolicInt, right: SymbolicInt) -> SymbolicInt:
    if isinstance(left, int) and isinstance(right, int):
        return int(_INTEGER_OPERATIONS[symbol](left, right))
    if left == 0 or right == 0:
        return 0 if symbol == "&" else left or right
    width = max(_get_width(left), _get_width(right))
    left_bits = _split_bits(left, width)
    right_bits = _split_bits(right, width)
    if left_bits is None or right_bits is None:
        sign_weight = 2 ** (width - 1)
        unsigned_maxima = [high for low, high in map(get_bounds, (left, right)) if low >= 0]
        if symbol == "&" and unsigned_maxima:
            return intern_term(symbol, (left, right), 0, min(unsigned_maxima))
        minimum = 0 if len(unsigned_maxima) == 2 else -sign_weight
        return intern_term(symbol, (left, right), minimum, sign_weight - 1)
    bits = [_BOOLEAN_OPERATIONS[symbol](*pair) for pair in zip(left_bits, right_bits, strict=True)]
    return _join_bits(bits, is_signed=True)


def _join_bits(bits: Sequence[SymbolicInt], is_signed: bool) -> SymbolicInt:
    """Return the integer that has `bits`, the least significant first."""
    word: SymbolicInt = 0
    for position, bit in enumerate(bits):
        is_sign_bit = is_signed and position == len(bits) - 1
        word = add_terms(word, bit, -(2**position) if is_sign_bit else 2**position)
    return word


def _get_width(value: SymbolicInt) -> int:
    """Return the number of bits that `value` needs, including the sign bit."""
    return 1 + max((bound if bound >= 0 else ~bound).bit_length() for bound in get_bounds(value))


@lru_cache(maxsize=1024)
def _split_bits(word: SymbolicInt, width: int) -> list[SymbolicInt] | None:
    """Return the lowest `width` bits of `word`, or None unless it adds booleans without a carry."""
    if isinstance(word, Term) and word.kind == "choice":
        condition, if_true, if_false = word.parts
        if (true_bits := _split_bits(if_true, width)) is None:
            return None
        if (false_bits := _split_bits(if_false, width)) is None:
            return None
        return [make_choice(condition, *pair) for pair in zip(true_bits, false_bits, strict=True)]
    factors, constant = get_linear_form(word)
    bits: list[SymbolicInt] = [constant >> position & 1 for position in range(width)]
    for term, factor in factors.items():
        for position in range(width):
            if factor >> position & 1:
                if bits[position] != 0 or not term.is_boolean:
                    return None
                bits[position] = term
    return bits
