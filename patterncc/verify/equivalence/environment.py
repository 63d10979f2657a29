"""The data from which the equivalence check generates runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.verify.equivalence.banks import BankFormat

type StimulusCycle = Sequence[Sequence[int]]  # counts, by sensor and sample


@dataclass(frozen=True)
class RunEnvironment:
    """What surrounds a program: its plant, its recipe, the test cycles and the possible uploads."""

    plant: Plant
    recipe: Recipe | None
    cycles: Sequence[StimulusCycle]
    banks: BankFormat | None
    symbols: Mapping[str, str]  # the address or identifier of each variable of the reference build
