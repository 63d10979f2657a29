"""Warnings about what an evaluation's split and scores cannot show."""

from collections.abc import Iterator

import numpy as np

from patterncc.evaluation.metrics import ClassificationScores, GroundTruth
from patterncc.evaluation.splits import CrossValidationSplit, is_sorted_by_class
from patterncc.mining.evaluation_setup import has_time_order
from patterncc.mining.experiments import EvaluationSet
from patterncc.mining.labelled_table import LabelledTable
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL
from patterncc.support.parameters import format_parameter

_MIN_RELIABLE_CYCLES = 10


def iter_split_notes(
    table: LabelledTable, evaluation_set: EvaluationSet, split: CrossValidationSplit
) -> Iterator[str]:
    is_ordered = has_time_order(table, evaluation_set)
    omit_split = f"Leave out {format_parameter('split')}"
    if split.kind == "dob-scv":
        has_better_split = table.group_column or is_ordered
        advice = omit_split if has_better_split else "Add a column named run or start_time"
        yield (
            "DOB-SCV puts a cycle's nearest neighbours among those that are mined, which is "
            f"optimistic for a plant that drifts. {advice} for a score on other runs."
        )
    elif split.kind == "groups" and any(train.max() > test.min() for train, test in split.folds):
        advice = omit_split if is_ordered else "Add a column start_time"
        yield f"Groups were judged by rules mined from later ones too. {advice} to avoid that."

    labels = evaluation_set.ground_truth.labels
    untrained_labels = np.concatenate(
        [labels[test][~np.isin(labels[test], labels[train])] for train, test in split.folds]
    )
    for label, count in zip(*np.unique(untrained_labels, return_counts=True), strict=True):
        name = evaluation_set.ground_truth.classes[label]
        if name != UNKNOWN_FAULT_LABEL:
            yield f'Cycles of "{name}" that were judged by rules mined without any: {count:,}.'
    if split.kind != "dob-scv" and is_sorted_by_class(labels):
        yield (
            "The classes were logged one after another, so any drift between them looks like a "
            "fault, and these scores may be optimistic. Log normal cycles before and after each "
            "fault."
        )


def iter_score_notes(scores: ClassificationScores, ground_truth: GroundTruth) -> Iterator[str]:
    for label in np.unique(ground_truth.labels):
        if not scores.scored_counts[label]:
            class_name = scores.classes[label]
            yield f'No score covers "{class_name}": none of its cycles is among those held out.'
    if not ground_truth.normal_class_mask.any():
        yield (
            "No class is known to be normal, so false alarms are not counted. "
            f"Give {format_parameter('normal')}."
        )
    small_classes = ", ".join(
        f'"{class_name}"'
        for class_name, count in zip(scores.classes, scores.scored_counts, strict=True)
        if 0 < count < _MIN_RELIABLE_CYCLES
    )
    if small_classes:
        yield (
            f"Fewer than {_MIN_RELIABLE_CYCLES} cycles were scored, too few to trust, "
            f"for {small_classes}."
        )
