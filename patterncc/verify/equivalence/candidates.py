"""Proposes invariants: a short conjunction that one bad state satisfies and no sample does.

Its negation is a candidate, which the induction must still prove (ICE learning).
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from math import prod

import numpy as np
from numpy.typing import NDArray

from patterncc.simulator.machine_ir import BOOL
from patterncc.verify.equivalence.cut_points import FINISHED_CELL, ITERATION_CELL
from patterncc.verify.equivalence.interface import PairedInterface
from patterncc.verify.equivalence.predicates import CubeLiteral, InvariantVocabulary, StateQuantity
from patterncc.verify.equivalence.samples import StateColumn

type Cube = tuple[CubeLiteral, ...]
_MAX_CUBE_SIZE = 4
_MAX_TRIPLE_LITERALS = 70
_MAX_TRIPLES = 300
_MAX_SMALL_BOUND = 70
_MAX_BOUND_RATIO = 1.3  # of a constant above the largest sampled value, to that value


class CandidateFinder:
    """The samples of one cut point. A set of samples is an integer with one bit for each."""

    def __init__(
        self,
        interface: PairedInterface,
        vocabulary: InvariantVocabulary,
        table: Mapping[StateColumn, NDArray[np.int64]],
    ) -> None:
        self._interface = interface
        self._vocabulary = vocabulary
        self.table = table
        self._row_count = len(next(iter(table.values())))
        # States that the induction could not exclude. Each gives only some of the columns.
        self._partial_samples: list[Mapping[StateColumn, int]] = []
        # The samples that satisfy each literal, and how many partial samples that includes.
        self._sample_sets: dict[CubeLiteral, tuple[int, int]] = {}
        self._values: dict[StateQuantity, NDArray[np.int64]] = {}
        self._thresholds: dict[StateQuantity, list[int]] = {}

    def add_partial_sample(self, values: Mapping[StateColumn, int]) -> None:
        self._partial_samples.append(values)

    def is_contradicted(self, cube: Cube) -> bool:
        return self._intersect_samples(cube) != 0

    def find_cube(
        self,
        state: Mapping[StateColumn, int],
        relevant_columns: Sequence[StateColumn],
        min_expected: int,
    ) -> Cube | None:
        """Return a short cube over `relevant_columns` that `state` alone satisfies.

        By chance alone, at least `min_expected` samples must have been likely to satisfy it.
        """
        quantities = self._list_quantities(relevant_columns)
        simple_literals = [
            literal for quantity in quantities for literal in self._list_literals(quantity, state)
        ]
        compound_literals = [
            literal
            for quantity in self._list_compound_quantities(quantities, relevant_columns)
            for literal in self._list_literals(quantity, state)
        ]
        if not simple_literals or self._intersect_samples([*simple_literals, *compound_literals]):
            return None
        # The weakest literal comes first, since excluding it gives the strongest invariant.
        literals: dict[int, CubeLiteral] = {}
        for group in (simple_literals, compound_literals):
            for literal in sorted(group, key=lambda item: -self._get_samples(item).bit_count()):
                literals.setdefault(self._get_samples(literal), literal)
        if 0 in literals:
            return (literals[0],)
        pairs = (
            (literals[first], literals[second]) for first, second in _list_pairs(list(literals))
        )
        cube: Cube | None = max(pairs, key=self._estimate_count, default=None)
        if cube is None or self._estimate_count(cube) < min_expected:
            cube = self._find_triple(literals) or self._find_greedy_cube(literals)
        is_significant = cube and self._estimate_count(cube) >= min_expected * (len(cube) - 1)
        return cube if is_significant else None

    def _estimate_count(self, cube: Cube) -> float:
        """Return how many samples would satisfy `cube` if its literals were independent."""
        row_count = max(1, self._row_count)
        return row_count * prod(
            self._get_samples(literal).bit_count() / row_count for literal in cube
        )

    def rank_samples(
        self, state: Mapping[StateColumn, int], relevant_columns: Sequence[StateColumn]
    ) -> NDArray[np.intp]:
        """Return the indices of the samples, from the most to the least like `state`."""
        scores = np.random.default_rng(0).random(self._row_count) / 1000  # it breaks ties
        quantities = self._list_quantities(relevant_columns)
        for quantity in (
            *quantities,
            *self._list_compound_quantities(quantities, relevant_columns),
        ):
            if literals := list(self._list_literals(quantity, state)):
                scores += sum(
                    literal.is_satisfied_by(self._get_values(quantity)) for literal in literals
                ) / len(literals)
        return np.argsort(-scores, kind="stable")

    def _find_triple(self, literals: Mapping[int, CubeLiteral]) -> Cube | None:
        sample_sets = sorted(literals, key=int.bit_count)[:_MAX_TRIPLE_LITERALS]
        sample_sets = [samples for samples in literals if samples in sample_sets]
        triples = (
            (literals[first], literals[second], literals[third])
            for index, third in enumerate(sample_sets)
            for first, second in _list_pairs(
                [samples & third for samples in sample_sets[:index]], sample_sets
            )
        )
        return max(islice(triples, _MAX_TRIPLES), key=self._estimate_count, default=None)

    def _find_greedy_cube(self, literals: Mapping[int, CubeLiteral]) -> Cube | None:
        cube: list[CubeLiteral] = []
        remaining = self._intersect_samples(cube)
        while remaining:
            best = min(literals, key=lambda samples: (samples & remaining).bit_count())
            cube.append(literals[best])
            remaining &= best
        for literal in list(cube):
            if not self._intersect_samples([other for other in cube if other != literal]):
                cube.remove(literal)
        return tuple(cube) if len(cube) <= _MAX_CUBE_SIZE else None

    def _intersect_samples(self, literals: Sequence[CubeLiteral]) -> int:
        samples = (1 << self._row_count + len(self._partial_samples)) - 1
        for literal in literals:
            samples &= self._get_samples(literal)
        return samples

    def _get_samples(self, literal: CubeLiteral) -> int:
        if literal not in self._sample_sets:
            bits = np.packbits(
                literal.is_satisfied_by(self._get_values(literal.quantity)), bitorder="little"
            )
            self._sample_sets[literal] = int.from_bytes(bits.tobytes(), "little"), 0
        samples, included_count = self._sample_sets[literal]
        if included_count < len(self._partial_samples):
            columns = literal.quantity.list_columns()
            for index in range(included_count, len(self._partial_samples)):
                values = self._partial_samples[index]
                has_all_columns = all(column in values for column in columns)
                if has_all_columns and literal.is_satisfied_by(
                    literal.quantity.compute_value(values.__getitem__)
                ):
                    samples |= 1 << self._row_count + index
            self._sample_sets[literal] = samples, len(self._partial_samples)
        return samples

    def _get_values(self, quantity: StateQuantity) -> NDArray[np.int64]:
        if quantity not in self._values:
            self._values[quantity] = quantity.compute_value(self.table.__getitem__)
        return self._values[quantity]

    def _is_bit(self, quantity: StateQuantity) -> bool:
        if quantity.kind != "cell":
            return quantity.kind == "bit"
        side, cell = quantity.operands[0]
        if cell < 0:
            return bool(cell == FINISHED_CELL)
        return bool(self._interface.programs[side].get_variable(cell).value_range == BOOL)

    def _list_quantities(self, relevant_columns: Sequence[StateColumn]) -> list[StateQuantity]:
        """Return the cells of `relevant_columns`, and the 32-bit values of which they are words."""
        vocabulary = self._vocabulary
        quantities = []
        for side, cell in relevant_columns:
            low_cells = [
                low_cell
                for low_cell in (cell, cell - 1)
                if vocabulary.normalize_column((side, low_cell)) in vocabulary.low_words
            ]
            for low_cell in low_cells:
                columns = ((side, low_cell), (side, low_cell + 1))
                if all(column in self.table for column in columns):
                    quantities.append(StateQuantity("long", columns))
            if not low_cells or not self._row_count or np.ptp(self.table[side, cell]) == 0:
                quantities.append(StateQuantity("cell", ((side, cell),)))
        return list(dict.fromkeys(quantities))

    def _list_compound_quantities(
        self, quantities: Sequence[StateQuantity], relevant_columns: Sequence[StateColumn]
    ) -> Iterator[StateQuantity]:
        vocabulary = self._vocabulary
        names = {
            quantity: vocabulary.normalize_column(quantity.list_columns()[0])
            for quantity in quantities
        }
        for left, right in combinations(quantities, 2):
            if names[left] == names[right]:
                if left.kind == right.kind:
                    yield StateQuantity("-", (left, right))
            elif not (self._is_bit(left) or self._is_bit(right)):
                is_related = frozenset((names[left], names[right])) in vocabulary.related_pairs
                if is_related or (0, ITERATION_CELL) in self.table:
                    yield from (StateQuantity(operator, (left, right)) for operator in "-+")
        for column in relevant_columns:
            if vocabulary.normalize_column(column) in vocabulary.bit_sets:
                yield from (StateQuantity("bit", (column, bit)) for bit in range(16))

    def _list_literals(
        self, quantity: StateQuantity, state: Mapping[StateColumn, int]
    ) -> Iterator[CubeLiteral]:
        value = quantity.compute_value(state.__getitem__)
        if self._is_bit(quantity):
            yield CubeLiteral(quantity, "<=", 0, value <= 0)
            return
        for threshold in self._get_thresholds(quantity):
            yield CubeLiteral(quantity, "<=", threshold, value <= threshold)
        for constant in self._get_compared_constants(quantity, equalities_only=True):
            yield CubeLiteral(quantity, "=", constant, value == constant)

    def _get_compared_constants(
        self, quantity: StateQuantity, equalities_only: bool = False
    ) -> list[int]:
        vocabulary = self._vocabulary
        if quantity.kind == "+":
            return []
        if quantity.kind == "-":
            left, right = (
                vocabulary.normalize_column(operand.list_columns()[0])
                for operand in quantity.operands
            )
            is_related = left == right or frozenset((left, right)) in vocabulary.related_pairs
            return [0] if is_related else []
        comparisons = vocabulary.comparisons[vocabulary.normalize_column(quantity.operands[0])]
        constants = (
            constant
            for relation, constant in comparisons
            if relation in ("=", "<>") or not equalities_only
        )
        return sorted({0, *constants})

    def _get_thresholds(self, quantity: StateQuantity) -> list[int]:
        """Return the constants that the code compares `quantity` with, and its sampled bounds."""
        if quantity not in self._thresholds:
            thresholds = {
                constant + offset
                for constant in self._get_compared_constants(quantity)
                for offset in (-1, 0)
            }
            constants = self._vocabulary.constants
            values = self._get_values(quantity)
            low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
            # The end of a sampled range is a likely bound if it is small or is near a constant.
            if abs(low) <= _MAX_SMALL_BOUND or {low, low - 1} & set(constants):
                thresholds.update((low - 1, low))
            if (
                quantity.kind == "cell"
                and self._vocabulary.normalize_column(quantity.operands[0])
                in self._vocabulary.bit_sets
            ):
                thresholds.add((1 << high.bit_length()) - 1)
            elif abs(high) <= _MAX_SMALL_BOUND or {high, high - 1} & set(constants):
                thresholds.update((high - 1, high))
            else:
                next_constants = constants[bisect_left(constants, high) :][:2]
                thresholds.update(
                    constant for constant in next_constants if constant <= _MAX_BOUND_RATIO * high
                )
            self._thresholds[quantity] = sorted(thresholds)
        return self._thresholds[quantity]


def _list_pairs(sets: Sequence[int], labels: Sequence[int] = ()) -> Iterator[tuple[int, int]]:
    """Yield the disjoint pairs of `sets`, earliest first, or else their `labels`."""
    labels = labels or sets
    for index, second in enumerate(sets):
        for earlier in range(index):
            if not sets[earlier] & second:
                yield labels[earlier], labels[index]
