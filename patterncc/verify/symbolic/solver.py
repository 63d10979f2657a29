"""Decides with z3 whether a boolean term is satisfiable: first an abstraction, then exactly."""

import time
from collections.abc import Hashable, Iterable

import z3

from patterncc.verify.symbolic.terms import (
    UNKNOWN_KINDS,
    SymbolicInt,
    Term,
    get_linear_form,
    normalize_factors,
    walk_term,
)

# The value of each unknown, by its name. An unknown that is absent may have any value.
type Solution = dict[Hashable, int]

PROOF_TIMEOUT = 600.0  # the default time limit of a proof, in seconds
_MAX_Z3_TIMEOUT_MS = 2**31
_BITWISE_FUNCTIONS = frozendict({"&": "bvand", "|": "bvor", "^": "bvxor"})
_BIT_VECTOR_WIDTH = 40


class SolverUnknownError(Exception):
    """A claim was neither proven nor refuted. The message gives the reason."""


class SolverTimeoutError(SolverUnknownError):
    """The time limit expired. A longer one might decide the claim."""


class Deadline:
    """A time limit that expires `timeout` seconds after it is created."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._end_time = time.monotonic() + timeout

    @property
    def remaining_seconds(self) -> float:
        return self._end_time - time.monotonic()

    @property
    def z3_timeout_ms(self) -> int:
        """The remaining time, rounded up and limited to the range of z3's `timeout` option."""
        return int(min(max(1, 1000 * self.remaining_seconds + 1), _MAX_Z3_TIMEOUT_MS))

    def check_timeout(self) -> None:
        """Raise SolverTimeoutError if the time limit has expired."""
        if self.remaining_seconds <= 0:
            raise SolverTimeoutError(f"the time limit of {self.timeout:g} s ran out")


def find_solution(goal: SymbolicInt, deadline: Deadline) -> Solution | None:
    """Return values of the unknowns that make `goal` true, or None if it is unsatisfiable."""
    if isinstance(goal, int):
        return {} if goal else None
    abstraction = _SmtLibScript(goal, is_exact=False)
    solution = _solve_script(abstraction, deadline)
    if solution is not None and abstraction.has_abstracted_terms:
        return _solve_script(_SmtLibScript(goal, is_exact=True), deadline)
    return solution


def is_refuted_by_abstraction(goal: SymbolicInt, deadline: Deadline) -> bool:
    """Return whether `goal` is false for all scores. This is fast, but False proves nothing."""
    if isinstance(goal, int):
        return not goal
    return _solve_script(_SmtLibScript(goal, is_exact=False), deadline) is None


def _solve_script(script: _SmtLibScript, deadline: Deadline) -> Solution | None:
    deadline.check_timeout()
    solver = z3.SimpleSolver(ctx=z3.Context())
    solver.set(timeout=deadline.z3_timeout_ms)
    solver.from_string(script.text)
    result = solver.check()
    if result == z3.unsat:
        return None
    if result != z3.sat:
        deadline.check_timeout()
        raise SolverUnknownError(f"the solver gave up ({solver.reason_unknown()})")
    model = solver.model()
    solution: Solution = {}
    for symbol in model.decls():
        if unknown := script.unknowns.get(symbol.name()):
            solution[unknown.parts] = int(model[symbol].py_value())
    return solution


class _SmtLibScript:
    """The SMT-LIB text that asserts `goal`.

    Unless `is_exact`, each score is a free variable that has only its range and its sign, and each
    bitwise result is one that has only its range. If that over-approximation is unsatisfiable then
    so is `goal`, which proves an arg-max without enumerating combinations of votes.
    """

    def __init__(self, goal: Term, is_exact: bool) -> None:
        self.is_exact = is_exact
        self.has_abstracted_terms = False  # if set, a model may not be a solution of `goal`
        self.unknowns: dict[str, Term] = {}  # by SMT-LIB symbol
        self._symbols: dict[Term, str] = {}
        self._score_symbols: dict[SymbolicInt, str] = {}
        self._lines: list[str] = []
        for term in _sort_by_serial(walk_term(goal)):
            self._symbols[term] = f"t{len(self._symbols)}"
            self._define_term(term, self._symbols[term])
        self.text = "\n".join([*self._lines, f"(assert {self._symbols[goal]})"])

    def _define_term(self, term: Term, symbol: str) -> None:
        if term.kind in UNKNOWN_KINDS:
            self.unknowns[symbol] = term
            self._declare_variable(symbol, term)
        elif term.kind in _BITWISE_FUNCTIONS and not self.is_exact:
            self.has_abstracted_terms = True
            self._declare_variable(symbol, term)
        else:
            body = self._format_term(term)
            self._lines.append(f"(define-fun {symbol} () {_get_sort(term)} {body})")

    def _declare_variable(self, symbol: str, term: Term) -> None:
        """Declare `symbol` as a free variable with the sort and the range of `term`."""
        self._lines.append(f"(declare-const {symbol} {_get_sort(term)})")
        if not term.is_boolean:
            low, high = _format_literal(term.low), _format_literal(term.high)
            self._lines.append(f"(assert (<= {low} {symbol} {high}))")

    def _format_term(self, term: Term) -> str:
        parts = term.parts
        match term.kind:
            case "sum":
                return self._format_sum(term)
            case "//":
                return f"(div {self._format_integer(parts[0])} {parts[1]})"
            case "choice":
                if_true, if_false = map(self._format_integer, parts[1:])
                return f"(ite {self._symbols[parts[0]]} {if_true} {if_false})"
            case "pick":
                return f"(ite {' '.join(self._symbols[part] for part in parts)})"
            case "bound" | "order":
                left, right = map(self._format_integer, parts)
                return f"(<= {left} {right})"
            case "and":
                return f"(and {self._join_symbols(parts)})"
            case "not":
                return f"(not {self._symbols[parts]})"
        return self._format_bitwise(term)

    def _format_bitwise(self, term: Term) -> str:
        """Compute on bit-vectors. `bv2nat` is unsigned, so a bias is added before it."""
        width = _BIT_VECTOR_WIDTH
        bias = 2 ** (width - 1)
        left, right = (f"((_ int2bv {width}) {self._format_integer(part)})" for part in term.parts)
        result = f"({_BITWISE_FUNCTIONS[term.kind]} {left} {right})"
        return f"(- (bv2nat (bvadd {result} (_ bv{bias} {width}))) {bias})"

    def _format_sum(self, term: Term) -> str:
        factors, constant = get_linear_form(term)
        if not self.is_exact and len(factors) > 1 and all(part.is_boolean for part in factors):
            scale, score = normalize_factors(factors)
            products = [f"(* {_format_literal(scale)} {self._declare_score(score)})"]
        else:
            products = [
                f"(* {_format_literal(factors[part])} {self._format_integer(part)})"
                for part in _sort_by_serial(factors)
            ]
        return f"(+ {' '.join(products)} {_format_literal(constant)})"

    def _declare_score(self, score: SymbolicInt) -> str:
        """Return the free variable that abstracts `score`. Its sign follows its votes."""
        if score not in self._score_symbols and isinstance(score, Term):
            self.has_abstracted_terms = True
            symbol = self._score_symbols[score] = f"s{len(self._score_symbols)}"
            self._declare_variable(symbol, score)
            factors = get_linear_form(score)[0]
            positive_votes = self._join_symbols(vote for vote in factors if factors[vote] > 0)
            negative_votes = self._join_symbols(vote for vote in factors if factors[vote] < 0)
            has_positive = f"(or false {positive_votes})"
            has_negative = f"(or false {negative_votes})"
            self._lines += [
                f"(assert (or {has_negative} (ite {has_positive} (> {symbol} 0) (= {symbol} 0))))",
                f"(assert (or {has_positive} (not {has_negative}) (< {symbol} 0)))",
            ]
        return self._score_symbols[score]

    def _join_symbols(self, terms: Iterable[Term]) -> str:
        return " ".join(self._symbols[term] for term in _sort_by_serial(terms))

    def _format_integer(self, value: SymbolicInt) -> str:
        """Return `value` as an expression of the sort Int."""
        if isinstance(value, int):
            return _format_literal(value)
        return f"(ite {self._symbols[value]} 1 0)" if value.is_boolean else self._symbols[value]


def _sort_by_serial(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: term.serial)


def _get_sort(term: Term) -> str:
    return "Bool" if term.is_boolean else "Int"


def _format_literal(number: int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"
