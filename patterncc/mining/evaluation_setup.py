"""Builds the evaluation set of a labelled table, and chooses its cross-validation split."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from patterncc.data.tables.sensor_columns import find_metadata_columns
from patterncc.evaluation.baselines import build_feature_matrix, scale_to_unit_range
from patterncc.evaluation.metrics import GroundTruth
from patterncc.evaluation.splits import (
    CrossValidationSplit,
    interleave_classes,
    is_sorted_by_class,
    split_by_dob_scv,
    split_by_group,
    split_by_time,
    split_by_time_and_group,
    split_by_time_within_classes,
)
from patterncc.evaluation.unjudged_cycles import are_blanks_widespread, check_verdict_coverage
from patterncc.ir.cycles import BoolArray, IntArray
from patterncc.ir.interpreter import NOT_JUDGED, evaluate_rules
from patterncc.mining.experiments import EvaluationSet
from patterncc.mining.labelled_table import LabelledTable
from patterncc.mining.one_class import UNKNOWN_FAULT_LABEL
from patterncc.mining.options import MiningOptions, check_choice
from patterncc.mining.preprocessing import (
    MAX_CLASSES,
    build_absent_normal_class_error,
    build_training_set,
    build_unknown_normal_class_error,
    check_normal_cycles_labelled,
    encode_labels,
    format_label_hint,
    get_min_normal_count,
    sort_class_names,
)
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter

SPLIT_KINDS = ("auto", "groups", "time", "dob-scv")
DEFAULT_FOLD_COUNT = 5


def build_evaluation_set(
    table: LabelledTable, options: MiningOptions, rule_classes: Sequence[str]
) -> tuple[EvaluationSet, list[str]]:
    """Return the labelled cycles of `table`, and notes on them.

    `rule_classes` are possible verdicts. A label that differs from one only in case becomes it.
    """
    check_normal_cycles_labelled(table.labels, options)
    rule_classes_by_key = {name.casefold(): name for name in rule_classes}
    labels = [
        label if label in rule_classes else rule_classes_by_key.get(label.casefold(), label)
        for label in table.ordered_labels
    ]
    data_classes = set(labels)
    if len(data_classes) > MAX_CLASSES:
        raise InputError(
            f"the labels have {len(data_classes)} different values, and the limit is {MAX_CLASSES}",
            format_label_hint(),
            table.location,
            code=ErrorCode.LIMIT_EXCEEDED,
            parameter="label",
        )
    if options.normal is not None and not any(map(options.is_normal, data_classes)):
        error = build_absent_normal_class_error(options.normal, sorted(data_classes))
        raise error.with_location(table.location)

    plant_classes = options.plant.classes if options.plant else ()
    pinned_classes = [label for label in plant_classes if label in data_classes]
    all_classes = dict.fromkeys([*pinned_classes, *sort_class_names(data_classes), *rule_classes])
    classes = tuple(sorted(all_classes, key=lambda label: not options.is_normal(label)))
    ground_truth = GroundTruth(
        classes=classes,
        labels=encode_labels(labels, classes),
        normal_class_mask=np.array([options.is_normal(label) for label in classes]),
        groups=table.groups,
    )
    cycles = table.cycles.select_cycles(table.labelled_rows)
    notes = []
    if unlabelled_count := table.cycles.count - len(labels):
        notes.append(f"Cycles with no label, which are left out: {unlabelled_count:,}.")
    return EvaluationSet(cycles, ground_truth, ignored_columns=table.counter_names), notes


def prepare_evaluation_set(
    table: LabelledTable, options: MiningOptions
) -> tuple[EvaluationSet, list[str]]:
    """Build the set for cross-validation, and raise the errors of `mine` before any mining."""
    rule_classes = list(options.keep.classes) if options.keep else []
    if options.has_unknown_fault:
        rule_classes.append(UNKNOWN_FAULT_LABEL)
    evaluation_set, notes = build_evaluation_set(table, options, rule_classes)
    if options.is_one_class and not evaluation_set.ground_truth.normal_class_mask.any():
        raise build_unknown_normal_class_error(evaluation_set.fault_classes)

    cycles = evaluation_set.cycles
    labels = evaluation_set.ground_truth.label_names
    empty_rules = options.build_empty_rules(evaluation_set.minable_sensors)
    if options.plant is None and are_blanks_widespread(empty_rules, cycles, labels):
        blank_fraction = (evaluate_rules(empty_rules, cycles).verdicts == NOT_JUDGED).mean()
        notes.append(
            f"{blank_fraction:.0%} of the cycles have a blank, so `predict` and a PLC would not "
            "judge them. Here they are judged, with a test on a blank taken as false."
        )
        evaluation_set = replace(evaluation_set, ignore_sensor_faults=True)
    else:
        file_name = table.table.file_name
        notes += check_verdict_coverage(empty_rules, cycles, labels, options.plant, file_name)
    # This call only validates the data.
    build_training_set(cycles, labels, options, ignored_columns=evaluation_set.ignored_columns)
    return evaluation_set, notes


def split_evaluation_set(
    table: LabelledTable,
    evaluation_set: EvaluationSet,
    options: MiningOptions,
    kind: str = "auto",
    fold_count: int = DEFAULT_FOLD_COUNT,
) -> CrossValidationSplit:
    """Split `evaluation_set` into folds.

    The kind "auto" splits by time, and keeps groups together. If the cycles have no time order, it
    splits by group, or else by DOB-SCV.
    """
    check_choice("split", kind, SPLIT_KINDS)
    labels = evaluation_set.ground_truth.labels
    groups = evaluation_set.ground_truth.groups
    if not 2 <= fold_count < len(labels):
        raise InputError(
            f"{len(labels)} labelled cycles cannot be cut into {fold_count} folds",
            f"Set {format_parameter('folds')} to at least 2, and below the number of cycles.",
            table.location,
            code=ErrorCode.INVALID_VALUE,
            parameter="folds",
        )
    uses_groups = kind == "groups" or (kind == "auto" and groups is not None)
    if uses_groups and (groups is None or not groups.any()):
        raise InputError(
            "the cycles are not in groups",
            f"Name a column with at least two values, with {format_parameter('group')}.",
            table.location,
            code=ErrorCode.MISSING_VALUE,
            parameter="group",
        )
    split_groups = groups if uses_groups else None
    if kind == "time" or (kind == "auto" and has_time_order(table, evaluation_set)):
        return _split_chronologically(
            table,
            evaluation_set.ground_truth,
            split_groups,
            fold_count=fold_count,
            min_normal_count=get_min_normal_count(options),
            is_order_explicit=kind == "time" or "start_time" in find_metadata_columns(table.table),
        )
    if split_groups is not None:
        group_column = str(table.group_column)
        return split_by_group(split_groups, labels, fold_count, options.seed, group_column)
    points = scale_to_unit_range(build_feature_matrix(evaluation_set.minable_cycles))
    return replace(split_by_dob_scv(points, labels, fold_count, options.seed), groups=groups)


def has_time_order(table: LabelledTable, evaluation_set: EvaluationSet) -> bool:
    """Return whether the cycles have time stamps, or at least are not sorted by class."""
    is_sorted = is_sorted_by_class(evaluation_set.ground_truth.labels)
    return table.start_seconds is not None or not is_sorted


def _split_chronologically(
    table: LabelledTable,
    ground_truth: GroundTruth,
    groups: IntArray | None,
    *,
    fold_count: int,
    min_normal_count: int,
    is_order_explicit: bool,
) -> CrossValidationSplit:
    """Split by time, with at least `min_normal_count` normal training cycles in every fold."""
    labels = ground_truth.labels
    is_normal = ground_truth.normal_cycle_mask
    # If classes come in blocks and the order is only inferred, a split across all classes would
    # reward rules that predict the latest class.
    if not is_order_explicit and groups is None and is_sorted_by_class(labels):
        is_interleaved_normal = is_normal[interleave_classes(labels)]
        min_train_count = _get_prefix_length(is_interleaved_normal, min_normal_count)
        time_split = split_by_time_within_classes(labels, fold_count, min_train_count)
    else:
        min_train_count = _get_prefix_length(is_normal, min_normal_count)
        time_split = split_by_time(len(labels), fold_count, min_train_count)
    if not time_split.folds:
        raise InputError(
            f"no cycle comes after the first {min_normal_count} normal ones",
            "Log more cycles.",
            table.location,
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    if groups is None:
        return time_split
    group_split = split_by_time_and_group(groups, time_split, str(table.group_column))
    folds = [fold for fold in group_split.folds if is_normal[fold.train].sum() >= min_normal_count]
    return replace(group_split, folds=tuple(folds)) if folds else time_split


def _get_prefix_length(is_normal: BoolArray, normal_count: int) -> int:
    """Return the length of the shortest prefix of the cycles with `normal_count` normal ones."""
    return int(np.cumsum(is_normal).searchsorted(normal_count)) + 1
