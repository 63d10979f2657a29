"""Finds cells that copy others, such as the saved state on runtimes that retain no arrays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    add_terms,
    get_linear_form,
    normalize_factors,
)


class CellCopy(NamedTuple):
    """After each scan, `cell` holds `factor` x the value of `source` + `offset`."""

    cell: int
    source: int
    factor: int
    offset: int

    def compute_value(self, memory: Sequence[SymbolicInt]) -> SymbolicInt:
        return add_terms(self.offset, memory[self.source], self.factor)


def find_cell_copies(
    memory: Sequence[SymbolicInt], state_cells: Iterable[int], retained_cells: Iterable[int]
) -> list[CellCopy]:
    """Return the relations that `memory`, after one symbolic scan, shows between its cells.

    They are only candidates: the proof includes them among its invariants.
    """
    sources: dict[SymbolicInt, int] = {}
    for cell in state_cells:
        if factors := get_linear_form(memory[cell])[0]:
            sources.setdefault(normalize_factors(factors)[1], cell)
    copies = []
    for cell in sorted(retained_cells):
        factors, constant = get_linear_form(memory[cell])
        if not factors:
            copies.append(CellCopy(cell, cell, 0, constant))
            continue
        source = sources.setdefault(normalize_factors(factors)[1], cell)
        if source == cell:
            continue
        for factor in (1, -1):
            if isinstance(offset := add_terms(memory[cell], memory[source], -factor), int):
                copies.append(CellCopy(cell, source, factor, offset))
    return copies
