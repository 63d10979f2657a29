"""Classification metrics with 95% intervals: Wilson intervals, a group bootstrap, and ROC."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.ir.interpreter import NO_MATCH, NOT_JUDGED, EvaluationResult

# The names of NOT_JUDGED (-2) and NO_MATCH (-1). Append them to the classes to index by verdict.
SPECIAL_VERDICT_NAMES = ("not judged", "none")

_Z_95 = 1.959964  # the standard normal quantile of a two-sided 95% interval
_BOOTSTRAP_QUANTILES = (0.025, 0.975)
_BOOTSTRAP_RESAMPLE_COUNT = 1000
_ROC_POINT_COUNT = 81

# False positive rates, and the true positive rate at each.
type RocCurve = tuple[FloatArray, FloatArray]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def scale_by(self, factor: float) -> Estimate:
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


def serialize_estimate(
    key: str, estimate: Estimate | None, bounds_suffix: str = "interval"
) -> dict[str, object]:
    """Return the JSON fields `key` and `<key>_<bounds_suffix>`; null if `estimate` is None."""
    bounds_key = f"{key}_{bounds_suffix}"
    if estimate is None:
        return {key: None, bounds_key: None}
    return {key: estimate.value, bounds_key: (estimate.low, estimate.high)}


class Proportion(NamedTuple):
    """`hit_count` cycles out of `total_count`."""

    hit_count: int
    total_count: int

    @property
    def value(self) -> float | None:
        return self.hit_count / self.total_count if self.total_count else None

    @property
    def estimate(self) -> Estimate | None:
        """The value with its Wilson interval, which has a nonzero width at 0% and 100%."""
        hit_count, total_count = self
        if not total_count:
            return None
        denominator = total_count + _Z_95**2
        center = (hit_count + _Z_95**2 / 2) / denominator
        variance = hit_count * (total_count - hit_count) / total_count + _Z_95**2 / 4
        half_width = _Z_95 * variance**0.5 / denominator
        value = hit_count / total_count
        low = max(0, min(value, center - half_width))
        high = min(1, max(value, center + half_width))
        return Estimate(value, low, high)


def compute_proportion(is_hit: BoolArray) -> Proportion:
    return Proportion(int(is_hit.sum()), len(is_hit))


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The true class of each cycle."""

    classes: tuple[str, ...]
    labels: IntArray  # indices into `classes`
    normal_class_mask: BoolArray  # for each class; all false if the normal class is unknown
    groups: IntArray | None = None

    @property
    def normal_cycle_mask(self) -> BoolArray:
        return self.normal_class_mask[self.labels]

    @property
    def label_names(self) -> list[str]:
        """The name of each cycle's class."""
        return [self.classes[label] for label in self.labels.tolist()]


@dataclass(frozen=True, eq=False)
class FoldVerdicts:
    """The output of one classifier on some cycles. Each array has a column for each cycle."""

    cycle_indices: IntArray  # indices into `GroundTruth.labels`
    predicted_labels: IntArray  # an index into `GroundTruth.classes`, NO_MATCH or NOT_JUDGED
    class_scores: FloatArray  # a row for each class; a higher score is more confident
    has_alarm_match: BoolArray  # whether any ALARM rule matched


def to_fold_verdicts(
    result: EvaluationResult, cycle_indices: IntArray, classes: tuple[str, ...]
) -> FoldVerdicts:
    """Reindex `result` by `classes`. A class's score is its vote margin over the best other one."""
    class_indices = np.arange(len(classes))
    rule_class_indices = [classes.index(label) for label in result.rules.classes]
    predicted_labels = np.array([*rule_class_indices, NOT_JUDGED, NO_MATCH])[result.verdicts]
    totals = np.zeros((len(classes), len(cycle_indices)))
    if not result.rules.is_ordered:
        totals[rule_class_indices] = result.totals
    # Half a vote gives the predicted class a margin after a tie or a default verdict.
    totals += (class_indices[:, None] == predicted_labels) / 2

    # Classes that the rules do not have get the lowest score.
    absent_class_indices = np.setdiff1d(class_indices, rule_class_indices)
    totals[absent_class_indices] = totals.min(initial=0) - 1
    second_total, best_total = np.sort(totals, axis=0)[[-min(2, len(classes)), -1]]
    margins = totals - np.where(totals == best_total, second_total, best_total)
    margins[absent_class_indices] = margins.min(initial=0)
    return FoldVerdicts(
        cycle_indices=cycle_indices,
        predicted_labels=predicted_labels,
        class_scores=margins,
        has_alarm_match=np.asarray(result.raised.any(axis=0)),
    )


@dataclass(frozen=True, eq=False)
class ClassificationScores:
    """Metrics over the judged cycles. A metric is None if the cycles do not define it."""

    classes: tuple[str, ...]
    # A row for each true class; a column for each class and for each of SPECIAL_VERDICT_NAMES.
    confusion_matrix: IntArray
    class_recalls: dict[str, Estimate]
    balanced_accuracy: Estimate | None
    auc: Estimate | None  # the mean over folds, with the lowest and the highest fold as bounds
    zfp: Estimate | None  # the true positive rate at zero false positives; bounds as for `auc`
    false_alarm_rate: Estimate | None  # the fraction of normal cycles that raise an alarm
    caught: Estimate | None  # the fraction of faulty cycles that raise an alarm of any class
    roc_curves: dict[str, RocCurve]  # one-versus-rest, averaged over the folds

    @property
    def scored_counts(self) -> IntArray:
        """The number of judged cycles in each true class."""
        return np.asarray(self.confusion_matrix.sum(axis=1) - self.confusion_matrix[:, NOT_JUDGED])

    def get_recall(self, label: str) -> Proportion:
        index = self.classes.index(label)
        return Proportion(int(self.confusion_matrix[index, index]), int(self.scored_counts[index]))

    def get_precision(self, label: str) -> Proportion:
        index = self.classes.index(label)
        predicted_count = int(self.confusion_matrix[:, index].sum())
        return Proportion(int(self.confusion_matrix[index, index]), predicted_count)

    def to_dict(self) -> dict[str, object]:
        """Return the summary metrics as JSON fields."""
        return {
            **serialize_estimate("balanced_accuracy", self.balanced_accuracy),
            **serialize_estimate("auc", self.auc, bounds_suffix="range"),
            **serialize_estimate("zfp", self.zfp, bounds_suffix="range"),
            **serialize_estimate("false_alarms", self.false_alarm_rate),
            **serialize_estimate("caught", self.caught),
        }


class RocInput(NamedTuple):
    """A classifier's scores on the positive and on the negative cycles, in ascending order."""

    positive_scores: FloatArray
    negative_scores: FloatArray

    @property
    def auc(self) -> float:
        """The probability that a positive cycle outranks a negative one. A tie counts as half."""
        lower_counts = self.negative_scores.searchsorted(self.positive_scores, "left")
        lower_or_equal_counts = self.negative_scores.searchsorted(self.positive_scores, "right")
        doubled_ranks = lower_counts + lower_or_equal_counts
        return float(doubled_ranks.mean() / (2 * len(self.negative_scores)))

    @property
    def zfp(self) -> float:
        """The highest true positive rate with zero false positives."""
        return float((self.positive_scores > self.negative_scores[-1]).mean())

    def compute_true_positive_rates(self, false_positive_rates: FloatArray) -> FloatArray:
        """Interpolate the ROC curve at `false_positive_rates`."""
        thresholds = np.unique(np.concatenate(self))[::-1]

        def compute_rates(scores: FloatArray) -> FloatArray:
            return np.append(0, 1 - scores.searchsorted(thresholds) / len(scores))

        curve_x = compute_rates(self.negative_scores)
        curve_y = compute_rates(self.positive_scores)
        return np.asarray(np.interp(false_positive_rates, curve_x, curve_y))


def build_roc_input(scores: FloatArray, is_positive: BoolArray) -> RocInput | None:
    """Split `scores` by `is_positive`. Return None if either part is empty."""
    if is_positive.all() or not is_positive.any():
        return None
    return RocInput(np.sort(scores[is_positive]), np.sort(scores[~is_positive]))


def build_detection_roc_input(fold: FoldVerdicts, ground_truth: GroundTruth) -> RocInput | None:
    """Return the ROC input for any fault against normal."""
    is_normal_class = ground_truth.normal_class_mask
    if is_normal_class.all():
        fault_margins = np.zeros(len(fold.cycle_indices))
    else:
        best_fault_scores = fold.class_scores[~is_normal_class].max(axis=0)
        fault_margins = best_fault_scores - fold.class_scores[is_normal_class].max(axis=0)
    fault_margins = np.where(fold.has_alarm_match, np.inf, fault_margins)
    return build_roc_input(fault_margins, ~ground_truth.normal_cycle_mask[fold.cycle_indices])


def compute_scores(
    folds: Sequence[FoldVerdicts], ground_truth: GroundTruth
) -> ClassificationScores:
    """Score `folds`. Cycles that are not judged appear only in the confusion matrix."""
    judged_folds = [_select_judged_cycles(fold) for fold in folds]
    cycle_indices = np.concatenate([fold.cycle_indices for fold in judged_folds])
    predicted_labels = np.concatenate([fold.predicted_labels for fold in judged_folds])
    is_alarm = np.concatenate([get_alarm_mask(fold, ground_truth) for fold in judged_folds])
    labels = ground_truth.labels[cycle_indices]
    groups = None if ground_truth.groups is None else ground_truth.groups[cycle_indices]
    is_correct = predicted_labels == labels
    is_normal = ground_truth.normal_class_mask[labels]

    class_masks = [labels == index for index in range(len(ground_truth.classes))]
    class_recalls = {}
    for name, class_mask in zip(ground_truth.classes, class_masks, strict=True):
        if recall := _estimate_mean_rate(is_correct, [class_mask], groups):
            class_recalls[name] = recall

    class_rocs = [_build_class_roc_inputs(fold, ground_truth) for fold in judged_folds]
    if ground_truth.normal_class_mask.any():
        detection_rocs = (build_detection_roc_input(fold, ground_truth) for fold in judged_folds)
        fold_zfps = [[roc.zfp] for roc in detection_rocs if roc]
        detection_rate = _estimate_mean_rate(is_alarm, [~is_normal], groups)
    else:
        fold_zfps = [[roc.zfp for roc in rocs.values()] for rocs in class_rocs]
        detection_rate = None

    return ClassificationScores(
        classes=ground_truth.classes,
        confusion_matrix=_build_confusion_matrix(folds, ground_truth),
        class_recalls=class_recalls,
        balanced_accuracy=_estimate_mean_rate(is_correct, class_masks, groups),
        auc=_average_folds([[roc.auc for roc in rocs.values()] for rocs in class_rocs]),
        zfp=_average_folds(fold_zfps),
        false_alarm_rate=_estimate_mean_rate(is_alarm, [is_normal], groups),
        caught=detection_rate,
        roc_curves=_average_roc_curves(class_rocs, ground_truth.classes),
    )


def compute_detection_auc(
    folds: Sequence[FoldVerdicts], ground_truth: GroundTruth
) -> Estimate | None:
    """Return the AUC of any fault against normal, whichever fault is predicted."""
    rocs = (build_detection_roc_input(_select_judged_cycles(fold), ground_truth) for fold in folds)
    return _average_folds([[roc.auc] for roc in rocs if roc])


def get_alarm_mask(fold: FoldVerdicts, ground_truth: GroundTruth) -> BoolArray:
    """Return whether each cycle's verdict is a fault, or an ALARM rule matched it."""
    # The two appended entries are for NOT_JUDGED and NO_MATCH.
    is_fault_verdict = np.append(~ground_truth.normal_class_mask, [False, False])
    return np.asarray(is_fault_verdict[fold.predicted_labels] | fold.has_alarm_match)


def _build_confusion_matrix(folds: Sequence[FoldVerdicts], ground_truth: GroundTruth) -> IntArray:
    class_count = len(ground_truth.classes)
    matrix = np.zeros((class_count, class_count + len(SPECIAL_VERDICT_NAMES)), dtype=np.int64)
    for fold in folds:
        np.add.at(matrix, (ground_truth.labels[fold.cycle_indices], fold.predicted_labels), 1)
    return matrix


def _select_judged_cycles(fold: FoldVerdicts) -> FoldVerdicts:
    is_judged = fold.predicted_labels != NOT_JUDGED
    return FoldVerdicts(
        cycle_indices=fold.cycle_indices[is_judged],
        predicted_labels=fold.predicted_labels[is_judged],
        class_scores=fold.class_scores[:, is_judged],
        has_alarm_match=fold.has_alarm_match[is_judged],
    )


def _build_class_roc_inputs(fold: FoldVerdicts, ground_truth: GroundTruth) -> dict[int, RocInput]:
    """Return the one-versus-rest ROC input by class index, for the classes that have one."""
    labels = ground_truth.labels[fold.cycle_indices]
    return {
        index: roc
        for index, scores in enumerate(fold.class_scores)
        if (roc := build_roc_input(scores, labels == index))
    }


def _average_folds(values_by_fold: list[list[float]]) -> Estimate | None:
    """Return the mean of the folds' means, with the lowest and the highest as bounds."""
    means = [float(np.mean(values)) for values in values_by_fold if values]
    return Estimate(float(np.mean(means)), min(means), max(means)) if means else None


def _average_roc_curves(
    class_rocs: list[dict[int, RocInput]], classes: tuple[str, ...]
) -> dict[str, RocCurve]:
    # The points are densest at low false positive rates, where a usable detector operates.
    false_positive_rates = np.linspace(0, 1, _ROC_POINT_COUNT) ** 3
    curves = {}
    for index, label in enumerate(classes):
        fold_rates = [
            rocs[index].compute_true_positive_rates(false_positive_rates)
            for rocs in class_rocs
            if index in rocs
        ]
        if fold_rates:
            curves[label] = (false_positive_rates, np.mean(fold_rates, axis=0))
    return curves


def _estimate_mean_rate(
    is_hit: BoolArray, subset_masks: list[BoolArray], groups: IntArray | None
) -> Estimate | None:
    """Return the mean, over the nonempty `subset_masks`, of the fraction of hits.

    The subsets' Wilson intervals are added in quadrature. Errors within a run are correlated, so
    with `groups` the interval is widened to cover a bootstrap of complete groups.
    """
    subset_masks = [mask for mask in subset_masks if mask.any()]
    if not subset_masks:
        return None
    estimates = [compute_proportion(is_hit[mask]).estimate for mask in subset_masks]
    values, lows, highs = np.array(estimates).T
    value = float(values.mean())
    low = value - float(np.linalg.norm(values - lows)) / len(subset_masks)
    high = value + float(np.linalg.norm(highs - values)) / len(subset_masks)
    if groups is not None:
        group_indices = np.unique(groups, return_inverse=True)[1]
        bootstrap_low, bootstrap_high = _compute_bootstrap_interval(
            is_hit, subset_masks, group_indices
        )
        low = min(low, bootstrap_low)
        high = max(high, bootstrap_high)
    return Estimate(value, max(low, 0), min(high, 1))


@lru_cache(maxsize=1)
def _draw_group_multiplicities(group_count: int) -> IntArray:
    """Return how often each group is drawn, with a row for each resample."""
    probabilities = np.full(group_count, 1 / group_count)
    rng = np.random.default_rng(0)
    return rng.multinomial(group_count, probabilities, _BOOTSTRAP_RESAMPLE_COUNT)


def _compute_bootstrap_interval(
    is_hit: BoolArray, subset_masks: list[BoolArray], groups: IntArray
) -> tuple[float, float]:
    multiplicities = _draw_group_multiplicities(int(groups.max()) + 1)
    group_sizes = np.array([np.bincount(groups, mask) for mask in subset_masks])
    group_hit_counts = np.array([np.bincount(groups, mask & is_hit) for mask in subset_masks])
    total_counts = multiplicities @ group_sizes.T
    hit_counts = multiplicities @ group_hit_counts.T
    subset_counts = (total_counts > 0).sum(axis=1)  # a resample may miss some subsets
    rate_sums = (hit_counts / total_counts.clip(1)).sum(axis=1)
    mean_rates = rate_sums[subset_counts > 0] / subset_counts[subset_counts > 0]
    low, high = np.quantile(mean_rates, _BOOTSTRAP_QUANTILES)
    return float(low), float(high)
