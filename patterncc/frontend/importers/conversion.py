"""Converts an imported model to a RuleSet. Training data corrects its rounded thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import assert_never

import numpy as np

from patterncc.frontend.importers.column_resolution import (
    ImportTable,
    resolve_model_columns,
    split_import_table,
)
from patterncc.frontend.importers.model import ImportedModel, ImportedModelKind, ImportedPattern
from patterncc.frontend.importers.registry import RuleText
from patterncc.frontend.importers.scikit_learn import (
    EXPORT_TEXT_EXAMPLE,
    adjust_threshold_for_float32,
)
from patterncc.frontend.importers.threshold_recovery import (
    Conjunction,
    RoundedPattern,
    RoundedPredicate,
    ThresholdRecoveryData,
    fit_thresholds_to_counts,
    recover_midpoints,
    snap_threshold_to_reading,
)
from patterncc.frontend.importers.vote_scaling import (
    compute_contrast_scores,
    estimate_class_sizes,
    scale_scores_to_integers,
)
from patterncc.frontend.rules.parser import parse_rules
from patterncc.ir.cycles import FloatArray, IntArray
from patterncc.ir.rules import Predicate, Rule, RuleSet, Vote
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter
lazy from patterncc.data.tables.reader import DataTable

_MIN_REPORTED_TOLERANCE = Fraction(1, 10**5)
_SUPPORT_TOLERANCE = 0.00501  # Weka's PBC4cip prints supports with two decimals
_MIN_CONSISTENT_RATIO = 0.5  # of the patterns; with fewer, the table is not the training data

# Notes are also written to the heading of the rule file, so they name no parameter.
_DATA_MISMATCH_NOTE = "The data is not what the model learned from, so thresholds stay as printed."
_ROUNDING_NOTE = (
    "Thresholds were rounded when printed, so a reading close to one may be judged otherwise. "
    "Import with the training data"
)


@dataclass(frozen=True)
class ImportResult:
    """Imported rules, and the ways in which they may differ from the original model."""

    rules: RuleSet
    source_format: str  # the format that was recognised
    notes: tuple[str, ...] = ()
    recovered_count: int = 0  # the number of predicates whose threshold the data corrected

    @property
    def rule_count(self) -> int:
        return len(self.rules.rules) + len(self.rules.alarms)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the import."""
        return {
            "format": self.source_format,
            "rules": self.rule_count,
            "tests": self.rules.test_count,
            "classes": self.rules.classes,
            "recovered": self.recovered_count,
            "notes": self.notes,
        }


@dataclass(frozen=True, eq=False)
class _RuleSetDraft:
    conjunctions: list[Conjunction]
    classes: tuple[str, ...]
    scores: FloatArray | None = None  # a row for each pattern; None if the first match wins
    default_class: str | None = None
    notes: tuple[str, ...] = ()


def import_rules(
    source: ImportedModel | RuleText, table: DataTable | None, label: str | None, db: str | None
) -> ImportResult:
    """Convert `source` to rules. `table` is its training data, with the classes in `label`."""
    model = source if isinstance(source, ImportedModel) else None
    import_table = None if table is None else split_import_table(table, model, label)
    if isinstance(source, RuleText):
        cycles = import_table.cycles if import_table else None
        rules = parse_rules(source.text, source.file_name, cycles=cycles, db=db)
        return ImportResult(rules, "the paper's notation")
    if db is not None:
        raise InputError(
            f"a model from {source.source_format} is one rule set",
            f"Leave out {format_parameter('db')}.",
            code=ErrorCode.CONFLICT,
            parameter="db",
        )
    return _convert_model(source, import_table)


def _convert_model(model: ImportedModel, table: ImportTable | None) -> ImportResult:
    patterns, sensors = resolve_model_columns(model, table)
    training = _select_labelled_rows(table)
    match model.kind:
        case ImportedModelKind.CONTRAST_PATTERNS:
            draft = _draft_contrast_patterns(model, patterns, training)
        case ImportedModelKind.FLOAT32_MIDPOINTS:
            draft = _draft_float32_tree(model, patterns, training)
        case ImportedModelKind.READING_THRESHOLDS if training:
            conjunctions = [
                tuple(snap_threshold_to_reading(rounded, training) for rounded in pattern)
                for pattern in patterns
            ]
            draft = _RuleSetDraft(conjunctions, model.classes)
        case ImportedModelKind.READING_THRESHOLDS | ImportedModelKind.EXACT_THRESHOLDS:
            draft = _draft_unchanged_model(model, patterns)
        case _:
            assert_never(model.kind)
    rules, notes = _build_rule_set(model, draft, sensors)
    recovered_count = _count_changed_predicates(draft.conjunctions, patterns) if training else 0
    return ImportResult(rules, model.source_format, notes, recovered_count)


def _select_labelled_rows(table: ImportTable | None) -> ThresholdRecoveryData | None:
    if not (table and any(table.labels)):
        return None
    labels = np.array(table.labels)
    rows = np.flatnonzero(labels != "")
    class_names, class_indices = np.unique(labels[rows], return_inverse=True)
    cycles = table.cycles.select_cycles(rows)
    return ThresholdRecoveryData(cycles, class_indices, class_names.tolist())


def _get_printed_conjunctions(patterns: Sequence[RoundedPattern]) -> list[Conjunction]:
    return [tuple(rounded.predicate for rounded in pattern) for pattern in patterns]


def _get_max_tolerance(patterns: Sequence[RoundedPattern]) -> Fraction:
    tolerances = (rounded.rounding_tolerance for pattern in patterns for rounded in pattern)
    return max(tolerances, default=Fraction(0))


def _count_changed_predicates(
    conjunctions: Sequence[Conjunction], patterns: Sequence[RoundedPattern]
) -> int:
    return sum(
        predicate != rounded.predicate
        for conjunction, pattern in zip(conjunctions, patterns, strict=True)
        for predicate, rounded in zip(conjunction, pattern, strict=True)
    )


def _draft_unchanged_model(
    model: ImportedModel, patterns: Sequence[RoundedPattern]
) -> _RuleSetDraft:
    conjunctions = _get_printed_conjunctions(patterns)
    if model.patterns[0].label is not None:
        return _RuleSetDraft(conjunctions, model.classes)
    scores = np.array([pattern.supports for pattern in model.patterns])
    return _RuleSetDraft(conjunctions, model.classes, scores, default_class=model.classes[0])


def _draft_float32_tree(
    model: ImportedModel, patterns: Sequence[RoundedPattern], training: ThresholdRecoveryData | None
) -> _RuleSetDraft:
    notes = []
    if training:
        conjunctions, unrecovered_count = recover_midpoints(patterns, training, np.float32)
        if not unrecovered_count and all(
            _is_leaf_consistent(leaf, conjunction, training)
            for leaf, conjunction in zip(model.patterns, conjunctions, strict=True)
        ):
            return _RuleSetDraft(conjunctions, model.classes)
        notes.append(_DATA_MISMATCH_NOTE)
    if _get_max_tolerance(patterns) >= _MIN_REPORTED_TOLERANCE:
        notes.append(f"{_ROUNDING_NOTE}, or print with {EXPORT_TEXT_EXAMPLE}")
    conjunctions = [tuple(map(_adjust_predicate_for_float32, pattern)) for pattern in patterns]
    return _RuleSetDraft(conjunctions, model.classes, notes=tuple(notes))


def _adjust_predicate_for_float32(rounded: RoundedPredicate) -> Predicate:
    predicate, tolerance = rounded
    if isinstance(predicate.threshold, str):
        return predicate
    threshold = adjust_threshold_for_float32(predicate.threshold, tolerance)
    return replace(predicate, threshold=threshold)


def _is_leaf_consistent(
    leaf: ImportedPattern, conjunction: Conjunction, training: ThresholdRecoveryData
) -> bool:
    """Return whether the rows that match `conjunction` could have produced `leaf`."""
    counts = training.count_matches_by_class(conjunction)
    if leaf.class_counts and all(count.is_integer() for count in leaf.class_counts):
        return sorted(filter(None, leaf.class_counts)) == sorted(filter(None, counts.tolist()))
    if leaf.label in training.class_names:
        return bool(counts[training.class_names.index(leaf.label)])
    return bool(counts.any())


def _draft_contrast_patterns(
    model: ImportedModel, patterns: Sequence[RoundedPattern], training: ThresholdRecoveryData | None
) -> _RuleSetDraft:
    if training and (draft := _recover_contrast_patterns(model, patterns, training)):
        return draft
    if not model.classes:
        if training:
            message = "the data does not give the supports that are printed with these patterns"
        else:
            message = (
                "Weka's PBC4cip prints neither the classes' names nor their sizes, which votes need"
            )
        raise InputError(
            message,
            f"Give the file that the model was trained on, with {format_parameter('data')}.",
            SourceLocation(model.patterns[0].line.file),
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="data",
        )
    notes: tuple[str, ...] = ()
    if training:
        notes = (_DATA_MISMATCH_NOTE,)
    elif _get_max_tolerance(patterns):
        notes = (f"{_ROUNDING_NOTE} to recover them.",)
    counts = np.array([pattern.class_counts for pattern in model.patterns])
    supports = np.array([pattern.supports for pattern in model.patterns])
    class_sizes = estimate_class_sizes(counts, supports)
    return _RuleSetDraft(
        conjunctions=_get_printed_conjunctions(patterns),
        classes=model.classes,
        scores=compute_contrast_scores(counts, class_sizes),
        default_class=model.classes[class_sizes.argmax()],
        notes=notes,
    )


def _recover_contrast_patterns(
    model: ImportedModel, patterns: Sequence[RoundedPattern], training: ThresholdRecoveryData
) -> _RuleSetDraft | None:
    """Recover the thresholds and counts. Return None if `model` was not trained on `training`."""
    # The Python tool prints class names and counts. The Weka tool prints only supports.
    statistics = np.array([pattern.class_counts or pattern.supports for pattern in model.patterns])
    classes = model.classes or _infer_class_order(statistics, patterns, training)
    if sorted(classes) != training.class_names or len(classes) != statistics.shape[1]:
        return None
    class_order = [training.class_names.index(label) for label in classes]
    class_sizes = training.class_sizes[class_order].astype(np.float64)
    rows_per_unit = 1.0 if model.classes else class_sizes
    tolerance = 0.0 if model.classes else _SUPPORT_TOLERANCE

    def compute_loss(expected: FloatArray, counts: IntArray) -> float:
        deviations = np.abs(counts[class_order] / rows_per_unit - expected)
        return float(np.maximum(deviations - tolerance, 0).sum())

    conjunctions, _ = recover_midpoints(patterns, training)
    for index, pattern in enumerate(patterns):
        conjunctions[index] = fit_thresholds_to_counts(
            conjunctions[index], pattern, training, partial(compute_loss, statistics[index])
        )
    counts = np.array(list(map(training.count_matches_by_class, conjunctions)))
    losses = np.array(list(map(compute_loss, statistics, counts, strict=True)))
    is_consistent = losses == 0
    if is_consistent.mean() < _MIN_CONSISTENT_RATIO:
        return None
    notes: tuple[str, ...] = ()
    if mismatch_count := (~is_consistent).sum():
        notes = (f"On the data, {mismatch_count} patterns do not have their printed support.",)
    printed_counts = statistics * rows_per_unit
    vote_counts = np.where(is_consistent[:, None], counts[:, class_order], printed_counts)
    return _RuleSetDraft(
        conjunctions=conjunctions,
        classes=classes,
        scores=compute_contrast_scores(vote_counts, class_sizes),
        default_class=classes[class_sizes.argmax()],
        notes=notes,
    )


def _infer_class_order(
    supports: FloatArray, patterns: Sequence[RoundedPattern], training: ThresholdRecoveryData
) -> tuple[str, ...]:
    """Return, for each column of `supports`, the class with the nearest supports in `training`."""
    measured_supports = np.array(
        [
            training.count_matches_by_class(conjunction) / training.class_sizes
            for conjunction in _get_printed_conjunctions(patterns)
        ]
    )
    classes = []
    for column in supports.T:
        distances = np.abs(measured_supports.T - column).sum(axis=1)
        classes.append(training.class_names[distances.argmin()])
    return tuple(classes)


def _build_rule_set(
    model: ImportedModel, draft: _RuleSetDraft, sensors: tuple[str, ...]
) -> tuple[RuleSet, tuple[str, ...]]:
    """Return the rules of `draft`, and all notes."""
    notes = draft.notes
    is_ordered = draft.scores is None
    pattern_votes: list[tuple[Vote, ...]]
    if draft.scores is None:
        pattern_votes = [(Vote(str(pattern.label)),) for pattern in model.patterns]
    else:
        weights, is_exact = scale_scores_to_integers(draft.scores, draft.conjunctions)
        pattern_votes = [_build_votes(draft.classes, row) for row in weights.tolist()]
        if not is_exact:
            notes += ("Votes are rounded to fit 16 bits, so a near tie may go the other way.",)
    rules: list[Rule] = []
    for conjunction, votes in zip(draft.conjunctions, pattern_votes, strict=True):
        if votes:
            rules.append(Rule(conjunction, votes, number=len(rules) + 1))
    default_class = draft.default_class
    if is_ordered and not rules[-1].predicates:
        default_class = rules.pop().votes[0].label
    rule_set = RuleSet(
        rules=tuple(rules),
        classes=draft.classes,
        sensors=sensors,
        default=default_class,
        is_ordered=is_ordered,
        heading="\n".join([f"Imported from {model.source_format}.", *notes]),
    )
    return rule_set, notes


def _build_votes(classes: Sequence[str], weights: Sequence[int]) -> tuple[Vote, ...]:
    """Return a vote for each nonzero weight, the largest first."""
    indices = [index for index, weight in enumerate(weights) if weight]
    indices.sort(key=lambda index: -weights[index])
    return tuple(Vote(classes[index], Fraction(weights[index])) for index in indices)
