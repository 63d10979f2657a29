"""Proves two programs equivalent by induction over one scan, with invariants found on demand.

A query that fails gives a state before the scan. If no sample is like that state, a candidate
invariant excludes it, and the candidate must be proven in turn. If some sample is, the candidate
that was being proven is dropped, as in Houdini. Only the solver's `unsat` answers make a proof.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from patterncc.simulator.machine_ir import CodeLine
from patterncc.verify.equivalence.alignment import LoopPair
from patterncc.verify.equivalence.banks import BankFormat
from patterncc.verify.equivalence.candidates import CandidateFinder, Cube
from patterncc.verify.equivalence.cut_points import (
    FINISHED_CELL,
    ITERATION_CELL,
    SCAN_START,
    ProductEdge,
    ProductState,
)
from patterncc.verify.equivalence.interface import EDITED, REFERENCE, PairedInterface
from patterncc.verify.equivalence.predicates import InvariantVocabulary
from patterncc.verify.equivalence.product import ProductProgram
from patterncc.verify.equivalence.samples import StateColumn, StateSampler
from patterncc.verify.equivalence.solver import BitVectorSolver
from patterncc.verify.equivalence.terms import (
    IntegerTerm,
    TermBuilder,
    TermNode,
    TermValuation,
    sort_nodes,
)
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError

type Invariant = tuple[int, Cube]  # at a cut point, no state satisfies the cube
_MAX_ATTEMPTS = 16  # candidates to add in support of another, before that one is dropped
_MIN_EXPECTED_SAMPLES = 2  # a cube that is rarer than this is tried only for a goal
_NEAREST_COLUMNS = (3, 6, 12, 24)  # cells near the violation are tried first
_MAX_RETRIED_FAILURES = 8
_SAMPLES_PER_FAILURE = 4


class _ProofObligation(NamedTuple):
    edge_index: int
    invariant: Invariant | None  # None for the edge's own goals


class _EdgeViolation(NamedTuple):
    condition: IntegerTerm
    # What to stop claiming if it can hold: a merge, or an edited cell's equality at a cut point.
    merged_line: CodeLine | None = None
    merged_cell: int | None = None
    shared_cell: int | None = None


class _FailedQuery(NamedTuple):
    """A satisfiable query, and the state at the start of the scan in its model."""

    query: Sequence[IntegerTerm]
    state: Mapping[StateColumn, int]
    relevant_columns: Sequence[StateColumn]


class InductionProver:
    def __init__(
        self,
        interface: PairedInterface,
        loops: Sequence[LoopPair],
        banks: BankFormat | None,
        sampler: StateSampler,
        deadline: Deadline,
        max_conflicts: int,
    ) -> None:
        self._interface = interface
        self._builder = TermBuilder()
        self._solver = BitVectorSolver(self._builder, deadline, max_conflicts)
        self._product = ProductProgram(
            self._builder, interface, loops, banks, sampler.find_arrays()
        )
        self._cuts = self._product.cuts
        preset_limits = banks.limits if banks else ()
        preset_bounds = [bound for limits in preset_limits for bound in (limits.low, limits.high)]
        vocabulary = InvariantVocabulary(interface, preset_bounds)
        self._finders = {
            cut: CandidateFinder(interface, vocabulary, sampler.build_table(cut))
            for cut in self._cuts
        }
        self._mark_unequal_cells()
        self._invariants: dict[Invariant, IntegerTerm] = {}  # each with its term as a hypothesis
        # The hypotheses that the proof of each obligation used.
        self._proofs: dict[_ProofObligation, list[Invariant]] = {}
        self._failures: dict[IntegerTerm, _FailedQuery] = {}  # by violation
        self._attempts = Counter[Invariant | None]()
        self.query_count = 0
        self._build_product()

    def prove_equivalence(self, max_queries: int) -> None:
        """Return if the programs are equivalent. Raise SolverUnknownError after `max_queries`."""
        while (obligation := self._find_open_obligation()) is not None:
            if self.query_count >= max_queries:
                raise SolverUnknownError(f"no invariant was found in {max_queries} solver queries")
            edge = self._product.edges[obligation.edge_index]
            violations = self._list_violations(obligation)
            failure = self._builder.make_or(*(violation.condition for violation in violations))
            premises = self._premises[obligation.edge_index]
            if failure != 0:
                self.query_count += 1
            answer = self._solver.solve_conjunction(
                [edge.condition, failure, *premises, *self._invariants.values()]
            )
            if isinstance(answer, set):  # an unsat core
                self._proofs[obligation] = [
                    invariant for invariant, term in self._invariants.items() if term in answer
                ]
            else:
                violation = next(
                    violation
                    for violation in violations
                    if answer.evaluate_term(violation.condition)
                )
                self._refine_proof(obligation, violation, answer)

    def _refine_proof(
        self, obligation: _ProofObligation, violation: _EdgeViolation, model: TermValuation
    ) -> None:
        """Exclude `model` by a premise or a candidate, or else drop the claim that it violates."""
        edge = self._product.edges[obligation.edge_index]
        premises = self._premises[obligation.edge_index]
        invariant = obligation.invariant
        dependencies = model.compute_dynamic_slice(
            [violation.condition, edge.condition], self._builder.functions
        )
        unused_assumptions = [term for term in edge.assumptions if term not in premises]
        partial_model = _restrict_model(model, dependencies)
        contradicted = [
            term for term in unused_assumptions if partial_model.evaluate_term(term) == 0
        ]
        if contradicted:
            premises.extend(contradicted)
            return

        self._attempts[invariant] += 1
        is_abandoned = invariant is not None and self._attempts[invariant] > _MAX_ATTEMPTS
        is_excluded = not is_abandoned and self._exclude_state(
            model, dependencies, is_goal=invariant is None
        )
        if not is_excluded:
            violated = [term for term in unused_assumptions if not model.evaluate_term(term)]
            if violated:
                premises.extend(violated)
                return
        if invariant is None or not is_excluded:
            query = [edge.condition, violation.condition, *edge.assumptions]
            self._failures.pop(violation.condition, None)
            state, relevant_columns = self._read_state(SCAN_START, model, dependencies)
            self._failures[violation.condition] = _FailedQuery(query, state, relevant_columns)
        if is_excluded:
            return
        if invariant is not None:
            self._drop_invariant(invariant, edge, model, dependencies)
        else:
            self._weaken_product(violation, edge)

    def _weaken_product(self, violation: _EdgeViolation, edge: ProductEdge) -> None:
        """Remove the speculation that `violation` refutes, and build the product again."""
        if violation.merged_line is not None:
            del self._product.reference_lines[violation.merged_line]
        elif violation.merged_cell is not None:
            self._product.unmerged_cells.add(violation.merged_cell)
        elif violation.shared_cell is not None:
            self._cuts[edge.cut].unequal_cells.add(violation.shared_cell)
        elif self._product.arrays[EDITED] and not self._product.can_read_out_of_bounds:
            self._product.can_read_out_of_bounds = True
        else:
            raise SolverUnknownError(
                "they differ from a state of memory that no run was found to reach"
            )
        self._build_product()

    def solve_from_samples(self) -> Iterator[tuple[int, dict[int, int]]]:
        """Yield a sample's index and inputs, by edited cell, that satisfy a failed query."""
        finder = self._finders[SCAN_START]
        state = self._product.states[SCAN_START]
        failures = list(self._failures.values())
        end_count = _MAX_RETRIED_FAILURES // 2
        del failures[end_count:-end_count]  # retry only the first and the last ones
        for query, values, relevant_columns in reversed(failures):
            query_nodes = set(sort_nodes(query, {}))
            terms = {
                (side, cell): term
                for side, cell in finder.table
                if (term := state[side][cell]) in query_nodes
            }
            ranking = finder.rank_samples(values, relevant_columns)
            for index in ranking[:_SAMPLES_PER_FAILURE].tolist():
                equalities = (
                    self._builder.is_equal(term, int(finder.table[column][index]))
                    for column, term in terms.items()
                )
                try:
                    model = self._solver.solve_conjunction([*query, *equalities])
                except SolverUnknownError:
                    break
                if not isinstance(model, set):
                    inputs = self._product.inputs[EDITED].items()
                    yield index, {cell: model.evaluate_term(term) or 0 for cell, term in inputs}

    def _mark_unequal_cells(self) -> None:
        """Unshare the variable of each edited cell that differs from its partner in a sample."""
        partner_cells = self._interface.partner_cells
        for cut, finder in self._finders.items():
            for (side, cell), values in finder.table.items():
                partner = FINISHED_CELL if cell == FINISHED_CELL else partner_cells.get(cell)
                if side != EDITED or partner is None:
                    continue
                reference_values = finder.table.get((REFERENCE, partner))
                if reference_values is not None and np.any(values != reference_values):
                    self._cuts[cut].unequal_cells.add(cell)

    def _build_product(self) -> None:
        self._product.execute_scan()
        self._goals = [self._list_goals(edge) for edge in self._product.edges]
        self._invariants = {
            invariant: self._build_hypothesis(invariant) for invariant in self._invariants
        }
        # An edge's assumptions are given to the solver only once a model has violated them.
        self._premises: list[list[IntegerTerm]] = [[] for _ in self._product.edges]
        self._proofs.clear()

    def _find_open_obligation(self) -> _ProofObligation | None:
        """Search breadth first, from the goals through the invariants that their proofs used."""
        edges = self._product.edges
        queue = [_ProofObligation(index, None) for index in range(len(edges))]
        visited: set[Invariant] = set()
        for obligation in queue:
            hypotheses = self._proofs.get(obligation)
            if hypotheses is None or not all(
                hypothesis in self._invariants for hypothesis in hypotheses
            ):
                return obligation
            for invariant in (hypothesis for hypothesis in hypotheses if hypothesis not in visited):
                visited.add(invariant)
                queue += [
                    _ProofObligation(edge_index, invariant)
                    for edge_index, edge in enumerate(edges)
                    if edge.cut == invariant[0]
                ]
        return None

    def _list_goals(self, edge: ProductEdge) -> list[_EdgeViolation]:
        """Return what must not hold at the end of `edge`, in the order of execution."""
        builder = self._builder
        interface = self._interface
        reference, edited = edge.state
        pairs: dict[tuple[int, int], int | None] = {}
        for cell in sorted(self._cuts[edge.cut].variable_cells[EDITED]):
            if (partner := self._product.get_shared_cell(edge.cut, cell)) is not None:
                pairs[partner, cell] = cell
        if edge.is_scan_end:
            for signal in interface.list_observed_signals():
                pairs.update(dict.fromkeys(zip(*signal.cells, strict=True)))
            written_cells = (cell for cell in (*reference, *edited) if cell >= 0)
            pairs.update(
                {(cell, cell): None for cell in written_cells if interface.is_foreign_device(cell)}
            )
        violations = []
        for (reference_cell, edited_cell), shared_cell in pairs.items():
            differs = builder.make_not(
                builder.is_equal(reference[reference_cell], edited[edited_cell])
            )
            if differs != 0:
                violations.append(
                    (edited[edited_cell], _EdgeViolation(differs, shared_cell=shared_cell))
                )
        violations.sort(key=lambda pair: pair[0].serial if isinstance(pair[0], TermNode) else 0)
        return [
            *(_EdgeViolation(*check) for check in edge.checks),
            *(violation for _, violation in violations),
        ]

    def _list_violations(self, obligation: _ProofObligation) -> list[_EdgeViolation]:
        if obligation.invariant is None:
            return self._goals[obligation.edge_index]
        state = self._product.edges[obligation.edge_index].state
        return [_EdgeViolation(self._build_cube(obligation.invariant[1], state))]

    def _build_cube(self, cube: Cube, state: ProductState) -> IntegerTerm:
        return self._builder.make_and(
            *(literal.build_term(self._builder, state) for literal in cube)
        )

    def _build_hypothesis(self, invariant: Invariant) -> IntegerTerm:
        builder = self._builder
        cut, cube = invariant
        state = self._product.states[cut]
        applies = 1 if cut == SCAN_START else builder.to_boolean(state[REFERENCE][ITERATION_CELL])
        return builder.make_not(builder.make_and(applies, self._build_cube(cube, state)))

    def _read_state(
        self, cut: int, model: TermValuation, dependencies: Mapping[TermNode, int]
    ) -> tuple[dict[StateColumn, int], list[StateColumn]]:
        """Return the values of the columns at `cut`, and those on which the violation depends."""
        state = self._product.states[cut]
        relevant = dict[TermNode, StateColumn]()
        for side, cell in self._finders[cut].table:
            if isinstance(term := state[side][cell], TermNode) and term in dependencies:
                relevant.setdefault(term, (side, cell))
        columns = {(side, cell + step) for side, cell in relevant.values() for step in (-1, 0, 1)}
        table = self._finders[cut].table
        terms = {(side, cell): state[side][cell] for side, cell in columns if (side, cell) in table}
        return _evaluate_columns(terms, model), list(relevant.values())

    def _exclude_state(
        self, model: TermValuation, dependencies: Mapping[TermNode, int], is_goal: bool
    ) -> bool:
        """Add a candidate that `model` contradicts, and return whether there was one."""
        values_by_cut = {}
        ranks = {}  # the distance of each relevant column from the violation
        for cut, state in self._product.states.items():
            if cut == SCAN_START or (
                state[REFERENCE][ITERATION_CELL] in dependencies
                and model.evaluate_term(state[REFERENCE][ITERATION_CELL])
            ):
                values_by_cut[cut], relevant_columns = self._read_state(cut, model, dependencies)
                for side, cell in relevant_columns:
                    ranks[cut, (side, cell)] = dependencies[cast(TermNode, state[side][cell])]
        minimums = (_MIN_EXPECTED_SAMPLES, 0) if is_goal else (_MIN_EXPECTED_SAMPLES,)
        column_counts = (*(count for count in _NEAREST_COLUMNS if count < len(ranks)), len(ranks))
        for min_expected, column_count in product(minimums, column_counts):
            nearest = sorted(ranks, key=ranks.__getitem__)[:column_count]
            candidates = []
            for cut, values in values_by_cut.items():
                columns = [column for column_cut, column in nearest if column_cut == cut]
                cube = self._finders[cut].find_cube(values, columns, min_expected)
                if cube is not None:
                    candidates.append((cut, cube))
            if candidates:
                invariant = min(candidates, key=lambda candidate: len(candidate[1]))
                self._invariants[invariant] = self._build_hypothesis(invariant)
                return True
        return False

    def _drop_invariant(
        self,
        invariant: Invariant,
        edge: ProductEdge,
        model: TermValuation,
        dependencies: Mapping[TermNode, int],
    ) -> None:
        """Take what follows from `dependencies` at the end of `edge` as a reachable state."""
        cut = invariant[0]
        finder = self._finders[invariant[0]]
        partial_model = _restrict_model(model, dependencies)
        terms = {(side, cell): edge.state[side][cell] for side, cell in finder.table}
        cube_terms = {
            column: terms[column]
            for literal in invariant[1]
            for column in literal.quantity.list_columns()
        }
        finder.add_partial_sample(
            _evaluate_columns(terms, partial_model) | _evaluate_columns(cube_terms, model)
        )
        self._invariants = {
            other: term
            for other, term in self._invariants.items()
            if other != invariant and not (other[0] == cut and finder.is_contradicted(other[1]))
        }


def _restrict_model(model: TermValuation, dependencies: Mapping[TermNode, int]) -> TermValuation:
    return TermValuation(
        lambda variable: model.evaluate_term(variable) if variable in dependencies else None
    )


def _evaluate_columns(
    terms: Mapping[StateColumn, IntegerTerm], model: TermValuation
) -> dict[StateColumn, int]:
    values = {column: model.evaluate_term(term) for column, term in terms.items()}
    return {column: value for column, value in values.items() if value is not None}
