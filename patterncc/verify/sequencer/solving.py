"""Decides claims under many premises, by first trying the few that concern each claim."""

from collections.abc import Iterable, Iterator

from patterncc.verify.symbolic.solver import Deadline, find_solution, is_refuted_by_abstraction
from patterncc.verify.symbolic.terms import (
    UNKNOWN_KINDS,
    SymbolicInt,
    Term,
    make_and,
    make_not,
    walk_term,
)


class ClaimSolver:
    def __init__(self, premises: Iterable[SymbolicInt], deadline: Deadline) -> None:
        self._premise = make_and(*premises)
        self._deadline = deadline
        self._unknowns = {part: _find_unknowns(part) for part in _split_conjunction(self._premise)}

    def are_premises_satisfiable(self) -> bool:
        return find_solution(self._premise, self._deadline) is not None

    def is_implied(self, claim: SymbolicInt) -> bool:
        """Return whether the premises imply `claim`. Omitting a premise is always sound."""
        violation = make_not(claim)
        if isinstance(violation, Term):
            unknowns = _find_unknowns(violation)
            relevant_premises = (
                part for part, part_unknowns in self._unknowns.items() if part_unknowns <= unknowns
            )
            if is_refuted_by_abstraction(make_and(*relevant_premises, violation), self._deadline):
                return True
        return find_solution(make_and(self._premise, violation), self._deadline) is None


def _split_conjunction(condition: SymbolicInt) -> Iterator[Term]:
    if isinstance(condition, Term):
        yield from condition.parts if condition.kind == "and" else [condition]


def _find_unknowns(term: Term) -> set[Term]:
    return {part for part in walk_term(term) if part.kind in UNKNOWN_KINDS}
