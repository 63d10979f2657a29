"""Builds a training set from cycles and labels, and rejects data that cannot be mined."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from patterncc.evaluation.unjudged_cycles import check_verdict_coverage
from patterncc.ir.cycles import BoolArray, Cycles, IntArray
from patterncc.ir.interpreter import NOT_JUDGED, evaluate_rules
from patterncc.mining.options import MiningOptions
from patterncc.mining.training_set import TrainingSet, get_sensor_scales
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.parameters import format_parameter

MAX_CLASSES = 100
MAX_READINGS = 50_000_000
MIN_NORMAL_CYCLES = 10
# Beyond this many classes, a table needs _MIN_CYCLES_PER_CLASS cycles for each on average.
_ALWAYS_ALLOWED_CLASS_COUNT = 20
_MIN_CYCLES_PER_CLASS = 5
_SUSPECT_UNLABELLED_FRACTION = 0.1


def build_training_set(
    cycles: Cycles,
    labels: Sequence[str],
    options: MiningOptions,
    groups: IntArray | None = None,
    ignored_columns: frozenset[str] = frozenset(),
) -> TrainingSet:
    """Return the `cycles` that have a label and that the PLC would judge, up to the deadline."""
    cycles = _truncate_cycles(cycles, options.deadline_sample)
    label_array = np.array(labels, dtype=np.str_)
    is_labelled = label_array != ""
    if not is_labelled.any():
        raise build_no_labels_error()
    rows = np.flatnonzero(is_labelled & get_evaluable_mask(cycles, options))
    if not len(rows):
        raise InputError(
            "the PLC would judge none of these cycles: each has a blank or a sensor fault",
            "Check the sensors' units and ranges in the plant file.",
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    selected_labels = label_array[rows].tolist()
    classes = _order_classes(set(selected_labels), options)
    nonempty_series = (series for series in cycles.select_cycles(rows).series if series.samples)
    selected_cycles = Cycles(tuple(nonempty_series), len(rows))
    training_set = TrainingSet(
        cycles=selected_cycles,
        labels=encode_labels(selected_labels, classes),
        classes=classes,
        plant=options.plant,
        scales=get_sensor_scales(selected_cycles, options.plant),
        groups=None if groups is None else groups[rows],
        ignored_columns=ignored_columns,
    )
    _check_reading_count(training_set, options)
    _check_class_count(training_set, options)
    _check_normal_cycle_count(training_set, options)
    return training_set


def encode_labels(labels: Sequence[str], classes: tuple[str, ...]) -> IntArray:
    """Return the index in `classes` of each of `labels`."""
    index_by_class = {label: index for index, label in enumerate(classes)}
    return np.array([index_by_class[label] for label in labels])


def sort_class_names(names: Iterable[str]) -> list[str]:
    """Return numeric `names` in numeric order, followed by the others in alphabetical order."""
    return sorted(names, key=lambda name: (len(name) if name.isdigit() else math.inf, name))


def check_normal_cycles_labelled(labels: Sequence[str], options: MiningOptions) -> None:
    """Raise InputError if only faults are labelled, since rules would then alarm on every cycle."""
    classes = set(labels) - {""}
    unlabelled_count = labels.count("")
    if not unlabelled_count or not classes or any(map(options.is_normal, classes)):
        return
    if options.normal is not None:  # a misspelled name gets a separate error
        return
    plant = options.plant
    has_plant_normal_class = plant and (
        plant.alarms.normal_classes or not all(map(plant.is_fault, plant.classes))
    )
    if has_plant_normal_class or unlabelled_count >= _SUSPECT_UNLABELLED_FRACTION * len(labels):
        raise InputError(
            f"{unlabelled_count:,} of the {len(labels):,} cycles have no label, and none of the "
            "others is normal, so every healthy cycle would be called a fault",
            "Label the healthy ones: `patterncc cycles --otherwise normal`, or under [log], "
            'otherwise = "normal".\n'
            f"If one of the classes is normal, name it with {format_parameter('normal')}.",
            code=ErrorCode.INSUFFICIENT_DATA,
        )


def check_plant_verdict_coverage(
    cycles: Cycles, labels: Sequence[str], options: MiningOptions, file_name: str
) -> list[str]:
    """Apply `check_verdict_coverage` to the sensors of `options.plant`, if there is a plant."""
    if options.plant is None:
        return []
    empty_rules = options.build_empty_rules()
    return check_verdict_coverage(empty_rules, cycles, labels, options.plant, file_name)


def get_min_normal_count(options: MiningOptions) -> int:
    """Return the minimum number of normal cycles for mining with `options`."""
    if options.has_unknown_fault or options.false_alarms is not None:
        return MIN_NORMAL_CYCLES
    return 0 if options.normal is None else 1


def get_evaluable_mask(cycles: Cycles, options: MiningOptions) -> BoolArray:
    """Return which `cycles` the PLC would judge. Without a plant, that is all of them."""
    if options.plant is None:
        return np.ones(cycles.count, dtype=np.bool_)
    verdicts = evaluate_rules(options.build_empty_rules(), cycles, options.plant).verdicts
    return np.asarray(verdicts != NOT_JUDGED)


def get_normal_classes(training_set: TrainingSet, options: MiningOptions) -> list[str]:
    """Return the nonempty classes that are not faults. A single class is assumed to be normal."""
    present_classes = [
        label
        for label, size in zip(training_set.classes, training_set.class_sizes, strict=True)
        if size
    ]
    normal_classes = [label for label in present_classes if options.is_normal(label)]
    if options.normal is not None and not normal_classes:
        raise build_absent_normal_class_error(options.normal, present_classes)
    if not normal_classes and len(present_classes) > 1:
        raise build_unknown_normal_class_error(present_classes)
    return normal_classes or present_classes


def get_normal_class_mask(training_set: TrainingSet, options: MiningOptions) -> BoolArray:
    return np.isin(training_set.classes, get_normal_classes(training_set, options))


def build_no_labels_error(location: SourceLocation | None = None) -> InputError:
    return InputError(
        "no cycle has a label",
        f"Fill in the class column, or name it with {format_parameter('label')}.",
        location,
        code=ErrorCode.INSUFFICIENT_DATA,
        parameter="label",
    )


def build_absent_normal_class_error(normal: str, classes: Iterable[str]) -> InputError:
    return InputError(
        f'no cycle has the class "{normal}"',
        suggest_name(normal, classes),
        code=ErrorCode.UNKNOWN_NAME,
        parameter="normal",
    )


def build_unknown_normal_class_error(
    classes: Iterable[str], message: str = "none of the classes is known to be the normal one"
) -> InputError:
    return InputError(
        message,
        f"Name it with {format_parameter('normal')}. {suggest_name('', classes)}",
        code=ErrorCode.MISSING_VALUE,
        parameter="normal",
    )


def format_label_hint() -> str:
    return f"Name the class column with {format_parameter('label')}."


def _truncate_cycles(cycles: Cycles, deadline_sample: int | None) -> Cycles:
    if deadline_sample is None:
        return cycles
    truncated_series = []
    for series in cycles.series:
        end = bisect_right(series.samples, deadline_sample)
        truncated_series.append(
            replace(series, samples=series.samples[:end], readings=series.readings[:end])
        )
    return replace(cycles, series=tuple(truncated_series))


def _order_classes(data_classes: set[str], options: MiningOptions) -> tuple[str, ...]:
    """Return the classes of the data and the kept rules, in the plant's order, then the rules'."""
    plant = options.plant
    plant_classes = plant.classes if plant else ()
    kept_classes = options.keep.classes if options.keep else ()
    if plant and plant_classes and (unlisted := sorted(data_classes - set(plant_classes))):
        raise InputError(
            f'the data has the class "{unlisted[0]}", which the plant does not list',
            f"{suggest_name(unlisted[0], plant_classes)} {plant.new_class_hint}",
            plant.get_location("plc.classes"),
            code=ErrorCode.UNKNOWN_NAME,
        )
    data_classes_by_key = {label.casefold(): label for label in data_classes}
    for label in kept_classes:
        if label not in data_classes and (data_label := data_classes_by_key.get(label.casefold())):
            raise InputError(
                f'the rules have the class "{label}", and the data has "{data_label}"',
                "Use the same spelling in both.",
                code=ErrorCode.CONFLICT,
            )
    ordered = dict.fromkeys([*plant_classes, *kept_classes, *sort_class_names(data_classes)])
    return tuple(label for label in ordered if label in data_classes or label in kept_classes)


def _check_reading_count(training_set: TrainingSet, options: MiningOptions) -> None:
    reading_count = sum(series.readings.size for series in training_set.minable_series)
    if not reading_count:
        message = "the data has no sensor column"
        hint = "It needs columns such as Ps1, Ps2, Ps3 in addition to the class."
        if options.deadline_sample:
            message += " that early"
        if training_set.ignored_columns:
            ignored_names = ", ".join(sorted(training_set.ignored_columns))
            message += f", other than counters and time stamps: {ignored_names}"
            hint += ' If one is a sensor, give it a unit, as in "Level (mm)".'
        raise InputError(message, hint, code=ErrorCode.INSUFFICIENT_DATA)
    if reading_count > MAX_READINGS:
        raise InputError(
            f"the data has more than {MAX_READINGS:,} readings",
            "Use fewer cycles or sensors, or a longer period.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _check_class_count(training_set: TrainingSet, options: MiningOptions) -> None:
    class_count = np.count_nonzero(training_set.class_sizes)
    plausible_count = len(training_set.labels) // _MIN_CYCLES_PER_CLASS
    if class_count > min(max(plausible_count, _ALWAYS_ALLOWED_CLASS_COUNT), MAX_CLASSES):
        raise InputError(
            f"the labels have {class_count} different values, which is too many to be classes",
            format_label_hint(),
            code=ErrorCode.LIMIT_EXCEEDED,
            parameter="label",
        )
    if class_count == 1 and not options.is_one_class:
        raise InputError(
            f'the data has only one class, "{training_set.classes[training_set.labels[0]]}"',
            f"Check {format_parameter('label')}. To learn from normal cycles alone, use "
            f"{format_parameter('method', 'one-class')}.",
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="label",
        )


def _check_normal_cycle_count(training_set: TrainingSet, options: MiningOptions) -> None:
    min_normal_count = get_min_normal_count(options)
    if not min_normal_count:
        return
    is_normal_class = get_normal_class_mask(training_set, options)  # raises if there is none
    if min_normal_count < MIN_NORMAL_CYCLES:  # no false alarm rate has to be estimated
        return
    normal_count = int(training_set.class_sizes[is_normal_class].sum())
    if normal_count < MIN_NORMAL_CYCLES:
        raise InputError(
            f"{normal_count} normal cycles are too few to estimate a false alarm rate",
            f"Log at least {MIN_NORMAL_CYCLES}; a few hundred are better.",
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    if is_normal_class.all() and not options.has_unknown_fault:
        raise InputError(
            "every class is normal, so none can be a false alarm",
            "Label some faults.",
            code=ErrorCode.INSUFFICIENT_DATA,
        )
