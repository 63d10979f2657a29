"""An abstract domain for one feature: the values that a conjunction of predicates allows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from patterncc.ir.rules import Predicate, Relation

# A bound lies just below or just above a value, so that < and <= need no separate cases.
type Bound = tuple[Fraction | float, int]
BELOW = -1
ABOVE = 1


@dataclass(frozen=True)
class ValueSet:
    """The values between `low` and `high`, or the nominal `allowed` ones, except `excluded`."""

    low: Bound = (float("-inf"), ABOVE)
    high: Bound = (float("inf"), BELOW)
    allowed: frozenset[str] | None = None
    excluded: frozenset[Fraction | str] = frozenset()
    step: Fraction | None = None  # for quantized features: the gap between consecutive values

    @property
    def is_empty(self) -> bool:
        """True only if no value is left. It misses intervals that several exclusions exhaust."""
        if self.allowed is not None:
            return self.allowed <= self.excluded
        is_single_value = self.low[0] == self.high[0]
        return self.low >= self.high or (is_single_value and self.low[0] in self.excluded)

    def apply_constraint(self, relation: Relation, value: Fraction | str) -> ValueSet:
        """Return the subset whose members have `relation` to `value`."""
        if relation is Relation.NE:
            return replace(self, excluded=self.excluded | {value})
        if isinstance(value, str):
            allowed = frozenset([value])
            return replace(
                self, allowed=allowed if self.allowed is None else self.allowed & allowed
            )
        low, high = self.low, self.high
        if relation in (Relation.LE, Relation.LT, Relation.EQ):
            high = min(high, (value, BELOW if relation is Relation.LT else ABOVE))
        if relation is Relation.GT:
            low = max(low, (value + self.step, BELOW) if self.step else (value, ABOVE))
        if relation in (Relation.GE, Relation.EQ):
            low = max(low, (value, BELOW))
        return ValueSet(low, high, self.allowed, self.excluded, self.step)

    def apply_predicates(self, predicates: Iterable[Predicate]) -> ValueSet:
        values = self
        for predicate in predicates:
            values = values.apply_constraint(predicate.relation, predicate.threshold)
        return values

    def implies_predicate(self, predicate: Predicate) -> bool:
        return self.apply_constraint(predicate.relation.opposite, predicate.threshold).is_empty
