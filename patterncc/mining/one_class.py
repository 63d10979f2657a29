"""The one-class method: an envelope of limits around the normal cycles.

The limits are chosen by a greedy set cover of synthetic faults, and widened to a cross-validated
false alarm rate.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray, Series
from patterncc.ir.features import Feature
from patterncc.ir.rules import Predicate, Rule, Vote
from patterncc.mining.false_alarms import build_calibration_folds, estimate_upper_quantile
from patterncc.mining.features import (
    build_extended_columns,
    build_split_predicate,
    compute_column_values,
)
from patterncc.mining.kernels import COLUMN_BLOCK_SIZE
from patterncc.mining.size_limits import STEPS_PER_VOTE, SizeLimits, estimate_predicate_steps
from patterncc.mining.training_set import TrainingSet

UNKNOWN_FAULT_LABEL = "unknown fault"
_LIMIT_RULE_NOTE = "outside the normal range"  # written to rule files
_SYNTHETIC_FAULT_COUNT = 2000
_MIN_NEW_DETECTIONS = 2  # of synthetic faults, for a limit to be selected
_MAX_FEATURES = 8000
_OUTLIER_FRACTION = 0.005  # of normal cycles at each end, which the normal range excludes
_MAX_STEPS_PER_RULE = 40
# Margins are fractions of a feature's normal range.
_TYPICAL_MARGIN = 0.2
_MIN_MARGIN = -0.25
_ROUNDING_GAP_DIVISOR = 50  # a threshold may be rounded within this part of the range


class _FeatureLimit(NamedTuple):
    feature: Feature
    is_upper: bool


class _NormalRange(NamedTuple):
    """Column vectors in counts, with a row for each feature."""

    low: FloatArray
    high: FloatArray
    width: FloatArray  # at least 1


def mine_envelope(
    normal_set: TrainingSet, size_limits: SizeLimits, false_alarm_rate: float, seed: int
) -> tuple[Rule, ...]:
    """Return a rule for each limit. Together they match `false_alarm_rate` of held-out cycles."""
    limits = _select_limits(normal_set, size_limits, seed)
    # Selection favours narrow ranges, so each fold selects separately to avoid an optimistic bias.
    folds = build_calibration_folds(normal_set)
    limits_by_fold = [
        _select_limits(normal_set.select_rows(fold.train), size_limits, seed) for fold in folds
    ]
    while limits:
        required_margins = np.zeros(len(normal_set.labels))  # for each cycle to raise no alarm
        for (train, test), fold_limits in zip(folds, limits_by_fold, strict=True):
            values = _compute_signed_values(normal_set, fold_limits[: len(limits)])
            _, high, width = _compute_normal_range(values[:, train])
            excesses = (values[:, test] - high) / width
            required_margins[test] = np.fmax.reduce(excesses, axis=0, initial=_MIN_MARGIN)
        margin = estimate_upper_quantile(required_margins, false_alarm_rate, normal_set.groups)
        rules = _build_limit_rules(normal_set, limits, margin)
        remaining_steps = size_limits.count_remaining_steps(rules)
        if remaining_steps >= 0:
            return rules
        excess_rule_count = math.ceil(-remaining_steps / _MAX_STEPS_PER_RULE)
        del limits[-excess_rule_count:]
    return ()


def merge_envelope_rules(
    class_rules: Sequence[Rule], envelope_rules: Sequence[Rule], normal_class: str
) -> tuple[Rule, ...]:
    """Return both rule lists, with each vote for `normal_class` copied to the unknown fault.

    An exceeded limit then changes only a verdict that would otherwise be `normal_class`.
    """
    merged_rules = list(envelope_rules)
    for rule in class_rules:
        copied_votes = (
            Vote(UNKNOWN_FAULT_LABEL, vote.weight)
            for vote in rule.votes
            if vote.label == normal_class
        )
        merged_rules.append(replace(rule, votes=(*rule.votes, *copied_votes)))
    return tuple(merged_rules)


def _compute_normal_range(values: FloatArray) -> _NormalRange:
    last_indices = (np.isfinite(values).sum(axis=1, keepdims=True) - 1).clip(0)
    outlier_counts = (last_indices * _OUTLIER_FRACTION).astype(np.int64)
    bound_indices = np.hstack([outlier_counts, last_indices - outlier_counts])
    bounds = np.take_along_axis(np.sort(values, axis=1), bound_indices, axis=1)
    return _NormalRange(bounds[:, :1], bounds[:, 1:], np.diff(bounds, axis=1).clip(1))


def _select_limits(
    normal_set: TrainingSet, size_limits: SizeLimits, seed: int
) -> list[_FeatureLimit]:
    """Select limits greedily, by the number of new synthetic faults that each detects."""
    columns = build_extended_columns(normal_set)
    features = [column for column in columns if not isinstance(column, Predicate)]
    features = features[:: len(features) // _MAX_FEATURES + 1]
    rng = np.random.default_rng(seed)
    sampled_rows = rng.integers(len(normal_set.labels), size=_SYNTHETIC_FAULT_COUNT)
    fault_set = _generate_synthetic_faults(normal_set.select_rows(sampled_rows), rng)

    # Indexed by feature, by lower (0) or upper (1) limit, and by synthetic fault.
    detections = np.zeros((len(features), 2, _SYNTHETIC_FAULT_COUNT), dtype=np.float32)
    for start in range(0, len(features), COLUMN_BLOCK_SIZE):
        block = slice(start, start + COLUMN_BLOCK_SIZE)
        low, high, width = _compute_normal_range(compute_column_values(normal_set, features[block]))
        fault_values = compute_column_values(fault_set, features[block])
        detections[block, 0] = fault_values < low - _TYPICAL_MARGIN * width
        detections[block, 1] = fault_values > high + _TYPICAL_MARGIN * width

    steps = np.array([[estimate_predicate_steps(feature) + STEPS_PER_VOTE] for feature in features])
    costs = steps if size_limits.step_counter else 1
    undetected = np.ones(_SYNTHETIC_FAULT_COUNT, dtype=np.float32)
    limits: list[_FeatureLimit] = []
    while features and len(limits) < size_limits.max_predicates:
        gains = detections @ undetected / costs
        index, side = divmod(int(gains.argmax()), 2)
        if detections[index, side] @ undetected < _MIN_NEW_DETECTIONS:
            break
        limits.append(_FeatureLimit(features[index], is_upper=bool(side)))
        undetected *= 1 - detections[index, side]
    return limits


def _generate_synthetic_faults(normal_set: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    """Return `normal_set` with a disturbance on one random sensor in each cycle."""
    names = [name for name in normal_set.scales if name not in normal_set.ignored_columns]
    sensor_indices = rng.integers(max(len(names), 1), size=len(normal_set.labels))
    series_by_name = normal_set.cycles.sensors_by_name
    disturbed_series = tuple(
        _add_disturbances(series_by_name[name], sensor_indices == index, normal_set, rng)
        for index, name in enumerate(names)
    )
    return replace(
        normal_set,
        cycles=replace(normal_set.cycles, series=disturbed_series),
        scales={name: normal_set.scales[name] for name in names},
    )


def _add_disturbances(
    series: Series, is_disturbed: BoolArray, normal_set: TrainingSet, rng: np.random.Generator
) -> Series:
    """Add a step or a ramp, of about the sensor's normal range, to the cycles `is_disturbed`."""
    sample_count, cycle_count = series.readings.shape
    start_rows = rng.integers(-sample_count // 4, sample_count, size=cycle_count).clip(0)
    lasts_to_end = rng.random(cycle_count) < 0.5
    log_uniform_lengths = sample_count ** rng.random(cycle_count) // 1
    lengths = np.where(lasts_to_end, sample_count, log_uniform_lengths)
    elapsed = np.arange(sample_count)[:, None] - start_rows
    is_step = rng.random(cycle_count) < 0.5
    shapes = np.where(is_step, 1, (elapsed + 1) / np.minimum(lengths, sample_count - start_rows))

    sample_widths = _compute_normal_range(normal_set.quantized_readings[series.name]).width
    median_width = np.median(np.nan_to_num(sample_widths, nan=1))
    count_size = float(normal_set.scales[series.name].count_size)
    amplitudes = median_width * count_size * rng.lognormal(0, 1, cycle_count)
    signs = rng.choice((-1, 1), cycle_count)
    is_active = (elapsed >= 0) & (elapsed < lengths)
    offsets = is_active * shapes * amplitudes * signs
    return replace(series, readings=series.readings + offsets * is_disturbed)


def _compute_signed_values(normal_set: TrainingSet, limits: list[_FeatureLimit]) -> FloatArray:
    """Return a row for each of `limits`, negated for a lower limit so that all are upper limits."""
    signs = np.array([1 if limit.is_upper else -1 for limit in limits])[:, None]
    values = compute_column_values(normal_set, [limit.feature for limit in limits])
    return np.asarray(values * signs)


def _build_limit_rules(
    normal_set: TrainingSet, limits: list[_FeatureLimit], margin: float
) -> tuple[Rule, ...]:
    """Return a rule for each of `limits`, at `margin` times its normal range outside that range."""
    _, highs, widths = _compute_normal_range(_compute_signed_values(normal_set, limits))
    edges = np.floor(highs + margin * widths)
    rules = []
    for (feature, is_upper), edge, width in zip(limits, edges[:, 0], widths[:, 0], strict=True):
        outer_edge = edge + 1 + width // _ROUNDING_GAP_DIVISOR
        gap = (edge, outer_edge) if is_upper else (-outer_edge, -edge)
        predicate = build_split_predicate(normal_set, feature, gap, is_upper)
        rules.append(Rule((predicate,), (Vote(UNKNOWN_FAULT_LABEL),), note=_LIMIT_RULE_NOTE))
    return tuple(rules)
