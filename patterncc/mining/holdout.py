"""Holdout validation of mined rules on the latest cycles, and warnings about the training set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from patterncc.evaluation.metrics import compute_proportion
from patterncc.evaluation.splits import is_sorted_by_class
from patterncc.ir.counts import find_faulty_cycles
from patterncc.ir.cycles import BoolArray, IntArray
from patterncc.ir.rules import RuleSet
from patterncc.mining.miner import mine_model
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL
from patterncc.mining.options import MiningOptions
from patterncc.mining.preprocessing import get_min_normal_count, get_normal_classes
from patterncc.mining.training_set import TrainingSet
from patterncc.support.progress import Progress

_MIN_RELIABLE_CYCLES = 10
_HOLDOUT_FRACTIONS = (1 / 4, 1 / 3, 1 / 2, 1 / 8, 3 / 4)  # in order of preference
_NO_HOLDOUT_NOTE = (
    "No score on later cycles: the table is too short, or its later cycles hold only one class."
)
_SORTED_NOTE = (
    "The cycles are sorted by class, so the last quarter of each class was held out. That cannot "
    "show whether the rules distinguish the faults, or only the times at which they were logged."
)


class HoldoutScore(NamedTuple):
    accuracy: float  # balanced
    cycle_count: int


class OperatingPoint(NamedTuple):
    """The fractions of held-out normal and faulty cycles that alarm; None if there are none."""

    false_alarm_rate: float | None
    detection_rate: float | None


class HoldoutResult(NamedTuple):
    score: HoldoutScore | None = None
    operating_point: OperatingPoint | None = None  # only if a false alarm rate was requested
    notes: tuple[str, ...] = ()


def compute_balanced_accuracy(
    rules: RuleSet, training_set: TrainingSet, options: MiningOptions
) -> float:
    """Return the mean recall over the classes. One-class rules only have to detect a fault."""
    verdicts = training_set.evaluate_rules(rules).verdicts
    normal_classes = _list_normal_classes(training_set, options)
    return _score_verdicts(rules, verdicts, training_set, normal_classes, options)


def _score_verdicts(
    rules: RuleSet,
    verdicts: IntArray,
    training_set: TrainingSet,
    normal_classes: list[str],
    options: MiningOptions,
) -> float:
    predicted = np.array([*rules.classes, ""])[verdicts]  # NO_MATCH indexes the last entry
    expected = training_set.label_names
    if options.is_one_class:
        return _compute_mean_recall(
            np.isin(predicted, normal_classes), np.isin(expected, normal_classes)
        )
    return _compute_mean_recall(predicted, expected)


def _compute_mean_recall(predicted: np.ndarray, expected: np.ndarray) -> float:
    recalls = [np.mean(predicted[expected == label] == label) for label in np.unique(expected)]
    return float(np.mean(recalls))


def run_holdout_validation(
    training_set: TrainingSet, options: MiningOptions, progress: Progress
) -> HoldoutResult:
    """Mine without the latest cycles of the chronological `training_set`, and score on them."""
    is_sorted = is_sorted_by_class(training_set.labels)
    if is_sorted:
        is_held_out = _select_class_tails(training_set)
    else:
        is_held_out = _select_tail(training_set, options)
    if not _can_score(training_set, is_held_out, options):
        return HoldoutResult(notes=(_NO_HOLDOUT_NOTE,))

    def report_progress(task: str, completed: int, total: int) -> None:
        progress("Validating on later cycles", completed, total)

    early_set = training_set.select_rows(np.flatnonzero(~is_held_out))
    late_set = training_set.select_rows(np.flatnonzero(is_held_out))
    rules = mine_model(early_set, options, report_progress).rules
    normal_classes = _list_normal_classes(training_set, options)
    verdicts = late_set.evaluate_rules(rules).verdicts
    accuracy = _score_verdicts(rules, verdicts, late_set, normal_classes, options)

    notes = [_SORTED_NOTE] if is_sorted else []
    if not options.is_one_class:
        notes += _describe_missing_classes(early_set, late_set)
    operating_point = None
    if options.false_alarms is not None:
        predicted = np.array([*rules.classes, normal_classes[0]])[verdicts]  # NO_MATCH is normal
        is_alarm = ~np.isin(predicted, normal_classes)
        is_normal = np.isin(late_set.label_names, normal_classes)
        operating_point = OperatingPoint(
            false_alarm_rate=compute_proportion(is_alarm[is_normal]).value,
            detection_rate=compute_proportion(is_alarm[~is_normal]).value,
        )
    score = HoldoutScore(accuracy, len(late_set.labels))
    return HoldoutResult(score, operating_point, tuple(notes))


def _select_class_tails(training_set: TrainingSet) -> BoolArray:
    """Return the mask of the last quarter of each class."""
    is_held_out = np.zeros(len(training_set.labels), dtype=np.bool_)
    for label, size in enumerate(training_set.class_sizes):
        class_rows = np.flatnonzero(training_set.labels == label)
        is_held_out[class_rows[size - size // 4 :]] = True
    return is_held_out


def _select_tail(training_set: TrainingSet, options: MiningOptions) -> BoolArray:
    """Return the mask of the first of _HOLDOUT_FRACTIONS that can be scored, or an empty mask."""
    cycle_count = len(training_set.labels)
    for fraction in _HOLDOUT_FRACTIONS:
        is_held_out = np.arange(cycle_count) >= cycle_count - int(cycle_count * fraction)
        if _can_score(training_set, is_held_out, options):
            return is_held_out
    return np.zeros(cycle_count, dtype=np.bool_)


def _can_score(training_set: TrainingSet, is_held_out: BoolArray, options: MiningOptions) -> bool:
    """Return whether both parts have enough cycles, and at least two classes."""
    early_labels = training_set.labels[~is_held_out]
    late_labels = training_set.labels[is_held_out]
    is_normal_class = np.isin(training_set.classes, _list_normal_classes(training_set, options))
    normal_count = is_normal_class[early_labels].sum()
    if len(late_labels) < _MIN_RELIABLE_CYCLES or normal_count < get_min_normal_count(options):
        return False
    if options.is_one_class:
        return True
    return min(len(np.unique(early_labels)), len(np.unique(late_labels))) >= 2


def _list_normal_classes(training_set: TrainingSet, options: MiningOptions) -> list[str]:
    """Return the normal classes. There may be none, unless `options` require one."""
    if get_min_normal_count(options):
        return get_normal_classes(training_set, options)
    return [label for label in training_set.classes if options.is_normal(label)]


def _describe_missing_classes(early_set: TrainingSet, late_set: TrainingSet) -> Iterator[str]:
    for label, early_size, late_size in zip(
        early_set.classes, early_set.class_sizes, late_set.class_sizes, strict=True
    ):
        if early_size and not late_size:
            yield f'The later cycles have no "{label}", so their score says nothing about it.'
        elif late_size and not early_size:
            yield f'"{label}" first occurs in the later cycles, so their score counts it as missed.'


def collect_mining_warnings(
    rules: RuleSet, training_set: TrainingSet, options: MiningOptions
) -> list[str]:
    """Return warnings about `rules` that their accuracy does not show."""
    class_sizes = dict(zip(training_set.classes, training_set.class_sizes.tolist(), strict=True))
    warnings = [
        f'The class "{label}" has only {size} of the cycles: too few to trust its rules.'
        for label, size in class_sizes.items()
        if 0 < size < _MIN_RELIABLE_CYCLES and label in rules.classes
    ]
    if not rules.test_count:
        warnings.append("No test separates the classes, so every cycle gets the same verdict.")
    if options.false_alarms is not None or UNKNOWN_FAULT_LABEL in rules.classes:
        normal_classes = get_normal_classes(training_set, options)
        normal_count = sum(class_sizes[label] for label in normal_classes)
        if options.target_false_alarm_rate * (normal_count + 1) < 1:
            warnings.append(
                f"{normal_count} normal cycles cannot show fewer false alarms than "
                f"1 in {normal_count + 1}."
            )
    warnings += _describe_blank_cycles(rules, training_set)
    return warnings


def _describe_blank_cycles(rules: RuleSet, training_set: TrainingSet) -> list[str]:
    has_blank = np.zeros(len(training_set.labels), dtype=np.bool_)
    for series in training_set.cycles.series:
        if series.name in rules.sensors:
            has_blank |= find_faulty_cycles(series, len(series.samples), None)
    if not has_blank.any():
        return []
    blank_counts = np.bincount(training_set.labels[has_blank])
    class_summaries = ", ".join(
        f'{count} of {training_set.class_sizes[label]} "{training_set.classes[label]}"'
        for label, count in enumerate(blank_counts)
        if count
    )
    return [
        f"{has_blank.sum()} cycles have a blank ({class_summaries}). They were mined, but "
        "`predict` will not judge them."
    ]
