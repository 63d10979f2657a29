"""Mines the rules for the labelled classes: runs a method, then repairs missed classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.ir.interpreter import evaluate_predicates
from patterncc.ir.rules import Predicate, Relation, Rule
from patterncc.mining.class_repair import ClassRepairer, RepairResult
from patterncc.mining.compact import mine_compact_rules
from patterncc.mining.ensembles import mine_ensemble
from patterncc.mining.features import (
    CandidateColumn,
    build_extended_columns,
    build_paper_columns,
    negate_predicate,
)
from patterncc.mining.options import MAX_BUDGET, MiningOptions
from patterncc.mining.preprocessing import get_normal_classes
from patterncc.mining.size_limits import SizeLimits
from patterncc.mining.training_set import TrainingSet
from patterncc.mining.votes import WeightedRules, evaluate_votes
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.progress import Progress

_MAX_SOURCE_PREDICATES = 6000
_NEGATED_RELATIONS = (Relation.LE, Relation.LT, Relation.NE)


@dataclass(frozen=True)
class ClassMiner:
    """Mines rules that vote together with `kept_rules` and `envelope_rules`."""

    options: MiningOptions
    limits: SizeLimits
    kept_rules: Sequence[Rule]
    envelope_rules: Sequence[Rule]
    progress: Progress

    def mine_votes(self, training_set: TrainingSet) -> tuple[WeightedRules, RepairResult]:
        options = self.options
        source_rules = options.source_model.rules if options.source_model else None
        if options.is_paper_method:
            ensemble = mine_ensemble(
                training_set,
                is_hedex=options.method == "hedex",
                tree_count=options.trees,
                pattern_filter=options.filter,
                seed=options.seed,
                progress=self.progress,
            )
            if not options.is_size_limited:
                return self.repair_votes(ensemble, training_set, build_paper_columns(training_set))
            source_rules = ensemble.rules

        if source_rules is None:
            columns = build_extended_columns(training_set)
        else:
            columns = select_frequent_predicates(source_rules, training_set)
        if not columns:
            raise InputError(
                "there is nothing to test",
                "Check that the sensors' readings vary.",
                code=ErrorCode.INSUFFICIENT_DATA,
            )
        mined = mine_compact_rules(
            training_set, columns, self.limits, self.kept_rules, options.seed, self.progress
        )
        mined, repair = self.repair_votes(mined, training_set, columns)
        if options.is_paper_method or (options.source_model and repair.unpredicted_classes):
            # The trees or the source model may lack the one predicate that a class needs.
            return self.repair_votes(mined, training_set, build_paper_columns(training_set))
        return mined, repair

    def repair_votes(
        self,
        mined: WeightedRules,
        training_set: TrainingSet,
        columns: Sequence[CandidateColumn],
        exact_only: bool = False,
    ) -> tuple[WeightedRules, RepairResult]:
        """Repair `mined`, so that it predicts every class that `columns` can separate."""
        editable_rules: Sequence[Rule] = mined.rules
        fixed_rules: Sequence[Rule] = ()
        limits = self.limits
        if not self.options.is_size_limited:
            # An unlimited ensemble has thousands of rules, so it is only extended.
            editable_rules = ()
            fixed_rules = mined.rules
            limits = SizeLimits(MAX_BUDGET)
        fixed_totals = mined.vote_totals
        if fixed_totals is None:
            result = evaluate_votes((*self.kept_rules, *fixed_rules), training_set)
            fixed_totals = result.totals.astype(np.float64) * float(result.vote_unit)
        fixed_totals = fixed_totals + self._count_envelope_votes(training_set)
        repairer = ClassRepairer(
            training_set, columns, limits, fixed_totals, mined.logit_scale, exact_only
        )
        repair = repairer.repair_rules(editable_rules)
        return WeightedRules((*repair.rules, *fixed_rules), mined.logit_scale), repair

    def _count_envelope_votes(self, training_set: TrainingSet) -> FloatArray:
        """Return extra votes for the normal class that model the unknown fault on faulty cycles.

        A named fault must outvote the unknown fault, which has the normal class's votes plus 1 for
        each exceeded limit.
        """
        totals = np.zeros((len(training_set.classes), len(training_set.labels)))
        if self.envelope_rules:
            normal_class = get_normal_classes(training_set, self.options)[0]
            normal_label = training_set.classes.index(normal_class)
            predicates = tuple(rule.predicates[0] for rule in self.envelope_rules)
            is_exceeded = evaluate_predicates(predicates, training_set.cycles, training_set.plant)
            totals[normal_label] = is_exceeded.sum(axis=0) * (training_set.labels != normal_label)
        return totals


def select_frequent_predicates(
    rules: Sequence[Rule], training_set: TrainingSet
) -> list[CandidateColumn]:
    """Return the most frequent predicates of `rules`. A predicate and its negation count as one."""
    ignored_columns = training_set.ignored_columns
    counts = Counter(
        _normalize_predicate(predicate)
        for rule in rules
        for predicate in rule.predicates
        if all(window.sensor not in ignored_columns for window in predicate.feature.windows)
    )
    return [predicate for predicate, _ in counts.most_common(_MAX_SOURCE_PREDICATES)]


def _normalize_predicate(predicate: Predicate) -> Predicate:
    return negate_predicate(predicate) if predicate.relation in _NEGATED_RELATIONS else predicate
