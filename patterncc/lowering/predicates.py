"""Lowers each quantized predicate to one comparison, preceded by any arithmetic that it needs."""

from collections import Counter
from collections.abc import Iterable

from patterncc.ir.features import Feature
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    Action,
    Coil,
    Compare,
    Condition,
    Rung,
    Variable,
    Word,
    make_rung,
    negate,
)
from patterncc.lowering.features import get_sample_pair, lower_feature
from patterncc.lowering.scope import Scope

# A predicate with one of these relations has a bit of its own, which its opposite negates.
_CANONICAL_RELATIONS = (Relation.LE, Relation.EQ)


def format_predicate_comment(predicate: Predicate, plant: Plant) -> str:
    """Return the source text of the quantized `predicate`, with its unit and its counts."""
    source = predicate.source or predicate
    relation = "" if source.relation is predicate.relation else f"{predicate.relation} "
    counts_unit = "counts in all" if predicate.feature.divisor > 1 else "counts"
    counts = f"({relation}{predicate.threshold_total} {counts_unit})"
    return " ".join(filter(None, [str(source), predicate.feature.get_unit(plant), counts]))


class PredicateLowering:
    """Lowers predicates with common subexpression elimination.

    Features and predicates that occur more than once in `occurrences` are computed once, by
    `shared_rungs`, which must run before the rungs that use them.
    """

    def __init__(self, scope: Scope, occurrences: Iterable[Predicate] = ()) -> None:
        self._scope = scope
        self._shared_totals: dict[Feature, Word] = {}
        self._shared_bits: dict[Predicate, Variable] = {}
        self.shared_rungs: list[Rung] = []

        predicate_counts = Counter(map(_canonicalize_predicate, occurrences))
        feature_counts = Counter(
            predicate.feature
            for predicate in predicate_counts
            if self._compare_directly(predicate) is None
        )
        for feature, use_count in feature_counts.items():
            if use_count > 1:
                self._share_feature(feature)
        for predicate, use_count in predicate_counts.items():
            if use_count > 1:
                self._share_predicate(predicate)

    def lower_predicates(
        self, predicates: Iterable[Predicate]
    ) -> tuple[list[Action], list[Condition]]:
        """Return the arithmetic to run directly before one rung, and that rung's contacts."""
        arithmetic: list[Action] = []
        contacts: list[Condition] = []
        scratch_count = 0
        for predicate in predicates:
            if bit := self._shared_bits.get(_canonicalize_predicate(predicate)):
                contacts.append(bit if predicate.relation in _CANONICAL_RELATIONS else negate(bit))
                continue
            if comparison := self._compare_directly(predicate):
                contacts.append(comparison)
                continue
            feature = predicate.feature
            total = self._shared_totals.get(feature)
            if total is None:
                if not feature.is_single_sample:
                    scratch_count += 1
                actions, total = lower_feature(self._scope, feature, f"scratch {scratch_count}")
                arithmetic += actions
            contacts.append(Compare(total, predicate.relation, predicate.threshold_total))
        return arithmetic, contacts

    def _share_feature(self, feature: Feature) -> None:
        name = f"value {len(self._shared_totals) + 1}"
        arithmetic, self._shared_totals[feature] = lower_feature(self._scope, feature, name)
        if arithmetic:
            self.shared_rungs.append(make_rung(ALWAYS, *arithmetic, comment=str(feature)))

    def _share_predicate(self, predicate: Predicate) -> None:
        arithmetic, (contact,) = self.lower_predicates([predicate])
        bit = self._scope.declare_bit(f"test {len(self._shared_bits) + 1}")
        self._shared_bits[predicate] = bit
        if arithmetic:
            self.shared_rungs.append(make_rung(ALWAYS, *arithmetic))
        comment = format_predicate_comment(predicate, self._scope.plant)
        self.shared_rungs.append(make_rung(contact, Coil(bit), comment=comment))

    def _compare_directly(self, predicate: Predicate) -> Compare | None:
        """Return `a <relation> b` if `predicate` is `a - b <relation> 0` on two samples."""
        if predicate.threshold:
            return None
        samples = get_sample_pair(self._scope, predicate.feature)
        return samples and Compare(samples[0], predicate.relation, samples[1])


def _canonicalize_predicate(predicate: Predicate) -> Predicate:
    """Return `predicate` or its opposite, whichever has a canonical relation."""
    if predicate.relation in _CANONICAL_RELATIONS:
        return predicate
    feature, source = predicate.feature, predicate.source
    opposite_source = source and Predicate(feature, source.relation.opposite, source.threshold)
    return Predicate(
        feature, predicate.relation.opposite, predicate.threshold, source=opposite_source
    )
