"""Shrinks a model by mining again, with the model's predicates as the candidates."""

from dataclasses import dataclass, replace

import numpy as np

from patterncc.data.tables.label_column import resolve_label_column
from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import read_class_labels, to_cycles
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.mining.holdout import compute_balanced_accuracy
from patterncc.mining.keywords import MiningKeywords, build_mining_options
from patterncc.mining.labelled_table import build_labelled_table, describe_inferred_label_column
from patterncc.mining.miner import is_within_limits
from patterncc.mining.table_mining import (
    MiningResult,
    build_ordered_training_set,
    check_table_labels,
    mine_and_score,
)
from patterncc.support.progress import Progress


@dataclass(frozen=True)
class ShrinkResult:
    """The smaller model, and how it compares with the original."""

    mined: MiningResult
    tests_before: int
    accuracy_before: float | None  # None if the data has no labels
    agreement: float  # the fraction of cycles whose verdict is unchanged

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that the `shrink` command prints."""
        return {
            **self.mined.to_dict(),
            "tests_before": self.tests_before,
            "accuracy_before": self.accuracy_before,
            "agreement": self.agreement,
        }


def shrink_model(
    model: RuleSet,
    table: DataTable,
    plant: Plant | None,
    keywords: MiningKeywords,
    *,
    label: str | None,
    progress: Progress,
) -> ShrinkResult:
    """Fit a smaller `model` to the labels of `table`, or without labels to its own verdicts."""
    label_column = resolve_label_column(table, plant, label)
    if label_column and not label and set(model.classes).isdisjoint(table.get_texts(label_column)):
        label_column = None
    cycles = to_cycles(table, plant, [label_column] if label_column else [])
    verdict_indices = evaluate_rules(model, cycles, plant, ignore_faults=True).verdicts
    verdicts_before = np.array([*model.classes, ""])[verdict_indices]  # NO_MATCH becomes ""
    labels = read_class_labels(table, label_column) if label_column else verdicts_before

    options = build_mining_options(cycles, plant, keywords)
    labelled_table = build_labelled_table(table, plant, label_column, labels.tolist())
    retained_parts = RuleSet(
        rules=(), classes=model.classes, sensors=(), alarms=model.alarms, decide_at=model.decide_at
    )
    options = replace(options, source_model=model, keep=retained_parts)
    notes = [] if label else list(describe_inferred_label_column(table, label_column))
    if label_column:
        notes += check_table_labels(labelled_table, options)
    training_set = build_ordered_training_set(labelled_table, options)
    run_holdout = not is_within_limits(model, options)
    mined = mine_and_score(labelled_table, training_set, options, run_holdout, progress)

    tested_sensors = (name for rule in mined.rules.rules for name in rule.sensors)
    rules = replace(mined.rules, sensors=tuple(dict.fromkeys([*model.sensors, *tested_sensors])))
    verdicts_after = evaluate_rules(rules, cycles, plant, ignore_faults=True).verdict_names
    accuracy_before = None
    if label_column:
        accuracy_before = compute_balanced_accuracy(model, training_set, options)
    return ShrinkResult(
        mined=replace(mined, rules=rules, notes=(*notes, *mined.notes)),
        tests_before=model.test_count,
        accuracy_before=accuracy_before,
        agreement=float(np.mean(np.array(verdicts_after) == verdicts_before)),
    )
