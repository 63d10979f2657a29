"""The input and the results of evaluation experiments."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from patterncc.evaluation.metrics import (
    SPECIAL_VERDICT_NAMES,
    ClassificationScores,
    Estimate,
    FoldVerdicts,
    GroundTruth,
    serialize_estimate,
)
from patterncc.evaluation.rule_statistics import RuleScore
from patterncc.ir.cycles import Cycles, IntArray


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    """Labelled cycles, in chronological order if that is known."""

    cycles: Cycles
    ground_truth: GroundTruth
    ignore_sensor_faults: bool = False
    ignored_columns: frozenset[str] = frozenset()  # counters and ids, which are not mined

    @property
    def minable_cycles(self) -> Cycles:
        minable_series = tuple(
            series for series in self.cycles.series if series.name not in self.ignored_columns
        )
        return replace(self.cycles, series=minable_series)

    @property
    def minable_sensors(self) -> tuple[str, ...]:
        return tuple(self.minable_cycles.sensors_by_name)

    @property
    def fault_classes(self) -> list[str]:
        """The fault classes that have cycles."""
        ground_truth = self.ground_truth
        return [
            ground_truth.classes[label]
            for label in np.unique(ground_truth.labels)
            if not ground_truth.normal_class_mask[label]
        ]

    def select_rows(self, rows: IntArray) -> EvaluationSet:
        groups = None if self.ground_truth.groups is None else self.ground_truth.groups[rows]
        labels = self.ground_truth.labels[rows]
        ground_truth = replace(self.ground_truth, labels=labels, groups=groups)
        return replace(self, cycles=self.cycles.select_cycles(rows), ground_truth=ground_truth)

    def merge_fault_classes(self, label: str) -> EvaluationSet:
        """Return a copy in which every faulty cycle has the class `label`."""
        ground_truth = self.ground_truth
        fault_index = ground_truth.classes.index(label)
        labels = np.where(ground_truth.normal_cycle_mask, ground_truth.labels, fault_index)
        return replace(self, ground_truth=replace(ground_truth, labels=labels))


class CrossValidationResult(NamedTuple):
    """The output of one classifier on every fold."""

    fold_verdicts: list[FoldVerdicts]
    predicate_count: int | None = None  # the mean over the folds; None if it has no rules


class BaselineScore(NamedTuple):
    name: str
    scores: ClassificationScores
    predicate_count: int | None


class CurvePoint(NamedTuple):
    x_value: float  # a predicate count, or a decision sample
    accuracy: Estimate


@dataclass(frozen=True, eq=False)
class AccuracyCurves:
    size_curve: list[CurvePoint]
    decision_sample_curve: list[CurvePoint]
    held_out_count: int  # the number of test cycles for each point


@dataclass(frozen=True, eq=False)
class ModelEvaluation:
    """The out-of-sample scores of mining, or of existing rules."""

    scores: ClassificationScores
    split_kind: str  # "dob-scv", "groups" or "time"; "none" for existing rules
    method_description: str  # a sentence that says how the scores were obtained
    cycle_count: int  # of labelled cycles
    predicate_count: int
    normal_classes: tuple[str, ...]
    decision_sample: int | None  # None if every sensor has only one sample
    period: float
    cycles_per_day: float | None
    is_simulated: bool
    notes: tuple[str, ...]
    fold_verdicts: list[FoldVerdicts]
    not_judged_count: int = 0  # of labelled cycles; no score includes them
    rule_scores: tuple[RuleScore, ...] = ()  # only for existing rules
    # The scores on each fault class when it is excluded from training.
    unseen: dict[str, ClassificationScores] = field(default_factory=dict)
    baseline_scores: tuple[BaselineScore, ...] = ()
    curves: AccuracyCurves | None = None

    @property
    def false_alarms_per_day(self) -> Estimate | None:
        """The expected number on a day with only normal cycles."""
        rate = self.scores.false_alarm_rate
        return rate.scale_by(self.cycles_per_day) if rate and self.cycles_per_day else None

    @property
    def decision_second(self) -> float | None:
        return self.decision_sample and round(self.decision_sample * self.period, 6)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that the `evaluate` command prints."""
        return {
            "folds": self.split_kind,
            "method": self.method_description,
            "cycles": self.cycle_count,
            "not_judged": self.not_judged_count,
            "tests": self.predicate_count,
            "normal": self.normal_classes,
            "simulated": self.is_simulated,
            "notes": self.notes,
            "decision_sample": self.decision_sample,
            "decision_second": self.decision_second,
            "cycles_per_day": self.cycles_per_day,
            **self.scores.to_dict(),
            **serialize_estimate("false_alarms_per_day", self.false_alarms_per_day),
            "classes": self.scores.classes,
            "verdicts": [*self.scores.classes, *SPECIAL_VERDICT_NAMES],
            "confusion": self.scores.confusion_matrix.tolist(),
            "unseen": {label: scores.to_dict() for label, scores in self.unseen.items()},
            "compare": {
                baseline.name: {**baseline.scores.to_dict(), "tests": baseline.predicate_count}
                for baseline in self.baseline_scores
            },
            "rules": [rule_score.to_dict() for rule_score in self.rule_scores],
        }
